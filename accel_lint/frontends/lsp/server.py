"""The protocol: publish diagnostics as documents change, and offer fixes as code actions."""

import asyncio
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stdout
from functools import partial

from lsprotocol import types
from pygls.lsp.server import LanguageServer

from accel_lint.core.errors import AccelLintError
from accel_lint.core.finding import Fix
from accel_lint.engine.fixing import Fixed
from accel_lint.frontends.lsp.snapshot import Snapshot, path_of
from accel_lint.project.config import Configuration
from accel_lint.version import VERSION

QUICK_FIX, FIX_ALL = "quickfix", "source.fixAll.accel-lint"
_TYPING_PAUSE_SECONDS = 0.2


def _ranges(diagnostic: types.Diagnostic) -> list[types.Range]:
    return [diagnostic.range, *(each.location.range for each in diagnostic.related_information or ())]


class _Server(LanguageServer):
    def __init__(self, configure: Callable[[], Configuration]) -> None:
        # Whole texts: pygls applies partial changes by lines of its own, which differ from the editor's at form feeds.
        super().__init__("accel-lint", VERSION, types.TextDocumentSyncKind.Full)
        self._configure = configure
        self._snapshots: dict[str, Snapshot] = {}
        self._timers: dict[str, asyncio.TimerHandle] = {}
        self._offered: dict[int, tuple[Snapshot, Callable[[], Fixed]]] = {}
        self._offers = 0
        self._last_error = ""
        self._warned: set[str] = set()

    @contextmanager
    def _showing_errors(self) -> Iterator[None]:
        try:
            yield
        except AccelLintError as error:
            if str(error) != self._last_error:  # a bad setting would show at every keystroke
                self._last_error = str(error)
                self.window_show_message(types.ShowMessageParams(types.MessageType.Error, f"accel-lint: {error}"))

    def _snapshot(self, uri: str) -> Snapshot | None:
        if uri not in self._snapshots:
            opened = {path: each for each in self.workspace.text_documents.values() if (path := path_of(each))}
            path = path_of(self.workspace.get_text_document(uri))
            if path is None or path not in opened:
                return None
            encoding = self.workspace.position_encoding or types.PositionEncodingKind.Utf16
            self._snapshots[uri] = Snapshot(path, opened, self._configure(), types.PositionEncodingKind(encoding).value)
        return self._snapshots[uri]

    def _publish(self, uri: str) -> None:
        diagnostics = []
        with self._showing_errors():
            if snapshot := self._snapshot(uri):
                diagnostics = [diagnostic for _, diagnostic in snapshot.diagnostics]
        version = self.workspace.get_text_document(uri).version
        self.text_document_publish_diagnostics(types.PublishDiagnosticsParams(uri, diagnostics, version))

    def changed(self, uri: str, delay: float = 0) -> None:
        self._snapshots.clear()
        if uri in self._timers:
            self._timers[uri].cancel()
        self._timers[uri] = asyncio.get_running_loop().call_later(delay, self._publish, uri)

    def saved(self) -> None:
        """Any open file may rest on the one that was saved, and it may have been the settings."""
        for document in self.workspace.text_documents.values():
            self.changed(document.uri)

    @property
    def _edit_support(self) -> types.WorkspaceEditClientCapabilities:
        workspace = self.client_capabilities.workspace
        return (workspace and workspace.workspace_edit) or types.WorkspaceEditClientCapabilities()

    def _client_can_make(self, fix: Fix) -> bool:
        support = self._edit_support
        able = (support.document_changes and support.resource_operations) or ()
        needed = {types.ResourceOperationKind.Create: fix.creates, types.ResourceOperationKind.Rename: fix.renames}
        return all(operation in able for operation, files in needed.items() if files)

    def _edit(self, snapshot: Snapshot, fixed: Fixed) -> types.WorkspaceEdit:
        if fixed.warning and fixed.warning not in self._warned:
            self._warned.add(fixed.warning)
            self.window_show_message(types.ShowMessageParams(types.MessageType.Warning, f"accel-lint: {fixed.warning}"))
        return snapshot.edit(fixed, self._edit_support)

    def _offer(self, action: types.CodeAction, snapshot: Snapshot, make: Callable[[], Fixed]) -> types.CodeAction:
        """Editors ask for actions at every move of the cursor, so an edit is built only when chosen, if they allow."""
        documents = self.client_capabilities.text_document
        resolves = documents and documents.code_action and documents.code_action.resolve_support
        if resolves and "edit" in resolves.properties:
            self._offers += 1
            self._offered[self._offers] = snapshot, make
            action.data = self._offers
        else:
            action.edit = self._edit(snapshot, make())
        return action

    def _actions(self, snapshot: Snapshot, params: types.CodeActionParams) -> Iterator[types.CodeAction]:
        def is_wanted(kind: str) -> bool:
            return not params.context.only or any(
                f"{kind}.".startswith(f"{getattr(each, 'value', each)}.") for each in params.context.only
            )

        fixable = [
            (place, place.fix, diagnostic, where)
            for finding, diagnostic in snapshot.diagnostics
            for place, where in zip(finding.places, _ranges(diagnostic), strict=True)
            if place.fix
        ]
        for finding, fix, diagnostic, where in fixable if is_wanted(QUICK_FIX) else ():
            is_here = where.start <= params.range.end and params.range.start <= where.end
            if is_here and self._client_can_make(fix):
                title = f"accel-lint ({finding.code}): {fix.message}{'' if fix.safe else ' (unsafe fix)'}"
                action = types.CodeAction(title, kind=QUICK_FIX, diagnostics=[diagnostic], is_preferred=fix.safe)
                yield self._offer(action, snapshot, partial(snapshot.fixed_one, finding))
        if fixable and is_wanted(FIX_ALL):
            yield self._offer(types.CodeAction("accel-lint: Fix all", kind=FIX_ALL), snapshot, snapshot.fixed_all)

    def actions(self, params: types.CodeActionParams) -> list[types.CodeAction]:
        current = list(self._snapshots.values())
        self._offered = {number: offer for number, offer in self._offered.items() if offer[0] in current}
        with self._showing_errors():
            if snapshot := self._snapshot(params.text_document.uri):
                return list(self._actions(snapshot, params))
        return []

    def resolve(self, action: types.CodeAction) -> types.CodeAction:
        """An action offered for a text that has since changed gets no edit."""
        if isinstance(action.data, int) and action.data in self._offered:
            snapshot, make = self._offered[action.data]
            if snapshot.is_of(self.workspace.text_documents.values()):
                with self._showing_errors():
                    action.edit = self._edit(snapshot, make())
        return action


