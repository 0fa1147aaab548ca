"""Where the portable form does not do on an NVIDIA GPU what the original does, a fix writes another or is held back."""

import pytest
from machines import on_cpu, on_simulator
from rewrites import assert_refuses, fixed, in_function

NEW = "torch.empty(0, dtype=torch.float32, device=accel.device()).new("


def reasons(project, files, **settings):
    return " ".join(each.no_fix_reason or "" for each in project.write(files).fix(**settings))


@pytest.mark.parametrize(
    ("given", "written"),
    [
        ("*x", NEW),
        ("*[x]", NEW),
        ("*x.shape", "torch.empty(*x.shape"),
        ("*(n, n)", "torch.empty(*(n, n)"),
        ("np.int64(n)", NEW),
        ("np.argmax(x)", NEW),
        ("np.maximum(n, 1)", NEW),
        ("np.random.randint(0, n)", NEW),
        ("np.random.randint(0, n, 4)", "torch.tensor(np"),
        ("np.random.normal(0, 1, (n, n))", "torch.tensor(np"),
        ("np.array(x)", "torch.tensor(np"),
    ],
)
def test_a_typed_constructor_tells_a_size_from_data(project, given, written):
    text, _ = fixed("import numpy as np\n" + in_function(f"return torch.cuda.FloatTensor({given})"))
    assert written in text


@pytest.mark.parametrize(
    "index", ["-1", "x.get_device()", 'int(os.getenv("LOCAL_RANK", -1))', 'int(os.environ.get("LOCAL_RANK", "-1"))']
)
def test_a_wait_for_device_minus_one(project, index):
    text, _ = fixed("import os\n" + in_function(f"rank = {index}\ntorch.cuda.synchronize(rank)"))
    assert "accel.synchronize(rank)" in text


def test_a_wait_for_an_option_that_defaults_to_minus_one(project):
    options = "parser = argparse.ArgumentParser()\nparser.add_argument('--gpu', type=int, default=-1)\n"
    project.write(
        f"import argparse, torch\n{options}args = parser.parse_args()\ntorch.cuda.synchronize(args.gpu)\n"
    ).fix()
    assert "torch.accelerator.synchronize" not in project.read()
    assert "torch.cuda" not in project.read()


def test_a_storage_in_a_variable_takes_its_device_by_name(project):
    code = "import torch\nhost = torch.ones(2).untyped_storage()\nmoved = host.cuda()\nprint(moved.cuda().nbytes())\n"
    assert project.write(code).fix() == []
    assert on_cpu(project.root / "example.py")[:2] == ("8\n", "")


def test_a_class_whose_to_does_more(project):
    net = """
        import torch

        class Net(torch.nn.Module):
            def to(self, device):
                self.table = self.table.to(device)
        """
    main = "import torch\nfrom net import Net\n\ndef prepare(net):\n    return net.cuda()\n\nprepare(Net())\n"
    assert "has a `to` of its own" in reasons(project, {"net.py": net, "main.py": main})


@pytest.mark.parametrize(
    ("cuda", "to", "is_fixed"),
    [
        ("return self.to('cuda')", "return Box(self.x.to(device))", True),
        ("return Box(self.x.cuda())", "return Box(self.x.to(device))", True),
        ("self.x = self.x.cuda(); return self", "return Box(self.x.to(device))", False),
        ("return Box(self.x.cuda())", "return self.cuda()", False),
    ],
)
def test_a_class_with_both_a_cuda_and_a_to(project, cuda, to, is_fixed):
    box = f"class Box:\n    def cuda(self):\n        {cuda}\n\n    def to(self, device):\n        {to}\n"
    project.write({"box.py": box, "main.py": "import torch\nfrom box import Box\n\nBox().cuda()\n"}).fix(port=True)
    assert ("Box().to(" in project.read("main.py")) is is_fixed


def test_a_to_of_the_projects_own_still_gets_a_string(project):
    box = "import torch\n\nclass Box:\n    def to(self, device):\n        return device.upper()\n"
    assert project.write(f"{box}\nprint(Box().to('cuda'))\n").fix() == []
    assert on_simulator(project.root / "example.py")[:2] == ("SIM\n", "")


