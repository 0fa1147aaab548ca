"""Work out, backwards from an expression, the dtype of a tensor or array and where it is."""

import re
from collections.abc import Iterable

import libcst as cst

from accel_lint.facts.machines import ACCELERATORS
from accel_lint.facts.tables import table
from accel_lint.python.guards.conditions import local_reach
from accel_lint.python.semantic import calls, flow, scopes
from accel_lint.python.semantic.definitions import definitions, functions
from accel_lint.python.semantic.dispatch import methods_of
from accel_lint.python.semantic.names import callee, qualified
from accel_lint.python.semantic.values import Value, steps_back
from accel_lint.python.syntax.memo import memoized
from accel_lint.python.syntax.module import Module
from accel_lint.python.syntax.nodes import (
    argument,
    elements,
    has_stars,
    is_constant,
    last_name,
    receiver,
    string,
)
from accel_lint.python.tensors import arrays
from accel_lint.python.tensors.containers import Key, contents, held_by, is_written_in, key_of, taken_by
from accel_lint.python.tensors.dtypes import is_generator, is_unconditional, with_dtype
from accel_lint.python.tensors.lattice import (
    COMPLEX,
    PENDING,
    UNKNOWN,
    WHOLE,
    WIDE,
    Tensor,
    as_ratio,
    combined,
    either,
    place_of_result,
)
from accel_lint.python.tensors.placement import HOST, is_device, machines_of_kind, machines_of_source, prepares_data
from accel_lint.python.tensors.suppliers import buffers_read_by, given_to, just_assigned

_CONVERTERS = ("tensor", "as_tensor", "asarray", "from_numpy")
_NUMBERS = {"int": "int64", "float": "float64"}
_KINDS = ("keeps", "floating", "reduces")
_GIVES_FLOAT = re.compile(
    r"float|math\.(?:a?(?:sin|cos|tan)h?|exp|log\w*|sqrt|pow)|random\.(?:random|uniform|gauss|\w+variate)"
)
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
        case cst.AugAssign():  # which leaves an array what it is, but not a number
            before = tensor_of(module, node.target)
            return combined([before, tensor_of(module, node.value)]) if before.library == "python" else before
        case cst.Comparison(comparisons=[cst.ComparisonTarget(comparator=right)]):
            compared = combined([tensor_of(module, node.left), tensor_of(module, right)])
            return Tensor("torch", "", compared.on) if compared.library == "torch" else UNKNOWN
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
    if type(node) is cst.Attribute and (latest := just_assigned(module, node)):
        return either(tensor_of(module, each) for each in latest)
    ways = [each for each in flow.sources(module, node) if not is_constant(each, "None")]
    if node not in ways:
        bindings = scopes.reaching(module, node) if type(node) is cst.Name else []
        bindings = scopes.attribute_bindings(module, node) if type(node) is cst.Attribute else bindings
        taken = {each.node: _of_item(module, *found) for each in bindings if (found := taken_by(module, each))}
        return either(taken.get(each) or tensor_of(module, each) for each in ways)
    if qualified(module, node) in ("numpy.pi", "math.pi", "torch.pi"):
        return Tensor("python", "float64", HOST)
    return _of_member(module, node) if type(node) is cst.Attribute else UNKNOWN


def _of_item(module: Module, sequence: cst.BaseExpression, key: Key) -> Tensor | None:
    if type(sequence) is cst.Call and callee(module, sequence) == "range":
        return Tensor("python", "int64", HOST)
    if held := contents(module, sequence, key):
        found = _either_of(module, held)
        is_each_taken = key is None and not found.dtype and all(is_written_in(*each) for each in held)
        ways = (_either_of(module, [each]) for each in held if is_each_taken)
        return next((each for each in ways if each.dtype in WIDE), found)
    if type(sequence) is cst.Attribute and last_name(sequence) == "shape":
        return Tensor("python", "int64", HOST)
    whole = tensor_of(module, sequence)
    return whole._replace(has_dimensions=last_name(sequence) == "meshgrid") if whole.library == "numpy" else None


def _of_member(module: Module, attribute: cst.Attribute) -> Tensor:
    """An option, or an array that another object keeps. A tensor there may have been moved with its module."""
    ways: list[Value] = []
    for way in steps_back(module, attribute):
        if way is None or not way.module.import_offsets(["numpy", "argparse"]):
            return UNKNOWN
        ways += [way] * (not is_constant(way.node, "None"))
    found = _either_of(module, ways)
    return found if found.library in ("numpy", "python") else UNKNOWN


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


