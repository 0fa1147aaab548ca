"""A read-only walk over LibCST nodes. `CSTVisitor` rebuilds the tree as it goes, which costs ten times as much."""

import dataclasses
import re
from collections.abc import Iterator
from functools import cache

import libcst as cst

_LAYOUT = re.compile(
    r"whitespace|lines|^(?:[lr](?:par|bracket|brace)|comma|semicolon|equal|dot|header|footer|indent|asynchronous)$|colon$"
)


class _ChildFields(dict[type, tuple[str, ...] | None]):
    """The fields of each node type that can hold children; None for what is not a node."""

    def __missing__(self, kind: type) -> tuple[str, ...] | None:
        self[kind] = None
        if issubclass(kind, cst.CSTNode):
            names = (field.name for field in dataclasses.fields(kind) if field.type not in (str, "str"))
            self[kind] = tuple(name for name in names if not _LAYOUT.search(name))
        return self[kind]


_CHILD_FIELDS = _ChildFields()


@cache
def layout_fields(kind: type[cst.CSTNode]) -> tuple[str, ...]:
    """Those that hold whitespace and punctuation."""
    return tuple(field.name for field in dataclasses.fields(kind) if _LAYOUT.search(field.name))


def edges(root: cst.CSTNode) -> Iterator[tuple[cst.CSTNode, cst.CSTNode]]:
    """Every (parent, child) below `root`, leaving out whitespace and punctuation."""
    pending = [root]
    while pending:
        node = pending.pop()
        for name in _CHILD_FIELDS[type(node)] or ():
            value = getattr(node, name)
            for child in value if type(value) is tuple or type(value) is list else (value,):
                fields = _CHILD_FIELDS[type(child)]
                if fields is not None:
                    yield node, child
                    if fields:
                        pending.append(child)
