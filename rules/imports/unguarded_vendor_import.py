from collections.abc import Iterator

import libcst as cst

from accel_lint.python.model import ImportStatement, Model, vendor_packages
from accel_lint.rule import Example, Hazard, rule


@rule(
    "ACC403",
    "unguarded-vendor-import",
    nodes=[cst.Import, cst.ImportFrom],
    extra_triggers=lambda model: model.import_offsets(vendor_packages(model.settings).keys() - {"triton"}),
    examples=[
        Example(
            """
            from flash_attn import flash_attn_func


            def attend(q, k, v):
                return flash_attn_func(q, k, v)
            """,
            """
            def attend(q, k, v):
                from flash_attn import flash_attn_func

                return flash_attn_func(q, k, v)
            """,
        )
    ],
)
def unguarded_vendor_import(statement: ImportStatement, model: Model) -> Iterator[Hazard]:
    """An import of one vendor's package that runs whenever its module loads.

    As `unguarded-triton-import`, for `flash_attn`, `apex`, `pynvml`, `torch_npu`, `habana_frameworks` and others. The
    `vendor-packages` setting adds to the list.
    """
    for package in model.packages_of(statement):
        if package == "triton" or package not in vendor_packages(model.settings):
            continue
        if found := model.unguarded_import(statement, package):
            message = f"This module cannot be imported without `{package}`{found.chain}; guard the import"
            yield Hazard(found.node, message, found.targets, found)
        elif found := model.first_unguarded_use(statement, package):
            message = (
                f"This needs `{package}` as the module loads, although the import is guarded{found.chain}; guard it too"
            )
            yield Hazard(found.node, message, found.targets, found)
