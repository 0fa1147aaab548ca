"""Classes with a `cuda` or a `to` of their own, for which the two need not do the same."""

from typing import cast

import libcst as cst

from accel_lint.facts.tables import table
from accel_lint.python.model import Model
from accel_lint.python.syntax.memo import memoized
from accel_lint.python.syntax.nodes import argument, dotted, last_name, moved_by, operands, receiver, root_name, shape
from accel_lint.rule import NoFixError

from .rewrite import Rewrite

_TENSOR_METHODS = {"float", "half", "long", "int", "bool", "bfloat16", "double", "cpu", "pin_memory", "detach", "clone"}
_TENSOR_METHODS |= {"contiguous", "view", "reshape", "squeeze", "unsqueeze", "transpose", "permute", "flatten", "t"}
_Method = tuple[Model, cst.FunctionDef]


def _is_torch_object(model: Model, node: cst.CSTNode, depth: int = 0) -> bool:
    if depth > 3:
        return False
    if moved := moved_by(node):
        return _is_torch_object(model, moved, depth + 1)
    if type(node) is cst.Param:
        passed = model.arguments_for(node)
        is_annotated = node.annotation is not None and any(
            "Tensor" in each for each in model.public_names(node.annotation)
        )
        return is_annotated or (bool(passed) and all(_is_torch_object(model, each, depth + 1) for each in passed))
    if (model.qualified_name(node) or "").startswith("torch.") or type(node) is cst.BinaryOperation:
        return True
    if type(node) is cst.Call:
        return last_name(node) in _TENSOR_METHODS
    if last_name(node) in ("weight", "bias", "data", "grad"):
        return True
    sources = model.sources(node) if isinstance(node, cst.BaseExpression) else ()
    earlier = [each for each in sources if each is not node and not _is_move_of(each, node)]
    return bool(earlier) and all(_is_torch_object(model, each, depth + 1) for each in earlier)


def _is_move_of(source: cst.CSTNode, node: cst.CSTNode) -> bool:
    """As in `self.x = self.x.cuda()`, which leaves it what it was."""
    moved = moved_by(source)
    return moved is not None and type(node) is cst.Attribute and shape(moved) == shape(node)


@memoized(False)
def _has_own_movers(model: Model) -> bool:
    return any(model.files_defining("cuda")) or any(model.files_defining("to"))


def _own_classes(model: Model, value: cst.BaseExpression) -> tuple[tuple[Model, cst.ClassDef], ...]:
    return model.instance_of(value) if _has_own_movers(model) else ()


def _method(model: Model, kind: cst.ClassDef, name: str) -> _Method | None:
    found = ((cast(Model, other), each.node) for other, each in model.class_members(kind, name))
    return next(((other, each) for other, each in found if type(each) is cst.FunctionDef), None)


def _are_alike(cuda: _Method, to: _Method, is_result_used: bool) -> bool:
    """`cuda` leaves the work to `to`, or else both change the object, or neither, and give back the same."""
    if "self.cuda" in _called_in(*to):
        return False
    (changes, gives), (also_changes, also_gives) = _effects(*cuda), _effects(*to)
    is_same = changes == also_changes and (gives == also_gives or (changes and not is_result_used))
    return "self.to" in _called_in(*cuda) or is_same


def _called_in(model: Model, function: cst.FunctionDef) -> set[str | None]:
    return {dotted(each.func) for each in model.tree.descendants(function.body, cst.Call)}


def _effects(model: Model, function: cst.FunctionDef) -> tuple[bool, bool]:
    targets = (root_name(each.target) for each in model.tree.descendants(function.body, cst.AssignTarget))
    return any(dotted(each) == "self" for each in targets), any(each.value for each in model.returns(function))


def is_given_to_own_mover(model: Model, value: cst.BaseExpression) -> bool:
    """Such a `to` may treat its argument as a string."""
    passed = model.passed_to(value)
    moved = receiver(passed[0]) if passed and last_name(passed[0]) == "to" else None
    return moved is not None and any(_method(*each, "to") for each in _own_classes(model, moved))


def check_own_methods(rewrite: Rewrite, moved: cst.BaseExpression) -> None:
    """`.to()` never calls a class's own `cuda()`, nor `.cuda()` its own `to()`."""
    model = rewrite.model
    if _is_torch_object(model, moved) or _is_checked_to_be_tensor(model, moved):
        return
    for made in (each for each in model.sources(moved) if type(each) is cst.Call):
        if (name := model.library_given(made)) in table("libraries")["own-cuda-method"]:
            raise NoFixError(f"`{name}` has a `cuda` method of its own, which does more than `.to()`")
    if last_name(moved) == "super":
        return
    kinds, move = _own_classes(model, moved), model.tree.enclosing(moved, cst.Call)
    is_result_used = move is None or type(model.tree.parent(move)) is not cst.Expr
    for other, kind in kinds:
        cuda, to = (_method(other, kind, each) for each in ("cuda", "to"))
        if to and not (cuda and _are_alike(cuda, to, is_result_used)):
            raise NoFixError("its class has a `to` of its own, which may not do what `.cuda()` does")
    if kinds and not any(other.class_members(each, "cuda") for other, each in kinds):
        return
    for index in model.files_defining("cuda"):
        if not any(name.endswith(".to") for name in index.definitions):
            raise NoFixError("the project has a `cuda` method of its own, and this may be a call of it")
        rewrite.unsafe()


def _is_checked_to_be_tensor(model: Model, moved: cst.BaseExpression) -> bool:
    tests = (each for holder, truth in model.tests_around(moved) if truth for each in operands(holder.test))
    checks = (
        each for each in tests if type(each) is cst.Call and each.args and shape(each.args[0].value) == shape(moved)
    )
    return any(
        model.callee(each) == "torch.is_tensor"
        or (model.callee(each) == "isinstance" and last_name(argument(each, 1)) in ("Tensor", "Module"))
        for each in checks
    )
