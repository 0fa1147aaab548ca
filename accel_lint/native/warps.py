"""Find where code takes a warp to have a fixed width."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from accel_lint.core.finding import Span
from accel_lint.native import conditions, facts, lanes, shimmed
from accel_lint.native.document import NativeDocument
from accel_lint.native.file import GPU_SOURCES, Define, NativeFile
from accel_lint.native.macros import knows_rocm
from accel_lint.native.translation import Translation

_INT32 = r"(?:(?:std::)?u?int32_t|unsigned(?:\s+int)?|int|uint|[ui]32)"
_CAST_TO_32 = re.compile(rf"(?:static_cast\s*<\s*{_INT32}\s*>|\(\s*{_INT32}\s*\)|{_INT32}\s*[({{]).*|UINT(?:32)?_MAX")
_LITERAL = re.compile(r"[~-]?\s*(\d[\w']*)")
_NAME = re.compile(r"(?:\w*::)*([A-Za-z_]\w*)")
_TYPE_BEFORE = re.compile(r"((?:(?:unsigned|long)\s+)*\w+)\s+(?:const\s+)?\Z")
_INITIALISER = re.compile(r"\s*(?:[={]\s*([^;,{}]*)|[;,)])")
_SET_TO_WIDTH = re.compile(r"(?:\s*[={]\s*|[ \t]+)\(?\s*(32|64)[uU]?\s*\)?[ \t]*(?:[;,}]|$)", re.MULTILINE)
_ASKS_FOR_ARCHITECTURE = re.compile(r"__gfx|__GFX|__AMDGCN_WAVEFRONT_SIZE|\bgfx\d|[RC]DNA")
_NARROW_RESULT = re.compile(rf"(?<![\w:])(?<!long ){_INT32}\s+(?:const\s+)?\w+\s*=\s*\Z")
_LANE_ARITHMETIC = re.compile(
    r"\b(?:\w*(?i:lane|warp)\w*|wid)\s*=\s*\(?\s*(?:threadIdx\.x|\w*(?i:tid|thread)\w*|tx)\s*"
    r"(?:[%/]\s*32|&\s*(?:31|0x1[fF])|>>\s*5)[uU]?\b"
)
_WHOLE_WARP = re.compile(r"\b(?:warpSize|C10_WARP_SIZE|__(?:ballot|any|all|shfl)(?:_sync)?)\b")
_SHUFFLE = re.compile(r"__shfl(?:_up|_down|_xor)?(_sync)?")
_ASK_FOR_THE_WIDTH = "use `C10_WARP_SIZE` in device code and `at::cuda::warp_size()` on the host"


class Assumption(NamedTuple):
    span: Span
    message: str
    is_narrow_mask: bool = False


def assumptions(document: NativeDocument) -> list[Assumption]:
    file = document.file
    masks = list(_masks(document))
    taken = {document.statement_at(each.span.start) for each in masks}
    results = [each for each in _narrow_results(document) if document.statement_at(each.span.start) not in taken]
    found = [*masks, *results, *_sizes(document, file), *_lane_arithmetic(document, file)]
    # Where the shims make warps of 32, to count in 32s is right, and to ask the hardware is what goes wrong.
    split = (
        [each for each in document.rocm_compiles if lanes.has_warps_of_32(each)] if found or _has_masks(file) else []
    )
    if split and len(split) == len(document.rocm_compiles):
        found = masks
    return sorted([*found, *_mixed_widths(document, split)])


def _has_masks(file: NativeFile) -> bool:
    return any(map(facts.pattern("warps", "masked").fullmatch, file.words))


def _mixed_widths(document: NativeDocument, compiles: list[Translation]) -> Iterator[Assumption]:
    for span, function, _ in lanes.calls(document.file, facts.pattern("warps", "masked")):
        for each in compiles:
            if shimmed.supplies(each, function, document.file, span.start) and (reason := lanes.conflict(each)):
                yield Assumption(span, f"`{function}` works on 32 lanes here, but {reason}; count lanes in one way")
                return


def _unwrapped(expression: str) -> str:
    expression = " ".join(expression.split())
    while re.fullmatch(r"\([^()]*(?:\([^()]*\)[^()]*)*\)", expression):
        expression = expression[1:-1].strip()
    return expression


def _declarations(translation: Translation, file: NativeFile, name: str, use: int) -> list[tuple[str, str]]:
    """The type and initialiser of the variable that `name` means at `use`: several if that is not certain."""
    local, shared = [], []
    for owner, span in translation.occurrences(name):
        kind = _TYPE_BEFORE.search(owner.statements, max(span.start - 60, 0), span.start)
        value = _INITIALISER.match(owner.statements, span.end)
        if not kind or not value or kind[1] in ("return", "else") or (owner is file and span.start > use):
            continue
        head = owner.statements[owner.statements.rfind("\n", 0, span.start) + 1 : span.start]
        body = next((each for each in owner.functions if each.end > span.start), None)
        is_parameter = head.count("(") > head.count(")") or value[0].rstrip().endswith((",", ")"))
        if body and (body.start < span.start or is_parameter):
            if owner is file and use < body.end:
                local.append((kind[1], value[1] or ""))
        elif value[1]:
            shared.append((kind[1], value[1]))
    return local[-1:] or shared


def _operands(expression: str) -> list[str]:
    """The parts of an arithmetic expression that decide its type. What it is shifted by does not."""
    outline = expression
    while (flatter := re.sub(r"\([^()]*\)", lambda match: "_" * len(match[0]), outline)) != outline:
        outline = flatter
    if "->" in outline or "?" in outline:
        return []
    for operator in ("[|&^]", "<<|>>", r"(?<=[\w ])[-+]"):
        if match := re.search(operator, outline):
            left, right = expression[: match.start()], expression[match.end() :]
            return [left] if match[0] in ("<<", ">>") else [left, right]
    return [expression[1:]] if expression.startswith("~") else []


def _is_narrow(expression: str, translation: Translation, file: NativeFile, use: int, depth: int = 0) -> bool:
    """Whether an expression certainly has a type of 32 bits."""
    expression = _unwrapped(expression)
    if literal := _LITERAL.fullmatch(expression):
        value = conditions.integer(literal[1])
        return value is not None and value < 2**32 and "l" not in literal[1].lower()
    if _CAST_TO_32.fullmatch(expression):
        return True
    name = _NAME.fullmatch(expression)
    if depth > 5:
        return False
    if not name:
        operands = _operands(expression)
        return len(operands) > 0 and all(_is_narrow(each, translation, file, use, depth + 1) for each in operands)
    macro = file.directive_at(use)
    if isinstance(macro, Define) and macro.parameters and name[1] in macro.parameters:
        index = macro.parameters.index(name[1])
        passed = ((owner, owner.call_at(span)[0]) for owner, span in translation.occurrences(macro.argument))
        return any(
            _is_narrow(owner.code[slice(*arguments[index])], translation, owner, arguments[index].start, depth + 1)
            for owner, arguments in passed
            if arguments[index:] and owner.directive_at(arguments[index].start) is not macro
        )
    found = [("auto", each.body) for each in translation.macros.get(name[1], ())]
    found = found or _declarations(translation, file, name[1], use)
    return bool(found) and all(
        _is_narrow(value, translation, file, use, depth + 1) if kind == "auto" else re.fullmatch(_INT32, kind)
        for kind, value in found
    )


def _is_unused_template(translation: Translation, file: NativeFile, offset: int) -> bool:
    """HIP checks a mask when the template is instantiated, which a source that never names it does not do."""
    name = (
        file.template_at(offset)
        if translation.root.path.endswith(GPU_SOURCES) and translation.root is not file
        else None
    )
    return name not in (None, "operator") and len(list(translation.occurrences(name or ""))) == 1


def _masks(document: NativeDocument) -> Iterator[Assumption]:
    file, named = document.file, set()
    for span, function, (mask, *_) in lanes.calls(file, facts.pattern("warps", "masked")):
        text = " ".join(file.code[mask.start : mask.end].split())
        compiles = document.compiling(span.start, lacking=function)
        if text in named or all(_is_unused_template(each, file, span.start) for each in compiles):
            continue
        if re.fullmatch(r"0[xX][fF]{8}[uU]?[lL]{1,2}[uU]?", text) and not document.is_rocm_branch(span.start):
            yield Assumption(
                mask,
                f"The mask `{text}` leaves out half of the 64 lanes of an AMD Instinct wavefront; use `~0ull` on ROCm",
            )
        elif any(_is_narrow(text, each, file, mask.start) for each in document.compiling(span.start, lacking=function)):
            yield Assumption(
                mask,
                f"`{function}` gets the 32-bit mask `{text}`, which HIP rejects; on ROCm, keep to groups of 32 lanes "
                "or count all 64",
                is_narrow_mask=True,
            )
            # A constant is repaired once, where it is defined.
            if _NAME.fullmatch(text) and not text.islower():
                named.add(text)


def _narrow_results(document: NativeDocument) -> Iterator[Assumption]:
    file = document.file
    for span, function, _ in lanes.calls(file, facts.pattern("warps", "returns-mask")):
        is_truncated = _NARROW_RESULT.search(file.code, max(span.start - 120, 0), span.start)
        is_whole = file.code[file.call_at(span)[1] :].lstrip().startswith(";")
        if (
            is_truncated
            and is_whole
            and any(document.compiling(span.start, lacking=function))
            and not document.is_rocm_branch(span.start)
        ):
            yield Assumption(
                span,
                f"`{function}` returns 64 lanes on ROCm, and this keeps 32 of them; hold the result in a `uint64_t`",
            )


def _is_group_width(translation: Translation, name: str) -> bool:
    """Whether `name` sizes tiles or shuffles: groups of 32 lanes work on a wider wavefront too."""
    for file, span in translation.occurrences(name):
        if re.search(
            r"(?:tiled_partition|thread_block_tile)\s*<\s*\Z", file.code[max(span.start - 40, 0) : span.start]
        ):
            return True
    for file in translation.skipped:
        for span, function, arguments in lanes.calls(file, _SHUFFLE) if name in file.words else ():
            width = arguments[3 if function.endswith("_sync") else 2 :]
            if (
                width
                and file.code[width[0].start : width[0].end].endswith(name)
                and translation.reaches(file, span.start)
            ):
                return True
    return False


def _sizes(document: NativeDocument, file: NativeFile) -> Iterator[Assumption]:
    is_size = facts.pattern("warps", "size-names").fullmatch
    for name in file.words:
        lower = name.lower()
        if "warp" not in lower or not is_size(lower.replace("_", "")):
            continue
        for span in file.occurrences(name):
            value = _SET_TO_WIDTH.match(file.code, span.end)
            if not value or _is_parameter(file, span):
                continue
            if value[1] == "64":
                yield from _wide_size(document, span, name)
            if value[1] == "64" or document.is_rocm_branch(span.start) or _has_other_value(file, name):
                continue
            compiles = list(document.compiling(span.start))
            if (
                compiles
                and not any(_is_group_width(each, name) for each in compiles)
                and not _is_only_a_group_size(file, name)
            ):
                yield Assumption(
                    span,
                    f"`{name}` fixes the warp at 32 lanes, but AMD Instinct GPUs run 64; {_ASK_FOR_THE_WIDTH}",
                )


def _wide_size(document: NativeDocument, span: Span, name: str) -> Iterator[Assumption]:
    """A file that serves both vendors and gives 64 lanes to every AMD GPU. One for ROCm alone has chosen its GPUs."""
    file = document.file
    widths = {value[1] for each in file.occurrences(name) if (value := _SET_TO_WIDTH.match(file.code, each.end))}
    is_for_all_of_rocm = document.is_rocm_branch(span.start) and not _ASKS_FOR_ARCHITECTURE.search(file.text)
    if "32" in widths and is_for_all_of_rocm and any(document.compiling(span.start)):
        problem = f"`{name}` fixes the warp at 64 lanes on ROCm, but Radeon GPUs run 32"
        yield Assumption(span, f"{problem}; {_ASK_FOR_THE_WIDTH}")


def _is_parameter(file: NativeFile, name: Span) -> bool:
    """A default is for the caller to override."""
    head = "" if file.directive_at(name.start) else file.head_of(name)
    return head.count("(") > head.count(")") or ("template" in head and head.count("<") > head.count(">"))


def _has_other_value(file: NativeFile, name: str) -> bool:
    """Whether 32 is only one of the widths that the file provides for."""
    return bool(re.search(rf"\b{name}(?:\s*=\s*|[ \t]+)\(?(?:64|warpSize|__AMDGCN_WAVEFRONT_SIZE)", file.code))


def _is_only_a_group_size(file: NativeFile, name: str) -> bool:
    """Whether nothing works across a whole warp, in a file that shows some thought for other widths."""
    if _spans_warp(file, Span(0, len(file.code))):
        return False
    widths = [len(arguments) > 2 + function.endswith("_sync") for _, function, arguments in lanes.calls(file, _SHUFFLE)]
    is_default = any(each.keyword == "ifndef" and each.argument == name for each in file.directives)
    return knows_rocm(file) or is_default or (bool(widths) and all(widths))


def _spans_warp(file: NativeFile, body: Span) -> bool:
    """Relative shuffles by less than 32 stay within their half of a wavefront. Votes and absolute lanes do not."""
    for match in _WHOLE_WARP.finditer(file.statements, *body):
        count = len(file.call_at(Span(*match.span()))[0])
        if not match[0].startswith("__shfl") or count == (3 if match[0].endswith("_sync") else 2):
            return True
    return False


def _lane_arithmetic(document: NativeDocument, file: NativeFile) -> Iterator[Assumption]:
    if not any(map(_WHOLE_WARP.fullmatch, file.words)):
        return
    for body in file.functions:
        if not _spans_warp(file, body):
            continue
        for match in _LANE_ARITHMETIC.finditer(file.statements, *body):
            compiles = document.compiling(match.start())
            if any(
                _WHOLE_WARP.search(each.statements(file), *body) for each in compiles
            ) and not document.is_rocm_branch(match.start()):
                yield Assumption(
                    Span(*match.span()),
                    "This counts 32 lanes to a warp, while the function also works across the whole warp, which has 64 "
                    "on AMD Instinct GPUs; use `warpSize`",
                )
                break
