"""Rewrite calls to `torch.cuda` and the other vendors' modules."""

import libcst as cst

from accel_lint.facts.machines import ACCELERATORS
from accel_lint.python.model import ApiUse, Model, call_spelling
from accel_lint.python.syntax.nodes import (
    argument,
    called,
    has_stars,
    integer,
    is_constant,
    keyword,
    last_name,
    shape,
    small_statements,
)
from accel_lint.rule import NoFixError

from ..toolkit import layout
from ..toolkit.device_expression import is_device_of_tensor
from ..toolkit.device_literals import index_code, rewrite_literal
from ..toolkit.device_variables import is_too_early_to_probe, must_not_probe
from ..toolkit.rewrite import Rewrite

_MPS_ALLOCATOR = "2.13"
_SEEDS = ("manual_seed", "manual_seed_all")


def kinds_without_runtime(model: Model) -> tuple[str, ...]:
    """The device types to keep from the generic runtime calls. XLA is no accelerator to torch."""
    return ("cpu", "meta", "xla") if model.is_imported("torch_xla") else ("cpu", "meta")


def rewrite_call(rewrite: Rewrite, use: ApiUse, has_accelerator: bool = False) -> None:
    """`has_accelerator` says that the call's guard is being widened, and will prove that there is one."""
    model, entry, call = rewrite.model, use.entry, use.call
    if use.node in rewrite.done:
        return
    rewrite.done.add(use.node)
    if not entry.portable or entry.differs:
        raise NoFixError(entry.differs or "it has no portable form")
    if entry.role == "alias":
        rewrite.needs(entry.since)
        rewrite.replace(use.node, rewrite.written(entry.portable, use.node))
        return
    if call is None and use.name == "synchronize" and _is_only_called_bare(model, use.node):
        spelling = call_spelling(rewrite.layer, use.name) if rewrite.api != "torch" else None
        rewrite.replace(use.node, rewrite.written(spelling or entry.portable, use.node))
        return
    if call is None or has_stars(call):
        raise NoFixError("the portable form takes other arguments, and these cannot be seen")
    if model.is_handled(call):
        rewrite.unsafe()
    if use.name in _SEEDS and _remove_if_redundant(rewrite, call):
        return
    _rewrite_device_argument(rewrite, use, call)
    spelling = call_spelling(rewrite.layer, use.name) if rewrite.api != "torch" else None
    if spelling:
        _check_layer(rewrite, use, spelling)
        if use.name not in ("Stream", "Event"):
            _drop_keyword(rewrite, call)
        rewrite.replace(use.node, rewrite.written(spelling, call))
    elif rewrite.api in ("deepspeed", "shim"):
        raise NoFixError(f"the {rewrite.api} API has no `{use.name}`")
    elif use.name == "device":
        _rewrite_device_guard(rewrite, use, call)
    elif entry.portable.startswith("torch.accelerator"):
        _rewrite_to_accelerator(rewrite, use, call, has_accelerator)
    else:
        _rewrite_to_module(rewrite, use, call)
    if use.name in ("Stream", "Event") and rewrite.api != "deepspeed" and model.min_torch >= (2, 4):
        _rewrite_annotations(rewrite, use.name)


def _is_only_called_bare(model: Model, function: cst.BaseExpression) -> bool:
    found = model.forward(function)
    calls = [model.call_of(use) for use in found.uses]
    return all(call and not call.args for call in calls) and not found.escapes


def _remove_if_redundant(rewrite: Rewrite, call: cst.Call) -> bool:
    """`torch.manual_seed(s)` has just seeded every device with the same number."""
    model, statement = rewrite.model, rewrite.model.tree.parent(call)
    line = layout.line_of(model, statement) if type(statement) is cst.Expr else None
    if not line or line.trailing_whitespace.comment:
        return False
    if len(call.args) != 1 or model.tree.descendants(call.args[0], cst.Call):
        return False
    start = layout.whole_lines(model, line).start
    if model.source.text[model.source.line_at(max(start - 1, 0)).start : start].lstrip().startswith("#"):
        return False
    earlier = model.neighbour(line, -1)
    while earlier and (previous := called(small_statements(earlier)[-1])) and "seed" in last_name(previous):
        if not previous.args or shape(previous.args[0].value) != shape(call.args[0].value):
            return False
        if model.qualified_name(previous.func) in ("torch.manual_seed", "torch.random.manual_seed"):
            rewrite.remove_lines(line)
            return True
        earlier = model.neighbour(earlier, -1)
    return False


def _rewrite_device_argument(rewrite: Rewrite, use: ApiUse, call: cst.Call) -> None:
    """A "cuda" that the call is given has to change with it."""
    model = rewrite.model
    takes_device = use.entry.takes or use.name in ("Stream", "current_stream", "get_rng_state", "set_rng_state")
    given = argument(call, int(use.name == "set_rng_state"), "device") if takes_device else None
    if given is None or is_constant(given, "None") or model.is_integer(given):
        return
    if not use.entry.raises:
        rewrite.unsafe()  # a device of another type was ignored, and is now an error
    literal = model.literal_in(given)
    if literal and literal.kind == "cuda" and literal.whole is given and (index := index_code(rewrite, literal)):
        rewrite.done.add(literal.node)
        rewrite.replace(given, index)
        return
    for source in model.sources(given):
        found = model.literal_in(source)
        if not found or found.kind != "cuda" or model.is_part_of_chain(found.node):
            continue
        if model.broken_on(found.node) and not model.is_only_probed(found.node):
            rewrite_literal(rewrite, found)


