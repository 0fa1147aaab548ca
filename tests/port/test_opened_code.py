"""What has to be true of the code that a port lets other accelerators into."""

import re

import pytest
from rewrites import assert_refuses, assert_rewrites, fixed, in_function

pytestmark = pytest.mark.usefixtures("project")
SKIP = '@pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")'


@pytest.mark.parametrize(
    ("head", "call"),
    [
        ("def place(self, where): self.to(where)\nclass Net:", 'place(self, "cuda")'),
        ("class Base:\n    def place(self, where): self.to(where)\nclass Net(Base):", 'Base.place(self, "cuda")'),
        ("class Base:\n    def __init__(self, where): self.to(where)\nclass Net(Base):", 'Base.__init__(self, "cuda")'),
        ("class Base:\n    def place(self, where): self.to(where)\nclass Net(Base):", 'self.place("cuda")'),
        ("class Base:\n    def __init__(self, net, where): net.to(where)\nclass Net:", 'Base(self, "cuda")'),
    ],
)
def test_arguments_are_counted_with_a_self_that_is_written(project, head, call):
    project.check(f"{head}\n    def run(self):\n        {call}  # ACC102\n")


@pytest.mark.parametrize(
    "test",
    [
        'def test_to_cuda(x):\n    assert move(x).device.type == "cuda"',
        '@mock.patch("torch.cuda.synchronize")\ndef test_wait(wait):\n    move(1)\n    wait.assert_called_once()',
    ],
)
def test_a_test_that_will_go_on_expecting_cuda_stays_skipped(project, test):
    project.write({"test_x.py": f"import pytest, torch\nfrom unittest import mock\n\n{SKIP}\n{test}\n"})
    assert project.fix(port=True) == []
    assert SKIP in project.read("test_x.py")


def test_a_stream_s_device_places_no_data(project):
    source = """
        import torch

        def swap_cuda(a, b):
            with torch.cuda.stream(torch.Stream(device="cuda")):
                a.data = b.data.to(a.device)

        def swap(a, b):
            if a.device.type == "cuda":
                swap_cuda(a, b)
            else:
                a.copy_(b)
    """
    project.check(source, port=True)


def test_an_annotation_that_lists_the_devices_comes_to_take_any():
    source = 'from typing import Literal\n\ndef f(x, device: Literal["cpu", "cuda"] = "cuda"):\n    x.to(device)\n'
    text, safety = fixed(source)
    assert ("def f(x, device: Optional[str] = None):" in text, "Literal" in text, safety) == (True, False, "unsafe")


def test_every_accelerator_gets_its_rank_s_index(project):
    project.write('def place(self, rank):\n    if self.device == "cuda":\n        self.device += f":{rank}"\n')
    assert project.fix(port=True) == []
    assert '== "cuda"' not in project.read()


def test_any_accelerator_s_user_can_ask_for_the_gpu(project):
    project.check(in_function('if x.where == "gpu":\n    return x.to(n.device)'), port=True)


@pytest.mark.parametrize(
    ("code", "label"),
    [("spawn(nprocs=n or torch.cuda.device_count())", "  # ACC201"), ("if n or torch.cuda.device_count(): pass", "")],
)
def test_a_count_that_is_a_default_is_no_guard(project, code, label):
    project.check(in_function(code + label))


@pytest.mark.parametrize(("options", "codes"), [("", ["ACC705"]), (", enabled=False", [])])
def test_autocast_to_float32_is_left_for_a_person(project, options, codes):
    project.write(in_function(f"with torch.cuda.amp.autocast(dtype=torch.float32{options}):\n    return x @ x"))
    assert [each.code for each in project.fix(port=True)] == codes


@pytest.mark.parametrize(
    "body",
    [
        'host = "cpu"\nif torch.cuda.is_available():\n    x = DDP(x, [n])\nelse:\n    x = x.to(host)',
        "return torch.distributed.get_rank() if torch.cuda.is_available() else 0",
        'if x["use_cuda"] and not torch.cuda.is_available():\n    x["use_cuda"] = False',
    ],
)
def test_what_else_goes_with_the_device(project, body):
    project.write("from torch.nn.parallel import DistributedDataParallel as DDP\n" + in_function(body))
    assert [each.targets for each in project.fix(port=True)] == [("mps",)] * ("DDP" in body)
    assert "torch.cuda" not in project.read()


