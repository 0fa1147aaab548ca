"""Open the tests for CUDA, and keep to it what no other backend has."""

import libcst as cst

from accel_lint.core.finding import Fix
from accel_lint.python.model import Model, Site, Tie
from accel_lint.rule import Hazard, NoFixError, codemod

from ..devices.cuda_only import keep_on_cuda
from ..devices.placement import gate_fix
from ..devices.widening import Widening
from ..toolkit.rewrite import Rewrite


@codemod("cuda-gate", "cuda-only-branch")
def let_others_in(hazard: Hazard, model: Model) -> Fix:
    if type(hazard.node) is cst.Dict or type(model.tree.parent(hazard.node)) is cst.Match:
        raise NoFixError("what the other backends do in their case is a decision")
    if hazard.detail is None:
        raise NoFixError("the mark is defined elsewhere, or is also on tests that need CUDA")
    if type(hazard.detail) is cst.Try:
        raise NoFixError("a move to the accelerator or else the CPU never fails, and so would find a GPU everywhere")
    if type(factory := hazard.detail) is cst.Arg:
        rewrite = Rewrite(model)
        probe = rewrite.spell("available", factory.value)
        rewrite.replace(factory.value, probe[:-2] if probe.endswith("is_available()") else f"lambda: {probe}")
        rewrite.unsafe()
        return rewrite.finish("Ask for any accelerator")
    if not isinstance(hazard.detail, cst.Call | cst.Comparison):
        return gate_fix(model, hazard.detail)
    if type(hazard.detail) is cst.Comparison and not _is_for_own_code(model, hazard.detail):
        raise NoFixError("it goes to a library, to which the switch may mean CUDA alone")
    widening = Widening(Rewrite(model), moves_program=True)
    widening.widen_origin(hazard.detail)
    widening.rewrite.unsafe()
    return widening.rewrite.finish("Ask for any accelerator")


def _is_for_own_code(model: Model, switch: cst.Comparison) -> bool:
    given = ((other, other.passed_to(use)) for other, found in model.destinations(switch) for use in found.uses)
    return all(other.functions_run_by(each[0]) or other.may_be_own(each[0]) for other, each in given if each)


@codemod("cuda-only-api")
def keep_to_cuda(hazard: Hazard, model: Model) -> Fix:
    if not model.settings.port:
        raise NoFixError("what other backends do instead is a decision; `--port` lets them go without where they can")
    rewrite = Rewrite(model)
    try:
        keep_on_cuda(rewrite, Site(Tie.CUDA_ONLY, hazard.node))
    except NoFixError:
        raise NoFixError("other backends cannot simply skip it: the code after it, or within it, needs it") from None
    rewrite.unsafe()
    return rewrite.finish("Let other backends go without")
