"""The files' indexes joined: who imports a module, and who uses a name. Only the files that are needed get indexed."""

import os
import re
from collections import defaultdict, deque
from collections.abc import Iterator
from functools import lru_cache, partial
from itertools import islice
from typing import Literal, NamedTuple

from accel_lint.project.added_paths import adding
from accel_lint.project.index import FileIndex, Import, index_of
from accel_lint.project.packages import (
    is_in_package,
    is_rival,
    is_test_path,
    locate,
    module_name,
    packages_above,
    rest_after,
    source_folders,
    stem_of,
    top_package,
)
from accel_lint.project.search import STAR_IMPORT
from accel_lint.project.view import Project


class User(NamedTuple):
    """A file that may use a global name of another."""

    path: str
    aliases: tuple[Import, ...]
    """Its imports of the name, or of `*`."""
    word: str
    """What the name is called in the module that this file has it from."""


def indexes_with(project: Project, text: str, *others: str, beside: str = "") -> Iterator[tuple[str, FileIndex]]:
    """The files that have this text, and the other words too. Their indexes tell what the text is there."""
    having, written = project.files_with(*re.findall(r"\w+", text), *others), re.compile(re.escape(text.encode()))
    paths = (path for path in having if not is_rival(project, beside, path) and project.has_match(path, written))
    return ((path, index_of(project, path, text)) for path in paths)


def _may_name(project: Project, path: str, word: str) -> list[str]:
    """Of the files that have `word`, those whose text allows that they name the module at `path`."""
    stem = stem_of(path)
    folder, name = os.path.split(stem)
    holder = os.path.dirname(top_package(project, path) or path)
    is_apart = holder.startswith(project.root + os.sep) and holder not in source_folders(project)

    def having(*others: str) -> set[str]:
        if not is_apart:
            return set(project.files_with(word, name, *others))
        # Of several projects in one repository, each can reach another's modules only through its folder's name.
        outside = project.files_with(word, name, *others, os.path.basename(holder))
        folders = holder, *project.memo(adding, holder)
        return {*outside, *(each for at in folders for each in project.files_with(word, name, *others, below=at))}

    found = set(project.files_with(word, below=stem))
    if not is_in_package(project, stem):
        return sorted((found | having()) - {path})
    # From outside its package, a module can only be reached through the package's name.
    found.update(project.files_with(word, name, below=folder))
    if through := having(os.path.basename(folder)) - found - {path}:
        package, module = (re.escape(os.fsencode(each)) for each in (os.path.basename(folder), name))
        written = re.compile(rb"%b(?:\s*\.\s*%b\b|[\s\\]+(?:import|as)\b)" % (package, module))
        found.update(each for each in through if project.has_match(each, written))
    return sorted(found - {path})


def importers(project: Project, path: str, with_tests: bool = False) -> Iterator[tuple[str, Import]]:
    """The imports that load a module or package. Those within a package come too late to load it."""
    name = os.path.basename(stem := stem_of(path))
    for importer in (each for each in _wanted(project, path, name, with_tests) if not each.startswith(stem + os.sep)):
        likely = [each for each in index_of(project, importer).imports if name in each.path or each.path[0] == "."]
        yield from ((importer, each) for each in likely if rest_after(project, importer, each.path, path) is not None)


def _wanted(project: Project, path: str, word: str, with_tests: bool) -> Iterator[str]:
    with_tests = with_tests or is_test_path(project, path)
    return (each for each in project.memo(_may_name, path, word) if with_tests or not is_test_path(project, each))


def is_named_in_string(project: Project, path: str) -> bool:
    """As for `importlib.import_module("package.kernels")`, or a registry of modules that are loaded on demand."""
    name = module_name(path)
    quoted = re.compile(rb"[\"'][\w.]*%b[\w.:]*[\"']" % re.escape(os.fsencode(name)))
    for other in (each for each in _wanted(project, path, name, with_tests=False) if project.has_match(each, quoted)):
        names = (
            text.partition(":")[0] for text in index_of(project, other, name).dotted_strings if not text.endswith(".py")
        )
        spellings = (each for text in names for each in (text, f".{text}"))  # the second is relative to the registry
        rests = (rest_after(project, other, each, path) for each in spellings)
        # What follows the module's name has to be in it: "train.log" is a file.
        if any(each is not None and (not each or _may_have(project, path, each[0])) for each in rests):
            return True
    return False


