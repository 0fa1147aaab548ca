"""The sets of targets that the rules of plugins name."""

from accel_lint.core.targets import EVERY_TARGET, NOT_CUDA, ROCM, TARGETS

__all__ = ["EVERY_TARGET", "NOT_CUDA", "ROCM", "TARGETS"]