def _drop_keyword(rewrite: Rewrite, call: cst.Call) -> None:
    if named := keyword(call, "device", "seed", "stream", "new_state"):
        if any(each.keyword and each is not named for each in call.args):
            raise NoFixError("the portable form takes its arguments by position")
        tree = rewrite.model.tree
        rewrite.edit(tree.span(named).start, tree.span(named.value, with_parentheses=True).start, "")


def _check_layer(rewrite: Rewrite, use: ApiUse, spelling: str) -> None:
    if rewrite.api == "deepspeed" and use.entry.idle and use.name != "empty_cache":
        rewrite.unsafe()  # its CPU accelerator seeds the CPU and reports the process's memory
    if use.name not in rewrite.layer.calls and not use.entry.raises and "mps" in rewrite.model.settings.target:
        if "mps" not in use.entry.on:
            rewrite.unsafe()


def _rewrite_device_guard(rewrite: Rewrite, use: ApiUse, call: cst.Call) -> None:
    """`device_index` takes only an index, and raises for the -1 that the original passes over."""
    model, given = rewrite.model, argument(call, 0, "device")
    sources = model.sources(given) if given else ()
    is_index = all(
        integer(each) is not None or type(each) is cst.For or last_name(each) == "current_device" for each in sources
    )
    if given and model.min_torch >= (2, 8) and is_index and model.is_integer(given):
        _drop_keyword(rewrite, call)
        rewrite.replace(use.node, rewrite.written(use.entry.portable, call))
    elif is_device_of_tensor(model, given):
        rewrite.replace(use.node, rewrite.written("torch.get_device_module().device", call))
    else:
        rewrite.replace(use.node, rewrite.written("_device_module().device", call))


def _rewrite_to_accelerator(rewrite: Rewrite, use: ApiUse, call: cst.Call, has_accelerator: bool) -> None:
    model, entry = rewrite.model, use.entry
    if entry.allocator and entry.idle and "mps" in model.settings.target:
        rewrite.needs(_MPS_ALLOCATOR)
    _drop_keyword(rewrite, call)
    if entry.idle and not has_accelerator and is_too_early_to_probe(model, call):
        _rewrite_to_module(rewrite, use, call)  # it needs no guard
        return
    rewrite.replace(use.node, rewrite.written(entry.portable, call))
    # A test of a device's type does not prove that the machine has such a device.
    reached = model.reach_in_file(call)
    is_proven = has_accelerator or (reached.within(ACCELERATORS) and not reached.is_named)
    if entry.allocator and (entry.idle or use.name.startswith("reset")) and not is_proven:
        guard_call(rewrite, call, entry.idle or "None")


def guard_call(rewrite: Rewrite, call: cst.Call, idle: str) -> None:
    """Make a call only where there is an accelerator."""
    model, statement = rewrite.model, rewrite.model.tree.parent(call)
    if must_not_probe(model, call):
        raise NoFixError("its guard would be a new device call at import")
    available = rewrite.written("torch.accelerator.is_available()", call)
    line = layout.line_of(model, statement) if type(statement) is cst.Expr else None
    if line:
        rewrite.guard(line, available)
    else:
        rewrite.transform(call, lambda text: layout.fitted(model, call, f"{text} if {available} else {idle}"))


def _rewrite_to_module(rewrite: Rewrite, use: ApiUse, call: cst.Call) -> None:
    """The vendor's own module, so that on NVIDIA streams and events are the very same classes."""
    lacks_it = use.entry.idle and "mps" in rewrite.model.settings.target and "mps" not in use.entry.on
    if lacks_it and use.name != "manual_seed_all":
        raise NoFixError(f"`torch.mps` has no `{use.name}`")
    if use.name == "Event" and call.args and not call.args[0].keyword and len(call.args) == 1:
        rewrite.transform(call.args[0].value, lambda text: f"enable_timing={text}")
    holder = "_device_module()" if not use.entry.raises else "torch.get_device_module()"
    if use.name in ("stream", "StreamContext") and not _may_be_none(rewrite.model, call):
        holder = "torch.get_device_module()"
    elif use.name in ("stream", "StreamContext") and "mps" in rewrite.model.settings.target:
        rewrite.unsafe()  # `torch.cuda.stream(None)` did nothing there, and `torch.mps` has no `stream` before 2.15
    rewrite.replace(use.node, rewrite.written("_seed_all_devices" if lacks_it else f"{holder}.{use.name}", call))


def _may_be_none(model: Model, call: cst.Call) -> bool:
    given = argument(call, 0, "stream")
    return given is None or not all(type(source) is cst.Call for source in model.sources(given))


def _rewrite_annotations(rewrite: Rewrite, name: str) -> None:
    model = rewrite.model
    if model.attributes_named(f"cuda_{name.lower()}", model.tree.root):
        return
    for node in model.tree.nodes_at(model.outline.word_offsets(name), (cst.Attribute,)):
        is_ours = model.is_annotation(node) and model.qualified_name(node) == f"torch.cuda.{name}"
        is_spelt_out = model.tree.code(node).count(".") == 2
        if is_ours and is_spelt_out and node not in rewrite.done and model.broken_on(node):
            rewrite.done.add(node)
            rewrite.needs("2.4")
            rewrite.replace(node, model.tree.code(node).replace(".cuda", ""))
