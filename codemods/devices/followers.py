"""What has to change with a device that was CUDA or the CPU, once it may be any accelerator."""

import libcst as cst

from accel_lint.facts.conventions import says
from accel_lint.facts.machines import CPU, CUDA, device_types
from accel_lint.facts.tables import table
from accel_lint.project.packages import locate
from accel_lint.python.model import PORTABLE, Holder, Model, Place, Tie
from accel_lint.python.syntax.memo import memoized
from accel_lint.python.syntax.nodes import argument, atoms, elements, is_not, last_name, receiver, shape, string
from accel_lint.rule import NoFixError

from .checks import kinds_served_later
from .origins import cuda_side, is_check, is_probe
from .regions import is_sent_on, kernel_asked_for
from .widening import Widening

_DOUBLE = ("float64", "double", "complex128", "cdouble")


def through_device(model: Model, node: cst.BaseExpression) -> cst.BaseExpression | None:
    parent = model.tree.parent(node)
    if type(parent) is cst.Attribute and parent.attr.value == "type":
        return parent
    if type(parent) is cst.Subscript and parent.value is node and type(parent.slice[0].slice) is cst.Slice:
        return parent  # as in `device[:4] == "cuda"`
    return model.spelling_of(node) or model.through_torch_device(node)


@memoized(())
def uses_of(model: Model, device: cst.BaseExpression) -> list[tuple[Model, cst.BaseExpression]]:
    return [(other, use) for other, found in model.destinations(device, through_device) for use in found.uses]


def follow_tests(widening: Widening, model: Model, device: cst.BaseExpression) -> None:
    """Other accelerators get the waits and the precision that CUDA got, and no demand for CUDA."""
    for part, use in (widening.enter(*each) for each in uses_of(model, device)):
        here = part.rewrite.model
        test, kinds = _comparison(here, use)
        if test is not None and kinds == {"cuda"} and test not in part.opened:
            _follow_precision_switch(part, test)
            for other, found in here.destinations(test, Model.through_logic):  # it may be kept in a flag
                for flag in found.uses:
                    _follow_precision_switch(*widening.enter(other, flag))
            if _becomes_own_option(here, test):
                part.widen_origin(test)
        if test is not None and {"cuda"} < kinds and "cpu" not in kinds:
            _check_list(here, test, kinds)
        for holder in holders_of(here, test) if test else ():
            if test and holder not in part.opened and test not in part.rewrite.done:
                _follow_test(part, holder, test, kinds)


def provide_for_others(widening: Widening, model: Model, device: cst.BaseExpression) -> None:
    """What a device that is not the CPU leads to may need a value that only CUDA sets. No finding shows that."""
    for part, use in (widening.enter(*each) for each in uses_of(model, device)):
        here = part.rewrite.model
        test, kinds = _comparison(here, use)
        if type(test) is cst.Comparison and kinds == {"cpu"} and (holder := holder_of(here, test)):
            for needed in here.prerequisites_of(_off_the_cpu(here, holder, test)):
                part.provide(needed)


def _follow_test(widening: Widening, holder: Holder, test: cst.BaseExpression, kinds: set[str]) -> None:
    model = widening.rewrite.model
    if type(holder) is cst.If and not model.condition(holder.test).if_true.machines:
        return  # the way out for one who asks for CUDA and has none
    if kinds == {"cpu"} and isinstance(test, cst.Comparison) and holder is holder_of(model, test):
        _serve_all_but_cpu(widening, holder, test)
    elif kinds == {"cuda"} and (truth := cuda_side(model, holder)) is not None and type(holder) is not cst.Assert:
        if kinds_served_later(model, test):
            _check_last_else(model, holder)
            return  # a wider test would take the other vendors from their own branches
        if _is_missed(model, holder, truth) or model.leaves_no_branch(holder):
            widening.open(holder)
    elif kinds == {"cuda"} and type(holder) is cst.If:
        _check_list(model, holder.test, kinds)  # as `device == "cpu" or device.startswith("cuda")`


