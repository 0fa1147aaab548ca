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
    assert_refuses(f"import dgl\nimport torch\n\n{PICK}graph = dgl.graph(([0], [1])).to(device)\n", "`dgl`'s")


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
