"""What is known of a tensor or array.

A dtype is known only if all the ways to a value agree on it. A tensor is on the device if any way puts it there.
"""

from collections.abc import Iterable
from functools import reduce
from typing import NamedTuple

import libcst as cst

from accel_lint.python.tensors.placement import HOST

WIDE = frozenset({"float64", "complex128"})
WHOLE = frozenset({"int64", "small"})
COMPLEX = frozenset({"complex64", "complex128"})


class Tensor(NamedTuple):
    library: str = ""
    """One of "torch", "numpy", and "python" for numbers and lists of them. Empty if unknown."""
    dtype: str = ""
    """A key of `[dtypes]` in tensors.toml. Empty for the others, and if unknown."""
    on: frozenset[str] | None = None
    """The machines on which it is on the accelerator: none for the host, None if unknown."""
    has_dimensions: bool = False
    """Without any, a float64 does not widen what it is computed with."""
    literals: frozenset[cst.CSTNode] = frozenset()
    """Where its dtype is named, since a test around those may keep it from a backend."""

    @property
    def is_on_host(self) -> bool:
        return self.library == "torch" and self.on == HOST


UNKNOWN = Tensor()
PENDING = Tensor("pending", "pending", HOST, True)
"""Met on the way round a loop. It adds nothing to the other ways."""


def _join(one: Tensor, other: Tensor) -> Tensor:
    libraries, dtypes = ({each[field] for each in (one, other)} - {"pending"} or {"pending"} for field in (0, 1))
    return Tensor(
        str(libraries.pop()) if len(libraries) == 1 else "",
        str(dtypes.pop()) if len(dtypes) == 1 else "",
        place_of_all([one, other]),
        one.has_dimensions and other.has_dimensions,
        one.literals | other.literals,
    )


def either(ways: Iterable[Tensor]) -> Tensor:
    found = list(ways)
    return reduce(_join, found) if found else UNKNOWN


def place_of_all(tensors: list[Tensor]) -> frozenset[str] | None:
    machines = HOST.union(*(each.on or HOST for each in tensors))
    return machines or (None if any(each.on is None for each in tensors) else HOST)


def place_of_result(operands: list[Tensor]) -> frozenset[str] | None:
    """Only a host tensor with no dimensions can be computed with one on the device."""
    on = place_of_all(operands)
    return HOST if on is None and any(each.is_on_host and each.has_dimensions for each in operands) else on


def combined(operands: list[Tensor]) -> Tensor:
    """By the rules of promotion that torch and NumPy share."""
    libraries = {each.library for each in operands}
    library = next(each for each in ("torch", "pending", "", "numpy", "python") if each in libraries)
    arrays = [each for each in operands if each.library != "python"] or operands
    is_alike = library == "python" or len({each.dtype for each in arrays}) == 1
    dtypes = {each.dtype for each in arrays if each.has_dimensions or is_alike}
    if library in ("numpy", "python") and dtypes and dtypes <= WHOLE:
        dtypes = {each.dtype for each in operands}
        dtypes = {""} if "" in dtypes else dtypes
    if dtypes & COMPLEX and dtypes & WIDE:
        dtypes = {"complex128"}
    dtype = next((each for each in ("complex64", "complex128", "float64", "pending") if each in dtypes), "")
    if dtypes and all(each.dtype in WHOLE for each in operands):
        dtype = "small" if any(each.dtype == "small" for each in operands) else "int64"
    if library == "" and dtype in WIDE and "numpy" in libraries:
        library = "numpy"  # with a number or another array, as a tensor would have been put first
    return Tensor(
        library,
        dtype,
        HOST if library == "numpy" else place_of_result(operands),
        any(each.has_dimensions for each in operands),
        frozenset().union(*(each.literals for each in operands)),
    )


def as_ratio(found: Tensor) -> Tensor:
    """Of operands that are `combined`."""
    is_double = found.library == "python" or (found.library == "numpy" and found.dtype in WHOLE)
    return found._replace(dtype="float64") if is_double else found
