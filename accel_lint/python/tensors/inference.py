"""Work out, backwards from an expression, the dtype of a tensor or array and where it is."""

import re
from collections.abc import Iterable, Iterator

import libcst as cst

from accel_lint.facts.machines import ACCELERATORS
from accel_lint.facts.tables import table
from accel_lint.python.semantic import calls, flow, scopes
from accel_lint.python.semantic.definitions import definitions, functions, functions_run_by
from accel_lint.python.semantic.names import callee, qualified
from accel_lint.python.semantic.values import Value, steps_back
from accel_lint.python.syntax.memo import memoized
from accel_lint.python.syntax.module import Module
from accel_lint.python.syntax.nodes import (
    argument,
    elements,
    has_stars,
    is_constant,
    keyword,
    last_name,
    receiver,
    string,
)
from accel_lint.python.tensors.containers import Key, contents, held_by, key_of, taken_by
from accel_lint.python.tensors.dtypes import is_generator, is_picture, is_unconditional, named_dtype
from accel_lint.python.tensors.lattice import PENDING, UNKNOWN, WHOLE, WIDE, Tensor, combined, either, place_of_result
from accel_lint.python.tensors.placement import HOST, is_device, machines_of_kind, machines_of_source, prepares_data

_CONVERTERS = ("tensor", "as_tensor", "asarray", "from_numpy")
_KINDS = ("keeps", "floating", "reduces")
_IMPORTED = re.compile(r"(torch|numpy)\.([\w.]+)")


@memoized(PENDING)
def tensor_of(module: Module, node: cst.CSTNode) -> Tensor:
    match node:
        case cst.Integer() | cst.Float():
            return Tensor("python", "float64" if type(node) is cst.Float else "int64", HOST)
        case cst.UnaryOperation():
            return tensor_of(module, node.expression)
        case cst.List() | cst.Tuple() | cst.ListComp():
            items = [tensor_of(module, each) for each in held_by(module, node)]
            if items and all(each.library == "python" for each in items):
                return combined(items)._replace(has_dimensions=True)
            whole = either(items)
            return whole._replace(has_dimensions=True) if whole.library == "numpy" else UNKNOWN
        case cst.BinaryOperation():
            return _of_arithmetic(module, node.left, node.operator, node.right)
        case cst.AugAssign():
            return tensor_of(module, node.target)
        case cst.Subscript():
            is_slice = any(type(each.slice) is cst.Slice for each in node.slice)
            whole = tensor_of(module, node.value)
            if whole == UNKNOWN and not is_slice:
                return _either_of(module, contents(module, node.value, key_of(node)))
            keeps = is_slice or any(is_constant(getattr(each.slice, "value", None)) for each in node.slice)
            return whole._replace(has_dimensions=whole.has_dimensions and keeps)
        case cst.Attribute(attr=cst.Name(value="T" | "mT" | "data")) if not scopes.class_of(module, node.value):
            return tensor_of(module, node.value)
        case cst.Attribute(attr=cst.Name(value="real" | "imag" | "grad" | "H" | "mH")) if not scopes.class_of(
            module, node.value
        ):
            return tensor_of(module, node.value)._replace(dtype="", literals=frozenset())
        case cst.Attribute(attr=cst.Name(value="shape" | "ndim")):
            return Tensor("python", "", HOST)
        case cst.Assign(value=cst.Call() as call) if callee(module, call).startswith("torch."):
            return Tensor("torch", "", tensor_of(module, call).on)  # unpacked, as the factors of a matrix are
        case cst.Attribute(value=cst.Call() as call) if callee(module, call).startswith("torch.linalg."):
            return Tensor("torch", "", tensor_of(module, call).on)  # or taken by name
        case cst.Attribute() if made := [*buffers_read_by(module, node)]:
            return either(tensor_of(module, each) for each in made)._replace(library="torch", on=ACCELERATORS)
        case cst.Name() | cst.Attribute() | cst.IfExp() | cst.NamedExpr():
            return _of_variable(module, node)
        case cst.Param():
            return _of_parameter(module, node)
        case cst.Call():
            return _of_call(module, node)
    return UNKNOWN


