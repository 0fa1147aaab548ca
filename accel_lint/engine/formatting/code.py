"""The code in a file, apart from how it is stored, so that a formatter changes no encoding, line end or output."""

from accel_lint.core.source import Source, as_bytes, as_text
from accel_lint.engine.formatting.statements import line_edits
from accel_lint.engine.formatting.tools import Tool
from accel_lint.notebook.layout import StoredCell, code_cells

Code = dict[int, str]
"""The text of each cell by its number, with "\\n" for line ends. A plain file has one."""


def _source(text: str) -> Source:
    return Source("cell", text.encode(errors="surrogatepass"), "text")


class PythonFile:
    def __init__(self, path: str, data: bytes) -> None:
        self._source = Source(path, data, "python")
        self.code: Code = {0: self._source.text}

    def input_for(self, tool: Tool, code: Code) -> bytes:
        """Only black reads a coding cookie."""
        return as_bytes(self._source.path, code[0]) if tool.program == "black" else code[0].encode()

    def read_output(self, tool: Tool, data: bytes) -> Code:
        return {0: _source(as_text(self._source.path, data) if tool.program == "black" else data.decode()).text}

    def holding(self, code: Code) -> bytes:
        return self._source.edited(line_edits(self.code[0], code[0]))


class NotebookFile:
    def __init__(self, path: str, data: bytes) -> None:
        self._json = data.decode()
        self._cells: list[StoredCell] = code_cells(self._json.replace("\ufeff", " ", self._json.startswith("\ufeff")))
        self.code: Code = {cell.number: _source(cell.code).text for cell in self._cells}

    def input_for(self, tool: Tool, code: Code) -> bytes:
        return self.holding(code).removeprefix("\ufeff".encode())

    def read_output(self, tool: Tool, data: bytes) -> Code:
        return self.code | NotebookFile("", data).code

    def holding(self, code: Code) -> bytes:
        text = self._json
        for cell in reversed(self._cells):
            if edits := line_edits(self.code[cell.number], code[cell.number]):
                stored = cell.json_for(_source(cell.code).edited(edits).decode(errors="surrogatepass"))
                text = text[: cell.start] + stored + text[cell.start + len(cell.json) :]
        return text.encode()


def open_code(path: str, data: bytes) -> PythonFile | NotebookFile:
    return (NotebookFile if path.endswith(".ipynb") else PythonFile)(path, data)
