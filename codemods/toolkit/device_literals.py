"""Rewrite "cuda". A string stays a string, unless torch takes it as a device at once."""

from collections.abc import Iterator

import libcst as cst

from accel_lint.facts.machines import device_types
from accel_lint.python.model import DeviceLiteral, Model, Place
from accel_lint.python.syntax.nodes import argument, elements, is_constant, last_name, receiver, string
from accel_lint.rule import NoFixError

from . import copies, defaults, layout
from .device_expression import device_argument, device_object, device_string
from .device_functions import does_without_module
from .device_variables import is_too_early_to_probe, must_not_probe, starts_driver_anyway
from .own_movers import is_given_to_own_mover
from .rewrite import Rewrite

_WITHOUT_PYTHON_35 = (1, 6)
_PARSES = ("split", "rsplit", "partition", "rpartition", "removeprefix", "replace")


def computed_index(model: Model, literal: DeviceLiteral) -> cst.BaseExpression | None:
    """The `i` of `f"cuda:{i}"` and its like."""
    whole = literal.whole
    if type(whole) is cst.FormattedString and type(field := whole.parts[-1]) is cst.FormattedStringExpression:
        return field.expression
    if type(whole) is cst.Call and len(whole.args) == 1:
        return _without_str(whole.args[0].value)
    return _without_str(whole.right) if type(whole) is cst.BinaryOperation else None


def _without_str(index: cst.BaseExpression) -> cst.BaseExpression:
    if type(index) is cst.Call and last_name(index) == "str" and len(index.args) == 1:
        return index.args[0].value
    return index


def is_given_no_index(model: Model, rank: cst.BaseExpression) -> bool:
    """Whether a value that is named like an index can be seen to be a string or a device at times."""
    return any(
        isinstance(origin, cst.BaseString)
        or last_name(origin) in ("device", "getenv", "str")
        or (isinstance(origin, cst.Call | cst.Subscript) and _is_from_outside(other, origin))
        or (type(origin) is cst.Call and last_name(origin) == "add_argument" and not argument(origin, None, "type"))
        for other, origin in model.origins(rank)
    )


def _is_from_outside(model: Model, value: cst.Call | cst.Subscript) -> bool:
    holder = value.value if type(value) is cst.Subscript else receiver(cst.ensure_type(value, cst.Call))
    return holder is not None and model.qualified_name(holder) in ("os.environ", "sys.argv")


def index_code(rewrite: Rewrite, literal: DeviceLiteral) -> str | None:
    """The literal's index as an integer expression, where it is known to be one."""
    index = computed_index(rewrite.model, literal)
    if index is not None and rewrite.model.is_integer(index) and not is_given_no_index(rewrite.model, index):
        return rewrite.code(index)
    return literal.ordinal or None


def _with_type(rewrite: Rewrite, literal: DeviceLiteral, kind: str) -> None:
    """Put `kind` in place of "cuda", and keep the index as it is."""
    node, code = literal.node, rewrite.model.tree.code(literal.node)

    def joined(text: str) -> str:
        return layout.fitted(rewrite.model, node, f"{kind} + {text.replace('cuda', '', 1)}", "comparison")

    if literal.ordinal is None:
        rewrite.replace(node, kind)
    elif set(kind) & set("\"'") or _may_lack_formatted_strings(rewrite.model):  # before 3.12, none holds its own quotes
        rewrite.transform(node, joined)
    elif type(node) is cst.FormattedString:
        rewrite.transform(node, lambda text: text.replace("cuda", f"{{{kind}}}", 1))
    elif literal.ordinal:
        rewrite.replace(node, "f" + code.lstrip("rRuU").replace("cuda", f"{{{kind}}}", 1))
    elif (index := computed_index(rewrite.model, literal)) and not set(rewrite.code(index)) & set("\"'\\\n:!{,"):
        rewrite.replace(literal.whole, f"f{code[-1]}{{{kind}}}:{{{rewrite.code(index)}}}{code[-1]}")
    else:
        rewrite.replace(node, joined(code))