def _of_parameter(module: Module, parameter: cst.Param) -> Tensor:
    function = scopes.scope_of(module, parameter.name)
    if type(function) is not cst.FunctionDef or parameter.star or parameter.name.value in ("self", "cls"):
        return UNKNOWN
    said = flow.public_names(module, parameter.annotation) if parameter.annotation else None
    is_tensor = said is not None and any(each.endswith("Tensor") for each in said)
    if said is not None and not is_tensor:
        if (kinds := {*said} - {"Optional", "None"}) and kinds <= {"int", "float", "bool"}:
            return Tensor("python", _NUMBERS.get(kinds.pop(), "") if len(kinds) == 1 else "", HOST)
        if "ndarray" not in said:
            return UNKNOWN
    if function.name.value == "forward" and type(scopes.scope_of(module, function)) is cst.ClassDef:
        return Tensor("torch", "", ACCELERATORS)
    ways = []
    for other, each in given_to(module, parameter):
        ways.append(_either_of(module, [(other, each)]))
        if ways[-1].on == ACCELERATORS:
            break  # the other callers, of which there may be hundreds, can add nothing
    if (default := parameter.default) and (number := tensor_of(module, default)).library == "python" and not ways:
        return number
    given = either(ways)
    if said and not is_tensor:
        return given if given.library == "numpy" else Tensor("numpy", "", HOST)
    is_public = is_tensor and calls.is_open(module, function) and not any(each.is_on_host for each in ways)
    is_for_any_device = given.on is None and (is_public or _is_asked_for_device(module, parameter))
    if is_for_any_device and not prepares_data(module, parameter):
        return Tensor("torch", "", ACCELERATORS)
    if _is_made_a_tensor(module, parameter) and any(each[:2] == ("numpy", "float64") for each in ways):
        return Tensor("numpy", "float64", HOST, True)
    if given.library in ("numpy", "python") or (given.is_on_host and given.dtype in WIDE and not given.literals):
        return given
    # What else fails for one caller's dtype is that caller's to mend.
    return Tensor("torch" if is_tensor else given.library, "", given.on, given.has_dimensions)


def _is_made_a_tensor(module: Module, parameter: cst.Param) -> bool:
    passed = (flow.passed_to(module, each) for each in scopes.reads(module, parameter.name))
    return any(each and callee(module, each[0]) in (f"torch.{name}" for name in _CONVERTERS) for each in passed)


def _is_asked_for_device(module: Module, parameter: cst.Param) -> bool:
    parents = map(module.tree.parent, scopes.reads(module, parameter.name))
    return any(type(each) is cst.Attribute and each.attr.value == "device" for each in parents)


def _of_arithmetic(module: Module, left: cst.CSTNode, operator: cst.CSTNode, right: cst.CSTNode) -> Tensor:
    operands = [tensor_of(module, left), tensor_of(module, right)]
    is_repeated = type(operator) is cst.Multiply and type(left) is cst.List and operands[1].library in ("", "python")
    found = operands[0] if is_repeated else combined(operands)
    return as_ratio(found) if type(operator) is cst.Divide else found


@memoized(HOST)
def machines_of(module: Module, device: cst.BaseExpression) -> frozenset[str]:
    found = HOST
    for source in flow.sources(module, device):
        is_of_tensor = type(source) is cst.Attribute and source.attr.value == "device"
        known = tensor_of(module, source.value).on if type(source) is cst.Attribute and is_of_tensor else None
        on = machines_of_source(module, source) if known is None else known
        is_one_of_several = len(flow.sources(module, device)) > 1 and not module.settings.port
        found |= on & local_reach(module, source).machines if is_one_of_several else on
    return found


def _with_options(module: Module, call: cst.Call, made: Tensor, dtype: cst.BaseExpression | None = None) -> Tensor:
    made, device = with_dtype(module, call, made, dtype), argument(call, None, "device")
    return made._replace(on=machines_of(module, device)) if device and not is_constant(device, "None") else made