def _of_variable(module: Module, node: cst.BaseExpression) -> Tensor:
    if imported := _of_import(module, node):
        return imported
    ways = [each for each in flow.sources(module, node) if not is_constant(each, "None")]
    if node not in ways:
        bindings = scopes.reaching(module, node) if type(node) is cst.Name else ()
        taken = {each.node: _of_item(module, *found) for each in bindings if (found := taken_by(module, each))}
        return either(taken.get(each) or tensor_of(module, each) for each in ways)
    if qualified(module, node) in ("numpy.pi", "math.pi", "torch.pi"):
        return Tensor("python", "float64", HOST)
    return _of_member(module, node) if type(node) is cst.Attribute else UNKNOWN


def _of_item(module: Module, sequence: cst.BaseExpression, key: Key) -> Tensor | None:
    if type(sequence) is cst.Call and callee(module, sequence) == "range":
        return Tensor("python", "int64", HOST)
    if held := contents(module, sequence, key):
        return _either_of(module, held)
    whole = tensor_of(module, sequence)
    return whole._replace(has_dimensions=last_name(sequence) == "meshgrid") if whole.library == "numpy" else None


def _of_member(module: Module, attribute: cst.Attribute) -> Tensor:
    """An array that another of the project's objects keeps. A tensor there may have been moved with its module."""
    ways: list[Value] = []
    for way in steps_back(module, attribute):
        if way is None or not way.module.import_offsets(["numpy"]):
            return UNKNOWN
        ways += [way] * (not is_constant(way.node, "None"))
    found = _either_of(module, ways)
    return found if found.library == "numpy" else UNKNOWN


def _of_import(module: Module, node: cst.BaseExpression) -> Tensor | None:
    """A constant of another of the project's modules."""
    found = definitions(module, node) if qualified(module, node) else ()
    values = [(other, binding.value) for other, binding in found if other is not module and binding.value]
    if not values or len(values) != len(found):
        return None
    return _either_of(module, values)


def _either_of(module: Module, values: Iterable[tuple[Module, cst.CSTNode]]) -> Tensor:
    return either(tensor_of(other, each) if other is module else _from_elsewhere(other, each) for other, each in values)


def _from_elsewhere(module: Module, node: cst.CSTNode) -> Tensor:
    """The tests around another file's literals are not followed, so a dtype that they may choose counts as unknown."""
    found = tensor_of(module, node)
    is_plain = all(is_unconditional(module, each) for each in found.literals)
    return found._replace(dtype=found.dtype if is_plain else "", literals=frozenset())


def buffers_read_by(module: Module, attribute: cst.Attribute) -> Iterator[cst.BaseExpression]:
    """The values of `self.register_buffer("name", value)`, for `self.name`."""
    holder = scopes.class_of_self(module, attribute.value) if module.mentions("register_buffer") else None
    for call in module.select(cst.Call, "register_buffer", scope=holder) if holder else ():
        if last_name(call) == "register_buffer" and string(argument(call, 0, "name")) == attribute.attr.value:
            yield from filter(None, [argument(call, 1, "tensor")])


def _of_parameter(module: Module, parameter: cst.Param) -> Tensor:
    function = scopes.scope_of(module, parameter.name)
    if type(function) is not cst.FunctionDef or parameter.star or parameter.name.value in ("self", "cls"):
        return UNKNOWN
    said = flow.public_names(module, parameter.annotation) if parameter.annotation else None
    is_tensor = said is not None and any(each.endswith("Tensor") for each in said)
    if said is not None and not is_tensor:
        is_number = not {"int", "float", "bool"}.isdisjoint(said) and {"int", "float", "bool", "Optional", "None"} >= {
            *said
        }
        return Tensor("python", "", HOST) if is_number else Tensor("numpy", "", HOST) if "ndarray" in said else UNKNOWN
    if function.name.value == "forward" and type(scopes.scope_of(module, function)) is cst.ClassDef:
        return Tensor("torch", "", ACCELERATORS)
    ways = []
    for other, each in given_to(module, parameter):
        ways.append(tensor_of(other, each))
        if ways[-1].on == ACCELERATORS:
            break  # the other callers, of which there may be hundreds, can add nothing
    given = either(ways)
    is_public = is_tensor and calls.is_open(module, function) and not any(each.is_on_host for each in ways)
    is_for_any_device = given.on is None and (is_public or _is_asked_for_device(module, parameter))
    if is_for_any_device and not prepares_data(module, parameter):
        return Tensor("torch", "", ACCELERATORS)
    if _is_made_a_tensor(module, parameter) and any(each[:2] == ("numpy", "float64") for each in ways):
        return Tensor("numpy", "float64", HOST, True)
    if given.is_on_host and given.dtype in WIDE and not given.literals:
        return given
    # What else fails for one caller's dtype is that caller's to mend.
    return Tensor("torch" if is_tensor else given.library, "", given.on, given.has_dimensions)


