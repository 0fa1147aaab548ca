"""Replace a default value by one that is worked out when it is needed, and not at import."""

import re
from collections.abc import Callable, Iterator
from typing import cast

import libcst as cst

from accel_lint.python.model import Model
from accel_lint.python.syntax.memo import memoized
from accel_lint.python.syntax.nodes import is_constant, keyword, last_name, small_statements
from accel_lint.rule import NoFixError

from . import forwarded_defaults, importer
from .rewrite import Rewrite

Spelling = Callable[[cst.CSTNode], str]
"""Gives the new value's code, for the place where it will be evaluated."""
_NONE_IS_TAKEN = "None already has a meaning for this parameter, so it cannot stand for the accelerator"
_ALLOWS_NONE = re.compile(r"\bNone\b|Optional")
_SIGNATURE, _FIELDS = "inspect.signature", "__dataclass_fields__"


def replace_lazily(rewrite: Rewrite, value: cst.BaseExpression, spell: Spelling) -> bool:
    """Rewrite `value` if it is the default of a parameter, a dataclass field or a click option."""
    model, parent = rewrite.model, rewrite.model.tree.parent(value)
    field, option = model.through_field(value) if type(parent) is cst.Arg else None, model.option_call(value)
    if type(parent) is cst.Param:
        _default_to_none(rewrite, parent, spell)
    elif option and last_name(option) in ("option", "Option"):
        rewrite.replace(value, _factory(spell(option)))
    elif type(field) is cst.Call and last_name(field) in ("field", "Field") and _may_have_factory(model, value):
        start = model.tree.span(parent or value).start
        rewrite.edit(start, model.tree.span(value).end, f"default_factory={_factory(spell(value))}")
    elif type(parent) is cst.AnnAssign and _is_dataclass_field(model, parent) and _may_have_factory(model, value):
        package = importer.visible_alias(model, "dataclasses", value)
        name = f"{package}.field" if package else rewrite.imported("from dataclasses import field", value)
        rewrite.replace(value, f"{name}(default_factory={_factory(spell(value))})")
    else:
        return False
    rewrite.unsafe()
    return True


def _factory(code: str) -> str:
    return code.removesuffix("()") if re.fullmatch(r"[\w.]+\(\)", code) else f"lambda: {code}"


def _is_dataclass_field(model: Model, statement: cst.AnnAssign) -> bool:
    holder = model.scope_of(statement)
    if type(holder) is not cst.ClassDef or "ClassVar" in model.tree.code(statement.annotation):
        return False
    return any(last_name(each.decorator) == "dataclass" for each in holder.decorators)


def _may_have_factory(model: Model, value: cst.CSTNode) -> bool:
    """A field with a factory is no attribute of its class."""
    holder, statement = model.scope_of(value), model.tree.enclosing(value, cst.AnnAssign)
    if type(holder) is not cst.ClassDef or statement is None:
        return True
    if any(map(_reads_only_defaults, _files_given(model, holder))):
        raise NoFixError("the project reads this default from the class's fields, and knows no factories")
    return not model.is_read_from_class(holder, last_name(statement.target))


def _files_given(model: Model, holder: cst.ClassDef) -> Iterator[Model]:
    """Those that get hold of a class: its own, those of its bases, and those of functions that it is passed to."""
    family = [(model, holder)]
    for other, definition in family:  # which grows meanwhile
        yield other
        bases = (each for base in definition.bases for each in other.classes(base.value))
        family += [(cast(Model, owner), each) for owner, each in bases if (owner, each) not in family]
    for other, node, _ in model.uses_of(holder):
        if passed := other.passed_to(node):
            yield from (other, *(owner for owner, _ in other.functions_run_by(passed[0])))


def _reads_only_defaults(model: Model) -> bool:
    root = model.tree.root
    listing = (each for each in model.select(cst.Call, r"fields\s*\(") if model.callee(each) == "dataclasses.fields")
    read = {each for each in (_FIELDS, "default", "default_factory") if model.attributes_named(each, root)}
    return (any(listing) or _FIELDS in read) and read - {_FIELDS} == {"default"}


