import re
from collections.abc import Iterator

import libcst as cst

from accel_lint.facts.tables import table
from accel_lint.facts.torch_releases import GENERIC_TORCH
from accel_lint.project.packages import locate
from accel_lint.python.model import DEVICE_MODULE, IMPORT_ERRORS, Evidence, Model
from accel_lint.python.syntax.nodes import (
    argument,
    elements,
    has_stars,
    integer,
    is_constant,
    keyword,
    last_name,
    positional,
    receiver,
    string,
)
from accel_lint.rule import Example, Hazard, rule

_MOVED: dict[str, str] = table("removed")["moved"]
_GONE_LATER: dict[str, str] = table("removed")["gone-later"]
_LATER = (2, 9)
_GONE: dict[str, str] = table("removed")["gone"]
_LAST_WORDS = {name.rpartition(".")[2] for name in _GONE} | {"_accumulate", "load", "verbose", "local_rank", "stft"}
_TAKE_VALUE_RANGE = ("torchvision.utils.save_image", "torchvision.utils.make_grid")
_SETS_DEFAULT = re.compile(rf"torch\.set_default_(?:tensor_type|device)|{DEVICE_MODULE}\.make_default")
_NOW_FUNCTIONS = ("torch.tensor", "torch.nn.parallel.deprecated")
"""Modules that are gone, and whose packages have something else under the name."""
_DASHED_RANK_SINCE = (2, 0)
_HOST_LENGTHS_SINCE = (1, 7)
_RETURN_COMPLEX_AT = 9
_REARRANGE = ("squeeze", "unsqueeze", "permute", "transpose", "view", "reshape", "contiguous", "to", "cuda", "cpu")
_MOST_REARRANGED = 8  # `x = x.squeeze()` in a loop has no end


