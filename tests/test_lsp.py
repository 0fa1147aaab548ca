"""The server runs as `accel-lint --lsp`, and pygls's client talks to it over standard input and output."""

import asyncio
import re
import sys
from contextlib import asynccontextmanager
from functools import wraps

import pytest
from commands import cli, refusal
from lsprotocol import types
from pygls.lsp.client import LanguageClient

pytestmark = pytest.mark.usefixtures("toy_rules")
EVERYWHERE = types.Range(types.Position(0, 0), types.Position(99, 0))
MODERN = types.ClientCapabilities(
    workspace=types.WorkspaceClientCapabilities(
        workspace_edit=types.WorkspaceEditClientCapabilities(True, list(types.ResourceOperationKind))
    ),
    text_document=types.TextDocumentClientCapabilities(
        code_action=types.CodeActionClientCapabilities(resolve_support=types.ClientCodeActionResolveOptions(["edit"]))
    ),
)


def conversation(test):
    @wraps(test)
    def run(**fixtures):
        asyncio.run(asyncio.wait_for(test(**fixtures), 60))

    return run


class Editor:
    def __init__(self, root):
        self.root, self.client = root, LanguageClient("test", "1")
        self.published, self.messages, self.version = asyncio.Queue(), [], 0
        self.client.feature(types.TEXT_DOCUMENT_PUBLISH_DIAGNOSTICS)(lambda params: self.published.put_nowait(params))
        self.client.feature(types.WINDOW_SHOW_MESSAGE)(lambda params: self.messages.append(params.message))

    async def diagnostics(self):
        return list((await self.published.get()).diagnostics)

    async def open(self, text, name="a b.py"):
        self.uri = name if ":" in name else (self.root / name).as_uri()
        item = types.TextDocumentItem(self.uri, "python", self.version, text)
        self.client.text_document_did_open(types.DidOpenTextDocumentParams(item))
        return await self.diagnostics()

    async def type(self, text):
        self.version += 1
        document = types.VersionedTextDocumentIdentifier(self.version, self.uri)
        change = types.TextDocumentContentChangeWholeDocument(text)
        self.client.text_document_did_change(types.DidChangeTextDocumentParams(document, [change]))
        return await self.diagnostics()

    async def actions(self, where=EVERYWHERE, only=None):
        params = types.CodeActionParams(
            types.TextDocumentIdentifier(self.uri), where, types.CodeActionContext([], only)
        )
        return list(await self.client.text_document_code_action_async(params))


@asynccontextmanager
async def editing(project, capabilities=None):
    editor = Editor(project.root)
    await editor.client.start_io(sys.executable, "-m", "accel_lint", "--lsp")
    try:
        await editor.client.initialize_async(types.InitializeParams(capabilities or types.ClientCapabilities()))
        editor.client.initialized(types.InitializedParams())
        yield editor
    finally:
        await editor.client.shutdown_async(None)
        editor.client.exit(None)
        await editor.client.stop()


def applied(text, edits):
    """As an editor does it, in UTF-16 code units."""
    lines = [line.encode("utf-16-le") for line in re.findall(r".*\n|.+", text)]
    data = b"".join(lines)
    for edit in reversed(edits):
        start, end = (sum(map(len, lines[: at.line])) + 2 * at.character for at in (edit.range.start, edit.range.end))
        data = data[:start] + edit.new_text.encode("utf-16-le") + data[end:]
    return data.decode("utf-16-le")


def places(diagnostics):
    return [(each.code, str(each.range)) for each in diagnostics]


@conversation
async def test_diagnostics_follow_the_buffer_in_utf_16(project):
    async with editing(project) as editor:
        assert places(await editor.open('\f\r\n"😀é\u2028", old_a\r\n')) == [("TOY001", "1:8-1:13")]
        assert places(await editor.type('# coding: latin-1\n"é", old_a')) == [("TOY001", "1:5-1:10")]
        assert [each.code for each in await editor.type("def f(:")] == ["ACC001"]
        editor.client.text_document_did_close(
            types.DidCloseTextDocumentParams(types.TextDocumentIdentifier(editor.uri))
        )
        assert await editor.diagnostics() == []
        assert places(await editor.open("old_a", "untitled:Untitled-1")) == [("TOY001", "0:0-0:5")]


@conversation
async def test_positions_use_the_encoding_that_the_client_prefers(project):
    utf_8 = types.ClientCapabilities(general=types.GeneralClientCapabilities(position_encodings=["utf-8"]))
    async with editing(project, utf_8) as editor:
        assert places(await editor.open('"😀", old_a')) == [("TOY001", "0:8-0:13")]