def test_a_device_variable_that_has_been_deleted(project):
    code = "import torch\n\ndevice = torch.device('cuda')\ndel device\nprint(torch.ones(1).cuda().device.type)\n"
    assert project.write(code).fix() == []
    assert on_simulator(project.root / "example.py")[:2] == ("sim\n", "")


MOVED = "def moved():\n    return torch.ones(1).cuda().device.type\n"
PICK = "import torch\n\ndevice = 'cuda'\n"
REBOUND = {
    "star": {"host.py": "device = 'cpu'\n", "main.py": f"{PICK}from host import *\n{MOVED}print(moved())\n"},
    "importer": {"lib.py": PICK + MOVED, "main.py": "import lib\n\nlib.device = 'cpu'\nprint(lib.moved())\n"},
    "globals": {"main.py": f"{PICK}globals()['device'] = 'cpu'\n{MOVED}print(moved())\n"},
    "exec": {"main.py": f"{PICK}exec('device = \"cpu\"')\n{MOVED}print(moved())\n"},
    "subclass": {
        "lib.py": """
            import torch

            class Base:
                def __init__(self):
                    self.device = torch.device("cuda")

                def moved(self):
                    return torch.ones(1).cuda().device.type
            """,
        "main.py": """
            from lib import Base

            class OnHost(Base):
                def __init__(self):
                    self.device = "cpu"

            print(OnHost().moved())
            """,
    },
}


@pytest.mark.parametrize("files", REBOUND.values(), ids=REBOUND)
def test_a_device_at_hand_that_something_else_sets_to_the_cpu(project, files):
    project.write(files).fix(unsafe_fixes=False)
    assert on_simulator(project.root / "main.py")[:2] == ("sim\n", "")


@pytest.mark.parametrize("name", ["'models.cnn'", "'models.' + kind", "f'models.{kind}'", "'models.{}'.format(kind)"])
def test_a_module_that_is_imported_by_a_computed_name(project, name):
    main = f"from importlib import import_module\n\nkind = 'cnn'\nprint(import_module({name}).moved())\n"
    assert project.write({"models/cnn.py": f"import torch\n\n{MOVED}", "main.py": main}).fix() == []
    assert on_simulator(project.root / "main.py")[:2] == ("sim\n", "")


def test_a_class_that_reads_its_own_defaults(project):
    code = """
        import inspect

        class Estimator:
            def __init__(self, x, device="cuda"):
                self.x = x.to(device)

            def usual(self, name):
                return inspect.signature(type(self).__init__).parameters[name].default
        """
    assert "from the function's signature" in reasons(project, code)


def test_a_module_of_the_projects_that_is_called_accel(project):
    engine = "from . import accel\n\ndef run(x):\n    return accel.NAME, x.cuda().device.type\n"
    main = "import torch\nfrom serve.engine import run\n\nprint(*run(torch.ones(1)))\n"
    files = {"serve/__init__.py": "", "serve/accel.py": "NAME = 'ours'\n", "serve/engine.py": engine, "main.py": main}
    assert project.write(files).fix(port=True) == []
    assert on_simulator(project.root / "main.py")[:2] == ("ours sim\n", "")


def test_a_default_that_a_decorator_fills_in(project):
    code = """
        import inspect

        def logged(function):
            def call(*args):
                bound = inspect.signature(function).bind(*args)
                bound.apply_defaults()
                return function(*bound.args)
            return call

        @logged
        def move(x, device="cuda"):
            return x.to(device)
        """
    assert "from the function's signature" in reasons(project, code)


def test_a_backend_that_is_taken_if_it_was_built(project):
    code = """
        import torch.distributed as dist

        backend = "nccl" if dist.is_nccl_available() else "gloo"
        dist.init_process_group(backend, store=dist.HashStore(), rank=0, world_size=1)
        print(dist.get_backend())
        """
    assert project.write(code).fix(port=True) == []
    assert [each(project.root / "example.py").output.split()[-1] for each in (on_simulator, on_cpu)] == [
        "simccl",
        "gloo",
    ]


def test_a_move_that_tries_whether_there_is_such_a_method(project):
    body = "try:\n    x = x.cuda()\nexcept AttributeError:\n    pass\nreturn x"
    assert fixed(in_function(body))[1] == "unsafe"


