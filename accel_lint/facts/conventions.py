"""All that is concluded from a name alone, as a last resort. Ask with public names, never with a local variable's."""

import re
from collections.abc import Callable
from functools import cache, lru_cache
from itertools import pairwise

from accel_lint.facts.machines import device_types, machines_called
from accel_lint.facts.tables import table

_WORD = re.compile(r"[A-Z]+\d*(?![a-z])|[A-Z]?[a-z]+\d*")
NEGATING = frozenset({"no", "not", "non", "disable", "disabled", "skip", "without", "unsupported"})
ASKING = NEGATING | {
    "use",
    "with",
    "has",
    "have",
    "is",
    "on",
    "if",
    "torch",
    "available",
    "enable",
    "enabled",
    "supported",
}
_NOT_A_DEVICE = {
    "id",
    "ids",
    "idx",
    "index",
    "count",
    "num",
    "name",
    "names",
    "types",
    "mesh",
    "capability",
    "str",
    "key",
}


@lru_cache(maxsize=20_000)
def words(name: str) -> tuple[str, ...]:
    """The lower-case parts of a snake_case or CamelCase name."""
    return tuple(word.lower() for word in _WORD.findall(name))


def says(role: str, *names: str) -> bool:
    """Whether one of `names` fits a pattern under `[names]` in vocabulary.toml."""
    return any(map(_pattern_of(role).search, names))


@cache
def _pattern_of(role: str) -> re.Pattern[str]:
    return re.compile(table("vocabulary")["names"][role])


def is_class_name(name: str) -> bool:
    return name.isidentifier() and name[0].isupper() and not name.isupper()


def is_device_name(name: str) -> bool:
    """Such as `device`, `target_device`, `device_map` or `DEVICE_TYPE`."""
    parts = words(name)
    if name == "map_location" or parts in (("device", "name"), ("device", "str"), ("dev",)):
        return True
    return "device" in parts and parts[-1] in ("device", "type", "map") and _NOT_A_DEVICE.isdisjoint(parts)


@cache
def _listed(name: str) -> frozenset[str]:
    return frozenset(table("vocabulary")["lists"][name])


@cache
def _machines_by_word() -> dict[str, frozenset[str]]:
    listed = table("vocabulary")["backend-words"].items()
    return device_types() | {word: machines_called(backend) for backend, each in listed for word in each}


@lru_cache(maxsize=20_000)
def backend_words(name: str, is_about_hardware: bool = False) -> dict[str, frozenset[str]]:
    """The words in a name that speak of a backend, with their machines. `cuda_graph` counts as `cudagraph`."""
    known, parts = _machines_by_word(), words(name)
    joined = [first + second for first, second in pairwise(parts) if first + second in known]
    found = {word: known[word] for word in (*joined, *parts) if word in known}
    is_clear = (
        is_about_hardware or not _listed("hardware-words").isdisjoint(parts) or found.keys() - _listed("everyday-words")
    )
    return found if is_clear or ASKING.issuperset(parts - found.keys()) else {}


def machines_named_in(*names: str) -> frozenset[str]:
    return frozenset().union(*(machines for name in names for machines in backend_words(name).values()))


def is_negated(name: str) -> bool:
    """As `no_cuda` or `cuda_disabled`, but not `mps_non_layer_weights`, which negates something else."""
    parts = words(name)
    first_backend = next((index for index, word in enumerate(parts) if word in _machines_by_word()), len(parts))
    return not NEGATING.isdisjoint(parts[:first_backend]) or parts[-1:] in (("disabled",), ("unsupported",))


def owners(name: str, context: str, needs_role: bool, has_variant: Callable[[], bool]) -> frozenset[str]:
    """The machines whose own code a file, class or function of this name is. `context` is the path that leads to it."""
    named, parts = backend_words(name, True), set(words(name))
    if not named or is_negated(name) or "or" in parts:
        return frozenset()
    if named.keys() <= _listed("everyday-words"):
        is_meant = not _listed("hardware-words").isdisjoint(words(f"{context} {name}"))
    else:
        roles = parts if words(name)[0] == "test" or words(name)[-1] == "test" else parts - {"test"}
        is_plain = named.keys() <= device_types().keys() and len(parts) > 1 and roles.isdisjoint(_listed("role-words"))
        is_meant = not (needs_role and is_plain)
    return frozenset().union(*named.values()) if is_meant or has_variant() else frozenset()


def variants(name: str) -> set[str]:
    """What the same thing is called for other backends, as `forward_native` for `forward_cuda`."""
    named, parts = backend_words(name, True), words(name)
    is_destination = parts[-2:-1] == ("to",) or parts[0] == "to"  # `move_to_cuda` is no `move_to_cpu` for CUDA
    if named.keys().isdisjoint((parts[0], parts[-1])) or parts[0] in ("is", "has") or is_destination:
        return set()
    others = ("native", "cpu", "hip", "rocm", "tpu", *device_types())
    spellings = (each for other in others for each in (other, other.title(), other.upper()))
    return {re.sub("|".join(named), each, name, flags=re.I) for each in spellings if each.lower() not in named}