def _check_last_else(model: Model, holder: Holder) -> None:
    """A port opens one that raises, or reports it."""
    if type(holder) is not cst.If or model.settings.port:
        return
    arms = model.arms_of(model.first_of_chain(holder))
    rest = getattr(arms[-2].head, "orelse", None) if len(arms) > 1 else None
    is_left_out = set(model.settings.target) - CPU - {each for arm in arms for each in arm.machines}
    if not is_left_out or type(rest) is not cst.Else:
        return
    if model.exit_of(rest.body) == "refuses":
        raise NoFixError(f"the branches after `{model.tree.code(holder.test)}` would turn other accelerators away")
    if _picks_the_cpu(model, rest):
        raise NoFixError(f"the branches after `{model.tree.code(holder.test)}` would give other accelerators the CPU")


def _picks_the_cpu(model: Model, branch: cst.Else) -> bool:
    steps: list[cst.Assign | cst.Return] = model.tree.descendants(branch, cst.Assign, cst.Return)
    return len(steps) == 1 and (found := model.literal_in(steps[0].value)) is not None and found.kind == "cpu"


def _follow_precision_switch(widening: Widening, test: cst.BaseExpression) -> None:
    """As in `autocast("cuda", enabled=device == "cuda")`."""
    model = widening.rewrite.model
    call = model.tree.enclosing(test, cst.Call)
    enabled = argument(call, None, "enabled") if call and last_name(call) in ("autocast", "GradScaler") else None
    if not call or not enabled or call in widening.opened or not model.tree.contains(enabled, test):
        return
    if model.condition(enabled).if_true.within(CUDA):
        widening.opened.add(call)
        widening.open_test(enabled)
        widening.port([call], proves_machine=False)


def _becomes_own_option(model: Model, test: cst.BaseExpression) -> bool:
    """As `build(use_gpu=device == "cuda")`. The project's switches come to mean any accelerator, seen or not."""
    for use in model.forward(test, Model.through_logic, False).uses if is_check(model, test) else ():
        if passed := model.passed_to(use):
            names = [last_name(read) for _, read in model.received(use)]
            is_own = model.functions_run_by(passed[0]) or model.classes(passed[0].func)
            if says("device-option", *names, *[last_name(passed[1].keyword)] * bool(is_own)):
                return True
    return False


def _comparison(model: Model, use: cst.BaseExpression) -> tuple[cst.BaseExpression | None, set[str]]:
    """The test of a device that `use` is in, and the device types that it names."""
    parent = model.tree.parent(use)
    test = model.tree.parent(parent) if type(parent) is cst.ComparisonTarget else parent
    if type(test) is cst.Comparison:
        sides = [test.left, test.comparisons[0].comparator]
    elif type(parent) is cst.Attribute and parent.attr.value == "startswith" and (test := model.call_of(parent)):
        sides = [each.value for each in test.args]
    else:
        return None, set()
    literals = (model.literal_in(each) for side in sides for each in elements(side) or [side])
    return test, {each.kind for each in literals if each}


def holder_of(model: Model, test: cst.CSTNode) -> Holder | None:
    while type(parent := model.tree.parent(test)) is cst.BooleanOperation or is_not(parent):
        assert parent is not None
        test = parent
    return parent if isinstance(parent, Holder) and parent.test is test else None


def holders_of(model: Model, test: cst.BaseExpression) -> list[Holder]:
    """The file's statements and expressions that go by a test, also where it is kept in a flag."""
    return [holder for use in model.forward(test, Model.through_logic).uses if (holder := holder_of(model, use))]


