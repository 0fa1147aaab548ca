from collections.abc import Iterator

import libcst as cst

from accel_lint.core.targets import release_text
from accel_lint.python.model import ACCELERATOR_WORD, AcceleratorUse, Evidence, Model, entry_for
from accel_lint.python.syntax.nodes import argument, keyword, last_name, string
from accel_lint.rule import Example, Hazard, rule

_CHECK_AVAILABLE = (2, 7)


@rule(
    "ACC205",
    "missing-accelerator-api",
    nodes=[cst.Attribute, cst.Name],
    triggers=[ACCELERATOR_WORD],
    examples=[
        Example(
            "import torch\n\ndef claim(rank):\n    torch.accelerator.set_device(device=rank)",
            "import torch\n\ndef claim(rank):\n    torch.accelerator.set_device_index(rank)",
            fixed=True,
        )
    ],
)
def missing_accelerator_api(node: cst.BaseExpression, model: Model) -> Iterator[Hazard]:
    """A `torch.accelerator` name that does not exist, is too new, or is used like its CUDA namesake.

    Renaming `torch.cuda` in bulk leaves these behind. "Too new" is judged against `--min-torch` or the project's
    declared lower bound, a README aside, and not behind a version check or `hasattr`. Device arguments are positional
    there, and `get_device_capability` returns a dictionary of dtypes, not a tuple.
    """
    use = model.accelerator_use(node)
    if use and (message := _misuse(model, use) if use.since else _unknown(model, use)):
        yield Hazard(node, message, detail=use)
    elif use and use.since and not _is_checked(model, use):
        oldest = model.declared_torch
        has_option = use.call and use.name == "current_accelerator" and use.call.args
        needed = max(use.since, _CHECK_AVAILABLE) if has_option else use.since
        if oldest and needed > oldest and not model.is_torch_from_guide:
            versions = f"needs torch {release_text(needed)}, and the project allows {release_text(oldest)}"
            yield Hazard(node, f"`torch.accelerator.{use.name}` as used here {versions}; raise the bound or guard it")


def _is_checked(model: Model, use: AcceleratorUse) -> bool:
    present = model.reach(use.node).known
    is_probed = Evidence.VERSION_CHECKED in present or any(
        str(each).startswith("torch.accelerator") for each in present
    )
    is_sought = any(
        type(each) is cst.Call and last_name(each) == "getattr" and each.args[2:] for each in model.sources(use.node)
    )
    return is_probed or is_sought or bool(model.handler_for(use.node, frozenset({"AttributeError"})))


def _unknown(model: Model, use: AcceleratorUse) -> str | None:
    if f"torch.accelerator.{use.name}" in model.reach(use.node).known:
        return None
    entry = entry_for(use.name.removeprefix("random."))
    instead = entry.portable or (f"torch.get_device_module().{use.name}" if entry.on else "")
    return f"`torch.accelerator.{use.name}` does not exist" + (f"; use `{instead}`" if instead else " in any release")


def _misuse(model: Model, use: AcceleratorUse) -> str | None:
    if use.call is None:
        return None
    if named := keyword(use.call, "device", "device_index"):
        return f"`torch.accelerator.{use.name}` takes its device by position; drop `{last_name(named.keyword)}=`"
    if use.name == "get_device_capability" and any(
        _is_read_as_tuple(model, each) for each in model.forward(use.call).uses
    ):
        return "This `get_device_capability` gives a dictionary, not (major, minor); use `torch.cuda`'s under a guard"
    given = argument(use.call, 0)
    if (
        use.name == "device_index"
        and given
        and (string(given) or (last_name(given) == "device" and type(given) is not cst.Name))
    ):
        return "`torch.accelerator.device_index` takes an index, not a device; pass `device.index`"
    return None


def _is_read_as_tuple(model: Model, use: cst.BaseExpression) -> bool:
    parent = model.tree.parent(use)
    if type(parent) is cst.Subscript and type(index := parent.slice[0].slice) is cst.Index:
        return type(index.value) is cst.Integer
    return isinstance(parent, cst.Assign | cst.Comparison) or (type(parent) is cst.Arg and parent.star == "*")