def _may_lack_formatted_strings(model: Model) -> bool:
    """Whether the file has none, and stays on a torch that Python 3.5 runs."""
    if model.usable_torch >= _WITHOUT_PYTHON_35:
        return False
    return not model.select(cst.FormattedString, r"""[fF][rR]?["']""")


def rewrite_literal(rewrite: Rewrite, literal: DeviceLiteral) -> None:
    if literal.node not in rewrite.done:
        rewrite.done.add(literal.node)
        widen_annotation(rewrite, literal.node, "cuda")
        _check_parsers(rewrite.model, literal)
        _check_expectation(rewrite.model, literal)
        _replace_literal(rewrite, literal)
        _map_saved_locations(rewrite, literal)
        _finish_copies(rewrite, literal)


def widen_annotation(rewrite: Rewrite, value: cst.CSTNode, name: str) -> None:
    """As `Literal["cpu", "cuda"]`, to which type checkers, pydantic and some option parsers hold a value."""
    model = rewrite.model
    annotation = getattr(model.tree.enclosing(value, cst.AnnAssign, cst.Param), "annotation", None)
    for listed in model.tree.descendants(annotation, cst.Subscript) if annotation else ():
        has_name = name in map(string, model.tree.descendants(listed, cst.SimpleString))
        if last_name(listed.value) == "Literal" and has_name and listed not in rewrite.done:
            rewrite.done.add(listed)
            rewrite.unsafe()
            rewrite.replace(listed, rewrite.written("str", listed))


def _check_parsers(model: Model, literal: DeviceLiteral) -> None:
    """As `name.replace("cuda:", "")`, which would leave another device's name whole."""
    if model.place_of(literal.whole) in (Place.TENSOR, Place.SELECTOR):
        return
    for other, found in model.destinations(literal.whole, Model.spelling_of):
        for use in found.uses:
            # What goes into a list is not followed, and may come out anywhere in the function.
            is_listed = type(other.tree.parent(use)) is cst.Element
            call = None if literal.ordinal is None else other.tree.enclosing(use, cst.Call)
            around = other.function_of(use) if is_listed else call
            parser = parser_of_cudas_name(other, [around]) if around else None
            if parser and argument(parser, 0) not in found.uses:
                raise NoFixError(f"`{last_name(parser)}` takes it apart by the name of CUDA")


def parser_of_cudas_name(model: Model, code: list[cst.CSTNode]) -> cst.Call | None:
    calls = (each for root in code for each in model.tree.descendants(root, cst.Call))
    naming = (each for each in calls if "cuda" in (string(argument(each, 0)) or ""))
    return next((each for each in naming if last_name(each) in _PARSES or model.callee(each).startswith("re.")), None)


def _check_expectation(model: Model, literal: DeviceLiteral) -> None:
    """As `assert describe(device="cuda") == "cuda"`."""
    test = model.tree.enclosing(literal.node, cst.Comparison)
    if test and model.tree.contains(test.left, literal.node) and model.tree.enclosing(test, cst.Assert):
        expected = map(model.device_literal, model.tree.descendants(test.comparisons[0], cst.SimpleString))
        if any(each and each.kind == "cuda" and not model.place_of(each.whole) for each in expected):
            raise NoFixError("the assertion expects CUDA's name back")
    passed, function = model.passed_to(literal.whole), model.function_of(literal.node)
    if passed and function and (field := last_name(passed[1].keyword)) and model.classes(passed[0].func):
        for read in model.attributes_named(field, function):
            taker = model.tree.enclosing(read, cst.Assert, cst.Call)
            is_expected = type(taker) is cst.Assert or last_name(taker) == "assertEqual"
            texts = model.tree.descendants(taker, cst.SimpleString) if taker and is_expected else []
            if string(literal.node) in map(string, texts) and type(model.tree.parent(read)) is not cst.Attribute:
                raise NoFixError("an assertion expects CUDA's name back")