def _may_have(project: Project, path: str, word: str) -> bool:
    index = index_of(project, path, word)
    return word in (*index.definitions, *index.names) or any(each.bound in (word, "*") for each in index.imports)


def users(project: Project, path: str, word: str, with_tests: bool = False) -> Iterator[User]:
    """The other files that import a module's global name or have an attribute of that name, through any re-export."""
    with_tests = with_tests or is_test_path(project, path)
    seen, pending = {(path, word)}, deque([(path, word)])
    while pending:
        home, word = pending.popleft()
        for other in project.memo(_possible_users, home, word, with_tests):
            aliases = tuple(sorted(_imports_from(project, other, home, word, "*"), key=lambda each: each.row))
            if any(each.bound != "*" for each in aliases) or _spells_out(project, other, word, home, bool(aliases)):
                yield User(other, aliases, word)
            exported = [word if each.bound == "*" else each.bound for each in aliases]
            is_lazy = any(name == word for name, _ in index_of(project, other).lazy_exports)
            for name in exported + [word] * is_lazy:
                if (other, name) not in seen:
                    seen.add((other, name))
                    pending.append((other, name))


def _possible_users(project: Project, home: str, word: str, with_tests: bool) -> list[str]:
    candidates = {*_wanted(project, home, word, with_tests), *project.memo(_star_importers, home, with_tests)}
    return sorted(candidates, key=partial(_distance, home))


def _star_importers(project: Project, home: str, with_tests: bool) -> list[str]:
    return [each for each in _wanted(project, home, STAR_IMPORT, with_tests) if _imports_from(project, each, home, "*")]


def _imports_from(project: Project, importer: str, home: str, *words: str) -> list[Import]:
    """A file's imports of these names from the module at `home`."""
    by_ending, module = project.memo(_imports_by_ending, importer), module_name(home)
    named = (each for word in words for holder in (module, "") for each in by_ending.get((holder, word), ()))
    return [each for each in named if len(rest_after(project, importer, each.path, home) or ()) == 1]


def _imports_by_ending(project: Project, path: str) -> dict[tuple[str, ...], list[Import]]:
    """By the last two parts of what they name. A package's `__init__.py` may have thousands."""
    found = defaultdict(list)
    for each in index_of(project, path).imports:
        found[tuple(each.path.split(".")[-2:])].append(each)
    return found


def _imports_holder(project: Project, importer: str, path: str) -> bool:
    """Whether an import gives the module at `path`, or a package above it."""
    holders = [path, *(os.path.join(folder, "__init__.py") for folder in packages_above(project, path))]
    endings = {"*", *map(module_name, holders)}
    for dotted, bound, *_ in index_of(project, importer).imports:
        is_whole = bound == dotted.partition(".")[0]  # `import a.b.c` binds `a`
        if is_whole or dotted.rpartition(".")[2] in endings:
            rests = (rest_after(project, importer, dotted, each) for each in holders)
            if any(rest is not None if is_whole else rest in ([], ["*"]) for rest in rests):
                return True
    return False


def defining(project: Project, word: str) -> Iterator[str]:
    """The files that have a method of this name."""
    written = re.compile(rb"def[\s\\]+%b\b" % word.encode())
    paths = (path for path in project.files_with(word) if project.has_match(path, written))
    return (path for path in paths if methods_named(project, path, word))


def methods_named(project: Project, path: str, word: str) -> list[str]:
    """As `Class.method`."""
    return [name for name in index_of(project, path, "class").definitions if name.endswith(f".{word}")]


def assigns_member(project: Project, word: str) -> bool:
    """False if no file can have `self.word = ...`."""
    written = re.compile(rb"\.[\s\\]*%b[\s\\]*(?:=[^=]|:[^=\n]*=[^=])" % word.encode())
    return any(project.has_match(path, written) for path in project.files_with(word))


def is_imported(project: Project, package: str) -> bool:
    """Whether any file imports a package or module, given by its absolute name, or something from it."""
    return project.memo(_is_imported_by, package, 1)


def is_imported_by_several(project: Project, package: str) -> bool:
    return project.memo(_is_imported_by, package, 2)


def _is_imported_by(project: Project, package: str, count: int) -> bool:
    indexes = (index for _, index in indexes_with(project, package.partition(".")[0], *package.split(".")))
    importing = (index for index in indexes if any(f"{each.path}.".startswith(f"{package}.") for each in index.imports))
    return len([*islice(importing, count)]) == count