def make_none(rewrite: Rewrite, parameter: cst.Param) -> cst.FunctionDef:
    """Replace a parameter's default, and give its function. The caller sees to it that None is worked out."""
    model = rewrite.model
    function = model.scope_of(parameter.name)
    if type(function) is not cst.FunctionDef or type(function.body) is not cst.IndentedBlock or not parameter.default:
        raise NoFixError("the default would have to be worked out at import")
    if any(last_name(each.decorator) in ("overload", "register_to_config", "command") for each in function.decorators):
        raise NoFixError("a decorator reads this default")
    if _is_inspected(model, function):
        raise NoFixError("the project reads this default from the function's signature")
    rewrite.unsafe()
    rewrite.replace(parameter.default, "None")
    if parameter.annotation and not _allows_none(model, parameter):
        _make_optional(rewrite, parameter.annotation.annotation)
    return function


def _default_to_none(rewrite: Rewrite, parameter: cst.Param, spell: Spelling) -> None:
    model, name, function = rewrite.model, parameter.name.value, make_none(rewrite, parameter)
    if _is_ignored(model, function, parameter):
        return
    tree, spans = model.tree, model.tree.statement_spans(function.body)
    first = tree.statement_at(function.body, 0)
    leading = int(not model.outline.masked[spans[0].start : spans[0].end].strip("$ rRuU"))  # the docstring
    while leading < len(spans) and _only_declares(tree.statement_at(function.body, leading)):
        leading += 1
    if leading == len(spans):
        raise NoFixError("there is no place in the body to work the default out")
    device, takers = spell(first), forwarded_defaults.takers(model, parameter)
    if takers and all(forwarded_defaults.works_out(each, device) for each in takers):
        if _is_given_none(model, parameter):
            raise NoFixError(_NONE_IS_TAKEN)
        return
    check_none_is_free(model, parameter)
    indent = model.outline.indent_at(spans[0].start)
    header_end = model.outline.masked.rindex(":", 0, spans[0].start)
    end = model.source.line_at(spans[leading - 1].end if leading else header_end).end
    step = indent.removeprefix(model.outline.indent_at(tree.span(function).start))
    code = f"\n{indent}if {name} is None:\n{indent}{step}{name} = {device}"
    rewrite.edit(end, end, code)


def _is_ignored(model: Model, function: cst.FunctionDef, parameter: cst.Param) -> bool:
    """To work it out would then only start the driver. A constructor or a decorator may keep it without naming it."""
    if model.reads(parameter.name) or function.decorators or function.name.value == "__init__":
        return False
    calls = model.tree.descendants(function.body, cst.Call)
    is_stub = all(model.tree.enclosing(each, cst.Raise) for each in calls)
    return not is_stub and not any(last_name(each) in ("locals", "vars", "currentframe", "eval") for each in calls)


def _is_inspected(model: Model, function: cst.FunctionDef) -> bool:
    holder = model.scope_of(function)
    named = holder if type(holder) is cst.ClassDef and function.name.value == "__init__" else function
    wrappers = (found for each in function.decorators for found in model.definitions_of(each.decorator))
    for other, (_, wrapper, _) in wrappers:
        if any(last_name(each) == "apply_defaults" for each in other.tree.descendants(wrapper, cst.Call)):
            return True
    if named is holder and model.attributes_named("default", holder):
        asking = (each for each in model.tree.descendants(holder, cst.Call) if model.callee(each) == _SIGNATURE)
        if not all(_is_another_method(model, given.value) for each in asking for given in each.args[:1]):
            return True
    if not model.project.files_with("signature", "default"):
        return False
    handed = ((other, node) for other, node, _ in model.uses_of(named) if not other.call_of(node))
    given = ((user, user.passed_to(use)) for other, node in handed for user, use in other.loose_uses(node))
    readers = (user for user, passed in given if passed and user.callee(passed[0]) == _SIGNATURE)
    return any(each.attributes_named("default", each.tree.root) for each in readers)


