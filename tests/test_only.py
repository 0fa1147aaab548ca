import pytest
from commands import cli, refusal, reported

from accel_lint.engine.only import gist

pytestmark = pytest.mark.usefixtures("toy_rules")

TOYS = "old_a\nrisky_b\nmanual_c\nold_d\n"
GATED = 'import torch\n\nassert torch.cuda.is_available()\nprint(torch.ones(1, device="cuda"))\n'


@pytest.mark.parametrize(
    ("words", "rows"),
    [
        ("TOY001", [1, 4]),
        ("toy-old,TOY003", [1, 3, 4]),
        ("safe,unsafe", [1, 2, 4]),
        ("manual,TOY001", []),
        ("xpu,unsafe", [2]),
    ],
)
def test_words_of_one_kind_are_alternatives_and_kinds_combine(project, words, rows):
    project.write({"a.py": TOYS})
    assert [row for _, row, _ in reported("--only", words)] == rows


def test_only_what_is_kept_is_fixed(project):
    project.write({"a.py": TOYS})
    assert cli("--only=unsafe", "--unsafe-fixes", "--fix").status == 0
    assert project.read("a.py") == TOYS.replace("risky", "new")


def test_a_backend_keeps_its_findings_without_changing_the_question(project):
    project.write({"a.py": GATED, "unreadable.py": b"\0"})
    assert reported("--port", "--only=rocm") == [("unreadable.py", 1, "ACC001")]
    assert ("a.py", 3, "ACC701") in reported("--port", "--target=cpu")
    assert ("a.py", 3, "ACC701") not in reported("--port", "--only=cpu")


def test_related_places_go_with_the_finding_that_leads_them(project):
    project.write({"a.py": 'import torch\n\n\ndef f(x):\n    return torch.ones(1, device="cuda") + x.cuda()\n'})
    assert reported("--only=ACC103") == []
    cli("--only=ACC102", "--fix", "--unsafe-fixes")
    assert "cuda" not in project.read("a.py")


def test_what_a_fix_brings_to_light_is_fixed_with_it(project):
    project.write({"a.py": "import torch\n\ntorch.cuda.synchronize()\nold_a\n"})
    assert cli("--port", "--only=ACC201", "--fix").status == 0
    assert project.read("a.py").endswith("is_available():\n    torch.accelerator.synchronize()\nold_a\n")


def test_a_port_of_a_part_promises_nothing(project):
    project.write({"a.py": "manual_a\n"})
    assert "of what this run was asked" in cli("--port", "--only=safe").out


def test_bad_words_and_combinations_are_refused(project):
    assert "did you mean 'rocm'" in refusal("--only=rocn")
    assert "unknown backend, rule, cause or effort 'NONE01-abcdef'" in refusal("--only=NONE01-abcdef")
    assert "cannot be used together" in refusal("--only=safe", "--write-baseline=known.json")


def test_a_cause_is_named_by_its_message_without_asides():
    assert gist("`f (x)` fails (loaded by `g()`); guard it (affects xpu)") == "`f (x)` fails; guard it"
