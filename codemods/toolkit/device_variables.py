"""Which variable already holds the device, and where it is too early to ask the driver for one."""

import re
from collections import defaultdict

import libcst as cst

from accel_lint.core.finding import Span
from accel_lint.facts.conventions import says
from accel_lint.facts.tables import table
from accel_lint.project.packages import is_test_path
from accel_lint.project.view import Project
from accel_lint.python.model import ANY_ACCELERATOR, PROBE, Binding, Model, Place
from accel_lint.python.syntax.memo import memoized
from accel_lint.python.syntax.nodes import argument, last_name, string

_GENERIC = re.compile(
    r"accel\.device\(\)"
    r"""|\(?\w+\.accelerator\.current_accelerator\(check_available=True\)or(?:\w+\.device\()?["']cpu["']\)*(?:\.type)?"""
)

_MAY_BE_THE_DEVICE = (r"""cuda["']""", "check_available", r"accel\.device")
_STARTS_PROCESSES = ("fork", "Process", "Pool")
_TAKE_START_METHOD = ("start_processes", "set_start_method", "get_context")


@memoized()
def _candidates(model: Model) -> list[str]:
    assignments: list[cst.Assign | cst.AnnAssign] = model.tree.nodes_at(
        model.offsets_in(model.tree.root, *_MAY_BE_THE_DEVICE), (cst.Assign, cst.AnnAssign)
    )
    targets = (each.targets[0].target if isinstance(each, cst.Assign) else each.target for each in assignments)
    return list(dict.fromkeys(each.value for each in targets if type(each) is cst.Name))


def variable_in_scope(model: Model, at: cst.CSTNode, as_object: bool = False) -> str | None:
    """A variable that provably is the device "cuda" wherever `at` runs on CUDA."""
    for word in _candidates(model):
        found = model.visible(word, at)
        if (picked := _picked_by_statement(model, found, at)) and (not as_object or all(map(_is_object, picked))):
            return word
        if len(found) != 1 or not (value := found[0].value) or model.tree.span(value).end > model.tree.span(at).start:
            continue
        if model.is_set_at(found[0], at) and _is_the_device(model, value, at):
            if (not as_object or _is_object(value)) and keeps_its_value(model, found[0]):
                return word
    return None


def _picked_by_statement(model: Model, found: list[Binding], at: cst.CSTNode) -> list[cst.BaseExpression]:
    """The two values, if a variable is only set by an `if` ahead of `at`: to "cuda" if that is there, else the CPU."""
    head = model.tree.enclosing(found[0].node, cst.If) if len(found) == 2 else None
    if not head or type(head.orelse) is not cst.Else or model.span(head).end > model.span(at).start:
        return []
    block, values = model.tree.parent(head), [each.value for each in found if each.value]
    branches = [model.tree.parent(model.tree.statement(each)) for each in values]
    if branches != [head.body, head.orelse.body] or not block or not model.tree.contains(block, at):
        return []
    if not _is_the_device(model, values[0], at) or model.condition(head.test) not in (PROBE, ANY_ACCELERATOR):
        return []
    reads = (read for each in found if type(each.target) is cst.Name for read in model.reads(each.target))
    if any(model.tree.enclosing(each, cst.Del) for each in reads):
        return []
    return values if model.literal_in(values[1]) and all(keeps_its_value(model, each) for each in found) else []


def keeps_its_value(model: Model, binding: Binding) -> bool:
    """A configurator sets the plain values that it was written for, and knows nothing of a variable that a fix adds."""
    if type(binding.target) is not cst.Name or model.scope_of(binding.target) is not model.tree.root:
        return True
    is_setting = binding.value is not None and not _is_object(binding.value) and model.sets_globals_by_name()
    return not is_setting and not model.is_set_by_others(binding.target)


def _is_object(value: cst.BaseExpression) -> bool:
    """And not a string."""
    if isinstance(value, cst.IfExp | cst.BooleanOperation):
        return _is_object(value.orelse if isinstance(value, cst.IfExp) else value.right)
    return type(value) is cst.Call


