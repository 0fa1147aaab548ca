"""Collect the edits and shims that mend a native file, and make one fix of them."""

import os
import re

from accel_lint.core.finding import Edit, Fix, Span
from accel_lint.native import lexing, shimmed
from accel_lint.native.document import NativeDocument
from accel_lint.native.file import SHIM_HEADER, Define, Include, NativeFile
from accel_lint.native.macros import Compiler
from accel_lint.native.translation import Translation
from accel_lint.rule import NoFixError

from . import added_header, shim_header
from .shims.shim import Shim

_ON_REQUEST = (shimmed.UNORDERED, shimmed.WARPS_OF_32)
_OPEN, _INCLUDE, _REQUEST, _CLOSE = range(1, 5)


def _is_top_level(file: NativeFile, offset: int) -> bool:
    return file.statements.count("{", 0, offset) == file.statements.count("}", 0, offset)


def line_of(file: NativeFile, span: Span) -> Span:
    """The whole lines of a directive, with the last line break."""
    start = file.code.rfind("\n", 0, span.start) + 1
    if file.text[start : span.start].strip():
        raise NoFixError("the include does not begin its line")
    if not file.text.startswith("\n", span.end):
        raise NoFixError("the file ends in the middle of a line")
    return Span(start, span.end + 1)


def preamble(file: NativeFile) -> list[Span]:
    """The includes, guards and whole conditionals that come before any code or macro, and that every compile reads."""
    first_code = lexing.stripped(file.statements, 0, len(file.statements)).start
    directives = [each for each in file.directives if each.span.start < first_code]
    found, depth = [], 0
    if len(directives) > 1 and directives[0].keyword in ("ifndef", "if") and isinstance(directives[1], Define):
        opened = [each.keyword.startswith("if") - (each.keyword == "endif") for each in file.directives]
        encloses_all = all(sum(opened[:count]) > 0 for count in range(1, len(opened)))
        if encloses_all and not file.statements[file.directives[-1].span.end :].strip():
            found, directives = [directives[1].span], directives[2:]
    has_include = False
    for each in directives:
        depth += each.keyword.startswith("if") - (each.keyword == "endif")
        has_include |= isinstance(each, Include) or (each.keyword, each.argument) == ("pragma", "once")
        if depth == 0 and has_include:
            found.append(each.span)
            has_include = False
    return found


class Repair:
    def __init__(self, document: NativeDocument) -> None:
        self.document = document
        self.file = document.file
        self.edits: list[Edit] = []
        self.is_safe = True
        self.replaced: Include | None = None
        """An include of the preamble that the shim header may stand in for."""
        self._shims: list[Shim] = []
        self._first_use = len(self.file.text)

    def compiles_of(self, offset: int) -> list[Translation]:
        return [each for each in self.document.compiling(offset) if each.compiler is Compiler.HIPCC]

    def add(self, shim: Shim, use: int) -> None:
        self._shims.append(shim)
        self._first_use = min(self._first_use, use)
        self.is_safe = False  # whatever ships or copies the sources has one more file to take along

    @property
    def needs_include(self) -> bool:
        return bool(self._shims) and not any(each.argument.endswith(SHIM_HEADER) for each in self.file.includes)

    @property
    def has_shims(self) -> bool:
        return bool(self._shims)

    def fix(self, message: str) -> Fix:
        edits, creates = list(self.edits), tuple[tuple[str, str], ...]()
        if self._shims:
            path = self._header_path()
            additions, creates = shim_header.with_shims(self.document.project, path, self._shims)
            edits += [*self._inclusion(path), *additions]
            if not edits and not creates:
                raise NoFixError(f"{SHIM_HEADER} has the definition, but is included too late")
            creates += tuple(added_header.forwarders(self.document.project, self.file, path))
            edits += added_header.manifest_entries(self.document.project, self.file, path)
        return Fix(message, tuple(dict.fromkeys(edits)), self.is_safe, creates=creates)

    def _header_path(self) -> str:
        compiles = [each for each in self.document.rocm_compiles if each.compiler is Compiler.HIPCC]
        for each in compiles:
            sites = (link for link in each.inclusions if link.target is self.file)
            if not all(_is_top_level(step.file, step.include.span.start) for link in sites for step in link.chain):
                raise NoFixError("the file is included inside braces, where no other header can be")
        known = {header.path for header in map(shimmed.header_of, compiles) if header}
        if len(known) > 1:
            raise NoFixError(f"the sources that include this file use more than one {SHIM_HEADER}")
        return known.pop() if known else shim_header.path_for(self.document.project, self.file)

    def _inclusion(self, path: str) -> list[Edit]:
        """Under a guard, so that nvcc needs no new file."""
        file = self.file
        requests = [
            f"using namespace {namespace};\n"
            for namespace in _ON_REQUEST
            if any(each.namespace == namespace for each in self._shims)
            and not re.search(rf"\busing\s+namespace\s+{namespace}\b", file.code)
        ]
        if own := next((each for each in file.includes if each.argument.endswith(SHIM_HEADER)), None):
            at = line_of(file, own.span).end
            return [Edit(at, at, line, None, _REQUEST) for line in requests]
        relative = added_header.relative(path, os.path.dirname(file.path))
        opening, closing, rest = "#ifdef __HIPCC__\n", "#endif\n", []
        if self.replaced:
            at, end = line_of(file, self.replaced.span)
            closing, rest = "#else\n", [Edit(at, end, f"{file.text[at:end]}#endif\n", None, _OPEN)]
        elif before := [each for each in preamble(file) if each.end < self._first_use]:
            at = line_of(file, before[-1]).end
            opening = "\n" + opening
        else:
            at, closing = self._after_heading(), closing + "\n"
        lines = [(opening, _OPEN), (f'#include "{relative}"\n', _INCLUDE), (closing, _CLOSE)]
        lines += ((each, _REQUEST) for each in requests)
        return [*(Edit(at, at, line, None, rank) for line, rank in lines), *rest]

    def _after_heading(self) -> int:
        """After the comments that a blank line parts from the first code."""
        first = lexing.stripped(self.file.code, 0, len(self.file.code)).start
        gaps = [match.end() for match in re.finditer(r"\n[ \t]*\n", self.file.text[:first])]
        return max((at for at in gaps if self.file.code[at - 1] == "\n"), default=0)
