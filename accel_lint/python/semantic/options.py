"""Command-line options and dataclass fields: the ways in which a value gets into a config object."""

from collections.abc import Iterator
from itertools import chain

import libcst as cst

from accel_lint.project import graph
from accel_lint.python.semantic import flow, scopes
from accel_lint.python.semantic.definitions import class_members
from accel_lint.python.semantic.names import callee
from accel_lint.python.syntax.module import Module
from accel_lint.python.syntax.nodes import (
    argument,
    elements,
    keyword,
    last_name,
    positional,
    receiver,
    small_statements,
    string,
)

_OPTION_CALLS = ("add_argument", "option", "Option", "add_option")
_ABSL_STRING = "DEFINE_string"
_PARSE_INTO_CLASS = ("tyro.cli", "simple_parsing.parse", "pyrallis.parse", "draccus.parse")

PARSERS = ("parse_args", "parse_known_args")


def option_call(module: Module, node: cst.BaseExpression) -> cst.Call | None:
    """The argparse, click or absl call of which `node` is the default."""
    passed = flow.passed_to(module, node)
    is_default = passed and last_name(passed[1].keyword) in ("default", "const")
    if passed and last_name(passed[0]) == _ABSL_STRING and argument(passed[0], 1, "default") is node:
        return passed[0]
    if not passed or not is_default:
        return None
    is_short_form = last_name(passed[0]) == "add" and (string(argument(passed[0], 0)) or "").startswith("-")
    return passed[0] if is_short_form or last_name(passed[0]) in _OPTION_CALLS else None


def option_names(call: cst.Call) -> list[str]:
    dest = keyword(call, "dest")
    names = positional(call)[:1] if last_name(call) == _ABSL_STRING else positional(call)
    texts = (string(each.value) for each in (*names, *filter(None, [dest])))
    return [text.lstrip("-").replace("-", "_") for text in texts if text]


def through_field(module: Module, node: cst.BaseExpression) -> cst.BaseExpression | None:
    """A carrier: `field(default=d)` gives its attribute the value `d`, and so does `default_factory=lambda: d`."""
    passed, parent = flow.passed_to(module, node), module.tree.parent(node)
    if type(parent) is cst.Lambda and (made := flow.passed_to(module, parent)):
        return made[0] if last_name(made[1].keyword) == "default_factory" else None
    if passed and last_name(passed[0]) in ("field", "Field", "Option", "ib"):
        return passed[0] if argument(passed[0], 0, "default") is node else None
    return None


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


def default_of(field: cst.Call) -> cst.BaseExpression | None:
    factory = argument(field, None, "default_factory")
    return factory.body if type(factory) is cst.Lambda else argument(field, None, "default")


def class_made_by(module: Module, call: cst.Call) -> cst.BaseExpression:
    """What is called, or else the class of which a field or a parser is told to make an instance."""
    told = argument(call, 0) if callee(module, call) in _PARSE_INTO_CLASS else argument(call, None, "default_factory")
    return told or call.func


def dataclasses_filled(module: Module, parsing: cst.Assign) -> dict[cst.BaseExpression, cst.BaseExpression]:
    """Each variable's class in `a, b = HfArgumentParser((A, B)).parse_args_into_dataclasses()`."""
    parser = receiver(parsing.value) if type(parsing.value) is cst.Call else None
    made = (each for each in flow.sources(module, parser) if type(each) is cst.Call) if parser else ()
    listed = next((argument(each, 0) for each in made if last_name(each) == "HfArgumentParser"), None)
    return dict(zip(elements(parsing.targets[0].target), elements(listed) or filter(None, [listed]), strict=False))


def instances_made(module: Module, kind: cst.BaseExpression) -> Iterator[cst.BaseExpression]:
    """The expressions that hold an instance which is made where a class is named."""
    parent = module.tree.parent(kind)
    passed = flow.passed_to(module, (module.tree.parent(parent) or kind) if type(parent) is cst.Element else kind)
    if (call := flow.call_of(module, kind) or (passed and passed[0])) and class_made_by(module, call) is kind:
        yield call
    elif passed and last_name(passed[0]) == "HfArgumentParser":
        for parsing in module.select(cst.Assign, "parse_(?:args_into|dict|json|yaml)"):
            filled = (each for each, its in dataclasses_filled(module, parsing).items() if its is kind)
            yield from (read for each in filled if type(each) is cst.Name for read in scopes.reads(module, each))


def parses(module: Module) -> list[tuple[Module, cst.Call]]:
    """The calls that may read the options which a file declares: its own, or else those of its importers."""
    importers = (module.open(path) for path, _ in graph.importers(module.project, module.source.path))
    found = (
        [(other, each) for each in other.select(cst.Call, *PARSERS) if last_name(each) in PARSERS]
        for other in chain([module], importers)
        if other
    )
    return next(found) or [each for some in found for each in some]