def _finish_copies(rewrite: Rewrite, literal: DeviceLiteral) -> None:
    model = rewrite.model
    if model.mentions("non_blocking"):
        if passed := model.passed_to(model.through_torch_device(literal.whole) or literal.whole):
            copies.finish_move(rewrite, passed[0], is_spelt=True)
        uses = model.forward(literal.whole, Model.through_torch_device).uses
        copies.follow_device(rewrite, ((model, each) for each in uses))


def _map_saved_locations(rewrite: Rewrite, literal: DeviceLiteral) -> None:
    """`map_location={"cuda:0": own}` has to cover what the program now saves, or all ranks load on one device."""
    model = rewrite.model
    for use in model.forward(literal.whole).uses if Place.LOAD in model.places_reached(literal.whole) else ():
        entry = model.tree.parent(use)
        key = model.literal_in(entry.key) if type(entry) is cst.DictElement and entry.value is use else None
        if not key or key.kind != "cuda" or use in rewrite.opened or _has_computed_key(model, use):
            continue
        if index := index_code(rewrite, key):
            rewrite.opened.add(use)
            saved = device_string(rewrite, use, index)
            rewrite.transform(use, lambda text, saved=saved: f"{text}, {saved}: {text}", True)  # type: ignore[misc]


def _has_computed_key(model: Model, value: cst.BaseExpression) -> bool:
    mapping = model.tree.enclosing(value, cst.Dict)
    return not mapping or not all(
        type(each) is cst.DictElement and model.literal_in(each.key) for each in mapping.elements
    )


def _replace_literal(rewrite: Rewrite, literal: DeviceLiteral) -> None:
    model, whole = rewrite.model, literal.whole
    place, places = model.place_of(whole), model.places_reached(whole)
    wrapper = model.through_torch_device(whole)
    value = wrapper if place is Place.DEVICE and wrapper else whole
    _judge_safety(rewrite, wrapper or whole)
    if Place.AMP in places and rewrite.has("amp-type") and rewrite.api != "shim":
        rewrite.unsafe()  # a layer's device type may be "cpu", where autocast then takes effect
    if option := model.option_call(whole):
        _rewrite_choices(rewrite, option)
    index, is_fixed = index_code(rewrite, literal), literal.ordinal != ""
    # Autocast for "cpu" would change results where "cuda" was ignored, and so would a value that is only compared.
    was_ignored = Place.AMP in places and not (model.settings.port and _always_takes_data(model, whole))
    keeps_cuda = was_ignored or _lacks_cpu(option) or _is_compared(model, wrapper or whole)
    if place not in (Place.TENSOR, Place.SELECTOR) and is_too_early_to_probe(model, whole):
        keeps_cuda = keeps_cuda or not starts_driver_anyway(model, whole)
    is_parsed = literal.ordinal is not None and not wrapper and _is_taken_apart(model, whole)
    is_one_side = not wrapper and model.place_of(_choice_around(model, whole)) is Place.DEVICE  # of `a if c else b`
    keeps_cuda |= is_parsed and Place.LOAD in places  # `torch.load` refuses "cpu:0"

    def built_type(at: cst.CSTNode) -> str:
        return rewrite.spell("amp-type", at) if Place.AMP in places else rewrite.spell_built_type(at)

    def spell(at: cst.CSTNode) -> str:
        if keeps_cuda or is_parsed:
            kind = built_type(at) if keeps_cuda else rewrite.spell("device-type", at)
            text = kind if index is None else f"{kind} + " + rewrite.written(f'":{index}"', at)
            return text if value is whole else f"{rewrite.written('torch.device', at)}({text})"
        return device_string(rewrite, at, index) if value is whole else device_object(rewrite, at, index)

    for other in _names_compared_with(model, whole) if not wrapper else ():
        if other.whole not in rewrite.done:
            rewrite.done.add(other.whole)
            kind = built_type(other.whole) if keeps_cuda else rewrite.spell("device-type", other.whole)
            _with_type(rewrite, other, kind)
    if is_fixed and defaults.replace_lazily(rewrite, value, spell):
        return
    if _is_compared(model, wrapper or whole):
        _with_type(rewrite, literal, rewrite.spell_built_type(whole))
    elif keeps_cuda or (must_not_probe(model, whole) and place is not Place.TENSOR):
        _with_type(rewrite, literal, built_type(whole))
    elif is_parsed:
        _with_type(rewrite, literal, rewrite.spell("device-type", whole))
    elif (indexed := _indexed_device(rewrite, literal)) and wrapper:
        rewrite.replace(wrapper, indexed)
    elif literal.ordinal is not None and index is None:
        _with_computed_type(rewrite, literal, places)
    elif value is not whole:
        rewrite.replace(value, device_object(rewrite, whole, index, replaces=value))
    elif index is not None and is_one_side and not _is_choice_for_load(model, whole):
        _with_type(rewrite, literal, rewrite.spell("device-type", whole))
    elif _is_taken_as_device(model, whole) and index is not None:
        rewrite.replace(whole, rewrite.spell("device-at", whole, index))
    elif _is_taken_as_device(model, whole):
        rewrite.replace(whole, device_argument(rewrite, whole) if place else rewrite.spell("device", whole))
    else:
        rewrite.replace(whole, device_string(rewrite, whole, index))