@memoized(())
def given_to(module: Module, parameter: cst.Param) -> tuple[Value, ...]:
    """What the project's calls pass. A method of the same name in another class is not this one."""
    function = scopes.scope_of(module, parameter.name)
    found = [Value(module, each) for each in flow.arguments_for(module, parameter)]
    if type(function) is cst.FunctionDef:
        site = calls.site_of(module, function)
        for other, node, _ in calls.uses(module, function, only_calls=True):
            call = flow.call_of(other, node) if other is not module else None
            if call and site in (calls.site_of(*each) for each in functions_run_by(other, call)):
                given = (each for each in call.args if flow.parameter_for(function, call, each) is parameter)
                found += (Value(other, each.value) for each in given)
    return tuple(each for each in found if not is_constant(each.node, "None"))


def _is_made_a_tensor(module: Module, parameter: cst.Param) -> bool:
    passed = (flow.passed_to(module, each) for each in scopes.reads(module, parameter.name))
    return any(each and callee(module, each[0]) in (f"torch.{name}" for name in _CONVERTERS) for each in passed)


def _is_asked_for_device(module: Module, parameter: cst.Param) -> bool:
    parents = map(module.tree.parent, scopes.reads(module, parameter.name))
    return any(type(each) is cst.Attribute and each.attr.value == "device" for each in parents)


def _of_arithmetic(module: Module, left: cst.CSTNode, operator: cst.CSTNode, right: cst.CSTNode) -> Tensor:
    found = combined([tensor_of(module, left), tensor_of(module, right)])
    return _as_ratio(found) if type(operator) is cst.Divide else found


def _as_ratio(found: Tensor) -> Tensor:
    is_double = found.library == "python" or (found.library == "numpy" and found.dtype in WHOLE)
    return found._replace(dtype="float64") if is_double else found


@memoized(HOST)
def machines_of(module: Module, device: cst.BaseExpression) -> frozenset[str]:
    found = HOST
    for source in flow.sources(module, device):
        is_of_tensor = type(source) is cst.Attribute and source.attr.value == "device"
        known = tensor_of(module, source.value).on if type(source) is cst.Attribute and is_of_tensor else None
        found |= machines_of_source(module, source) if known is None else known
    return found


def _with_options(module: Module, call: cst.Call, made: Tensor, dtype: cst.BaseExpression | None = None) -> Tensor:
    if (dtype := argument(call, None, "dtype") or dtype) and not is_constant(dtype, "None"):
        named, literals = named_dtype(module, dtype, "numpy" if made.library == "numpy" else "torch")
        made = made._replace(dtype=named, literals=literals)
    elif any(each.star == "**" for each in call.args):
        made = made._replace(dtype="", on=None)
    device = argument(call, None, "device")
    return made._replace(on=machines_of(module, device)) if device and not is_constant(device, "None") else made


def _of_call(module: Module, call: cst.Call) -> Tensor:
    if match := _IMPORTED.fullmatch(callee(module, call)):
        return (_of_torch if match[1] == "torch" else _of_numpy)(module, call, match[2])
    if callee(module, call) in ("len", "int", "float"):
        return Tensor("python", "float64" if last_name(call) == "float" else "int64", HOST)
    if image := _of_image(module, call):
        return image
    holder = receiver(call)
    if holder and last_name(call) in table("tensors")["numpy"]["random"] and is_generator(module, holder):
        dtype = argument(call, 1) if last_name(call) in ("random", "standard_normal") else None
        return _with_options(module, call, _of_numpy(module, call, f"random.{last_name(call)}"), dtype)
    is_own = holder and (scopes.class_of(module, holder) or (callee(module, call) and functions(module, call)))
    if holder and not is_own and (found := _of_method(module, call, holder)):
        return found
    results = [(other, each) for other, function in functions(module, call) for each in flow.returns(other, function)]
    if results:
        return _either_of(module, ((other, each.value or each) for other, each in results))
    machines = HOST.union(*(tensor_of(module, each.value).on or HOST for each in call.args))
    is_layer = holder is not None and scopes.class_of_self(module, holder) is not None
    return Tensor("torch", "", machines) if machines and is_layer else UNKNOWN


