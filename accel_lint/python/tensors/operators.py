"""Calls of operators that a backend has no kernel for."""

import libcst as cst

from accel_lint.core.targets import Release
from accel_lint.facts import operators
from accel_lint.facts.machines import ACCELERATORS
from accel_lint.facts.tables import table
from accel_lint.project.search import words_in
from accel_lint.python.guards.branches import tests_around
from accel_lint.python.semantic import scopes
from accel_lint.python.semantic.names import callee
from accel_lint.python.syntax.memo import remembered
from accel_lint.python.syntax.module import Module
from accel_lint.python.syntax.nodes import is_not, keyword, last_name, receiver
from accel_lint.python.tensors.fallback import machines_with_fallback
from accel_lint.python.tensors.inference import tensor_of
from accel_lint.python.tensors.placement import HOST, machines_failing_at, machines_seen_to
from accel_lint.python.tensors.uses import place_of_data


@remembered
def operator_words(module: Module) -> list[int]:
    listed = operators.words_of_operators()
    written = map(bytes.decode, words_in(module.source.text.encode("ascii", "replace")))
    found = sorted(word for word in written if word.lower() in listed)
    return [offset for word in found for offset in module.offsets_of(rf"{word}\b(?<!\w{word})")]


def missing_kernels(module: Module, call: cst.Call, outcome: str) -> dict[str, str]:
    """The machines on which a call "raises" or "falls-back" on the CPU, each with the release that was read."""
    name, data = callee(module, call), receiver(call)
    is_method = not name.startswith("torch.") or "(" in name
    if is_method and data is None:
        return {}
    name = f"Tensor.{last_name(call)}" if is_method else name
    if not operators.is_listed(name):
        return {}
    if data and is_method and (scopes.class_of(module, data) or tensor_of(module, data).library != "torch"):
        return {}
    if data and is_method and _is_tested_as_no_tensor(module, data):
        return {}
    lacking = operators.lacking(name, outcome, _installed_torch(module))
    machines = frozenset(lacking) and _place_of_operands(module, call, name).intersection(lacking)
    machines = machines and machines & machines_failing_at(module, call) - machines_seen_to(module, call)
    if machines and outcome == "raises":
        machines -= machines_with_fallback(module)
    return {each: lacking[each] for each in sorted(machines)}


def _is_tested_as_no_tensor(module: Module, data: cst.BaseExpression) -> bool:
    """NumPy's arrays have many of a tensor's methods."""
    for holder, truth in tests_around(module, data) if type(data) is cst.Name else ():
        test, is_met = holder.test, truth
        if type(test) is cst.UnaryOperation and is_not(test):
            test, is_met = test.expression, not truth
        if type(test) is cst.Call and test.args and type(tested := test.args[0].value) is cst.Name:
            kind = last_name(test.args[-1].value) if last_name(test) == "isinstance" else last_name(test)
            if kind in (("ndarray",) if is_met else ("Tensor", "is_tensor")) and last_name(tested) == last_name(data):
                return scopes.reaching(module, cst.ensure_type(data, cst.Name)) == scopes.reaching(module, tested)
    return False


def _place_of_operands(module: Module, call: cst.Call, name: str) -> frozenset[str]:
    if name.startswith("torch.nn.") and not name.islower():
        return ACCELERATORS
    if name.removeprefix("torch.") in table("tensors")["torch"]["factories"]:
        return tensor_of(module, call).on or HOST
    data = receiver(call) if name.startswith("Tensor.") else call.args[0].value if call.args else None
    data = call if keyword(call, "device") else data
    return place_of_data(module, data, call) if data else HOST


def _installed_torch(module: Module) -> Release:
    from accel_lint.project.declared import newest_torch_of  # `packaging` is slow to import

    return module.settings.min_torch or module.project.memo(newest_torch_of, module.source.path)