@rule(
    "ACC706",
    "removed-from-torch",
    nodes=[cst.ImportAlias, cst.Attribute, cst.Call],
    triggers=[
        *sorted(rf"models\s*\.\s*{word}\b" if word == "utils" else rf"{word}\b" for word in _LAST_WORDS),
        r"torchaudio\b",
        r"(?:from|import|,)[\s\\]+torch(?:vision)?\s*\.",
        r"DataLoader\s*\(",
        r"pack_padded_sequence\b",
        r"data\s*\[\s*0\s*\]",
        r"range\s*=",
        r"next\s*\(\s*\)",
        r"view\s*\(\s*-\s*1\s*,?\s*\)",
    ],
    unless=lambda model: (model.settings.min_torch or GENERIC_TORCH) < GENERIC_TORCH,
    port="only",
    examples=[
        Example(
            "from torch._six import inf\n\ndef is_max_norm(order):\n    return order == inf",
            "from math import inf\n\ndef is_max_norm(order):\n    return order == inf",
            fixed=True,
        )
    ],
)
def removed_from_torch(node: cst.ImportAlias | cst.Attribute | cst.Call, model: Model) -> Iterator[Hazard]:
    """A name that only an old torch or torchvision has, such as `torch._six` or `torch.symeig`.

    The targets need a recent torch, and so do most of a port's fixes: with one of these the project may run on no
    release, NVIDIA's included. It is not reported behind a version check, `hasattr` or a handler, or with a
    `--min-torch` below 2.7. The fix changes an import whose name only moved, and drops one that nothing uses.
    Imports are also checked against a table that `benchmarks/removed_names.py` reads from old wheels.
    What torchaudio dropped in 2.9 is reported unless the project allows an older one.

    From torch 2.6 `torch.load` takes only tensors and plain data by default. It is reported where it is seen to get a
    whole network, or a checkpoint that the project saves with its options in it. Where the project's torch has been
    below 2.6, it is reported unless all its result goes to `load_state_dict`. The fix passes `weights_only=False`, the
    old default, which runs code from the file: keep that to files that you trust. Before 1.13 it calls `accel.load`.

    From torch 2.7 schedulers take no `verbose`. The fix drops it, and with it their printing of the rate.
    torchvision's `save_image` and `make_grid` call their `range` `value_range`.
    From 2.0 `torch.stft` of a real signal needs `return_complex`. The fix passes `False`, which gives the old result.
    `torch.istft` no longer takes that; where it is seen to get one, the fix views it as complex.

    From torch 1.0 `loss.data[0]` raises. That is reported for torch's own losses, sums and means.
    From torch 1.7 a comparison keeps the layout of a transposed tensor, so `view(-1)` of its rows raises.
    It also takes the lengths for `pack_padded_sequence` only on the CPU. The fix brings back those that were moved.
    From torch 1.9 a `DataLoader` shuffles with the CPU's generator, which raises if its file sets a default device.

    From torch 1.13 the iterator of a `DataLoader` has no `.next()`. From 2.0 `torch.distributed.launch` passes
    `--local-rank`, so a parser that knows only `--local_rank` stops. That is reported unless the project declares 2.0
    or newer, or uses DeepSpeed, whose launcher keeps the underscore. The fix accepts both.
    """
    if isinstance(node, cst.Call):
        yield from _in_call(model, node)
        return
    if type(node) is cst.Attribute and (item := _first_of_scalar(model, node)):
        yield Hazard(item, "The torch that a port needs cannot index a scalar; use `.item()`")
    is_import = type(node) is cst.ImportAlias
    if not is_import and model.tree.enclosing(node, cst.Import, cst.ImportFrom):
        return
    name = model.imported_path(node) if type(node) is cst.ImportAlias else model.qualified_name(node) or ""
    # A use of what was imported goes with the import, so an attribute counts only where it names the thing itself.
    known = _GONE_LATER if name.startswith("torchaudio.") and model.min_torch >= _LATER else _GONE
    gone = next((each for each in known if name == each or (is_import and name.startswith(f"{each}."))), None)
    if (gone or name in _MOVED) and not _is_optional(model, node, gone or name):
        if is_import and name in _MOVED:
            yield Hazard(node, f"`{name}` is gone from the torch that a port needs; use `{_MOVED[name]}`", detail=name)
        elif gone or not name.startswith(tuple(_GONE)):
            remedy = known[gone] if gone else f"use `{_MOVED[name]}`"
            yield Hazard(node, f"`{gone or name}` is gone from the torch that a port needs; {remedy}")
    elif is_import and _cannot_be_imported(model, node, name) and not _is_optional(model, node, name):
        if not locate(model.project, model.source.path, name):  # a project may carry its own torchvision
            yield Hazard(node, f"`{name}` is gone from the torch that a port needs; copy it from an old release")


def _cannot_be_imported(model: Model, alias: cst.CSTNode, name: str) -> bool:
    known, (module, _, word) = table("removed_imports"), name.rpartition(".")
    if name in _NOW_FUNCTIONS and type(model.tree.parent(alias)) is cst.ImportFrom:
        return False
    return word in known["names"].get(module, ()) or any(f"{name}.".startswith(f"{each}.") for each in known["modules"])


def _first_of_scalar(model: Model, data: cst.Attribute) -> cst.Subscript | None:
    """As `loss.data[0]`."""
    match model.tree.parent(data):
        case cst.Subscript(slice=[cst.SubscriptElement(slice=cst.Index(value=index))]) as item if integer(index) == 0:
            is_read = data.attr.value == "data" and getattr(model.tree.parent(item), "target", None) is not item
            if is_read and model.is_scalar(data.value) and not model.handler_for(item, frozenset({"IndexError"})):
                return None if _is_optional(model, item, "torch") else item
    return None


