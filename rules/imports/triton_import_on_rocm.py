from collections.abc import Iterator

import libcst as cst

from accel_lint.core.targets import ROCM
from accel_lint.python.model import IMPORT_ERRORS, Model
from accel_lint.python.syntax.nodes import is_constant, small_statements
from accel_lint.rule import Example, Hazard, rule


@rule(
    "ACC402",
    "triton-import-on-rocm",
    nodes=[cst.Import],
    extra_triggers=lambda model: model.import_offsets(["triton"]),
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
def triton_import_on_rocm(statement: cst.Import, model: Model) -> Iterator[Hazard]:
    """Importing the top-level package imports Triton only to set a flag, on ROCm too.

    That import has broken the `torch.cuda` device API on ROCm, and `try` does not help, as nothing is raised. The fix
    is unsafe because the flag is then false on ROCm.
    """
    attempt = model.handler_for(statement, IMPORT_ERRORS)
    if "triton" not in model.packages_of(statement) or type(attempt) is not cst.Try or model.function_of(statement):
        return
    lines = [small for line in model.tree.body(attempt.body) for small in small_statements(line)]
    if attempt.orelse:
        lines += [small for line in model.tree.body(attempt.orelse.body) for small in small_statements(line)]
    sets_flag = any(type(each) is cst.Assign and is_constant(each.value, "True") for each in lines)
    names = (name for name in model.tree.descendants(statement, cst.Name) if model.binding_at(name))
    if not sets_flag or any(model.reads(name) for name in names) or "rocm" not in model.reach(statement).machines:
        return
    if model.is_loaded_with_package():
        message = (
            "Importing the package imports Triton on ROCm too, which has broken `torch.cuda` there; skip it on ROCm"
        )
        yield Hazard(statement, message, detail=attempt)
