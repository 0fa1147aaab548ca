"""Packages that only some backends have."""

from functools import cache

from accel_lint.facts.machines import MACHINES, NVIDIA, machines_called
from accel_lint.facts.tables import table
from accel_lint.project.settings import Settings
from accel_lint.python.guards.reachability import ANYWHERE, Reach, named, on


@cache
def _built_in() -> dict[str, frozenset[str]]:
    return {name: frozenset(machines) for name, machines in table("vocabulary")["vendor-packages"].items()}


def vendor_packages(settings: Settings) -> dict[str, frozenset[str]]:
    """The machines on which each package runs, by the name under which it is imported."""
    if not settings.vendor_packages:
        return _built_in()
    added = settings.vendor_packages.items()
    return _built_in() | {name: frozenset().union(*map(machines_called, backends)) for name, backends in added}


KERNEL_PACKAGES = frozenset(start.partition(".")[0] for start in table("vocabulary")["kernel-packages"])


def kernels_of(name: str) -> frozenset[str] | None:
    """The machines that have the kernels behind a name of a package which itself imports anywhere."""
    known = table("vocabulary")["kernel-packages"].items() if name.partition(".")[0] in KERNEL_PACKAGES else ()
    return next((frozenset(machines) for start, machines in known if name.startswith(start)), None)


def distributions(package: str) -> list[str]:
    names: list[str] = table("vocabulary")["distributions"].get(package, [package.replace("_", "-").lower()])
    return names


def after_import(path: str) -> Reach:
    """Who gets past an import."""
    package = path.partition(".")[0]
    if package in table("vocabulary")["lists"]["backend-packages"]:
        return named(_built_in().get(package, NVIDIA), package)
    return on(MACHINES, package, path) if package else ANYWHERE
