"""Give old code what it had on an old torch."""

import libcst as cst

from accel_lint.core.finding import LOADS_OBJECTS, Fix
from accel_lint.facts.tables import table
from accel_lint.python.model import Model
from accel_lint.python.syntax.nodes import argument
from accel_lint.rule import Hazard, NoFixError, codemod

from ..toolkit.rewrite import Rewrite

_HAS_WEIGHTS_ONLY = (1, 13)
_HAS_RETURN_COMPLEX = (1, 7)
_HAS_VALUE_RANGE = (1, 8)  # with torchvision 0.9


@codemod("removed-from-torch")
def follow_torch(hazard: Hazard, model: Model) -> Fix:
    if type(call := hazard.detail) is cst.Call:
        known = {"stft": _keep_real_result, "istft": _view_as_complex, "pack_padded_sequence": _fetch_lengths}
        return known.get(model.callee(call).rpartition(".")[2], _load_objects)(model, call)
    match hazard.node:
        case cst.Arg():
            return _drop(model, hazard.node)
        case cst.Call(func=cst.Attribute(value=iterator)):
            return _advance(model, hazard.node, iterator)
        case cst.Subscript(value=cst.Attribute(value=scalar)):
            rewrite = Rewrite(model)
            rewrite.edit(model.tree.span(scalar, with_parentheses=True).end, model.span(hazard.node).end, ".item()")
            return rewrite.finish("Use `.item()`")
        case cst.Name("view"):
            rewrite = Rewrite(model)
            rewrite.transform(hazard.node, lambda _: "reshape")
            return rewrite.finish("Use `reshape`")
        case cst.Name("range"):
            rewrite = Rewrite(model)
            rewrite.needs(_HAS_VALUE_RANGE)
            rewrite.transform(hazard.node, lambda _: "value_range")
            return rewrite.finish("Pass `value_range`")
        case cst.SimpleString():
            return _accept_dashes(model, hazard.node)
    return _import_anew(model, hazard)


def _advance(model: Model, call: cst.Call, iterator: cst.BaseExpression) -> Fix:
    if model.visible("next", call):
        raise NoFixError("`next` is not the builtin here")
    rewrite = Rewrite(model)
    rewrite.transform(call, lambda _: f"next({model.tree.code(iterator)})")
    return rewrite.finish("Call `next()`")


def _keep_real_result(model: Model, stft: cst.Call) -> Fix:
    rewrite = Rewrite(model)
    rewrite.needs(_HAS_RETURN_COMPLEX)
    rewrite.transform(stft.args[-1].value, lambda text: f"{text}, return_complex=False", with_parentheses=True)
    return rewrite.finish("Pass `return_complex=False`")


def _view_as_complex(model: Model, istft: cst.Call) -> Fix:
    rewrite, pairs = Rewrite(model), argument(istft, 0, "input")
    assert pairs is not None
    rewrite.needs(_HAS_RETURN_COMPLEX)
    view = rewrite.written("torch.view_as_complex", istft)
    form = "{}({}.contiguous())" if isinstance(pairs, cst.Name | cst.Attribute | cst.Call) else "{}(({}).contiguous())"
    rewrite.transform(pairs, lambda text: form.format(view, text))
    return rewrite.finish("View the spectrum as complex")


def _fetch_lengths(model: Model, pack: cst.Call) -> Fix:
    rewrite, lengths = Rewrite(model), argument(pack, 1, "lengths")
    assert lengths is not None
    form = "{}.cpu()" if isinstance(lengths, cst.Name | cst.Attribute | cst.Call | cst.Subscript) else "({}).cpu()"
    if not model.is_always_moved(lengths):  # it may be a list
        form = rewrite.written("torch.as_tensor", pack) + "({}).cpu()"
    rewrite.transform(lengths, form.format)
    return rewrite.finish("Pass the lengths on the CPU")


def _accept_dashes(model: Model, name: cst.SimpleString) -> Fix:
    rewrite = Rewrite(model)
    rewrite.transform(name, lambda text: f"{text}, {text.replace('_', '-')}")
    return rewrite.finish("Accept `--local-rank` too")


def _drop(model: Model, given: cst.Arg) -> Fix:
    rewrite, listed = Rewrite(model), cst.ensure_type(model.tree.parent(given), cst.Call).args
    if listed[0] is given:
        raise NoFixError("it comes first, so there is no argument to end the call with")
    start, end = (
        model.tree.span(each.value, with_parentheses=True).end for each in (listed[listed.index(given) - 1], given)
    )
    rewrite.unsafe()
    rewrite.edit(start, end, "")
    return rewrite.finish("Drop `verbose`")


def _load_objects(model: Model, load: cst.Call) -> Fix:
    rewrite, end = Rewrite(model), model.tree.span(load.args[-1].value, with_parentheses=True).end
    rewrite.unsafe()
    if model.usable_torch < _HAS_WEIGHTS_ONLY:
        rewrite.replace(load.func, rewrite.written("_load_objects", load))
    else:
        rewrite.needs(_HAS_WEIGHTS_ONLY)
        rewrite.edit(end, end, ", weights_only=False")
    return rewrite.finish(LOADS_OBJECTS)


def _drop_if_unused(model: Model, alias: cst.ImportAlias) -> Fix | None:
    rewrite, word = Rewrite(model), alias.evaluated_alias or alias.evaluated_name
    edits = () if model.is_of_library(model.project, model.source.path) else model.cleanup([word])
    for each in edits:
        rewrite.edit(each.start, each.end, each.content)
    return rewrite.finish("Drop the import, which nothing uses") if edits else None


def _import_anew(model: Model, hazard: Hazard) -> Fix:
    alias: cst.ImportAlias = hazard.node
    statement = model.tree.parent(alias)
    if type(statement) is cst.ImportFrom and not hazard.detail and (fix := _drop_if_unused(model, alias)):
        return fix
    if not hazard.detail or type(statement) is not cst.ImportFrom or isinstance(statement.names, cst.ImportStar):
        raise NoFixError("what replaces it is not used in the same way")
    if len(statement.names) > 1:
        raise NoFixError("the statement imports other names too")
    module, _, name = table("removed")["moved"][hazard.detail].rpartition(".")
    bound = model.tree.code(alias.asname.name if alias.asname else alias.name)
    rewrite = Rewrite(model)
    rewrite.transform(statement, lambda _: f"from {module} import {name}" + f" as {bound}" * (bound != name))
    return rewrite.finish(f"Import it from `{module}`")
