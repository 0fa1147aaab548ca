"""Collect the edits of one fix, in one Python file or several, and spell operations in each file's device API."""

import re
from collections import defaultdict
from collections.abc import Callable, Collection
from typing import NamedTuple

import libcst as cst

from accel_lint.core import globs
from accel_lint.core.finding import Edit, Fix, Span
from accel_lint.core.targets import Release, release
from accel_lint.facts.tables import table
from accel_lint.python.model import Model, built_in
from accel_lint.rule import NoFixError

from . import (
    device_functions,
    device_module,
    far_module,
    importer,
    layout,
    limits,
    module_text,
    own_layer,
    safety,
    shim,
)
from .at_hand import type_at_hand
from .compiled_code import is_under_torchscript, torch_to_trace
from .late_calls import late_scalers

_NAME = re.compile(r"(?<![\w.\"'{])(?:torch\.distributed(?=\.)|[A-Za-z_]\w*)(?![\w=\"'}])")
_TORCH_FLOORS = {
    "set_default_device": "2.0",
    "current_accelerator": "2.7",
    "get_device_module": "2.4",
    "get_default_backend_for_device": "2.6",
}
_DERIVED = {
    "device": "{device-type}",
    "device-at": "torch.device({device-type}, {index})",
    "amp-type": "{device-type}",
    "available": '{device-type} != "cpu"',
    "backend": "torch.distributed.get_default_backend_for_device({device-type})",
}

_SUPPRESSES = re.compile(r"accel-lint:|noqa.*ACC")
_SUPPRESSES_FILE = re.compile(r"#\s*accel-lint:\s*ignore-file")


class _Change(NamedTuple):
    span: Span
    make: Callable[[str], str]
    """From the span's text, with the changes inside it made."""