def _is_the_device(model: Model, value: cst.BaseExpression, at: cst.CSTNode) -> bool:
    if _GENERIC.fullmatch("".join(model.tree.code(value).split()).replace(",)", ")")):
        return True
    if type(value) is cst.Call and last_name(value) == "device":
        value = argument(value, 0) or value if len(value.args) == 1 else cst.Name("None")
    if type(value) is cst.IfExp and model.is_cuda_or_cpu(value):
        test = model.tree.code(value.test)
        is_flag = type(value.test) is cst.Name and len(model.visible(test, at)) == 1
        is_under_it = is_flag and any(
            truth and model.tree.code(each.test) == test for each, truth in model.tests_around(at)
        )
        if not is_under_it and model.condition(value.test) != PROBE:
            return False
        value = value.body
    literal = model.literal_in(value) if model.tree.parent(value) else None
    has_index = type(value) is cst.Call and len(value.args) > 1
    return literal is not None and literal.kind == "cuda" and literal.ordinal is None and not has_index


def must_not_probe(model: Model, node: cst.CSTNode) -> bool:
    """Whether `node` runs as a library is imported, where a new device call would be a side effect."""
    if model.function_of(node) is not None:
        return False
    # In a true package, a module that nothing is seen to import may be loaded by a computed name.
    if not model.is_script() and not (model.may_be_run() and model.program_folder()):
        return True
    is_for_main = any(truth and model.is_main_test(each.test) for each, truth in model.tests_around(node))
    return model.is_in_package and not is_for_main and model.has_importers()


def is_too_early_to_probe(model: Model, node: cst.CSTNode) -> bool:
    """Asking the driver for a device fixes which ones are visible, and keeps a forked child from using them.

    Options that a job is submitted with are read on one machine, and used on another.
    """
    is_option = isinstance(node, cst.BaseExpression) and model.option_call(node)
    is_setting = type(holder := model.scope_of(node)) is cst.ClassDef and says("settings", holder.name.value)
    if (is_option or is_setting) and _may_be_submitted(model):
        return True
    if _makes_object_for_fork(model, node):
        return True
    if any(not is_top_level or span > model.span(node) for span, is_top_level in needs_fresh_driver(model)):
        return True
    return not model.is_of_library(model.project, model.source.path) and _is_called_too_early(model, node)


@memoized(False)
def _is_called_too_early(model: Model, node: cst.CSTNode) -> bool:
    """Whether its function is called before the devices are chosen: further up in a caller, or during an import."""
    function = model.function_of(node)
    if type(function) is not cst.FunctionDef:
        return False
    for other, call, _ in model.uses_of(function, only_calls=True):
        caller = other.function_of(call)
        after = other.span(call).end, other.span(caller or other.tree.root).end
        if any(after[0] <= span.start < after[1] for span, _ in needs_fresh_driver(other)):
            return True
        is_on_import = other.runs_on_load(call) and other.has_importers()
        program = filter(None, map(other.open, other.files_of_program() if is_on_import else ()))
        if any(map(needs_fresh_driver, program)) or _is_called_too_early(other, call):
            return True
    return False


def _makes_object_for_fork(model: Model, node: cst.CSTNode) -> bool:
    """Whether `node` is in the constructor of an object whose method some file runs in a new process."""
    method = model.function_of(node)
    if type(method) is not cst.FunctionDef or method.name.value != "__init__":
        return False
    holder = model.tree.enclosing(method, cst.ClassDef)
    return holder is not None and (model.source.path, holder.name.value) in model.project.memo(_classes_of_targets)


def _classes_of_targets(project: Project) -> set[tuple[str, str]]:
    paths = (each for each in project.files_with("Process", "target") if not is_test_path(project, each))
    found = set[tuple[str, str]]()
    for model in Model.surveyed(project, paths):
        for call in (each for each in model.select(cst.Call, r"Process\b") if last_name(each) == "Process"):
            target = argument(call, None, "target")
            if type(target) is cst.Attribute and "spawn" not in model.public_names(call.func):
                found.update((other.source.path, each.name.value) for other, each in model.instance_of(target.value))
    return found


def _may_be_submitted(model: Model) -> bool:
    if any(Model.project_imports(model.project, each) for each in table("libraries")["submits-jobs"]):
        return True
    return model.source.path in model.project.memo(_near_ray_jobs)


def _near_ray_jobs(project: Project) -> set[str]:
    """Ray also runs work on one machine, so it counts only near the files that ask it for GPUs."""
    paths, near = (
        (each for each in project.files_with("ray", "num_gpus") if not is_test_path(project, each)),
        set[str](),
    )
    for model in Model.surveyed(project, paths):
        calls = model.select(cst.Call, "num_gpus")
        if any(model.callee(each).startswith("ray.") and last_name(each) != "init" for each in calls):
            near |= model.loaded_with(model.source.path).files
            near.update(importer for importer, _ in model.importers_of(model.source.path))
    return near


