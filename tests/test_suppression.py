import pytest

pytestmark = pytest.mark.usefixtures("toy_rules")


def codes(project, text, **settings):
    return [(row, code) for _, row, code in project.write(text).found(**settings)]


@pytest.mark.parametrize(
    "text",
    [
        "old_a  # accel-lint: ignore[toy-old]",
        "old_a  #accel-lint:ignore[ TOY001 ]  because it is needed",
        "old_a, risky_b  # accel-lint: ignore[toy-old, TOY002]",
        "old_a  # type: ignore  # accel-lint: ignore[toy-old]",
        "f(\n    old_a,\n)  # accel-lint: ignore[toy-old]",
        "f(  # accel-lint: ignore[toy-old]\n    old_a,\n)",
        "f(\n    # accel-lint: ignore[toy-old]\n    old_a,\n)",
        "# accel-lint: ignore[toy-old]\n# The reason.\nx = old_a + \\\n    1",
        "old_a\nold_b\n# accel-lint: ignore-file[toy-old]",
        "old_a  # noqa: TOY001",
        "old_a  # NOQA:E501,TOY001 too long",
        "old_a, risky_b  #ignore-cuda",
    ],
)
def test_hides_the_finding_and_its_fix(project, text):
    assert codes(project, text) == []
    project.fix()
    assert project.read() == text


@pytest.mark.parametrize(
    "text",
    [
        "old_a  # noqa",
        "old_a  # noqa: E501",
        "old_a  # noqa: TOY0011",
        "old_a, '# accel-lint: ignore[toy-old]'",
        "old_a, '''\n# accel-lint: ignore-file[toy-old]\n'''",
        "old_a\nx  # noqa: TOY001",
        "old_a, risky_b  # accel-lint: ignore[toy-risky]",
    ],
)
def test_hides_nothing_else(project, text):
    assert codes(project, text) == [(1, "TOY001")]


def test_a_comment_on_a_header_does_not_cover_the_block(project):
    assert codes(project, "if old_a:  # accel-lint: ignore[toy-old]\n    old_b\n") == [(2, "TOY001")]


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("x  # accel-lint: ignore[toy-old]\n", "x\n"),
        ("x  # accel-lint: ignore[toy-old]  # type: ignore\n", "x  # type: ignore\n"),
        ("x  # why  # accel-lint: ignore[toy-old]\n", "x  # why\n"),
        ("x  # accel-lint: ignore[toy-old] see #12\n", "x\n"),
        ("# accel-lint: ignore-file[toy-old]\nx\n", "x\n"),
        ("x\n# accel-lint: ignore[toy-old]", "x\n"),
        ("old_a  # accel-lint: ignore[toy-risky, toy-old]\n", "old_a  # accel-lint: ignore[toy-old]\n"),
    ],
)
def test_an_unused_comment_is_reported_and_removed(project, before, after):
    assert [code for _, code in codes(project, before)] == ["ACC002"]
    assert project.fix(unsafe_fixes=False) == []
    assert project.read() == after


@pytest.mark.parametrize(("names", "hint"), [("", "names no rule"), ("[toy-olf]", "did you mean 'toy-old'?")])
def test_a_comment_that_names_no_rule_is_explained_and_kept(project, names, hint):
    text = f"manual_a  # accel-lint: ignore{names}\n"
    _, comment = project.write(text).fix(unsafe_fixes=False)
    assert hint in comment.message
    assert project.read() == text


def test_a_comment_is_not_unused_because_this_run_is_narrower(project):
    text = "import torch\ntorch.cuda.synchronize()  # accel-lint: ignore[cuda-api]\n"
    assert codes(project, text, ignore=["ACC201"]) == codes(project, text, target=["rocm"]) == []


def test_other_tools_comments_are_never_called_unused(project):
    assert codes(project, "x  # noqa: TOY001\ny  #ignore-cuda\n") == []


def test_a_comment_that_only_a_port_needs_is_in_use(project):
    code = """
        import torch, vendor

        vendor.load("small", "cuda")  # accel-lint: ignore[hardcoded-device]
        vendor.load("small", "cpu")  # accel-lint: ignore[hardcoded-device]
        """
    project.write({"run.py": code})
    assert project.found() == project.found(port=True) == [("run.py", 4, "ACC002")]
