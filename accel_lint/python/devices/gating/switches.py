"""Code that sets an option which says where data goes."""

import libcst as cst

from accel_lint.facts.conventions import says
from accel_lint.python.devices.gating.selection import Code
from accel_lint.python.devices.kernels import is_extension
from accel_lint.python.devices.sites import (
    Tie,
    is_placing,
    sites_in,
)
from accel_lint.python.guards.vendors import vendor_packages
from accel_lint.python.semantic import scopes
from accel_lint.python.semantic.names import imported_path, qualified
from accel_lint.python.syntax.module import Module
from accel_lint.python.syntax.nodes import (
    atoms,
    is_constant,
    last_name,
    string,
)


def sets_options(module: Module, code: Code) -> bool:
    """As `args.cuda = False`, or `{"pin_memory": True}`."""
    found = [each for root in code for each in module.tree.descendants(root, cst.AssignTarget, cst.DictElement)]
    targets = [each.target for each in found if type(each) is cst.AssignTarget and not _tells_of_loading(module, each)]
    settings = (each for each in targets if not (qualified(module, each) or "").startswith("torch."))
    names = [last_name(each) for each in settings if not scopes.is_local(module, each)]
    names += (string(each.key) or "" for each in found if type(each) is cst.DictElement)
    keys = (each.slice[0].slice for each in targets if type(each) is cst.Subscript)
    names += (string(each.value) or "" for each in keys if type(each) is cst.Index and _is_set_to_flag(module, each))
    return says("device-option", *(name for name in names if not says("product-name", name))) or any(
        _is_switch(module, each) for each in targets
    )


def _is_set_to_flag(module: Module, key: cst.CSTNode) -> bool:
    statement = module.tree.enclosing(key, cst.Assign)
    return statement is not None and is_constant(statement.value, "True", "False")


def _is_emptied(module: Module, target: cst.BaseExpression) -> bool:
    statement = module.tree.enclosing(target, cst.Assign)
    return statement is not None and type(statement.value) is cst.List and not statement.value.elements


def _tells_of_loading(module: Module, target: cst.AssignTarget) -> bool:
    """As `has_cuda_op = True` in a `try` that imports or builds CUDA's own code, or in its handler."""
    for attempt in (parent for _, parent in module.tree.lineage(target) if type(parent) is cst.Try):
        names = (imported_path(module, each) for each in module.tree.descendants(attempt.body, cst.ImportAlias))
        if any(
            is_extension(module, each) or each.partition(".")[0] in vendor_packages(module.settings) for each in names
        ):
            return True
        if any(site.tie is Tie.KERNEL for site in sites_in(module, [attempt.body])):
            return True
    return False


def _is_switch(module: Module, target: cst.BaseExpression) -> bool:
    """A variable whose tests decide on moves, whatever it is called."""
    is_flag = scopes.is_local(module, target) or _is_set_to_flag(module, target) or _is_emptied(module, target)
    for read in scopes.reads(module, target) if type(target) is cst.Name and is_flag else ():
        holder = module.tree.enclosing(read, cst.If, cst.IfExp)
        if isinstance(holder, cst.If | cst.IfExp) and any(atom is read for atom, _ in atoms(holder.test)):
            branches: Code = [*filter(None, (holder.body, holder.orelse))]
            if any(is_placing(module, site) for site in sites_in(module, branches)):
                return True
    return False
