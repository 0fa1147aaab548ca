"""Rewrite calls to `torch.cuda` and the other vendors' modules."""

import re

import libcst as cst

from accel_lint.core.targets import release
from accel_lint.facts.machines import ACCELERATORS
from accel_lint.facts.tables import table
from accel_lint.python.model import ApiUse, Model, accelerators_with, call_spelling, entry_for
from accel_lint.python.syntax.nodes import (
    argument,
    atoms,
    called,
    has_stars,
    integer,
    is_constant,
    keyword,
    last_name,
    shape,
    small_statements,
    string,
)
from accel_lint.rule import NoFixError

from ..toolkit import late_calls, layout, limits
from ..toolkit.device_expression import is_device_of_tensor
from ..toolkit.device_literals import index_code, rewrite_literal
from ..toolkit.device_module import module_for
from ..toolkit.device_variables import is_too_early_to_probe
from ..toolkit.rewrite import Rewrite
from .call_guards import guard_call, is_on_accelerator
from .class_tests import respell_tests, tests_reached_by
from .counts import has_to_count_the_cpu, is_only_a_size, scales_for_data_parallel
from .events import rewrite_event_arguments

_COMMON_STATISTIC = re.compile(r"(?:allocated|reserved)_bytes\.all\.(?:current|peak)")
_TESTED_FOR = {"Stream": "torch.Stream", "Event": "_device_module().Event"}
"""`torch.mps` has no `Stream`, and its events are no `torch.Event`."""
_SEEDS = ("manual_seed", "manual_seed_all")


def kinds_without_runtime(model: Model) -> tuple[str, ...]:
    """The device types to keep from the generic runtime calls. XLA is no accelerator to torch."""
    return ("cpu", "meta", "xla") if model.is_imported("torch_xla") else ("cpu", "meta")


def kinds_lacking(model: Model, use: ApiUse) -> list[str]:
    """The accelerators on which the portable form of a call would raise."""
    entry = use.entry
    if use.name == "set_device" and use.call and _may_lack_index(model, argument(use.call, 0, "device")):
        return sorted({"mps"} & set(model.settings.target))  # whose one device is named without an index
    if not entry.portable:
        is_of_vendor = use.name == "get_device_properties"
    elif use.name == "device" and use.call:
        is_of_vendor = not _is_given_index(model, use.call)
    elif entry.portable.startswith("torch.accelerator"):
        spelling = limits.module_spelling(model, use.name) or ".module()."
        is_of_vendor = late_calls.is_late(model, use) and ".module()." in spelling
    else:
        is_of_vendor = entry.portable.startswith("torch.get_device_module")
    kinds = set(model.settings.target) - accelerators_with(use.name, model.min_torch) - {"rocm", "cpu"}
    return sorted(kinds) if is_of_vendor and entry.raises else []


def _may_lack_index(model: Model, given: cst.BaseExpression | None) -> bool:
    """As a device that a user or a caller names, and whose type is tested first."""
    if given is None or model.is_integer(given) or not model.holds_device(given):
        return False
    if not any(model.is_device_check(atom) for each, _ in model.tests_around(given) for atom, _ in atoms(each.test)):
        return False
    made = (each for _, each in model.origins(given))
    return not is_device_of_tensor(model, given) and not all(model.literal_in(each) for each in made)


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
    if use.name in _SEEDS and _is_in_fork_for_cuda(model, call):
        raise NoFixError("the `fork_rng` around it would not restore another accelerator's state")
    if use.name == "memory_stats" and (rewrite.api == "shim" or late_calls.is_late(model, use)):
        _check_statistics(model, call)
    _rewrite_device_argument(rewrite, use, call)
    if use.name == "Event":
        rewrite_event_arguments(rewrite, call)
    if has_to_count_the_cpu(model, use) and (not model.forward(call).holders or is_only_a_size(model, call)):
        rewrite.transform(call, lambda text: f"max({text}, 1)")
    if use.name == "device_count" and scales_for_data_parallel(rewrite, call):
        rewrite.replace(use.node, rewrite.written("_data_parallel_count", call))
        return
    spelling = call_spelling(rewrite.layer, use.name) if rewrite.api != "torch" else None
    if not has_accelerator:
        _check_cpu(rewrite, use, call, spelling)
    if spelling:
        if use.name not in ("Stream", "Event"):
            _drop_keyword(rewrite, call)
        rewrite.replace(use.node, rewrite.written(spelling, call))
        _check_layer(rewrite, use, call, has_accelerator)
    elif rewrite.api in ("deepspeed", "shim"):
        raise NoFixError(f"the {rewrite.api} API has no `{use.name}`")
    elif use.name == "device":
        _rewrite_device_guard(rewrite, use, call)
    elif entry.portable.startswith("torch.accelerator"):
        _rewrite_to_accelerator(rewrite, use, call, has_accelerator)
    else:
        _rewrite_to_module(rewrite, use, call)
    if use.name in _TESTED_FOR and rewrite.api != "deepspeed":
        if model.min_torch >= (2, 4):
            _rewrite_annotations(rewrite, use.name)
        respell_tests(rewrite, tests_reached_by(model, call, use.name), _TESTED_FOR[use.name])