def test_to_be_left_on_the_cpu_is_no_slow_path(project):
    source = """
        import torch

        def pick():
            host = torch.device("cpu")
            if not torch.cuda.is_available():  # ACC702
                return host, 0
            return torch.device("cuda"), torch.cuda.get_device_capability()
    """
    project.check(source, port=True, select=["ACC702"])


def test_gloo_is_still_reported_once_the_wrapper_is_ported(project):
    body = 'torch.distributed.init_process_group("gloo")\ntorch.nn.parallel.DistributedDataParallel(x, [n])'
    assert [each.code for each in project.write(in_function(body)).fix(port=True)] == ["ACC204", "ACC704"]


def test_lightning_keeps_its_way_to_the_cpu(project):
    project.write("""
        import lightning, torch
        from lightning.pytorch.strategies import DDPStrategy

        def train():
            return lightning.Trainer(
                accelerator="gpu" if torch.cuda.is_available() else "cpu",
                strategy=DDPStrategy(process_group_backend="nccl") if torch.cuda.is_available() else "auto",
            )
    """).fix(port=True)
    assert 'accelerator="auto"' in project.read()
    assert '"nccl") if torch.cuda.is_available()' in project.read()


def test_a_script_within_a_package_does_not_import_that_by_name(project):
    script = "import sys\nimport torch\n\nfor path in sys.argv:\n    print(torch.load(path))\n"
    files = {"train.py": "import kit.loss\n", "kit/__init__.py": "", "kit/loss.py": "def f(x):\n    return x.cuda()\n"}
    project.write({**files, "kit/resume.py": script}).fix(port=True)
    assert "from kit import accel" in project.read("kit/loss.py")
    assert "kit" not in project.read("kit/resume.py")


def test_a_device_in_a_file_of_settings_that_is_loaded_by_its_path(project):
    project.check({"small.py": 'device = "cuda"  # ACC102\n', "run.py": 'device = "cuda"\nrun(1)\n'}, port=True)


@pytest.mark.parametrize(("index", "device"), [("", "accel.device()"), ("n", "accel.device(n)")])
def test_a_mapping_that_only_moves_becomes_a_device(index, device):
    before = f"torch.load(x, map_location=lambda kept, _: kept.cuda({index}))"
    assert_rewrites(f"{before}, x.cuda()", f"torch.load(x, map_location={device}), x.to(accel.device())", "safe")


def test_a_branch_that_is_not_only_xformers_stays_open(project):
    source = """
        import torch
        from xformers import ops

        def attend(q, k, v, is_lean, kernel):
            if is_lean and ops:
                if kernel == "torch":
                    return torch.nn.functional.scaled_dot_product_attention(q, k, v)
                else:
                    return ops.memory_efficient_attention(q, k, v)
            else:
                return q @ k @ v
    """
    project.write(source).fix(port=True)
    assert "is_cuda" not in project.read()


def test_nothing_asks_the_driver_before_another_file_forks(project):
    files = {
        "launcher.py": """
            import torch

            def launch(work, backend="nccl"):
                method = "fork"
                torch.multiprocessing.start_processes(work, (backend,), start_method=method)
        """,
        "train.py": """
            import argparse
            from launcher import launch

            if __name__ == "__main__":
                parser = argparse.ArgumentParser()
                parser.add_argument("--dist-backend", default="nccl")
                launch(print, parser.parse_args().dist_backend)
        """,
    }
    project.write(files).fix(port=True)
    text = project.read("launcher.py") + project.read("train.py")
    assert not re.search(r"nccl|check_available|accel\.device\(", text)


@pytest.mark.parametrize("scope", ["torch.autocast", "torch.autocast if n else contextlib.nullcontext"])
def test_autocast_under_another_name(project, scope):
    project.check(in_function(f'scope = {scope}\nwith scope("cuda"):  # ACC102\n    x.run()'))


