from collections.abc import Iterator

import libcst as cst

from accel_lint.core.targets import NOT_CUDA
from accel_lint.python.model import Model
from accel_lint.rule import Example, Hazard, rule

_CALLERS_FOLLOWED = 4


@rule(
    "ACC843",
    "cuda-extension-required",
    nodes=[cst.Call],
    triggers=["CUDAExtension"],
    targets=NOT_CUDA,
    unless=Model.is_backend_file,
    port="only",
    causes=lambda model, node: ["extension"],
    examples=[
        Example(
            """
            from torch.utils.cpp_extension import CUDAExtension

            extensions = [CUDAExtension("ops", ["ops.cpp", "ops.cu"])]
            """,
            """
            import torch
            from torch.utils.cpp_extension import CppExtension, CUDAExtension

            if torch.cuda.is_available():
                extensions = [CUDAExtension("ops", ["ops.cpp", "ops.cu"])]
            else:
                extensions = [CppExtension("ops", ["ops.cpp"])]
            """,
            filename="setup.py",
        )
    ],
)
def cuda_extension_required(call: cst.Call, model: Model) -> Iterator[Hazard]:
    """A `CUDAExtension` that every install declares.

    Without the CUDA or ROCm toolkit the declaration itself raises, so the package cannot be installed. One that stands
    behind any test, such as of an environment variable, is not reported.
    """
    if model.callee(call) == "torch.utils.cpp_extension.CUDAExtension" and _always_runs(model, call):
        message = "This stops the install without a GPU toolkit; build a `CppExtension` there, or use plain torch"
        yield Hazard(call.func, message, model.broken_on(call))


def _always_runs(model: Model, node: cst.CSTNode, depth: int = 0) -> bool:
    tests = (branch.test for branch, _ in model.branches_to(node) if not _only_refuses(model, branch))
    if any(not model.is_main_test(each) for each in tests) or model.handler_for(node, frozenset({"OSError"})):
        return False
    function = model.function_of(node)
    if type(function) is not cst.FunctionDef:
        return function is None
    callers = model.calls_to(function) if depth < _CALLERS_FOLLOWED else []
    return any(_always_runs(model, each, depth + 1) for each in callers)


def _only_refuses(model: Model, branch: cst.If | cst.IfExp) -> bool:
    """A test that stops the install gives nobody a way round."""
    other = branch.orelse.body if type(branch.orelse) is cst.Else else branch.body
    return type(branch) is cst.If and "refuses" in (model.exit_of(branch.body), model.exit_of(other))