def _is_in_fork_for_cuda(model: Model, seeding: cst.Call) -> bool:
    blocks = (each for _, each in model.tree.lineage(seeding) if type(each) is cst.With)
    entered = (each.item for block in blocks for each in block.items)
    forks = (each for each in entered if type(each) is cst.Call and model.callee(each) == "torch.random.fork_rng")
    for fork in forks:
        implicit = model.implicit_device(fork)
        if (implicit and implicit.targets - {"cpu"}) or not {"cuda", "is_cuda"}.isdisjoint(model.public_names(fork)):
            return True
    return False


def _check_statistics(model: Model, call: cst.Call) -> None:
    """MPS has none of its own, and the other vendors share only the amounts that are allocated and reserved."""
    for item in (each for each in map(model.tree.parent, model.forward(call).uses) if type(each) is cst.Subscript):
        key = string(getattr(item.slice[0].slice, "value", None)) or ""
        is_common = _COMMON_STATISTIC.fullmatch(key)
        if ("mps" in model.settings.target or not is_common) and not model.handler_for(item, frozenset({"KeyError"})):
            raise NoFixError("a statistic is looked up that not every allocator has; use `.get`")


def _is_only_called_bare(model: Model, function: cst.BaseExpression) -> bool:
    found = model.forward(function)
    calls = [model.call_of(use) for use in found.uses]
    is_member = all(type(each) is cst.Attribute for each in found.holders) and bool(calls) and model.settings.port
    is_own = is_member and not any(model.is_used_elsewhere(last_name(each)) for each in found.holders)
    return all(call and not call.args for call in calls) and (is_own or not found.escapes)


def _remove_if_redundant(rewrite: Rewrite, call: cst.Call) -> bool:
    """`torch.manual_seed(s)` has just seeded every device with the same number."""
    model, statement = rewrite.model, rewrite.model.tree.parent(call)
    line = layout.line_of(model, statement) if type(statement) is cst.Expr else None
    if not line or len(call.args) != 1 or model.tree.descendants(call.args[0], cst.Call):
        return False
    start, end = layout.whole_lines(model, line)
    if layout.has_comment(model.source.text[start:end]):
        return False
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
    if _is_tried_on_any_device(model, call):
        raise NoFixError("the handler is there for a device of another type, for which the portable form may not raise")
    if not use.entry.raises or (model.is_only_probed(call) and not model.literal_in(given)):
        rewrite.unsafe()  # a device of another type was ignored or never got here, and is now an error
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


def _is_tried_on_any_device(model: Model, call: cst.Call) -> bool:
    handlers = getattr(model.handler_for(call, frozenset({"ValueError"})), "handlers", ())
    return any(each.type and "ValueError" in model.public_names(each.type) for each in handlers)


def _drop_keyword(rewrite: Rewrite, call: cst.Call) -> None:
    if named := keyword(call, "device", "seed", "stream", "new_state"):
        if any(each.keyword and each is not named for each in call.args):
            raise NoFixError("the portable form takes its arguments by position")
        tree = rewrite.model.tree
        rewrite.edit(tree.span(named).start, tree.span(named.value, with_parentheses=True).start, "")


def _check_cpu(rewrite: Rewrite, use: ApiUse, call: cst.Call, spelling: str | None) -> None:
    """A user who asked for the CPU keeps the finding if the new call would raise there too. A port reports it anew."""
    model = rewrite.model
    if (
        model.settings.port
        or not model.settings.asks_for_cpu
        or not use.entry.raises
        or "cpu" not in model.broken_on(call)
    ):
        return
    if spelling:
        is_none = rewrite.api == "deepspeed" and use.name in ("Stream", "Event", "current_stream")
        lacks_it = is_none or spelling.startswith("accel.module()")
    else:
        has_it = use.name in table("generic_calls")["cpu"]["members"] and not (use.name == "Event" and call.args)
        lacks_it = not has_it and (use.name == "device" or not use.entry.portable.startswith("torch.accelerator"))
    if lacks_it:
        raise NoFixError(f"the CPU has no such `{use.name}`")


def _check_layer(rewrite: Rewrite, use: ApiUse, call: cst.Call, has_accelerator: bool) -> None:
    if rewrite.api == "deepspeed" and not is_on_accelerator(rewrite.model, call, has_accelerator):
        # Its CPU accelerator takes the CPU's generator for its own, reports the process's memory and counts sockets.
        idle = "0" if use.name == "device_count" else use.entry.idle
        if idle and not use.entry.allocator:
            guard_call(rewrite, call, idle, rewrite.spell("available", call))
        elif idle not in ("", "None"):
            rewrite.unsafe()
    if use.name not in rewrite.layer.calls and not use.entry.raises and "mps" in rewrite.model.settings.target:
        if "mps" not in use.entry.on:
            rewrite.unsafe()


