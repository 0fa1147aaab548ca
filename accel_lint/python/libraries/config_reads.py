"""Which settings a project takes from the configuration files that it parses itself."""

import re
from collections.abc import Iterator

import libcst as cst

from accel_lint.core.kinds import data_kind
from accel_lint.facts.tables import table
from accel_lint.project import graph
from accel_lint.project.packages import is_installed, is_test_path
from accel_lint.project.view import Project
from accel_lint.python.semantic import calls, flow, scopes, values
from accel_lint.python.semantic.calls import Use
from accel_lint.python.semantic.definitions import functions_run_by, lineage
from accel_lint.python.semantic.names import callee, qualified
from accel_lint.python.syntax.module import Module
from accel_lint.python.syntax.nodes import argument, last_name, string
from accel_lint.scripts.structured import Setting, settings_of

Keys = tuple[str, ...]
PARSERS = frozenset({"yaml", "omegaconf", "json", "json5", "commentjson", "tomllib", "tomli", "toml", "tomlkit"})
"""The readers that hand a file's contents back, and do nothing with them."""
_BUILT = ("_target_",)
"""Stands for a whole file that is handed to Hydra's `instantiate`, which takes it only if it has this key."""
_DEEPEST = 12


def is_never_taken(kind: type[Module], project: Project, path: str, setting: Setting) -> bool:
    """Whether the project's own code takes other settings of a file, and nothing that it parses gives up this one."""
    taken = project.memo(_taken_from_any, kind, data_kind(path) or "yaml")
    if () in taken:
        return False
    every = list(settings_of(project, path))
    if _BUILT in taken and any(each.keys[-1] == _BUILT[0] for each in every):
        return False
    is_taken = {each.keys: any(each.keys[: len(keys)] == keys for keys in taken) for each in every}
    # An alias or an interpolation hands a value on to another key.
    same = (each for each in every if each.span == setting.span or ("${" in each.value and each.keys != setting.keys))
    return any(is_taken.values()) and not any(is_taken[each.keys] for each in same)


def keys_taken(module: Module, parameter: cst.Param) -> set[Keys]:
    """Of a configuration that a function is handed. No keys at all stand for the whole."""
    seen = set[object]()
    found = (keys for read in scopes.reads(module, parameter.name) for keys in _taken(module, read, (), seen))
    return {() if each == _BUILT else each for each in found}


def _taken_from_any(project: Project, kind: type[Module], language: str) -> set[Keys]:
    """No keys at all stand for a whole file, which settles every question."""
    readers = [each for each in table("libraries")["config-readers"][language] if graph.is_imported(project, each)]
    if not PARSERS.issuperset(each for each in readers if each != "hydra" or _composes(project)):
        return {()}
    found = set[Keys]()
    for reader in readers:
        paths = (each for each in project.files_with(reader) if not is_test_path(project, each))
        for module in filter(None, (kind.consulted(project, each) for each in paths)):
            for call in _parses(module, reader):
                found.update(_taken(module, call, (), set()) if call else [()])
                if () in found:
                    return found
    return found


def _composes(project: Project) -> bool:
    """Hydra is also used only to build objects from what the project has parsed itself."""
    imports = (each.path for _, index in graph.indexes_with(project, "hydra") for each in index.imports)
    calls_made = (each for _, index in graph.indexes_with(project, "hydra") for each in index.calls)
    names = (each.split(".") for each in (*imports, *calls_made))
    return any(parts[0] == "hydra" and parts[1:2] not in ([], ["utils"]) for parts in names)


def _parses(module: Module, reader: str) -> Iterator[cst.Call | None]:
    """None is a parser that is handed on, and called out of sight."""
    bound = (each.bound for each in module.index.imports if each.path.startswith(f"{reader}."))
    names = [name for word in bound for name in module.tree.names(word, module.tree.root)]
    for node in (*module.select(cst.Attribute, "load"), *(each for each in names if scopes.is_read(module, each))):
        if re.fullmatch(rf"{reader}\.(?:\w+\.)?\w*load(?:s|_all)?", qualified(module, node) or ""):
            yield flow.call_of(module, node)


def _taken(module: Module, value: cst.BaseExpression, keys: Keys, seen: set[object]) -> Iterator[Keys]:
    """The keys under which a parsed value, or a part of it, is used or goes where it cannot be followed."""
    if (state := (calls.site_of(module, value), keys)) in seen or len(keys) > _DEEPEST:
        yield from [] if state in seen else [keys]
        return
    seen.add(state)
    found = flow.forward(module, value)
    following = [each for holder in found.holders for each in _readers(module, holder)]
    for use in found.uses:
        if looked_up := _look_up(module, use):
            if not _is_stored_to(module, looked_up[0]):
                yield from _taken(module, looked_up[0], (*keys, looked_up[1]), seen)
        elif call := _given_to(module, use, "wrapping"):
            following.append(Use(module, call))
        elif not keys and _given_to(module, use, "building"):
            yield _BUILT
        elif keys or not _is_only_looked_at(module, use):
            following += _receivers(module, use)
    for each in following:
        yield from _taken(each.module, each.node, keys, seen) if each else [keys]