def _of_image(module: Module, call: cst.Call) -> Tensor | None:
    name = callee(module, call)
    flags = argument(call, 1, "flags")
    if name == "cv2.imread" and (flags is None or last_name(flags) in ("IMREAD_COLOR", "IMREAD_GRAYSCALE")):
        return Tensor("numpy", "uint8", HOST, True)
    is_kept = name.startswith("cv2.") and last_name(call) in table("tensors")["opencv"]["keeps"] and call.args
    return tensor_of(module, call.args[0].value)._replace(library="numpy", on=HOST) if is_kept else None


def _of_method(module: Module, call: cst.Call, holder: cst.BaseExpression) -> Tensor | None:
    name, facts = last_name(call), table("tensors")
    if name in ("item", "tolist", "size", "dim", "numel"):
        return Tensor("python", "", HOST)
    data = tensor_of(module, holder)
    if name == "astype":
        return _with_options(module, call, Tensor("numpy", "", HOST, data.has_dimensions), argument(call, 0))
    if name in ("cpu", "numpy"):
        return data._replace(library="torch" if name == "cpu" else "numpy", on=HOST)
    if name in ("cuda", "xpu", "npu"):
        return data._replace(library="torch", on=machines_of_kind(module, name))
    if name in facts["torch"]["casts"] and not call.args:
        dtype = next((key for key, words in facts["dtypes"].items() if name in words), "")
        has_dimensions = data.has_dimensions or data.on != HOST
        return Tensor("torch", dtype, data.on, has_dimensions, frozenset([call] if dtype in WIDE else []))
    if name in ("to", "type", "type_as") and call.args:
        return _moved(module, call, data._replace(library="torch"))
    if name.startswith("new_") and data.library != "numpy":
        return _with_options(module, call, data._replace(library="torch"))
    if name == "view" and any(qualified(module, each.value) for each in call.args):
        return data._replace(dtype="")
    found = _computed(module, call, name, [holder, *(each.value for each in call.args if not each.keyword)])
    return found or (_with_options(module, call, Tensor("torch", "", data.on)) if data.library == "torch" else None)


def _moved(module: Module, call: cst.Call, data: Tensor) -> Tensor:
    first = argument(call, 0)
    if has_stars(call):
        return Tensor("torch")
    if first and last_name(call) == "to" and is_device(module, first):
        return _with_options(module, call, data._replace(on=machines_of(module, first)), argument(call, 1))
    if first is None:
        return _with_options(module, call, data)
    if (other := tensor_of(module, first)).library == "torch":
        return other._replace(has_dimensions=data.has_dimensions, dtype="", literals=frozenset())
    is_type = all(last_name(each).endswith("Tensor") for each in flow.sources(module, first))
    named = (each.name if type(each) is cst.Param else each for each in flow.sources(module, first))
    is_dtype = all(last_name(each) == "dtype" or qualified(module, each) for each in named)
    on = HOST if is_type and ".cuda." not in (qualified(module, first) or ".cuda.") else data.on or None
    return _with_options(module, call, data._replace(on=data.on if is_dtype and not is_type else on), first)


