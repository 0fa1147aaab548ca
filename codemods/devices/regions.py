"""What the code behind a test for CUDA holds, as far as that decides how the test is widened."""

from collections.abc import Iterator
from typing import cast

import libcst as cst

from accel_lint.facts.machines import CUDA
from accel_lint.facts.tables import table
from accel_lint.python.model import (
    IMPORT_ERRORS,
    PORTABLE,
    PROBE,
    ApiUse,
    Holder,
    ImportStatement,
    Model,
    Place,
    Site,
    Tie,
    vendor_packages,
)
from accel_lint.python.syntax.nodes import STRINGS, argument, atoms, is_constant, is_not, last_name, receiver, string
from accel_lint.rule import NoFixError

from ..runtime.runtime_calls import kinds_lacking
from ..toolkit.device_literals import parser_of_cudas_name
from .origins import is_check, is_probe

_OF_LISTS = (cst.Element, cst.List, cst.Tuple, cst.Set, cst.BaseComp)
_VISIBLE = "CUDA_VISIBLE_DEVICES"
_TAKE_A_NAME = ("startswith", "hasattr", "getattr", "get", "replace", "split", "find")


def loose_literals(model: Model, region: list[cst.CSTNode]) -> Iterator[Site]:
    """Behind a test for CUDA, a "cuda" or "nccl" that is kept or handed on counts, even if its use cannot be seen."""
    for node in (each for root in region for each in model.tree.descendants(root, *STRINGS)):
        if string(node) == "nccl" and isinstance(model.tree.parent(node), cst.Assign | cst.Return | cst.IfExp):
            yield Site(Tie.BACKEND, node)
        literal = model.device_literal(node)
        if not literal or literal.kind != "cuda":
            continue
        parent, passed = model.tree.parent(literal.whole), model.passed_to(literal.whole)
        is_listed = isinstance(parent, _OF_LISTS)
        while parent and is_listed and isinstance(parent, (*_OF_LISTS, cst.BooleanOperation, cst.BinaryOperation)):
            parent = model.tree.parent(parent)
        is_kept = isinstance(parent, cst.Assign | cst.AnnAssign | cst.AugAssign | cst.Return | cst.IfExp)
        if is_listed and type(parent) is cst.Arg and literal.ordinal is not None:  # a plain name may be a choice
            passed = model.passed_to(parent.value)
        if is_kept or (passed and last_name(passed[0]) not in _TAKE_A_NAME):
            yield Site(Tie.LITERAL, literal.node)


def picked_code(model: Model, holder: Holder, truth: bool) -> Iterator[tuple[Model, cst.FunctionDef | cst.ClassDef]]:
    """The classes and functions that move data which a test picks for CUDA, and their bases. All are to be ported."""
    region = model.region_of(holder, truth)
    if not model.picks_mover(region, model.region_of(holder, not truth)):
        return
    for owner, picked in model.definitions_named_in(region):
        family = [(owner, picked), *(Model.ancestors(owner, picked) if type(picked) is cst.ClassDef else ())]
        refusal = f"`{picked.name.value}` is picked by a test for CUDA, and"
        if any(Model.is_cudas_own_code(*each) for each in family):
            raise NoFixError(f"{refusal} is CUDA's own code")
        asked = (other.passed_to(node) for other, node, _ in Model.uses_of(owner, picked))
        if not model.settings.port and any(each and last_name(each[0]) == "isinstance" for each in asked):
            raise NoFixError(f"{refusal} other code asks for it")
        yield from ((cast(Model, other), each) for other, each in family)


def check_templates(model: Model, region: list[cst.CSTNode]) -> None:
    for node in (each for root in region for each in model.tree.descendants(root, *STRINGS)):
        if model.is_device_template(node):
            raise NoFixError(f"`{model.tree.code(node)}` behind the same test would still name CUDA")
    if parser := parser_of_cudas_name(model, region):
        raise NoFixError(f"`{last_name(parser)}` behind the same test takes a device apart by the name of CUDA")


def check_runtimes(model: Model, region: list[cst.CSTNode]) -> None:
    """A library with a runtime of its own is told "cuda" behind the test, and knows no other accelerator."""
    for site in loose_literals(model, region):
        passed = model.passed_to(site.node)
        if passed and (package := model.library_given(passed[0])) in table("libraries")["own-runtime"]:
            raise NoFixError(f"`{package}` is given CUDA's name behind the same test, and may know no other")


