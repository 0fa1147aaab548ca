"""Checkpoints that hold more than tensors and plain data, which `torch.load` refuses by default from torch 2.6."""

from collections.abc import Iterator

import libcst as cst

from accel_lint.project.view import Project
from accel_lint.python.semantic import flow, scopes
from accel_lint.python.semantic.calls import GIVE_THEMSELVES
from accel_lint.python.semantic.definitions import class_members
from accel_lint.python.semantic.destinations import destinations
from accel_lint.python.semantic.names import callee
from accel_lint.python.semantic.records import key_of
from accel_lint.python.semantic.values import instance_of, is_parsed_options, origins
from accel_lint.python.syntax.module import Module
from accel_lint.python.syntax.nodes import argument, has_stars, keyword, last_name, receiver, string

_OF_A_NETWORK = frozenset(
    {"eval", "train", "parameters", "named_parameters", "modules", "children", "state_dict", "load_state_dict"}
)
_OF_A_TENSOR = frozenset({"data", "device", "dtype", "grad", "is_cuda", "ndim", "requires_grad", "shape", "T"})
_MAKE_OBJECTS = ("argparse.Namespace", "SimpleNamespace", ".from_pretrained")
_WEIGHTS_ONLY_SINCE = (2, 6)
_MOVES_AND_CASTS = GIVE_THEMSELVES - _OF_A_NETWORK


def loads_objects(module: Module, call: cst.Call) -> bool:
    """Whether a `torch.load` that keeps the default gets a network or a checkpoint with options, or may well do."""
    if callee(module, call) != "torch.load" or has_stars(call) or keyword(call, "weights_only"):
        return False
    if argument(call, 2, "pickle_module") or module.project.memo(_allows_objects, type(module)):
        return False
    if is_used_as_object(module, call) or _is_moved_in_place(module, call):
        return True
    if _ran_before_the_default(module):  # it loaded anything, so it must be seen to need only tensors
        uses = ((other, use) for other, found in destinations(module, call) for use in found.uses)
        takers = [_fills_module(*each) for each in uses if not _is_in_own_loader(*each) and not _reads_no_entry(*each)]
        return not takers or not all(takers)
    reads = (other.tree.parent(use) for other, found in destinations(module, call) for use in found.uses)
    keys = {key_of(each) for each in reads if type(each) is cst.Subscript}
    saved = module.project.memo(_checkpoints, type(module)) if keys else []
    fitting = [has_objects for written, has_objects in saved if keys - {None} <= written]
    # Code that tries several layouts reads keys that no one checkpoint has.
    fitting = fitting or [has_objects for written, has_objects in saved if keys & written]
    return bool(keys and fitting) and all(fitting)


def is_used_as_object(module: Module, load: cst.Call) -> bool:
    """Whether what is loaded, or a part of it, is run as a network or asked for a member."""
    return any(_is_objects_use(other, use) for other, found in destinations(module, load, _part) for use in found.uses)


def _is_moved_in_place(module: Module, load: cst.Call) -> bool:
    """As by a bare `loaded.to(device)`, which does nothing to a tensor."""
    moves = ((other, _part(other, use)) for other, found in destinations(module, load) for use in found.uses)
    bare = (each for other, each in moves if type(each) is cst.Call and type(other.tree.parent(each)) is cst.Expr)
    return any(last_name(each) in ("to", "cuda") for each in bare)


def _fills_module(module: Module, use: cst.BaseExpression) -> bool:
    """And not an object whose state is all its attributes, whatever those hold."""
    passed = flow.passed_to(module, use)
    if not passed or last_name(passed[0]) != "load_state_dict":
        return False
    kinds = instance_of(module, holder) if (holder := receiver(passed[0])) else ()
    savers = ((other, each.node) for kind in kinds for other, each in class_members(*kind, "state_dict"))
    return all({"vars", "__dict__"}.isdisjoint(flow.public_names(*each)) for each in savers)


def _is_in_own_loader(module: Module, use: cst.BaseExpression) -> bool:
    return last_name(getattr(scopes.function_of(module, use), "name", None)) == "load_state_dict"


def _reads_no_entry(module: Module, table: cst.BaseExpression) -> bool:
    """As in `state["step"] = 0` and `del state["head"]`."""
    item = module.tree.parent(table)
    is_whole = type(item) is cst.Subscript and item.value is table
    return is_whole and isinstance(module.tree.parent(item or table), cst.AssignTarget | cst.Del)


def _ran_before_the_default(module: Module) -> bool:
    from accel_lint.project.declared import last_torch_run  # `packaging` is slow to import

    return module.project.memo(last_torch_run, module.source.path) < _WEIGHTS_ONLY_SINCE


