"""Which parts of an application its programs can get to. Whatever cannot be followed counts as run."""

import builtins
import os
import re
from collections.abc import Iterable, Iterator
from enum import IntEnum
from fnmatch import fnmatchcase

from accel_lint.facts.tables import table
from accel_lint.python.usage.modules import Modules
from accel_lint.python.usage.parts import File, Part

_WORD = re.compile(r"[A-Za-z_]\w*")


class Access(IntEnum):
    WRITTEN = 0
    LOOKED_UP = 1
    BY_USERS = 2
    """They may also call any method."""


class Liveness:
    """Give it the ways in, and then `settle` it. Functions and classes go by imports, and methods by their name."""

    def __init__(self, root: str, files: dict[str, File]) -> None:
        self.files = files
        self.modules = Modules(root, files)
        self.live: set[Part] = set()
        self.exposed: set[Part] = set()
        """Those that may be called where their name is not written."""
        self.words: set[str] = set()
        """Those of strings and other files, by which anything that is loaded may be looked up."""
        self._pending: list[tuple[str, Part]] = []
        self._followed: set[tuple[str, str, Access]] = set()
        self._members: set[str] = set()
        self._patterns: set[str] = set()
        self._texts: set[str] = set()
        self._flags: set[str] = set()
        self._open_classes: set[Part] = set()
        self._bases: dict[Part, list[tuple[str, Part]]] = {}
        self._has_named_definition = False

    def load(self, path: str) -> None:
        self._run(path, self.files[path].top)

    def open(self, path: str, access: Access = Access.LOOKED_UP) -> None:
        """Any name of a module may be used."""
        self.load(path)
        file = self.files[path]
        for name in (*file.definitions, *file.bound):
            # Only a package hands on the modules that it imports.
            places = (place for each in file.bound.get(name, ()) for place in self._places(path, each))
            if path.endswith("__init__.py") or all(left for _, left in places):
                self._take(path, name, max(access, Access.LOOKED_UP))

    def name(self, texts: Iterable[str]) -> None:
        """Strings that may name a module, a file or a definition."""
        for text in set(texts) - self._texts:
            self._texts.add(text)
            self.words.update(words := _WORD.findall(text.removesuffix(".py")))
            if len(words) > 1 or text.endswith(".py"):
                for path, rest in self.modules.on_way_to("", ".".join(words)):
                    file = self.files[path]
                    if rest.partition(".")[0] in (*file.definitions, *file.bound):
                        self._has_named_definition = True
                        self._take(path, rest)
                    elif not rest and file.has_main_test:
                        self.load(path)
                    elif not rest:
                        self.open(path)

    def open_all_classes(self) -> None:
        self._flags.add("methods")

    def settle(self) -> None:
        while self._pending:
            while self._pending:
                self._visit(*self._pending.pop())
            self._look_up_by_name()
            self._call_methods()
            if not self._pending and "imports" in self._flags and not self._has_named_definition:
                for path in self.files:  # nothing tells what is imported
                    self.open(path)

    def _run(self, path: str, part: Part) -> None:
        if part not in self.live:
            self.live.add(part)
            self._pending.append((path, part))

    def _take(self, path: str, dotted: str, access: Access = Access.WRITTEN) -> None:
        """Use a dotted name of a module; with none, the module itself."""
        if (state := (path, dotted, access)) in self._followed:
            return
        self._followed.add(state)
        self.load(path)
        file, word = self.files[path], dotted.partition(".")[0]
        if word in ("", "__dict__", "__getattribute__"):
            self.open(path, access)
        for part in file.definitions.get(word, ()):
            self._run(path, part)
            self.exposed.update([part] * (access >= Access.LOOKED_UP))
            self._open_classes.update([part] * (access == Access.BY_USERS))
        for target in file.imported_as(dotted):
            for other, left in self._places(path, target):
                if left.count(".") <= dotted.count("."):  # or else it is only a package on the way
                    self._take(other, "" if left == "*" else left, access)

    def _places(self, path: str, name: str) -> list[tuple[str, str]]:
        """A project may be installed under a name that none of its folders has."""
        found = [*self.modules.on_way_to(path, name)]
        package, _, rest = name.partition(".")
        if found or not rest or package in table("usage")["passive-packages"]:
            return found
        return [(other, left) for other, left in self.modules.on_way_to(path, rest) if left]

    def _visit(self, path: str, part: Part) -> None:
        file = self.files[path]
        self._members |= part.members
        self.name(part.strings)
        for name in part.names:
            if "*" in file.bound or (word := name.partition(".")[0]) in file.bound or word in file.definitions:
                self._take(path, name)
        for other, _ in (place for each in part.imports for place in self._places(path, each)):
            self.load(other)
        if part is file.top:
            for package in self.modules.packages_of(path):
                self.load(package)
            for each in file.parts:
                if each.name.endswith("__") or self._is_registered(path, each):
                    self.exposed.add(each)
                    self._run(path, each)
        self._follow_flags(path, part)

    def _follow_flags(self, path: str, part: Part) -> None:
        self._flags |= part.flags & {"subclasses", "unpickles", "loads files"}
        file = self.files[path]
        evaluates = "evaluates" in part.flags and "eval" not in (*file.definitions, *file.bound)
        if evaluates or "own names" in part.flags:
            for name in (*file.definitions, *file.bound):
                self._take(path, name, Access.LOOKED_UP)
            self._patterns.update(each.removeprefix("self.") for each in part.templates)
        if "looks up" in part.flags or "own methods" in part.flags:
            self._patterns |= part.templates
        if "methods" in part.flags:
            self._open_classes.update(file.parts)
            for name in part.names:
                self._take(path, name, Access.BY_USERS)
        for name in (each.removeprefix("imports ") for each in part.flags if each.startswith("imports ")):
            for other, rest in (*self._places(path, name), *self._places(path, name.lstrip("."))):
                self._take(other, rest)
        if "imports" in part.flags or "loads files" in part.flags:
            matching = self._imported_at_run_time(path, part)
            self._flags |= set() if matching else part.flags & {"imports"}
            for other in matching:
                self.open(other)

    def _imported_at_run_time(self, path: str, part: Part) -> list[str]:
        """By a name such as `f"models.{kind}"`, or from a listing of the folder."""
        file, dotted = self.files[path], self.modules.dotted
        patterns = [each.removesuffix(".py").replace("/", ".") for each in part.templates]
        worded = [f"*{each}" for each in patterns if _WORD.search(each)]
        found = [other for other, name in dotted.items() if any(fnmatchcase(name, each) for each in worded)]
        parts = (file.top, *file.parts, part)
        names_itself = not file.has_main_test and not part.names.isdisjoint({"__name__", "__package__"})
        is_relative = names_itself or any(each[0] == "." for each in patterns)
        # A package lists its own folder, and a program any other.
        is_listing = not file.has_main_test and any("lists files" in each.flags for each in parts)
        if not found and (is_relative or is_listing):
            return [other for other in dotted if other.startswith(os.path.join(os.path.dirname(path), ""))]
        return found

    def _look_up_by_name(self) -> None:
        by_name = not self._flags.isdisjoint({"imports", "loads files"})
        for path, file in self.files.items():
            is_named = self.modules.dotted[path].rpartition(".")[2] in self.words
            if by_name and is_named and file.top not in self.live:
                self.open(path)
            for part in (each for each in file.parts if each not in self.live):
                is_found = part.name in self.words or bool(part.bases and "subclasses" in self._flags)
                if (is_found and (file.top in self.live or is_named)) or (part.bases and "unpickles" in self._flags):
                    self.load(path)
                    self._run(path, part)

    def _call_methods(self) -> None:
        classes = [
            (path, each)
            for path, file in self.files.items()
            for each in file.parts
            if each.bases is not None and each in self.live
        ]
        for path, holder in classes:
            family = self._family(path, holder)
            if "methods" in self._flags or holder in self._open_classes or self._may_call_any(family):
                self._open_classes.update(each for _, each in family)
        for path, holder in classes:
            for method in (each for each in holder.methods if each not in self.exposed):
                if holder in self._open_classes or self._is_called_unseen(path, holder, method):
                    self.exposed.add(method)
                if method in self.exposed or method.name in self._members:
                    self._run(path, method)

    def _is_called_unseen(self, path: str, holder: Part, method: Part) -> bool:
        name = method.name
        if (
            name.endswith("__")
            or name in table("usage")["protocol-methods"]
            or name in self.words
            or name in holder.members
        ):
            return True
        return self._is_registered(path, method) or any(fnmatchcase(name, each) for each in self._patterns)

    def _may_call_any(self, family: list[tuple[str, Part]]) -> bool:
        """Whether a framework's base class, or `getattr(self, name)`, may call any method."""
        methods = (method for _, each in family for method in each.methods if method in self.live)
        outer = (name.rpartition(".")[2] for name in self._outer_bases(family))
        return any("own methods" in each.flags for each in methods) or any(
            each not in table("usage")["plain-bases"] for each in outer
        )

    def _is_registered(self, path: str, part: Part) -> bool:
        """By a decorator or a base class, which may note it down for later."""
        own = ("setter", "getter", "deleter")
        if any(not self._is_passive(path, each) and not each.endswith(own) for each in part.decorators):
            return True
        family = self._family(path, part)
        if any(method.name == "__init_subclass__" for _, each in family for method in each.methods):
            return True
        has_metaclass = "type" in self._outer_bases(family)
        return has_metaclass or any(
            not self._is_passive(other, base) and not self._classes(other, base)
            for other, each in family
            for base in each.bases or ()
        )

    def _is_passive(self, path: str, name: str) -> bool:
        word, file = name.partition(".")[0], self.files[path]
        sources = file.bound.get(word) or ["builtins" if hasattr(builtins, word) else ""]
        return all(each.partition(".")[0] in table("usage")["passive-packages"] for each in sources)

    def _outer_bases(self, family: list[tuple[str, Part]]) -> Iterator[str]:
        return (base for path, each in family for base in each.bases or () if not self._classes(path, base))

    def _family(self, path: str, part: Part) -> list[tuple[str, Part]]:
        """A class and the project's classes that it derives from."""
        if part not in self._bases:
            found = self._bases[part] = [(path, part)]
            for other, each in found:  # which grows meanwhile
                found += {one for base in each.bases or () for one in self._classes(other, base)}.difference(found)
        return self._bases[part]

    def _classes(self, path: str, name: str) -> list[tuple[str, Part]]:
        places, found = [(path, name)], list[tuple[str, Part]]()
        for other, dotted in places:  # which grows meanwhile
            file = self.files[other]
            found += ((other, each) for each in file.definitions.get(dotted, ()) if each.bases is not None)
            further = {each for target in file.imported_as(dotted) for each in self.modules.on_way_to(other, target)}
            places += (each for each in further.difference(places) if each[1].count(".") <= dotted.count("."))
        return found
