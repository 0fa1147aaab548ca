from collections.abc import Iterator

import libcst as cst

from accel_lint.project.document import Document
from accel_lint.python.model import Magic, Model
from accel_lint.rule import Example, Hazard, rule
from accel_lint.scripts.dependencies import Dependency
from accel_lint.scripts.vendor_dependencies import (
    in_setup_script,
    is_one_vendors_project,
    is_optional_list,
    vendor_package,
)


@rule(
    "ACC602",
    "vendor-dependency",
    kinds=["requirements", "pyproject", "setup-cfg", "python"],
    nodes=[Dependency, cst.SimpleString, Magic],
    extra_triggers=lambda document: [span.start for span in in_setup_script(document)],
    examples=[
        Example(
            "torch>=2.6\ntriton>=3.2",
            'torch>=2.6\ntriton>=3.2; sys_platform == "linux"',
            fixed=True,
            filename="requirements.txt",
        )
    ],
)
def vendor_dependency(node: Dependency | cst.SimpleString | Magic, document: Document) -> Iterator[Hazard]:
    """triton, `nvidia-*`, flash-attn and kin, required with no marker or extra.

    The install then fails wherever the package has no build, before any guard in the code can help. Requirements
    files, `pyproject.toml`, `setup.cfg`, literal lists in `setup.py` and a notebook's `pip install` are checked. A
    requirements file that is named for a backend (`requirements-cuda.txt`) or that fills an extra is not, nor is a
    project that is named for a vendor (`vllm-ascend`).

    The unsafe fix adds a platform marker where one is right, together with the guards that the package's imports
    then need. No marker can tell one GPU from another, so packages such as flash-attn belong in an extra.
    """
    if isinstance(node, Magic):
        for word in node.requirements:
            yield from _judge(Dependency(word.text, word.span, "shell"), document)
    elif isinstance(node, Dependency):
        yield from _judge(node, document)
    elif isinstance(document, Model):
        yield from _judge(in_setup_script(document).get(document.span(node)), document)


def _judge(dependency: Dependency | None, document: Document) -> Iterator[Hazard]:
    package = vendor_package(dependency.text) if dependency else None
    if not dependency or not package or document.project.memo(is_one_vendors_project):
        return
    if document.source.kind == "requirements" and is_optional_list(document.project, document.source, package):
        return
    message = f"`{package.name}` {package.problem}; {package.remedy}"
    yield Hazard(dependency.span, message, package.targets, (dependency, package))