def is_called(project: Project, function: str, but_not_in: str = "") -> bool:
    """Whether any file calls a dotted name, as it is written here."""
    word = function.rpartition(".")[2]
    paths = (each for each in project.files_with(word) if each != but_not_in)
    return any(
        project.has_match(path, call_pattern(word)) and function in index_of(project, path, word).calls
        for path in paths
    )


def is_given_to(project: Project, use: Literal["scripted", "compiled"], word: str, only_in: str | None = None) -> bool:
    """Whether a file hands something of this name to `torch.jit.script`, or to `torch.compile`."""
    found = indexes_with(project, word, *(("jit", "script") if use == "scripted" else ("compile",)))
    return any(
        word in getattr(index, use)
        for _, index in ([(only_in, index_of(project, only_in, word))] if only_in else found)
    )


def _distance(home: str, path: str) -> tuple[int, str]:
    """Near files come first, as they are the likeliest to be open already."""
    return -len(os.path.commonpath([home, path])), path


def _spells_out(project: Project, path: str, word: str, home: str, has_star: bool) -> bool:
    """Whether a file has the name as an attribute, with an import that may lead to `home`, or from a `*` import."""
    if has_star and word in index_of(project, path, word).names:
        return True
    is_written = project.has_match(path, attribute_pattern(word))
    return is_written and project.memo(_imports_holder, path, home) and word in index_of(project, path, word).attributes


@lru_cache(maxsize=256)
def attribute_pattern(word: str) -> re.Pattern[bytes]:
    return re.compile(rb"\.[\s\\]*%b\b" % word.encode())


@lru_cache(maxsize=256)
def call_pattern(word: str) -> re.Pattern[bytes]:
    return re.compile(rb"%b(?<!\w%b)(?:\s*\(|\s+as\b)" % (word.encode(), word.encode()))


def top_level_imports(project: Project, path: str) -> list[str]:
    return [each.path for each in index_of(project, path).imports if not each.is_deferred]


class Loaded(NamedTuple):
    files: frozenset[str]
    packages: frozenset[str]
    """Those from outside the project that have to be there."""


def loaded_with(project: Project, path: str, importer: str | None = None) -> Loaded:
    """What importing a module imports in turn. The packages above `importer` have been begun already."""
    return project.memo(_loaded_with, path, packages_above(project, importer or path))


def _loaded_with(project: Project, path: str, begun: tuple[str, ...]) -> Loaded:
    files, packages = dict.fromkeys([path]), set[str]()
    pending = [path]
    for current in pending:  # which grows meanwhile
        found = [os.path.join(each, "__init__.py") for each in packages_above(project, current) if each not in begun]
        for each in (each for each in index_of(project, current).imports if not each.is_deferred):
            if located := locate(project, current, each.path):
                found += (located[0], *_bringing(project, *located))
            elif not each.is_tried:
                packages.add(each.path.partition(".")[0])
        pending += (each for each in dict.fromkeys(found) if each not in files)
        files.update(dict.fromkeys(found))
    return Loaded(frozenset(files), frozenset(packages))


def _bringing(project: Project, path: str, rest: tuple[str, ...]) -> Iterator[str]:
    """The modules from which a name comes that `path` imports only on demand, or shows only to type checkers."""
    late = (each for each in index_of(project, path).imports if each.is_deferred and (each.bound,) == rest[:1])
    return (found[0] for each in late if (found := locate(project, path, each.path)))


def borrowed_names(project: Project, path: str) -> dict[str, str]:
    """The names from torch and NumPy that a file may have by `import *` of the project's modules, and their paths."""
    imports = (each for other in project.memo(star_sources, path) for each in index_of(project, other).imports)
    lent = (each for each in imports if each.path.partition(".")[0] in ("torch", "numpy"))
    return {each.bound: each.path for each in lent if each.bound not in ("*", "torch", "numpy")}


def star_sources(project: Project, path: str) -> list[str]:
    """The modules whose names a file has by `import *`, however indirectly. The one that wins comes first."""
    found, pending = dict[str, None](), [path]
    while pending:
        if (current := pending.pop()) not in found:
            found[current] = None
            stars = (
                locate(project, current, each.path) for each in index_of(project, current).imports if each.bound == "*"
            )
            pending += (each[0] for each in stars if each and each[1] == ("*",))
    return [*found][1:]
