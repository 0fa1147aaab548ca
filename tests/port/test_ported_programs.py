"""Ported programs are judged by running them, not by their spelling."""

import re
import shutil

import pytest
from commands import cli
from machines import on_cpu, on_simulator
from support import REPOSITORY

WORK = "print((torch.ones(2).cuda() * 2).device.type)\n"
GATES = {
    "assert": 'import torch\nassert torch.cuda.is_available(), "needs a GPU"\n',
    "raise": 'import torch\nif not torch.cuda.is_available():\n    raise RuntimeError("needs a GPU")\n',
    "exit": 'import sys\nimport torch\nif not torch.cuda.is_available():\n    sys.exit("needs a GPU")\n',
    "count": 'import torch\nassert torch.cuda.device_count() > 0, "needs a GPU"\n',
}


def ported(project, files, **settings):
    """The path of example.py, after a port that left nothing."""
    assert project.write(files).fix(unsafe_fixes=False, port=True, **settings) == []
    return project.root / "example.py"


def printed(outcome):
    assert not outcome.error, outcome.error
    return outcome.output.split()


@pytest.mark.parametrize("kind", GATES)
def test_an_opened_gate_admits_an_accelerator_and_still_refuses_the_cpu(project, kind):
    program = ported(project, GATES[kind] + WORK)
    assert printed(on_simulator(program)) == ["sim"]
    assert on_cpu(program).error.strip().endswith("needs a GPU")


@pytest.mark.parametrize("kind", GATES)
def test_the_cpu_as_a_target_removes_the_gate(project, kind):
    assert printed(on_cpu(ported(project, GATES[kind] + WORK, target=["cpu"]))) == ["cpu"]


@pytest.mark.parametrize(
    "files",
    [
        {"example.py": GATES["assert"] + "import scan_cuda\nscan_cuda.forward(torch.ones(2).cuda())\n"},
        {"example.py": GATES["assert"] + "graph = torch.cuda.CUDAGraph()\n" + WORK},
        {
            "example.py": "from graphs import capture\n" + GATES["assert"] + "capture()\n" + WORK,
            "graphs.py": "import torch\ndef capture():\n    return torch.cuda.CUDAGraph()\n",
        },
    ],
    ids=["extension", "call", "call in another file"],
)
def test_a_gate_stays_shut_while_cuda_only_code_is_behind_it(project, files):
    left = project.write(files).fix(port=True)
    assert "ACC701" in {finding.code for finding in left}
    assert on_simulator(project.root / "example.py").error.strip().endswith("needs a GPU")


def test_a_skipped_test_of_portable_code_comes_to_run(project):
    code = """
        import unittest
        import torch
        class Sums(unittest.TestCase):
            @unittest.skipUnless(torch.cuda.is_available(), "needs a GPU")
            def test_sum(self):
                print(torch.ones(2).cuda().sum().device.type)
        result = Sums("test_sum").run()
        print(result.wasSuccessful(), len(result.skipped))
        """
    program = ported(project, code)
    assert printed(on_simulator(program)) == ["sim", "True", "0"]
    assert printed(on_cpu(program)) == ["True", "1"]