def _in_call(model: Model, call: cst.Call) -> Iterator[Hazard]:
    given, holder = keyword(call, "verbose"), receiver(call)
    if given and model.callee(call).rpartition(".")[0] == "torch.optim.lr_scheduler":
        if not _is_optional(model, call, "torch.optim"):
            yield Hazard(given, "The schedulers of the torch that a port needs take no `verbose`; drop it")
    elif (bounds := keyword(call, "range")) and model.callee(call) in _TAKE_VALUE_RANGE:
        if not _is_optional(model, call, "torchvision"):
            yield Hazard(bounds.keyword, "The torchvision that a port needs calls this `value_range`")
    elif call.args and model.loads_objects(call) and not _is_left_to_project(model, call):
        message = "The torch that a port needs refuses any objects in this checkpoint; pass `weights_only=False`"
        yield Hazard(call.args[0].value, message, detail=call)
    elif model.callee(call) == "torch.stft" and _leaves_result_open(model, call):
        yield Hazard(call.func, "The torch that a port needs raises without `return_complex`; pass it", detail=call)
    elif model.callee(call) == "torch.istft" and (given_pairs := argument(call, 0, "input")):
        if _holds_pairs(model, given_pairs) and not _is_optional(model, call, "torch.istft"):
            yield Hazard(
                call.func, "The torch that a port needs takes only a complex spectrum; view it as one", detail=call
            )
    elif holder and last_name(call) == "next" and not call.args and model.is_loader_iterator(holder):
        if Evidence.VERSION_CHECKED not in model.reach(call).known and not model.is_never_run(call):
            yield Hazard(call, "A loader's iterator has no `.next()` on the torch that a port needs; use `next()`")
    elif type(call.func) is cst.Attribute and last_name(call) == "view" and _flattens_transposed_test(model, call):
        yield Hazard(call.func.attr, "The torch that a port needs cannot `view` this transposed result; use `reshape`")
    elif last_name(call) == "DataLoader" and (shuffle := _shuffles_under_default_device(model, call)):
        message = "Under a default device this raises on the torch that a port needs; pass a `generator` on that device"
        yield Hazard(shuffle, message)
    elif model.callee(call) == "torch.nn.utils.rnn.pack_padded_sequence" and _has_lengths_on_device(model, call):
        yield Hazard(call.func, "The torch that a port needs takes the lengths only on the CPU", detail=call)
    elif last_name(call) == "add_argument":
        for name in (each.value for each in positional(call) if string(each.value) == "--local_rank"):
            if _lacks_dashed_rank(model):
                message = "`torch.distributed.launch` passes `--local-rank` on the torch that a port needs; accept that"
                yield Hazard(name, f"{message} too")


def _shuffles_under_default_device(model: Model, loader: cst.Call) -> cst.BaseExpression | None:
    shuffle = argument(loader, 2, "shuffle")
    if not is_constant(shuffle, "True") or keyword(loader, "generator") or has_stars(loader):
        return None
    setters = (each for each in model.select(cst.Call, "_default") if _SETS_DEFAULT.fullmatch(model.callee(each)))
    given = [" ".join(model.public_names(each.args[0].value)) for each in setters if each.args]
    is_moved = any(re.search("cuda|accel", each) or "device" in each.lower() for each in given)
    is_of_torch = model.callee(loader).startswith("torch.utils.data.")
    return shuffle if is_moved and is_of_torch and not model.is_never_run(loader) else None


def _has_lengths_on_device(model: Model, pack: cst.Call) -> bool:
    """Code that ran on a newer torch has them on the host."""
    lengths = argument(pack, 1, "lengths")
    if lengths is None or (model.declared_torch or (0, 0)) >= _HOST_LENGTHS_SINCE:
        return False
    return model.is_seen_moved(lengths) and not _is_optional(model, pack, "torch.nn")


def _leaves_result_open(model: Model, stft: cst.Call) -> bool:
    """On torch 2 such a call works for a complex signal, so a project that has that torch means one."""
    if not stft.args or has_stars(stft) or argument(stft, _RETURN_COMPLEX_AT, "return_complex"):
        return False
    is_complex = "complex" in (model.tensor_of(stft.args[0].value).dtype or "")
    return (model.declared_torch or (0, 0)) < (2, 0) and not is_complex and not _is_optional(model, stft, "torch.stft")


