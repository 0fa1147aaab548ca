import os
import shutil
import subprocess

import pytest

TRAP = "__global__ void k() { __trap(); }\n"
BINDING = "#include <cuda_bf16.h>\nvoid launch(__nv_bfloat16* data);\n"


def link(project, name, target):
    path = project.root / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.symlink_to(os.path.relpath(project.root / target, path.parent))


def headers_read(project, source):
    """By a real preprocessor, which writes what it cannot find as it was spelt."""
    command = ["g++", "-xc++", "-D__HIPCC__", "-MM", "-MG", source]
    listed = subprocess.check_output(command, cwd=project.root, text=True).split()
    return [os.path.normpath(each) for each in listed if each.endswith("rocm_shims.h")]


@pytest.mark.skipif(not shutil.which("g++"), reason="needs g++")
def test_source_that_is_built_through_links_finds_the_header(project):
    project.write({"src/k.cu": TRAP, "src/j.cu": TRAP.replace("__trap()", "__nanosleep(1)")})
    for name in ("torch/k.cu", "torch/j.cu", "jax/gpu/k.cu"):
        link(project, name, f"src/{name[-4:]}")
    assert project.fix() == []
    assert headers_read(project, "torch/k.cu") == ["torch/rocm_shims.h", "src/rocm_shims.h"]
    assert headers_read(project, "jax/gpu/k.cu") == ["jax/gpu/rocm_shims.h", "src/rocm_shims.h"]

    forwarder = project.read("torch/rocm_shims.h")
    project.write({"torch/own.cu": "__global__ void own() { __brkpt(); }\n"})
    assert project.fix() == []
    assert project.read("torch/rocm_shims.h") == forwarder
    assert "__brkpt" in project.read("src/rocm_shims.h")


def test_link_in_the_same_folder_needs_nothing(project):
    project.write({"k.cu": TRAP})
    link(project, "same.cu", "k.cu")
    assert project.fix() == []
    assert len(list(project.root.rglob("*.h"))) == 1


def test_link_beside_another_extensions_header(project):
    project.write({"one/k.cu": TRAP, "two/rocm_shims.h": "#pragma once\n"})
    link(project, "two/k.cu", "one/k.cu")
    [finding] = project.fix()
    assert "also built as two/k.cu" in finding.no_fix_reason
    assert project.read("one/k.cu") == TRAP


def test_host_type_is_found_through_links(project):
    project.write({"src/b.cpp": BINDING})
    link(project, "torch/b.cpp", "src/b.cpp")
    assert project.fix() == []
    assert project.read("torch/rocm_host_bf16.h").endswith('#include "../src/rocm_host_bf16.h"\n')


def test_linked_source_is_not_renamed(project):
    project.write({"src/k.cpp": "__global__ void k(float* x) { x[threadIdx.x] = 0; }\n"})
    link(project, "torch/k.cpp", "src/k.cpp")
    [finding] = project.fix()
    assert "torch/k.cpp" in finding.no_fix_reason
    assert (project.root / "torch/k.cpp").exists()


@pytest.mark.parametrize(
    ("manifest", "added"),
    [
        ("include LICENSE src/k.cu src/j.cu\n", "include src/rocm_shims.h\n"),
        ("recursive-include src *.cu *.cuh", "\ninclude src/rocm_shims.h\n"),
        ("include src/*.cu\n# include src/*.h\n", "include src/rocm_shims.h\n"),
        ("recursive-include src *.cu *.h\n", ""),
        ("graft src\n", ""),
        ("include LICENSE\n", ""),
    ],
)
def test_release_that_has_the_source_gets_the_header(project, manifest, added):
    project.write({"MANIFEST.in": manifest, "src/k.cu": TRAP, "src/j.cu": TRAP.replace("__trap()", "__brkpt()")})
    assert project.fix() == []
    assert project.read("MANIFEST.in") == manifest + added


def test_sources_that_setuptools_ships_unasked(project):
    setup = "setup(ext_modules=[CUDAExtension('e', ['k.cu', 'b.cpp'])])\n"
    project.write({"MANIFEST.in": "include LICENSE\n", "setup.py": setup, "k.cu": TRAP, "b.cpp": BINDING})
    assert project.fix() == []
    lines = project.read("MANIFEST.in").splitlines()
    assert sorted(lines) == ["include LICENSE", "include rocm_host_bf16.h", "include rocm_shims.h"]
