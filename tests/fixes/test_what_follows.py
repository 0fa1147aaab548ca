"""Code that a new device or a wider test would get to, and that only works for CUDA and the CPU."""

import pytest
from machines import on_cpu, on_simulator
from rewrites import assert_refuses, fixed, in_function

PICK = 'device = torch.device("cuda" if torch.cuda.is_available() else "cpu")\n'


@pytest.mark.parametrize(
    ("line", "is_held"),
    [
        ('assert os.environ.get("CUDA_VISIBLE_DEVICES")', True),
        ('print(os.environ["CUDA_VISIBLE_DEVICES"])', True),
        ('print(os.environ.get("CUDA_VISIBLE_DEVICES"))', False),
        ('n = os.environ["CUDA_VISIBLE_DEVICES"] if "CUDA_VISIBLE_DEVICES" in os.environ else 0', False),
    ],
)
def test_a_demand_for_the_visible_devices(project, line, is_held):
    text, _ = fixed("import os\n" + in_function(f"if torch.cuda.is_available():\n    {line}\n    x = x.cuda()"))
    assert ("torch.cuda.is_available()" in text) == is_held


def test_a_graph_that_knows_only_cuda(project):
    assert_refuses(f"import dgl\nimport torch\n\n{PICK}graph = dgl.graph(([0], [1])).to(device)\n", "`dgl`")


def test_a_mover_that_lists_the_cpu_beside_cuda(project):
    code = """
        import torch

        def pick():
            return "cuda:0" if torch.cuda.is_available() else "cpu"

        def place(net, device):
            if device == "cpu" or (device.startswith("cuda") and torch.cuda.is_available()):
                return net.to(device)
            return net

        device = pick()
        print(place(torch.nn.Linear(2, 2), device)(torch.ones(2).to(device)).shape)
    """
    project.write(code).fix()
    assert on_simulator(project.root / "example.py")[:2] == ("torch.Size([2])\n", "")


def test_mps_keeps_its_own_way_round_pinning(project):
    code = f"{PICK}if device.type == 'cuda':\n    return x.pin_memory().to(device), x.half()\nreturn x.to(device), x"
    text, _ = fixed(in_function(code))
    assert 'if device.type not in ("cpu", "meta", "mps"):' in text.replace("'", '"')


def test_a_caller_that_goes_on_saying_cuda(project):
    code = """
        import torch

        def double(x, device="cuda"):
            if device == "cuda":
                return x.cuda() * 2
            return x * 2
    """
    project.write({"ops.py": code}).fix(port=True)
    project.write("import torch\nfrom ops import double\n\nprint(double(torch.ones(1), 'cuda').device.type)\n")
    assert on_simulator(project.root / "example.py")[:2] == ("sim\n", "")


def test_a_field_that_a_test_expects_back(project):
    config = "from dataclasses import dataclass\n\n@dataclass\nclass Config:\n    device: str = 'auto'\n"
    test = "from config import Config\n\ndef test_it():\n    c = Config(device='cuda')\n    assert c.device == 'cuda'\n"
    project.write({"config.py": config, "test_config.py": test, "net.py": "import torch\n"}).fix()
    assert project.read("test_config.py") == test


def test_a_chosen_index_that_is_loaded_on(project):
    code = """
        import argparse, io, torch

        parser = argparse.ArgumentParser()
        parser.add_argument("--gpu_id", type=int, default=0)
        opt = parser.parse_args()
        opt.device = torch.device("cpu" if opt.gpu_id == -1 else "cuda:" + str(opt.gpu_id))
        saved = io.BytesIO()
        torch.save(torch.ones(1), saved)
        print(torch.load(io.BytesIO(saved.getvalue()), map_location=opt.device).device)
    """
    assert project.write(code).fix(port=True) == []
    assert on_cpu(project.root / "example.py")[:2] == ("cpu\n", "")


def test_a_test_that_only_held_an_import_goes_with_it(project):
    code = "if n:\n    from torch.cuda import amp\nwith amp.autocast():\n    return x @ x"
    text, _ = fixed(in_function(code))
    assert "if n" not in text
    assert "pass" not in text
    assert "if n():\n        pass" in fixed(in_function(code.replace("if n", "if n()")))[0]