def _always_takes_data(model: Model, device: cst.BaseExpression) -> bool:
    """Whether data is put on it with no test or handler in the way, so that nothing ran without a GPU."""
    found = model.destinations(device, Model.through_torch_device)
    moves = ((other, use) for other, each in found for use in each.uses if other.place_of(use) is Place.TENSOR)
    return any(
        all(other.is_main_test(holder.test) for holder, _ in other.tests_around(use))
        and not (other.is_handled(use) or any(other.exits_before(use)))
        for other, use in moves
    )


def _indexed_device(rewrite: Rewrite, literal: DeviceLiteral) -> str | None:
    """One call to the device module for all of `torch.device("cuda", i)`."""
    model, wrapper = rewrite.model, rewrite.model.through_torch_device(literal.whole)
    if type(wrapper) is not cst.Call or rewrite.api not in ("torch", "shim") or does_without_module(model, wrapper):
        return None
    index = computed_index(model, literal) or argument(wrapper, 1, "index")
    use = model.api_use(index.func) if type(index) is cst.Call else None
    if use and use.vendor == "cuda" and use.name == "current_device":
        rewrite.done.add(use.node)
        return rewrite.spell("current-device", wrapper)
    if index is None or literal.ordinal is not None or model.sites_in([index]):
        return None
    return device_object(rewrite, wrapper, rewrite.code(index))


def _choice_around(model: Model, value: cst.BaseExpression) -> cst.BaseExpression:
    while type(parent := model.tree.parent(value)) is cst.IfExp and parent.test is not value:
        value = parent
    return value


def _is_taken_as_device(model: Model, value: cst.BaseExpression) -> bool:
    """Whether torch is given the value at once, and takes a `torch.device` as well as a string."""
    value = _choice_around(model, value)
    place = model.place_of(value)
    is_taken = place in (Place.TENSOR, Place.SELECTOR, Place.DEVICE, Place.LOAD) and bool(model.passed_to(value))
    return is_taken and not is_given_to_own_mover(model, value)


def _with_computed_type(rewrite: Rewrite, literal: DeviceLiteral, places: frozenset[Place]) -> None:
    index = computed_index(rewrite.model, literal)
    wrapper = rewrite.model.through_torch_device(literal.whole)
    is_loaded_on = _gets_to_load(rewrite.model, literal.whole) or _is_choice_for_load(rewrite.model, literal.whole)
    is_loaded_on = is_loaded_on or Place.LOAD in places
    if index and (is_loaded_on or (wrapper and rewrite.model.settings.port)):  # `torch.load` refuses "cpu:0"
        is_number = (string(literal.node) or "").endswith(("d}", "%d"))
        number = rewrite.code(index) if is_number else f"{rewrite.written('int', index)}({rewrite.code(index)})"
        if wrapper and rewrite.model.settings.port:
            rewrite.replace(wrapper, device_object(rewrite, literal.whole, number))
        else:
            is_wrapped = rewrite.model.through_torch_device(_choice_around(rewrite.model, literal.whole))
            spelt = device_object if is_wrapped else device_string
            rewrite.replace(literal.whole, spelt(rewrite, literal.whole, number))
    else:
        _with_type(rewrite, literal, rewrite.spell("device-type", literal.whole))


