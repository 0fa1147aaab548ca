"""What CUDA has and HIP lacks: look-ups in the generated `facts/hip_gaps.toml` and `hip_libraries.toml`."""

import re
from functools import cache
from typing import Literal

from accel_lint.facts.tables import table
from accel_lint.native import facts

Kind = Literal["headers", "names", "overloads"]
Releases = tuple[str, ...]
_PREFIXES = (
    (r"CUDART_(?=\w+_(?:BF|FP)16$)", "HIPRT_"),
    ("CUDART_", "HIP_"),
    ("__nv_(?=bfloat)", "__hip_"),
    ("cu(?:da)?(?=[A-Z])", "hip"),
    ("make_cu(?=[A-Z])", "make_hip"),
    ("cub::", "hipcub::"),
)


@cache
def _listed(key: str) -> frozenset[str]:
    return frozenset(table("hip_gaps")[key].split())


@cache
def _gaps(kind: Kind) -> dict[str, Releases]:
    probed = {key: tuple(each["missing-in"]) for each in table("hip_gaps")["gaps"] for key in each[kind].split()}
    return dict.fromkeys(table("hip_libraries").get(kind, "").split(), releases()) | probed


def releases() -> Releases:
    """The HIP releases that were probed, oldest first."""
    return tuple(table("hip_gaps")["releases"])


def lacking(name: str) -> Releases:
    """The releases in which a name, or a call such as `atomicAdd(__half)`, does not compile after hipify."""
    if name.startswith("cub::"):
        return () if name in _listed("cub") else releases()
    if name.startswith("cuda::std::") or name == "nvcuda":  # namespaces that HIP has nothing of
        return releases()
    return _gaps("overloads" if "(" in name else "names").get(name, ())


def names_among(words: frozenset[str]) -> set[str]:
    return (_gaps("names").keys() & words) | ({"nvcuda"} & words)


@cache
def overloaded() -> frozenset[str]:
    """The functions that HIP has for fewer types."""
    return frozenset(key.partition("(")[0] for key in _gaps("overloads"))


def lacks_header(header: str) -> bool:
    if header.startswith("cub/"):
        return header not in _listed("cub")
    return header in _gaps("headers") or bool(facts.entry("headers", header))


def respelt_for_hip(name: str) -> str | None:
    """What HIP would call it, by its naming scheme."""
    return next((re.sub(old, new, name, count=1) for old, new in _PREFIXES if re.match(old, name)), None)


def twin(name: str) -> str | None:
    """HIP's name for something that hipify forgets to translate, if every release has it."""
    has_twin = name not in _gaps("names") if name.startswith("cub::") else name in _listed("twins")
    return respelt_for_hip(name) if has_twin else None
