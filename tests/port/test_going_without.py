"""A port lets other backends go without what only tunes or watches CUDA, and finds the helpers that only move."""

import pytest
from machines import on_cpu, on_simulator

END = "print(torch.ones(1).cuda().device.type)\n"


@pytest.mark.parametrize(
    "code",
    [
        "if torch.cuda.get_device_properties(0).major >= 8:\n    torch.backends.cudnn.allow_tf32 = True\n",
        "if not 1 or torch.cuda.get_device_capability()[0] > 7:\n    torch.set_float32_matmul_precision('high')\n",
        "with torch.cuda.nvtx.range('step'):\n    step = 1\n",
        "assert torch.cuda.is_available()\nsummary = torch.cuda.memory_summary()\n",
    ],
)
def test_the_rest_of_the_program_runs(project, code):
    project.write(f"import torch\n\n{code}{END}").fix(port=True)
    assert on_simulator(project.root / "example.py")[:2] == ("sim\n", "")
    assert "assert" in code or on_cpu(project.root / "example.py")[:2] == ("cpu\n", "")


def test_a_capability_that_decides_more_is_left(project):
    code = "import torch\n\nif torch.cuda.get_device_capability()[0] >= 8:\n    dtype = torch.bfloat16\n"
    project.write(code).fix(port=True)
    assert project.read() == code


def test_a_mover_is_not_cudas_own_for_having_a_twin_for_the_cpu(project):
    code = """
        import torch

        def trans_to_cuda(x):
            return x.cuda() if torch.cuda.is_available() else x

        def trans_to_cpu(x):
            return x.cpu()

        print(trans_to_cuda(torch.ones(1)).device.type)
        """
    assert project.write(code).fix(port=True) == []
    assert on_simulator(project.root / "example.py")[:2] == ("sim\n", "")


def test_the_method_that_moves_is_reported_where_it_is_kept_to_be_called(project):
    helper = "import torch\n\nmove = torch.Tensor.cuda if torch.cuda.is_available() else (lambda x: x)  # ACC103\n"
    project.check({"helper.py": helper, "main.py": "from helper import move\n\nmove(1)\n"})


def test_but_not_where_it_is_kept_to_be_patched(project):
    project.check("import torch\n\nreal = torch.Tensor.cuda\ntorch.Tensor.cuda = lambda self: real(self)\n")


ASKS_FOR_BFLOAT16 = "torch.cuda.is_available() and torch.cuda.is_bf16_supported()"


@pytest.mark.parametrize(
    ("value", "ported"),
    [
        ('{"device_map": "auto" if torch.cuda.is_available() else None}', '"auto" if torch.accelerator.is_available()'),
        (f"torch.bfloat16 if {ASKS_FOR_BFLOAT16} else torch.float32", "is_available() and accel.is_bf16_supported()"),
        (f"torch.bfloat16 if {ASKS_FOR_BFLOAT16} else torch.float16", ASKS_FOR_BFLOAT16),
    ],
)
def test_options_that_only_cuda_gets(project, value, ported):
    assert project.write(f"import torch\n\ndef options():\n    return {value}\n").fix(port=True) == []
    assert ported in project.read()


def test_a_demand_for_bfloat16_stays_as_some_accelerators_cannot_be_asked(project):
    (left,) = project.write(f"import torch\n\ndef train():\n    assert {ASKS_FOR_BFLOAT16}\n").fix(port=True)
    assert left.code == "ACC701"


def test_a_device_that_is_handed_on_only_if_it_is_cudas(project):
    device = 'x.device if x.device is not None and x.device.type == "cuda" else None'
    project.check(f"def seed(x, fork):\n    device = {device}\n    fork(device=device)\n", port=True)


def test_a_wrapper_that_the_code_after_it_counts_on(project):
    code = """
        import torch

        device = "cuda" if torch.cuda.is_available() else "cpu"
        net = torch.nn.Linear(2, 2).to(device)
        if device == "cuda":
            net = torch.nn.DataParallel(net)
        print(net.module.weight.device.type)
    """
    assert project.write(code).fix(port=True) == []
    assert on_simulator(project.root / "example.py")[:2] == ("sim\n", "")


@pytest.mark.parametrize(("library", "expected"), [("accelerate", "  # ACC702"), ("json", "")])
def test_a_count_that_says_whether_a_library_has_wrapped_the_model(project, library, expected):
    code = f"""
        import {library}, torch

        def loss(net, x):
            if torch.cuda.device_count() > 1:{expected}
                return net.module.loss(x)
            return net.loss(x)
    """
    project.check(code, port=True)


def test_a_function_whose_answer_turns_autocast_off(project):
    code = """
        import torch

        def suits(device):
            if device.type == "cuda":  # ACC702
                return torch.is_grad_enabled()
            return False

        def run(net, x):
            with torch.autocast(x.device.type, enabled=suits(x.device)):
                return net(x)
    """
    project.check(code, port=True)


def test_a_branch_that_takes_other_data_for_the_hosts(project):
    code = """
        import torch

        def order(keys):
            if keys.is_cuda:
                return keys.argsort()
            return torch.from_numpy(keys.numpy().argsort())

        print(order(torch.ones(1).cuda()).device.type)
    """
    assert project.write(code).fix(port=True) == []
    assert on_simulator(project.root / "example.py")[:2] == ("sim\n", "")


@pytest.mark.parametrize(
    ("instead", "expected"), [("print('alone')", "  # ACC204"), ("init_process_group('gloo')", "")]
)
def test_a_group_that_is_only_tried(project, instead, expected):
    code = f"""
        from torch.distributed import init_process_group

        def start():
            try:
                init_process_group("nccl"){expected}
            except Exception:
                {instead}
    """
    project.check(code, port=True)
