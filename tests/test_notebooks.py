import json

import nbformat
import pytest
from commands import cli, commit, reported

import accel_lint
from accel_lint import Edit
from accel_lint.engine.documents import open_source

OUTPUT = {"output_type": "stream", "name": "stdout", "text": ["torch.cuda.synchronize() é\n"]}


def notebook(*cells, language="python", as_lines=True, **style):
    """A cell that begins with "md:" is Markdown."""

    def cell(code):
        source = code.splitlines(True) if as_lines else code
        if code.startswith("md:"):
            return {"cell_type": "markdown", "metadata": {}, "source": source}
        return {"cell_type": "code", "execution_count": 1, "metadata": {}, "outputs": [OUTPUT], "source": source}

    metadata = {"kernelspec": {"display_name": "", "language": language, "name": "k"}, "scale": 1e-07}
    content = {"cells": list(map(cell, cells)), "metadata": metadata, "nbformat": 4, "nbformat_minor": 4}
    return json.dumps(content, **(style or {"indent": 1, "ensure_ascii": False})) + "\n"


def found(*cells, **options):
    findings = accel_lint.lint_source(notebook(*cells, **options), "a.ipynb")
    return [(each.code, each.location.cell, each.location.row, each.location.column) for each in findings]


def fixed(*cells):
    text = accel_lint.fix_source(notebook(*cells), "a.ipynb", unsafe_fixes=True).source
    parsed = nbformat.reads(text, 4)
    nbformat.validate(parsed)
    return [cell.source for cell in parsed.cells]


def test_names_carry_between_cells_and_cells_count_from_the_top(project):
    cells = "import torch as t", "md:t.cuda.synchronize()", "", "x = 1\n'é'; t.cuda.synchronize()"
    assert found(*cells) == [("ACC201", 4, 2, 6)]
    project.write({"a.ipynb": notebook(*cells)})
    assert cli().out.startswith("a.ipynb:cell 4:2:6: ACC201")


@pytest.mark.parametrize(
    "magic",
    [
        "%matplotlib inline",
        "!pip install it's (",
        "  !pip install torch",
        "!echo a \\\n  b.cuda()",
        "files = !ls $folder {x.y}",
        "a, b = %sx ls",
        "torch.cuda.synchronize?",
        "??torch.cuda",
        "for n in x:\n    !echo {n}",
        "pip install -q torch",
        "cd ..",
        "%time for n in x: pass",
        "%timeit -n 3 -r2 f(x)",
        "await f()",
        " x = 1\n y = 2",
        "y = (a\n  % b\n  != c)\ns = '''\n%not magic'''",
        "ls = 1\ncat [0]\nrun (3)\nenv |= {}\ncp -= 1",
    ],
)
def test_magics_are_tolerated(project, magic):
    assert found("import torch", magic, "torch.cuda.synchronize()") == [("ACC201", 3, 1, 1)]


def test_python_in_magics_is_checked_and_other_languages_are_not(project, toy_rules):
    cells = "%%time\nold_a", "%time y = old_b", "%%bash\nold_c (", "%%writefile x.py\nold_d", "y = %time old_e"
    assert found(*cells) == [("TOY001", 1, 2, 1), ("TOY001", 2, 1, 11), ("TOY001", 5, 1, 11)]
    assert fixed(*cells) == ["%%time\nnew_a", "%time y = new_b", *cells[2:4], "y = %time new_e"]
    assert found("old_a <- (", language="R") == []


def test_code_frame_shows_the_magic_as_written(project, toy_rules):
    project.write({"a.ipynb": notebook("%time old_a")})
    assert "1 | %time old_a\n  |       ^^^^^ toy-old" in cli().out


@pytest.mark.parametrize(
    "style",
    [
        {},
        {"indent": 2},
        {"indent": "\t", "ensure_ascii": False},
        {"separators": (",", ":")},
        {"as_lines": False},
    ],
)
@pytest.mark.parametrize(("start", "line_end"), [("", "\n"), ("\ufeff", "\r\n")])
def test_fix_changes_no_other_byte(project, toy_rules, style, start, line_end):
    before = start + notebook("md:old_z", 'x = "😀é\\n"\r\ny = old_a, "<é😀"\n', "old_b", **style).replace(
        "\n", line_end
    )
    before = before.replace("<", "\\u003c")
    project.write({"a.ipynb": before.encode()}).fix()
    assert project.read("a.ipynb") == before.replace("old_a", "new_a").replace("old_b", "new_b")


