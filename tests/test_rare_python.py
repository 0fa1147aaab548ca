"""Python that is valid and rare, or was valid once."""

import libcst
import pytest

import accel_lint

WAITS = "import torch\n\n{}\n\ndef wait():\n    torch.cuda.synchronize(card)\n"
TOO_DEEP = "(" * 150 + "'é'" + ")" * 150


def libcst_reads(text):
    """Its releases differ in this."""
    try:
        return libcst.parse_module(text) is not None
    except libcst.ParserSyntaxError:
        return False


@pytest.mark.parametrize(
    "statement",
    [
        "(card): int = 0",
        "((card)): int",
        "(a[card]): int = 0",
        "(\n    card  # why: (\n): int = 0",
        "if 'é': x = 1; (card): int = 0",
        "\\\ncard = 1",
        "if a:\n    \\\n    card = 1",
    ],
)
def test_syntax_that_libcst_lacks_hides_nothing(project, statement):
    text = WAITS.format(statement)
    (finding,) = project.write(text).lint()
    assert (finding.code, finding.location.row) == ("ACC201", text.count("\n"))
    assert (finding.fix is not None) == libcst_reads(text)


@pytest.mark.parametrize(
    ("statement", "row"),
    [
        (f"card = {TOO_DEEP}", 3),
        (f"try:\n    if a:\n        pass\n    elif b:\n        card = {TOO_DEEP}\nfinally:\n    pass", 7),
        (f"@wrap\ndef card(x={TOO_DEEP}):\n    pass", 3),
    ],
    ids=["simple", "nested", "header"],
)
def test_a_statement_that_cannot_be_read_is_the_only_one_left_out(project, statement, row):
    text = WAITS.format(statement)
    expected = [("example.py", row, "ACC001"), ("example.py", text.count("\n"), "ACC201")]
    assert project.write(text).found() == expected
    project.fix()
    assert project.read() == text


@pytest.mark.parametrize(
    ("code", "message"),
    [
        ("x = x.cuda(async=True)", "`async` is a keyword since Python 3.7; torch's argument is now `non_blocking`"),
        ("x = x.cuda(\n    0,\n    async = True)", "`non_blocking`"),
        ("from a.async import b", "`async` is a keyword since Python 3.7; rename it"),
        ("await = 1", "`await` is a keyword"),
        ("x = = 'async=1'", "invalid syntax"),
    ],
)
def test_a_name_that_has_become_a_keyword_is_named(project, code, message):
    (finding,) = accel_lint.lint_source(code + "\n")
    assert (finding.code, message in finding.message) == ("ACC001", True)


def test_the_old_name_of_non_blocking_is_replaced_and_the_file_then_ported(project):
    project.write("def f(x, y):\n    y = y.cuda(int(x), async = True)\n    x.copy_(y, async=True)\n")
    assert [each.code for each in project.fix(unsafe_fixes=False)] == ["ACC001"]
    assert project.fix() == []
    assert "async" not in project.read() and "y.to(" in project.read()


@pytest.mark.parametrize("code", ["x.cuda(async=True)\nprint x\n", "run(x.cuda(), async=True)\n"])
def test_no_renaming_that_leaves_a_file_broken_or_is_not_torchs(project, code):
    assert [each.fix for each in project.write(code).fix()] == [None]


def test_a_statement_that_is_passed_over_for_one_file_still_counts_in_its_own(project):
    helper = f"import torch\n\ndef ready():\n    return {TOO_DEEP} and torch.cuda.is_available()\n"
    user = "import torch\nfrom z import ready\n\ndef wait():\n    if ready():\n        torch.cuda.ipc_collect()\n"
    together = project.write({"a.py": user, "z.py": helper}).found()
    assert ("z.py", 4, "ACC001") in together
    assert together == project.found("a.py") + project.found("z.py")
