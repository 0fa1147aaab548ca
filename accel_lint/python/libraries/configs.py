"""Which settings in a project's configuration files a program gets when it is started with no options."""

import os
import re
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

import libcst as cst

from accel_lint.core import globs
from accel_lint.core.finding import Span
from accel_lint.core.kinds import DATA_SUFFIXES, data_kind
from accel_lint.core.targets import NOT_CUDA
from accel_lint.facts.conventions import says
from accel_lint.facts.tables import table
from accel_lint.project import graph
from accel_lint.project.discovery import MOST_FILES_BESIDE_CONFIG, is_bulk_data, may_be_config
from accel_lint.project.packages import is_test_path
from accel_lint.project.view import Project
from accel_lint.python.builds.list_flow import key_of
from accel_lint.python.devices.verdict import broken_on
from accel_lint.python.libraries.config_reads import PARSERS, Keys, is_never_taken, keys_taken
from accel_lint.python.libraries.paths import meanings, spellings, whole_path
from accel_lint.python.semantic import destinations, flow, records, values
from accel_lint.python.semantic.exposure import has_tests
from accel_lint.python.semantic.names import callee
from accel_lint.python.semantic.options import option_call
from accel_lint.python.syntax.module import Module
from accel_lint.python.syntax.nodes import STRINGS, argument, last_name, string
from accel_lint.scripts.hydra import Part, composed
from accel_lint.scripts.structured import Setting, at, data_of, settings_of

_FILE_NAME = re.compile(r"(?<!\w)\w*\.(?:ya?ml|json|toml|ini|cfg)(?![\w.])")
_SAME_FORMAT = {".yaml": (".yaml", ".yml"), ".yml": (".yaml", ".yml")}


class Load(NamedTuple):
    """A program's reading of a file, with the files that are merged over it."""

    program: str
    targets: frozenset[str]
    package: Keys = ()
    later: tuple[Part, ...] = ()
    handed_at: Span | None = None
    """The call of Hydra's that hands the program its configuration."""
    parts: tuple[Part, ...] = ()
    path_at: Span | None = None
    """Where the program names the file."""


def default_loads(kind: type[Module], project: Project, path: str, keys: Keys = ()) -> list[Load]:
    """The default loads of a file in which the setting under `keys` is not overridden; with no keys, all."""
    loads = project.memo(_loads, kind, path, ())
    if not keys:
        return loads
    return [
        each
        for each in loads
        if not any(_sets(project, part, each.package + keys) for part in each.later)
        and not (keys[-1].isidentifier() and project.memo(_overwrites, kind, each.program, keys[-1]))
        and _may_read(project, kind, each, (each.package + keys)[0])
    ]


def _may_read(project: Project, kind: type[Module], load: Load, key: str) -> bool:
    read = project.memo(_keys_read, kind, load.program, load.handed_at, load.parts) if load.handed_at else None
    return read is None or key in read


def is_unread(kind: type[Module], project: Project, path: str, setting: Setting) -> bool:
    """Whether no program takes a setting, nor hands its file to a library that may."""
    return is_never_taken(kind, project, path, setting) and not any(
        _goes_to_library(kind.consulted(project, each.program), each.path_at)
        for each in default_loads(kind, project, path)
    )


def _goes_to_library(module: Module | None, at: Span | None) -> bool:
    if not module or not at:
        return False
    near: list[cst.BaseExpression] = module.tree.nodes_near([at.start], (*STRINGS, cst.Call, cst.BinaryOperation))
    ways = (way for each in near if module.span(each) == at for way in destinations.destinations(module, each))
    uses = ((other, use) for other, found in ways for use in found.uses if not option_call(other, use))
    takers = (values.library_given(other, passed[0]) for other, use in uses if (passed := flow.passed_to(other, use)))
    return any(each and each not in PARSERS for each in takers)


def _sets(project: Project, part: Part, keys: Keys) -> bool:
    depth = len(part.package)
    return keys[:depth] == part.package and at(data_of(project, part.path), *keys[depth:]) is not None


def _loads(project: Project, kind: type[Module], path: str, included: tuple[str, ...]) -> list[Load]:
    found = [*project.memo(_hydra_loads, kind).get(path, ()), *_named_in_code(project, kind, path)]
    for other, is_merged in () if path in included or len(included) > 4 else _includers(project, path):
        for each in project.memo(_loads, kind, other, (*included, path)):
            later = (Part(other, each.package), *each.later)
            found.append(each._replace(later=later) if is_merged else Load(each.program, each.targets))
    return found


def _programs(project: Project, kind: type[Module], paths: list[str], pattern: str) -> Iterator[Module]:
    written = re.compile(os.fsencode(pattern))
    modules = (kind.consulted(project, each) for each in paths if project.has_match(each, written))
    return (each for each in modules if each and not has_tests(each))