def test_a_module_of_the_project_that_is_named_like_a_library(project):
    code = f"import torch\nimport warp\n\n{PICK}print(warp.f(torch.ones(1, device=device)))\n"
    assert_refuses(code, "`warp`")
    assert project.write({"warp.py": "def f(x):\n    return x\n"}).fix() == []


@pytest.mark.parametrize(
    ("setter", "reason"),
    [
        (
            "if 'cuda' in device: self.place = torch.device(device)\n"
            "        elif 'mps' in device: self.place = torch.device('mps')\n"
            "        else: self.place = torch.device('cpu')",
            "would give other accelerators the CPU",
        ),
        (
            "if device == 'cpu' or device.startswith('cuda'): self.place = device\n"
            "        else: raise ValueError(device)",
            "would turn other accelerators away",
        ),
    ],
)
def test_a_setter_that_knows_only_some_devices(project, setter, reason):
    base = "import torch\n\nclass Base:\n    @property\n    def device(self):\n        return self.place\n\n"
    base += f"    @device.setter\n    def device(self, device):\n        {setter}\n"
    reader = """
        from base import Base

        class Reader(Base):
            def __init__(self, net, device="cuda"):
                self.device = device
                self.net = net.to(self.device)
    """
    left = project.write({"base.py": base, "reader.py": reader}).fix()
    assert reason in " ".join(each.no_fix_reason or "" for each in left)
    assert 'device="cuda"' in project.read("reader.py")


def test_a_fallback_that_keeps_none_from_a_load(project):
    code = f"""
        import torch

        def build():
            {PICK.strip()}
            return torch.nn.Linear(2, 2).to(device)

        def restore(path, device=None):
            if not torch.cuda.is_available():
                device = "cpu"
            return torch.load(path, map_location=device)
    """
    assert project.write({"pkg/__init__.py": "", "pkg/saving.py": code}).fix() == []
    assert "if not torch.cuda.is_available():" in project.read("pkg/saving.py")


@pytest.mark.parametrize(("context", "written"), [("fork", "accel.accelerator_type()"), ("spawn", "accel.device()")])
def test_an_object_that_another_file_makes_ahead_of_a_fork(project, context, written):
    learner = """
        import torch

        class Learner:
            def __init__(self, gpu):
                self.device = torch.device(f"cuda:{gpu}" if gpu >= 0 else "cpu")

            def run(self):
                print(torch.ones(2).to(self.device))
    """
    launch = f"""
        import multiprocessing
        from learner import Learner

        def launch(gpu):
            multiprocessing.get_context("{context}").Process(target=Learner(gpu).run).start()
    """
    project.write({"learner.py": learner, "launch.py": launch}).fix()
    assert written in project.read("learner.py")


def test_a_reset_goes_with_the_peak_that_is_read(project):
    code = in_function("torch.cuda.reset_peak_memory_stats()\nreturn torch.cuda.max_memory_allocated(x)")
    project.write(code).fix(unsafe_fixes=False)
    assert project.read() == code
    project.fix()
    assert "torch.cuda" not in project.read()


@pytest.mark.parametrize(
    "block",
    [
        "if n:\n    from torch.cuda import empty_cache\n    from torch.cuda import synchronize",
        "with x:\n    if n:\n        from torch.cuda import empty_cache\n    from torch.cuda import synchronize",
    ],
)
def test_a_block_whose_statements_all_go(project, block):
    text, _ = fixed(in_function(f"{block}\nempty_cache()\nsynchronize()"))
    assert "torch.cuda" not in text
    compile(text, "example.py", "exec")


def test_another_variable_does_not_set_the_visible_devices(project):
    code = (
        'os.environ["A"] = "1"\nif torch.cuda.is_available():\n    x = x.cuda(int(os.environ["CUDA_VISIBLE_DEVICES"]))'
    )
    assert_refuses("import os\n" + in_function(code), "fails unless")
