import os
from collections.abc import Iterator

from accel_lint.core.kinds import kind_of
from accel_lint.facts.conventions import says
from accel_lint.project.document import Document
from accel_lint.project.manifest_names import is_manifest
from accel_lint.rule import Example, Hazard, rule
from accel_lint.scripts.torch_sources import CudaSource
from accel_lint.scripts.vendor_dependencies import VendorPackage, is_one_vendors_project, is_optional_list

_MACOS = frozenset({"mps"})
_PYPROJECT = """
[project]
dependencies = ["torch"]

[tool.uv.sources]
torch = {{ index = "cuda"{} }}

[[tool.uv.index]]
name = "cuda"
url = "https://wheels.example/whl/cu126"
explicit = true
"""


@rule(
    "ACC841",
    "cuda-torch-source",
    kinds=["pyproject", "requirements", "yaml"],
    nodes=[CudaSource],
    targets=_MACOS,
    backend_limit=True,
    causes=lambda document, node: ["torch"],
    examples=[
        Example(
            _PYPROJECT.format(""),
            _PYPROJECT.format(", marker = \"sys_platform != 'darwin'\""),
            fixed=True,
            filename="pyproject.toml",
        )
    ],
)
def cuda_torch_source(source: CudaSource, document: Document) -> Iterator[Hazard]:
    """torch taken from a CUDA index, wheel or conda build on every platform.

    There is no such build for macOS, so the install fails there. The sources and indexes of uv and Poetry, requirements
    files and conda environments are read; a file that is named for a backend or platform is not, nor one that has
    a file for macOS or the CPU beside it. A pin such as
    `+cu121` in a requirement is ACC602. The unsafe fix adds the marker to a source of uv's; lock again after it.
    """
    project = document.project
    is_list = document.source.kind != "pyproject"
    if is_list and is_optional_list(project, document.source, VendorPackage("torch", "", _MACOS)):
        return
    if is_list and _has_list_for_macos(document):
        return
    if not project.memo(is_one_vendors_project):
        message = f"This asks for a CUDA build on every platform, and macOS has none; {source.remedy}"
        yield Hazard(source.span, message, detail=source)


def _has_list_for_macos(document: Document) -> bool:
    """As `environment-macos.yml` beside `environment.yml`."""
    path = document.source.path
    lists = document.project.files(".txt", ".in", ".yaml", ".yml")
    beside = (each for each in lists if os.path.dirname(each) == os.path.dirname(path))
    names = (os.path.basename(each) for each in beside if kind_of(each) == document.source.kind)
    return any(says("macos-list", each) and (is_manifest(each) or each.endswith((".txt", ".in"))) for each in names)
