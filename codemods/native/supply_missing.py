"""Respell or define the names that HIP lacks, and keep the headers that it lacks from it."""

import re

from accel_lint.core.finding import Edit
from accel_lint.native import facts, gaps, lanes, lexing, missing, shimmed
from accel_lint.native.file import GPU_SOURCES, Include
from accel_lint.native.macros import Compiler
from accel_lint.native.missing import Use
from accel_lint.native.nvidia_only import survey_of
from accel_lint.native.translation import Translation
from accel_lint.rule import NoFixError

from .repair import Repair, line_of, preamble
from .shims.catalogue import shim_for
from .shims.shim import Shim

_SIGNS_OF_ORDERING = re.compile(r"__threadfence\w*|atomic\w*|volatile|this_grid|while|goto|asm")
_OTHER_GROUPS = re.compile(r"coalesced_\w+|(?:labeled|binary)_partition|block_tile_memory")
_RUNTIME_HEADERS = ("cuda.h", "cuda_runtime.h", "hip/hip_runtime.h")


def _word_among(translation: Translation, pattern: re.Pattern[str]) -> str | None:
    for file in translation.skipped:
        for word in sorted(filter(pattern.fullmatch, file.words)) if file is not shimmed.header_of(translation) else ():
            if any(translation.compiles(file, span.start) for span in file.occurrences(word)):
                return word
    return None


def _check_cub_sizes(translation: Translation) -> None:
    for file in translation.skipped:
        for span, word in lanes.whole_warp_collectives(file):
            if translation.compiles(file, span.start):
                raise NoFixError(f"`{word}` has no size in {file.name}, and hipCUB would give it 64 lanes")


def checked_shim(use: Use, compiles: list[Translation]) -> Shim:
    """The shim for a use, if it is right in each of the compiles."""
    shim = shim_for(use.key)
    if not shim:
        raise NoFixError(use.advice.get("why-not", f"no plain definition of `{use.name}` is known"))
    for each in compiles:
        if shim.namespace == shimmed.UNORDERED and (word := _word_among(each, _SIGNS_OF_ORDERING)):
            raise NoFixError(
                f"beside `{word}`, `{use.name}` may pass data between blocks, which a plain access does not"
            )
        if use.name == "cooperative_groups::reduce" and (word := _word_among(each, _OTHER_GROUPS)):
            raise NoFixError(f"the code uses `{word}`, and only a tile within a warp can be reduced by shuffles")
        if use.name.startswith("cub::"):
            _check_cub_sizes(each)
    return shim


def supply(repair: Repair, uses: tuple[Use, ...]) -> str:
    if "spelling" in uses[0].advice:
        return _respell(repair, uses)
    for use in uses:
        compiles = repair.compiles_of(use.span.start)
        shim = checked_shim(use, compiles)
        if not any(use in missing.uses_in(each, repair.file) for each in compiles):
            raise NoFixError("the host compiler gets this code, and shims are for hipcc")
        repair.add(shim, use.span.start)
    return f"Define `{uses[0].name}` for ROCm"


def _respell(repair: Repair, uses: tuple[Use, ...]) -> str:
    """In the branches for NVIDIA too, so that the file has one spelling."""
    file, name, advice = repair.file, uses[0].name, uses[0].advice
    spelling = advice["spelling"].format(name=name, stem=name.partition("nv_")[2])
    defined = {each.argument for each in file.defines}
    has_own = name in defined or re.search(rf"\b(?:using\s+{name}\s*=|typedef\b[^;]*\b{name}\s*;)", file.code)
    if spelling in defined or (has_own and "arguments-in" in advice):
        raise NoFixError(f"the file has a definition of its own for `{spelling if spelling in defined else name}`")
    for span in [use.span for use in uses] if has_own else file.occurrences(name):
        if file.code[max(span.start - 8, 0) : span.start].rstrip().endswith("#"):
            raise NoFixError(f"a macro makes another token of `{name}`")
        if not lexing.is_member(file.code, span) or any(use.span == span for use in uses):
            repair.edits.append(Edit(*span, spelling))
            if wrapper := advice.get("arguments-in"):
                arguments, end = file.call_at(span)
                if not arguments:
                    raise NoFixError(f"`{name}` is used without being called")
                start = arguments[0].start
                repair.edits += Edit(start, start, f"{wrapper}("), Edit(end - 1, end - 1, ")", None, 1)
    return f"Write `{spelling}`"


