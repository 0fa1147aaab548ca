"""One definition for the shim header, and the tables that find it by name."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from textwrap import dedent

HELPERS = "rocm_shims"
FUNCTION = "template <class = void>\n__device__ inline"
"""A template gives way to HIP's own function, should a later release gain it."""
EVERYWHERE = "template <class = void>\n__host__ __device__ inline"


@dataclass(frozen=True)
class Shim:
    code: str
    namespace: str = ""
    needs: tuple["Shim", ...] = ()
    includes: tuple[str, ...] = ()

    def with_needs(self) -> Iterator["Shim"]:
        for each in self.needs:
            yield from each.with_needs()
        yield self

    @property
    def depth(self) -> int:
        return 1 + max((each.depth for each in self.needs), default=0)


def helper(code: str, *needs: Shim, namespace: str = HELPERS) -> Shim:
    return Shim(dedent(code).strip("\n"), namespace, needs)


def function(signature: str, body: str, head: str = FUNCTION) -> str:
    """`body` is statements, or an expression to return."""
    statements = body if body.endswith((";", "}")) else f"return {body};"
    lines = "".join(f"{'' if line.startswith('#') else '  '}{line}\n" for line in statements.split("\n"))
    return f"{head} {signature} {{\n{lines}}}"


Builder = Callable[[re.Match[str]], Shim]


class Family:
    """Builders, by a pattern for the name. An overload's name is followed by its type, as `atomicAdd(__half)`."""

    def __init__(self) -> None:
        self._builders: list[tuple[re.Pattern[str], Builder]] = []

    def __call__(self, pattern: str) -> Callable[[Builder], Builder]:
        def register(build: Builder) -> Builder:
            self._builders.append((re.compile(pattern), build))
            return build

        return register

    def find(self, key: str) -> Shim | None:
        return next((build(match) for pattern, build in self._builders if (match := pattern.fullmatch(key))), None)
