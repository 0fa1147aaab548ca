"""Work out the type of an argument, or of what it points to, far enough to choose an overload."""

import re
from collections.abc import Iterator

from accel_lint.core.finding import Span
from accel_lint.native import lexing
from accel_lint.native.file import NativeFile
from accel_lint.native.translation import Translation

_DEEPEST = 8
_TYPE = r"(?:(?:const|volatile|unsigned|signed|long|typename)\s+)*((?:\w*::)*\w+)"
_DECORATION = r"(?:[\s*&]|\b(?:const|volatile|__restrict(?:__)?)\b)"
_CAST = re.compile(rf"(?:\w+_cast\s*<\s*{_TYPE}{_DECORATION}*>\s*\(|\(\s*{_TYPE}{_DECORATION}*\)\s*[\w(&*])")
_DECLARED_AS = re.compile(rf"(?<![\w:.>]){_TYPE}{_DECORATION}+\Z")
_STATEMENT_START = re.compile(r"(?:\A|[;{}(,]|\b(?:static|extern|constexpr|__\w+__(?:\(\w+\))?))\s*\Z")
_PATH = re.compile(r"(?:\w+\s*(?:\[\s*\]\s*)*(?:\.|->)\s*)*(\w+)\s*(?:\[\s*\]\s*)*(?:[-+](?!>).*)?", re.DOTALL)
_CALL = re.compile(r"(\w+)\s*\(")
_CONVERSION = re.compile(r"(?:__\w+2|make_)(half2?|bfloat162?)(?:_r[nzud])?")
_KEYWORDS = frozenset({"return", "else", "const", "new", "delete", "case", "sizeof", "volatile"})
_CANONICAL = (
    (re.compile(r"(?:__nv_|nv_|__)?half(2?)"), r"__half\1"),
    (re.compile(r"(?:__nv_|nv_|__hip_)?bfloat16(2?)"), r"__nv_bfloat16\1"),
    (re.compile(r"(?:std::)?(?:u?int\d+_t|size_t)|unsigned|uint"), "int"),
    (re.compile(r"((?:u?(?:char|short|int|long|longlong)|float|double)[234]?)"), r"\1"),
)


def _without_subscripts(text: str) -> str:
    while (shorter := re.sub(r"\[[^\[\]]+\]", "\0", text)) != text:
        text = shorter
    return text.replace("\0", "[]")


