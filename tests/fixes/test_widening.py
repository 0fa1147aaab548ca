"""Picks, ladders and guards, which change together with what depends on them."""

import pytest
from rewrites import assert_refuses, assert_rewrites, fixed, in_function
from support import clean

import accel_lint

pytestmark = pytest.mark.usefixtures("project")
AVAILABLE = "torch.accelerator.is_available()"


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ('return "cuda" if torch.cuda.is_available() else "cpu"', "return accel.device().type"),
        ('return torch.device("cuda:1" if torch.cuda.is_available() else "cpu")', "return accel.device(1)"),
        ('return "cuda" if x.is_cuda else "cpu"', "return x.device.type"),
        ('return "cpu" if x.type != "cuda" else "cuda"', "return x.type"),
        (
            'x.to(device)\nreturn "cuda" if "cuda" in device else "cpu"',
            "x.to(device)\nreturn torch.device(device).type",
        ),
        (
            'return "cuda" if "cuda" in x.device_name else "cpu"',
            'return accel.device().type if accel.accelerator_type() in x.device_name else "cpu"',
        ),
        ("assert x.is_cuda", 'assert x.device.type not in ("cpu", "meta")'),
        (
            "return n.cuda(0) if x.is_cuda else n",
            'return n.to(accel.device(0)) if x.device.type not in ("cpu", "meta") else n',
        ),
        (
            'if n:\n    d = x\nelif torch.cuda.is_available():\n    d = "cuda"\nelse:\n    d = "cpu"\nx.to(d)',
            f'if n:\n    d = x\nelif {AVAILABLE}:\n    d = accel.device().type\nelse:\n    d = "cpu"\nx.to(d)',
        ),
    ],
)
def test_picks_and_checks(before, after):
    assert_rewrites(before, after, "unsafe")


def test_a_guard_of_housekeeping_is_widened_safely():
    assert_rewrites(
        "if torch.cuda.is_available():\n    torch.cuda.empty_cache()",
        f"if {AVAILABLE}:\n    torch.accelerator.empty_cache()",
        "safe",
    )


def test_what_only_cuda_can_do_keeps_a_guard():
    assert_rewrites(
        """
        gpu = torch.cuda.is_available()
        if gpu:
            x = x.cuda(0)
            print(torch.cuda.get_device_capability())
        if gpu:
            n = torch.cuda.utilization()
        """,
        f"""
        gpu = {AVAILABLE}
        if gpu:
            x = x.to(accel.device(0))
            if torch.cuda.is_available():
                print(torch.cuda.get_device_capability())
        if gpu and torch.cuda.is_available():
            n = torch.cuda.utilization()
        """,
        "unsafe",
    )


def test_a_check_that_moves_data_follows_the_pick():
    assert_rewrites(
        """
        device = torch.device("cuda:0" if torch.cuda.is_available() else "cpu")
        if device == torch.device("cuda:0"):
            x = prepare(x).cuda(0)
        """,
        """
        device = accel.device(0)
        if device == torch.device(accel.accelerator_type() + ":0"):
            x = prepare(x).to(accel.device(0))
        """,
        "unsafe",
    )


def test_a_vendor_with_a_switch_of_its_own_keeps_its_branch():
    ladder = """
        if not x.no_cuda and {}:
            return {}
        elif not x.no_mps and torch.backends.mps.is_available():
            return "mps"
        return "cpu"
        """
    assert_rewrites(
        ladder.format("torch.cuda.is_available()", '"cuda"'),
        ladder.format('accel.device().type not in ("cpu", "mps")', "accel.device().type"),
        "unsafe",
    )


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (
            'if x.type == "cuda":\n    torch.cuda.synchronize()\nelif x.type == "xpu":\n    torch.xpu.synchronize()',
            'if x.type not in ("cpu", "meta"):\n    torch.get_device_module(x).synchronize()',
        ),
        (
            'if x.type == "xpu":\n    torch.xpu.synchronize()\nelse:\n    torch.cuda.synchronize()  # wait',
            "torch.accelerator.synchronize()  # wait",
        ),
        (
            'if x.type == "xpu":\n    torch.xpu.empty_cache()\nelse:\n    torch.cuda.empty_cache()',
            f"if {AVAILABLE}:\n    torch.accelerator.empty_cache()",
        ),
        (
            'if x.type == "cpu":\n    pass\nelif x.type == "xpu":\n    torch.xpu.synchronize()\n'
            "else:\n    torch.cuda.synchronize()",
            'if x.type == "cpu":\n    pass\nelse:\n    torch.accelerator.synchronize()',
        ),
    ],
)
def test_ladders(before, after):
    assert_rewrites(before, after, "unsafe")