PROGRAMS = {
    "allow-list": """
        import torch
        def ones(device: torch.device):
            if device.type not in ("cpu", "cuda"):
                raise ValueError(device)
            return torch.ones(1, device=device)
        print(ones(torch.device("cuda" if torch.cuda.is_available() else "cpu")).device.type)
        """,
    "move behind is_cuda": """
        import torch
        def masked(x):
            mask = torch.ones(len(x))
            if x.is_cuda:
                mask = mask.cuda()
            return x * mask
        print(masked(torch.ones(2).cuda()).device.type)
        """,
    "default tensor type": """
        import torch
        torch.set_default_tensor_type("torch.cuda.FloatTensor")
        print((torch.nn.Linear(2, 2)(torch.ones(2)) + torch.Tensor([1, 2])).device.type)
        """,
    "default tensor type and every argument of Tensor": """
        import torch
        torch.set_default_tensor_type("torch.cuda.FloatTensor")
        def wrapped(data):
            return torch.Tensor(data)
        doubles = wrapped(torch.ones(2, dtype=torch.float64))
        total = doubles + wrapped([1, 2]) + torch.Tensor(1, 2).fill_(1) + wrapped(2).fill_(1)
        assert total.dtype == torch.float64 and total.tolist() == [[4, 5]]
        print(total.device.type)
        """,
    "a variable named as a module": """
        import torch
        import torch.nn as model
        if len(__file__) > 1:
            model = model.Linear(2, 1)
        else:
            model = model.Identity()
        print(model.cuda()(torch.ones(2).cuda()).device.type)
        """,
    "chosen tensor type": """
        import torch
        cuda = torch.cuda.is_available()
        Tensor = torch.cuda.FloatTensor if cuda else torch.FloatTensor
        model = torch.nn.Linear(2, 1)
        if cuda:
            model.cuda()
        out = model(Tensor([[1, 2]])) + Tensor(1, 1).fill_(1) + torch.ones(1).long().type(Tensor)
        assert out.dtype == torch.float32 and out.shape == (1, 1)
        print(out.device.type)
        """,
    "DataParallel": """
        import torch
        model = torch.nn.DataParallel(torch.nn.Linear(2, 1)).cuda()
        assert list(model.state_dict()) == ["module.weight", "module.bias"] and model.module.in_features == 2
        print(model(torch.ones(4, 2)).device.type)
        """,
    "amp behind try": """
        import torch
        try:
            from torch.cuda.amp import GradScaler, autocast
        except ImportError:
            GradScaler = autocast = None
        model = torch.nn.Linear(2, 1).cuda()
        optimizer, scaler = torch.optim.SGD(model.parameters(), lr=0.1), GradScaler()
        with autocast():
            out = model(torch.ones(4, 2).cuda())
        scaler.scale(out.float().mean()).backward()
        scaler.step(optimizer)
        assert (out.element_size() == 2 and scaler.is_enabled()) or out.device.type == "cpu"
        print(out.device.type)
        """,
}


@pytest.mark.parametrize("name", PROGRAMS)
def test_a_ported_program_uses_the_accelerator_or_else_the_cpu(project, name):
    program = ported(project, PROGRAMS[name])
    assert printed(on_simulator(program)) == ["sim"]
    assert printed(on_cpu(program)) == ["cpu"]


def test_half_precision_follows_the_accelerator(project):
    program = ported(
        project,
        "import torch\nx = torch.ones(1)\nif torch.cuda.is_available():\n    x = x.cuda().half()\nprint(x.dtype)\n",
    )
    assert printed(on_simulator(program)) == ["torch.float16"]
    assert printed(on_cpu(program)) == ["torch.float32"]


def test_a_wait_that_only_cuda_got_is_made_on_the_accelerator(project):
    program = ported(project, "import torch\nx = torch.ones(1).cuda()\nif x.is_cuda:\n    torch.cuda.synchronize()\n")
    assert on_simulator(program).syncs == 1
    assert printed(on_cpu(program)) == []


def test_a_switch_keeps_its_name_and_means_any_accelerator(project):
    code = """
        import argparse
        import torch
        parser = argparse.ArgumentParser()
        parser.add_argument("--no-cuda", action="store_true")
        args = parser.parse_args()
        args.cuda = not args.no_cuda and torch.cuda.is_available()
        x = torch.ones(1)
        if args.cuda:
            x = x.cuda()
        print(x.device.type)
        """
    program = ported(project, code)
    assert printed(on_simulator(program)) == ["sim"]
    assert printed(on_simulator(program, "--no-cuda")) == printed(on_cpu(program)) == ["cpu"]