def replace_header(repair: Repair, include: Include) -> str:
    advice = facts.entry("headers", include.argument) or {}
    way, file = advice.get("repair"), repair.file
    if not way:
        raise NoFixError(advice.get("why-not", f"what `{include.argument}` declares has no plain definition"))
    compiles = [each for each in repair.document.rocm_compiles if each.reaches(file, include.span.start)]
    if way == "shims":
        _shim_header_names(repair, include, compiles)
    elif way != "implied":
        return _include_instead(repair, include, way, compiles)
    elif all(root.path.endswith(GPU_SOURCES) for root in repair.document.roots):
        if all(any(link.include.argument in _RUNTIME_HEADERS for link in each.inclusions) for each in compiles):
            repair.edits.append(_removal(repair, include))
            return f"Remove the include of {include.argument}"
        return _include_instead(repair, include, "cuda_runtime.h", compiles)
    if not (repair.needs_include and stand_in(repair) is include):
        start, end = line_of(file, include.span)
        macro = "__HIPCC__" if all(each.compiler is Compiler.HIPCC for each in compiles) else "__HIP_PLATFORM_AMD__"
        brought = "".join(f"#include <{each}>\n" for each in _brought(repair, include))
        if brought and macro != "__HIPCC__":
            raise NoFixError(f"host code may need what {include.argument} includes")
        otherwise = f"#else\n{brought}" if brought else ""
        repair.edits.append(Edit(start, end, f"#ifndef {macro}\n{file.text[start:end]}{otherwise}#endif\n"))
    else:
        repair.replaced = include
    return f"Keep {include.argument} from ROCm"


def _brought(repair: Repair, include: Include) -> list[str]:
    """The headers that the code needs, and may get only through this include."""
    file, compiles = repair.file, repair.document.rocm_compiles
    always = preamble(file)
    own = {each.argument for each in file.includes if each.span in always and include.span in always}
    return [
        header
        for header in (facts.entry("headers", include.argument) or {}).get("brings", ())
        if header not in own and any(_word_among(each, facts.pattern("brought", header)) for each in compiles)
    ]


def stand_in(repair: Repair) -> Include | None:
    """The include whose `#else` the shim header becomes, so that the file gains one guard and not two."""
    survey, file = survey_of(repair.document), repair.file
    hidden = repair.document.suppressed
    for obstacle in survey.obstacles:
        include = obstacle.subject
        if isinstance(include, Include) and include.span in preamble(file) and include.span not in hidden:
            way = (facts.entry("headers", include.argument) or {}).get("repair")
            if way == "shims" and not _brought(repair, include):
                is_gpu_only = all(each.compiler is Compiler.HIPCC for each in repair.document.rocm_compiles)
                is_early = not any(use.span.start < include.span.start for use in survey.missing_uses)
                return include if is_gpu_only and is_early else None
    return None


def _removal(repair: Repair, include: Include) -> Edit:
    line = line_of(repair.file, include.span)
    comment = repair.file.text[include.header_span.end : line.end].lstrip(" \t")
    return Edit(*line, comment if comment.strip() else "")


def _include_instead(repair: Repair, include: Include, header: str, compiles: list[Translation]) -> str:
    """Where the preamble has the header already, or will get it for an earlier include, this one goes."""
    file = repair.file
    if header.startswith("cub/"):
        for each in compiles:
            _check_cub_sizes(each)
    always = [each for each in file.includes if each.span in preamble(file)]
    earlier = [each for each in always if each.span < include.span and gaps.lacks_header(each.argument)]
    same_way = facts.entry("headers", include.argument)
    if any(each.argument == header for each in always) and include in always:
        repair.edits.append(_removal(repair, include))
    elif first := next((each for each in earlier if facts.entry("headers", each.argument) is same_way), None):
        start, end = first.header_span
        repair.edits += Edit(start + 1, end - 1, header, None, 1), _removal(repair, include)
    else:
        repair.edits.append(Edit(include.header_span.start + 1, include.header_span.end - 1, header, None, 1))
    return f"Include {header}"


def _shim_header_names(repair: Repair, include: Include, compiles: list[Translation]) -> None:
    """All that the compiles use of the header must have a shim. Other files get theirs from their own findings."""
    for translation in compiles:
        for file in translation.skipped:
            if include.argument.startswith("cuda/") and re.search(
                r"\bnamespace\s[^;{]*\bcuda(?:::std)?\s*;", file.code
            ):
                raise NoFixError(f"{file.name} takes the whole namespace, so there is no telling what it uses")
            for use in missing.uses_in(translation, file):
                if re.fullmatch(use.advice.get("header", ""), include.argument):
                    if translation.compiler is not Compiler.HIPCC:
                        raise NoFixError(f"the host compiler gets `{use.name}`, and shims are for hipcc")
                    shim = checked_shim(use, [translation])
                    if file is repair.file:
                        repair.add(shim, use.span.start)