@conversation
async def test_quick_fix_and_fix_all(project):
    text = 'old_a\r\nrisky_b\r\nmanual_c\r\n"😀", old_d, "😀"'
    async with editing(project) as editor:
        diagnostics = await editor.open(text)
        quick, everything = await editor.actions(diagnostics[3].range)
        assert applied(text, quick.edit.changes[editor.uri]) == text.replace("old_d", "new_d")
        assert applied(text, everything.edit.changes[editor.uri]) == text.replace("old", "new")
        (unsafe,) = await editor.actions(diagnostics[1].range, ["quickfix"])
        assert (unsafe.title, unsafe.is_preferred) == ("accel-lint (TOY002): Rename it boldly (unsafe fix)", False)
        assert [each.title for each in await editor.actions(diagnostics[2].range, ["source.fixAll"])] == [
            everything.title
        ]
        assert await editor.actions(only=["source.organizeImports"]) == []


@conversation
async def test_a_real_fix_is_what_the_command_writes_and_a_late_one_is_dropped(project):
    text = "import torch\n\nx = torch.ones(1).cuda()\n"
    async with editing(project, MODERN) as editor:
        await editor.open(text)
        quick, _ = await editor.actions()
        (change,) = (await editor.client.code_action_resolve_async(quick)).edit.document_changes
        assert change.text_document.version == 0
        assert applied(text, change.edits) == cli("--fix", "-", stdin=text).out != text
        await editor.type("\n" + text)
        assert (await editor.client.code_action_resolve_async(quick)).edit is None


@conversation
async def test_every_fix_goes_through_the_projects_formatter(project):
    project.write({"ruff.toml": "line-length = 40\n[format]\n", "accel-lint.toml": "unsafe-fixes = true"})
    text = "import torch\n\nreport(torch.cuda.device_count(), 1)\n"
    async with editing(project) as editor:
        await editor.open(text)
        quick, everything = (applied(text, each.edit.changes[editor.uri]) for each in await editor.actions())
        assert quick == everything == "import torch\n\nreport(\n    torch.accelerator.device_count(), 1\n)\n"


@conversation
async def test_fixes_that_reach_other_files(project):
    project.write({"other.py": "linked_a\n"})
    async with editing(project, MODERN) as editor:
        await editor.open("linked_a\nshimmed_b\nmoved_c\n")
        resolved = [await editor.client.code_action_resolve_async(each) for each in await editor.actions()]
        linked, shimmed, moved, everything = (each.edit.document_changes for each in resolved)
        assert applied("linked_a\n", linked[1].edits) == "new_a\n"
        assert (shimmed[1].kind, applied("", shimmed[2].edits)) == ("create", "SHIM = 1\n")
        assert moved[1].new_uri == (project.root / "elsewhere.py").as_uri()
        assert not everything, "fix-all keeps to its document"
    async with editing(project) as editor:
        await editor.open("shimmed_b\nmoved_c\n")
        assert await editor.actions(only=["quickfix"]) == []
    assert project.read("other.py") == "linked_a\n"


@conversation
async def test_settings_and_baseline_hold_and_a_bad_setting_is_shown_once(project):
    project.write({"a b.py": "old_a\n", "accel-lint.toml": 'baseline = "known.json"\nexclude = ["vendor"]'})
    cli("--write-baseline", "known.json")
    async with editing(project) as editor:
        assert await editor.open("old_a", "vendor/x.py") == []
        assert places(await editor.open("old_a\nold_b\n")) == [("TOY001", "1:0-1:5")]
        project.write({"accel-lint.toml": "selcet = []"})
        assert await editor.type("old_c") == await editor.type("old_d") == []
        assert len(editor.messages) == 1
        assert "did you mean 'select'" in editor.messages[0]


def test_without_the_extra(project, monkeypatch):
    monkeypatch.setitem(sys.modules, "pygls", None)
    assert 'pip install ".[lsp]"' in refusal("--lsp")


@conversation
async def test_other_places_of_a_cause_are_related_and_have_quick_fixes(project):
    async with editing(project) as editor:
        (diagnostic,) = await editor.open("import torch\ntorch.cuda.synchronize()\ntorch.cuda.synchronize()\n")
        (related,) = diagnostic.related_information
        assert (diagnostic.range.start.line, related.location.range.start.line) == (1, 2)
        (action,) = await editor.actions(related.location.range, only=["quickfix"])
        assert "ACC201" in action.title
