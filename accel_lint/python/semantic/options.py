"""Command-line options and dataclass fields: the ways in which a value gets into a config object."""

from collections.abc import Iterator
from itertools import chain

import libcst as cst

from accel_lint.project import graph
from accel_lint.python.semantic import flow, scopes
from accel_lint.python.semantic.definitions import class_members
from accel_lint.python.syntax.module import Module
from accel_lint.python.syntax.nodes import (
    argument,
    dotted,
    elements,
    keyword,
    last_name,
    positional,
    receiver,
    small_statements,
    string,
)

_OPTION_CALLS = ("add_argument", "option", "Option", "add_option", "DEFINE_string")

PARSERS = ("parse_args", "parse_known_args")


def option_call(module: Module, node: cst.BaseExpression) -> cst.Call | None:
    """The argparse or click call of which `node` is the default."""
    passed = flow.passed_to(module, node)
    is_default = passed and last_name(passed[1].keyword) in ("default", "const")
    if not passed or not is_default:
        return None
    is_short_form = last_name(passed[0]) == "add" and (string(argument(passed[0], 0)) or "").startswith("-")
    return passed[0] if is_short_form or last_name(passed[0]) in _OPTION_CALLS else None


def option_names(call: cst.Call) -> list[str]:
    dest = keyword(call, "dest")
    texts = (string(each.value) for each in (*positional(call), *filter(None, [dest])))
    return [text.lstrip("-").replace("-", "_") for text in texts if text]


def through_field(module: Module, node: cst.BaseExpression) -> cst.BaseExpression | None:
    """A carrier: `field(default=d)` gives its attribute the value `d`."""
    passed = flow.passed_to(module, node)
    if passed and last_name(passed[0]) in ("field", "Field", "Option", "ib"):
        return passed[0] if argument(passed[0], 0, "default") is node else None
    return None


def through_vars(module: Module, node: cst.BaseExpression) -> cst.BaseExpression | None:
    """A carrier: `vars(args)` and `args.__dict__` hold what `args` does."""
    parent, passed = module.tree.parent(node), flow.passed_to(module, node)
    if type(parent) is cst.Attribute and parent.attr.value == "__dict__":
        return parent
    return passed[0] if passed and last_name(passed[0]) == "vars" else None


def member_read(module: Module, holder: cst.BaseExpression, word: str) -> cst.BaseExpression | None:
    """The `.word`, `["word"]`, `.get("word")` or `.pop("word")` after `holder`, unless it is assigned to."""
    parent = module.tree.parent(holder)
    if type(parent) is cst.Subscript and type(key := parent.slice[0].slice) is cst.Index:
        is_read = type(module.tree.parent(parent)) is not cst.AssignTarget
        return parent if is_read and string(key.value) == word else None
    if type(parent) is not cst.Attribute:
        return None
    if parent.attr.value in ("get", "pop") and (call := flow.call_of(module, parent)):
        return call if string(argument(call, 0)) == word else None
    return parent if parent.attr.value == word and not scopes.binding_at(module, parent) else None


def declarations(module: Module, word: str) -> Iterator[tuple[Module, cst.Call]]:
    """The project's `add_argument` calls for the option that is read as `.word`."""
    parts = word.split("_")
    for words_needed in dict.fromkeys([(word,), tuple(filter(None, parts))]):
        for path, index in graph.indexes_with(module.project, "add_argument", *words_needed):
            if word in index.options and (other := module.open(path)):
                near = other.tree.nodes_near(other.offsets_of("[-_]".join(parts)), (cst.Call,))
                yield from (
                    (other, each) for each in near if last_name(each) == "add_argument" and word in option_names(each)
                )


def fields(module: Module, definition: cst.ClassDef) -> list[cst.AnnAssign]:
    """The annotated attributes in the body of a class, which a dataclass's constructor fills."""
    lines = (small for line in module.tree.body(definition.body) for small in small_statements(line))
    return [each for each in lines if type(each) is cst.AnnAssign]


def field_for(module: Module, definition: cst.ClassDef, call: cst.Call, given: cst.Arg) -> cst.BaseExpression | None:
    """The field that an argument fills, in a class that has no `__init__` of its own."""
    if given.star or class_members(module, definition, "__init__"):
        return None
    if given.keyword:
        return next((each.target for each in scopes.bindings_in(module, definition, given.keyword.value)), None)
    listed = (
        [] if definition.bases and last_name(definition.bases[0].value) != "NamedTuple" else fields(module, definition)
    )
    return next((field.target for field, each in zip(listed, positional(call), strict=False) if each is given), None)


def dataclass_filled(module: Module, parsing: cst.Assign, read: cst.BaseExpression) -> cst.BaseExpression | None:
    """The class of a variable in `a, b = HfArgumentParser((A, B)).parse_args_into_dataclasses()`."""
    parser = receiver(parsing.value) if type(parsing.value) is cst.Call else None
    made = (each for each in flow.sources(module, parser) if type(each) is cst.Call) if parser else ()
    listed = next((argument(each, 0) for each in made if last_name(each) == "HfArgumentParser"), None)
    pairs = zip(elements(parsing.targets[0].target), elements(listed), strict=False)
    return next((kind for target, kind in pairs if dotted(target) == dotted(read)), None)


def parses(module: Module) -> list[tuple[Module, cst.Call]]:
    """The calls that may read the options which a file declares: its own, or else those of its importers."""
    importers = (module.open(path) for path, _ in graph.importers(module.project, module.source.path))
    found = (
        [(other, each) for each in other.select(cst.Call, *PARSERS) if last_name(each) in PARSERS]
        for other in chain([module], importers)
        if other
    )
    return next(found) or [each for some in found for each in some]