def test_is_cuda_of_the_projects_own_class(project):
    agent = """
        class Agent:
            def __init__(self, flag):
                self.device = 'gpu'
                self.is_cuda = flag
        """
    main = """
        from agent import Agent

        def act(agent, x):
            return x.cuda() if agent.is_cuda else x

        act(Agent(True), 1)
        """
    project.write({"agent.py": agent, "main.py": main}).fix()
    assert "agent.is_cuda" in project.read("main.py")
    assert "agent.device" not in project.read("main.py")


def test_a_layer_that_is_cast_where_it_is_made(project):
    assert_refuses(in_function("return torch.nn.BatchNorm1d(n).type(torch.cuda.FloatTensor)"), "integer buffers")


def test_a_handler_for_a_device_of_another_type(project):
    body = "try:\n    return torch.cuda.memory_allocated(x.device)\nexcept ValueError:\n    return None"
    assert_refuses(in_function(body), "the handler is there for a device of another type")


def test_an_event_that_is_made_before_a_fork(project):
    text, _ = fixed("import os\n" + in_function("done = torch.cuda.Event()\nos.fork()\nreturn done"))
    assert "accel.module().Event()" in text


SCALED = {
    "engine.py": "import torch\n\ndef scaler():\n    return torch.cuda.amp.GradScaler()\n",
    "check.py": "from torch.cuda.amp import GradScaler\n\ndef f(x):\n    return isinstance(x, (GradScaler, int))\n",
}


def test_a_test_for_the_scalers_class_changes_with_it(project):
    assert project.write(SCALED).fix() == []
    assert "isinstance(x, (torch.amp.GradScaler, int))" in project.read("check.py")


def test_old_torch_has_no_class_to_test_for(project):
    assert "tests for CUDA's class" in reasons(project, SCALED, min_torch="2.1")


@pytest.mark.parametrize("default", ['"cuda"', 'field(default="cuda")'])
def test_a_field_that_another_file_reads_from_the_class(project, default):
    config = f"from dataclasses import dataclass, field\n\n@dataclass\nclass Config:\n    device: str = {default}\n"
    main = "import torch\nfrom config import Config\n\nprint(torch.ones(1, device=Config.device).sum().item())\n"
    assert project.write({"config.py": config, "main.py": main}).fix() == []
    assert on_simulator(project.root / "main.py")[:2] == ("1.0\n", "")


def test_a_default_that_is_read_from_the_signature(project):
    api = 'def move(x, device="cuda"):\n    return x.to(device)\n'
    main = """
        import inspect
        import api

        for each in [api.move]:
            print(inspect.signature(each).parameters['device'].default)
        """
    assert "from the function's signature" in reasons(project, {"api.py": api, "main.py": main})


def test_functions_that_are_scripted_from_a_table(project):
    code = in_function("torch.cuda.synchronize()") + "\nfor step, size in [(f, 1)]:\n    torch.jit.script(step)\n"
    assert_refuses(code, "TorchScript cannot compile")


@pytest.mark.parametrize(("call", "left"), [("bench.run()", 1), ("bench.other()", 0)])
def test_a_call_that_the_program_runs_under_a_patch(project, call, left):
    bench = "import torch\n\ndef run():\n    torch.cuda.synchronize()\n\ndef other():\n    pass\n"
    main = f"from unittest import mock\nimport bench\n\nwith mock.patch('torch.cuda.synchronize'):\n    {call}\n"
    assert len(project.write({"bench.py": bench, "main.py": main}).fix()) == left


DEFAULT = "import torch\n\ntorch.set_default_tensor_type('torch.cuda.FloatTensor')\n"


@pytest.mark.parametrize("port", [False, True])
@pytest.mark.parametrize("threads", ["import threading\nthreading.Thread(target=print).start()", "import gradio"])
def test_a_default_type_reaches_other_threads(project, port, threads):
    files = {"main.py": f"{DEFAULT}import serve\n", "serve.py": f"{threads}\n"}
    assert "holds for one thread" in reasons(project, files, port=port)


def test_a_port_keeps_the_default_type_for_replicas_on_cuda(project):
    code = f"{DEFAULT}net = torch.nn.DataParallel(torch.nn.Linear(1, 1))\nprint(net(torch.Tensor([1.0])).device.type)\n"
    assert project.write(code).fix(port=True) == []
    assert "accel.make_default(" in project.read()
    assert [machine(project.root / "example.py")[:2] for machine in (on_simulator, on_cpu)] == [
        ("sim\n", ""),
        ("cpu\n", ""),
    ]


