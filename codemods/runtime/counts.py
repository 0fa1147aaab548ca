"""What a count of devices is used for, which decides how a port spells it."""

import libcst as cst

from accel_lint.python.model import ApiUse, Model
from accel_lint.python.syntax.nodes import last_name

from ..toolkit.module_needs import is_only_data_parallel
from ..toolkit.rewrite import Rewrite


def has_to_count_the_cpu(model: Model, use: ApiUse) -> bool:
    """A count that cannot be mended here is written with torch, to be reported."""
    is_cpu_meant = use.name == "device_count" and model.settings.port and "cpu" in model.settings.target
    return is_cpu_meant and use.call is not None and model.use_that_zero_fails(use.call) is not None


def is_only_a_size(model: Model, count: cst.Call) -> bool:
    found = model.forward(count)
    return not found.escapes and all(map(model.is_size_of_shape, found.uses))


def scales_for_data_parallel(rewrite: Rewrite, count: cst.Call) -> bool:
    """As a batch size does. Off CUDA the wrapper uses one device, which would get the batches of all."""
    model = rewrite.model
    if not model.settings.port or not rewrite.can_call_module:
        return False
    uses = [(other, use) for other, found in model.destinations(count) for use in found.uses]
    operators = (getattr(other.tree.parent(use), "operator", None) for other, use in uses)
    is_factor = any(isinstance(each, cst.Multiply | cst.MultiplyAssign) for each in operators)
    # Chunks are dealt out by the program itself, and not by the wrapper.
    shaped = (other.tree.enclosing(use, cst.Call) for other, use in uses if other.is_size_of_shape(use))
    is_size = any(last_name(each) != "chunk" for each in shaped)
    return (is_factor or is_size) and model.project.memo(is_only_data_parallel)
