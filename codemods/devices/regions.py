"""What the code behind a test for CUDA holds, as far as that decides how the test is widened."""

from collections.abc import Iterator

import libcst as cst

from accel_lint.python.model import PORTABLE, Holder, Model, Site, Tie
from accel_lint.python.syntax.nodes import STRINGS, last_name

_TAKE_A_NAME = ("startswith", "hasattr", "getattr", "get", "replace", "split", "find")


def loose_literals(model: Model, region: list[cst.CSTNode]) -> Iterator[Site]:
    """Behind a test for CUDA, a "cuda" that is kept or handed on is a device, even if its use cannot be seen."""
    for node in (each for root in region for each in model.tree.descendants(root, *STRINGS)):
        literal = model.device_literal(node)
        if not literal or literal.kind != "cuda":
            continue
        parent, passed = model.tree.parent(literal.whole), model.passed_to(literal.whole)
        if isinstance(parent, cst.BaseComp):
            parent = model.tree.parent(parent)
        elif type(parent) is cst.Element:
            parent = model.tree.parent(model.tree.parent(parent) or parent)
        is_kept = isinstance(parent, cst.Assign | cst.AnnAssign | cst.Return | cst.IfExp)
        if is_kept or (passed and last_name(passed[0]) not in _TAKE_A_NAME):
            yield Site(Tie.LITERAL, literal.node)


def only_probes(model: Model, holder: Holder) -> bool:
    return any(side.is_probed for side in model.condition(holder.test))


def has_to_follow(model: Model, holder: Holder, region: list[cst.CSTNode]) -> bool:
    """Whether code can run on any accelerator, or else deals with data that is now there."""
    ties = {site.tie for site in model.sites_in(region)}
    if model.settings.port:
        return bool(ties <= PORTABLE or model.gate_at(holder)) and not model.obstacle_in(region)
    if ties <= PORTABLE:
        return True
    return bool(ties & PORTABLE) and (Tie.MOVE in ties or Tie.LITERAL in ties or model.moves_data(region))


def is_housekeeping(model: Model, root: cst.CSTNode) -> bool:
    """Whether code only waits, seeds or frees memory, so that running it elsewhere moves nothing."""
    if type(root) is cst.Else or model.tree.descendants(root, cst.Assign, cst.Return, cst.AugAssign, cst.Raise):
        return False
    for call in model.tree.descendants(root, cst.Call):
        use = model.api_use(call.func)
        is_quiet = use and (use.entry.idle or use.entry.allocator or (use.name == "synchronize" and not call.args))
        if not is_quiet and last_name(call) not in ("collect", "is_available"):
            return False
    return True
