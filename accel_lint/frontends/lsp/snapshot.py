"""Check and fix one open document, as the editor holds it at this moment."""

import os
from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property

from lsprotocol import types
from pygls import uris
from pygls.workspace import TextDocument

from accel_lint.core.errors import AccelLintError, UnreadableError
from accel_lint.core.finding import Finding
from accel_lint.core.source import as_bytes, as_text
from accel_lint.engine.causes import merged
from accel_lint.engine.fixing import Fixed, fix, fix_one
from accel_lint.engine.narrowing import Narrowing
from accel_lint.engine.runner import Runner, errors_of, findings_of
from accel_lint.engine.workspace import Workspace
from accel_lint.frontends.lsp.positions import EditorText
from accel_lint.project.config import Configuration
from accel_lint.project.discovery import has_rules, may_be_config

FileChange = types.TextDocumentEdit | types.CreateFile | types.RenameFile | types.DeleteFile


def path_of(document: TextDocument) -> str | None:
    if path := uris.to_fs_path(document.uri):
        return path
    is_unsaved_python = document.uri.startswith("untitled:") and document.language_id == "python"
    return os.path.abspath(f"{os.path.basename(document.path)}.py") if is_unsaved_python else None


class Snapshot:
    """Settings and other files are read anew for each one, so nothing goes stale."""

    def __init__(
        self, path: str, opened: Mapping[str, TextDocument], configuration: Configuration, position_encoding: str
    ) -> None:
        self._path, self._opened, self._encoding = path, opened, position_encoding
        self._runner = Runner(configuration)
        self._workspace = Workspace({name: as_bytes(name, each.source) for name, each in opened.items()})
        is_checked = has_rules(path) or may_be_config(path)
        self._files = [path] if is_checked and not configuration.excludes(path) else []
        self._narrowing = Narrowing(configuration, [], self._files, self._workspace)
        self._versions = {each.uri: each.version for each in opened.values()}
        self._unsafe = bool(configuration.run_option("unsafe-fixes", False, os.path.dirname(path)))

    def is_of(self, documents: Iterable[TextDocument]) -> bool:
        return all(self._versions.get(each.uri, each.version) == each.version for each in documents)

    @cached_property
    def diagnostics(self) -> list[tuple[Finding, types.Diagnostic]]:
        results = self._runner.check(self._files, self._workspace)
        if errors := errors_of(results):
            raise AccelLintError(errors[0])
        findings = merged(self._narrowing.narrow(findings_of(results), self._workspace))
        return list(zip(findings, self._described(findings), strict=True))

    def _described(self, findings: list[Finding]) -> Iterator[types.Diagnostic]:
        text = EditorText(self._opened[self._path].source, self._encoding)
        try:
            source = self._workspace.source(self._path)
        except UnreadableError:
            source = None

        def range_of(place: Finding) -> types.Range:
            start, end = map(source.position_in_file, place.span) if source else [place.location] * 2
            return types.Range(text.position(start), text.position(end))

        for finding in findings:
            related = [
                types.DiagnosticRelatedInformation(
                    types.Location(self._uri(other.path), range_of(other)), f"{other.code} {other.message}"
                )
                for other in finding.related
            ]
            yield types.Diagnostic(
                range_of(finding),
                "\n".join(filter(None, [finding.message, None if finding.fix else finding.help])),
                severity=types.DiagnosticSeverity.Error
                if finding.code == "ACC001"
                else types.DiagnosticSeverity.Warning,
                code=finding.code,
                source="accel-lint",
                related_information=related or None,
            )

    def fixed_one(self, finding: Finding) -> Fixed:
        return fix_one(self._runner, finding, self._workspace)

    def fixed_all(self) -> Fixed:
        """Editors run this on save, unasked, so it keeps to the document."""
        return fix(self._runner, self._files, self._workspace, self._unsafe, self._narrowing.narrow_to_own_file)

    def _uri(self, path: str) -> str:
        return self._opened[path].uri if path in self._opened else str(uris.from_fs_path(path))

    def _file_changes(self, fixed: Fixed) -> Iterator[FileChange]:
        for path, data in fixed.changes().items():
            if data is None:
                continue  # the old name of a renamed file
            old_path = fixed.renamed_from.get(path, path)
            original, opened = fixed.originals[old_path], self._opened.get(old_path)
            if original is None:
                yield types.CreateFile(self._uri(path))
            before, after = as_text(old_path, original or b""), as_text(path, data)
            if not opened:  # editors do not count the BOM of a file that they load
                before, after = before.removeprefix("\ufeff"), after.removeprefix("\ufeff")
            if edits := EditorText(before, self._encoding).edits_to(after):
                version = self._versions[opened.uri] if opened else None
                yield types.TextDocumentEdit(
                    types.OptionalVersionedTextDocumentIdentifier(self._uri(old_path), version), edits
                )
            if old_path != path:
                yield types.RenameFile(self._uri(old_path), self._uri(path))

    def edit(self, fixed: Fixed, client: types.WorkspaceEditClientCapabilities) -> types.WorkspaceEdit:
        if fixed.errors:
            raise AccelLintError(fixed.errors[0])
        changes = list(self._file_changes(fixed))
        if client.document_changes:
            return types.WorkspaceEdit(document_changes=changes)
        edited = [change for change in changes if isinstance(change, types.TextDocumentEdit)]
        plain = {each.text_document.uri: [e for e in each.edits if isinstance(e, types.TextEdit)] for each in edited}
        return types.WorkspaceEdit(changes=plain)
