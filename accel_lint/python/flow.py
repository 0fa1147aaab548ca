"""For plugins: where a value goes."""

from accel_lint.python.semantic.flow import forward

__all__ = ["forward"]
