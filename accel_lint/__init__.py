"""Find what ties a PyTorch project to NVIDIA, and rewrite it to run on other accelerators."""

from accel_lint.core.errors import AccelLintError
from accel_lint.core.finding import Edit, Finding, Fix, Position
from accel_lint.frontends.api import FixedSource, fix_paths, fix_source, lint_paths, lint_source
from accel_lint.version import VERSION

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
