"""Let ROCm into the code that a test of `__CUDA_ARCH__` keeps from it."""

import re
from collections.abc import Iterator

from accel_lint.core.finding import Edit, Span
from accel_lint.native import conditions, facts, gaps, lanes, missing
from accel_lint.native.emptied import Emptied
from accel_lint.native.file import Directive, NativeFile
from accel_lint.native.translation import Translation
from accel_lint.rule import NoFixError

from .repair import Repair
from .split_wavefront import masked_shims
from .supply_missing import checked_shim

_ARCHITECTURE = "__CUDA_ARCH__"
_PREFIXES = {"if": "", "elif": "", "ifdef": "defined ", "ifndef": "!defined "}


class _Architecture:
    """Macros of which only the architecture is known; 0 is undefined."""

    def __init__(self, number: int) -> None:
        self._number = number

    def is_defined(self, name: str) -> bool | None:
        return bool(self._number) if name == _ARCHITECTURE else None

    def value(self, name: str) -> int | None:
        return self._number if name == _ARCHITECTURE else None


def _reached(translation: Translation, file: NativeFile, body: Span) -> Iterator[tuple[NativeFile, Span]]:
    """The body, and those of the project's functions and macros that it leads to."""
    pending, seen = [(file, body)], set[str]()
    while pending:
        owner, span = pending.pop()
        yield owner, span
        for word in sorted(set(re.findall(r"\w+", owner.code[slice(*span)])) - seen):
            seen.add(word)
            for other, name in translation.declarations(word):
                macro = other.directive_at(name.start)
                following = (
                    each for each in other.functions if each.start > name.start and other.name_of(each) == word
                )
                if found := macro.span if macro else next(following, None):
                    pending.append((other, found))


def _check_portable(found: Emptied, file: NativeFile) -> None:
    """What is let in must compile, at the latest once the fixes for its own findings are made."""
    working = found.working
    if {each.include for each in working.inclusions} - {each.include for each in found.compile.inclusions}:
        raise NoFixError("an include that the code may need is under such a test too")
    if any(gaps.lacks_header(each.include.argument) for each in working.outside_headers):
        raise NoFixError("the code may need a header that ROCm lacks")
    for owner, span in _reached(working, file, found.body):
        if (owner, span) != (file, found.body) and not found.compile.reaches(owner, span.start):
            raise NoFixError("what the code calls is under such a test too")
        if any(working.reaches(owner, each.start()) for each in re.compile(r"\b_*asm").finditer(owner.code, *span)):
            raise NoFixError("the code has inline assembly")
        for use in missing.uses_in(working, owner):
            if span.start <= use.span.start < span.end and "spelling" not in use.advice:
                checked_shim(use, [working])
        if any(span.start < each[0].start < span.end for each in lanes.calls(owner, facts.pattern("warps", "masked"))):
            masked_shims(working, owner)


def _rewritten(file: NativeFile, test: Directive, passes: bool) -> Edit:
    keyword, condition = test.keyword, test.argument
    end = test.span.start + len(file.code[slice(*test.span)].rstrip())
    if _PREFIXES[keyword]:
        keyword, condition = "if", f"{_PREFIXES[keyword].strip()}({condition})"
    else:
        condition = file.text[end - len(condition) : end]
    joint, other = ("|| ", "&&") if passes else ("&& !", "||")
    outline = condition
    while (flatter := re.sub(r"\([^()]*\)", "", outline)) != outline:
        outline = flatter
    condition = f"({condition})" if other in outline else condition
    start = file.code.index(test.keyword, test.span.start)
    return Edit(start, end, f"{keyword} {condition} {joint}defined(__HIPCC__)")


def open_arch_guard(repair: Repair, found: Emptied) -> str:
    file = repair.file
    _check_portable(found, file)
    edits = []
    for test in file.directives:
        if found.body.start < test.span.start < found.body.end and test.keyword in _PREFIXES:
            if _ARCHITECTURE in re.findall(r"\w+", test.argument):
                evaluate = conditions.parsed(_PREFIXES[test.keyword] + test.argument)
                now, wanted = evaluate(_Architecture(0)), evaluate(_Architecture(found.working.architecture))
                if now is None or wanted is None:
                    raise NoFixError("the test depends on other macros too")
                if bool(now) != bool(wanted):
                    edits.append(_rewritten(file, test, bool(wanted)))
    if not edits:
        raise NoFixError(f"the test of `{_ARCHITECTURE}` is in a macro, which other code may share")
    repair.edits += edits
    repair.is_safe = False
    return "Compile the code on ROCm too"
