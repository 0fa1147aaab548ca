"""For plugins: which targets get to a piece of code."""

from accel_lint.python.devices.verdict import broken_on

__all__ = ["broken_on"]