@pytest.mark.parametrize(
    "use",
    [
        'model = torch.nn.Linear(2, 1).cuda()\nmodel.load_state_dict(torch.load("saved.pt"))\nout = model(x)',
        'out = torch.load("saved.pt")["weight"] @ x',
        'model = torch.nn.Linear(2, 1)\nmodel.load_state_dict(torch.load("saved.pt"), assign=True)\nout = model(x)',
    ],
    ids=["into a model", "as tensors", "assigned to a model"],
)
@pytest.mark.parametrize("saved_from", ["cuda:0", "cuda:3"])
def test_a_checkpoint_from_an_nvidia_machine_loads(project, use, saved_from):
    program = ported(project, f"import torch\nx = torch.ones(2).cuda()\n{use}\nprint(out.device.type)\n")
    save = f"""
        import torch
        torch.serialization.location_tag = lambda storage: "{saved_from}"
        torch.save(torch.nn.Linear(2, 1).state_dict(), "saved.pt")
        """
    project.write({"save.py": save})
    assert printed(on_cpu(project.root / "save.py")) == []
    assert printed(on_simulator(program)) == ["sim"]
    assert printed(on_cpu(program)) == ["cpu"]


@pytest.mark.parametrize("torch", ["2.4", "2.7"])
def test_what_a_checkpoint_had_on_the_cpu_stays_there(project, torch):
    code = """
        import torch
        def save():
            torch.save([torch.ones(1), torch.ones(1).cuda()], "saved.pt")
        save()
        print(*(each.device.type for each in torch.load("saved.pt")))
        """
    assert printed(on_simulator(ported(project, code, min_torch=torch))) == ["cpu", "sim"]


def test_a_script_out_of_the_device_modules_reach_loads_a_checkpoint_without_one(project):
    code = """
        import torch
        def save():
            torch.serialization.location_tag = lambda storage: "cuda:3" if storage.nbytes() > 4 else "cpu"
            torch.save([torch.ones(1), torch.ones(2)], "saved.pt")
        save()
        print(*(each.device.type for each in torch.load("saved.pt")))
        """
    files = {"lib/__init__.py": "", "lib/net.py": "def move(x):\n    return x.cuda()\n", "tools/show.py": code}
    ported(project, files)
    assert [each.parent.name for each in project.root.rglob("accel.py")] == ["lib"]
    assert printed(on_simulator(project.root / "tools/show.py")) == ["cpu", "sim"]
    assert printed(on_cpu(project.root / "tools/show.py")) == ["cpu", "cpu"]


def test_the_training_example_runs_after_the_one_command_in_the_readme(project):
    (arguments,) = re.findall(
        r"accel-lint (--port --fix examples/training)", (REPOSITORY / "README.md").read_text("utf-8")
    )
    # In a clone the example stands among this project's own files, which must not get in the way.
    assert "; 0 left" in project.run("--port", "--diff", "--no-cache", "examples/training", cwd=REPOSITORY).stderr
    program = shutil.copytree(REPOSITORY / "examples/training", project.root / "examples/training") / "train.py"
    assert "needs a GPU" in on_simulator(program).error

    status, out, err = cli(*arguments.split())
    assert status == 0
    assert "Nothing left" in out + err
    assert project.read("examples/training/requirements.txt").startswith("torch==2.")

    outcome = on_simulator(program)
    assert float(printed(outcome)[-1]) > 0.9
    assert outcome.ops > 0
    assert outcome.syncs >= 3
    assert "needs a GPU" in on_cpu(program).error


SUBCLASS = """
import torch
from torch.testing._internal.two_tensor import TwoTensor

def read(path):
    return torch.load(path, weights_only=False)

torch.save({"pair": TwoTensor(torch.ones(1), torch.ones(1))}, __file__ + ".pt")
print(type(read(__file__ + ".pt")["pair"]).__name__)
"""


@pytest.mark.parametrize("beside", [{}, {"accel.py": ""}], ids=["module", "written out"])
def test_a_checkpoint_with_a_tensor_subclass_still_loads(project, beside):
    program = ported(project, {"example.py": SUBCLASS, **beside})
    assert "map_location" in project.read("example.py")
    assert printed(on_cpu(program)) == printed(on_simulator(program)) == ["TwoTensor"]


