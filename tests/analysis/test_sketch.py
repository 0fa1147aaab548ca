"""A sketch cannot be told from what LibCST parses."""

import libcst as cst
import pytest
from support import REPOSITORY

from accel_lint.core.finding import Span
from accel_lint.python.syntax.layout import Body
from accel_lint.python.syntax.outline import Outline
from accel_lint.python.syntax.sketch.statements import sketch
from accel_lint.python.syntax.tree import Tree
from accel_lint.python.syntax.walk import edges

LONG_BLOCK = "    filler()\n" * 20
COMMON = [
    "a.b(c, *d, e=1, *f, **g)(h for h in i)",
    "x = y = -1 + 2.0 ** 3j // ~z @ 0x_f",
    "x: list[int] = [a, *b, (c), (d,), {e}, {f: g, **h}, (), ...]",
    "x[1:2, ::3, a], y[b,] = (yield), (yield a, b)",
    "(a and (b) and c or not d) if e is not None < f != g else (h := i)",
    "x >>= (a) or (b) or (c)",
    "[a async for a, b in c if d if e for f in g], {a for a in b}, {a: b for a in c}",
    "lambda a, /, b=1, *c, d, e=2, **f: (lambda *, g: h)",
    "say('é', \"it's\" r'\\d'  # why\n    '', b''.c, '''\n''', 'a''b')",
    "f'{{{a}}} { b.c(1) !r} {d:>3} {e:}' 'é' rf'\\d{(f), g}' f'''\n{h}'''",
    "from ..a.b import (c as d,\n  e,)",
    "from . import *",
    "import a.b.c as d, e",
    "del a, b[0]",
    "del a,",
    "del (a, b)",
    "assert (a), \\\n  b",
    "raise A from b",
    "global a, b",
    "@a.b(c)\n@d\nasync def f(a: int = 1, *b: str) -> None:\n    async with a as b, c: await d\n    yield from e",
    "class A(B, c=D):\n    @e\n    def f(self): return",
    "for a, b in c, d:\n    continue\nelse:\n    break",
    "while a: pass",
    "with (a as b, c):\n    d",
    "if a:\n    b\nelif c:\n    d\nelse:\n    if e:\n        f",
    f"if a:\n{LONG_BLOCK}    last()  # why\nelif b:\n    c = 0\nelse:\n{LONG_BLOCK}",
    f"try:\n{LONG_BLOCK}except (A, B) as c:\n    d\nexcept:\n    raise\nelse:\n    e\nfinally:\n    f",
]
RARE = ["a; b", "é = 1", "x[(a, b)]", "f'{a=} {b:{c}} {d[\"e\"]}'", "match a:\n    case 1:\n        b", "import a . b"]
OWN_SOURCES = sorted((REPOSITORY / "accel_lint" / "python" / "syntax" / "sketch").glob("*.py"))


def walked(tree, root):
    yield root
    for _, node in edges(root):
        yield node
        if isinstance(node, cst.IndentedBlock) and not isinstance(node.body, tuple | list):
            yield from (each for statement in tree.body(node) for each in walked(tree, statement))


def described(text, lazy):
    tree = Tree(Outline(text), lazy)
    nodes = [node for statement in tree.body(tree.root) for node in walked(tree, statement)]
    places = [(tree.span(node), type(node).__name__, type(tree.parent(node)).__name__) for node in nodes]
    expressions = [node for node in nodes if isinstance(node, cst.BaseExpression)]
    return sorted(places), sorted((tree.span(node, True), tree.root.code_for_node(node)) for node in expressions)


@pytest.mark.parametrize("code", COMMON + RARE, ids=lambda code: code[:20])
def test_it_has_the_nodes_places_and_layout_of_a_full_parse(code):
    text = code + "\n"
    slot = Body(Outline(text), Span(0, len(text)), None).slot(0)
    assert (sketch(slot, cst.Module([])) is not None) == (code in COMMON)
    assert described(text, lazy=True) == described(text, lazy=False)


@pytest.mark.parametrize("path", OWN_SOURCES, ids=lambda path: path.name)
def test_real_code_too(path):
    text = path.read_text(encoding="utf-8")
    assert described(text, lazy=True)[0] == described(text, lazy=False)[0]


def test_a_plugin_may_use_all_of_libcst_on_a_node():
    code = "x = f( a ,\n  b = (1) )\n"
    tree = Tree(Outline(code), lazy=True)
    (line,) = tree.body(tree.root)
    assert line.deep_equals(cst.parse_statement(code))
    assert tree.root.code_for_node(line.visit(cst.CSTTransformer())) == code
    assert line.body[0].value.with_changes(args=()).args == ()