def test_an_added_import_comes_after_the_install_and_before_its_use(project):
    cells = fixed("!pip install torch", "%%time\nmodel = load().cuda()")
    assert cells[0].startswith("!pip install torch")
    assert cells[1].startswith("%%time\n")
    code = "\n".join(cells)
    assert code.index("import torch") < code.index("load().to(")


def test_an_import_that_a_magic_uses_stays(project):
    cells = fixed("from torch.cuda import synchronize", "synchronize()", "%lprun -f g synchronize()")
    assert "from torch.cuda import synchronize" in cells[0]


def edited(cells, target, content, rank=0):
    """Replaces `target`, or inserts at its `|`."""
    source = open_source("a.ipynb", notebook(*cells).encode())
    start = source.text.index(target.replace("|", ""))
    span = [start + target.index("|")] * 2 if "|" in target else [start, start + len(target)]
    edit = Edit(*span, content, shared_rank=rank)
    return source.obstacle([edit]) or ["".join(cell["source"]) for cell in json.loads(source.edited([edit]))["cells"]]


def test_edits_at_the_edges_of_cells():
    assert edited(["import a", "b"], "import a\n|", "import c\n") == ["import a\nimport c", "b"]
    assert edited(["import a\n", "b"], "import a\n|", "import c\n") == ["import a\nimport c\n", "b"]
    assert edited(["import a\n", "b"], "import a\n\n|", "import c\n") == ["import a\nimport c\n", "b"]
    assert edited(["import a", "b"], "|b", "import c\n") == ["import a", "import c\nb"]
    assert edited(["x\nimport a", "b"], "import a\n", "") == ["x", "b"]
    assert edited(["import a", "b"], "import a\n", "") == ["", "b"]


def test_edits_that_a_notebook_cannot_take():
    assert "span notebook cells" in edited(["a", "b"], "a\n\nb", "c")
    assert "span notebook cells" in edited(["if a: b", "c"], "c", "else: c")
    assert "span notebook cells" in edited(["if a:\n  b", "c"], "|c", "  ")
    assert "IPython magic" in edited(["if a:\n  !ls\n  b"], "if a:\n  _  \n  b", "b")
    assert "IPython magic" in edited(["%time a"], "a", "if b:\n  a")
    assert "%%timeit" in edited(["%%timeit\na"], "|a", "import b\n", rank=1)


def test_suppression_baseline_and_changed_lines(repository, toy_rules):
    repository.write({"a.ipynb": notebook("manual_a", "manual_b  # accel-lint: ignore[toy-manual]")})
    cli("--write-baseline", "known.json")
    commit()
    repository.write({"a.ipynb": notebook("x\nmanual_c", "manual_a", "manual_b  # noqa: TOY003", indent=2)})
    assert reported("--baseline=known.json") == reported("--changed-since=HEAD") == [("a.ipynb", 2, "TOY003")]


def test_ci_formats_point_into_the_json(project, toy_rules):
    text = notebook('x = 1\n"é", old_a')
    project.write({"a.ipynb": text})
    (result,) = json.loads(cli("--output-format=sarif").out)["runs"][0]["results"]
    region = result["locations"][0]["physicalLocation"]["region"]
    assert text.split("\n")[region["startLine"] - 1][region["startColumn"] - 1 : region["endColumn"] - 1] == "old_a"


def test_outputs_may_be_larger_than_a_source_file(project, toy_rules):
    project.write({"a.ipynb": notebook("old_a").replace("é", "x" * 9_000_000).encode()})
    assert project.found() == [("a.ipynb", 1, "TOY001")]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (notebook("a")[:-30].encode(), "not valid JSON"),
        (b"[" * 100_000, "not valid JSON"),
        (b'{"cells": [1]}', "not a notebook"),
        (b'{"cells": [{"cell_type": "code", "source": [1]}]}', "not a notebook"),
        (b"[]", "not a notebook"),
        (b'{"worksheets": []}', "older than format 4"),
        (notebook("a").encode("latin-1"), "UTF-8"),
        (notebook("a").encode("utf-16"), "UTF-16"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_notebook_is_one_finding(project, content, cause):
    (finding,) = project.write({"a.ipynb": content}).lint()
    assert finding.code == "ACC001"
    assert cause in finding.message


def test_syntax_error_names_its_cell_and_an_empty_notebook_is_fine(project):
    assert found("a", "b\nc d")[0][:3] == ("ACC001", 2, 2)
    assert found("!train \\\n--fast \\\n--small", "b\nc d")[0][:3] == ("ACC001", 2, 2)
    assert project.write({"a.ipynb": "", "b.ipynb": notebook()}).found() == []
