"""Skipping never changes a result, whatever the layout of the code."""

import re

import libcst as cst
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import REPOSITORY

from accel_lint import lint_source
from accel_lint.python.syntax.outline import Outline
from accel_lint.python.syntax.tree import Tree

KINDS = (cst.Name, cst.Call, cst.If, cst.Else, cst.Try, cst.ExceptHandler, cst.FunctionDef, cst.Return, cst.Pass)
AWKWARD = [
    "x = [\n1,\n]\nif x:\n    pass\n",
    'def f():\n    """\ndef g(:\n"""\n    return 1\n',
    "@first(\n1)\n# note\n@second\nasync def f(a,\nb): return a\n",
    "def f():\n\tif a:\n\t\treturn '#' + \"'\"  # it's\n",
    "a = 1 + \\\n2\nb = 3; c = 4\n",
    "class A:\n  x = 1\n# dedented comment\n  def f(self):\n          pass\n",
    "\fdef f():\n    pass\n\f\nx = 1",
    "x = f'{a!r:>{width}} {{' 'b'\n",
    "try:\n"
    + "    a()\n" * 30
    + "except (A,\nB) :\n"
    + "    b()\n" * 30
    + "else:\n    c()\nfinally:\n"
    + "    d()\n" * 30,
    "if a:\n" + "    b()\n" * 30 + "elif c: d()\nelif e:\n" + "    f()\n" * 30 + "else:\n" + "    pass\n" * 30,
]
OWN_SOURCES = [path.read_text(encoding="utf-8") for path in sorted((REPOSITORY / "accel_lint" / "engine").glob("*.py"))]


def placed(text, lazy):
    tree = Tree(Outline(text), lazy)
    return sorted((tree.span(node), type(node).__name__) for node in tree.descendants(tree.root, *KINDS))


@pytest.mark.parametrize("text", AWKWARD + OWN_SOURCES, ids=lambda text: text[:20])
def test_a_lazy_tree_has_the_nodes_of_a_whole_one(text):
    assert placed(text, lazy=True) == placed(text, lazy=False)


def test_only_what_is_asked_for_is_parsed():
    tree = Tree(Outline("def broken():\n    a b c\n\ndef fine():\n    x = 1\n    d e f\n    return y\n"), lazy=True)
    assert [tree.code(name) for name in tree.names("y", tree.root)] == ["y"]


STATEMENTS = st.sampled_from(
    [
        "x = x.cuda()",
        "d = torch.cuda.current_device()",
        "d = 'cuda'",
        "d = 0",
        "d = other(d)",
        "x = x.to(d)",
        "flag = torch.cuda.is_available()",
        "d = 'cuda' if flag else 'cpu'",
        "assert x.is_cuda",
        "wait()",
        "torch = None",
        "return d",
        f"filler = '{'long ' * 30}'",
    ]
).map(lambda line: [line])
HEADERS = st.sampled_from(["if flag:", "if not x.is_cuda:", "for d in x:", "with x:", "def other(x, d=None):"])
BLOCKS = st.recursive(
    STATEMENTS,
    lambda inner: st.builds(
        lambda header, blocks: [header, *(f"    {line}" for block in blocks for line in block)],
        HEADERS,
        st.lists(inner, min_size=1, max_size=4),
    ),
    max_leaves=10,
)


@settings(derandomize=True, database=None, deadline=None, max_examples=80)
@given(st.lists(BLOCKS, min_size=1, max_size=5))
def test_skipping_changes_no_finding_and_no_fix(tmp_path_factory, blocks):
    body = "".join(f"    {line}\n" for block in blocks for line in block)
    source = f"import torch\nfrom torch.cuda import synchronize as wait\n\ndef run(x):\n{body}"
    path = tmp_path_factory.getbasetemp() / "generated" / "example.py"
    skipping = lint_source(source, path)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("ACCEL_LINT_PARSE_ALL", "1")
        assert lint_source(source, path) == skipping


def test_a_long_chain_is_analysed(project):
    project.check(f"def run(x):\n    return x.cuda() if {' or '.join(f'a{n}' for n in range(800))} else 0  # ACC103\n")


def test_the_empty_word_occurs_nowhere():
    assert list(Outline("a = b\n").word_offsets("")) == []


BINDS_X = [
    "x = 1",
    "a = x = 1",
    "x: int",
    "x <<= 1",
    "(x) = 1",
    "a, (b, *x) = c",
    "f(a=1).b, [x, c[i + 1]] = d",
    "(\n    a,\n    x,\n) = c",
    "if a: x = 1",
    "a(); x: int = 1",
    "f(a, key=(x := 1))",
    "f'{(x := 1)}'",
    "for a, x in b: pass",
    "with a as b, c as x: pass",
    "with a as (b, x): pass",
    "try: pass\nexcept E as x: pass",
    "import a, x.y",
    "from a import (\n    b,\n    x,\n)",
    "if a:\n    def x(): pass",
    "match a:\n    case B(c=x): pass",
]


@pytest.mark.parametrize("code", BINDS_X)
def test_no_way_to_bind_a_name_is_skipped(code):
    tree = Tree(Outline(f"print(x)\n{code}\n"), lazy=True)
    assert [tree.span(name).start > 8 for name in tree.names_that_may_bind("x", tree.root)] == [True]


def test_a_line_of_the_mask_is_a_logical_line():
    assert Outline("a = [  # b\n  'c',\n]\nd = \\\n e\n").masked == "a = [        $$$, ]\nd =    e\n"


def test_only_a_function_s_body_is_within_it():
    text = (
        "def f(a=HIT):\n    HIT\nclass A:\n    async def g():\n        def h(): pass\n        HIT\n    b = HIT\nHIT\n"
    )
    rows = [text.count("\n", 0, at) + 1 for at in Outline(text).outside_functions(re.compile("HIT"))]
    assert rows == [1, 6, 7, 8]  # it may give too many, as after an inner function