@pytest.mark.parametrize(("start", "label"), [("pass", "  # ACC702"), ("size = 0", "")])
def test_a_variable_that_only_two_devices_set(project, start, label):
    body = f"""
        {start}
        if x.device.type == "cpu":
            size = 1
        elif x.device.type == "cuda":{label}
            size = 2
        return size
    """
    project.check(in_function(body), port=True)


def test_a_count_that_is_chosen_by_an_option_is_no_guard(project):
    project.check(in_function("return torch.cuda.device_count() if n is None else n  # ACC201"))


def test_cuda_sources_keep_a_gate_shut():
    assert_refuses(in_function('assert torch.cuda.is_available()\nx.build(["op.cu"])'), "op.cu", port=True)


def test_a_file_s_name_is_no_lazy_import(project):
    files = {
        "kit/__init__.py": "",
        "kit/trainer.py": "import apex  # ACC403\n",
        "kit/logs.py": 'NAME = "train.log"\n',
        "train.py": "import kit.trainer\n# log it\n",
    }
    project.check(files)


def test_the_sharded_scaler_is_given_its_device(project):
    project.check("from torch.distributed.fsdp.sharded_grad_scaler import ShardedGradScaler as S\n\nS()  # ACC109\n")


def test_the_cpu_s_stream_cannot_be_recorded(project):
    [found] = project.write(in_function("x.record_stream(torch.get_device_module().current_stream())")).lint(port=True)
    assert "cpu" in found.targets


def test_an_extension_that_is_imported_or_else_built_keeps_a_check(project):
    source = """
        try:
            from . import warp
        except ImportError:
            from torch.utils.cpp_extension import load
            warp = load("warp", sources=["warp.cu"])

        def forward(x):
            if not x.is_cuda:
                raise NotImplementedError
            return warp.forward(x)
    """
    project.write(source).fix(port=True)
    assert "not x.is_cuda" in project.read()


@pytest.mark.parametrize(
    ("tried", "error", "is_ported"),
    [
        ("y = x.cuda()", "RuntimeError", True),
        ("y = x.cuda()", "Exception", False),
        ("x.cuda()", "RuntimeError", False),
        ("y = x.cuda(); x.works = True", "RuntimeError", False),
    ],
)
def test_a_handler_that_a_build_without_cuda_gets_past(project, tried, error, is_ported):
    project.write(in_function(f"try:\n    {tried}\nexcept {error}:\n    y = x.small()\nreturn y")).fix(port=True)
    assert ("cuda" not in project.read()) == is_ported


def test_a_library_module_with_a_main_block_asks_for_no_device_as_it_loads(project):
    source = """
        import torch

        def window(n, device=torch.device("cuda", 0)):
            return torch.ones(n, device=device)

        if __name__ == "__main__":
            window(1)
    """
    project.write({"kit/__init__.py": "", "kit/windows.py": source, "run.py": "import kit.windows\n"}).fix(port=True)
    assert not re.search(r"check_available|accel\.device\(", project.read("kit/windows.py"))


def test_a_submitted_job_does_not_get_the_submitting_machine_s_device(project):
    source = """
        import argparse, submitit, torch

        if __name__ == "__main__":
            parser = argparse.ArgumentParser()
            parser.add_argument("--device", default="cuda")
            submitit.AutoExecutor("logs").submit(print, parser.parse_args())
    """
    project.write(source).fix(port=True)
    assert not re.search(r'default="cuda"|check_available|accel\.device\(', project.read())


def test_mixed_precision_by_a_device_s_own_type_waits_for_the_scaler_of_mps(project):
    body = 'return torch.amp.GradScaler(x.device.type) if x.device.type == "cuda" else None'
    project.write({"example.py": in_function(body), "requirements.txt": "torch>=2.3\n"}).fix(port=True)
    assert project.read("requirements.txt") == "torch>=2.8\n"


def test_a_subclass_of_the_wrapper_is_reported(project):
    source = """
        import torch

        class DataParallelWithCallback(torch.nn.DataParallel): ...

        net = DataParallelWithCallback(build())  # ACC704
    """
    project.check(source, port=True)