class Rewrite:
    def __init__(self, model: Model, plan: "dict[str, Rewrite] | None" = None) -> None:
        self.model = model
        self.plan = {} if plan is None else plan
        """The rewrites of all the files that this fix spans, by path."""
        self.plan[model.source.path] = self
        self.api = model.api_name()
        self.layer = model.layer_of()
        self.is_safe = True
        self.done: set[cst.CSTNode] = set()
        """The nodes that have been rewritten, for fixes that reach one in several ways."""
        self.opened: set[cst.CSTNode] = set()
        """The tests that have been widened, and what has followed them."""
        self._changes: list[_Change] = []
        self._names: list[importer.Name] = []
        self._torch: Release | None = None
        self._released: set[str] = set()
        self._shim: shim.Shim | None = None
        self._shim_members: set[str] = set()
        self._module: tuple[str, str] | None = None
        """The path of the project's device module, and its name here."""

    @property
    def has_changes(self) -> bool:
        return any(each._changes for each in self.plan.values())

    def is_new(self, node: cst.CSTNode) -> bool:
        """Note a node as opened, and say whether that is the first time."""
        was_opened = node in self.opened
        self.opened.add(node)
        return not was_opened

    def unsafe(self) -> None:
        self.is_safe = False

    def needs(self, since: str | Release) -> None:
        number = release(since) if isinstance(since, str) else since
        self._torch = max(self._torch or number, number)

    def code(self, node: cst.CSTNode) -> str:
        return self.model.tree.code(node, with_parentheses=True)

    def replace(self, node: cst.CSTNode, code: str) -> None:
        self.transform(node, lambda _: code)
        self.release(node)

    def release(self, node: cst.CSTNode) -> None:
        """Note that the names in `node` lose a use."""
        names = self.model.tree.descendants(node, cst.Name)
        self._released.update(
            self.model.released_at(node, (each.value for each in names if self.model.is_variable(each)))
        )

    def transform(self, node: cst.CSTNode, make: Callable[[str], str], with_parentheses: bool = False) -> None:
        """Replace a node with what `make` gives for its text, once the changes inside it are made."""
        if is_under_torchscript(self.model, node):
            raise NoFixError("TorchScript cannot compile the portable form")
        field = self.model.tree.enclosing(node, cst.FormattedStringExpression)
        if field is None:
            self.change(self.model.tree.span(node, with_parentheses), make)
            return
        if field.equal:
            raise NoFixError("the f-string prints this code itself")
        outer = self.model.tree.enclosing(field, cst.FormattedString)
        used, other = ("'", '"') if outer and outer.end == "'" else ('"', "'")
        self.change(self.model.tree.span(node, with_parentheses), lambda text: make(text).replace(used, other))

    def change(self, span: Span, make: Callable[[str], str]) -> None:
        self._changes.append(_Change(span, make))

    def edit(self, start: int, end: int, code: str) -> None:
        self.change(Span(start, end), lambda _: code)

    def guard(self, line: cst.CSTNode, condition: str, otherwise: str = "") -> None:
        """Put a statement under `if condition:`."""
        span = layout.whole_lines(self.model, line)
        indent, unit = self.model.outline.indent_at(self.model.tree.span(line).start), layout.indent_unit(self.model)
        tail = f"\n{indent}else:\n{indent}{unit}{otherwise}" if otherwise else ""
        self.change(span, lambda text: f"{indent}if {condition}:\n{layout.indented(text, unit)}{tail}")

    def remove_lines(self, first: cst.CSTNode, last: cst.CSTNode | None = None) -> None:
        start, end = layout.whole_lines(self.model, first, last)
        is_last = end == len(self.model.source.text)
        self.edit(start - is_last, end + (not is_last), "")
        words = re.findall(r"(?<![\w.])[A-Za-z_]\w*", self.model.outline.masked[start:end])
        self._released.update(self.model.released_at(first, words))

    def has(self, operation: str) -> bool:
        """Whether the file's API, if it is not torch, spells an operation itself."""
        derivable = operation in _DERIVED and "device-type" in self.layer.spellings
        return self.api != "torch" and (operation in self.layer.spellings or derivable)

    def spell(self, operation: str, at: cst.CSTNode, index: str = "") -> str:
        """One of the keys of an API table. What a user's table leaves out is derived, or else spelt with torch."""
        if operation == "amp-type" and not late_scalers(self.model) and (code := type_at_hand(self.model, at)):
            return code
        if operation == "device-type" and (name := self.own_function("string", at)):
            return f"{name}()"
        if operation in ("device", "device-type") and (name := self.own_function("object", at)):
            return f"{name}()" + ".type" * (operation == "device-type")
        if operation == "device" and (name := self.own_function("string", at)):
            return f"{self.written('torch.device', at)}({name}())"
        spellings = self.layer.spellings
        if operation not in spellings and self.has(operation):
            template = _DERIVED[operation].replace("{device-type}", spellings["device-type"])
        else:
            template = spellings.get(operation) or built_in("torch").spellings[operation]
        return self.written(template, at).replace("{index}", index)

    def spell_built_type(self, at: cst.CSTNode) -> str:
        """For a device or a test of one. The type for autocast will not do: on older torch it is "cuda" on MPS."""
        code = self.spell("amp-type", at)
        if code.endswith(".accelerator_type()") and limits.hides_mps_from_autocast(self.model):
            self._shim_members.add("built_for")
            return code.replace(".accelerator_type()", ".built_for()")
        return code

    def spell_device_except(self, kinds: Collection[str], at: cst.CSTNode) -> str | None:
        """For a device that is the CPU on these accelerators. None unless the device module can be given that."""
        usual = self.spell("device", at)
        path, name = self._module or ("", "")
        if usual != f"{name}.device()" or not module_text.can_grow(self.model, path):
            return None
        listed = self.written(", ".join(f'"{each}"' for each in kinds), at)
        return f"{name}.device_except({listed})"

    def own_function(self, role: str, at: cst.CSTNode) -> str | None:
        """The name here of the function by which the project itself does something, unless an API was asked for."""
        is_chosen = self.model.settings.api != "auto" or self.api not in ("torch", "shim")
        found = None if is_chosen else own_layer.name_of(self.model, role, at, is_for_all=bool(self.opened))
        return found and self.use(found)

    def spell_with_torch(self, operation: str, at: cst.CSTNode) -> str:
        return self.written(built_in("torch").spellings[operation], at)

    @property
    def falls_back_on_cpu(self) -> bool:
        """A user's table needs a test of its own for availability only if its device type can be an absent one."""
        return self.api not in self.model.settings.apis or "available" not in self.layer.spellings

    @property
    def can_call_module(self) -> bool:
        """Whether the file's API leaves room for the project's device module, and the file can import one."""
        return self.api in ("torch", "shim") and device_module.has_module_in_reach(self.model)

    def gives_device_objects(self, operation: str) -> bool:
        return self.api in ("torch", "shim") or not self.has(operation)

    def written(self, template: str, at: cst.CSTNode) -> str:
        """A template of ours with its names made to mean the right thing at `at`, in the file's quotes."""
        if self.api == "shim":
            template = template.replace("torch.accelerator.is_available()", "accel.is_available()")
        if self.api == "shim" and self.model.settings.api != "shim":
            template = re.sub(r"\baccel\.", f"{device_functions.MODULE}.", template)
        template = limits.with_module(self.model, template)
        for floor in limits.floors(self.model, template):
            self.needs(floor)
        template = device_functions.expanded(self.model, template, at)
        if self.model.settings.api == "shim":
            template = template.replace(device_functions.MODULE, "accel")
        if traced := torch_to_trace(self.model, template, at):
            self.needs(traced)
        for word, since in _TORCH_FLOORS.items():
            if word in template:
                self.needs(since)
        for member in re.findall(r"torch\.accelerator\.(\w+)", template):
            self.needs(table("accelerator_api")[member]["since"])
        self._shim_members.update(re.findall(r"\baccel\.(\w+)", template) if self.api == "shim" else ())
        return _NAME.sub(lambda match: self._resolve(match[0], at), template).replace('"', layout.quote(self.model))

    def _resolve(self, word: str, at: cst.CSTNode) -> str:
        if word == "torch.distributed":
            return importer.visible_alias(self.model, word, at) or f"{self._resolve('torch', at)}.distributed"
        statements = {"torch": "import torch"} | {importer.bound_by(each): each for each in self.layer.imports}
        if word == "accel" and self.api == "shim":
            self._shim = shim.shim_for(self.model)
            statements[word] = self._shim.statement
        if word in device_functions.VARIABLES:
            return self.use(device_functions.variable(self.model, word, at))
        if word == device_functions.MODULE:
            path, name = far_module.imported_module(self.model, at)
            self._module = path, self.use(name)
            return self._module[1]
        if word in ("str", "int", "list") and self.model.visible(word, at):
            raise NoFixError(f"`{word}` is not the builtin here")
        if word not in statements:
            return word
        if statements[word] in self.layer.imports and importer.would_be_circular(self.model, statements[word], at):
            raise NoFixError(f"this file is part of the {self.api} API, or is imported by it")
        return self.imported(statements[word], at)

    def imported(self, statement: str, at: cst.CSTNode) -> str:
        return self.use(importer.imported(self.model, statement, at))

    def use(self, name: importer.Name) -> str:
        """Its import is added if the finished fix has the name."""
        self._names.append(name)
        return name.text

    def of(self, model: Model) -> "Rewrite":
        """The part of this fix that is in some file. Its `model` may be another reading of that file."""
        return self.plan.get(model.source.path) or Rewrite(model, self.plan)

    def finish(self, message: str) -> Fix:
        """One fix for all the files, so that it is made in all or in none."""
        fix = self._own_part(message)
        needed = defaultdict[str, set[str]](set)
        self._note_functions(fix, needed)
        for path, other in sorted(self.plan.items()):
            if other is not self and other._changes:
                part = other._part_for_another(message)
                other._note_functions(part, needed)
                edits = (*fix.edits, *(edit._replace(path=path) for edit in part.edits))
                since = max(filter(None, (fix.torch, part.torch)), default=None)
                creates = tuple(dict.fromkeys(fix.creates + part.creates))
                fix = Fix(message, edits, False, since, (), creates, fix.released + part.released)
        for path, functions in sorted(needed.items()):
            if functions:
                oldest = self.model.project.memo(device_module.oldest_torch_served, path)
                fix = module_text.with_functions(self.model, fix, path, functions, oldest)
        return fix

    def _note_functions(self, part: Fix, needed: dict[str, set[str]]) -> None:
        if self._module:
            path, name = self._module
            written = " ".join(edit.content for edit in part.edits if not edit.shared_rank)
            needed[path].update(module_text.known(re.findall(rf"(?<![\w.]){name}\.(\w+)", written)))

    def _part_for_another(self, message: str) -> Fix:
        model = self.model
        path, text = model.source.path, model.source.text
        model.suppressed = [
            model.statement_at(start) for start, end in model.comments() if _SUPPRESSES.search(text, start, end)
        ]
        try:
            if (
                model.settings.matches(model.settings.exclude, path)
                or not model.is_readable
                or _SUPPRESSES_FILE.search(text)
            ):
                raise NoFixError("it is excluded, or cannot be read")
            return self._own_part(message)
        except NoFixError as refusal:
            raise NoFixError(
                f"{globs.relative(path, model.project.root)} would have to change too, but {refusal}"
            ) from None

    def _own_part(self, message: str) -> Fix:
        # Of two changes to one span, the later is the outer.
        latest_first = self._changes[::-1]
        edits = self._merged(sorted(latest_first, key=_outermost_first))
        safety.check(self.model, edits)
        written = set(re.findall(r"\w+", " ".join(edit.content for edit in edits)))
        for name in self._names:
            if name.text in written:
                edits += (edit for edit in name.edits if edit not in edits)
                if name.since:
                    self.needs(name.since)
        creates: tuple[tuple[str, str], ...] = ()
        if self._shim:
            shim.check_members(self._shim, self._shim_members, self.model.project.root)
            creates = (
                ((self._shim.path, shim.template(self.model.usable_torch)),) if self._shim.existing is None else ()
            )
        edits.sort(key=lambda edit: (edit.start, edit.end, not edit.shared_rank, edit.shared_rank))
        return Fix(message, tuple(edits), self.is_safe, self._torch, (), creates, tuple(sorted(self._released)))

    def _merged(self, changes: list[_Change]) -> list[Edit]:
        """One edit for each outermost change."""
        edits: list[Edit] = []
        text, index = self.model.source.text, 0
        while index < len(changes):
            (start, end), make = changes[index]
            stop = index + 1
            while stop < len(changes) and changes[stop].span.start < end:
                if changes[stop].span.end > end:
                    raise NoFixError("its edits overlap")
                stop += 1
            pieces: list[str] = []
            done = start
            for inner in self._merged(changes[index + 1 : stop]):
                pieces += text[done : inner.start], inner.content
                done = inner.end
            content = make("".join([*pieces, text[done:end]]))
            if re.fullmatch(r"\w\w", text[start - 1 : start] + content[:1]) and not text[start:end][:1].isalnum():
                content = f" {content}"  # as after `else` in `else"cuda"`
            if edits and edits[-1].end == start:  # as separate edits, two insertions at one place would have no order
                start, content = edits[-1].start, edits.pop().content + content
            edits.append(Edit(start, end, content))
            index = stop
        return edits


def _outermost_first(change: _Change) -> tuple[int, bool, int]:
    start, end = change.span
    return start, start != end, -end
