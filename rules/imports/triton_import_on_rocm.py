from collections.abc import Iterator

import libcst as cst

from accel_lint.core.targets import ROCM
from accel_lint.python.devices import importers
from accel_lint.python.devices.vendor_imports import packages_of
from accel_lint.python.guards import guards, reach
from accel_lint.python.semantic import scopes
from accel_lint.python.syntax.module import Module
from accel_lint.python.syntax.nodes import is_constant, small_statements
from accel_lint.rule import Example, Hazard, rule


@rule(
    "ACC402",
    "triton-import-on-rocm",
    nodes=[cst.Import],
    extra_triggers=lambda module: module.import_offsets(["triton"]),
    targets=ROCM,
    examples=[
        Example(
            """
            import torch

            try:
                import triton
                HAS_TRITON = True
            except ImportError:
                HAS_TRITON = False
            """,
            """
            import torch

            if torch.version.hip is None:
                try:
                    import triton
                    HAS_TRITON = True
                except ImportError:
                    HAS_TRITON = False
            else:
                HAS_TRITON = False
            """,
            fixed=True,
            filename="package/__init__.py",
        )
    ],
)
def triton_import_on_rocm(statement: cst.Import, module: Module) -> Iterator[Hazard]:
    """Importing the top-level package imports Triton only to set a flag, on ROCm too.

    That import has broken the `torch.cuda` device API on ROCm, and `try` does not help, as nothing is raised. The fix
    is unsafe because the flag is then false on ROCm.
    """
    attempt = guards.handler_for(module, statement, importers.IMPORT_ERRORS)
    if (
        "triton" not in packages_of(module, statement)
        or type(attempt) is not cst.Try
        or scopes.function_of(module, statement)
    ):
        return
    lines = [small for line in module.tree.body(attempt.body) for small in small_statements(line)]
    if attempt.orelse:
        lines += [small for line in module.tree.body(attempt.orelse.body) for small in small_statements(line)]
    sets_flag = any(type(each) is cst.Assign and is_constant(each.value, "True") for each in lines)
    names = (name for name in module.tree.descendants(statement, cst.Name) if scopes.binding_at(module, name))
    if (
        not sets_flag
        or any(scopes.reads(module, name) for name in names)
        or "rocm" not in reach.proof_at(module, statement).machines
    ):
        return
    if importers.is_loaded_with_package(module):
        message = (
            "Importing the package imports Triton on ROCm too, which has broken `torch.cuda` there; skip it on ROCm"
        )
        yield Hazard(statement, message, detail=attempt)
