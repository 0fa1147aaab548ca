"""Devices that are kept in lists, returned with other results, or looked up in tables."""

import pytest
from rewrites import assert_refuses, assert_rewrites, in_function

pytestmark = pytest.mark.usefixtures("project")


@pytest.mark.parametrize(
    "use",
    [
        "x.to(devices[1])",
        "[x.to(each) for each in devices]",
        "for at, each in enumerate(devices): x.to(each)",
        "for part, each in zip(x, reversed(devices)): part.to(each)",
        "first, second = devices; x.to(second)",
        "x.to(next(iter(devices)))",
    ],
)
def test_a_list_of_cuda_devices_is_ported(use):
    before, after = 'devices = [f"cuda:{i}" for i in range(n)]', "devices = [str(accel.device(i)) for i in range(n)]"
    assert_rewrites(f"{before}\n{use}", f"{after}\n{use}", "unsafe")


@pytest.mark.parametrize("use", ["torch.autocast(devices[0])", "x.pool(devices)", 'devices[0].split(":")'])
def test_a_list_that_is_used_for_more_is_left(use):
    assert_refuses(in_function(f'devices = ["cuda:0"]\nx.to(devices[0])\n{use}'), "more than placing data")


def test_lists_are_followed_into_other_files_and_by_position(project):
    project.check(
        {
            "settings.py": """
                STAGES = ("cuda:0", "cpu")  # ACC102
                SPARE = ("cuda:0", "cpu")
                KERNELS = ["cuda", "triton"]
                CANDIDATES = ["cuda", "mps", "cpu"]
                GUARDED = ["cuda:0"]
            """,
            "main.py": """
                import torch
                from settings import CANDIDATES, GUARDED, KERNELS, SPARE, STAGES

                def run(x):
                    x.to(STAGES[0]).to(SPARE[1])
                    for each in KERNELS:
                        build(device=each)
                    for each in CANDIDATES:
                        x.to(each)
                    if x.is_cuda and launch[1](x):
                        x.to(GUARDED[0])
            """,
        },
        select=["ACC102"],
    )


def test_a_device_among_several_results_is_ported_with_its_tests(project):
    project.write(
        {
            "pick.py": """
                import torch

                def pick():
                    if torch.cuda.is_available():
                        return "cuda", 2
                    return "cpu", 1
            """,
            "main.py": """
                import torch
                from pick import pick

                def run(x):
                    where, count = pick()
                    x = x.to(where)
                    if where == "cuda":
                        torch.cuda.synchronize()
            """,
        }
    )
    assert project.fix(port=True) == []
    assert "cuda" not in project.read("pick.py") + project.read("main.py")


def test_results_that_go_round_in_a_circle(project):
    project.check("""
        def wrap(x, where):
            x.to(where)
            return where, 1

        def run(x):
            held = "cuda"  # ACC102
            while x:
                held = wrap(x, held)
    """)


@pytest.mark.parametrize(
    ("use", "label"),
    [
        ("STEPS[x.device.type]", "  # ACC701"),
        ("STEPS[x.name]", ""),
        ("STEPS.get(x.device.type, 1)", ""),
        ("STEPS[x.device.type] if x.device.type in STEPS else 1", ""),
        ("STEPS[x.name] = 3; STEPS[x.device.type]", ""),
    ],
)
def test_a_table_of_devices_is_a_gate(project, use, label):
    project.check(f'STEPS = {{"cpu": 1, "cuda": 2}}{label}\n\ndef f(x):\n    {use}\n', port=True)


@pytest.mark.parametrize(("end", "label"), [("raise ValueError", "  # ACC701"), ("return 3", "")])
def test_a_raise_after_a_match_is_a_gate(project, end, label):
    source = f"""
        def f(x):
            match x.device.type:{label}
                case "cuda":
                    return 1
                case "cpu":
                    return 2
            {end}
    """
    project.check(source, port=True)


def test_the_function_data_parallel_is_reported(project):
    source = """
        from torch import nn

        def f(net, x, ids):
            if x.is_cuda and len(ids) > 1:
                return nn.parallel.data_parallel(net, x, ids)
            return net(x)

        def g(net, x, ids):
            return nn.parallel.data_parallel(net, x, ids)  # ACC704
    """
    project.check(source, port=True)


def test_a_port_does_not_pass_by_the_cuda_method_of_a_base(project):
    project.write("""
        import torch

        class Base(torch.nn.Module):
            def __init__(self):
                super().__init__()
                self.table = torch.ones(2)

            def cuda(self):
                self.table = self.table.cuda()
                return super().cuda()

        class Net(Base):
            def cuda(self):
                self.moved = True
                return super().cuda()
    """)
    assert project.fix(port=True) == []
    base, net = project.read().split("class Net")
    assert ".cuda()" not in base
    assert "super().cuda()" in net


def test_a_tensor_is_sent_to_the_default_device_once(project):
    project.write("""
        import torch

        def f():
            torch.set_default_tensor_type(torch.cuda.FloatTensor)
            torch.Tensor([1])
            torch.set_default_tensor_type(torch.cuda.HalfTensor)
    """)
    project.fix(port=True)
    assert project.read().count("get_default_device") == 1


def test_a_mock_counts_wherever_its_test_lies(project):
    files = {
        "memory.py": "import torch\n\ndef release():\n    torch.cuda.empty_cache()\n",
        "check.py": """
            from unittest import mock
            import memory

            def test_release():
                with mock.patch("torch.cuda.empty_cache") as emptied:
                    memory.release()
                assert emptied.called
        """,
    }
    [left] = project.write(files).fix(port=True)
    assert "check.py mocks" in left.no_fix_reason
