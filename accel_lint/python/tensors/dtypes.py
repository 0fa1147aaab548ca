"""What settles a dtype with no look at the operands: its name, or where the data comes from."""

import libcst as cst

from accel_lint.facts.tables import table
from accel_lint.python.guards.branches import exits_before, tests_around
from accel_lint.python.semantic import flow
from accel_lint.python.semantic.names import callee, qualified
from accel_lint.python.semantic.values import origins
from accel_lint.python.syntax.module import Module
from accel_lint.python.syntax.nodes import argument, is_constant, string
from accel_lint.python.tensors.lattice import WIDE, Tensor


def is_unconditional(module: Module, literal: cst.CSTNode) -> bool:
    is_in_place = type(literal) is cst.Call or type(module.tree.parent(literal)) is cst.Arg
    return is_in_place and not any(tests_around(module, literal)) and not any(exits_before(module, literal))


def named_dtype(module: Module, node: cst.BaseExpression, library: str = "torch") -> tuple[str, frozenset[cst.CSTNode]]:
    """The dtype that an argument may name, a wide one first, and the literals that name it."""
    found: dict[str, set[cst.CSTNode]] = {}
    for source in flow.sources(module, node):
        name = string(source) or qualified(module, source) or ""
        word = {"float": "float64", "int": "int64"}.get(name) or name.removeprefix(f"{library}.")
        dtype = next((key for key, words in table("tensors")["dtypes"].items() if word in words), "")
        found.setdefault(dtype if word != name or library == "numpy" else "", set()).add(source)
    # Torch's dtype is often chosen by device, which the literals' guards tell. Otherwise the ways have to agree.
    wide = next((each for each in sorted(WIDE) if each in found and library == "torch"), None)
    dtype = wide or (next(iter(found)) if len(found) == 1 else "")
    return dtype, frozenset(found[dtype] if dtype in WIDE else ())


def with_dtype(module: Module, call: cst.Call, made: Tensor, dtype: cst.BaseExpression | None = None) -> Tensor:
    """`dtype` is the argument that stands where this call takes one."""
    if (dtype := argument(call, None, "dtype") or dtype) and not is_constant(dtype, "None"):
        named, literals = named_dtype(module, dtype, "numpy" if made.library == "numpy" else "torch")
        return made._replace(dtype=named, literals=literals)
    return made._replace(dtype="", on=None) if any(each.star == "**" for each in call.args) else made


def is_picture(module: Module, value: cst.BaseExpression) -> bool:
    made = (callee(module, each) if type(each) is cst.Call else "" for each in flow.sources(module, value))
    return all(each.startswith("PIL.Image.open") for each in made)


def is_generator(module: Module, value: cst.BaseExpression) -> bool:
    makers = {callee(other, each) if type(each) is cst.Call else "" for other, each in origins(module, value)}
    return bool(makers) and makers <= {"numpy.random.RandomState", "numpy.random.default_rng"}