def _part(module: Module, node: cst.BaseExpression) -> cst.BaseExpression | None:
    """A carrier: to an item, and through a move or a cast."""
    parent = module.tree.parent(node)
    if type(parent) is cst.Subscript and parent.value is node:
        return parent
    return (
        flow.call_of(module, parent)
        if type(parent) is cst.Attribute and last_name(parent) in _MOVES_AND_CASTS
        else None
    )


def _is_objects_use(module: Module, use: cst.BaseExpression) -> bool:
    parent = module.tree.parent(use)
    if (passed := flow.passed_to(module, use)) and callee(module, passed[0]).endswith("DataParallel"):
        return True
    # As `checkpoint["args"].lr`. Plain data has only methods.
    is_member = type(parent) is cst.Attribute and not flow.call_of(module, parent)
    is_member = is_member and last_name(parent) not in _OF_A_TENSOR
    return _is_run(module, use) or (is_member and type(use) is cst.Subscript and bool(key_of(use)))


def _allows_objects(project: Project, kind: type[Module]) -> bool:
    paths = (path for word in ("add_safe_globals", "safe_globals") for path in project.files_with(word))
    calls = (
        (module, each) for module in kind.surveyed(project, paths) for each in module.select(cst.Call, "safe_globals")
    )
    return any(callee(*each).endswith("safe_globals") for each in calls)


def _checkpoints(project: Project, kind: type[Module]) -> list[tuple[frozenset[str], bool]]:
    """The keys of each dictionary that holds a `state_dict()` or is saved with an object, and whether it has one."""
    found = []
    paths = sorted({*project.files_with("state_dict"), *project.files_with("torch", "save")})
    for module in filter(None, (kind.consulted(project, path) for path in paths)):
        near = (each for form in (cst.Dict, cst.Call) for each in module.select(form, r"state_dict\s*\("))
        with_state = [each for each in near if any(map(_is_state, _entries(module, each).values()))]
        for table in dict.fromkeys((*with_state, *_saved_tables(module))):
            entries = _entries(module, table)
            for use in flow.forward(module, table).uses:
                entries |= _added_to(module, use)
            has_objects = any(_is_object(module, each) for each in entries.values())
            found += [(frozenset(entries), has_objects)] * (has_objects or table in with_state)
    return found


def _is_state(value: cst.BaseExpression) -> bool:
    return type(value) is cst.Call and last_name(value) == "state_dict"


def _saved_tables(module: Module) -> Iterator[cst.BaseExpression]:
    saves = (each for each in module.select(cst.Call, r"save\s*\(") if callee(module, each) == "torch.save")
    for saved in filter(None, (argument(each, 0, "obj") for each in saves)):
        yield from (each for each in flow.sources(module, saved) if type(each) is cst.Dict and each.elements)


def _entries(module: Module, table: cst.CSTNode | None) -> dict[str, cst.BaseExpression]:
    if type(table) is cst.Dict:
        return {string(each.key) or "": each.value for each in table.elements if type(each) is cst.DictElement}
    if type(table) is cst.Call and last_name(table) in ("dict", "update"):
        named = {each.keyword.value: each.value for each in table.args if each.keyword}
        return _entries(module, argument(table, 0)) | named
    return {}


def _added_to(module: Module, table: cst.BaseExpression) -> dict[str, cst.BaseExpression]:
    parent = module.tree.parent(table)
    if type(parent) is cst.Subscript:
        stored = module.tree.parent(module.tree.parent(parent) or parent)
        return {key_of(parent) or "": stored.value} if type(stored) is cst.Assign else {}
    return _entries(module, flow.call_of(module, parent)) if type(parent) is cst.Attribute else {}


def _is_run(module: Module, use: cst.BaseExpression) -> bool:
    """Whether it is called, or asked what only a network has."""
    parent = module.tree.parent(use)
    is_method = type(parent) is cst.Attribute and last_name(parent) in _OF_A_NETWORK
    return flow.call_of(module, parent if parent and is_method else use) is not None


def _is_object(module: Module, value: cst.BaseExpression) -> bool:
    made = (
        callee(other, each)
        for other, each in origins(module, value, through_parameters=False)
        if type(each) is cst.Call
    )
    if any(each.startswith("numpy.") or each.endswith(_MAKE_OBJECTS) for each in made):
        return True
    bindings = scopes.reaching(module, value) if type(value) is cst.Name else ()
    if any(_is_run(module, read) for each in bindings for read in flow.reads_of(module, each.target)):
        return True
    return type(value) is not cst.Call and (is_parsed_options(module, value) or bool(instance_of(module, value)))
