"""Indentation, quotes and parentheses: what makes new code fit the place where it goes."""

import re

import libcst as cst

from accel_lint.core.finding import Span
from accel_lint.python.model import Model
from accel_lint.python.syntax.memo import memoized
from accel_lint.python.syntax.outline import Outline
from accel_lint.rule import NoFixError

_TAKES_ANY_EXPRESSION = (
    *(cst.Arg, cst.Assign, cst.AnnAssign, cst.Return, cst.Expr, cst.Param, cst.Element, cst.DictElement),
    *(cst.If, cst.While, cst.Assert, cst.Index, cst.Lambda, cst.AugAssign),
)


@memoized()
def indent_unit(model: Model) -> str:
    match = re.search(
        r"^(?:def|class|if|for|while|with|try)\b[^\n]*: *\n(?: *\n)*([ \t]+)\S", model.outline.masked, re.M
    )
    return match[1] if match else "    "


@memoized()
def quote(model: Model) -> str:
    text = model.source.text
    singles, doubles = (len(re.findall(rf"[=(\[ ]{mark}\w", text[:20_000])) for mark in "'\"")
    return "'" if singles > doubles else '"'


def in_file_style(model: Model, code: str) -> str:
    """`code` is written with four spaces and double quotes."""
    code = re.sub(r"^(?:    )+", lambda match: indent_unit(model) * (len(match[0]) // 4), code, flags=re.M)
    return re.sub(r'"""[^"]*"""|"', lambda match: match[0] if len(match[0]) > 1 else quote(model), code)


def indented(code: str, prefix: str, first_line: bool = True) -> str:
    """Blank lines, and lines inside a multi-line string, stay as they are."""
    masked = Outline(code).masked
    in_strings = [span for match in re.finditer(r"\$ +\$|\$+", masked) if "\n" in code[slice(*(span := match.span()))]]
    lines, offset = [], 0
    for line in code.split("\n"):
        stays = not line.strip() or any(start < offset < end for start, end in in_strings)
        lines.append(line if stays or (offset == 0 and not first_line) else prefix + line)
        offset += len(line) + 1
    return "\n".join(lines)


def whole_lines(model: Model, first: cst.CSTNode, last: cst.CSTNode | None = None) -> Span:
    """From the start of the first node's line to the end of the last one's, without the final line end."""
    start, end = model.tree.span(first).start, model.tree.span(last or first).end
    return Span(model.source.line_at(start).start, model.source.line_at(end).end)


def line_of(model: Model, small: cst.CSTNode) -> cst.SimpleStatementLine | None:
    """The line of a small statement that has it to itself."""
    line = model.tree.parent(small)
    return line if type(line) is cst.SimpleStatementLine and len(line.body) == 1 else None


def own_line(model: Model, small: cst.CSTNode) -> cst.SimpleStatementLine:
    if line := line_of(model, small):
        return line
    raise NoFixError("the statement shares its line with another")


def fitted(model: Model, node: cst.CSTNode, code: str, binds_like: str = "") -> str:
    """`code` with parentheses, unless its place takes it without. `binds_like` is "comparison", "and" or looser."""
    parent = model.tree.parent(node)
    if getattr(node, "lpar", None) or isinstance(parent, _TAKES_ANY_EXPRESSION):
        return code
    if binds_like and isinstance(parent, cst.BooleanOperation | cst.IfExp | cst.CompIf | cst.BaseSimpleComp):
        return code
    return f"({code})"


def has_comment(code: str) -> bool:
    return any(Outline(code).comments())


def bare(code: str) -> str:
    """An expression without the parentheses around all of it, for use as an argument."""
    return code[1:-1] if code.startswith("(") and cst.parse_expression(code).lpar else code
