"""The type of what a plugin's Python rule is handed, under its older name."""

from accel_lint.python.model import Model as Module

__all__ = ["Module"]
