"""Turn IPython's own syntax into Python of the same length."""

import ast
import re
import warnings
from dataclasses import dataclass

from accel_lint.core.finding import Span
from accel_lint.core.lexing import PYTHON_COMMENT_OR_STRING

_CELL_MAGIC = re.compile(r"(?:[ \t]*(?:#.*)?\n)*[ \t]*%%(\w*).*\n?")
_SHARED_NAMES = frozenset({"capture", "debug", "memit", "prun", "time"})
_OWN_NAMES = frozenset({"timeit"})
_WITHOUT_PERCENT = "cat|cd|conda|cp|env|ll|load_ext|ls|mamba|matplotlib|mkdir|mv|pip|rm|rmdir|run|uv"
_MAGIC = re.compile(
    rf"""(?P<indent>[ \t]*)(?:
        (?:[\w.,()\[\]* \t]+=[ \t]*)?(?P<escaped>[%!](?:\\\n|.)*)
      | (?P<help>\?.*|[\w.*\[\]%]+\?\??[ \t]*$)
      | (?P<bare>(?:{_WITHOUT_PERCENT})[ \t]+(?!(?:and|if|in|is|not|or)\b)(?:[\w~$"']|[-/][^\s=]|\.[./]).*)
    )""",
    re.VERBOSE | re.MULTILINE,
)
_OPTIONS = r"(?:[ \t]+-(?:[a-zA-Z](?:[ \t]*\d+)?|[a-z]{2}|-[a-z-]+)(?!\S))*"
_RUNS_PYTHON = re.compile(rf"%(?:time|%?(?:timeit|prun|memit)){_OPTIONS}[ \t]+(?=[^\s#-])")
_SHELL_CELL = re.compile(r"\s*%%(?:script +)?(?:bash|sh|shell|sx|system|!)(?!\S)")
_SUPPRESSION = re.compile(r"(?<=\s)#\s*(?:accel-lint|noqa):.*\Z")
_TAKES_NAMES = re.compile(r"%(?:\w*prun|debug|memit|store|time|timeit|xdel)\b")
_TOKEN = re.compile(rf"{PYTHON_COMMENT_OR_STRING}|\\\n|[(\[{{]|[)\]}}]|\n|\Z")
_INTERPOLATED = re.compile(r"\{[^{}\n]*\}|\$\w+")
_NAME = re.compile(r"(?<=[^\w.])[^\W\d]\w*")


@dataclass(frozen=True)
class Magic:
    line: Span
    replaced: Span
    """The part of `line` that no longer reads as it was written."""


def python_start(code: str) -> tuple[int, bool] | None:
    """Where a cell's Python begins, and whether later cells see its names. None for a cell in another language."""
    start, shares_names = 0, True
    while header := _CELL_MAGIC.match(code, start):
        if header[1] not in _SHARED_NAMES | _OWN_NAMES:
            return None
        if _RUNS_PYTHON.match(code, header.start(1) - 2) and parses(neutralised(code[start:])[0]):
            return start, False  # its first line has a statement too
        start, shares_names = header.end(), shares_names and header[1] in _SHARED_NAMES
    return start, shares_names


def is_shell_cell(code: str) -> bool:
    return bool(_SHELL_CELL.match(code))


def as_comments(script: str) -> str:
    """A shell cell as Python that does nothing."""
    return re.sub(r"(?:\\\n|.)+", lambda line: _with_suppression("#".ljust(len(line[0])), line[0]), script)


def _with_suppression(python: str, magic: str) -> str:
    comment = _SUPPRESSION.search(f" {magic}")
    return python[: -len(comment[0])] + comment[0] if comment else python


def parses(code: str) -> bool:
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            ast.parse(code)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return False
    return True


def _mentions(magic: str) -> str:
    """A tuple of the variables that `magic` may use, each in its place, so that they do not look unused."""
    stand_in = ["_", *" " * (len(magic) - 1)]
    parts = [part.span() for part in _INTERPOLATED.finditer(magic)]
    for start, end in [(1, len(magic))] if _TAKES_NAMES.match(magic) else parts:
        for name in _NAME.finditer(magic, max(start, 2), end):
            if parses(f"{name[0]} = 0"):
                stand_in[name.start() - 1 : name.end()] = "," + name[0]
    return "".join(stand_in)


def _stand_in(magic: str, is_whole_line: bool, is_indented: bool) -> tuple[str, int]:
    """Python in place of `magic`, and how many of its characters were replaced."""
    if timer := _RUNS_PYTHON.match(magic):
        python = ("_;" if is_whole_line else "_,").ljust(timer.end()) + magic[timer.end() :]
        if parses(python):
            return python, timer.end()
    python = _mentions(_SUPPRESSION.sub(lambda comment: " " * len(comment[0]), magic))
    if is_whole_line and not is_indented and python.strip() == "_":
        python = "#".ljust(len(magic))  # as a comment, `!pip install` stays above an import that a fix adds
    return _with_suppression(python, magic), len(magic)


def _next_statement(code: str, start: int) -> int:
    depth = 0
    for token in _TOKEN.finditer(code, start):
        if token[0] == "\n" and depth <= 0:
            return token.end()
        depth += (token[0] in ("(", "[", "{")) - (token[0] in (")", "]", "}"))
    return len(code)


def neutralised(code: str) -> tuple[str, list[Magic]]:
    """`code` as plain Python, and where its magics are. Only the start of a statement can begin one."""
    magics, start = [], 0
    while start < len(code):
        if found := _MAGIC.match(code, start):
            begin, end = found.span(found.lastgroup or 0)
            python, length = _stand_in(code[begin:end], begin == found.end("indent"), bool(found["indent"]))
            code = code[:begin] + python + code[end:]
            magics.append(Magic(Span(start, end), Span(begin, begin + length)))
        start = _next_statement(code, start)
    return code, magics