def serve(configure: Callable[[], Configuration]) -> int:
    """Returns the exit status that the protocol asks for: 0 after a `shutdown` request, else 1."""
    server, status = _Server(configure), 1

    @server.feature(types.SHUTDOWN)
    def shut_down(params: None) -> None:
        nonlocal status
        status = 0

    @server.feature(types.TEXT_DOCUMENT_DID_OPEN)
    @server.feature(types.TEXT_DOCUMENT_DID_CLOSE)
    def opened_or_closed(params: types.DidOpenTextDocumentParams | types.DidCloseTextDocumentParams) -> None:
        server.changed(params.text_document.uri)

    @server.feature(types.TEXT_DOCUMENT_DID_CHANGE)
    def changed(params: types.DidChangeTextDocumentParams) -> None:
        server.changed(params.text_document.uri, _TYPING_PAUSE_SECONDS)

    @server.feature(types.TEXT_DOCUMENT_DID_SAVE)
    def saved(params: types.DidSaveTextDocumentParams) -> None:
        server.saved()

    @server.feature(
        types.TEXT_DOCUMENT_CODE_ACTION, types.CodeActionOptions([QUICK_FIX, FIX_ALL], resolve_provider=True)
    )
    def actions(params: types.CodeActionParams) -> list[types.CodeAction]:
        return server.actions(params)

    @server.feature(types.CODE_ACTION_RESOLVE)
    def resolve(action: types.CodeAction) -> types.CodeAction:
        return server.resolve(action)

    # pygls closes its channel, so it gets one of its own. A plugin that prints must not garble the protocol.
    with open(sys.stdout.fileno(), "wb", closefd=False) as channel, redirect_stdout(sys.stderr):
        server.start_io(sys.stdin.buffer, channel)
    return status
