"""Fixes obey facts/generic_calls.toml, and the shim holds on a backend that differs from CUDA."""

import json
import re

import pytest
from accel_lint.codemods.toolkit import shim
from machines import on_cpu, on_simulator
from rewrites import assert_refuses, fixed, in_function

import accel_lint

AVAILABLE = "torch.accelerator.is_available()"
pytestmark = pytest.mark.usefixtures("project")


def floor(source, **settings):
    return [each.fix.torch for each in accel_lint.lint_source(source, **settings)]


def written(body, **settings):
    return fixed(in_function(body), **settings)[0]


@pytest.mark.parametrize("name", ["empty_cache", "memory_allocated", "mem_get_info", "reset_peak_memory_stats"])
@pytest.mark.parametrize(("target", "since", "older"), [("npu", "2.13", "2.12"), ("xpu", "2.10", "2.8")])
def test_the_device_module_stands_in_until_a_target_has_the_memory_calls(name, target, since, older):
    body = f"torch.cuda.{name}()"
    assert "torch.accelerator." in written(body, target=[target], min_torch=since)
    assert re.search(rf"accel(\.module\(\))?\.{name}\(\)", written(body, target=[target], min_torch=older))


def test_gaudi_gets_the_device_module_in_any_release():
    assert "accel.empty_cache()" in written("torch.cuda.empty_cache()", target=["hpu"])


def test_a_port_does_not_raise_the_declared_torch_for_what_the_device_module_has(project):
    body = "torch.cuda.empty_cache()\ntorch.cuda.amp.GradScaler()\nreturn torch.cuda.memory_allocated()"
    project.write({"requirements.txt": "torch>=2.7\n", "example.py": in_function(body) + "\n\nprint(f(0, 0))\n"})
    project.fix(port=True)
    assert "torch.cuda" not in project.read("example.py")
    assert project.read("requirements.txt") == "torch>=2.7\n"
    assert on_cpu(project.root / "example.py")[:2] == ("0\n", "")


def test_text_with_no_project_gets_the_vendors_module_or_waits():
    source = in_function("torch.cuda.memory_cached()")
    assert ").memory_reserved()" in accel_lint.fix_source(source, target=["xpu", "npu"], min_torch="2.9").source
    assert [each.needs_torch for each in accel_lint.lint_source(source, min_torch="2.12")] == [(2, 13)]
    [left] = accel_lint.lint_source(in_function("torch.cuda.empty_cache()"), target=["hpu"])
    assert "--api shim" in left.no_fix_reason


def test_devices_are_counted_without_starting_the_driver():
    body = "return torch.cuda.device_count()"
    assert "torch.accelerator.device_count()" in written(body, min_torch="2.8")
    assert "accel.device_count()" in written(body, min_torch="2.7")
    assert "torch.accelerator.device_count" not in written(body, min_torch="2.6", api="torch")


def test_a_project_that_asks_nvml_keeps_a_probe_that_does(project):
    project.write({"wait.py": in_function("if torch.cuda.is_available():\n    torch.cuda.synchronize()")})
    assert [each.fix.torch for each in project.lint("wait.py")] == [(2, 6)]
    project.write({"start.py": 'import os\n\nos.environ["PYTORCH_NVML_BASED_CUDA_CHECK"] = "1"\n'})
    assert [each.fix.torch for each in project.lint("wait.py")] == [(2, 7)]


@pytest.mark.parametrize(
    "code",
    [
        "class Rows:\n    def __getitem__(self, index):\n        torch.cuda.empty_cache()",
        "class Rows(torch.utils.data.IterableDataset):\n    def __iter__(self):\n        self.drop()\n\n"
        "    def drop(self):\n        torch.cuda.empty_cache()",
        "def join(rows):\n    torch.cuda.empty_cache()\n\nload = torch.utils.data.DataLoader([], collate_fn=join)",
    ],
)
def test_a_loaders_workers_get_no_probe_and_no_allocator_call(code):
    text, _ = fixed(f"import torch\n\n{code}\n")
    assert "accel.empty_cache()" in text and AVAILABLE not in text


def test_the_device_module_keeps_mixed_precision_from_mps_until_it_has_a_scaler(project):
    project.write("import torch\n\ntorch.ones(1).cuda()\nscaler = torch.cuda.amp.GradScaler()\n").fix(min_torch="2.7")
    assert "GradScaler(accel.accelerator_type())" in project.read("example.py")
    assert '"mps" and _TORCH_VERSION < (2, 8)' in project.read("accel.py")


def test_without_it_mixed_precision_waits_for_the_scaler():
    autocast = "with torch.cuda.amp.autocast():\n    pass"
    source = in_function(f"torch.cuda.amp.GradScaler()\n{autocast}")
    assert [each.needs_torch for each in accel_lint.lint_source(source, min_torch="2.7")] == [(2, 8), (2, 8)]
    assert floor(source, min_torch="2.7", target=["xpu"]) == [(2, 7), (2, 7)]
    assert floor(in_function(autocast), min_torch="2.7") == [(2, 7)]


def test_a_storage_is_moved_from_torch_2_4():
    source = in_function("return torch.load(x, map_location=lambda storage, tag: storage.cuda() if tag else storage)")
    assert_refuses(source, "needs torch 2.4", min_torch="2.3")
    assert "storage.to(device=accel.device())" in fixed(source, min_torch="2.4")[0]