def _hydra_loads(project: Project, kind: type[Module]) -> dict[str, list[Load]]:
    found: dict[str, list[Load]] = {}
    for module in _programs(project, kind, project.files_with("hydra"), "hydra"):
        for call in module.select(cst.Call, "hydra"):
            for folder, name in _primary_configs(module, call):
                parts = project.memo(composed, folder, name)
                for index, (path, package) in enumerate(parts):
                    load = Load(
                        module.source.path, NOT_CUDA, package, tuple(parts[index + 1 :]), module.span(call), (*parts,)
                    )
                    found.setdefault(path, []).append(load)
    return found


def _keys_read(
    project: Project, kind: type[Module], program: str, at: Span, parts: tuple[Part, ...]
) -> frozenset[str] | None:
    """By the function under `@hydra.main`, and by interpolations. None if the whole goes out of sight."""
    module = kind.consulted(project, program)
    assert module is not None
    call = next(each for each in module.select(cst.Call, "hydra") if module.span(each) == at)
    function = module.tree.enclosing(call, cst.FunctionDef)
    if not function or type(module.tree.parent(call)) is not cst.Decorator or not function.params.params:
        return None
    keys = {each[0] if each else None for each in keys_taken(module, function.params.params[0])}
    for value in (each.value for part in parts for each in settings_of(project, part.path)):
        keys.update(re.findall(r"\w+", value) if "${" in value else ())
    return None if None in keys else frozenset(filter(None, keys))


def _primary_configs(module: Module, call: cst.Call) -> Iterator[tuple[str, str]]:
    function = callee(module, call).replace(".experimental", "")
    if function == "hydra.main":
        folders, names = _given(module, call, 0, "config_path"), _given(module, call, 1, "config_name")
    elif function == "hydra.compose":
        starts = (each for each in module.select(cst.Call, "initialize") if last_name(each).startswith("initialize"))
        folders = [text for each in starts for text in _given(module, each, 0, "config_path", "config_dir")]
        names = _given(module, call, 0, "config_name")
    else:
        return
    for written in folders or ["."]:
        for name in names or [""]:
            # Before Hydra 1.0, the path was that of the file.
            candidates = [(each, name) if name else os.path.split(each) for each in meanings(module, written)]
            yield from [each for each in candidates if module.project.memo(composed, *each)][:1]


def _given(module: Module, call: cst.Call, position: int, *names: str) -> list[str]:
    values = [*filter(None, [argument(call, position, *names)])]
    spread = (source for each in call.args if each.star for source in flow.sources(module, each.value))
    inner = (each for source in spread for each in module.tree.descendants(source, cst.DictElement, cst.Arg))
    entries = (each.value for each in inner if isinstance(each, cst.DictElement | cst.Arg))
    values += (each for each in entries if (key_of(module, each) or "") in names)
    return [text for each in values if last_name(each) != "None" for text in spellings(module, each)]


def _named_in_code(project: Project, kind: type[Module], path: str) -> Iterator[Load]:
    stem, suffix = os.path.splitext(os.path.basename(path))
    having = project.files_with(max(re.findall(r"\w+", stem), key=len, default=suffix[1:]))
    ending = rf"""{re.escape(stem + suffix)}["']"""
    searches = [(having, ending)]
    if any(project.has_match(each, re.compile(os.fsencode(rf"""["']{re.escape(stem)}["']"""))) for each in having):
        searches.append((project.files_with(suffix[1:]), rf"""(?:[}}"']|%s){re.escape(suffix)}["']"""))
    for paths, pattern in searches:
        for module in _programs(project, kind, paths, pattern):
            for part in module.tree.nodes_at([each + 1 for each in module.offsets_of(pattern)], STRINGS):
                value = whole_path(module, part)
                meant = (
                    next(filter(project.is_file, meanings(module, each)), None) for each in spellings(module, value)
                )
                if path in meant and _is_read(module, value) and (targets := broken_on(module, part)):
                    yield Load(module.source.path, targets, path_at=module.span(value))


def _is_read(module: Module, value: cst.BaseExpression) -> bool:
    """Whether a path may be opened for reading, and is not one entry in a table of several."""
    parent = module.tree.parent(value)
    if isinstance(parent, cst.Element | cst.DictElement) and (holder := module.tree.parent(parent)):
        suffix = os.path.splitext(spellings(module, value)[0])[1]
        if sum(each.raw_value.endswith(suffix) for each in module.tree.descendants(holder, cst.SimpleString)) > 1:
            return False
    uses = flow.forward(module, value).uses
    return not uses or not all(_only_writes_or_tests(module, each) for each in uses)


def _only_writes_or_tests(module: Module, use: cst.BaseExpression) -> bool:
    parent, passed = module.tree.parent(use), flow.passed_to(module, use)
    call = passed[0] if passed else flow.call_of(module, parent) if type(parent) is cst.Attribute else None
    if call is None:
        return isinstance(parent, cst.Comparison | cst.ComparisonTarget | cst.FormattedStringExpression | cst.Expr)
    if last_name(call) == "open":
        return (string(argument(call, 1 if passed else 0, "mode")) or "r")[0] != "r"
    return says("not-reading", last_name(call)) or last_name(passed and passed[1].keyword) in ("help", "metavar")


