from collections.abc import Iterator

import libcst as cst

from accel_lint.python.devices.vendor_imports import ImportStatement, first_unguarded_use, packages_of, unguarded_import
from accel_lint.python.guards.vendors import vendor_packages
from accel_lint.python.syntax.module import Module
from accel_lint.rule import Example, Hazard, rule


@rule(
    "ACC403",
    "unguarded-vendor-import",
    nodes=[cst.Import, cst.ImportFrom],
    extra_triggers=lambda module: module.import_offsets(vendor_packages(module.settings).keys() - {"triton"}),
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
def unguarded_vendor_import(statement: ImportStatement, module: Module) -> Iterator[Hazard]:
    """An import of one vendor's package that runs whenever its module loads.

    As `unguarded-triton-import`, for `flash_attn`, `apex`, `pynvml`, `torch_npu`, `habana_frameworks` and others. The
    `vendor-packages` setting adds to the list.
    """
    for package in packages_of(module, statement):
        if package == "triton" or package not in vendor_packages(module.settings):
            continue
        if found := unguarded_import(module, statement, package):
            message = f"This module cannot be imported without `{package}`{found.chain}; guard the import"
            yield Hazard(found.node, message, found.targets, found)
        elif found := first_unguarded_use(module, statement, package):
            message = (
                f"This needs `{package}` as the module loads, although the import is guarded{found.chain}; guard it too"
            )
            yield Hazard(found.node, message, found.targets, found)
