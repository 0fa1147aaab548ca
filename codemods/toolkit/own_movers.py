"""Classes with a `cuda` or a `to` of their own, for which the two need not do the same."""

from itertools import islice
from typing import cast

import libcst as cst

from accel_lint.facts.tables import table
from accel_lint.python.model import Model, Value
from accel_lint.python.syntax.memo import memoized
from accel_lint.python.syntax.nodes import argument, dotted, last_name, moved_by, operands, receiver, root_name, shape
from accel_lint.rule import NoFixError

from .rewrite import Rewrite

_TENSOR_METHODS = {"float", "half", "long", "int", "bool", "bfloat16", "double", "cpu", "pin_memory", "detach", "clone"}
_TENSOR_METHODS |= {"contiguous", "view", "reshape", "squeeze", "unsqueeze", "transpose", "permute", "flatten", "t"}
_MOST_FOLLOWED = 30
_Method = tuple[Model, cst.FunctionDef]
_OF_NETWORKS = ("eval", "train", "parameters", "state_dict", "load_state_dict")


def _is_torch_object(model: Model, value: cst.CSTNode) -> bool:
    """Whether all that it may come from is torch's. A move, as in `self.x = self.x.cuda()`, leaves it what it was."""
    found, is_seen_made = [(model, value)], False
    for other, node in found:  # which grows meanwhile
        if not moved_by(node) and _is_made_by_torch(other, node):
            is_seen_made = True
        elif (earlier := _earlier(other, node)) and len(found) < _MOST_FOLLOWED:
            found += (each for each in earlier if each not in found)
        else:
            return False
    return is_seen_made


def _is_made_by_torch(model: Model, node: cst.CSTNode) -> bool:
    if type(node) is cst.Param:
        return node.annotation is not None and any("Tensor" in each for each in model.public_names(node.annotation))
    if (model.qualified_name(node) or "").startswith("torch.") or type(node) is cst.BinaryOperation:
        return True
    return last_name(node) in (_TENSOR_METHODS if type(node) is cst.Call else ("weight", "bias", "data", "grad"))


def _earlier(model: Model, node: cst.CSTNode) -> list[Value]:
    if moved := moved_by(node):
        return [(model, moved)]
    if type(node) is cst.Param:
        given = [*islice(model.steps_back(node), _MOST_FOLLOWED)]
        seen = [each for each in given if each and each[1] is not node]
        return seen if len(seen) == len(given) else [(model, each) for each in model.arguments_for(node)]
    sources = model.sources(node) if isinstance(node, cst.BaseExpression) else ()
    return [(model, each) for each in sources if each is not node]


@memoized(False)
def _has_own_movers(model: Model) -> bool:
    return any(model.files_defining("cuda")) or any(model.files_defining("to"))


def _own_classes(model: Model, value: cst.BaseExpression) -> tuple[tuple[Model, cst.ClassDef], ...]:
    return model.instance_of(value) if _has_own_movers(model) else ()


def _method(model: Model, kind: cst.ClassDef, name: str) -> _Method | None:
    found = ((cast(Model, other), each.node) for other, each in model.class_members(kind, name))
    return next(((other, each) for other, each in found if type(each) is cst.FunctionDef), None)


def _are_alike(cuda: _Method, to: _Method, is_result_used: bool) -> bool:
    """`cuda` leaves the work to `to`, or else both move the same members, in place or not, and give back the same."""
    if "self.cuda" in _called_in(*to):
        return False
    (changes, gives), (also_changes, also_gives) = _effects(*cuda), _effects(*to)
    is_same = changes == also_changes and (gives == also_gives or (changes and not is_result_used))
    return "self.to" in _called_in(*cuda) or (is_same and _members_moved(*cuda) <= _members_moved(*to))


def _members_moved(model: Model, function: cst.FunctionDef) -> set[str]:
    moved = (dotted(moved_by(each)) or "" for each in model.tree.descendants(function.body, cst.Call))
    return {each for each in moved if each.startswith("self.")}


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
    for owner, kind in _classes_with_cuda(model):
        if move is None or _may_call(model, move, owner, kind):
            if not owner.bindings_in(kind, "to"):
                raise NoFixError("the project has a `cuda` method of its own, and this may be a call of it")
            rewrite.unsafe()


@memoized([])
def _classes_with_cuda(model: Model) -> list[tuple[Model, cst.ClassDef]]:
    found = []
    for owner in filter(None, map(model.open, model.files_defining("cuda"))):
        for method in (each for each in owner.select(cst.FunctionDef, r"cuda\b") if each.name.value == "cuda"):
            kind = owner.scope_of(method)
            found += [(owner, kind)] if type(kind) is cst.ClassDef and not _is_property(method) else []
    return found


def _is_property(method: cst.FunctionDef) -> bool:
    return any(last_name(each.decorator).endswith(("property", "setter")) for each in method.decorators)


def _may_call(model: Model, move: cst.Call, owner: Model, kind: cst.ClassDef) -> bool:
    """Not if the move's result is used and that `cuda` gives none, or if it is a network's and a batch is moved."""
    method, moved = _method(owner, kind, "cuda"), receiver(move)
    if method is None or moved is None or method[1].decorators:
        return True
    is_taken = isinstance(model.tree.parent(move), cst.Assign | cst.Arg | cst.Attribute | cst.BinaryOperation)
    if is_taken and last_name(_assigned_to(model, move)) != "_" and not _effects(*method)[1]:
        return False
    lineage = [(owner, kind), *owner.ancestors(kind)]
    bases = (other.qualified_name(base.value) for other, each in lineage for base in each.bases)
    return not ("torch.nn.Module" in bases and model.is_batch(moved) and not is_used_as_network(model, moved, move))


def _assigned_to(model: Model, value: cst.BaseExpression) -> cst.BaseExpression | None:
    parent = model.tree.parent(value)
    return parent.targets[0].target if type(parent) is cst.Assign else None


def is_used_as_network(model: Model, moved: cst.BaseExpression, result: cst.Call) -> bool:
    names = [each.target for each in model.reaching(moved)] if type(moved) is cst.Name else []
    reads = (read for each in names if type(each) is cst.Name for read in model.reads(each))
    uses = [*model.forward(result).uses, *reads]
    is_run = any(model.call_of(each) or last_name(model.tree.parent(each)) in _OF_NETWORKS for each in uses)
    return is_run or type(model.tree.parent(result)) is cst.Expr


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
