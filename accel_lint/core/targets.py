"""The backends that a run can target, and torch releases."""

TARGETS = ("rocm", "xpu", "npu", "hpu", "mps", "cpu")
EVERY_TARGET = frozenset(TARGETS)
ROCM = frozenset({"rocm"})
NOT_CUDA = EVERY_TARGET - ROCM  # ROCm builds of PyTorch answer to "cuda"

Release = tuple[int, int]
DEFAULT_TORCH: Release = (2, 13)


def release(text: str) -> Release:
    """The major and minor number of "2.6" or "2.6.1". Raises ValueError for anything else."""
    major, minor, *_ = (int(part) for part in text.split("."))
    return major, minor


def release_text(number: Release) -> str:
    return f"{number[0]}.{number[1]}"
