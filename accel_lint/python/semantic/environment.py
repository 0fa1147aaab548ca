"""Code that changes the environment of its own process."""

import libcst as cst

from accel_lint.python.semantic.names import callee, qualified
from accel_lint.python.syntax.module import Module

_CHANGERS = ("os.environ.setdefault", "os.environ.update", "os.environ.pop", "os.putenv")


def changes_environment(module: Module, node: cst.CSTNode) -> bool:
    if type(node) is cst.Call:
        return callee(module, node) in _CHANGERS
    if type(node) is cst.Assign:
        return any(_is_variable(module, each.target) for each in node.targets)
    return type(node) is cst.AugAssign and _is_variable(module, node.target)


def _is_variable(module: Module, target: cst.BaseExpression) -> bool:
    return type(target) is cst.Subscript and qualified(module, target.value) == "os.environ"
