"""A read-only walk over LibCST nodes. `CSTVisitor` rebuilds the tree as it goes, which costs ten times as much."""

import dataclasses
import re
from collections.abc import Iterator
from functools import cache

import libcst as cst

_LAYOUT = re.compile(
    r"whitespace|lines|^(?:[lr](?:par|bracket|brace)|comma|semicolon|equal|dot|header|footer|asynchronous)$|colon$"
)


@cache
def _child_fields(kind: type) -> tuple[str, ...] | None:
    """None for what is not a node."""
    if not issubclass(kind, cst.CSTNode):
        return None
    fields = dataclasses.fields(kind)
    return tuple(field.name for field in fields if field.type not in (str, "str") and not _LAYOUT.search(field.name))


def edges(root: cst.CSTNode) -> Iterator[tuple[cst.CSTNode, cst.CSTNode]]:
    """Every (parent, child) below `root`, leaving out whitespace and punctuation."""
    pending = [root]
    while pending:
        node = pending.pop()
        for name in _child_fields(type(node)) or ():
            value = getattr(node, name)
            for child in value if type(value) is tuple or type(value) is list else (value,):
                fields = _child_fields(child.__class__)
                if fields is not None:
                    yield node, child
                    if fields:
                        pending.append(child)
