"""The type of what a plugin's Python rule is handed."""

from accel_lint.python.syntax.module import Module

__all__ = ["Module"]
