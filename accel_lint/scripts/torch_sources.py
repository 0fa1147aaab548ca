"""Where an installation is held to builds of torch for CUDA, of which macOS has none."""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from accel_lint.core.finding import Span
from accel_lint.scripts.structured import Scalar, at, tables, text_at

_TORCH = re.compile(r"(?i)\s*(torch(?:vision|audio)?)(?![\w.-])")
_CUDA_ADDRESS = re.compile(r"(?:/|\+|%2B)cu\d{2,3}(?![a-z\d])")
_ONLY_INDEX = re.compile(r"^[ \t]*(?:-i|--index-url)[ \t=]*(\S+)", re.MULTILINE)
_OTHER_INDEX = re.compile(r"^[ \t]*(?:--extra-index-url|-f|--find-links)[ \t=]*(\S+)", re.MULTILINE)
_CONDA_CUDA = re.compile(
    r"(?:\S+::)?(?:(?:pytorch-cuda|pytorch-gpu|cudatoolkit|cuda-toolkit)(?![\w-]).*|pytorch[= ].*(?:cuda|_cu\d).*)"
)


class CudaSource(NamedTuple):
    span: Span
    remedy: str
    takes_marker: bool = False
    """Whether `span` is the name of an explicit index in one of uv's sources."""


def _wanted_everywhere(requirements: list[str]) -> set[str]:
    return {match[1].lower() for each in requirements if ";" not in each and (match := _TORCH.match(each))}


def is_cuda_wheel(requirement: str) -> bool:
    """Of torch, by its address. A pin such as `==2.4.0+cu121` is a vendor's package like any other."""
    address = requirement.rpartition("@")[2].strip()
    is_torch = _TORCH.match(requirement) or re.search(r"/torch(?:vision|audio)?-\d", address)
    return bool(is_torch and "://" in address and ";" not in requirement and _CUDA_ADDRESS.search(address))


def in_requirements(text: str, requirements: list[str]) -> Iterator[CudaSource]:
    """pip takes the best match among all its indexes, so only one that stands alone holds it."""
    has_other = any(not _CUDA_ADDRESS.search(each) for each in _OTHER_INDEX.findall(text))
    for index in _ONLY_INDEX.finditer(text):
        if _CUDA_ADDRESS.search(index[1]) and not has_other and _wanted_everywhere(requirements):
            yield CudaSource(Span(*index.span(1)), "give it as `--extra-index-url`, or in a file for CUDA")


def in_pyproject(data: dict[str, Any]) -> Iterator[CudaSource]:
    listed = at(data, "project", "dependencies")
    required = [each.value for each in listed if isinstance(each, Scalar)] if isinstance(listed, list) else []
    yield from _of_uv(at(data, "tool", "uv") or {}, _wanted_everywhere(required))
    poetry = at(data, "tool", "poetry")
    sources = {text_at(each, "name"): text_at(each, "url") for each in tables(at(poetry, "source"))}
    for name in ("torch", "torchvision", "torchaudio"):
        entry = at(poetry, "dependencies", name)
        if isinstance(entry, dict) and not entry.get("optional") and entry.keys().isdisjoint({"markers", "platform"}):
            address = sources.get(text_at(entry, "source")) or text_at(entry, "url")
            if _CUDA_ADDRESS.search(address) and isinstance(given := entry.get("source") or entry.get("url"), Scalar):
                yield CudaSource(given.span, "list a second source for `sys_platform == 'darwin'`")


def _of_uv(uv: Any, required: set[str]) -> Iterator[CudaSource]:
    platforms = at(uv, "environments")
    markers = [
        each.value for each in (platforms if isinstance(platforms, list) else [platforms]) if isinstance(each, Scalar)
    ]
    if markers and not any("darwin" in each.lower() and "!=" not in each for each in markers):
        return  # the project says that it is not for macOS
    indexes = [each for each in tables(at(uv, "index")) if _CUDA_ADDRESS.search(text_at(each, "url"))]
    named = {text_at(each, "name"): each for each in indexes}
    is_first_taken = not text_at(uv, "index-strategy").startswith("unsafe-")
    unpinned = set(required)
    for name in sorted(required):
        for source in tables(at(uv, "sources", name)):
            is_everywhere = source.keys().isdisjoint({"marker", "extra", "group"})
            unpinned -= {name} if is_everywhere or _is_for_macos(text_at(source, "marker")) else set()
            if is_everywhere and text_at(source, "index") and (index := named.get(text_at(source, "index"))):
                remedy = "add the marker `sys_platform != 'darwin'`"
                yield CudaSource(source["index"].span, remedy, index.get("explicit") is True)
            elif is_everywhere and _CUDA_ADDRESS.search(text_at(source, "url")):
                yield CudaSource(source["url"].span, "add a marker for the wheel's platform")
    # uv takes a package from the first index that has any release of it.
    general = [each["url"] for each in indexes if not each.get("explicit")]
    for option in (at(uv, "index-url"), at(uv, "extra-index-url")):
        general += (each for each in (option if isinstance(option, list) else [option]) if isinstance(each, Scalar))
    for address in general if unpinned and is_first_taken else ():
        if _CUDA_ADDRESS.search(address.value):
            yield CudaSource(address.span, "make the index explicit, and name it in a source with a marker")


def _is_for_macos(marker: str) -> bool:
    return bool(re.search(r"(?i)==\s*.darwin|!=\s*.(?:linux|win)", marker))


def in_conda_environment(data: dict[str, Any]) -> Iterator[CudaSource]:
    listed = data.get("dependencies")
    items = listed if isinstance(listed, list) else []
    conda = [each for each in items if isinstance(each, Scalar)]
    lists = (found for each in tables(items) if isinstance(found := each.get("pip"), list))
    pip = [each for found in lists for each in found if isinstance(each, Scalar)]
    if any(re.match(r"(?:\S+::)?(?:py)?torch\b", each.value) for each in (*conda, *pip)):
        pins = [each for each in conda if _CONDA_CUDA.fullmatch(each.value)]
        pins += (each for each in pip if _wanted_everywhere([each.value]) and _CUDA_ADDRESS.search(each.value))
        yield from (CudaSource(each.span, "move it to an environment file for CUDA") for each in pins)
