import re
from collections.abc import Iterator

import libcst as cst

from accel_lint.core.targets import ROCM
from accel_lint.native import facts
from accel_lint.python.builds.list_flow import journey, key_of
from accel_lint.python.builds.rocm_reach import rocm_gets_to
from accel_lint.python.guards import backend_scope, guards
from accel_lint.python.semantic import flow, scopes
from accel_lint.python.syntax.module import Module
from accel_lint.python.syntax.nodes import last_name, string_start
from accel_lint.rule import Example, Hazard, rule

_BUILDS = re.compile(r"CUDAExtension|extra_cuda_cflags|def nvcc_args")
_OPTION = re.compile(r"""["']--?[A-Za-z]""")
_LOADERS = ("torch.utils.cpp_extension.load", "torch.utils.cpp_extension.load_inline")


def _options(module: Module) -> list[int]:
    text = module.source.text
    if ("nvcc" not in text and "extra_c" not in text) or not _BUILDS.search(text):
        return []
    return [match.start() for match in _OPTION.finditer(text)]


@rule(
    "ACC505",
    "nvcc-only-flag",
    nodes=[cst.SimpleString, cst.FormattedString],
    extra_triggers=_options,
    targets=ROCM,
    examples=[
        Example(
            """
            from torch.utils.cpp_extension import CUDAExtension

            flags = ["-O3", "--use_fast_math"]
            ops = CUDAExtension("ops", ["ops.cu"], extra_compile_args={"nvcc": flags})
            """,
            """
            import torch
            from torch.utils.cpp_extension import CUDAExtension

            flags = ["-O3"]
            if torch.version.hip is None:
                flags.append("--use_fast_math")
            ops = CUDAExtension("ops", ["ops.cu"], extra_compile_args={"nvcc": flags})
            """,
            filename="setup.py",
        )
    ],
)
def nvcc_only_flag(node: cst.SimpleString | cst.FormattedString, module: Module) -> Iterator[Hazard]:
    """An nvcc-only option that a build script also passes on ROCm.

    On ROCm, PyTorch hands the `"nvcc"` options of a `CUDAExtension`, and the `extra_cuda_cflags` of `load()`, to
    hipcc, which stops at those it does not know. Options that it only warns of, such as `-lineinfo`, are not reported.
    """
    flag = string_start(node)
    if not flag or not facts.pattern("flags").fullmatch(flag) or _has_rocm_counterpart(module):
        return
    way = list(journey(module, node, lambda step: rocm_gets_to(module, step), through_key="nvcc"))
    if any(_is_given_to_hipcc(module, step) for step in way) and not _is_taken_out(module, node, way):
        option = re.split("[= ]", flag)[0]
        yield Hazard(node, f"hipcc rejects nvcc's `{option}`; pass it only if `torch.version.hip is None`")


def _has_rocm_counterpart(module: Module) -> bool:
    stem = module.source.path.removesuffix(".py")
    if any(module.project.is_file(f"{stem}_{vendor}.py") for vendor in ("rocm", "hip")):
        return True
    return "rocm" not in backend_scope.of_file(module).machines


def _is_given_to_hipcc(module: Module, node: cst.BaseExpression) -> bool:
    if passed := flow.passed_to(module, node):
        call, keyword = passed[0], key_of(module, node)
        if keyword == "extra_compile_args":
            return last_name(call) not in ("CppExtension", "Extension")
        return keyword == "extra_cuda_cflags" and module.qualified_name(call.func) in _LOADERS
    # DeepSpeed's op builders, and the many projects that copied them.
    function = scopes.function_of(module, node)
    is_returned = type(module.tree.parent(node)) is cst.Return
    return is_returned and type(function) is cst.FunctionDef and function.name.value == "nvcc_args"


def _is_taken_out(module: Module, flag: cst.BaseExpression, way: list[cst.BaseExpression]) -> bool:
    """Whether a branch for ROCm replaces or prunes a list that holds the flag."""
    for name in {step.value for step in way if type(step) is cst.Name}:
        for mention in module.tree.names(name, module.tree.root):
            if module.tree.span(mention).start < module.tree.span(flag).start:
                continue
            is_changed = re.match(
                rf"{name}(?:\[[^]]*\])?(?:\s*=[^=]|\.(?:remove|pop|clear)\()",
                module.source.text[module.tree.span(mention).start :],
            )
            machines = guards.lexical_proof(module, mention).machines
            is_for_rocm = "rocm" in machines and ("nvidia" not in machines or not rocm_gets_to(module, mention))
            if is_changed and is_for_rocm and scopes.is_variable(module, mention):
                return True
    return False