def _check_list(model: Model, test: cst.BaseExpression, kinds: set[str]) -> None:
    """Data would stay behind on an accelerator that a list of device types lacks. A port adds to the list."""
    served = {machine for kind in kinds for machine in device_types().get(kind, ())}
    if model.settings.port or served.issuperset(set(model.settings.target) - CPU):
        return
    for holder in holders_of(model, test):
        gate = model.gate_at(holder)
        if gate and gate.refuses and "cpu" in map(string, model.tree.descendants(test, cst.SimpleString)):
            raise NoFixError(f"`{model.tree.code(test)}` would turn other accelerators away")
        if gate and model.moves_or_places(gate.region):
            raise NoFixError(f"`{model.tree.code(test)}` would keep other accelerators from moving their data")


def _is_missed(model: Model, holder: Holder, truth: bool) -> bool:
    region = model.region_of(holder, truth)
    if type(holder) is cst.If and (
        model.is_device_ladder(model.first_of_chain(holder)) or model.exit_of(holder.body) == "refuses"
    ):
        return False
    sites = model.sites_in(region)
    if any(site.tie is Tie.KERNEL for site in sites) or kernel_asked_for(model, region):
        return False
    uses = ((site, model.api_use(site.node)) for site in sites if site.tie in PORTABLE)
    if any(
        model.is_placing(site) or (use and (use.entry.role == "amp" or use.name == "synchronize")) for site, use in uses
    ):
        return True
    is_left_behind = model.moves_data(region) and not is_sent_on(model, model.region_of(holder, not truth))
    if is_left_behind and (gate := model.gate_at(holder)) and not gate.obstacle:
        return True
    return model.names_half_precision(region) and all(site.tie in PORTABLE for site in sites)


def _off_the_cpu(model: Model, holder: Holder, test: cst.Comparison) -> list[cst.CSTNode]:
    negated = next(negated for atom, negated in atoms(holder.test) if atom is test)
    return model.region_of(holder, isinstance(test.comparisons[0].operator, cst.NotEqual | cst.NotIn) != negated)


def _serve_all_but_cpu(widening: Widening, holder: Holder, test: cst.Comparison) -> None:
    """What was not the CPU was CUDA, and the code behind the test may rely on that."""
    model = widening.rewrite.model
    region = _off_the_cpu(model, holder, test)
    if kernel := kernel_asked_for(model, region):
        raise NoFixError(f"every device but the CPU gets `{kernel}`, which is for CUDA only")
    sites = [site for site in model.sites_in(region) if "other" in model.local_reach(site.node).machines]
    if sites or any(model.prerequisites_of(region)) or _calls_cuda_code(model, region):
        widening.port(region, proves_machine=False)
    inner = (each for root in region for each in model.tree.descendants(root, cst.If, cst.Assert))
    for demand in (each for each in (holder, *inner) if isinstance(each, Holder)):
        refuses = type(demand) is cst.Assert or (type(demand) is cst.If and model.exit_of(demand.body) == "refuses")
        if refuses and any(is_probe(model, atom) for atom, _ in atoms(demand.test)):
            widening.open_test(demand.test)


def _calls_cuda_code(model: Model, region: list[cst.CSTNode]) -> bool:
    calls = (each for root in region for each in model.tree.descendants(root, cst.Call))
    return any("other" in model.local_reach(each).machines and model.cuda_code_called(each) for each in calls)


def check_own_fallback(model: Model, device: cst.BaseExpression) -> None:
    """Code that turns a missing CUDA into the CPU may set a dtype or a batch size with it, and would no longer run."""
    literal = model.literal_in(device)
    has_index = literal is not None and literal.ordinal == ""
    for other, use in uses_of(model, device):
        test, kinds = _comparison(other, use)
        holder = holder_of(other, test) if test and kinds == {"cuda"} else None
        if type(holder) is not cst.If:
            continue
        if has_index and any(is_probe(other, each) for each in other.tree.descendants(holder, cst.Call)):
            raise NoFixError("the fallback for a missing CUDA would be passed by, and the CPU be given an index")
        if any(negated and is_probe(other, atom) for atom, negated in atoms(holder.test)):
            targets = (each.target for each in other.tree.descendants(holder.body, cst.AssignTarget))
            if len({shape(each) for target in targets for each in elements(target) or [target]}) > 1:
                raise NoFixError("the fallback for a missing CUDA sets more than the device, and would be passed by")


