import re
from collections.abc import Iterator

import libcst as cst

from accel_lint.core.targets import ROCM
from accel_lint.native import facts
from accel_lint.python.model import Model
from accel_lint.python.syntax.nodes import last_name, string_start
from accel_lint.rule import Example, Hazard, rule

_BUILDS = re.compile(r"CUDAExtension|extra_cuda_cflags|nvcc_args")
_OPTION = re.compile(r"""["']--?[A-Za-z]""")
_LOADERS = ("torch.utils.cpp_extension.load", "torch.utils.cpp_extension.load_inline")


def _options(model: Model) -> list[int]:
    text = model.source.text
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
def nvcc_only_flag(node: cst.SimpleString | cst.FormattedString, model: Model) -> Iterator[Hazard]:
    """An nvcc-only option that a build script also passes on ROCm.

    On ROCm, PyTorch hands the `"nvcc"` options of a `CUDAExtension`, and the `extra_cuda_cflags` of `load()`, to
    hipcc, which stops at those it does not know. Options that it only warns of, such as `-lineinfo`, are not reported.
    """
    flag = string_start(node)
    if not flag or not facts.pattern("flags").fullmatch(flag) or _has_rocm_counterpart(model):
        return
    way = list(model.journey(node, lambda step: model.rocm_gets_to(step), through_key="nvcc"))
    if any(_is_given_to_hipcc(model, step) for step in way) and not _is_taken_out(model, node, way):
        option = re.split("[= ]", flag)[0]
        yield Hazard(node, f"hipcc rejects nvcc's `{option}`; pass it only if `torch.version.hip is None`")


def _has_rocm_counterpart(model: Model) -> bool:
    stem = model.source.path.removesuffix(".py")
    if any(model.project.is_file(f"{stem}_{vendor}.py") for vendor in ("rocm", "hip")):
        return True
    return "rocm" not in model.owners_of_file().machines


def _is_given_to_hipcc(model: Model, node: cst.BaseExpression) -> bool:
    if passed := model.passed_to(node):
        call, keyword = passed[0], model.key_of(node)
        if keyword == "extra_compile_args":
            return last_name(call) not in ("CppExtension", "Extension")
        return keyword == "extra_cuda_cflags" and model.qualified_name(call.func) in _LOADERS
    # DeepSpeed's op builders, and the many projects that copied them.
    function = model.function_of(node)
    is_returned = type(model.tree.parent(node)) is cst.Return
    return is_returned and type(function) is cst.FunctionDef and function.name.value == "nvcc_args"


def _is_taken_out(model: Model, flag: cst.BaseExpression, way: list[cst.BaseExpression]) -> bool:
    """Whether a branch for ROCm replaces or prunes a list that holds the flag."""
    for name in {step.value for step in way if type(step) is cst.Name}:
        for mention in model.tree.names(name, model.tree.root):
            if model.tree.span(mention).start < model.tree.span(flag).start:
                continue
            whole = model.tree.parent(mention) if type(model.tree.parent(mention)) is cst.Subscript else mention
            user = model.tree.parent(whole or mention)
            is_changed = type(user) is cst.AssignTarget or (
                type(user) is cst.Attribute and user.attr.value in ("remove", "pop", "clear")
            )
            machines = model.local_reach(mention).machines
            is_for_rocm = "rocm" in machines and ("nvidia" not in machines or not model.rocm_gets_to(mention))
            if is_changed and is_for_rocm and model.is_variable(mention):
                return True
    return False
