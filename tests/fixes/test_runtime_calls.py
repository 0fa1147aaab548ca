"""Calls to `torch.cuda`, mixed precision, and repairs of `torch.accelerator` calls."""

import pytest
from rewrites import assert_refuses, assert_rewrites, fixed, in_function

import accel_lint

pytestmark = pytest.mark.usefixtures("project")
AVAILABLE = "torch.accelerator.is_available()"


@pytest.mark.parametrize(
    ("before", "after", "safety"),
    [
        ("torch.cuda.synchronize(device=n)", "torch.accelerator.synchronize(n)", "safe"),
        ('torch.cuda.set_device(f"cuda:{n}")', "torch.accelerator.set_device_index(n)", "safe"),
        ("torch.cuda.empty_cache()", f"if {AVAILABLE}:\n    torch.accelerator.empty_cache()", "safe"),
        (
            "return torch.cuda.memory_allocated() / 2",
            f"return (torch.accelerator.memory_allocated() if {AVAILABLE} else 0) / 2",
            "safe",
        ),
        ("torch.cuda.Event(True).record()", "torch.get_device_module().Event(enable_timing=True).record()", "safe"),
        ("with torch.cuda.device(0): pass", "with torch.accelerator.device_index(0): pass", "safe"),
        ("with torch.cuda.device(x.device): pass", "with torch.get_device_module().device(x.device): pass", "safe"),
        ("torch.cuda.manual_seed(n)", "accel.module().manual_seed(n)", "safe"),
        ("torch.cuda.manual_seed_all(n)", "accel.manual_seed_all(n)", "safe"),
        ("torch.manual_seed(n)\ntorch.cuda.manual_seed_all(n)", "torch.manual_seed(n)", "safe"),
        ("return torch.cuda.device_count()", "return torch.accelerator.device_count()", "unsafe"),
        ("torch.xpu.synchronize()", "torch.accelerator.synchronize()", "safe"),
        ("torch.cuda.amp.autocast(False)", "torch.amp.autocast(accel.accelerator_type(), enabled=False)", "unsafe"),
        ("torch.cuda.amp.autocast()", "torch.amp.autocast(accel.accelerator_type(), dtype=torch.float16)", "unsafe"),
        ("torch.cuda.amp.GradScaler(8.0)", "torch.amp.GradScaler(accel.accelerator_type(), init_scale=8.0)", "unsafe"),
        (
            "torch.cuda.amp.GradScaler(enabled=torch.cuda.is_available())",
            f"torch.amp.GradScaler(accel.accelerator_type(), enabled={AVAILABLE})",
            "unsafe",
        ),
        ("torch.accelerator.set_device(n)", "torch.accelerator.set_device_index(n)", "safe"),
        ("torch.accelerator.synchronize(device=n)", "torch.accelerator.synchronize(n)", "safe"),
        ("torch.accelerator.empty_cache()", f"if {AVAILABLE}:\n    torch.accelerator.empty_cache()", "safe"),
        (
            "return [torch.profiler.ProfilerActivity.CPU, torch.profiler.ProfilerActivity.CUDA]",
            "return list(torch.profiler.supported_activities())",
            "unsafe",
        ),
    ],
)
def test_rewrites(before, after, safety):
    assert_rewrites(before, after, safety)


@pytest.mark.parametrize(
    ("body", "reason"),
    [
        ("register(torch.cuda.synchronize)", "cannot be seen"),
        ("torch.cuda.amp.autocast(**x)", "whether a dtype is given"),
        ("torch.cuda.CUDAGraph()", "takes the pool"),
        ("torch.cuda.seed_all()", "`torch.mps` has no"),
        ("@torch.compile\ndef g():\n    torch.cuda.empty_cache()", "compiled graph"),
    ],
)
def test_refusals(body, reason):
    assert_refuses(in_function(body), reason)


@pytest.mark.parametrize(
    "later", ['os.environ["CUDA_VISIBLE_DEVICES"] = "1"', "multiprocessing.Process(target=x).start()"]
)
@pytest.mark.parametrize(
    ("before", "after", "safety"),
    [
        (
            'x.add_option("--device", default="cuda")',
            'x.add_option("--device", default=accel.accelerator_type())',
            "unsafe",
        ),
        (
            'x.dist_backend = "nccl"',
            "x.dist_backend = torch.distributed.get_default_backend_for_device(accel.accelerator_type())",
            "unsafe",
        ),
        ("torch.cuda.empty_cache()", "accel.empty_cache()", "safe"),
    ],
)
def test_the_driver_is_not_asked_too_early(before, after, safety, later):
    assert_rewrites(f"{before}\n{later}", f"{after}\n{later}", safety, ignore=["vendor-env-var"])


