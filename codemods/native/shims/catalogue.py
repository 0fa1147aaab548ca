"""Find the shim for a name."""

from . import aliases, halves, integers, memory, rounding, warps
from .shim import Shim


def shim_for(key: str) -> Shim | None:
    """`key` is a name, or an overload such as `atomicAdd(__half)` or `__shfl_sync(mask)`."""
    found = (each.family.find(key) for each in (aliases, halves, integers, memory, rounding, warps))
    return next(filter(None, found), None) or aliases.renamed(key)
