"""Find the uses of names and overloads that HIP lacks."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from accel_lint.core.finding import Span
from accel_lint.facts.tables import table
from accel_lint.native import facts, gaps, lexing, shimmed
from accel_lint.native.document import NativeDocument
from accel_lint.native.file import SHIM_HEADER, NativeFile
from accel_lint.native.translation import Translation
from accel_lint.native.value_types import Types

_GROUPS = "cooperative_groups"
_QUALIFIED = re.compile(r"(?<![\w:])(?:::)?(\w+\b(?:::std)?)\s*::\s*(\w+)")
_OWN_NAME = re.compile(
    r"\b(?!(?:return|else|case|const|struct|enum|do|sizeof|namespace)\b)[A-Za-z_]\w*(?:\*?\s+|\s+[*&])\Z"
)
_AFTER_OWN_NAME = re.compile(r"\s*[(;=,)\[]")
_STD_ALIAS = re.compile(r"cuda\s*\{\s*namespace\s+std\s*=")
UNKNOWN = "?"


class Use(NamedTuple):
    span: Span
    name: str
    """With its namespace spelt out."""
    type: str = ""
    """Of the first argument, where HIP has the function for others."""

    @property
    def key(self) -> str:
        return f"{self.name}({self.type})" if self.type else self.name

    @property
    def advice(self) -> facts.Entry:
        return facts.entry("names", self.name) or {}

    @property
    def releases(self) -> gaps.Releases:
        return gaps.releases() if self.type == UNKNOWN else gaps.lacking(self.key)

    @property
    def message(self) -> str:
        hip = "HIP" if self.releases == gaps.releases() else f"HIP {self.releases[-1]}"
        if self.type:
            which = "anything but `__half` and `__half2`" if self.type == UNKNOWN else f"`{self.type}`"
            return f"{hip} has no `{self.name}` for {which}; {self.advice['instead']}"
        if twin := gaps.twin(self.name):
            return f"hipify does not translate `{self.name}`; define it as `{twin}` on ROCm"
        return f"{hip} has no `{self.name}`, and hipify does not translate it; {self.advice['instead']}"


def _groups_aliases(translation: Translation) -> set[str]:
    """The names under which a compile knows cooperative groups; "" after `using namespace`."""
    found = {_GROUPS}
    for file, span in translation.occurrences(_GROUPS):
        before = file.code[max(span.start - 80, 0) : span.start]
        if alias := re.search(r"\bnamespace\s+(?:(\w+)\s*=\s*)?(?:::)?\Z", before):
            found.update([alias[1] or ""] * file.code[span.end : span.end + 20].lstrip().startswith(";"))
    return found


def _is_own(translation: Translation, name: str) -> bool:
    """Whether the project has a variable or a prototype by a name that is not reserved."""
    return not name.startswith("__") and any(
        _OWN_NAME.search(file.statements, max(span.start - 60, 0), span.start)
        and _AFTER_OWN_NAME.match(file.statements, span.end)
        for file, span in translation.occurrences(name)
        if file.name != SHIM_HEADER and not file.directive_at(span.start)
    )


def _names(translation: Translation, file: NativeFile) -> Iterator[Use]:
    for word in gaps.names_among(file.words):
        for span in file.occurrences(word):
            is_global = re.search(r"(?<![\w>])::\Z", file.code[max(span.start - 3, 0) : span.start])
            if lexing.is_member(file.code, span) and not is_global:
                continue
            # A mask is ACC504's to judge.
            has_arguments = any(each.start < each.end for each in file.call_at(span)[0])
            if not (has_arguments and facts.pattern("warps", "masked").fullmatch(word)):
                yield from [Use(span, word)] * (not _is_own(translation, word))


def _qualified_names(translation: Translation, file: NativeFile) -> Iterator[Use]:
    aliases = _groups_aliases(translation)
    if not ({"cub", "cuda", *aliases} & file.words or "" in aliases):
        return
    for match in _QUALIFIED.finditer(file.code):
        name = f"{_GROUPS if match[1] in aliases else match[1]}::{match[2]}"
        if "::" in name and gaps.lacking(name):
            yield Use(Span(match.start(1), match.end()), name)
    for word in file.words if "" in aliases else ():
        if gaps.lacking(f"{_GROUPS}::{word}") and not translation.declares(word) and not _is_own(translation, word):
            for span in file.occurrences(word):
                is_used = file.code.startswith(("(", "<"), span.end)
                if is_used and not lexing.is_member(file.code, span):
                    yield Use(span, f"{_GROUPS}::{word}")
    for span in file.occurrences("cub"):
        if re.search(r"\busing\s+namespace\s+\Z", file.code[max(span.start - 40, 0) : span.start]):
            yield Use(span, "cub::")


def _overloads(translation: Translation, file: NativeFile) -> Iterator[Use]:
    types = Types(translation)
    for word in gaps.overloaded() & file.words:
        if word in translation.macros:
            continue
        definitions = list(translation.declarations(word))
        for span in file.occurrences(word):
            arguments = file.call_at(span)[0]
            if not arguments or (file, span) in definitions or lexing.is_member(file.code, span):
                continue
            typed = arguments if word.startswith("__h") else arguments[:1]
            found = next(filter(None, (types.of(file, each) for each in typed)), set())
            if not found and gaps.lacking(f"{word}(float)") and not _may_have_halves(translation):
                found = {UNKNOWN}
            for kind in sorted(found):
                use = Use(span, word, kind)
                if use.releases and not any(_takes(translation, *each, file, use) for each in definitions):
                    yield use


def _may_have_halves(translation: Translation) -> bool:
    return any(
        "half" in word.lower() for file in translation.skipped if file.name != SHIM_HEADER for word in file.words
    )


def _takes(translation: Translation, owner: NativeFile, definition: Span, file: NativeFile, use: Use) -> bool:
    """Whether one of the project's overloads may serve a call. One of unknown type is taken for a template."""
    if owner.name == SHIM_HEADER and not shimmed.is_visible(translation, owner, definition, file, use.span.start):
        return False
    declared = Types(translation).of_parameter(owner, definition)
    return not declared or use.type in declared


def _has_own_cuda_std(translation: Translation) -> bool:
    """As by `namespace cuda { namespace std = ::std; }`, beside which no shim can open that namespace."""
    return any(
        _STD_ALIAS.match(file.code, span.start) and translation.compiles(file, span.start)
        for file, span in translation.occurrences("cuda")
    )


def _is_supplied(translation: Translation, file: NativeFile, use: Use) -> bool:
    if use.name.startswith("cuda::std::") and _has_own_cuda_std(translation):
        return True
    name = "cub" if use.name.startswith("cub::") else use.name
    return not use.type and (translation.declares(name) or shimmed.supplies(translation, name, file, use.span.start))


def uses_in(translation: Translation, file: NativeFile) -> list[Use]:
    """What one compile gets of a file, and has no definition for."""
    found = [*_names(translation, file), *_qualified_names(translation, file), *_overloads(translation, file)]
    return sorted(
        use for use in found if translation.compiles(file, use.span.start) and not _is_supplied(translation, file, use)
    )


def uses(document: NativeDocument) -> list[Use]:
    """What only an older HIP lacks counts unless the project requires a torch that is not built with it."""
    found = sorted({use for each in document.rocm_compiles for use in uses_in(each, document.file)})
    if any(use.releases != gaps.releases() for use in found):
        declared = document.declared_torch
        if declared and list(declared) >= table("native")["releases"]["newer-from-torch"]:
            return [use for use in found if use.releases == gaps.releases()]
    return found