@pytest.mark.parametrize("beside", [{}, {"accel.py": ""}], ids=["module", "written out"])
def test_what_cuda_saved_loads_on_the_device(project, beside):
    code = """
        import io
        import torch

        def read(file):
            return torch.load(file)

        saved, tag = io.BytesIO(), torch.serialization.location_tag
        torch.serialization.location_tag = lambda storage: ":".join(["cu" + "da", "3"])
        torch.save(torch.ones(1), saved)
        torch.serialization.location_tag = tag
        print(read(io.BytesIO(saved.getvalue())).device.type)
        """
    program = ported(project, {"example.py": code, **beside})
    assert (printed(on_cpu(program)), printed(on_simulator(program))) == (["cpu"], ["sim"])


@pytest.mark.parametrize(
    "test",
    [
        'name == "cuda" and not torch.cuda.is_available()',
        'torch.device(name).type == torch.device("cuda").type and not torch.cuda.is_available()',
        'not torch.cuda.is_available() and torch.device(name).type == "cuda"',
    ],
)
def test_who_asks_for_cuda_and_has_none_still_gets_the_cpu(project, test):
    code = f"""
        import torch

        def pick(name="cuda"):
            if {test}:
                name = "cpu"
            return torch.ones(1, device=name).device.type

        print(pick(), pick("cu" + "da"))
        """
    assert printed(on_simulator(ported(project, code))) == ["sim", "cpu"]


@pytest.mark.parametrize(
    "code", ['def make(name="cuda:0"):\n    {}\nmake()', 'def make(name):\n    {}\nmake("cuda:0")']
)
def test_a_name_whose_index_is_parsed_keeps_it(project, code):
    work = 'print(int(name.split(":")[-1]), torch.ones(1, device=name).device.type)'
    program = ported(project, "import torch\n" + code.format(work) + "\n")
    assert (printed(on_cpu(program)), printed(on_simulator(program))) == (["0", "cpu"], ["0", "sim"])


@pytest.mark.parametrize(
    "choice",
    [
        'where = None if torch.cuda.is_available() else torch.device("cpu")',
        'if torch.cuda.is_available():\n        where = None\n    else:\n        where = "cpu"',
    ],
)
def test_only_cuda_loads_a_file_where_it_was_saved(project, choice):
    code = f"import torch\n\ndef read(path):\n    {choice}\n    return torch.load(path, map_location=where)\n"
    assert ported(project, code).read_text() == code


def test_a_kept_tensor_type_follows_the_current_device_and_can_be_pickled(project):
    code = """
        import pickle
        import torch

        class Loss:
            def __init__(self):
                self.make = torch.cuda.FloatTensor

        loss = pickle.loads(pickle.dumps(Loss()))
        torch.cuda.set_device(1)
        print(loss.make(2).device.index)
        """
    assert printed(on_simulator(ported(project, code))) == ["1"]


def test_a_data_parallel_wrapper_moves_its_inputs_however_it_is_run(project):
    code = """
        import copy
        import pickle
        import torch

        net = torch.nn.DataParallel(torch.nn.Linear(2, 2)).cuda()
        twin = copy.deepcopy(net)
        twin.module.bias.data += 1
        for run in (net, net.forward, pickle.loads(pickle.dumps(net))):
            print(run(input=torch.ones(2)).device.type)
        print(round((twin(torch.ones(2)) - net(torch.ones(2))).sum().item()))
        """
    assert printed(on_simulator(ported(project, code))) == ["sim", "sim", "sim", "2"]


@pytest.mark.parametrize("test", ["", "0 <= len(sys.argv) - 1 < torch.cuda.device_count() and "])
def test_a_flag_that_picks_the_device_and_announces_it(project, test):
    code = f"import sys\nimport torch\n\non_gpu = {test}torch.cuda.is_available()\n"
    code += "device = 'cuda:0' if on_gpu else 'cpu'\nif on_gpu:\n    print('GPU', sys.argv[1:])\n"
    program = ported(project, code + "print(torch.ones(1).to(device).device.type)\n")
    assert printed(on_simulator(program)) == ["GPU", "[]", "sim"]
    assert printed(on_cpu(program)) == ["cpu"]
