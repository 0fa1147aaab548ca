"""Check one file: run the rules, drop what is suppressed, and ask the codemods for fixes."""

import gc
import os
import re
from collections import Counter
from collections.abc import Hashable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, field, replace

from accel_lint.core.errors import AccelLintError, UnreadableError
from accel_lint.core.finding import Finding, Fix, Position, Span, affecting
from accel_lint.core.recursion import room_to_recurse
from accel_lint.core.rule import Hazard, NoFixError, Rule
from accel_lint.core.source import Source
from accel_lint.core.targets import release_text
from accel_lint.engine.causes import leaders_of
from accel_lint.engine.documents import open_document
from accel_lint.engine.registry import registry
from accel_lint.engine.suppression import Suppressions
from accel_lint.engine.workspace import Workspace
from accel_lint.project.document import Document, SharingError
from accel_lint.project.roots import Roots
from accel_lint.project.search import Search
from accel_lint.project.settings import Settings
from accel_lint.project.view import Inputs, Project, ProjectStore

UNREADABLE, UNUSED_SUPPRESSION = "unreadable-file", "unused-suppression"


_NO_INPUTS = Inputs()
_LINE_BREAK = re.compile(r"\\?\n\s*")  # in the code that a reason quotes
# Bytes, as measured: an object with its share of the tables, and what is known of a file.
_FOR_AN_OBJECT, _FOR_A_FILE = 200, 4300
_FOR_A_PORTED_BYTE = 1500  # at worst. Nothing is freed while a file is checked, so room is made before
_MOST_ROOM, _LEAST_ROOM = 320 * 2**20, 120 * 2**20
Task = tuple[str, Settings]
"""A file to check, and how."""


@dataclass
class FileResult:
    findings: list[Finding] = field(default_factory=list)
    inputs: Inputs = _NO_INPUTS
    """Recorded only for the cache and for fixing."""
    error: str | None = None
    """Why the file could not be checked, where that is no fault of the file."""
    has_dead_end: bool = False
    """Whether the run passed over deliberate code that stops a target."""