def _includers(project: Project, path: str) -> Iterator[tuple[str, bool]]:
    """The files that name this one, and whether it is their base or only a setting's value."""
    name, suffix = os.path.basename(path), os.path.splitext(path)[1]
    mentions = project.memo(_mentions, suffix)
    for other in (each for end in _FILE_NAME.findall(name) for each in mentions.get(end, ()) if each != path):
        for setting in settings_of(project, other):
            starts = (os.path.dirname(other), project.root)
            if any(os.path.normpath(os.path.join(each, setting.value)) == path for each in starts):
                yield other, says("base-config", setting.keys[-1])


def _mentions(project: Project, suffix: str) -> dict[str, list[str]]:
    """The configuration files of one format, by the ends of the file names in their text."""
    found: dict[str, list[str]] = {}
    files = project.files(*_SAME_FORMAT.get(suffix, (suffix,)))
    folders = Counter(map(os.path.dirname, files))
    for path in (each for each in files if folders[os.path.dirname(each)] <= MOST_FILES_BESIDE_CONFIG):
        if not is_bulk_data(path) and (source := project.source(path)) and suffix in source.text:
            for name in set(_FILE_NAME.findall(source.text)):
                found.setdefault(name, []).append(path)
    return found


def _overwrites(project: Project, kind: type[Module], program: str, key: str) -> bool:
    """Whether the program puts a value of its own under the key, as `config["device"] = pick_device()` does."""
    module = kind.consulted(project, program)
    for assignment in module.select(cst.Assign, re.escape(key)) if module else ():
        assert module is not None
        target = assignment.targets[0].target
        holder = target.value if isinstance(target, cst.Attribute | cst.Subscript) else None
        is_key = key in (last_name(target), key_of(module, assignment.value))
        if holder and is_key and last_name(holder) != "self" and not _is_conditional(module, assignment):
            read = module.tree.descendants(assignment.value, cst.Attribute, cst.SimpleString)
            said = (flow.public_names(module, source) for source in flow.sources(module, assignment.value))
            is_derived = any(key in each and last_name(holder) in each for each in said)
            if not is_derived and not any(key in (string(each), _own_attribute(each)) for each in read):
                return True
    return False


def _own_attribute(node: cst.CSTNode) -> str:
    return node.attr.value if type(node) is cst.Attribute and last_name(node.value) != "torch" else ""


def _is_conditional(module: Module, node: cst.CSTNode) -> bool:
    branch = module.tree.enclosing(node, cst.If)
    return branch is not None and "__main__" not in flow.public_names(module, branch.test)


def may_be_given(project: Project, path: str) -> bool:
    """Whether a file looks like a configuration that a program of the project takes on its command line."""
    relative = globs.relative(path, project.root)
    if not says("config-path", relative) or says("record-path", relative) or is_test_path(project, path):
        return False
    readers = table("libraries")["config-readers"][data_kind(path) or "yaml"]
    return any(graph.is_imported(project, each) for each in readers)


def defaults_near(kind: type[Module], project: Project, path: str) -> list[str]:
    """The files in its folder or above it that are loaded by default, and those that Hydra composes."""
    return project.memo(_defaults_near, kind, os.path.dirname(path), os.path.splitext(path)[1])


def _defaults_near(project: Project, kind: type[Module], folder: str, suffix: str) -> list[str]:
    inside = os.path.join(folder, "")
    files = project.files(*_SAME_FORMAT.get(suffix, (suffix,)))
    near = (each for each in files if inside.startswith(os.path.join(os.path.dirname(each), "")))
    named = (each for each in near if next(_named_in_code(project, kind, each), None))
    return [*project.memo(_hydra_loads, kind), *named]


def compares_setting(kind: type[Module], project: Project, key: str, value: str) -> bool:
    """Whether any code compares a setting with a value, as `cfg.accelerator == "gpu"` does."""
    quoted = rf"""{re.escape(value)}["']"""
    for module in _programs(project, kind, project.files_with(key), quoted):
        said = (flow.public_names(module, each) for each in module.select(cst.Comparison, quoted))
        if any(key in each and value in each for each in said):
            return True
    return False


def file_naming_cuda(module: Module, read: cst.BaseExpression) -> str | None:
    """A configuration file that has a CUDA device under the key which is read, as by `cfg["device"]`."""
    is_asked = type(read) is cst.Call and last_name(read) == "get"
    keys = [string(each.value) for each in read.args] if type(read) is cst.Call and is_asked else [records.key_of(read)]
    found = module.project.memo(_keys_with_cuda) if any(keys) else {}
    return next((found[each.lower()] for each in keys if each and each.lower() in found), None)


def _keys_with_cuda(project: Project) -> dict[str, str]:
    found = dict[str, str]()
    for path in project.files(".yaml", ".yml", *DATA_SUFFIXES):
        is_config = may_be_config(path) if data_kind(path) else not is_bulk_data(path)
        if is_config and (source := project.source(path)) and "cuda" in source.text:
            naming = (each for each in settings_of(project, path) if each.value.partition(":")[0] == "cuda")
            found = dict.fromkeys((each.keys[-1].lower() for each in naming), path) | found
    return found
