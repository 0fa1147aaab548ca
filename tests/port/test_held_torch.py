"""A port whose torch cannot be raised still goes all the way."""

import json

import pytest
from accel_lint.codemods.toolkit import module_text
from machines import on_cpu

GUIDE = {"README.md": "pip install torch==1.8"}


def test_a_function_that_imports_torch_imports_the_module_beside_it(project):
    code = """
        def main():
            import torch  # slow
            x = torch.ones(1).cuda()
            print(x.cuda().device)

        main()
        """
    assert project.write({**GUIDE, "example.py": code}).fix(port=True) == []
    assert "    import torch  # slow\n    import accel\n    x" in project.read()
    assert on_cpu(project.root / "example.py")[:2] == ("cpu\n", "")


def test_a_torch_that_may_be_missing_gets_no_module(project):
    code = "try:\n    import torch\nexcept ImportError:\n    torch = None\n\ndef move(x):\n    return x.cuda()\n"
    (left,) = project.write({**GUIDE, "example.py": code}).fix(port=True)
    assert "cannot import" in left.no_fix_reason


def test_programs_with_different_releases_share_a_module_for_the_oldest(project):
    files = {
        "a_kit/__init__.py": "",
        "a_kit/net.py": "import torch\n\ndef move(x):\n    torch.cuda.synchronize()\n    return x.cuda()\n",
        "demo/README.md": GUIDE["README.md"],
        "demo/run.py": "import torch\nimport a_kit.net\n\nprint(torch.nn.DataParallel(a_kit.net.move(net)).cuda())\n",
    }
    assert project.write(files).fix(port=True) == []
    assert "torch.accelerator" not in project.read("a_kit/net.py")
    assert "check_available" not in "".join(path.read_text() for path in project.root.rglob("*.py"))


def test_mixed_precision_follows(project):
    code = """
        import torch
        from torch.cuda.amp import GradScaler

        scaler = GradScaler(2.0, enabled=False)
        with torch.cuda.amp.autocast(False):
            print(scaler.scale(torch.ones(1).cuda()).item(), scaler.is_enabled())
        """
    assert project.write({**GUIDE, "example.py": code}).fix(port=True) == []
    assert "accel.grad_scaler(2.0, enabled=False)" in project.read()
    assert "accel.autocast(False)" in project.read()
    assert on_cpu(project.root / "example.py")[:2] == ("1.0 False\n", "")


@pytest.mark.parametrize("torch", [(1, 8), (2, 1), (2, 4), (2, 7), (2, 13)])
def test_a_port_finds_nothing_in_the_device_module(project, torch):
    every = module_text._needed(frozenset(module_text._definitions(torch)), torch)
    files = {"accel.py": module_text._new_text([*every.values()]), "requirements.txt": "torch>={}.{}".format(*torch)}
    assert project.write(files).found(port=True) == []


def test_the_summary_says_which_environment_stays(project):
    code = "import torch\n\ntorch.cuda.synchronize()\n"
    files = {"old/README.md": GUIDE["README.md"], "new/requirements.txt": "torch==2.1"}
    result = project.write({**files, "old/run.py": code, "new/run.py": code}).run("--port", "--fix")
    lines = (result.stdout + result.stderr).splitlines()
    (at,) = [at for at, line in enumerate(lines) if "from being raised" in line]
    assert "old/README.md" in lines[at - 1]


def test_the_default_tensor_type_follows(project):
    code = """
        import torch

        torch.set_default_tensor_type("torch.cuda.FloatTensor")
        print(torch.Tensor([1, 2]).device, torch.ones(1).device)
        """
    assert project.write({**GUIDE, "example.py": code}).fix(port=True) == []
    assert "accel.make_default(accel.device())" in project.read()
    assert on_cpu(project.root / "example.py")[:2] == ("cpu cpu\n", "")