def _is_choice_for_load(model: Model, text: cst.BaseExpression) -> bool:
    """Whether one side of `torch.device(a if c else b)` gets to `torch.load`, also where there is no accelerator."""
    choice = _choice_around(model, text)
    made = model.through_torch_device(choice) if choice is not text else None
    return made is not None and _gets_to_load(model, made, text)


def _gets_to_load(model: Model, value: cst.BaseExpression, at: cst.CSTNode | None = None) -> bool:
    uses = ((other, use) for other, found in model.destinations(value) for use in found.uses)
    return not model.local_reach(at or value).is_probed and any(
        other.place_of(use) is Place.LOAD for other, use in uses
    )


def _is_compared(model: Model, value: cst.BaseExpression) -> bool:
    parent = model.tree.parent(value)
    parent = model.tree.parent(parent) if type(parent) is cst.Attribute and parent.attr.value == "type" else parent
    return isinstance(parent, cst.Comparison | cst.ComparisonTarget)


def _names_compared_with(model: Model, text: cst.BaseExpression) -> Iterator[DeviceLiteral]:
    """As in `f"cuda:{index}" != last`, which asks about the index."""
    for use in model.forward(text).uses:
        test = model.tree.enclosing(use, cst.Comparison)
        sides = [test.left, test.comparisons[0].comparator] if test and len(test.comparisons) == 1 else []
        for side in sides if use in sides and use is not text else ():
            if (found := model.literal_in(side)) and found.kind == "cuda" and found.ordinal == "":
                yield found


def _is_taken_apart(model: Model, text: cst.BaseExpression) -> bool:
    """As by `int(name.split(":")[1])`. A device for the CPU has no index, so it has to be kept in the string."""
    parents = (other.tree.parent(use) for other, found in model.destinations(text) for use in found.uses)
    return any(
        type(each) is cst.Subscript or (type(each) is cst.Attribute and last_name(each) in _PARSES) for each in parents
    )


def _judge_safety(rewrite: Rewrite, value: cst.BaseExpression) -> None:
    """Safe only where every use failed without CUDA, so that no working program is moved."""
    model = rewrite.model
    found = model.forward(value, Model.through_torch_device)
    scaler = passed[0] if (passed := model.passed_to(value)) and last_name(passed[0]) == "GradScaler" else None
    is_disabled = scaler and is_constant(argument(scaler, None, "enabled"), "False")
    failing = {Place.TENSOR, Place.LOAD, Place.SELECTOR} | ({Place.AMP} if is_disabled else set())
    if found.escapes or not all(model.place_of(use) in failing for use in found.uses):
        rewrite.unsafe()
    if any(model.is_handled(use) for use in found.uses):
        rewrite.unsafe()


def _lacks_cpu(option: cst.Call | None) -> bool:
    choices = defaults.choices_of(option) if option else None
    return choices is not None and "cpu" not in map(string, elements(choices))


def _rewrite_choices(rewrite: Rewrite, option: cst.Call) -> None:
    choices = defaults.choices_of(option)
    if choices is None:
        return
    listed = {string(each): each for each in elements(choices)}
    if not listed or (last_name(option) != "add_argument" and must_not_probe(rewrite.model, option)):
        raise NoFixError("the option's choices would have to change too")
    if "cuda" not in listed:
        return
    if listed.keys() & device_types().keys() == {"cuda"}:
        rewrite.replace(listed["cuda"], rewrite.spell_built_type(option))
    elif last_name(option) != "add_argument":  # argparse does not hold a default against the choices, but click does
        rewrite.transform(elements(choices)[-1], lambda text: f"{text}, {rewrite.spell_built_type(option)}")
