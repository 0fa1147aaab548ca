from collections.abc import Iterator

import libcst as cst

from accel_lint.core.targets import NOT_CUDA
from accel_lint.python.model import ImportStatement, Model
from accel_lint.rule import Example, Hazard, rule


@rule(
    "ACC401",
    "unguarded-triton-import",
    nodes=[cst.Import, cst.ImportFrom],
    extra_triggers=lambda model: model.import_offsets(["triton"]),
    targets=NOT_CUDA,
    examples=[
        Example(
            """
            import triton


            def blocks(n):
                return triton.cdiv(n, 64)
            """,
            """
            def blocks(n):
                import triton

                return triton.cdiv(n, 64)
            """,
        )
    ],
)
def unguarded_triton_import(statement: ImportStatement, model: Model) -> Iterator[Hazard]:
    """A Triton import that runs whenever its module loads.

    Triton has wheels for Linux only, and torch's CPU build does not bring it. `@triton.jit` and `tl.constexpr` are
    evaluated as the module loads too, so they are reported after a guarded import. A module is not reported if the
    project imports it, and only lazily or under a guard, or if the project requires Triton with no marker.

    The fix guards the import and what needs it at load. A kernel that is launched without Triton raises an
    `ImportError` that says so.
    """
    if "triton" not in model.packages_of(statement):
        return
    if found := model.unguarded_import(statement, "triton"):
        message = f"This module cannot be imported where Triton is not installed{found.chain}; guard the import"
        yield Hazard(found.node, message, found.targets, found)
    elif found := model.first_unguarded_use(statement, "triton"):
        message = f"This needs Triton as the module loads, although the import is guarded{found.chain}; guard it too"
        yield Hazard(found.node, message, found.targets, found)
