import builtins
import os
import resource
import signal
import subprocess
import sys

import pytest
from commands import cli, reported

from accel_lint.core.source import MAX_BYTES

pytestmark = pytest.mark.usefixtures("toy_rules")
CALL = "torch.cuda.synchronize()"


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"x = 1\ndef f(:\n", "Syntax error"),
        (b"print 'python 2'\n", "Syntax error"),
        (b"<<<<<<< HEAD\n", "Syntax error"),
        (b"\x7fELF\0\0", "binary"),
        ("x = 1".encode("utf-16"), "UTF-16"),
        (b"x = 1\ny = 2\nz = '\xe9'\n", "Cannot decode"),
        (b"# coding: nonsense\n", "unknown encoding"),
        (b"# coding: hex\n", "Cannot decode"),
        (b"#" * (MAX_BYTES + 1), "size limit of 8 MiB"),
        (b"import torch\nx = " + b"(" * 5000 + CALL.encode() + b")" * 5000, "nest"),
        (b"import torch\nx = " + b"[" * 150 + CALL.encode() + b"]" * 150, "nest"),
        (b"import torch\nx = " + b"-" * 20_000 + CALL.encode(), "nest"),
        (b"import torch\nx = " + b"1 + " * 20_000 + CALL.encode(), "nest"),
        (b"import torch\n" + b"".join(b" " * n + b"if x:\n" for n in range(300)) + b" " * 300 + CALL.encode(), "nest"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_file_is_one_finding_and_the_others_go_on(project, content, cause):
    project.write({"bad.py": content, "good.py": "old_a\n"})
    done = project.run("--fix", "--output-format=concise", "--quiet")
    (line,) = done.stdout.splitlines()
    assert (done.returncode, done.stderr) == (1, "")
    assert " ACC001 " in line
    assert cause in line
    assert (project.root / "bad.py").read_bytes() == content
    assert project.read("good.py") == "new_a\n"


def test_a_syntax_error_is_reported_where_it_is(project):
    project.write("x = 1\n\n'é'; y = = 2\n")
    assert cli("--output-format=concise").out.startswith("example.py:3:10: ACC001")


@pytest.mark.parametrize(
    ("ending", "expected"),
    [
        ("y = = 2\nold_a\n", ["ACC001"]),
        ("y = = old_a\n", ["ACC001"]),
        ("y = = 2\naccident_crash\n", ["ACC001"]),
        ("y = (2\n", ["ACC001"]),
        ("<<<<<<< HEAD\n", ["ACC001"]),
        ("y = = 2\n", []),
    ],
)
def test_the_syntax_of_a_large_file_is_checked_when_there_is_a_reason(project, ending, expected):
    project.write("filler = 1\n" * 1000 + ending)
    assert [code for _, _, code in project.found()] == expected


def test_unreadable_files_and_folders(project, monkeypatch):
    def denied(function):
        def call(path, *arguments, **options):
            if "secret" in str(path):
                raise PermissionError(13, "Permission denied")
            return function(path, *arguments, **options)

        return call

    project.write({"secret.py": "", "secret/a.py": "", "z.py": "old_a\n"})
    os.mkfifo("pipe.py")
    monkeypatch.setattr(builtins, "open", denied(open))  # file modes do not stop root
    monkeypatch.setattr(os, "scandir", denied(os.scandir))
    assert cli("--output-format=concise").out.splitlines()[:3] == [
        "pipe.py:1:1: ACC001 This is not a regular file",
        "secret:1:1: ACC001 Cannot read the file: Permission denied",
        "secret.py:1:1: ACC001 Cannot read the file: Permission denied",
    ]


@pytest.mark.parametrize(
    ("before", "row", "column"),
    [
        (f"\ufeffimport torch; {CALL}\n".encode(), 1, 15),
        (f"import torch\r\nif x:\r\n    {CALL}\r\n".encode(), 3, 5),
        (f"import torch\r\nif x:\n    {CALL}\ry = 1\r\n".encode(), 3, 5),
        (f"# -*- coding: latin-1 -*-\nimport torch\n'é'; {CALL}".encode("latin-1"), 3, 6),
        (f"# coding: shift_jis\nimport torch\n'日本表'; {CALL}\n".encode("shift_jis"), 3, 8),
        (f"import torch\nif x:\n\tif y:\n\t\t{CALL}\n".encode(), 4, 3),
        (f"import torch\n\f\ndef f():\n    pass\n\f{CALL}\n".encode(), 5, 2),
        (f"import torch\n# \u2028 \x85 \x1c\nnaïve = '😀'; {CALL}\n".encode(), 3, 14),
        (f"import torch\ntype X[T] = list[T]\ndef f[T](x: T):\n    {CALL}\n    f'{{x['a']}}'\n".encode(), 4, 5),
        (f"import torch\ntry:\n    t'{{x}}'\nexcept A, B:\n    {CALL}\n".encode(), 5, 5),
    ],
    ids=["bom", "crlf", "mixed", "latin-1", "shift-jis", "tabs", "form-feed", "unicode", "3.12", "3.14"],
)
def test_files_as_people_save_them_are_linted_and_fixed_like_any_other(project, before, row, column):
    before = before.replace(CALL.encode(), b"torch.cuda.device_count()")
    (finding,) = project.write({"a.py": before}).lint()
    assert (finding.code, finding.location.row, finding.location.column) == ("ACC201", row, column)
    assert project.fix() == []
    assert (project.root / "a.py").read_bytes() == before.replace(b"torch.cuda", b"torch.accelerator")


def test_added_lines_take_the_file_s_line_ends(project):
    plain = "def f(model):\n    return model.cuda()\n"
    project.write({"a.py": plain, "b.py": ("\ufeff" + plain).replace("\n", "\r\n").encode()}).fix()
    assert project.read("b.py") == "\ufeff" + project.read("a.py").replace("\n", "\r\n")
    assert "import accel" in project.read("a.py")


def test_a_crash_names_the_rule_and_the_file(project):
    project.write({"a.py": "accident_crash\n", "b.py": "old_a\n"})
    status, out, err = cli()
    assert (status, err) == (2, f"error: rule TOY099 (toy-accident) crashed on {project.root}/a.py: KeyError: 'oops'\n")
    assert "b.py:1:1: TOY001" in out
    assert cli("a.py")[:2] == (2, "")


def test_a_worker_that_dies_names_its_file(project):
    project.write({f"{n:02}.py": "old_a\n" for n in range(30)} | {"07.py": "accident_death\n"})
    done = project.run("--jobs=2")
    assert (done.returncode, done.stderr) == (2, f"error: a worker died (status 9) on {project.root}/07.py\n")
    assert "Found 29 findings." in done.stdout


@pytest.mark.parametrize("jobs", [1, 2])
def test_ctrl_c_changes_nothing(project, jobs):
    project.write({f"{n:02}.py": "old_a\n" for n in range(30)} | {"20.py": "accident_interrupt\n"})
    before = project.snapshot()
    done = project.run("--fix", f"--jobs={jobs}", start_new_session=True)
    assert (done.returncode, done.stdout, done.stderr) == (130, "", "Interrupted.\n")
    assert project.snapshot() == before


@pytest.mark.parametrize("flags", [[], ["--diff"], ["--list-rules"], ["--help"]])
def test_a_closed_pipe_ends_quietly(project, flags):
    project.write("old_a\n")
    reader, writer = os.pipe()
    os.close(reader)
    done = subprocess.run([sys.executable, "-m", "accel_lint", "-q", *flags], stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert done.stderr == b""
    assert done.returncode in (1, 141)


def test_a_fix_that_cannot_be_written_leaves_its_files_and_is_still_reported(project):
    project.write({"a.py": "linked_a\n", "big.py": "linked_a\n" + "#" * 5000, "c.py": "old_a\n"})
    before = project.snapshot()

    def full_disk():
        resource.setrlimit(resource.RLIMIT_FSIZE, (4096, 4096))

    environment = {**os.environ, "PYTHONDONTWRITEBYTECODE": "1"}
    done = project.run("--fix", "--no-cache", preexec_fn=full_disk, env=environment)
    assert (done.returncode, done.stderr) == (2, f"error: cannot write {project.root}/big.py: File too large\n")
    assert "Fixed 1 finding in 1 file; 2 left." in done.stdout
    assert project.snapshot() == before | {project.root / "c.py": b"new_a\n"}


def test_ctrl_c_between_the_files_of_one_fix_waits_for_the_last(project, monkeypatch):
    def replace(*paths, real=os.replace):
        real(*paths)
        signal.raise_signal(signal.SIGINT)

    project.write({"a.py": "linked_a\n", "b.py": "linked_a\n", "c.py": "old_a\n"})
    monkeypatch.setattr(os, "replace", replace)
    assert cli("--fix", "--no-cache").status == 130
    assert [data for _, data in sorted(project.snapshot().items())] == [b"new_a\n", b"new_a\n", b"old_a\n"]


def test_a_fix_whose_second_file_cannot_be_replaced_is_undone(project, monkeypatch):
    def replace(source, target, real=os.replace):
        if target.endswith("b.py"):
            raise OSError(16, "Device or resource busy")
        real(source, target)

    before = project.write({"a.py": "linked_a\n", "b.py": "linked_a\n"}).snapshot()
    monkeypatch.setattr(os, "replace", replace)
    assert cli("--fix", "--no-cache").status == 2
    assert project.snapshot() == before


def test_a_fix_that_would_not_parse_is_not_written(project):
    project.write({"a.py": "breaking_a\n", "b.py": "old_a\n"})
    status, _, err = cli("--fix")
    assert status == 2
    assert "a fix would have broken" in err
    assert (project.read("a.py"), project.read("b.py")) == ("breaking_a\n", "new_a\n")


def test_a_fix_that_never_ends_costs_only_its_own_file(project):
    project.write({"a.py": "endless_a\n", "b.py": "old_a\n"})
    status, out, err = cli("--fix")
    assert (status, "a.py did not settle" in err, "TOY011" in out) == (2, True, True)
    assert (project.read("a.py"), project.read("b.py")) == ("endless_a\n", "new_a\n")


def test_a_rename_never_overwrites_a_file(project):
    before = project.write({"a.py": "moved_a\n", "elsewhere.py": "precious = 1\n"}).snapshot()
    assert cli("--fix", "--no-cache").status == 1
    assert project.snapshot() == before


def test_a_fixed_file_keeps_its_mode(project):
    project.write("old_a\n")
    os.chmod("example.py", 0o750)
    assert reported("--fix") == []
    assert os.stat("example.py").st_mode & 0o777 == 0o750


def test_a_cache_that_is_damaged_or_cannot_be_made_changes_nothing(project):
    project.write({"a.py": "old_a\n", "p/setup.py": "old_b\n", "p/.accel_lint_cache": "in the way"})
    first = cli()
    for shelf in (project.root / ".accel_lint_cache").glob("*.json"):
        shelf.write_bytes(shelf.read_bytes().replace(b"TOY001", b"TOY002"))
    assert cli() == first
    assert "Found 2 findings." in first.out