def _is_another_method(model: Model, inspected: cst.BaseExpression) -> bool:
    """Than a constructor, at each of the project's calls."""
    given = [each for _, each in model.origins(inspected) if type(each) is not cst.Param]
    return bool(given) and all(type(each) is cst.Attribute and last_name(each)[:2] != "__" for each in given)


def _only_declares(statement: cst.CSTNode) -> bool:
    return {*map(type, small_statements(statement))} in ({cst.Global}, {cst.Nonlocal})


def _allows_none(model: Model, parameter: cst.Param) -> bool:
    said = model.public_names(parameter.annotation) if parameter.annotation else ()
    return any(map(_ALLOWS_NONE.search, said))


def check_none_is_free(model: Model, parameter: cst.Param) -> None:
    if _allows_none(model, parameter) or _is_tested(model, parameter) or _is_given_none(model, parameter):
        raise NoFixError(_NONE_IS_TAKEN)


@memoized(False)
def _is_given_none(model: Model, parameter: cst.Param) -> bool:
    """Also by way of parameters that are only handed on."""
    given = [*((model, each) for each in model.arguments_for(parameter)), *filter(None, model.steps_back(parameter))]
    values = ((other, each) for other, each in given if isinstance(each, cst.BaseExpression))
    passed = ((other, source) for other, each in values for source in other.sources(each))
    for other, source in passed:
        # A caller elsewhere that tests its own None is taken to replace it.
        is_replaced = other is not model and type(source) is cst.Param and _is_tested(other, source)
        if is_constant(getattr(source, "default", source), "None") and not is_replaced:
            return True
        if type(source) is cst.Param and forwarded_defaults.takers(other, source) and _is_given_none(other, source):
            return True
    return False


def _is_tested(model: Model, parameter: cst.Param) -> bool:
    for use in (use for read in model.reads(parameter.name) for use in model.forward(read).uses):
        parent = model.tree.parent(use)
        if isinstance(parent, cst.BooleanOperation | cst.If | cst.IfExp | cst.UnaryOperation):
            return True
        if type(parent) is cst.Comparison and is_constant(parent.comparisons[0].comparator, "None"):
            if model.function_of(parent) is model.scope_of(parameter.name) or not _picks_accelerator(model, parent):
                return True
    return False


def _picks_accelerator(model: Model, test: cst.Comparison) -> bool:
    """Whether None means to a callee what it is to mean here, as after an earlier fix."""
    holder = model.tree.parent(test)
    steps = model.tree.descendants(holder.body, cst.Assign) if type(holder) is cst.If and not holder.orelse else []
    if len(steps) != 1 or type(test.comparisons[0].operator) is not cst.Is:
        return False
    said = (name for other, each in model.origins(steps[0].value, False) for name in other.public_names(each))
    return not {"accel", "current_accelerator"}.isdisjoint((*model.public_names(steps[0].value), *said))


def _make_optional(rewrite: Rewrite, annotation: cst.BaseExpression) -> None:
    masked, code = rewrite.model.outline.masked, rewrite.code(annotation)
    if type(annotation) is cst.SimpleString:
        rewrite.replace(annotation, f"{code[:-1]} | None{code[-1]}")
    elif type(annotation) is cst.Subscript and last_name(annotation.value) == "Union" and "\n" not in code:
        rewrite.transform(annotation, lambda text: f"{text[:-1]}, None]")
    elif "Optional" not in masked and ("| None" in masked or "import annotations" in masked or "|" in code):
        rewrite.transform(annotation, lambda text: f"{text} | None")
    else:
        optional = rewrite.imported("from typing import Optional", annotation)
        rewrite.transform(annotation, lambda text: f"{optional}[{text}]")


def choices_of(option: cst.Call) -> cst.BaseExpression | None:
    """The list of an argparse `choices=` or a `click.Choice`."""
    given = keyword(option, "choices") or keyword(option, "type")
    if given and type(given.value) is cst.Call and last_name(given.value) == "Choice" and given.value.args:
        return given.value.args[0].value
    return given.value if given and last_name(given.keyword) == "choices" else None
