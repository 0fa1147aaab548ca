"""Hand text to LibCST's parser."""

from collections.abc import Callable
from typing import TypeVar

import libcst as cst

from accel_lint.core.errors import UnreadableError
from accel_lint.python.syntax.outline import Outline

T = TypeVar("T")
MAX_NESTING = 100
_is_parsing = False


def _validate_unless_parsed(node: cst.CSTNode) -> None:
    if not _is_parsing:
        node._validate()


# LibCST validates each node as it is made, which is a third of a parse and finds nothing in the parser's own nodes.
cst.CSTNode.__post_init__ = _validate_unless_parsed  # type: ignore[assignment]


def is_too_deep(text: str) -> bool:
    """LibCST's parser recurses on the machine stack, so depth has to be refused before it overflows."""
    has_enough = len(text) > MAX_NESTING and sum(map(text.count, "([{")) > MAX_NESTING
    return has_enough and Outline(text).deepest_nesting() > MAX_NESTING


def parse(text: str, offset: int, parser: Callable[[str], T]) -> T:
    if is_too_deep(text):
        raise UnreadableError(f"brackets are nested deeper than the limit of {MAX_NESTING}", offset)
    global _is_parsing
    try:
        _is_parsing = True
        return parser(text)
    except (RecursionError, MemoryError):
        raise
    except Exception as error:  # LibCST has no one class for its errors
        cause = str(getattr(error, "message", error)).partition("\n")[0]
        raise UnreadableError(f"LibCST cannot parse this: {cause}", offset) from None
    finally:
        _is_parsing = False
