"""Packages that are also the folder of a program, which then loads their modules without the package's name."""

import os
import sys

from accel_lint.core import globs
from accel_lint.project import graph
from accel_lint.project.index import index_of
from accel_lint.project.packages import files_directly_in, is_installed, locate, stem_of, top_package
from accel_lint.project.view import Project
from accel_lint.python.semantic.exposure import has_importers, may_be_run
from accel_lint.python.syntax.memo import memoized
from accel_lint.python.syntax.module import Module


@memoized()
def program_folder(module: Module) -> str | None:
    """The file's top package, if a script there loads the file with that folder on the path."""
    project, own = module.project, module.source.path
    top = top_package(project, own)
    if os.path.dirname(own) == top and _is_hidden(project, top) and _is_run_in(module, top) and may_be_run(module):
        return top  # with or without a main block, its `import kit` means `kit/kit.py`
    scripts = project.memo(_scripts_run_in, type(module), top) if top else ()
    if not scripts or _needs_package(module, top):
        return None
    is_relative = any(each.path.startswith(".") for each in module.index.imports)
    if os.path.dirname(own) == top == project.root and not is_relative and may_be_run(module):
        return top  # a checkout's scripts are all run in the same way
    return top if own in scripts or graph.is_imported(project, _first_name(module, top)) else None


def is_imported_through(module: Module, top: str) -> bool:
    """Whether the file may be loaded under the package's name as well."""
    if _needs_own_folder(module, top):
        return False
    name = os.path.basename(top)
    through = f"{name}.{_first_name(module, top)}" if _is_hidden(module.project, top) else name
    # A host may load the checkout as a package under any name, as ComfyUI does its nodes.
    own = index_of(module.project, os.path.join(top, "__init__.py")).imports if top == module.project.root else ()
    if any(each.path.startswith(".") for each in own):
        return True
    return (is_installed(module.project) and top != module.project.root) or graph.is_imported(module.project, through)


def _needs_own_folder(module: Module, top: str) -> bool:
    """Whether a script takes definitions from two modules beside it by their bare names. One may be a namesake."""
    project, beside = module.project, set[str]()
    for each in module.index.imports:
        source, _, word = each.path.partition(".")
        path = os.path.join(top, f"{source}.py")
        if source and not each.is_deferred and not each.is_tried and project.is_file(path):
            beside.update([source] * (word in index_of(project, path, word).definitions))
    return len(beside) > 1 and not has_importers(module)


def _first_name(module: Module, top: str) -> str:
    return globs.relative(stem_of(module.source.path), top).partition("/")[0]


def _scripts_run_in(project: Project, kind: type[Module], top: str) -> tuple[str, ...]:
    word = "__main__" if is_installed(project) else "import"  # an application's script may have no main block
    modules = filter(None, (kind.consulted(project, each) for each in files_directly_in(project, top, word)))
    return tuple(each.source.path for each in modules if _is_run_in(each, top) and may_be_run(each))


def _is_run_in(module: Module, top: str) -> bool:
    return not _needs_package(module, top) and _imports_by_bare_name(module, top)


def _imports_by_bare_name(module: Module, top: str) -> bool:
    paths = [each.path for each in module.index.imports]
    foreign = {os.path.basename(stem_of(module.source.path)), *sys.stdlib_module_names}
    bare = (each for each in paths if each.partition(".")[0] not in foreign)
    return not any(each.startswith(".") for each in paths) and any(_is_in(module.project, top, each) for each in bare)


def _is_in(project: Project, top: str, dotted: str) -> bool:
    start = os.path.join(top, "__init__.py")
    found = locate(project, start, f".{dotted}")
    return found is not None and found[0] != start


def _is_hidden(project: Project, top: str) -> bool:
    """To a script in `kit/`, the name `kit` means `kit/kit.py`."""
    return _is_in(project, top, os.path.basename(top))


def _needs_package(module: Module, top: str) -> bool:
    """Whether one of a file's imports works only where the package's name means the package."""
    parts = (each.path.partition(".") for each in module.index.imports)
    below = [rest for first, _, rest in parts if first == os.path.basename(top)]
    if not _is_hidden(module.project, top):
        return bool(below)
    return any(_is_in(module.project, top, each) for each in below)
