"""Drop a test that only brings new tensors to where another one is. `.to()` does nothing if they are there already."""

import libcst as cst

from accel_lint.python.model import Holder, Model
from accel_lint.python.syntax.nodes import dotted, last_name, receiver, small_statements

from ..toolkit import layout
from ..toolkit.at_hand import devices_tested, is_computed_with_others
from ..toolkit.rewrite import Rewrite


def drop(rewrite: Rewrite, holder: Holder) -> bool:
    """`if x.is_cuda: mask = mask.cuda()` becomes `mask = mask.to(x.device)`. False for any other statement."""
    model = rewrite.model
    if type(holder) is not cst.If or holder.orelse or type(model.tree.parent(holder)) is cst.If:
        return False
    if type(holder.test) is not cst.Attribute or not (tensor := dotted(holder.test.value)):
        return False
    steps = [step for line in model.tree.body(holder.body) for step in small_statements(line) or [line]]
    moves = [move for step in steps if (move := _move_of_new_tensor(model, step))]
    if len(moves) < len(steps) or any(f"{tensor}.device" not in devices_tested(model, each) for each in moves):
        return False
    start, end = layout.whole_lines(model, holder)
    if layout.has_comment(model.source.text[start:end]):
        return False
    names = (dotted(receiver(each)) for each in moves)
    gap = "\n" + model.outline.indent_at(model.span(holder).start)
    rewrite.replace(holder, gap.join(f"{name} = {name}.to({tensor}.device)" for name in names))
    rewrite.done.update((holder.test, *moves))
    rewrite.unsafe()
    return True


def _move_of_new_tensor(model: Model, step: cst.CSTNode) -> cst.Call | None:
    """The call in `mask = mask.cuda()`, for a `mask` that is made on the host to be computed with other tensors.

    `.to()` would take any other from where it has to stay: to the host, or to the meta device.
    """
    if type(step) is not cst.Assign or len(step.targets) > 1 or type(move := step.value) is not cst.Call:
        return None
    moved = receiver(move)
    if last_name(move) != "cuda" or move.args or type(moved) is not cst.Name:
        return None
    is_put_back = dotted(step.targets[0].target) == moved.value
    return move if is_put_back and model.tensor_of(moved).is_on_host and is_computed_with_others(model, move) else None
