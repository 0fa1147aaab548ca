"""Rewrite `torch.set_default_tensor_type`, which sets a device for every thread and for `torch.Tensor()` too."""

import re
from collections.abc import Iterator

import libcst as cst

from accel_lint.facts.tables import table
from accel_lint.project.packages import locate
from accel_lint.python.model import Model, entry_for
from accel_lint.python.syntax.memo import memoized
from accel_lint.python.syntax.nodes import keyword, last_name
from accel_lint.rule import NoFixError

from ..toolkit import layout
from ..toolkit.device_module import is_ours
from ..toolkit.rewrite import Rewrite
from .typed_constructors import factory_for, type_name

_STARTS_THREADS = ("threading.Thread", "concurrent.futures.ThreadPoolExecutor", "multiprocessing.pool.ThreadPool")
_ONE_THREAD = "`torch.set_default_device` holds for one thread, and this program runs code in others"


def rewrite_default_type(rewrite: Rewrite, call: cst.Call, device: str, name: str) -> None:
    model = rewrite.model
    program = [model, *filter(None, map(model.open, model.files_of_program()))]
    if any(map(_starts_threads, program)):
        raise NoFixError(_ONE_THREAD)
    if model.settings.port:
        _set_defaults(rewrite, call, device, name)
        _follow_default_type(rewrite)
    else:
        _set_only_device(rewrite, call, name)
        rewrite.replace(call.args[0].value, device)


def _starts_threads(model: Model) -> bool:
    packages = {each.path.partition(".")[0] for each in model.index.imports}
    if not packages.isdisjoint(table("libraries")["serves-in-threads"]):
        return True
    return any(model.callee(each) in _STARTS_THREADS for each in model.select(cst.Call, "Thread"))


@memoized(False)
def _has_replicas(model: Model) -> bool:
    """`DataParallel` runs each in a thread, though only on CUDA."""
    words = ("DataParallel", "data_parallel")
    others = (each for word in words for each in _users_files_with(model, word))
    return any(last_name(each) in words for other in others for each in other.select(cst.Call, *words))


def _keeps_type_on_cuda(rewrite: Rewrite) -> bool:
    """Whether the device module sets the default, and not `torch.set_default_device`."""
    return (rewrite.api == "shim" and rewrite.model.usable_torch < (2, 0)) or _has_replicas(rewrite.model)


def _set_only_device(rewrite: Rewrite, call: cst.Call, name: str) -> None:
    model = rewrite.model
    if name != "FloatTensor" or call.args[0].keyword:
        raise NoFixError("it sets the default dtype as well as the device")
    if model.is_called("torch.Tensor") or any(
        model.callee(each) == "torch.Tensor" for each in model.select(cst.Call, "Tensor")
    ):
        raise NoFixError("the project calls `torch.Tensor()`, which does not follow `torch.set_default_device`")
    here = (
        each
        for each in model.select(cst.Call, "set_default_")
        if last_name(each) in ("set_default_tensor_type", "set_default_dtype")
    )
    if list(here) != [call] or model.is_called("torch.set_default_tensor_type", but_not_in=model.source.path):
        raise NoFixError("the default type is set in another place too, which would no longer undo this")
    if _has_replicas(model):
        raise NoFixError(_ONE_THREAD)
    rewrite.unsafe()
    rewrite.replace(call.func, rewrite.written("torch.set_default_device", call))


def _users_files_with(model: Model, word: str) -> Iterator[Model]:
    paths = (each for each in model.project.files_with(word) if not is_ours(model.project, each))
    return filter(None, map(model.open, paths))


def _may_have_default(model: Model, setters: set[str]) -> bool:
    """Not a script that neither sets a default type nor loads a file that does."""
    own = model.source.path
    if own in setters or (model.index.definitions and not model.is_script()) or model.has_importers():
        return True
    starts = (locate(model.project, own, each.path) for each in model.index.imports)
    return any(not setters.isdisjoint(model.loaded_with(each[0], own).files) for each in starts if each)