class Checker:
    """Checks files against one state of the workspace, and shares what it learns of their projects."""

    def __init__(self, workspace: Workspace, with_inputs: bool = False, is_busy: bool = False) -> None:
        self._workspace = workspace
        self._with_inputs = with_inputs
        self._is_busy = is_busy
        self._roots = Roots()
        self._stores: dict[str, ProjectStore] = {}

    def project_of(self, path: str, settings: Settings) -> Project:
        size = len(self._workspace.read_or_none(path) or b"") if settings.port else 0
        self._free_memory(path, _FOR_A_PORTED_BYTE * size)
        return Project(self._store_of(path), settings)

    def _store_of(self, path: str) -> ProjectStore:
        root = self._roots.of(path)
        if root not in self._stores:
            self._stores[root] = ProjectStore(root, self._workspace, self._with_inputs, self._is_busy)
        return self._stores[root]

    def search_to_share(self, tasks: Sequence[Task]) -> Search | None:
        """That of a project which every worker of a large run would search."""
        return self._store_of(tasks[len(tasks) // 2][0]).search if self._is_busy else None

    def check(self, path: str, settings: Settings) -> FileResult:
        rules = registry().selected(settings, path)
        project = self.project_of(path, settings)
        source, result = None, FileResult()
        try:
            source = self._workspace.source(path)
            with _blaming("the parser", path):
                result = _result(source, project, rules)
        except UnreadableError as error:
            result.findings = _despite(error, path, source, project, rules)
        except AccelLintError as error:
            result.error = str(error)
        if self._with_inputs:
            result.inputs = project.inputs(path, is_kept=not result.error)
        return result

    def close(self) -> None:
        """Let go of all that was learnt. Python would find its cycles late, and a run that fixes has many checkers."""
        while self._stores:
            self._stores.popitem()[1].close()

    def _free_memory(self, path: str, wanted: int) -> None:
        """Trees are millions of small objects. Python's own schedule would scan them over and over as they live."""
        stores = self._stores.values()
        used = _FOR_AN_OBJECT * gc.get_count()[0] + sum(store.bytes_kept for store in stores)
        room = _MOST_ROOM - _FOR_A_FILE * sum(store.files_known for store in stores) - wanted
        if used > max(room, _LEAST_ROOM):
            for store in stores:
                store.close_documents()
            # Files come in order, so a project that does not hold this one is done with.
            for root in [each for each in self._stores if not path.startswith(os.path.join(each, ""))]:
                self._stores.pop(root).close()
            gc.collect(0)  # closing leaves few cycles, but those of a fix hold its file's text


@contextmanager
def _blaming(culprit: str, path: str) -> Iterator[None]:
    try:
        yield
    except (UnreadableError, AccelLintError, NoFixError):
        raise
    except RecursionError:
        raise UnreadableError("the code is nested too deeply to analyse") from None
    except Exception as error:
        if os.environ.get("ACCEL_LINT_TRACEBACK"):
            raise
        said = str(error).partition("\n")[0]  # a node prints as thousands of lines
        raise AccelLintError(f"{culprit} crashed on {path}: {type(error).__name__}: {said}") from error


def _result(source: Source, project: Project, rules: list[Rule]) -> FileResult:
    document = open_document(source, project)
    with suppress(SharingError), document.sharing():
        return _checked(document, rules)
    return _checked(open_document(source, project), rules)


def _checked(document: Document, rules: list[Rule]) -> FileResult:
    is_deferred = document.seems_valid
    if not is_deferred:
        document.validate()
    try:
        with room_to_recurse():  # not around `validate`: Python's parser takes its nesting limit from this
            findings = sorted(_findings(document, rules), key=lambda finding: finding.sort_key)
            result = FileResult(findings, has_dead_end=document.has_dead_end())
    except Exception:
        if is_deferred:
            document.validate()  # a syntax error is the likeliest cause, and the clearest message
        raise
    if is_deferred and findings:
        document.validate()
    return result


def _unreadable(rule: Rule, path: str, source: Source | None, error: UnreadableError) -> Finding:
    position = source.position(error.offset) if source else Position(1, 1)
    message = str(error)[:1].upper() + str(error)[1:]
    span = Span(error.offset, error.offset)
    return Finding(rule.code, rule.name, message, path, span, position, position, (), error.fix)


def _despite(
    error: UnreadableError, path: str, source: Source | None, project: Project, rules: list[Rule]
) -> list[Finding]:
    """What can be said of a file that was not read whole. No fix is safe beside code that was not seen."""
    errors, found = [error], []
    with suppress(UnreadableError, AccelLintError), _blaming("the parser", path):
        if source and (part := open_document(source, project).readable_part()):
            with room_to_recurse():
                found = [each for each in _findings(part[0], rules) if each.name != UNUSED_SUPPRESSION]
            errors = part[1]
    found = [replace(each, fix=None, no_fix_reason="LibCST cannot read all of this file") for each in found]
    found += (_unreadable(rule, path, source, each) for each in errors for rule in rules if rule.name == UNREADABLE)
    return sorted(found, key=lambda finding: finding.sort_key)


def _findings(document: Document, rules: list[Rule]) -> Iterator[Finding]:
    kind, path = document.source.kind, document.source.path
    suppressions = Suppressions(document)
    hazards: dict[tuple[Rule, Span], Hazard] = {}
    for rule in rules:
        if kind in rule.kinds and rule.nodes:
            try:
                for span, hazard in _hazards(document, rule).items():
                    hazards[rule, span] = hazard
            except Exception:  # entering `_blaming` for every rule of every file would cost more than most rules do
                with _blaming(f"rule {rule.code} ({rule.name})", path):
                    raise
    hidden = {key for key in hazards if suppressions.hides(*key)}
    # To ignore a rule in the whole file is to switch it off, which says nothing of what its findings lead to.
    live = [key for key in hazards if _is_live(document, key[0], hazards[key]) and not suppressions.ignores(key[0])]
    leaders = leaders_of({key: _causes(document, key[0], hazards[key]) if len(live) > 1 else () for key in live})
    hidden.update([key for key in live if leaders[key] in hidden])
    document.suppressed = [document.statement_at(span.start) for rule, span in hazards if (rule, span) in hidden]
    sizes = Counter(leaders[key] for key in live if key not in hidden)
    for rule in rules:
        if rule.name == UNUSED_SUPPRESSION:
            _credit_for_port(document, suppressions, rules)
            for directive in suppressions.directives:
                for hazard in rule.check(directive, rules):
                    if not suppressions.hides(rule, directive.span) and _is_live(document, rule, hazard):
                        yield _finding(document, rule, directive.span, hazard)
    for key in live:
        if key not in hidden:
            yield _finding(document, *key, hazards[key], leaders[key][1].start if sizes[leaders[key]] > 1 else None)


def _credit_for_port(document: Document, suppressions: Suppressions, rules: list[Rule]) -> None:
    """A rule finds more in a port, and a comment that hides only such a finding is still in use."""
    own = (each for each in suppressions.directives if each.is_own)
    unused = {name for each in own for name in each.names or () if name not in each.used}
    doubted = [rule for rule in rules if {rule.code, rule.name} & unused] if unused else []
    if not doubted or document.settings.port:
        return
    with closing(open_document(document.source, document.project.in_port())) as ported:
        for rule in (each for each in doubted if document.source.kind in each.kinds and each.nodes):
            with _blaming(f"rule {rule.code} ({rule.name})", document.source.path):
                for span in _hazards(ported, rule):
                    suppressions.hides(rule, span)


def _targets(document: Document, rule: Rule, hazard: Hazard) -> tuple[str, ...]:
    breaks_on = rule.targets if hazard.targets is None else hazard.targets
    return tuple(target for target in document.settings.target if target in breaks_on)


def _is_live(document: Document, rule: Rule, hazard: Hazard) -> bool:
    return not rule.targets or bool(_targets(document, rule, hazard))


def _causes(document: Document, rule: Rule, hazard: Hazard) -> list[Hashable]:
    with _blaming(f"rule {rule.code} ({rule.name})", document.source.path):
        return list(rule.causes(document, hazard.node)) if rule.causes else []


def _span(document: Document, node: object) -> Span:
    return node if isinstance(node, Span) else document.span(node)


def _hazards(document: Document, rule: Rule) -> dict[Span, Hazard]:
    """One for each place. Where several nodes lead to it the first in the file counts, whatever order they come in."""
    found: dict[Span, tuple[object, Hazard]] = {}
    for node in document.nodes_for(rule):
        for hazard in rule.check(node, document):
            span = _span(document, hazard.node)
            earlier = found[span][0] if span in found else None
            if earlier is None or (earlier is not node and document.span(node) < document.span(earlier)):
                found[span] = node, hazard
    return {span: hazard for span, (_, hazard) in found.items()}


def _finding(document: Document, rule: Rule, span: Span, hazard: Hazard, cause: int | None = None) -> Finding:
    source, targets = document.source, _targets(document, rule, hazard)
    message = hazard.message + affecting(targets)
    fix, reason, needs_torch = None, None, None
    try:
        fix = _fix(document, rule, hazard)
    except NoFixError as refusal:
        reason, needs_torch = _LINE_BREAK.sub(" ", str(refusal)), refusal.needs_torch
    start, end = source.position(span.start), source.position(span.end)
    return Finding(
        rule.code, rule.name, message, source.path, span, start, end, targets, fix, reason, needs_torch, cause
    )


def _fix(document: Document, rule: Rule, hazard: Hazard) -> Fix | None:
    codemod = registry().codemods.get(rule.name)
    if codemod is None:
        return None
    with _blaming(f"the fix of rule {rule.code} ({rule.name})", document.source.path):
        fix = codemod.build(hazard, document)
    if obstacle := document.source.obstacle([edit for edit in fix.edits if edit.path is None]):
        raise NoFixError(obstacle)
    if fix.torch and fix.torch > document.usable_torch:
        wanted, oldest = release_text(fix.torch), release_text(document.usable_torch)
        limit = "--min-torch is" if document.settings.min_torch else "the project allows"
        raise NoFixError(f"it needs torch {wanted}, and {limit} {oldest}", fix.torch)
    return fix
