from collections.abc import Iterator

from accel_lint.core.targets import ROCM
from accel_lint.project.document import Document
from accel_lint.rule import Example, Hazard, rule
from accel_lint.scripts.containers import Container, image_has_ids


@rule(
    "ACC601",
    "rocm-container-gpu-ids",
    kinds=["shell", "yaml"],
    nodes=[Container],
    targets=ROCM,
    examples=[
        Example(
            "docker run --device /dev/kfd --device /dev/dri trainer pytest",
            "docker run --device /dev/kfd --device /dev/dri -v /opt/amdgpu:/opt/amdgpu:ro trainer pytest",
            filename="ci.sh",
        )
    ],
)
def rocm_container_gpu_ids(container: Container, document: Document) -> Iterator[Hazard]:
    """A container that is given `/dev/kfd`, and has no current `amdgpu.ids`.

    The HIP runtime looks product names up in `/opt/amdgpu/share/libdrm/amdgpu.ids`. Many images have only the
    distribution's outdated copy, so an MI300 reports a generic name, and code keyed on the name goes wrong. Shell
    scripts, workflows and compose files are checked. The rule is silent if `/opt/amdgpu` is mounted, or if one of the
    project's Dockerfiles installs the file.
    """
    if not container.mounts_ids and not document.project.memo(image_has_ids):
        yield Hazard(
            container,
            "This container gets an AMD GPU but not the host's `amdgpu.ids`, so newer GPUs such as MI300 can report a "
            "generic name; mount `/opt/amdgpu:/opt/amdgpu:ro`, or install a current file in the image",
        )