def _default_type_calls(model: Model) -> list[tuple[Model, cst.Call]]:
    others = _users_files_with(model, "set_default_tensor_type")
    calls = ((other, each) for other in others for each in other.select(cst.Call, "set_default_tensor_type"))
    return [(other, each) for other, each in calls if other.callee(each) == "torch.set_default_tensor_type"]


def _set_defaults(rewrite: Rewrite, call: cst.Call, device: str, name: str) -> None:
    """The dtype is left unsaid where nothing in the project changes it."""
    model, statement = rewrite.model, rewrite.model.tree.parent(call)
    setter = "_make_default" if _keeps_type_on_cuda(rewrite) else "torch.set_default_device"
    code = f"{rewrite.written(setter, call)}({device})"
    names = {type_name(other, each.args[0].value) for other, each in _default_type_calls(model) if each.args}
    is_always_float = name == "FloatTensor" and all(each.endswith(name) for each in names if each.startswith("torch."))
    if not is_always_float or model.is_called("torch.set_default_dtype"):
        if type(statement) is not cst.Expr:
            raise NoFixError("it sets the default dtype as well as the device, which takes two statements")
        indent = model.outline.indent_at(model.span(layout.own_line(model, statement)).start)
        code += f"\n{indent}" + rewrite.written(f"torch.set_default_dtype(torch.{entry_for(name).dtype})", call)
    rewrite.unsafe()
    rewrite.replace(call, code)


def _follow_default_type(rewrite: Rewrite) -> None:
    """The CPU's types no longer undo the default device, and `torch.Tensor()` does not follow it."""
    model = rewrite.model
    settings = _default_type_calls(model)
    for other, call in settings:
        part, name = rewrite.of(other), type_name(other, call.args[0].value) if call.args else ""
        call = part.model.same_as(other, call)
        if re.fullmatch(r"torch\.\w+Tensor", name) and call not in part.done:
            part.done.add(call)
            _set_defaults(part, call, part.written('"cpu"', call), name.removeprefix("torch."))
    setters = {other.source.path for other, _ in settings}
    for word in ("make_default", "set_default_device"):  # an earlier pass may have respelt some
        respelt = _users_files_with(model, word)
        setters.update(each.source.path for each in respelt if word in map(last_name, each.select(cst.Call, word)))
    for other in (each for each in _users_files_with(model, "Tensor") if _may_have_default(each, setters)):
        for call in other.select(cst.Call, r"Tensor\s*\("):
            keywords = {last_name(each.keyword) for each in call.args}
            if other.callee(call) == "torch.Tensor" and keywords <= {"", "device"}:
                part = rewrite.of(other)
                call = part.model.same_as(other, call)
                if call not in part.done:
                    part.done.add(call)
                    _make_on_default_device(part, call)


def _make_on_default_device(rewrite: Rewrite, call: cst.Call) -> None:
    model = rewrite.model
    if (device := keyword(call, "device")) and len(call.args) > 1:  # the CPU's type takes no other device
        start = model.tree.span(call.args[-2].value, with_parentheses=True).end
        rewrite.edit(start, model.span(call).end, ")")
        rewrite.replace(
            call.func, f"{rewrite.written('torch.empty', call)}(0, device={rewrite.code(device.value)}).new"
        )
    elif device or model.is_moved_at_once(call):
        return
    elif call.args and factory_for(model, call.args) == "empty":
        rewrite.replace(call.func, rewrite.written("torch.empty", call))
    else:
        default = "torch.empty(0).device"
        if model.usable_torch >= (2, 3) and not _keeps_type_on_cuda(rewrite):
            rewrite.needs("2.3")
            default = "torch.get_default_device()"
        end = model.span(call).end
        rewrite.edit(end, end, f".to({rewrite.written(default, call)})")