def _is_stored_to(module: Module, node: cst.CSTNode) -> bool:
    return type(module.tree.parent(node)) is cst.AssignTarget


def _given_to(module: Module, use: cst.BaseExpression, kind: str) -> cst.Call | None:
    passed = flow.passed_to(module, use)
    if not passed or passed[1].star or passed[1].keyword:
        return None
    return passed[0] if re.fullmatch(table("libraries")["config-calls"][kind], callee(module, passed[0])) else None


def _is_only_looked_at(module: Module, use: cst.BaseExpression) -> bool:
    """It is printed, saved or logged, or is asked whether it has a key."""
    parent = module.tree.parent(use)
    is_tested = isinstance(parent, cst.Comparison | cst.ComparisonTarget)
    return is_tested or type(parent) is cst.FormattedStringExpression or _given_to(module, use, "recording") is not None


def _look_up(module: Module, use: cst.BaseExpression) -> tuple[cst.BaseExpression, str] | None:
    parent, key = module.tree.parent(use), None
    if type(parent) is cst.Subscript and parent.value is use:
        key = string(getattr(parent.slice[0].slice, "value", None))
    elif type(parent) is cst.Attribute and (method := flow.call_of(module, parent)):
        parent, key = method, string(argument(method, 0, "key")) if last_name(method) in ("get", "pop") else None
    elif type(parent) is cst.Attribute and not parent.attr.value.startswith("__"):
        key = parent.attr.value
    return (parent, key) if key and isinstance(parent, cst.BaseExpression) else None


def _readers(module: Module, holder: cst.BaseExpression) -> Iterator[Use | None]:
    """Where else a variable or a function's result is read. None is out of sight."""
    is_for_others = module.is_in_package and is_installed(module.project)
    if type(holder) is not cst.Name:
        yield from _readers_of_member(module, holder)
        return
    parent, scope = module.tree.parent(holder), scopes.owner(module, scopes.scope_of(module, holder), holder.value)
    if type(parent) is cst.FunctionDef:
        results = [(other, flow.call_of(other, node)) for other, node, _ in calls.uses(module, parent)]
        yield from (Use(other, call) if call else None for other, call in results)
        yield from [None] * (not results or is_for_others or parent.name.value.endswith("__"))
    elif scope is module.tree.root:
        yield from (Use(other, node) for other, node, _ in calls.global_uses(module, holder.value))
        yield from [None] * is_for_others
    elif type(scope) is cst.ClassDef:
        yield None


def _readers_of_member(module: Module, member: cst.BaseExpression) -> Iterator[Use | None]:
    """For `self.config`, every attribute of that name. A framework's base class may read it too."""
    from accel_lint.python.usage.surroundings import is_published  # few runs need it

    holder = scopes.class_of_self(module, member.value) if type(member) is cst.Attribute else None
    outer = {name for path, name in lineage(module, holder) if not path} if holder else None
    if (
        not holder
        or outer is None
        or not outer.issubset(table("usage")["plain-bases"])
        or module.project.memo(is_published)
    ):
        yield None
    else:
        found = calls.attribute_uses(module, last_name(member))
        reads = (each for each in found if not scopes.binding_at(each.module, each.node))
        yield from (each for each in reads if _may_be_of(each, lineage(module, holder)))


def _may_be_of(use: Use, family: frozenset[tuple[str, str]]) -> bool:
    """False for a member of an unrelated class, of the parsed options, or of a place where the project puts nothing."""
    owner = cst.ensure_type(use.node, cst.Attribute).value
    if own := scopes.class_of_self(use.module, owner):
        # A mixin's members come from a class that cannot be told from here.
        is_set = any(scopes.member_bindings(use.module, own, last_name(use.node)))
        return not is_set or any(path for path, _ in family & lineage(use.module, own))
    if type(owner) is cst.Attribute and not _is_ever_set(use.module, owner.attr.value):
        return False
    origins = [last_name(node) for _, node in values.origins(use.module, owner)]
    return not origins or any(each != "parse_args" for each in origins)


def _is_ever_set(module: Module, word: str) -> bool:
    """As an attribute, a keyword argument or a field."""
    others = filter(None, map(module.open, module.project.files_with(word)))
    for other, name in ((one, each) for one in others for each in one.tree.names(word, one.tree.root)):
        parent = other.tree.parent(name)
        if type(parent) is cst.Attribute and parent.attr is name:
            if scopes.binding_at(other, parent):
                return True
        elif type(parent) is cst.AnnAssign or (type(parent) is cst.Arg and parent.keyword is name):
            return True
    return False


def _receivers(module: Module, use: cst.BaseExpression) -> Iterator[Use | None]:
    passed = flow.passed_to(module, use)
    called = functions_run_by(module, passed[0]) if passed else []
    yield from [None] * (not called)
    for other, function in called:
        parameter = passed and flow.parameter_for(function, *passed)
        yield from (Use(other, each) for each in scopes.reads(other, parameter.name)) if parameter else [None]