def test_an_index_that_is_only_a_device_becomes_one(project):
    code = """
        import torch

        class Trainer:
            def __init__(self):
                self.device = "cpu"
                if torch.cuda.is_available():
                    self.device = torch.cuda.current_device()

            def move(self, x):
                return x.to(self.device)
        """
    assert project.write({**GUIDE, "example.py": code}).fix(port=True) == []
    assert "self.device = accel.current_device()" in project.read()


def test_an_alias_of_autocast_follows(project):
    code = "import torch\n\nautocast = torch.cuda.amp.autocast\nwith autocast(False):\n    print(1)\n"
    assert project.write({**GUIDE, "example.py": code}).fix(port=True) == []
    assert "autocast = accel.autocast\n" in project.read()


def test_a_notebook_that_stands_alone_gets_no_module(project):
    cell = {"cell_type": "code", "metadata": {}, "outputs": [], "source": ["import torch\n", "torch.ones(1).cuda()"]}
    notebook = json.dumps({"cells": [cell], "metadata": {}, "nbformat": 4, "nbformat_minor": 4})
    project.write({**GUIDE, "demo.ipynb": notebook, "net.py": "def move(x):\n    return x.cuda()\n"}).fix(port=True)
    assert ["import accel" in project.read(name) for name in ("demo.ipynb", "net.py")] == [False, True]


def test_a_guide_does_not_make_newer_code_a_finding(project):
    project.check({**GUIDE, "example.py": "import torch\n\nprint(torch.accelerator.is_available())\n"})


def test_a_helper_that_sets_something_up_as_it_loads_is_no_script(project):
    tools = 'import matplotlib\n\nmatplotlib.use("Agg")\n\ndef move(x):\n    return x.cuda()\n'
    files = {"utils/tools.py": tools, "train.py": "from utils.tools import move\n\nmove(1).cuda()\n"}
    assert project.write({**GUIDE, **files}).fix(port=True) == []


def test_the_module_s_own_test_for_an_accelerator_counts(project):
    code = """
        import torch

        def wrap(net, rank):
            if torch.cuda.is_available():
                net = torch.nn.parallel.DistributedDataParallel(net.cuda(), device_ids=[rank])
            return net
        """
    assert [each.targets for each in project.write({**GUIDE, "example.py": code}).fix(port=True)] == [("mps",)]
    assert project.read().count("is_available") == 1


def test_a_second_module_is_imported_behind_what_finds_it(project):
    script = """
        import os, sys
        import torch

        sys.path.append(os.path.join(os.path.dirname(__file__), "src"))
        import config

        print(torch.ones(config.N).cuda().device)
        """
    files = {"util.py": "def move(x):\n    return x.cuda()\n", "fit/run.py": script, "fit/src/config.py": "N = 2\n"}
    assert project.write({**GUIDE, **files}).fix(port=True) == []
    assert project.read("fit/run.py").index("sys.path") < project.read("fit/run.py").index("accel")


def test_the_file_that_holds_torch_is_named(project):
    cog = 'build:\n  python_packages:\n    - "torch==1.9.1"\n'
    project.write({"requirements.txt": "torch>=1.7\n", "cog.yaml": cog, "run.py": "def f(x):\n    return x.cuda()\n"})
    assert "What cog.yaml installs keeps that from being raised" in project.run("--port", "--fix").stdout


def test_a_python_that_a_guide_pins_in_prose(project):
    guide = 'Make an environment with python=3.7, then run "pip install -r requirements.txt".'
    project.write({"README.md": guide, "requirements.txt": "torch==1.4.0", "example.py": "def f(x):\n    x.cuda()\n"})
    assert (project.fix(port=True), project.read("requirements.txt")) == ([], "torch==1.4.0")


def test_a_script_without_a_main_block_beside_an_init(project):
    build = "import torch\n\ndef build():\n    return torch.ones(1).cuda().device\n"
    files = {"app/__init__.py": "", "app/nets/__init__.py": "", "app/nets/small.py": build}
    files["app/train.py"] = "from nets.small import build\n\nprint(build())\n"
    assert project.write({**GUIDE, **files}).fix(port=True) == []
    assert on_cpu(project.root / "app" / "train.py")[:2] == ("cpu\n", "")