def _holds_pairs(model: Model, spectrum: cst.BaseExpression, depth: int = 0) -> bool:
    """Whether a spectrum is seen to have its real and imaginary parts along a last axis."""
    found = [*model.origins(spectrum)]
    for other, made in found:
        if type(made) is not cst.Call:
            return False
        name, holder = other.callee(made), receiver(made)
        if name == "torch.stft":
            wish = argument(made, _RETURN_COMPLEX_AT, "return_complex")
            is_paired = is_constant(wish, "False") or _leaves_result_open(other, made)
        elif name == "torch.stack":
            axis = argument(made, 1, "dim")
            is_last = type(axis) is cst.UnaryOperation and integer(axis.expression) == 1
            is_paired = is_last and len(elements(argument(made, 0, "tensors"))) == 2
        elif holder and last_name(made) in _REARRANGE and depth < _MOST_REARRANGED:
            is_paired = _holds_pairs(other, holder, depth + 1)
        else:
            is_paired = name == "torch.view_as_real"
        if not is_paired:
            return False
    return bool(found)


def _flattens_transposed_test(model: Model, call: cst.Call) -> bool:
    """As in the usual count of right guesses, `guesses.t().eq(labels)[:k].view(-1)`."""
    match receiver(call), call.args:
        case rows, [cst.Arg(value=cst.UnaryOperation(operator=cst.Minus(), expression=size))]:
            return rows is not None and integer(size) == 1 and _is_transposed_test(model, rows)
    return False


def _is_transposed_test(model: Model, rows: cst.BaseExpression) -> bool:
    if type(rows) is cst.Subscript and type(rows.slice[0].slice) is cst.Slice:
        rows = rows.value
    tests = model.sources(rows)
    compared = [each.left if type(each) is cst.Comparison else _receiver_of(each, "eq") for each in tests]
    made = [source for each in compared if each for source in model.sources(each)]
    return bool(made) and all(compared) and all(_receiver_of(each, "t") for each in made)


def _receiver_of(node: cst.CSTNode, method: str) -> cst.BaseExpression | None:
    return receiver(node) if type(node) is cst.Call and last_name(node) == method else None


def _lacks_dashed_rank(model: Model) -> bool:
    """DeepSpeed's launcher still passes the old spelling, and a project that has a newer torch does without the new."""
    if any(string(each) == "--local-rank" for each in model.select(cst.SimpleString, "local-rank")):
        return False
    is_old = (model.declared_torch or (0, 0)) < _DASHED_RANK_SINCE
    return is_old and not Model.project_imports(model.project, "deepspeed")


def _is_left_to_project(model: Model, load: cst.Call) -> bool:
    """A handler that takes the refusal for a missing file starts from scratch, and says nothing of the cause."""
    attempt = model.handler_for(load, frozenset({"UnpicklingError"}))
    calls = (each for handler in getattr(attempt, "handlers", ()) for each in model.tree.descendants(handler, cst.Call))
    is_retried = any(keyword(each, "weights_only") for each in calls)
    return is_retried or Evidence.VERSION_CHECKED in model.reach(load).known or model.is_never_run(load)


def _is_optional(model: Model, node: cst.CSTNode, name: str) -> bool:
    known = model.reach(node).known
    is_probed = Evidence.VERSION_CHECKED in known or any(str(each).startswith(name) for each in known)
    errors = IMPORT_ERRORS if type(node) is cst.ImportAlias else frozenset({"AttributeError", "RuntimeError"})
    is_fallback = model.tree.enclosing(node, cst.ExceptHandler) is not None
    is_dead = not model.reach(node).machines
    return is_probed or is_fallback or is_dead or bool(model.handler_for(node, errors)) or model.is_never_run(node)
