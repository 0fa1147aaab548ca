"""What a port leads a target into, in libraries beside torch and in classes made from torch's."""

from textwrap import indent

import pytest


def test_kernels_of_a_package_that_imports_anywhere(project):
    code = """
        import torch
        import torch_scatter
        from basicsr.ops.fused_act import FusedLeakyReLU
        from basicsr.utils import imwrite
        from torch_cluster import radius_graph

        class Clouds(torch.utils.data.Dataset):
            def __getitem__(self, at):
                return radius_graph(self.points[at], 1)

        def pool(x, index):
            imwrite(radius_graph(torch.ones(2, 3), 1), torch_scatter.scatter_add(x, index))
            if x.is_cuda:
                return radius_graph(x, 1)
            return torch_scatter.scatter_max(x, index)  # ACC703

        def activation():
            return FusedLeakyReLU(8)  # ACC703
        """
    project.check(code, port=True)
    assert [("cpu" in each.targets) for each in project.lint(port=True)] == [False, True]
    assert project.found() == []


def test_a_data_parallel_under_any_name(project):
    files = {
        "wrappers.py": "import torch\n\nclass Spread(torch.nn.DataParallel):\n    pass\n",
        "main.py": """
            import torch_geometric
            from wrappers import Spread as Wrapper

            def wrap(net):
                return Wrapper(net)  # ACC704

            def wrap_graphs(net):
                return torch_geometric.nn.DataParallel(net)  # ACC704
            """,
    }
    project.check(files, port=True)


def test_a_gate_that_demands_a_vendor_s_package_stays_shut(project):
    code = """
        import torch

        try:
            import apex
            has_apex = True
        except ImportError:
            has_apex = False

        def check(name):
            assert has_apex and torch.cuda.is_available()
            return name
        """
    before = project.write(code).read()
    assert [each.no_fix_reason for each in project.fix(port=True)] == ["`apex` is for CUDA only"]
    assert project.read() == before


def test_a_capturable_optimizer(project):
    code = """
        import torch

        def optimizers(weights, captures):
            yield torch.optim.Adam(weights, capturable=True)  # ACC705
            yield torch.optim.Adam(weights, capturable=captures)
        """
    project.check(code, port=True)


def test_autocast_that_is_bound_by_position(project):
    code = """
        from functools import partial
        import torch

        full = partial(torch.amp.autocast, "cuda", enabled=False)
        """
    assert project.write(code).fix(port=True) == []
    assert 'autocast, "cuda"' not in project.read()


@pytest.mark.parametrize(
    "stored", ['class Net:\n    options = {"device": "cuda"}', 'from yacs import node\nnode.DEVICE = "cuda"']
)
def test_a_stored_device_that_stays_cuda_on_the_cpu_is_reported(project, stored):
    left = project.write({"kit/__init__.py": "", "kit/defaults.py": stored + "\n"}).fix(port=True)
    assert [(each.code, each.targets) for each in left] == [("ACC206", ("cpu",))]


@pytest.mark.parametrize(
    ("body", "reason"),
    [
        ('import tvm\nassert device in ["cpu", "cuda"]\nreturn tvm.build(x, target=device)', "`tvm`"),
        ('import ctranslate2\nx.update({"device": "cuda"})\nreturn ctranslate2.Translator(**x)', "`ctranslate2`"),
        ('import lightning\nreturn lightning.Trainer(accelerator="gpu", gpus=x)', "`gpus`"),
    ],
)
def test_what_another_library_takes_is_left(project, body, reason):
    before = project.write(f"import torch\n\ndef build(x, device):\n{indent(body, '    ')}\n").read()
    assert reason in " ".join(each.no_fix_reason or "" for each in project.fix(port=True))
    assert project.read() == before


def test_a_test_stays_skipped_before_an_extension_that_it_gets_to_by_an_alias(project):
    files = {
        "kit/__init__.py": "",
        "kit/swap.cu": "",
        "kit/swap.py": """
            import torch
            from kit import _C

            class Swap(torch.autograd.Function):
                def forward(ctx, x):
                    return _C.swap(x)

            swap = Swap.apply
            """,
        "test_swap.py": """
            import pytest
            import torch
            from kit.swap import swap

            @pytest.mark.skipif(not torch.cuda.is_available(), reason="")
            def test_swap():
                assert swap(torch.ones(1).cuda())
            """,
    }
    before = project.write(files).read("test_swap.py")
    project.fix(port=True)
    assert project.read("test_swap.py") == before


def test_the_short_form_of_configargparse(project):
    code = """
        import torch

        def main(parser):
            parser.add("--gpu_backend", default="nccl")  # ACC204
            torch.distributed.init_process_group(parser.parse_args().gpu_backend)
        """
    project.check(code)