def starts_driver_anyway(model: Model, device: cst.BaseExpression) -> bool:
    """Whether a function puts data on a device of its own before it ends, and nothing forks meanwhile."""
    found = model.forward(device, Model.through_torch_device)
    owner = model.function_of(found.holders[0] if found.holders else device)
    if type(owner) is not cst.FunctionDef or found.escapes or _needs_fresh_driver_in(model, owner):
        return False
    is_own = all(model.is_local(each) or type(model.tree.parent(each)) is cst.Param for each in found.holders)
    is_default = type(model.tree.parent(model.through_torch_device(device) or device)) is cst.Param
    moves = (each for each in found.uses if model.place_of(each) is Place.TENSOR)
    # A caller that leaves the default has asked for the device.
    return is_own and any(is_default or not any(model.tests_around(each)) for each in moves)


def _needs_fresh_driver_in(model: Model, function: cst.FunctionDef) -> bool:
    """Or in what it calls in this file."""
    reached = [function]
    for each in reached:
        start, end = model.span(each)
        if any(start <= span.start < end for span, _ in needs_fresh_driver(model)):
            return True
        called = (found for call in model.tree.descendants(each, cst.Call) for found in model.functions_run_by(call))
        reached += dict.fromkeys(other for owner, other in called if owner is model and other not in reached)
    return False


def _forks_in(model: Model) -> list[cst.Call]:
    """The calls that are told to start processes by forking."""
    names = (each for each in model.select(cst.SimpleString, "fork") if string(each) == "fork")
    passed = (model.passed_to(use) for each in names for use in model.forward(each).uses)
    return [each[0] for each in passed if each and last_name(each[0]) in _TAKE_START_METHOD]


def _device_choices_in(model: Model) -> list[cst.SimpleString]:
    """The names of the variables by which the file sets the visible devices."""
    found = []
    for name in model.select(cst.SimpleString, "_VISIBLE_DEVICES"):
        passed, entry = model.passed_to(name), model.tree.enclosing(name, cst.Subscript)
        is_set = (
            last_name(passed[0]) in ("setdefault", "putenv")
            if passed
            else entry and type(model.tree.parent(entry)) is cst.AssignTarget and last_name(entry.value) == "environ"
        )
        found += [name] if is_set and name.raw_value.endswith("_VISIBLE_DEVICES") else []
    return found


def _functions_for_fresh_driver(project: Project) -> dict[str, set[tuple[str, Span]]]:
    """The places of those that fork or choose the visible devices, by the name that they are called by."""
    paths = sorted({*project.files_with("fork"), *project.files_with("CUDA_VISIBLE_DEVICES")})
    found = defaultdict[str, set[tuple[str, Span]]](set)
    for model in Model.surveyed(project, (each for each in paths if not is_test_path(project, each))):
        for each in (*_forks_in(model), *_device_choices_in(model)):
            if function := model.tree.enclosing(each, cst.FunctionDef):
                owner = model.tree.enclosing(function, cst.ClassDef) if function.name.value == "__init__" else None
                found[(owner or function).name.value].add((model.source.path, model.span(function)))
    return found


@memoized()
def needs_fresh_driver(model: Model) -> list[tuple[Span, bool]]:
    """Where the file forks or chooses the visible devices, and whether that runs in the order of the file."""
    found: list[cst.CSTNode] = [
        each for each in model.select(cst.Call, *_STARTS_PROCESSES) if last_name(each) in _STARTS_PROCESSES
    ]
    found += (*_forks_in(model), *_device_choices_in(model))
    for word, defined in model.project.memo(_functions_for_fresh_driver).items():
        for call in (each for each in model.select(cst.Call, rf"{word}\b") if last_name(each) == word):
            run = {(owner.source.path, owner.span(function)) for owner, function in model.functions_run_by(call)}
            found += [call] if run & defined else []
    places = [(model.span(each), model.tree.parent(model.tree.statement(each)) is model.tree.root) for each in found]
    bases = (base.value for each in model.select(cst.ClassDef, "Process") for base in each.bases)
    places += ((model.span(each), False) for each in bases if last_name(each) == "Process")
    for magic in model.magics():
        if magic.sets_variable and magic.variable and magic.variable.text.endswith("_VISIBLE_DEVICES"):
            places.append((magic.span, not model.outline.indent_at(magic.span.start)))
    return places