def test_a_guard_is_not_widened_without_its_body():
    body = """
        if torch.cuda.is_available():
            device, major = "cuda", torch.cuda.get_device_properties(0).major
            x = x.cuda()
        x.to("cuda" if torch.cuda.is_available() else "cpu")
        """
    assert_refuses(in_function(body), "for CUDA only")


@pytest.mark.parametrize(
    ("min_torch", "test", "device"),
    [
        ("2.13", 'accel.device().type not in ("cpu", "mps")', 'accel.device_except("mps").type'),
        ("2.15", AVAILABLE, "accel.device().type"),
    ],
)
def test_mps_is_not_led_to_streams_that_it_lacks(min_torch, test, device):
    assert_rewrites(
        "x.side = torch.cuda.Stream() if torch.cuda.is_available() else None\n"
        'x.to("cuda" if torch.cuda.is_available() else "cpu")',
        f"x.side = torch.get_device_module().Stream() if {test} else None\nx.to({device})",
        "unsafe",
        min_torch=min_torch,
    )


def test_a_library_is_not_told_to_use_cuda_on_other_accelerators():
    body = "gpu = {}\nif gpu:\n    x.{}\nlibrary.Model(use_cuda=gpu{}, pin_memory=gpu)"
    after = body.format(AVAILABLE, "to(accel.device(0))", " and torch.cuda.is_available()")
    assert_rewrites(body.format("torch.cuda.is_available()", "cuda(0)", ""), after, "unsafe")


def test_a_flag_is_widened_together_with_the_code_in_another_file_that_it_guards(project):
    main = "from net import place\n" + in_function(
        "gpu = torch.cuda.is_available()\nplace(x.cuda() if gpu else x, gpu)"
    )
    project.write({"net.py": "def place(x, use_cuda):\n    return x.cuda() if use_cuda else x\n", "main.py": main})
    assert project.fix() == []
    assert "gpu = torch.accelerator.is_available()" in project.read("main.py")
    assert ".cuda()" not in project.read("main.py") + project.read("net.py")


def test_ladder_of_different_calls_is_left():
    body = 'if x == "cuda":\n    torch.cuda.set_device(0)\nelif x == "xpu":\n    torch.xpu.set_device(n)'
    assert_refuses(in_function(body), "different arguments")


def test_code_after_a_demand_for_cuda_is_left():
    source = in_function(clean("assert torch.cuda.is_available()\nx.cuda()"))
    assert accel_lint.fix_source(source, unsafe_fixes=True).source == source


def test_a_compared_name_is_no_switch():
    ladder = """
        if backend_name() == "cuda":
            torch.cuda.set_device(n)
            x.device = torch.device(f"cuda:{n}")
        elif backend_name() == "npu":
            torch.npu.set_device(n)
            x.device = torch.device(f"npu:{n}")
        """
    source, _ = fixed(in_function(ladder))
    assert "torch.get_device_module(backend_name()).set_device(n)" in source


def test_xla_is_kept_from_runtime_calls_in_a_project_that_uses_it(project):
    timer = """
        import torch

        def wait(device):
            if device.type == "cuda":
                torch.cuda.synchronize()

        def fetch(x):
            if x.is_cuda:
                x = x.cpu()
    """
    project.write({"pyproject.toml": "", "timer.py": timer, "tpu.py": "def load():\n    import torch_xla\n"}).fix()
    assert 'if device.type not in ("cpu", "meta", "xla"):' in project.read("timer.py")
    assert 'if x.device.type not in ("cpu", "meta"):' in project.read("timer.py")


def test_a_move_is_not_fixed_without_its_guard():
    assert_refuses(in_function("return torch.cuda.is_available() and x.cuda() or x"), "cannot be widened")


@pytest.mark.parametrize(
    "use",
    [
        "return {} and torch.cuda.get_device_capability() > (8, 0)",
        'return "flash_attention_2" if {} else "sdpa"',
        'return ["CUDAExecutionProvider"] if {} else []',
        "if {}:\n    import cupy as xp\nelse:\n    import numpy as xp",
    ],
)
@pytest.mark.parametrize("port", [False, True])
def test_a_widened_flag_still_keeps_cudas_own_to_cuda(use, port):
    moving = "flag = torch.cuda.is_available()\nif flag:\n    x = x.cuda()\n"
    text, _ = fixed(in_function(moving + use.format("flag")), port=port)
    assert f"flag = {AVAILABLE}" in text
    assert use.format("flag and torch.cuda.is_available()").partition("\n")[0] in text


@pytest.mark.parametrize("choice", ["import cupy", 'n = "flash_attention_2"'])
def test_a_guard_that_also_picks_a_library_of_cudas(choice):
    assert_refuses(in_function(f"if torch.cuda.is_available():\n    x = x.cuda()\n    {choice}"), "for CUDA only")
