"""Tell whether host code would miss a header that is kept from it."""

import re
from collections.abc import Iterator

from accel_lint.native import facts, lexing
from accel_lint.native.file import Include, NativeFile
from accel_lint.native.translation import Inclusion, Translation

_GPU_HEADER = re.compile(r"cu(?!stom|rses).*|hip/.*|(?:ATen|c10)/(?:cuda|hip)/.*|device_\w+\.h|cooperative_groups\.h")
_RUNTIME_NAME = re.compile(r"(?:cuda|hip|cublas|curand)[A-Z]\w*|dim3|(?:float|u?int)[234]|__(?:host|device)__")
_HALF_NAME = re.compile(r"_*half2?|__\w*half\w*")
_DECLARED = re.compile(r"(\w+)\s*(?=[(=;,{}\[]|:(?!:))")
_PARENTHESES = re.compile(r"\((?!\s*\*)[^()]*\)")
_TEMPLATE_HEAD = re.compile(r"\btemplate\s*<[^<>]*>")
_KEYWORDS = frozenset(
    {"const", "void", "int", "float", "double", "bool", "char", "auto", "true", "false", "public", "private", "extern"}
    | {"operator", "namespace", "struct", "enum", "sizeof", "static_assert", "default", "__launch_bounds__"}
)


def _host_words(translation: Translation, file: NativeFile) -> set[str]:
    """The words that the compiler or the preprocessor may act on."""
    words = set(re.findall(r"\w+", translation.statements(file)))
    for directive in file.directives:
        if not isinstance(directive, Include) and translation.reaches(file, directive.span.start):
            words.update(re.findall(r"\w+", file.code[directive.span.start : directive.span.end]))
    return words


def _declared(translation: Translation, file: NativeFile) -> set[str]:
    """At least every name that a header offers: its macros, and what it declares outside functions."""
    outline = _TEMPLATE_HEAD.sub("", lexing.blanked(translation.statements(file), file.functions))
    while (shorter := _PARENTHESES.sub(";", outline)) != outline:
        outline = shorter
    pointers = re.findall(r"\(\s*\*\s*(\w+)", outline)
    names = {*_DECLARED.findall(outline), *pointers, *(each.argument for each in file.defines)}
    return {name for name in names - _KEYWORDS if name.isidentifier()}


def _still_included(translation: Translation, guarded: Include) -> list[Inclusion]:
    kept: list[Inclusion] = []
    reached, pending = {translation.root}, [translation.root]
    while pending:
        file = pending.pop()
        for each in translation.inclusions:
            if each.file is file and each.include is not guarded:
                kept.append(each)
                if each.target and each.target not in reached and each.target in translation.skipped:
                    reached.add(each.target)
                    pending.append(each.target)
    return kept


def missed_without(translation: Translation, guarded: Include) -> Iterator[str]:
    """What the rest of a host compile may need from the header of `guarded`, or from those behind it."""
    kept = _still_included(translation, guarded)
    files = {translation.root, *(each.target for each in kept if each.target in translation.skipped)}
    used = sorted({word for file in files if file for word in _host_words(translation, file)})
    for file in translation.skipped:
        if file not in files:
            yield from (f"`{name}`" for name in sorted(_declared(translation, file).intersection(used)))
    remaining = {each.include.argument for each in kept if not each.target}
    # The other includes of a header that breaks the host compile are about to be guarded too.
    remaining = {name for name in remaining if not facts.entry("device-headers", name)}
    for header in sorted({each.include.argument for each in translation.outside_headers} - remaining):
        is_lost = any(each not in kept for each in translation.outside_headers if each.include.argument == header)
        if is_lost:
            yield from _missed_outside(header, used, remaining)


def _missed_outside(header: str, used: list[str], remaining: set[str]) -> Iterator[str]:
    has_torch = any(name.startswith(("torch/", "ATen/")) for name in remaining)
    if not _GPU_HEADER.fullmatch(header) or header.startswith(("ATen/", "c10/", "cublas", "curand", "cusparse")):
        # There is no telling what an arbitrary header declares, but torch's bring the standard library.
        if not (has_torch and re.fullmatch(r"\w+|std\w+\.h|(?:math|assert|string|float|limits)\.h", header)):
            yield f"what `{header}` declares"
        return
    patterns = []
    if entry := facts.entry("device-headers", header):
        patterns.append(re.compile(entry["provides"]))
    if not any(map(_GPU_HEADER.fullmatch, remaining)):
        patterns.append(_RUNTIME_NAME)
    if not any(name.endswith("_fp16.h") for name in remaining):
        patterns.append(_HALF_NAME)
    yield from (f"`{word}`" for word in used if any(pattern.fullmatch(word) for pattern in patterns))