def test_a_default_device_is_set_from_torch_2_0():
    source = in_function('torch.set_default_tensor_type("torch.cuda.FloatTensor")')
    assert_refuses(source, "needs torch 2.0", min_torch="1.13")
    assert "torch.set_default_device(accel.device())" in fixed(source, min_torch="2.0")[0]


def test_deepspeed_does_not_count_the_cpus_sockets_as_devices():
    count = 'get_accelerator().device_count() if get_accelerator().device_name() != "cpu" else 0'
    assert count in written("return torch.cuda.device_count()", api="deepspeed")


def test_autocast_is_asked_about_a_device_from_torch_2_4():
    source = in_function("return torch.is_autocast_enabled()")
    assert_refuses(source, "needs torch 2.4", api="shim", min_torch="2.3")


@pytest.mark.parametrize(
    ("before", "after", "target"),
    [
        ("True, False", "enable_timing=True", ["xpu"]),
        ("blocking=False, interprocess=False,", "", ["mps"]),
        ("n, True", "enable_timing=n, blocking=True", ["npu"]),
    ],
)
def test_an_event_gets_only_what_the_targets_take(before, after, target):
    assert f"accel.module().Event({after})" in written(f"return torch.cuda.Event({before})", target=target)


@pytest.mark.parametrize("api", ["torch", "shim", "deepspeed"])
def test_a_blocking_event_stays_reported(api):
    assert_refuses(in_function("return torch.cuda.Event(blocking=True)"), "has no `blocking`", api=api)


@pytest.mark.parametrize("name", ["reset_max_memory_allocated", "reset_max_memory_cached"])
def test_deepspeed_resets_peaks_in_the_way_that_xpu_has(name):
    assert "get_accelerator().reset_peak_memory_stats()" in written(f"torch.cuda.{name}()", api="deepspeed")


@pytest.mark.parametrize("api", ["torch", "shim"])
@pytest.mark.parametrize(
    "line",
    [
        "torch.cuda.synchronize()",
        "torch.cuda.set_device(0)",
        "torch.accelerator.synchronize()",
        "print(torch.cuda.current_device())",
        "torch.cuda.reset_peak_memory_stats()",
        "torch.cuda.mem_get_info()",
        "torch.cuda.get_rng_state()",
        "torch.cuda.Event(enable_timing=True)",
        "torch.cuda.Stream()",
        "with torch.cuda.device(0): pass",
    ],
)
def test_a_clean_run_for_the_cpu_runs_on_the_cpu(project, line, api):
    project.write(f"import torch\n\ndef main():\n    {line}\n\nmain()\n")
    assert project.fix(target=["cpu"], api=api) or on_cpu(project.root / "example.py").error == ""


def test_a_cell_displays_its_guarded_value(project):
    sources = ["import torch", "torch.cuda.memory_allocated()"]
    cells = [{"cell_type": "code", "metadata": {}, "outputs": [], "source": each} for each in sources]
    project.write({"notes.ipynb": json.dumps({"cells": cells, "metadata": {}, "nbformat": 4})}).fix()
    last = json.loads(project.read("notes.ipynb"))["cells"][-1]["source"]
    assert last == f"torch.accelerator.memory_allocated() if {AVAILABLE} else 0"


def test_the_shim_on_a_model_of_gaudi(project):
    program = """
        import types
        import torch
        import accel

        torch.accelerator.current_accelerator = lambda check_available=False: None  # as in a build without CUDA
        torch.hpu = types.SimpleNamespace(
            is_available=lambda: True,
            current_device=lambda: 0,
            synchronize=lambda: print("waited"),
            memory_stats=lambda device=None: {"Limit": 9, "InUse": 2, "MaxInUse": 3},
        )
        accel.synchronize(accel.current_device())
        accel.empty_cache()
        print(accel.device(1), accel.memory_allocated(0), accel.max_memory_allocated(), accel.memory_reserved())
        """
    project.write({"main.py": program, "accel.py": shim.template()})
    assert on_cpu(project.root / "main.py")[:2] == ("waited\nhpu 2 3 9\n", "")


def test_the_shim_and_the_generic_device_compile_whole_with_an_accelerator(project):
    program = """
        import torch
        import accel

        def size(x):
            return x + len(accel.device(0).type) + len(torch.accelerator.current_accelerator(check_available=True).type)

        print(torch.compile(size, fullgraph=True, backend="eager")(torch.zeros(1)).item())
        """
    project.write({"main.py": program, "accel.py": shim.template()})
    assert on_simulator(project.root / "main.py")[:2] == ("6.0\n", "")


def test_a_scaler_that_is_imported_in_two_ways_still_waits_for_mps(project):
    code = """
        import torch
        try:
            from torch import GradScaler
        except ImportError:
            from torch.cuda.amp import GradScaler

        def make(net, device=torch.device("cuda")):
            return net.to(device), GradScaler("cuda") if device.type == "cuda" else None

        def step(net, x, device=torch.device("cuda")):
            with torch.autocast(device.type) if device.type == "cuda" else torch.enable_grad():
                return net(x.to(device))
    """
    project.write({"requirements.txt": "torch>=2.1\n", "example.py": code}).fix()
    assert 'torch.autocast(device.type) if device.type == "cuda"' in project.read()