def _computed(module: Module, call: cst.Call, name: str, operands: list[cst.BaseExpression]) -> Tensor | None:
    facts = table("tensors")
    if not operands:
        return None
    if name in facts["combines"]:
        is_joining = name.endswith(("stack", "cat", "concatenate"))
        if is_joining and not elements(operands[0]) and (held := contents(module, operands[0])):
            return _with_options(module, call, _either_of(module, held)._replace(has_dimensions=True))
        given = elements(operands[0]) or operands[: 1 if is_joining else 2]
        return _with_options(module, call, combined([tensor_of(module, each) for each in given]))
    kind = next((each for each in _KINDS if name in facts[each]), None)
    if not kind and any(name in facts["numpy"][each] for each in _KINDS):
        is_array = callee(module, call).startswith("numpy.") or tensor_of(module, operands[0]).library == "numpy"
        kind = next(each for each in _KINDS if name in facts["numpy"][each]) if is_array else None
    if not kind:
        return None
    data = tensor_of(module, operands[0])
    if data.dtype in WHOLE and (kind == "floating" or name == "mean"):
        data = data._replace(dtype="float64" if data[:2] == ("numpy", "int64") else "")
    return _with_options(module, call, data._replace(has_dimensions=data.has_dimensions and kind != "reduces"))


def _of_torch(module: Module, call: cst.Call, name: str) -> Tensor:
    facts, operands = table("tensors")["torch"], [each.value for each in call.args if not each.keyword]
    if name in facts["factories"]:
        dtype = "float64" if name == "DoubleTensor" else ""
        return _with_options(module, call, Tensor("torch", dtype, HOST, True, frozenset([call] if dtype else [])))
    first = tensor_of(module, operands[0]) if operands else UNKNOWN
    if name in _CONVERTERS:
        dtype = first.dtype if first.library in ("numpy", "torch", "pending") else ""
        is_new = name in ("tensor", "from_numpy") and first.library != "torch"
        made = Tensor("torch", dtype, HOST if is_new else first.on, first.has_dimensions, first.literals)
        return _with_options(module, call, made, argument(call, 1) if name == "as_tensor" else None)
    if name in ("nn.Parameter", "nn.parameter.Parameter", "nn.Buffer"):
        return first._replace(library="torch", on=ACCELERATORS)
    if name.endswith("_like") or name == "autograd.Variable":
        return _with_options(module, call, first._replace(library="torch"))
    listed = (item for each in operands for item in elements(each) or [each])
    given = [each for item in listed if (each := tensor_of(module, item)).library != "python"]
    on = place_of_result(given) if given else None
    if name in facts["complex"]:
        return Tensor("torch", "complex128" if first.dtype in WIDE else "complex64", on, True, first.literals)
    found = _computed(module, call, name, operands) or _with_options(module, call, Tensor("torch", "", on))
    return found._replace(library="torch")


def _of_numpy(module: Module, call: cst.Call, name: str) -> Tensor:
    facts, operands = table("tensors")["numpy"], [each.value for each in call.args if not each.keyword]
    array, doubles = Tensor("numpy", "", HOST, True), Tensor("numpy", "float64", HOST, True)
    if name in facts["float64"]:
        position = facts["float64"][name]
        return _with_options(module, call, doubles, argument(call, position) if position >= 0 else None)
    if name.startswith("random.") and (position := facts["random"].get(name.removeprefix("random."))) is not None:
        return doubles if argument(call, position, "size") or has_stars(call) else Tensor("python", "float64", HOST)
    if name == "arange" and operands:
        dtypes = {tensor_of(module, each).dtype for each in operands[:3]}
        made = doubles if "float64" in dtypes else array._replace(dtype="int64")
        return _with_options(module, call, made, argument(call, 3))
    if name in ("array", "asarray", "full", "zeros_like", "ones_like") and len(operands) > (name == "full"):
        given = operands[name == "full"]
        data = Tensor("numpy", "uint8", HOST, True) if is_picture(module, given) else tensor_of(module, given)
        made = array._replace(
            dtype=data.dtype, has_dimensions=data.has_dimensions or name == "full", literals=data.literals
        )
        return _with_options(module, call, made, argument(call, 1 + (name == "full")))
    if name in facts["int64"]:
        return array._replace(dtype="" if len(call.args) > 1 else "int64")
    if name in facts["combines"] and (given_arrays := operands[name in ("where", "einsum") :]):
        made = combined([tensor_of(module, each) for each in given_arrays])._replace(library="numpy", on=HOST)
        return _with_options(module, call, _as_ratio(made) if name.endswith("divide") else made)
    if found := _computed(module, call, name, operands):
        return found._replace(library="numpy", on=HOST)
    return _with_options(module, call, array) if keyword(call, "dtype") else Tensor("numpy", "", HOST)
