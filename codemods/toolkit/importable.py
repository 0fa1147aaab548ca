"""The folders from which a file can import a new module, in every way that it is loaded."""

import os

from accel_lint.core import globs
from accel_lint.project.added_paths import additions
from accel_lint.project.packages import (
    files_directly_in,
    has_packaging,
    is_installed,
    is_package,
    is_test_path,
    likeliest_starts,
    locate,
    packages_above,
    top_package,
)
from accel_lint.project.setup_script import setup_script_at
from accel_lint.python.model import Model
from accel_lint.python.syntax.memo import memoized

from . import importer, shim


def runs_apart(model: Model) -> bool:
    """A notebook may be opened alone, or install a release of the library, which has no new module yet."""
    own = (locate(model.project, model.source.path, each.path) for each in model.index.imports)
    if model.is_for_another_package() or (model.source.is_notebook and not any(own)):
        return True
    if model.project.memo(Model.is_loaded_from_above):
        return True
    return is_installed(model.project) and any(each.requirements for each in model.magics())


@memoized([])
def importable_folders(model: Model) -> list[str]:
    """The folders from which a file can certainly import a new module."""
    found = list(dict.fromkeys([*_by_layout(model), *_by_path(model)]))
    if linked := model.linked_folder():
        return [each for each in found if not linked.startswith(each + os.sep)]
    return found


def _by_path(model: Model) -> list[str]:
    """Of the folders on the path, those that the file is in or imports from. One with a `setup.py` ships packages."""
    project, own = model.project, model.source.path
    if not shim.on_path(model) or is_installed_alone(model):
        return []
    used = likeliest_starts(project, own)
    near = (each for each in shim.on_path(model) if each in used or own.startswith(each + os.sep))
    plain = (each for each in near if top_package(project, each + os.sep) in ("", project.root))
    return sorted((each for each in plain if not has_packaging(project, each)), reverse=True)


def _by_layout(model: Model) -> list[str]:
    """By the packages that the file is in, and those that it imports."""
    project, own = model.project, model.source.path
    if exported := shim.exported_starts(model):
        return exported
    namespace = model.own_namespace()
    # Where nothing is installed, the folder above a package without an `__init__.py` serves more files.
    tops = [each for each in model.imported_folders() if is_installed(project) or is_package(project, each)]
    is_relative = any(each.path.startswith(".") for each in model.index.imports)
    packages = packages_above(project, own)
    if not packages and is_installed_alone(model):
        return tops
    if program := model.program_folder():
        return [program, *tops]
    if program := model.program_within_package():
        return [*model.package_in(program), *tops]
    if model.has_two_names():
        return [*packages[-1:] * (is_relative or not model.is_script()), *tops]
    if packages:
        top, outermost = packages[-1], namespace or packages[-1]
        if not is_relative and not namespace and top not in tops:
            if model.may_be_run() or model.is_run_from_within(top):
                return tops  # the package's name may mean nothing when it runs
        is_on_path = top != project.root and not is_installed(project)
        is_on_path = is_on_path and bool(namespace or model.is_imported(os.path.basename(top)))
        above = [os.path.dirname(outermost)] if is_on_path else []
        return [shim.default_folder(model), top, *above, *tops]
    folder = shim.default_folder(model)
    return [folder, *tops] if not is_relative or namespace else tops


def is_installed_alone(model: Model) -> bool:
    """A script or module that `setup.py` lists is installed without the files beside it."""
    named = globs.relative(model.source.path, model.project.root)
    script = model.project.memo(setup_script_at, os.path.join(model.project.root, "setup.py"))
    return not {named, named.removesuffix(".py")}.isdisjoint(script.installed_alone)


def is_used_beside(model: Model, package: str) -> bool:
    """Whether an example that does not import the library is part of a program that does."""
    project, own, name = model.project, model.source.path, os.path.basename(package)
    folder = top_package(project, own) or os.path.dirname(own)
    if not is_installed(project) or not is_test_path(project, own) or not packages_above(project, package + os.sep):
        return False
    near = files_directly_in(project, folder, name)
    users = [each for each in near if any(found.partition(".")[0] == name for found in model.top_level_imports(each))]
    # One that puts the library on the path itself may load the example before that.
    return bool(users) and not any(project.memo(additions, each) for each in users)


def may_add_to_path(model: Model) -> bool:
    """Only a port does, and only in an application's own Python files."""
    settings, own = model.settings, model.source.path
    if not settings.port or settings.is_one_file or settings.shim_path or model.source.is_notebook:
        return False
    is_elsewhere = model.is_of_library(model.project, own) or model.linked_folder() or is_installed_alone(model)
    return not is_elsewhere and not importer.torch_is_optional(model) and not runs_apart(model)
