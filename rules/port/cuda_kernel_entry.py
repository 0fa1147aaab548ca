from collections.abc import Iterator

import libcst as cst

from accel_lint.python.model import ENTRY_TRIGGERS, IMPORT_ERRORS, ImportStatement, Model
from accel_lint.rule import Example, Hazard, rule


@rule(
    "ACC703",
    "cuda-kernel-entry",
    nodes=[cst.Call, cst.Import, cst.ImportFrom],
    triggers=ENTRY_TRIGGERS,
    extra_triggers=Model.imported_entries,
    unless=Model.is_backend_file,
    port="only",
    examples=[
        Example(
            """
            import scan_cuda

            def scan(x):
                return scan_cuda.forward(x)
            """,
            """
            def scan(x):
                if x.is_cuda:
                    import scan_cuda

                    return scan_cuda.forward(x)
                return x.cumsum(-1)
            """,
        )
    ],
)
def cuda_kernel_entry(node: cst.Call | ImportStatement, model: Model) -> Iterator[Hazard]:
    """A call or an import that leads a target into a kernel, an extension, a vendor's package or a backend's own file.

    The place of entry is reported, and nothing inside. Where a gate stands before it, the gate is reported instead.
    A class that uses an optional package is passed over if it is only one of several to choose from.
    """
    if model.xformers_test(node):
        return
    if (kernel := model.entry_at(node)) and not model.tree.enclosing(node, cst.Annotation):
        if "cpu" in kernel.works_on and type(node) is cst.Call and _stays_on_host(model, node):
            return
        if type(node) is cst.Call and (_is_optional(model, node) or model.is_in_optional_class(node)):
            return
        message = f"This enters {kernel.what}; {kernel.remedy}"
        targets = model.broken_on(node, kernel.works_on) & model.reach(node).machines
        yield Hazard(node.func if type(node) is cst.Call else node, message, targets)


def _stays_on_host(model: Model, call: cst.Call) -> bool:
    first = (each.value for each in call.args[:1])
    return model.prepares_data(call) or any(
        model.tensor_of(each).is_on_host or _is_unmoved(model, each) for each in first
    )


def _is_unmoved(model: Model, network: cst.BaseExpression) -> bool:
    """Whether one of the project's objects has just been made, with no device, and is handed to nothing else."""
    made = [each for each in model.sources(network) if type(each) is cst.Call and model.classes(each.func)]
    is_new = len(made) == len(model.sources(network)) == 1 and not model.moves_or_places([*made])
    return is_new and model.forward(made[0], None, False).uses[:1] == [network]


def _is_optional(model: Model, call: cst.Call) -> bool:
    """Behind a test of whether the package is there, or in the `try` that imports it."""
    package, attempt = model.callee(call).partition(".")[0], model.handler_for(call, IMPORT_ERRORS)
    if attempt and any(model.tree.contains(attempt, each) for each in model.imports_of_package(package)):
        if all(model.exit_of(each.body) != "refuses" for each in getattr(attempt, "handlers", ())):
            return True
    return any(package in model.condition(each.test).when(truth).known for each, truth in model.tests_around(call))