def test_a_handler_that_starts_afresh_does_not_excuse_a_load(project):
    code = """
        import torch

        def resume(net, path):
            try:
                net.load_state_dict(torch.load(path))  # ACC108
            except Exception:
                print("Starting afresh")
            try:
                return torch.load(path)
            except RuntimeError:
                return torch.load(path, map_location="cpu")
        """
    project.check(code, port=True)


@pytest.mark.parametrize("first", ["from torch.distributed import barrier", "import torch.distributed.fsdp"])
def test_a_file_that_needs_the_distributed_package_anyway(project, first):
    code = "import torch\n\ndef is_joined():\n    return torch.distributed.is_initialized()\n"
    files = {"kit/__init__.py": "from . import sync", "kit/sync.py": first, "kit/ask.py": code, "ask.py": code}
    assert project.write({**files, "own.py": f"{first}\n{code}"}).found(port=True) == [("ask.py", 4, "ACC835")]


@pytest.mark.parametrize(
    ("imported", "call", "pin", "label"),
    [
        ("from cleanfid import fid", "fid.compute_fid(a, b)", "", "  # ACC703"),
        ("from cleanfid import fid", "fid.compute_fid(a, b, device=a.device)", "", ""),
        ("from facexlib.detection import init_detection_model as make", "make(a, False, b)", "", ""),
        ("from basicsr.train import train_pipeline", "train_pipeline(a)", "", "  # ACC703"),
        ("from timm.data import Mixup", "Mixup(a)", "timm==0.4.12", "  # ACC703"),
        ("from timm.data import Mixup", "Mixup(a)", "timm>=0.4.12", ""),
    ],
)
def test_a_library_that_picks_cuda_by_itself(project, imported, call, pin, label):
    project.write({"INSTALL.md": f"Run `pip install '{pin or 'numpy'}'`.\n"})
    project.check(f"{imported}\n\ndef run(a, b):\n    return {call}{label}\n", port=True)


def test_a_function_from_a_star_import_is_no_library(project):
    files = {
        "basics.py": "def pick(use_cuda):\n    return 0\n",
        "run.py": "from basics import *\npick(use_cuda=True)\n",
    }
    project.check(files, port=True)


def test_an_extension_that_a_helper_imports_by_name(project):
    loader = "import importlib\n\ndef get(name):\n    return importlib.import_module('kit.' + name)\n"
    user = "from . import loader\n\nops = loader.get('_ext')\n\ndef gather(x):\n    return ops.gather(x)  # ACC703\n"
    project.check({"kit/__init__.py": "", "kit/loader.py": loader, "kit/gather.py": user}, port=True)


@pytest.mark.parametrize("pin", ["basicsr", "timm==0.3.2", "deepspeed==0.14.0"])
def test_torch_is_not_raised_beside_a_library_that_would_no_longer_import(project, pin):
    declared = f"torch>=1.7\n{pin}\n"
    project.write({"requirements.txt": declared, "run.py": "import torch\nprint(torch.ones(1).cuda())\n"})
    assert (project.fix(port=True), project.read("requirements.txt")) == ([], declared)


@pytest.mark.parametrize(
    ("call", "is_reported"),
    [
        ("torchinfo.summary(net, input_size=(1, 4))", True),
        ("torchinfo.summary(net, (1, 4), device=x.device)", False),
        ("torchinfo.summary(net, input_data=x)", False),
        ("torchsummary.summary(net, (4,))", True),
    ],
)
def test_a_summary_that_takes_cuda_or_the_cpu(project, call, is_reported):
    found = project.write(f"import torchinfo, torchsummary\n\ndef show(net, x):\n    {call}\n").lint(port=True)
    assert [(each.code, "cpu" in each.targets) for each in found] == [("ACC703", False)] * is_reported


@pytest.mark.parametrize(("then", "expected"), [("net.to(device)", "  # ACC703"), ("pass", "")])
def test_a_summary_of_a_network_that_stays_on_the_host(project, then, expected):
    code = f"""
        import torch, torchinfo

        class Net(torch.nn.Module): ...

        def show(device):
            net = Net()
            {then}
            torchinfo.summary(net, (1, 4)){expected}
    """
    project.check(code, port=True)


@pytest.mark.parametrize(("strategy", "expected"), [("ddp_spawn", "  # ACC834"), ("auto", "")])
def test_a_strategy_that_lightning_refuses_on_mps(project, strategy, expected):
    project.check(f"import lightning\n\nlightning.Trainer(strategy='{strategy}'){expected}", target=["mps"])


@pytest.mark.parametrize("name", ["requirements.txt", "requirments.txt"])
def test_a_list_for_conda_that_pins_an_old_python(project, name):
    pins = "python=3.7.3\npytorch=1.2.0\n"
    project.write({name: pins, "main.py": "import torch\n\nprint(torch.ones(1).cuda())\n"}).fix(port=True)
    assert project.read(name) == pins
    assert "torch.accelerator" not in project.read("main.py")
