"""What the preprocessor knows of each macro at one point of a compile."""

from enum import Enum
from functools import cache

from accel_lint.native import conditions, facts
from accel_lint.native.file import SHIM_HEADER, Define, NativeFile


class Compiler(Enum):
    """The values index `macros.values` in `facts/native.toml`."""

    HIPCC = 0
    ROCM_HOST = 1
    NVCC = 2
    NVIDIA_HOST = 3


class _Unset(Enum):
    UNDEFINED = "undefined"
    UNKNOWN = "whatever the build passes"


Possibilities = frozenset[Define | int | _Unset]
Layer = dict[str, Possibilities]
_UNDEFINED: Possibilities = frozenset({_Unset.UNDEFINED})
_UNKNOWN: Possibilities = frozenset({_Unset.UNKNOWN})


@cache
def _predefined(name: str, compiler: Compiler) -> Possibilities:
    found = facts.entry("macros", name)
    value = found["values"][compiler.value] if found else "?"
    return _UNKNOWN if value == "?" else _UNDEFINED if value is False else frozenset({int(value)})


def is_rocm_switch(name: str) -> bool:
    """Whether a macro is set in every ROCm build and in no NVIDIA one."""
    return _predefined(name, Compiler.HIPCC) == {1} and _predefined(name, Compiler.NVCC) == _UNDEFINED


def knows_rocm(file: NativeFile) -> bool:
    """Whether someone has ported the file, at least in part. The guards that fixes write do not count."""
    is_fixed = any(each.argument.endswith(SHIM_HEADER) for each in file.includes)
    words = file.words - {"__HIPCC__"} if is_fixed else file.words
    return any(is_rocm_switch(word) for word in words if "HIP" in word or "ROCM" in word)


class MacroTable:
    """A branch that may be compiled writes to a layer of its own; at `#endif` the layers become alternatives."""

    def __init__(self, compiler: Compiler, architecture: int = 0) -> None:
        self._compiler = compiler
        self._layers: list[Layer] = [{"__CUDA_ARCH__": frozenset({architecture})} if architecture else {}]
        self._skipped: set[str] = set()
        self._expanding: set[str] = set()

    def _possibilities(self, name: str) -> Possibilities:
        for layer in reversed(self._layers):
            if name in layer:
                return layer[name]
        found = _predefined(name, self._compiler)
        return _UNDEFINED if found is _UNKNOWN and name in self._skipped else found

    def define(self, definition: Define) -> None:
        self._layers[-1][definition.argument] = frozenset({definition})

    def undefine(self, name: str) -> None:
        self._layers[-1][name] = _UNDEFINED

    def skip(self, name: str) -> None:
        """Note a definition in a branch that is not compiled: the macro is the source's to set, not the build's."""
        self._skipped.add(name)

    def open_branch(self) -> None:
        self._layers.append({})

    def close_branch(self) -> Layer:
        return self._layers.pop()

    def merge(self, branches: list[Layer]) -> None:
        for name in {name for branch in branches for name in branch}:
            before = self._possibilities(name)
            self._layers[-1][name] = frozenset().union(*(branch.get(name, before) for branch in branches))

    def is_defined(self, name: str) -> bool | None:
        possible = self._possibilities(name)
        if possible == _UNDEFINED:
            return False
        return None if _Unset.UNKNOWN in possible or _Unset.UNDEFINED in possible else True

    def value(self, name: str) -> int | None:
        if name in self._expanding:
            return None
        self._expanding.add(name)
        values = {self._value_of(each) for each in self._possibilities(name)}
        self._expanding.remove(name)
        return values.pop() if len(values) == 1 else None

    def _value_of(self, possibility: Define | int | _Unset) -> int | None:
        if isinstance(possibility, Define):
            return conditions.parsed(possibility.body)(self) if possibility.parameters is None else None
        if isinstance(possibility, int):
            return possibility
        return 0 if possibility is _Unset.UNDEFINED else None