def check_demands_of_variable(model: Model, region: list[cst.CSTNode]) -> None:
    """Code that fails unless `CUDA_VISIBLE_DEVICES` is set would stop machines on which nobody sets it."""
    names = (each for root in region for each in model.select(cst.SimpleString, _VISIBLE, scope=root))
    for name in (each for each in names if string(each) == _VISIBLE):
        item = model.tree.enclosing(name, cst.Subscript)
        is_looked_up = item and model.qualified_name(item.value) == "os.environ"
        is_asked_first = any(_VISIBLE in model.public_names(each.test) for each, _ in model.tests_around(name))
        if (is_looked_up or model.tree.enclosing(name, cst.Assert)) and not is_asked_first:
            if not model.handler_for(name, frozenset({"KeyError"})) and not _sets_visible_devices(model):
                raise NoFixError(f"the code behind the test fails unless `{_VISIBLE}` is set")


def _sets_visible_devices(model: Model) -> bool:
    return any(_VISIBLE in model.public_names(each) for each in model.changes_in(model.tree.root))


def check_rest_of_test(model: Model, test: cst.BaseExpression) -> None:
    """A question about cuDNN beside a widened test would go on keeping the others out."""
    whole = test
    while type(parent := model.tree.parent(whole)) is cst.BooleanOperation or is_not(parent):
        whole = cast(cst.BaseExpression, parent)
    if kernel := kernel_asked_for(model, [whole]):
        raise NoFixError(f"the same test asks for `{kernel}`, which is for CUDA only")
    for call in model.tree.descendants(whole, cst.Call):
        if model.callee(call).startswith("torch.backends.cudnn."):
            raise NoFixError(f"`{model.tree.code(call)}` in the same test would still keep other accelerators out")


def kernel_asked_for(model: Model, region: list[cst.CSTNode]) -> str | None:
    return next((text for text, _ in model.kernels_named(region)), None)


def _packages_imported(model: Model, region: list[cst.CSTNode]) -> Iterator[tuple[str, cst.CSTNode]]:
    known = vendor_packages(model.settings)
    for root in region:
        statements: list[ImportStatement] = model.tree.descendants(root, cst.Import, cst.ImportFrom)
        for each in (each for each in statements if not model.handler_for(each, IMPORT_ERRORS)):
            yield from ((name, each) for name in model.packages_of(each) if name in known and known[name] <= CUDA)


def _gpu_options(model: Model, region: list[cst.CSTNode]) -> Iterator[tuple[str, cst.CSTNode]]:
    """As CatBoost's `task_type="GPU"`. To a library with a runtime of its own that is NVIDIA's."""
    for node in (each for root in region for each in model.tree.descendants(root, cst.SimpleString)):
        holder = model.tree.parent(node)
        is_item = type(holder) is cst.Assign and type(holder.targets[0].target) is cst.Subscript
        is_named = is_item or type(holder) is cst.DictElement or (type(holder) is cst.Arg and holder.keyword)
        if is_named and string(node) in table("libraries")["own-names-for-gpu"]:
            yield model.tree.code(node), node


def check_flags(model: Model, region: list[cst.CSTNode]) -> None:
    """A flag that is set behind a widened test lets other accelerators into all that asks it."""
    settings = (each for root in region for each in model.tree.descendants(root, cst.Assign))
    for value in (each.value for each in settings if is_constant(each.value, "True")):
        for other, found in model.destinations(value):
            for holder in (each for use in found.uses if type(each := other.tree.parent(use)) is cst.If):
                calls = other.tree.descendants(holder.body, cst.Call)
                if name := next(filter(None, map(other.cuda_code_called, calls)), None):
                    raise NoFixError(f"a flag that is set behind the test leads to `{name}`, which is CUDA's own code")


def check_types_handed_on(model: Model, region: list[cst.CSTNode]) -> None:
    """A tensor type of CUDA's that was put in a variable before the test, and is first used behind it."""
    given = (each.value for root in region for each in model.tree.descendants(root, cst.Arg))
    for name in (each for each in given if type(each) is cst.Name):
        made = [each for each in model.sources(name) if not any(model.tree.contains(root, each) for root in region)]
        uses = [model.api_use(each) if isinstance(each, cst.BaseExpression) else None for each in made]
        if uses and all(each and each.entry.role == "tensor-type" for each in uses):
            raise NoFixError(f"`{name.value}` behind the same test holds one of CUDA's tensor types")