class Types:
    """Each answer is the set of types that something has in some use. What cannot be told is left out."""

    def __init__(self, translation: Translation) -> None:
        self._translation = translation

    def of(self, file: NativeFile, span: Span, depth: int = 0) -> set[str]:
        start, end = lexing.stripped(file.code, *span)
        if depth > _DEEPEST or start == end:
            return set()
        if cast := _CAST.match(file.code, start, end):
            is_member = re.search(r"[\])]\s*(?:\.|->)\s*\w+\Z", file.code[start:end])
            return set() if is_member else self.named(cast[1] or cast[2], file, start, depth + 1)
        if file.code[start] in "&*":
            return self.of(file, Span(start + 1, end), depth + 1)
        if file.code[start] == "(":
            parts, after = lexing.bracketed(file.code, start)
            is_member = re.search(r"\.|->", _without_subscripts(file.code[after:end]))
            return self.of(file, parts[0], depth + 1) if len(parts) == 1 and not is_member else set()
        if call := _CALL.match(file.code, start, end):
            arguments, after = file.call_at(Span(*call.span(1)))
            if after == end and (converted := _CONVERSION.fullmatch(call[1])):
                return self.named(converted[1], file, start, depth + 1)
            keeps_type = re.fullmatch(r"__(?:ld[a-z]+|h(?:add|sub|mul|fma|neg|abs|max|min)\w*)", call[1])
            return self.of(file, arguments[0], depth + 1) if after == end and keeps_type else set()
        path = _PATH.fullmatch(_without_subscripts(file.code[start:end]))
        return self._of_variable(path[1], file, start, path.start(1) > 0, depth + 1) if path else set()

    def _declarations(self, name: str) -> Iterator[tuple[NativeFile, Span, str]]:
        for file, span in self._translation.occurrences(name):
            start = max(span.start - 120, 0)
            found = _DECLARED_AS.search(file.statements, start, span.start)
            if found and found[1] not in _KEYWORDS and not file.directive_at(span.start):
                if _STATEMENT_START.search(file.statements, max(found.start() - 200, 0), found.start()):
                    yield file, span, found[1]

    def _of_variable(self, name: str, file: NativeFile, use: int, is_field: bool, depth: int) -> set[str]:
        declared = list(self._declarations(name))
        body = None if is_field else file.function_at(use)
        first = body.start - len(file.head_of(body)) if body else use
        local = [each for each in declared if each[0] is file and first <= each[1].start < use][-1:]
        outside = [each for each in declared if not each[0].function_at(each[1].start) and _ends_statement(*each[:2])]
        # Fields of that name may belong to any struct, and `.x` to a vector.
        if not local and (len(outside) != 1 or name in ("x", "y", "z", "w")):
            return set()
        owner, span, kind = (local or outside)[0]
        if kind == "auto":
            value = re.compile(r"\s*=([^;]*)").match(owner.code, span.end)
            return self.of(owner, Span(*value.span(1)), depth) if value else set()
        return self.named(kind, owner, use if local else span.start, depth)

    def named(self, name: str, file: NativeFile, use: int, depth: int = 0) -> set[str]:
        """The types that a type's name stands for."""
        for pattern, canonical in _CANONICAL:
            if match := pattern.fullmatch(name):
                return {match.expand(canonical)}
        if depth > _DEEPEST or "::" in name:
            return set()
        body = file.function_at(use)
        if body and re.search(rf"\b(?:typename|class)\s+{name}\b(?!\s*::)", file.head_of(body)):
            return self._instantiations(name, file, body, depth + 1)
        aliases = list(self._aliases(name))
        nearby = [each for each in aliases if body and each[0] is file and body.start < each[1] < use][-1:]
        if not nearby and (len(aliases) != 1 or aliases[0][0].function_at(aliases[0][1])):
            return set()
        owner, offset, meaning = (nearby or aliases)[0]
        return self.named(meaning, owner, offset, depth + 1) if meaning else set()

    def _aliases(self, name: str) -> Iterator[tuple[NativeFile, int, str]]:
        """With no meaning where it is more than a name, or the name is a template's parameter too."""
        for file, span in self._translation.occurrences(name):
            before = file.code[max(span.start - 80, 0) : span.start]
            if re.search(r"(?:\busing|#\s*define)\s+\Z", before):
                meaning = re.compile(rf"\s*=?\s*{_TYPE}[ \t]*[;\n]").match(file.code, span.end)
                yield file, span.start, meaning[1] if meaning else ""
            elif meaning := re.search(rf"\btypedef\s+{_TYPE}\s+\Z", before):
                yield file, span.start, meaning[1]
            elif re.search(r"[<,]\s*(?:typename|class)\s+\Z", before):
                yield file, span.start, ""

    def _instantiations(self, parameter: str, file: NativeFile, body: Span, depth: int) -> set[str]:
        """Nothing is sure of a template that has overloads, or that chooses by type."""
        head, function = file.head_of(body), file.name_of(body)
        if not function or re.search(r"\bif\s+constexpr\b|enable_if|requires", head + file.code[slice(*body)]):
            return set()
        if sum(owner.name_of(each) == function for owner in self._having(function) for each in owner.functions) > 1:
            return set()
        declared = lexing.template_arguments(head, head.rfind("template") + len("template"))[0]
        named = next(lexing.occurrences(head, function))
        formal = lexing.bracketed(head, head.index("(", named.end))[0]
        index, deduced = (
            next((at for at, each in enumerate(spans) if re.search(pattern, head[slice(*each)])), None)
            for spans, pattern in ((declared, rf"\s{parameter}\b"), (formal, rf"^(?:const\s+)?{parameter}[\s*&]"))
        )
        found: set[str] = set()
        for owner, span in self._translation.occurrences(function):
            given, end = lexing.template_arguments(owner.code, span.end)
            if index is not None and given[index:]:
                found |= self.named(owner.code[slice(*given[index])], owner, span.start, depth)
            elif deduced is not None and owner.function_at(span.start):
                launch = re.compile(r"\s*<<<[^;]*?>>>").match(owner.code, end)
                passed = owner.call_at(Span(span.start, launch.end() if launch else end))[0]
                found |= self.of(owner, passed[deduced], depth) if passed[deduced:] else set()
        return found

    def _having(self, word: str) -> list[NativeFile]:
        return [file for file in self._translation.skipped if word in file.words]

    def of_parameter(self, file: NativeFile, function: Span) -> set[str]:
        """The type of a definition's first parameter."""
        parameters = file.call_at(function)[0]
        declared = re.compile(_TYPE).match(file.code, parameters[0].start) if parameters else None
        if declared and "::" in declared[1]:
            return {declared[1]}
        return self.named(declared[1], file, function.start) if declared else set()


def _ends_statement(file: NativeFile, name: Span) -> bool:
    """As a field or a global does, and a parameter does not."""
    return bool(re.compile(r"\s*(?:\[[^;]*\]\s*)?(?:=[^;(){]*)?;").match(file.statements, name.end))
