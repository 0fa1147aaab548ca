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


def test_an_alias_of_the_converter_is_not_taken_for_the_wrapper():
    source = in_function("convert = torch.nn.SyncBatchNorm.convert_sync_batchnorm\nreturn convert(x)")
    assert_refuses(source, "its own statistics", port=True)


@pytest.mark.parametrize(
    "code",
    [
        'x.to({True: "cuda", False: "cpu"}[n > 0])',
        'plan = {"stages": [("cuda", 1)]}; x.to(plan["stages"][0][0])',
        'for where, size in [("cuda", 1)][:n] * 2: x.to(where)',
        'x.to(contextvars.ContextVar("where", default="cuda").get())',
        'x.to(next(each for each in ("cuda", "cpu") if getattr(torch, each).is_available()))',
        'x.to(*("cuda", torch.half))',
        'getattr(x, "cuda")()',
        'operator.methodcaller("cuda")(x)',
    ],
)
def test_a_port_reports_a_device_that_comes_by_a_long_way(project, code):
    project.write("import contextvars, operator\n" + in_function(code))
    assert project.found() == []
    [left] = project.fix(port=True)
    assert (left.code, "xpu" in left.targets) == ("ACC102", True)
    assert "no fix can follow" in left.no_fix_reason


@pytest.mark.parametrize(
    "code",
    [
        'plan = {"kernel": "cuda", "where": "cpu"}; x.to(plan["where"])',
        'for kernel, where in [("cuda", "cpu")]: x.to(where)',
        'x.to(load(os.path.join("src", "cuda")).device)',
        'getattr(torch, "cuda")()',
        'held = ["cuda"]\nwhile n: held = [held, 1]',
        'plan = {"where": ["cuda"]}\ntry: x.to(plan["where"][0])\nexcept Exception: pass',
    ],
)
def test_but_not_a_name_that_places_nothing(project, code):
    project.write("import os\n" + in_function(code))
    assert project.found(port=True, select=["ACC102"]) == []


def test_enums_and_subclasses_hand_on_a_device(project):
    files = {
        "kinds.py": """
            from enum import Enum

            class Hardware(Enum):
                HOST = "cpu"
                GPU = "cuda"  # ACC102

            class Kernel(Enum):
                FAST = "cuda"

            class Loader:
                def load(self, x):
                    return x.to(self.destination)
        """,
        "main.py": """
            from kinds import Hardware, Kernel, Loader

            class Eager(Loader):
                destination = "cuda"  # ACC102

            class Stranger:
                destination = "cuda"

            def run(x, hardware=Hardware.GPU):
                print(Kernel.FAST.value)
                return x.to(hardware.value)
        """,
    }
    project.check(files, port=True)


def test_a_move_that_is_handed_on(project):
    project.check("""
        import torch

        def run(net, xs, monkeypatch):
            net.apply(torch.nn.Module.cuda)  # ACC103
            monkeypatch.setattr(net, "move", torch.Tensor.cuda)
            return map(torch.Tensor.cuda, xs)  # ACC103
    """)


def test_a_tensor_type_is_followed_to_its_cast(project):
    project.check("""
        import argparse, torch

        def setup():
            kind, count = torch.cuda.HalfTensor, 1  # ACC105
            return kind, count

        def run(x):
            parser = argparse.ArgumentParser()
            parser.add_argument("--type", default="torch.cuda.FloatTensor")  # ACC105
            print("torch.cuda.FloatTensor", isinstance(x, (torch.FloatTensor, torch.cuda.FloatTensor)))
            return x.type(parser.parse_args().type).type(setup()[0])
    """)


def test_a_setting_of_any_name_is_a_device_if_data_is_put_there(project):
    files = {
        "run.yaml": "place: cuda  # ACC840\nkernel: cuda\n",
        "main.py": """
            import torch, yaml

            settings = yaml.safe_load(open("run.yaml"))
            build(settings["kernel"], torch.ones(1).to(settings["place"]))
        """,
    }
    project.check(files)


@pytest.mark.parametrize("parse", ['str(name).lower().replace("cuda:", "")', 're.match(r"cuda:(\\d)", name)'])
def test_a_name_that_is_taken_apart_as_cuda_s_stays(parse):
    source = f'import re\n\ndef pick(name):\n    return {parse}\n\ndef run():\n    return pick("cuda:0")\n'
    assert_refuses(source, "takes it apart", port=True)


@pytest.mark.parametrize(
    "body",
    ["return x.get_device() if x.is_cuda else -1", "try:\n    return x.cuda()\nexcept RuntimeError:\n    return x"],
)
def test_other_accelerators_are_not_left_to_pass_for_the_cpu(project, body):
    assert [code for _, _, code in project.write(in_function(body)).found(port=True)] == ["ACC702"]


def test_a_property_that_tests_for_cuda_is_opened(project):
    project.write("""
        import torch

        class Net(torch.nn.Module):
            @property
            def on_gpu(self):
                return self.weight.is_cuda

            def noise(self):
                return torch.rand(2).cuda() if self.on_gpu else torch.rand(2)
    """)
    assert project.fix(port=True) == []
    assert "cuda" not in project.read()
