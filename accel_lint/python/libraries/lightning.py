"""Lightning's trainers, and the values that become their `accelerator`."""

from itertools import islice, takewhile
from pathlib import Path
from typing import NamedTuple

import libcst as cst

from accel_lint.project import graph
from accel_lint.project.view import Project
from accel_lint.python.builds.list_flow import key_of
from accel_lint.python.semantic import flow, scopes
from accel_lint.python.semantic.definitions import classes
from accel_lint.python.semantic.destinations import destinations
from accel_lint.python.semantic.names import qualified
from accel_lint.python.semantic.options import option_call, option_names, through_field
from accel_lint.python.syntax.memo import memoized
from accel_lint.python.syntax.module import Module
from accel_lint.python.syntax.nodes import has_stars, keyword, last_name

LAUNCHERS = ("Trainer", "Fabric", "LightningCLI")
_PACKAGES = ("lightning", "pytorch_lightning", "lightning_fabric")
_FLOWS_FOLLOWED = 12
_FIRST_WITH_HPU, _LAST_WITH_HPU = (1, 6), (2, 0)
_LAST_WITH_HPU_PLUGIN = (2, 4)  # it was dropped within 2.5


class AcceleratorOption(NamedTuple):
    launchers: list[cst.Call]
    """The calls that get the value."""
    other_uses: list[cst.BaseExpression]
    strategies: list[str]
    """The names and strings in the launchers' `strategy`."""


def uses_lightning(project: Project) -> bool:
    return any(graph.is_imported(project, package) for package in _PACKAGES)


def accelerator_names(module: Module) -> list[int]:
    """Where the file has a string that may name Lightning's accelerator."""
    if not _may_name_accelerator(module):
        return []
    return [*module.offsets_of(r"""gpu["']"""), *module.offsets_of(r"""cuda["']""")]


def _may_name_accelerator(module: Module) -> bool:
    """The cheap test comes first, as a look at the whole project is not."""
    is_mentioned = module.mentions("accelerator") or module.mentions("ACCELERATOR")
    return is_mentioned and bool(module.project.files_containing("lightning"))


def is_launcher(module: Module, call: cst.Call) -> bool:
    """Whether a call makes a `Trainer` or a `Fabric`, of Lightning's class or of one that derives from it."""
    func = call.func
    func = func.value if type(func) is cst.Attribute and func.attr.value == "from_argparse_args" else func
    bases = ((other, base.value) for other, own in classes(module, func) for base in own.bases)
    names = (qualified(*each) or "" for each in ((module, func), *bases))
    return any(name.partition(".")[0] in _PACKAGES and name.rpartition(".")[2] in LAUNCHERS for name in names)


@memoized([])
def _launchers_given_options(module: Module) -> list[cst.Call]:
    """Those that take their arguments from a dictionary or from parsed options."""
    found = (each for each in module.select(cst.Call, *LAUNCHERS) if not keyword(each, "accelerator"))
    found = (
        each
        for each in found
        if has_stars(each) or keyword(each, "trainer_defaults") or last_name(each) == "from_argparse_args"
    )
    return [each for each in found if is_launcher(module, each)]


@memoized()
def accelerator_option(module: Module, value: cst.BaseExpression) -> AcceleratorOption | None:
    """None unless a value becomes a launcher's `accelerator`."""
    if not _may_name_accelerator(module):
        return None
    parameter = module.tree.parent(value)
    if type(parameter) is cst.Param and _is_filled_by_click(module, parameter):
        return None
    found = AcceleratorOption([], [], [])
    starts = [value, *_reads_of_click_option(module, value)]
    ways = (way for start in starts for way in islice(destinations(module, start, through_field), _FLOWS_FOLLOWED))
    for other, way in ways:
        known = len(found.launchers)
        stored = (each for each in way.holders if not scopes.is_local(other, each))
        if any(last_name(each) == "accelerator" for each in stored):
            found.launchers.extend(_launchers_given_options(other))
        for use in way.uses:
            passed, option = flow.passed_to(other, use), option_call(other, use)
            is_named = "accelerator" in (option_names(option) if option else [key_of(other, use)])
            if is_named and passed and is_launcher(other, passed[0]):
                found.launchers.append(passed[0])
            elif is_named and (not passed or option or last_name(passed[0]) in ("dict", "update", "set_defaults")):
                found.launchers.extend(_launchers_given_options(other))
            elif not option:
                found.other_uses.append(use)
        given = filter(None, (keyword(each, "strategy") for each in found.launchers[known:]))
        sources = (source for each in given for source in flow.sources(other, each.value))
        found.strategies.extend(name for each in sources for name in flow.public_names(other, each))
    return found if found.launchers else None


def _is_filled_by_click(module: Module, parameter: cst.Param) -> bool:
    """click passes every option, so the parameter's own default is never taken."""
    function = module.tree.enclosing(parameter, cst.FunctionDef)
    calls = (each.decorator for each in (function.decorators if function else ()))
    options = (each for each in calls if type(each) is cst.Call and last_name(each) == "option")
    return any(parameter.name.value in option_names(each) for each in options)


def _reads_of_click_option(module: Module, default: cst.BaseExpression) -> list[cst.Name]:
    option = option_call(module, default)
    decorator = option and module.tree.parent(option)
    if not option or type(decorator) is not cst.Decorator or not (function := module.tree.parent(decorator)):
        return []
    bound = (each for name in option_names(option) for each in scopes.bindings_in(module, function, name))
    return [read for each in bound if type(each.node) is cst.Param for read in scopes.reads(module, each.node.name)]


def is_only_for_lightning(module: Module, value: cst.BaseExpression) -> bool:
    """Whether a fixed "cuda" names Lightning's accelerator and no device."""
    if type(module.tree.parent(value)) is cst.IfExp or not (found := accelerator_option(module, value)):
        return False
    return not found.other_uses


def adds_accelerator(project: Project, kind: str) -> bool:
    """Whether the project brings Lightning an accelerator for a device type, its own or a plugin's."""
    name = f"{kind.upper()}Accelerator"
    indexes = (index for _, index in graph.indexes_with(project, name))
    return any(name in (*each.definitions, *each.names, *each.attributes) for each in indexes)


def has_hpu(module: Module) -> bool:
    """Whether the newest Lightning that the project allows knows Gaudi, by itself or through a declared plugin."""
    from accel_lint.project.manifests.reading import in_manifest  # `packaging` is slow to import
    from accel_lint.project.manifests.versions import ceiling

    project, path = module.project, module.source.path
    folders = takewhile(lambda each: each.is_relative_to(project.root), Path(path).parents)
    manifests = (each for folder in folders for each in project.manifests(str(folder)))
    declared = [each for manifest in manifests for each in project.memo(in_manifest, manifest)]
    newest = [ceiling(each.versions) for each in declared if each.name in ("lightning", "pytorch-lightning")]
    last = _LAST_WITH_HPU_PLUGIN if any(each.name == "lightning-habana" for each in declared) else _LAST_WITH_HPU
    return bool(newest) and _FIRST_WITH_HPU <= min(newest) <= last
