"""Keep a header from the host compiler."""

import os

from accel_lint.core import globs
from accel_lint.core.finding import Edit, Fix
from accel_lint.native.document import NativeDocument, rocm_compile
from accel_lint.native.file import HOST_SOURCES
from accel_lint.native.host_needs import missed_without
from accel_lint.native.includes import roots_of
from accel_lint.native.macros import Compiler
from accel_lint.native.translation import Inclusion, translate
from accel_lint.rule import Hazard, NoFixError, codemod

from . import added_header, shim_header
from .shims import host_bfloat16

# Of CUDA's own headers, only the host compile on ROCm loses anything.
_NOT_ROCM_HOST = "#if !defined(__HIP_PLATFORM_AMD__) || defined(__HIPCC__)"
_GPU_COMPILER = "#if defined(__CUDACC__) || defined(__HIPCC__)"


@codemod("device-header-in-cpp")
def guard_include(hazard: Hazard, document: NativeDocument) -> Fix:
    inclusion: Inclusion = hazard.detail
    project, owner, include = document.project, inclusion.file, inclusion.include
    if inclusion.target and len(compiled_by := roots_of(project, inclusion.target)) == 1:
        raise NoFixError(f"only {compiled_by[0].name} includes {include.argument}, so nothing would compile it")
    needs_type = False
    for root in roots_of(project, owner):
        on_rocm = project.memo(rocm_compile, root)
        if on_rocm and on_rocm.compiler is not Compiler.ROCM_HOST:
            continue
        compiles = [on_rocm] if on_rocm else []
        if inclusion.target and (on_rocm or root.path.endswith(HOST_SOURCES)):
            compiles.append(translate(project, root, Compiler.NVIDIA_HOST))
        for translation in compiles:
            for missed in missed_without(translation, include):
                if include.argument in host_bfloat16.STANDS_FOR and missed.strip("`") in host_bfloat16.NAMES:
                    needs_type = True
                    continue
                user = globs.relative(root.path, project.root)
                raise NoFixError(f"the host code of {user} needs {missed} from {include.argument}")
    indent = owner.text[owner.text.rfind("\n", 0, include.span.start) + 1 : include.span.start]
    if indent.strip():
        raise NoFixError("the include does not begin its line")
    start, end = include.span.start - len(indent), include.span.end
    condition = _GPU_COMPILER if inclusion.target else _NOT_ROCM_HOST
    otherwise, creates, listed = "", [], []
    if needs_type:
        path = shim_header.path_for(project, owner, host_bfloat16.FILE)
        creates = [] if project.source(path) else [(path, host_bfloat16.TEXT)]
        creates += added_header.forwarders(project, owner, path)
        listed = list(added_header.manifest_entries(project, owner, path))
        relative = added_header.relative(path, os.path.dirname(owner.path))
        otherwise = f'{indent}#else\n{indent}#include "{relative}"\n'
    guarded = f"{indent}{condition}\n{owner.text[start:end]}\n{otherwise}{indent}#endif"
    edit = Edit(start, end, guarded, None if owner is document.file else owner.path)
    message = f"Guard the include of {include.argument} in {owner.name}"
    return Fix(message, (edit, *listed), safe=False, creates=tuple(creates))