def _of_call(module: Module, call: cst.Call) -> Tensor:
    if match := _IMPORTED.fullmatch(callee(module, call)):
        return (_of_torch if match[1] == "torch" else _of_numpy)(module, call, match[2])
    if callee(module, call) == "abs" and call.args:
        signed = tensor_of(module, call.args[0].value)
        return signed._replace(dtype="") if signed.dtype in COMPLEX else signed
    if _GIVES_FLOAT.fullmatch(callee(module, call)):
        return Tensor("python", "float64", HOST)
    if callee(module, call) in ("len", "int"):
        return Tensor("python", "int64", HOST)
    if image := arrays.image_from(module, call, tensor_of):
        return image
    if last_name(call) == "add_argument" and (kind := last_name(argument(call, None, "type"))) in _NUMBERS:
        return Tensor("python", _NUMBERS[kind], HOST)
    holder = receiver(call)
    if holder and last_name(call) in table("tensors")["numpy"]["random"] and is_generator(module, holder):
        dtype = argument(call, 1) if last_name(call) in ("random", "standard_normal") else None
        return with_dtype(module, call, _of_numpy(module, call, f"random.{last_name(call)}"), dtype)
    is_own = holder and (scopes.class_of(module, holder) or (callee(module, call) and functions(module, call)))
    if holder and not is_own and (found := _of_method(module, call, holder)):
        return found
    run = functions(module, call) or methods_of(module, call.func, "__call__")
    results = [(other, each) for other, function in run for each in flow.returns(other, function)]
    if results:
        return _either_of(module, ((other, each.value or each) for other, each in results))
    machines = HOST.union(*(tensor_of(module, each.value).on or HOST for each in call.args))
    is_layer = holder is not None and scopes.class_of_self(module, holder) is not None
    return Tensor("torch", "", machines) if machines and is_layer else UNKNOWN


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
    operands = [holder, *(each.value for each in call.args if not each.keyword)]
    found = _computed(module, call, name, operands)
    if not found and data.library == "numpy":
        return arrays.computed_by(module, call, name, operands, tensor_of)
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
    is_type = all((string(each) or last_name(each)).endswith("Tensor") for each in flow.sources(module, first))
    named = (each.name if type(each) is cst.Param else each for each in flow.sources(module, first))
    is_dtype = all(last_name(each) == "dtype" or qualified(module, each) for each in named)
    is_of_host = is_type and ".cuda." not in (string(first) or qualified(module, first) or ".cuda.")
    on = HOST if is_of_host else data.on or None
    return _with_options(module, call, data._replace(on=data.on if is_dtype and not is_type else on), first)


def _computed(module: Module, call: cst.Call, name: str, operands: list[cst.BaseExpression]) -> Tensor | None:
    facts = table("tensors")
    if not operands:
        return None
    if name in facts["combines"]:
        is_joining = name.endswith(("stack", "cat", "concatenate", "sequence"))
        if is_joining and not elements(operands[0]) and (held := contents(module, operands[0])):
            return _with_options(module, call, _either_of(module, held)._replace(has_dimensions=True))
        given = elements(operands[0]) or operands[: 1 if is_joining else 2]
        return _with_options(module, call, combined([tensor_of(module, each) for each in given]))
    kind = next((each for each in _KINDS if name in facts[each]), None)
    if not kind or (name.startswith("atleast") and operands[1:]):
        return None
    data = tensor_of(module, operands[0])
    is_of_numpy = data.library == "numpy" or callee(module, call).startswith("numpy.")
    if data.dtype in WHOLE and (kind == "floating" or name == "mean"):
        data = data._replace(dtype="float64" if data.dtype == "int64" and is_of_numpy else "")
    return _with_options(module, call, data._replace(has_dimensions=data.has_dimensions and kind != "reduces"))


def _of_torch(module: Module, call: cst.Call, name: str) -> Tensor:
    facts, operands = table("tensors")["torch"], [each.value for each in call.args if not each.keyword]
    if name in facts["factories"]:
        dtype = "float64" if name == "DoubleTensor" else ""
        return _with_options(module, call, Tensor("torch", dtype, HOST, True, frozenset([call] if dtype else [])))
    first = tensor_of(module, operands[0]) if operands else UNKNOWN
    if name in _CONVERTERS:
        array = _as_data(module, operands[0]) if operands else first
        first = array if array.library == "numpy" else first
        dtype = first.dtype if first.library in ("numpy", "torch", "pending") else ""
        is_new = name in ("tensor", "from_numpy") and first.library != "torch"
        made = Tensor("torch", dtype, HOST if is_new else first.on, first.has_dimensions, first.literals)
        return _with_options(module, call, made, argument(call, 1) if name == "as_tensor" else None)
    if name in ("nn.Parameter", "nn.parameter.Parameter", "nn.Buffer", "nn.Embedding.from_pretrained"):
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
    operands = [each.value for each in call.args if not each.keyword]
    found = arrays.made_by(module, call, name, _as_data) or _computed(module, call, name, operands)
    found = found or arrays.computed_by(module, call, name, operands, _as_data)
    is_number = found.library == "python" and name.startswith("random.")
    return found if is_number else found._replace(library="numpy", on=HOST)


def _as_data(module: Module, node: cst.CSTNode) -> Tensor:
    """As `tensor_of`, for what is made into one array. Of a list's items the widest then counts."""
    whole = tensor_of(module, node)
    if whole.dtype or whole.library == "torch" or not isinstance(node, cst.BaseExpression):
        return whole
    items = [_of_nested(module, other, each) for other, each in contents(module, node)]
    wide = sorted((each for each in items if each.dtype == "float64"), key=lambda each: each.library != "numpy")
    is_plain = all(each.library != "torch" for each in items)
    return wide[0]._replace(has_dimensions=True) if wide and is_plain else whole


def _of_nested(module: Module, other: Module, item: cst.CSTNode) -> Tensor:
    is_nested = other is module and isinstance(item, cst.List | cst.Tuple | cst.ListComp)
    return _as_data(module, item) if is_nested else _either_of(module, [(other, item)])
