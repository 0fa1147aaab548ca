"""Which requirements tie an installation to one vendor or platform."""

import os
import re
from typing import NamedTuple

from accel_lint.core.finding import Span
from accel_lint.core.source import Source
from accel_lint.facts.tables import table
from accel_lint.project.document import Document
from accel_lint.project.setup_script import SetupScript, own_names, setup_script_at
from accel_lint.project.view import Project
from accel_lint.scripts.dependencies import Dependency

_NAME = re.compile(r"\s*([A-Za-z0-9][\w.-]*)")
_PINNED = re.compile(r"\s([a-z][\w.-]*)==")
_CUDA_BUILD = re.compile(r"==\s*[\w.]+\+(cu\d+)")
_PACKAGING_FILES = ("pyproject.toml", "setup.cfg")


class VendorPackage(NamedTuple):
    name: str
    """Canonical."""
    problem: str
    targets: frozenset[str]
    marker: str | None = None
    imports: tuple[str, ...] = ()
    alternative: str = "move it to an extra"

    @property
    def remedy(self) -> str:
        return f"add the marker `{self.marker}`" if self.marker else self.alternative


def vendor_package(requirement: str) -> VendorPackage | None:
    """What is wrong with requiring this everywhere. None if nothing is, or if it has a marker."""
    named = _NAME.match(requirement)
    if not named or ";" in requirement:
        return None
    name = re.sub(r"[-_.]+", "-", named[1]).lower()
    if build := _CUDA_BUILD.search(requirement):
        name = [name, *_PINNED.findall(requirement, 0, build.end())][-1]  # the line may be a pasted command
        problem = f"is pinned to its `{build[1]}` build, which is for NVIDIA GPUs and has no wheel for macOS"
        alternative = f"drop the `+{build[1]}`, and let the index choose the build"
        return VendorPackage(name, problem, frozenset({"rocm", "xpu", "mps"}), alternative=alternative)
    for entry in table("dependencies")["packages"]:
        if re.fullmatch(entry["pattern"], name) and not _allows(requirement, entry.get("portable-from")):
            imports = tuple(entry.get("imports", ()))
            return VendorPackage(name, entry["problem"], frozenset(entry["targets"]), entry.get("marker"), imports)
    return None


def _allows(requirement: str, version: str | None) -> bool:
    """Whether a requirement admits `version` or a later one."""
    if version is None:
        return False
    from packaging.requirements import InvalidRequirement, Requirement
    from packaging.version import InvalidVersion, Version

    try:
        clauses = Requirement(requirement).specifier
        return clauses.contains(version) or any(
            each.operator in ("==", ">=", ">", "~=") and Version(each.version) >= Version(version) for each in clauses
        )
    except (InvalidRequirement, InvalidVersion):
        return False


def _setup_script(project: Project) -> SetupScript:
    return project.memo(setup_script_at, os.path.join(project.root, "setup.py"))


def is_one_vendors_project(project: Project) -> bool:
    """Whether the project's own name says so, as a plugin's does."""
    is_vendor = re.compile(table("dependencies")["vendor-projects"]).fullmatch
    return any(is_vendor(word) for name in project.memo(own_names) for word in name.split("_"))


def in_setup_script(document: Document) -> dict[Span, Dependency]:
    """The vendors' packages that a `setup.py` always requires, by the span of their literal."""
    path, text = document.source.path, document.source.text
    items = document.project.memo(setup_script_at, path).requirements if os.path.basename(path) == "setup.py" else []
    return {
        span: Dependency(wanted, Span(span.start + 1, span.end - 1), "quoted")
        for wanted, span, is_certain, _ in items
        if is_certain and vendor_package(wanted) and text[span.start + 1 : span.end - 1] == wanted
    }


def is_optional_list(project: Project, source: Source, package: VendorPackage) -> bool:
    """Whether a requirements file is for one backend or platform, or holds an extra."""
    from accel_lint.project.declared import required_everywhere

    path = source.path
    if re.search(r"^#.*--python-platform", source.text, re.MULTILINE):
        return True
    relative = os.path.relpath(path, project.root)
    is_special = re.compile(table("dependencies")["special-files"]).fullmatch
    if any(map(is_special, re.split(r"[\W_]+", relative.lower()))):
        return True
    scripts = (project.source(os.path.join(project.root, name)) for name in _PACKAGING_FILES)
    written = re.compile(rf"^.*(?<![\w-]){re.escape(os.path.basename(path))}", re.MULTILINE)
    lines = [line for script in scripts if script for line in written.findall(script.text)]
    script, name = _setup_script(project), os.path.basename(path)
    if not (lines or name in map(os.path.basename, script.strings)) or name == "requirements.txt":
        return False
    is_required = any(os.path.basename(item.text) == name for item in script.requirements)
    is_extra = not is_required and all(re.search("extra|optional", line) for line in lines)
    return is_extra or package.name not in project.memo(required_everywhere)
