"""Changes to LibCST's classes: quicker ways to the same answers, and layout on demand for the nodes of a sketch."""

from collections.abc import Callable
from typing import Any

import libcst as cst

from accel_lint.python.syntax.walk import layout_fields


class _NodeClass(type(cst.CSTNode)):  # type: ignore[misc]
    """Nothing is ever registered as a node, so `isinstance` need not go through `ABCMeta`."""

    __instancecheck__ = type.__instancecheck__


def _on_demand(slot: Any, complete: Callable[[cst.CSTNode], None]) -> property:
    def read(node: cst.CSTNode) -> object:
        try:
            return slot.__get__(node)
        except AttributeError:
            complete(node)
            return slot.__get__(node)

    return property(read, slot.__set__)


def tune_nodes(complete: Callable[[cst.CSTNode], None]) -> None:
    """`complete` is called with a node whose layout is missing."""
    kinds: list[Any] = [cst.CSTNode]
    for kind in kinds:  # which grows meanwhile
        kinds += (each for each in kind.__subclasses__() if each not in kinds)
        kind.__class__ = _NodeClass
        kind.__eq__, kind.__hash__ = object.__eq__, object.__hash__  # by identity, as LibCST's own are in Python
        for name in set(layout_fields(kind)).intersection(vars(kind).get("__slots__", ())):
            setattr(kind, name, _on_demand(vars(kind)[name], complete))