@pytest.mark.parametrize("torch", ["2.1", "2.13"])
def test_a_wrapped_model_can_be_pickled(project, torch):
    code = "import pickle\nimport torch\n\nnet = torch.nn.DataParallel(torch.nn.Identity())\n"
    project.write(code + "print(pickle.loads(pickle.dumps(net))(torch.ones(1)).device.type)\n").fix(
        port=True, min_torch=torch
    )
    assert on_simulator(project.root / "example.py")[:2] == ("sim\n", "")


def test_a_portable_call_in_a_remark_for_cuda_alone(project):
    code = (
        "import torch\n\nx = torch.ones(1).cuda()\nprint(torch.cuda.current_stream() == torch.cuda.default_stream())\n"
    )
    project.write(code).fix(port=True)
    assert project.read().count("if torch.cuda.is_available():") == 1


def test_a_file_whose_source_goes_into_pickles_imports_nothing_new(project):
    keeper = """
        import inspect

        def keep(kind):
            kind.source = inspect.getsource(kind)
            kind.__reduce__ = None
            return kind
        """
    net = """
        import torch
        from lab import keeper

        @keeper.keep
        class Net:
            def run(self, x):
                return x.cuda()
        """
    other = "def run(x):\n    return x.cuda()\n"
    project.write({"lab/__init__.py": "", "lab/keeper.py": keeper, "lab/net.py": net, "lab/other.py": other}).fix()
    assert ["import accel" in project.read(f"lab/{each}.py") for each in ("net", "other")] == [False, True]


def test_the_device_modules_load_needs_a_location_too(project):
    project.write(
        {"accel.py": "def load(*args):\n    pass\n", "main.py": "import accel\n\nprint(accel.load('model.pt'))\n"}
    )
    assert project.found("main.py", port=True) == [("main.py", 3, "ACC108")]


def holder_with(method, base="", before=""):
    return f"""
        import torch

        class Base:
            def __init__(self):
                self.prepare()

            def prepare(self):
                self.build()

        class Holder({base}):
            def __init__(self, device="cuda"):
                {before}
                self.device = device

            def run(self, x):
                return x.to(self.device)

            def {method}(self, state=None):
                self.table = torch.rand(2).cuda()
    """


@pytest.mark.parametrize(
    ("method", "base", "is_set"),
    [
        ("__setstate__", "torch.nn.Module", False),
        ("build", "Base", False),
        ("reset_parameters", "torch.nn.Linear", False),
        ("grow", "Base", True),
    ],
)
def test_a_member_is_not_at_hand_before_it_is_set(project, method, base, is_set):
    assert project.write(holder_with(method, base, "super().__init__()")).fix() == []
    assert ("torch.rand(2).to(self.device)" in project.read()) == is_set


def test_a_device_that_another_file_sets_to_the_cpu_is_not_at_hand(project):
    caller = "from holder import Holder\n\nHolder(device='cpu').grow()\n"
    assert project.write({"holder.py": holder_with("grow"), "main.py": caller}).fix() == []
    assert "torch.rand(2).to(accel.device())" in project.read("holder.py")


BATCH = """
    class Batch:
        def __init__(self, images):
            self.images = images

        def to(self, where):
            return Batch(self.images.{}(where))

        def cuda(self):
            return Batch(self.images.cuda())

    def upload(images):
        return Batch(images).cuda()
"""


def test_a_to_that_moves_less_than_cuda_does(project):
    assert "a `to` of its own" in reasons(project, BATCH.format("type"), port=True)
    assert "Batch(images).cuda()" in project.read()


def test_a_to_that_moves_what_cuda_does(project):
    assert project.write(BATCH.format("to")).fix(port=True) == []
    assert "Batch(images).to(" in project.read()


def test_a_class_without_to_beside_one_that_has_it(project):
    boxes = """
    class Boxes:
        def cuda(self):
            return self

    def move(anything):
        return anything.cuda()
    """
    assert "a `cuda` method of its own" in reasons(project, BATCH.format("to") + boxes)
    assert "anything.cuda()" in project.read()