def _is_given_index(model: Model, guard: cst.Call) -> bool:
    """One that `device_index` takes. It raises for the -1 that the original passes over."""
    given = argument(guard, 0, "device")
    if given is None or model.min_torch < (2, 8) or not model.is_integer(given):
        return False
    sources = model.sources(given)
    return all(
        integer(each) is not None or type(each) is cst.For or last_name(each) == "current_device" for each in sources
    )


def _rewrite_device_guard(rewrite: Rewrite, use: ApiUse, call: cst.Call) -> None:
    model, given = rewrite.model, argument(call, 0, "device")
    if _is_given_index(model, call):
        _drop_keyword(rewrite, call)
        rewrite.replace(use.node, rewrite.written(use.entry.portable, call))
    elif is_device_of_tensor(model, given):
        rewrite.replace(use.node, rewrite.written("torch.get_device_module().device", call))
    else:
        rewrite.replace(use.node, rewrite.written("_device_module().device", call))


def _rewrite_to_accelerator(rewrite: Rewrite, use: ApiUse, call: cst.Call, has_accelerator: bool) -> None:
    model, entry = rewrite.model, use.entry
    _drop_keyword(rewrite, call)
    floors, is_late = late_calls.floors(model, use), late_calls.is_late(model, use)
    is_apart = use.name == "device_count" and model.settings.port and not module_for(model)
    if is_apart or (has_to_count_the_cpu(model, use) and model.forward(call).holders):
        is_late = model.usable_torch < release(floors[0])
    # Neither the device module's function nor the vendor's needs a guard, and both take -1 for the current device.
    is_unguardable = bool(entry.idle) and (
        (not has_accelerator and is_too_early_to_probe(model, call)) or limits.runs_in_worker(model, call)
    )
    waited_for = argument(call, 0, "device") if use.name == "synchronize" else None
    needs_vendor = is_unguardable or (waited_for is not None and model.may_be_negative(waited_for))
    if (is_late or needs_vendor) and (spelling := limits.module_spelling(model, use.name)):
        rewrite.replace(use.node, rewrite.written(spelling, call))
    elif needs_vendor or (is_late and set(late_calls.allocator_targets(model)) <= set(entry_for(_module_name(use)).on)):
        _rewrite_to_module(rewrite, use, call)
    elif "never" in floors:
        raise NoFixError("the allocator of a target does not serve `torch.accelerator`; use `--api shim`")
    else:
        for each in floors:
            rewrite.needs(each)
        rewrite.replace(use.node, rewrite.written(entry.portable, call))
        if entry.allocator and (entry.idle or use.name.startswith("reset")):
            if not is_on_accelerator(model, call, has_accelerator):
                guard_call(rewrite, call, entry.idle or "None")


def _module_name(use: ApiUse) -> str:
    """The other vendors' modules lack CUDA's deprecated names."""
    newer = use.entry.portable.rpartition(".")[2]
    return newer if entry_for(newer).allocator else use.name


def _rewrite_to_module(rewrite: Rewrite, use: ApiUse, call: cst.Call) -> None:
    """The vendor's own module, so that on NVIDIA streams and events are the very same classes."""
    name = _module_name(use)
    targets = late_calls.allocator_targets(rewrite.model) if use.entry.idle else ()
    lacks_it = [each for each in targets if each not in entry_for(name).on]
    if lacks_it and name != "manual_seed_all":
        raise NoFixError(f"`torch.{lacks_it[0]}` has no `{name}`")
    runs_without_gpu = not use.entry.raises or (use.name == "Event" and _is_made_ahead(rewrite.model, call))
    may_be_on_cpu = runs_without_gpu and not rewrite.model.reach_in_file(call).within(ACCELERATORS)
    holder = "_device_module()" if may_be_on_cpu else "torch.get_device_module()"
    if use.name in ("stream", "StreamContext") and not _may_be_none(rewrite.model, call):
        holder = "torch.get_device_module()"
    elif use.name in ("stream", "StreamContext") and "mps" in rewrite.model.settings.target:
        rewrite.unsafe()  # `torch.cuda.stream(None)` did nothing there, and `torch.mps` has no `stream` before 2.15
    rewrite.replace(use.node, rewrite.written("_seed_all_devices" if lacks_it else f"{holder}.{name}", call))


def _is_made_ahead(model: Model, event: cst.Call) -> bool:
    """A CUDA build makes an event with no GPU or driver, and fails only to record it. The CPU's takes no arguments."""
    recorded = model.select(cst.Call, "record", scope=model.function_of(event))
    is_ahead = not any(last_name(each) in ("record", "record_event") for each in recorded)
    return is_ahead and (bool(event.args) or is_too_early_to_probe(model, event))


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