def wrappers_in(model: Model, region: list[cst.CSTNode]) -> Iterator[cst.Call]:
    """The calls of `DataParallel`, which scatters only between CUDA devices."""
    calls = (each for root in region for each in model.tree.descendants(root, cst.Call))
    named = ((each, model.callee(each)) for each in calls if last_name(each) == "DataParallel")
    return (each for each, name in named if name.startswith("torch.nn."))


def library_chosen(model: Model, region: list[cst.CSTNode]) -> str | None:
    """A package or a library's kernel that is CUDA's, and that the code picks with no further test."""
    for name, node in (*_packages_imported(model, region), *model.kernels_named(region), *_gpu_options(model, region)):
        if not any(model.tree.contains(root, holder) for holder, _ in model.tests_around(node) for root in region):
            return name
    return None


def tests_picking_template(model: Model, region: list[cst.CSTNode]) -> Iterator[cst.If]:
    """The probes that choose the text into which some code formats a figure. The others' text has no field for it."""
    calls = (each for root in region for each in model.tree.descendants(root, cst.Call) if last_name(each) == "format")
    for text in (each for call in calls if type(each := receiver(call)) is cst.Name):
        for holder in filter(None, (model.tree.enclosing(each.node, cst.If) for each in model.reaching(text))):
            assigned = [each.target for each in model.tree.descendants(holder.body, cst.AssignTarget)]
            is_alone = [*map(last_name, assigned)] == [text.value] and len(model.tree.body(holder.body)) == 1
            if is_alone and model.condition(holder.test) == PROBE and not model.sites_in([holder.body]):
                yield holder
        yield from _tests_adding_field(model, text)


def _tests_adding_field(model: Model, text: cst.Name) -> Iterator[cst.If]:
    """As `if torch.cuda.is_available(): parts.append("{memory}")`, ahead of `text = " ".join(parts)`."""
    joins = (each for each in model.sources(text) if type(each) is cst.Call and last_name(each) == "join")
    made = (source for each in joins if (parts := argument(each, 0)) for source in model.sources(parts))
    for use in (use for each in made if type(each) is cst.List for use in model.forward(each).uses):
        holder = model.tree.enclosing(use, cst.If) if last_name(model.tree.parent(use)) == "append" else None
        if holder and not holder.orelse and len(model.tree.body(holder.body)) == 1:
            yield from [holder] * (model.condition(holder.test) == PROBE and not model.sites_in([holder.body]))


def guards_an_operand(model: Model, flag: cst.BaseExpression) -> bool:
    """As in `is_fast = flag and get_device_capability() > (8, 0)`, where there is no statement's test to follow."""
    whole: cst.CSTNode = flag
    later: list[cst.CSTNode] = []
    while type(parent := model.tree.parent(whole)) is cst.BooleanOperation and type(parent.operator) is cst.And:
        later += [parent.right] * (parent.left is whole)
        whole = parent
    is_test = isinstance(parent, Holder) and parent.test is whole
    return not is_test and any(site.tie not in PORTABLE for site in model.sites_in(later))


def relies_on_flag_for_cuda(model: Model, holder: Holder, truth: bool) -> bool:
    """Whether the rest of a test asks CUDA itself, or only compares an option with "cuda" in front of CUDA's code."""
    tests = [atom for atom, _ in atoms(holder.test)]
    if any(site.tie not in PORTABLE for site in model.sites_in([holder.test])):
        return not any(is_check(model, each) or is_probe(model, each) for each in tests)
    is_wish = any(model.compared_with_cuda(each) and not is_check(model, each) for each in tests)
    return is_wish and bool(model.sites_in(model.region_of(holder, truth)))


def only_probes(model: Model, holder: Holder) -> bool:
    return any(side.is_probed for side in model.condition(holder.test))


def has_to_follow(model: Model, holder: Holder, region: list[cst.CSTNode]) -> bool:
    """Whether code can run on any accelerator, or else deals with data that is now there."""
    ties = {site.tie for site in model.sites_in(region)}
    if not ties & PORTABLE and library_chosen(model, region):
        return False
    if model.settings.port:
        return bool(ties <= PORTABLE or model.gate_at(holder)) and not model.obstacle_in(region)
    if ties <= PORTABLE:
        return True
    return bool(ties & PORTABLE) and (Tie.MOVE in ties or Tie.LITERAL in ties or model.moves_data(region))


