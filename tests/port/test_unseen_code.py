"""What a program hands to code that is not in the project, and what the project's layout hides."""

import pytest

MOVE = "import torch\ndef put(x):\n    return x.cuda()\n"


def test_cuda_as_a_later_argument_of_a_library(project):
    code = """
        import whisper
        import numpy, other

        def load(name, kernel):
            other.register(kernel, "cuda")
            other.choose("cuda", name)
            other.join(name, "cuda", "ops.cu")
            numpy.save(name, "cuda")
            other.Either(name, "cpu", "cuda")
            return (
                whisper.load_model(name, "cuda"),  # ACC102
                other.Detector(name, "cuda"),  # ACC102
            )
        """
    project.check(code, port=True)
    assert project.found() == []
    assert len(project.fix(port=True)) == 1
    assert "whisper.load_model(name, accel.device().type)" in project.read()


def test_a_wrapper_for_several_devices_whose_source_is_elsewhere(project):
    code = """
        from synced import DataParallelWithCallback, DataParallelSampler, DistributedDataParallel

        def wrap(net, gpus):
            DataParallelSampler(gpus), DistributedDataParallel(net, device_ids=gpus)
            return DataParallelWithCallback(net, device_ids=gpus)  # ACC704
        """
    project.check(code, port=True)


def test_the_state_of_autocast_is_read_for_the_device_that_replays_it(project):
    code = "from torch.utils.checkpoint import _get_autocast_kwargs\ndef state():\n    return _get_autocast_kwargs()\n"
    assert not project.write(code).fix(port=True)
    assert "_get_autocast_kwargs(accel.accelerator_type())" in project.read()


def test_what_is_moved_in_place_is_a_network(project):
    project.write("import torch\ndef read(path, device):\n    net = torch.load(path)\n    net.to(device)\n").fix(
        port=True
    )
    assert "weights_only=False" in project.read()


def test_a_stand_ins_import_is_no_attempt_to_load_its_package(project):
    files = {
        "main.py": "try:\n    import cupy\nexcept ImportError:\n    from kit.accel import MissingPackage\nimport kit\n",
        "kit/__init__.py": "from .fast import run\n",
        "kit/fast.py": "import triton\ndef run(x):\n    return triton.cdiv(x, 2)\n",
    }
    project.write(files).fix(port=True)
    assert "except ImportError" in project.read("kit/fast.py")


@pytest.mark.parametrize(("more", "is_formatted"), [("", False), ("NAME = f'{1}'\n", True)])
def test_a_file_that_python_35_may_run_gets_no_formatted_string(project, more, is_formatted):
    code = f"import torch\nDEVICE = torch.device('cuda:0')\n{more}"
    project.write({"kit/__init__.py": "", "kit/config.py": code}).fix(port=True, min_torch="1.0")
    assert "cuda" not in project.read("kit/config.py")
    assert ("f'{accel" if is_formatted else "torch.device(accel.built_for() + ':0')") in project.read("kit/config.py")


def test_the_scripts_of_a_checkout_with_a_stray_init_are_scripts(project):
    files = {
        "__init__.py": "",
        "tools.py": MOVE,
        "train.py": "import torch\nfrom tools import put\ndevice = torch.device('cuda:0')\nprint(put(1).to(device))\n",
        "convert.py": "import sys\nimport torch\nprint(torch.load(sys.argv[1]))\n",
    }
    assert not project.write(files).fix(port=True)
    assert "device = accel.device(0)" in project.read("train.py")
    assert "accel.load_locations()" in project.read("convert.py")


def test_a_device_in_parentheses_stays_a_string(project):
    project.write({"kit/__init__.py": "", "kit/config.py": 'import torch\nDEVICE = torch.device(("cuda:0"))\n'})
    project.fix(port=True)
    assert '(f"{accel.accelerator_type()}:0")' in project.read("kit/config.py")


def test_a_module_that_may_be_loaded_by_name_does_not_probe_as_it_loads(project):
    code = 'import torch\ntorch.manual_seed(0)\ndevice = torch.device("cuda")\n'
    project.write({"models/__init__.py": "", "models/net.py": code}).fix(port=True)
    assert '"cuda")\n' not in project.read("models/net.py")
    assert "check_available" not in project.read("models/net.py")


def test_a_cast_whose_result_is_dropped_tells_nothing_of_a_load(project):
    code = 'import torch\ndef read(path):\n    x = torch.load(path, "cpu")\n    x.float()\n'
    project.check({"requirements.txt": "torch>=2.6\n", "read.py": code}, port=True)


def test_a_removed_import_that_never_runs_and_one_that_shares_its_line(project):
    project.check("import typing\nif typing.TYPE_CHECKING:\n    from torch.tensor import Tensor\n", port=True)
    assert not project.write("from torch.optim.sgd import required; import os\nprint(os)\n").fix(port=True)
    assert project.read() == "pass; import os\nprint(os)\n"


def test_a_script_whose_load_earns_a_device_module_takes_its_device_from_there(project):
    serve = "import torch\nprint(torch.load('x.pt').sum(), torch.ones(1).to('cuda'))\n"
    files = {"a.py": MOVE, "b.py": MOVE, "main.py": "import a, b\n", "other/serve.py": serve}
    assert not project.write(files).fix(port=True)
    assert "accel.load_locations()" in project.read("other/serve.py")
    assert "current_accelerator" not in project.read("other/serve.py")


@pytest.mark.parametrize("parse_all", ["", "1"])
def test_cudas_own_class_is_entered_where_it_is_made(project, monkeypatch, parse_all):
    monkeypatch.setenv("ACCEL_LINT_PARSE_ALL", parse_all)
    feed = """
        import torch

        class CUDAFeed:
            def __init__(self):
                self.stream = torch.cuda.Stream()

            def next(self):
                torch.cuda.current_stream().wait_stream(self.stream)

        class CPUFeed:
            def next(self): ...
        """
    main = """
        from feed import CPUFeed, CUDAFeed

        def train(mode):
            if mode == "cuda":
                batches = CUDAFeed()
            else:
                batches = CPUFeed()
            batches.next()
        """
    project.check({"feed.py": feed, "main.py": main}, port=True)