def check_libraries(model: Model, device: cst.BaseExpression, trusts_unknown: bool = False) -> None:
    """A library that is not built on torch may know only "cuda" and "cpu". A port gives the unknown ones a chance."""
    known = table("libraries")
    is_object = type(device) is cst.Call or model.through_torch_device(device) is not None
    for other, use in uses_of(model, device):
        passed = other.passed_to(use)
        if type(other.tree.parent(use)) is cst.DictElement and (taker := _given_a_mapping(other)):
            raise NoFixError(f"the device may be handed to `{taker}`, which may know only CUDA and the CPU")
        if not passed:
            continue
        if other.place_of(use) is Place.TENSOR and (taker := _library_taking_tensors(other)):
            raise NoFixError(f"the data on it may get to `{taker}`, which knows only CUDA and the CPU")
        bases = (each for each in other.libraries_built_by(passed[0]) if each in known["own-runtime"])
        package = other.library_given(passed[0]) or next(bases, None)
        if package and "lightning" in package and last_name(passed[1].keyword) == "accelerator":
            raise NoFixError(f"the device's type is handed to `{package}`, which refuses those that it does not know")
        if not package or "torch" in package or package in known["built-on-torch"]:
            continue
        is_harmless = says("remark", last_name(passed[0])) or last_name(passed[0]) == "to"
        is_trusted = trusts_unknown or model.settings.port or _takes_torch_objects(other, passed[0])
        is_trusted = is_trusted or (is_object and last_name(use) != "type")
        if not is_harmless and (package in known["own-runtime"] or not is_trusted):
            raise NoFixError(f"the device is handed to `{package}`, which may know only CUDA and the CPU")


@memoized()
def _library_taking_tensors(model: Model) -> str | None:
    imported = (each for each in table("libraries")["takes-tensors"] if model.imports_of_package(each))
    return next((each for each in imported if not locate(model.project, model.source.path, each)), None)


@memoized()
def _given_a_mapping(model: Model) -> str | None:
    """A library with a runtime of its own that the file calls with `**options`, which are not followed."""
    runtimes = table("libraries")["own-runtime"]
    calls = model.select(cst.Call, r"\*\*") if model.import_offsets(runtimes) else []
    unpacking = (model.library_given(each) for each in calls if any(given.star == "**" for given in each.args))
    return next((each for each in unpacking if each in runtimes), None)


def _takes_torch_objects(model: Model, call: cst.Call) -> bool:
    given = (source for each in call.args for source in model.sources(each.value))
    return any(
        (model.qualified_name(each) or "").startswith("torch.") and last_name(each) != "device" for each in given
    )


def meets_float64(model: Model, device: cst.BaseExpression) -> bool:
    """Whether a tensor of doubles is made on a device or sent to it, or a function that uses it deals in them."""
    for other, use in uses_of(model, device):
        if not (passed := other.passed_to(use)) or not other.place_of(use):
            continue
        if (function := other.function_of(use)) and _names_doubles(other, function):
            return True
        call, after = passed[0], other.tree.parent(passed[0])
        values = [call, *other.sources(holder)] if (holder := receiver(call)) else [call]
        named = [
            each
            for value in values
            if type(value) is cst.Call
            for each in (value, *(given.value for given in value.args))
        ]
        if any(last_name(each) in _DOUBLE for each in (*named, after)) or other.is_wide(call):
            return True
    return False


def _names_doubles(model: Model, function: cst.CSTNode) -> bool:
    members = model.select(cst.Attribute, *_DOUBLE, scope=function)
    named = (each for each in members if last_name(each) in _DOUBLE)
    return any(not (model.qualified_name(each) or "").startswith("numpy.") for each in named)
