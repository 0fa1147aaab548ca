"""Find what ties a PyTorch project to NVIDIA, and rewrite it to run on other accelerators."""

from importlib import import_module

from accel_lint.core.errors import AccelLintError
from accel_lint.version import VERSION

TYPE_CHECKING = False  # as `typing` is slow to import
if TYPE_CHECKING:
    from accel_lint.core.finding import Edit, Finding, Fix, Position
    from accel_lint.frontends.api import FixedSource, fix_paths, fix_source, lint_paths, lint_source

__version__ = VERSION
__all__ = [
    "AccelLintError",
    "Edit",
    "Finding",
    "Fix",
    "FixedSource",
    "Position",
    "fix_paths",
    "fix_source",
    "lint_paths",
    "lint_source",
]


def __getattr__(name: str) -> object:
    """The API loads on first use, since the command has to be running before it can answer Ctrl-C."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    is_data = name in ("Edit", "Finding", "Fix", "Position")
    return getattr(import_module("accel_lint.core.finding" if is_data else "accel_lint.frontends.api"), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
