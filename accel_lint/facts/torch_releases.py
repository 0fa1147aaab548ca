"""Which releases of torchvision and torchaudio install beside which torch, and where a torch can be had."""

import re

from accel_lint.core.targets import DEFAULT_TORCH, Release

FAMILY = ("torch", "torchvision", "torchaudio")
_RELEASES = [(0, 4), *((1, minor) for minor in range(14)), *((2, minor) for minor in range(DEFAULT_TORCH[1] + 1))]
# These work with every later torch.
_LAST_TORCHVISION = (0, 29, 1)
_LAST_TORCHAUDIO = (2, 11)
_LAST_FOR_PYTHON = {(3, 6): (1, 10), (3, 7): (1, 13), (3, 8): (2, 4), (3, 9): (2, 8)}
# The year and month of each release from 1.7 on.
_DATES = "20.10 21.03 21.06 21.10 22.03 22.06 22.10 23.03 23.10 24.01 24.04 24.07 24.10 25.01 25.04 25.08 25.10 26.01"
_PINNED_WITH_TORCH = re.compile(r"xformers|vllm|nvidia-(?:cublas|cudnn|nccl)-cu\d+")
_BUILT_FOR_A_TORCH = re.compile(r"\+\w*(?:pt|torch)\d")
_NEEDED_BY_GENERIC_TORCH = {"typing-extensions": (4, 10), "sympy": (1, 13)}
# The first of which every patch release has such a wheel.
_FIRST_ON_PYTHON_39 = {"numpy": (1, 20), "scipy": (1, 6), "tensorflow": (2, 5), "numba": (0, 53), "onnxruntime": (1, 7)}
_WITH_OLD_TOKENIZERS = (2, 4), (4, 0)  # these releases of transformers pin one that has no such wheel
TIED_TO_OLD_TORCH: dict[str, tuple[Release | None, Release]] = {
    "vllm": ((0, 9), (2, 6)),
    "deepspeed": ((0, 15), (2, 3)),
    "timm": ((0, 4), (1, 7)),
    "basicsr": (None, (2, 1)),
    "lightning": ((2, 4), (2, 5)),
    "pytorch-lightning": ((2, 4), (2, 5)),
}
"""Before which release a package needs an old torch, and the last of those.

DeepSpeed imported a private name of torch's elastic agent until 0.14.4, and timm `torch._six`.
Every release of BasicSR imports `torchvision.transforms.functional_tensor`.
Before 2.4 Lightning leaves `weights_only` to torch, which from 2.6 refuses the objects in its checkpoints.
"""
_LAST_TORCHTEXT = (0, 18)
BRING_TORCH = ("torchtext", "triton")
"""Where one of these is required, torch is too."""
GENERIC_TORCH = (2, 7)
"""The first in which plain torch can name the accelerator or else the CPU."""
LAST_ON_OWN_CHANNEL = (2, 5)
"""The last torch on conda's `pytorch` channel."""
LAST_WITH_CUDATOOLKIT = (1, 12)
"""Later ones there take `pytorch-cuda` instead."""
LAST_ON_INDEX = {"cu116": (1, 13), "cu117": (2, 0), "cu118": (2, 7), "cu121": (2, 5), "cu124": (2, 6)}
"""By the last part of the address of one of PyTorch's indexes."""


def release_for(package: str, torch: Release) -> tuple[int, ...]:
    """The release of a package of the `FAMILY` that goes with a release of torch."""
    major, minor = torch
    if package == "torchvision":
        return min((0, minor + 15 if major >= 2 else minor + 1 if major else 2), _LAST_TORCHVISION)
    if package == "torchaudio":
        return min(torch if major >= 2 else (0, minor * major), _LAST_TORCHAUDIO)
    return torch


def newest_torch_for(package: str, newest: Release) -> Release | None:
    """How far back torch is held if `package` may be no newer than `newest`. None if today's default fits."""
    found = max((each for each in _RELEASES if release_for(package, each) <= newest), default=None)
    return None if found == DEFAULT_TORCH else found


def newest_torch_on(python: Release) -> Release | None:
    """The last torch that was built for a Python. None if they still are."""
    return next((torch for version, torch in _LAST_FOR_PYTHON.items() if python <= version), None)


def torch_in_nvidia_image(year: int, month: int) -> Release | None:
    """The last release before the image's month; it holds a preview of the next. None for one newer than is known."""
    later = [date for date in _DATES.split() if date >= f"{year:02}.{month:02}"]
    return _RELEASES[_RELEASES.index((1, 6)) + len(_DATES.split()) - len(later)] if later else None


def holds_torch(package: str, pin: str, newest: Release) -> bool:
    """Whether a pinned package keeps the torch that is pinned beside it from being raised."""
    is_outgrown = newest < _NEEDED_BY_GENERIC_TORCH.get(package, newest)
    return is_outgrown or bool(_PINNED_WITH_TORCH.fullmatch(package) or _BUILT_FOR_A_TORCH.search(pin))


def last_torch_beside(package: str, newest: Release) -> Release | None:
    """The last torch that works beside a package of at most this release, if that is known and is no recent one."""
    if package == "python":
        return newest_torch_on(newest)
    if package == "torchtext":  # it ended with torch 2.3, and was numbered as torchvision is
        return newest_torch_for("torchvision", min(newest, _LAST_TORCHTEXT))
    if package in TIED_TO_OLD_TORCH:
        mended, last = TIED_TO_OLD_TORCH[package]
        return last if mended is None or newest < mended else None
    if package == "triton" and (2, 0) <= newest <= (3, 3):  # torch pins it
        return 2, newest[1] + 4 * (newest[0] - 2)
    has_old_tokenizers = package == "transformers" and _WITH_OLD_TOKENIZERS[0] <= newest < _WITH_OLD_TOKENIZERS[1]
    return newest_torch_on((3, 8)) if has_old_tokenizers or newest < _FIRST_ON_PYTHON_39.get(package, newest) else None