def kinds_failing_in(model: Model, region: list[cst.CSTNode], is_served: bool = False) -> tuple[str, ...]:
    """The accelerators that ran by going round some code, and lack a call in it.

    Where data is placed all follow, unless the way round `is_served` with a move of its own.
    """
    sites = model.sites_in(region)
    uses = (use for site in sites if (use := model.api_use(site.node)))
    # An earlier pass may have respelt a call, and left its test to this one.
    members = (each for root in region for each in model.tree.descendants(root, cst.Attribute))
    generic = (ApiUse(each, "cuda", name, None) for each in members if (name := model.generic_member(each)))
    found = sorted({kind for use in (*uses, *generic) for kind in kinds_lacking(model, use)})
    if pins_failing_in(model, region):
        found = sorted({*found, "mps"})
    given = (each.value for root in region for each in model.tree.descendants(root, cst.Arg))
    placing = (each for each in sites if found != ["mps"] or last_name(each.node) != "set_device")  # it has one device
    places = found and (any(map(model.is_placing, placing)) or Place.TENSOR in map(model.place_of, given))
    return () if places and not is_served else tuple(found)


def kind_listed_beside(model: Model, loop: cst.CompFor) -> str | None:
    """Another vendor's device type that the function of a comprehension puts in a list, or appends to one."""
    function = model.function_of(loop)
    for node in model.tree.descendants(function, cst.SimpleString) if function else ():
        parent, found = model.tree.parent(node), model.device_literal(node)
        is_item = type(parent) is cst.Element and type(model.tree.parent(parent)) is cst.List
        is_added = is_item or last_name((model.passed_to(node) or [None])[0]) == "append"
        if found and found.kind not in ("cuda", "cpu") and is_added and not model.tree.enclosing(node, cst.Comparison):
            return found.kind
    return None


def is_sent_on(model: Model, region: list[cst.CSTNode]) -> bool:
    """Whether code moves data to a device that it does not spell out."""
    given = (each.value for root in region for each in model.tree.descendants(root, cst.Arg))
    return any(model.place_of(each) is Place.TENSOR and not model.literal_in(each) for each in given)


def pins_failing_in(model: Model, region: list[cst.CSTNode]) -> list[cst.Call]:
    """`x.pin_memory()` raises on MPS: pytorch/pytorch#86060."""
    calls = (each for root in region for each in model.tree.descendants(root, cst.Call))
    pins = (each for each in calls if last_name(each) == "pin_memory" and receiver(each) and not each.args)
    return [*pins] if "mps" in model.settings.target else []


def is_switch_for_pins(model: Model, probe: cst.BaseExpression) -> bool:
    """As the default of a `pin_memory` option, behind which the project pins by itself."""
    flags = model.destinations(probe, Model.through_logic) if model.decides_a_generic_setting(probe) else ()
    tests = ((other, other.tree.parent(use)) for other, found in flags for use in found.uses)
    optional = ((other, each) for other, each in tests if isinstance(each, cst.If | cst.IfExp))
    return any(pins_failing_in(other, [each.body]) for other, each in optional if not only_probes(other, each))


def has_generic_amp(model: Model, region: list[cst.CSTNode]) -> bool:
    """Whether code turns on mixed precision for a device type that it does not spell out, and no fix will."""
    given = (each.value for root in region for each in model.tree.descendants(root, cst.Arg))
    return any(last_name(each) == "type" and model.place_of(each) is Place.AMP for each in given)


def kinds_not_recording(model: Model, check: cst.BaseExpression) -> tuple[str, ...]:
    """MPS, if all that a check of a tensor leads to is `record_stream`, which it lacks and does not need."""
    holder = model.tree.enclosing(check, cst.If)
    calls = model.tree.descendants(holder.body, cst.Call) if holder and model.tree.contains(holder.test, check) else []
    outermost = {last_name(each) for each in calls if not model.tree.enclosing(each, cst.Call)}
    return ("mps",) if outermost == {"record_stream"} else ()


def is_housekeeping(model: Model, root: cst.CSTNode) -> bool:
    """Whether code only waits, seeds or frees memory, so that running it elsewhere moves nothing."""
    if type(root) is cst.Else or model.tree.descendants(root, cst.Assign, cst.Return, cst.AugAssign, cst.Raise):
        return False
    for call in model.tree.descendants(root, cst.Call):
        use = model.api_use(call.func)
        is_quiet = use and (use.entry.idle or use.entry.allocator or (use.name == "synchronize" and not call.args))
        if not is_quiet and last_name(call) not in ("collect", "is_available"):
            return False
    return True
