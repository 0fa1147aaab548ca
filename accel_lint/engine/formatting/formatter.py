"""Keep a fixed file acceptable to the tools that accepted it before, and leave the rest of it alone."""

import os
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from tempfile import TemporaryDirectory
from threading import Lock

from accel_lint.core.errors import UnreadableError
from accel_lint.engine.checker import Checker
from accel_lint.engine.documents import open_document, open_source
from accel_lint.engine.formatting.code import Code, NotebookFile, PythonFile, open_code
from accel_lint.engine.formatting.first_party import knowing
from accel_lint.engine.formatting.programs import Programs, ToolError
from accel_lint.engine.formatting.statements import touched_only
from accel_lint.engine.formatting.tools import Tool, Tools
from accel_lint.engine.runner import Runner
from accel_lint.engine.workspace import Workspace
from accel_lint.project.settings import Settings

_PARSING = Lock()  # threads only wait for the programs: parsing changes the warning filters of the whole process


class Formatter:
    def __init__(self) -> None:
        self._tools = Tools()
        self._programs = Programs()
        self._problems: dict[str, str] = {}

    def format(
        self, versions: Mapping[str, tuple[bytes | None, bytes]], unwritten: Sequence[str], runner: Runner
    ) -> dict[str, bytes]:
        """From each file before (None if it is new) and after its fixes, the files that formatting changes.

        `unwritten` are the project's modules that are not on disk yet.
        """
        files: list[_File] = []
        for path, (before, fixed) in versions.items():
            settings = runner.configuration.for_folder(os.path.dirname(path))
            tools = [] if settings.formatter == "none" else self._tools.for_file(path, settings.formatter)
            if tools and open_source(path, fixed).kind == "python":
                files.append(_File(path, before, fixed, settings, tools, self._programs))
        if not files:
            return {}
        with TemporaryDirectory() as scratch, ThreadPoolExecutor(runner.jobs) as pool:
            inform = partial(knowing, unwritten=unwritten, programs=self._programs, scratch=scratch)
            results = list(pool.map(lambda file: file.formatted(inform), files))
        for file in files:
            self._problems = file.problems | self._problems
        return {file.path: data for file, data in zip(files, results, strict=True) if data != versions[file.path][1]}

    def note(self) -> str | None:
        """One line for all the programs that were wanted and did not work."""
        causes = "; ".join(f"{program} {problem}" for program, problem in sorted(self._problems.items()))
        advice = "Format the fixed files yourself, or turn this off with --formatter none"
        return f"the project's formatting was not applied: {causes}. {advice}." if causes else None


class _File:
    def __init__(
        self, path: str, before: bytes | None, fixed: bytes, settings: Settings, tools: list[Tool], programs: Programs
    ) -> None:
        self.path = path
        self.problems: dict[str, str] = {}
        self._settings, self._tools, self._programs = settings, tools, programs
        self._file = open_code(path, fixed)
        self._before = None if before is None else open_code(path, before)
        self._new_line_end = b"\n"

    def formatted(self, inform: Callable[[Tool, str], Tool]) -> bytes:
        code = self._file.code
        # The best attested sorter has the last word.
        for tool in reversed([tool for tool in self._tools if tool.sorts_imports]):
            try:
                code = self._by_first_that_fits([inform(tool, self.path)], code)
            except ToolError as error:
                self.problems[tool.program] = str(error)
        code = self._by_first_that_fits([tool for tool in self._tools if not tool.sorts_imports], code)
        return self._file.holding(code).replace(b"\n", self._new_line_end)

    def _validate(self, code: Code) -> None:
        with _PARSING:
            project = Checker(Workspace()).project_of(self.path, self._settings)
            open_document(open_source(self.path, self._file.holding(code)), project).validate()

    def _run(self, tool: Tool, file: PythonFile | NotebookFile, code: Code) -> Code:
        output = self._programs.run(tool, self.path, file.input_for(tool, code))
        if self._before is None and b"\r\n" in output:
            self._new_line_end = b"\r\n"
        return file.read_output(tool, output)

    def _by_first_that_fits(self, tools: list[Tool], code: Code) -> Code:
        """Settings outlive their tools, so of several the one that accepted the file is taken to be in use."""
        problems: dict[str, str] = {}
        in_part: Code | None = None
        for tool in tools:
            try:
                result = self._run(tool, self._file, code)
                if result == code:
                    return code
                self._validate(result)
                if self._before is None:
                    return result
                before, wanted = self._before.code, self._run(tool, self._before, self._before.code)
                if wanted == before:
                    return result
                if tool.is_certain and not tool.sorts_imports and in_part is None:
                    with _PARSING:
                        in_part = {
                            cell: touched_only(before.get(cell, ""), wanted.get(cell, ""), text, result[cell])
                            for cell, text in code.items()
                        }
            except ToolError as error:
                problems[tool.program] = str(error)
            except (UnreadableError, UnicodeError):
                problems[tool.program] = "printed something that is not the file's code"
        self.problems.update(problems)
        return in_part or code