def test_no_new_device_call_as_a_library_loads():
    assert_refuses("import torch\n\nUSED = torch.cuda.memory_allocated()\n", "at import")


@pytest.mark.parametrize(
    ("body", "target", "floor", "older"),
    [
        ("torch.cuda.synchronize()", ["xpu"], (2, 6), "2.5"),
        ("x.cuda()", ["xpu"], (2, 7), "2.6"),
        ("torch.cuda.memory_allocated()", ["mps"], (2, 13), "2.12"),
        ('x.add_argument("--dist-backend", default="nccl")', ["mps"], (2, 8), "2.7"),
    ],
)
def test_nothing_newer_than_min_torch_is_written(body, target, floor, older):
    [fixable] = accel_lint.lint_source(in_function(body), target=target)
    [too_old] = accel_lint.lint_source(in_function(body), target=target, min_torch=older)
    assert (fixable.fix.torch, too_old.fix, too_old.needs_torch) == (floor, None, floor)


def test_torch_that_is_imported_under_a_condition_is_used_where_it_already_was():
    source = "if has_torch():\n    import torch\n\n\ndef f():\n    torch.{}.synchronize()\n"
    assert fixed(source.format("cuda")) == (source.format("accelerator"), "safe")


def test_an_import_goes_with_its_last_use():
    before = "import torch\nfrom torch.cuda import synchronize as wait\n\n\ndef f():\n    wait()\n"
    assert fixed(before) == ("import torch\n\n\ndef f():\n    torch.accelerator.synchronize()\n", "safe")


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("return (x + 1).pin_memory().to(n.device)", "return accel.pinned((x + 1)).to(n.device)"),
        ("return torch.ones(n, pin_memory=True)", "return torch.ones(n, pin_memory=torch.accelerator.is_available())"),
    ],
)
def test_memory_is_pinned_only_on_an_accelerator(before, after):
    assert_rewrites(before, after, "safe")


def test_autocast_is_asked_about_one_device_throughout():
    assert_rewrites(
        """
        if torch.is_autocast_enabled():
            return torch.get_autocast_gpu_dtype(), torch.get_autocast_dtype("cuda"), torch.get_autocast_dtype("cpu")
        """,
        """
        if torch.is_autocast_enabled(KIND):
            return torch.get_autocast_dtype(KIND), torch.get_autocast_dtype(KIND), torch.get_autocast_dtype("cpu")
        """.replace("KIND", "accel.accelerator_type()"),
        "unsafe",
    )


@pytest.mark.parametrize(
    ("code", "reason"),
    [
        ("torch.random.fork_rng([x])", "that the caller means"),
        ("return torch.xpu.device_count() > 1 or torch.cuda.device_count() > 1", "`or` would have to be restructured"),
        ('i = x.index if x.type == "cuda" else None\nif i is not None:\n    x.cuda(i)', "for CUDA alone"),
    ],
)
def test_refusals_that_leave_a_choice_to_a_person(code, reason):
    assert_refuses(in_function(code), reason)


@pytest.mark.parametrize(
    ("helper", "is_early"),
    [
        ('def choose(ids):\n    os.environ["CUDA_VISIBLE_DEVICES"] = ids', True),
        ('class choose:\n    def __init__(self, ids):\n        os.putenv("CUDA_VISIBLE_DEVICES", ids)', True),
        ('def choose(ids):\n    print(os.environ["CUDA_VISIBLE_DEVICES"])', False),
    ],
)
def test_another_file_may_choose_the_visible_devices(project, helper, is_early):
    script = """
        import argparse
        import torch
        from gpus import choose

        parser = argparse.ArgumentParser()
        parser.add_argument("--device", default="cuda")
        args = parser.parse_args()
        choose("1")
        torch.ones(1).to(args.device)
    """
    project.write({"gpus.py": f"import os\n\n{helper}\n", "train.py": script}).fix(ignore=["vendor-env-var"])
    assert ("accelerator_type" in project.read("train.py")) == is_early
