"""Names that come by `import *`, and programs that are started in other ways than by their path."""

import os
import subprocess
import sys

import pytest
from machines import require_torch

LENDER = "import torch\nfrom torch import cuda\nfrom torch.cuda.amp import autocast\n"
BORROWER = """
    from tools import *

    def step(net, x):
        cuda.synchronize(){}
        with autocast():{}
            return net(x)
    """
OLD = {"requirements.txt": "torch==2.1.2\nxformers==0.0.23\n", "setup.py": "import setuptools\nsetuptools.setup()\n"}
SCRIPT = 'device = torch.device("cuda" if torch.cuda.is_available() else "cpu")\nprint(torch.ones(1).to(device))\n'


def run(project, *arguments):
    require_torch()
    return subprocess.run([sys.executable, "-B", *arguments], cwd=project.root, capture_output=True, text=True).stdout


def test_a_name_from_a_star_import_is_torchs(project):
    project.check({"tools.py": LENDER, "train.py": BORROWER.format("  # ACC201", "  # ACC203")})
    assert not project.fix(port=True) and "torch.amp.autocast(" in project.read("train.py")


@pytest.mark.parametrize("rest", ["__all__ = ['torch']", "cuda = autocast = None", "def autocast(): ...\ncuda = 1"])
def test_a_name_that_may_be_another_is_not(project, rest):
    project.check({"tools.py": f"{LENDER}{rest}\n", "train.py": BORROWER.format("", "")})


@pytest.mark.parametrize("place", ["README.md", "scripts/match.sh"])
def test_a_script_that_is_run_as_a_module_finds_the_device_module(project, place):
    files = {
        place: "python3 -m kit.steps.match --fast\n",
        "kit/steps/match.py": f"import torch\n{SCRIPT}",
        "kit/steps/prepare.py": "def prepare(x):\n    return x.cuda()\n",
        "kit/steps/info.py": "from kit.steps.prepare import prepare\n",
    }
    project.write(OLD | files).fix(port=True)
    assert "cuda" not in project.read("kit/steps/match.py")
    assert run(project, "-m", "kit.steps.match") == "tensor([1.])\n"


def test_a_packages_script_that_takes_its_neighbours_by_bare_name_is_ported(project):
    files = {
        "kit/__init__.py": "from kit.nets import Net\n",
        "kit/nets.py": "class Net: ...\n",
        "kit/flags.py": "def parse(): ...\n",
        "kit/train.py": f"import torch\nfrom flags import parse\nfrom nets import Net\n{SCRIPT}"
        'if __name__ == "__main__":\n    parse()\n',
    }
    project.write(OLD | files).fix(port=True)
    assert "cuda" not in project.read("kit/train.py")
    assert run(project, "kit/train.py") == "tensor([1.])\n"


@pytest.mark.parametrize("entries", ["$SRC/net/:${SRC}/tools:$PYTHONPATH", '"$(pwd)/src/net:src/tools"'])
def test_packages_whose_own_folders_are_on_pythonpath_go_by_bare_names(project, entries, monkeypatch):
    files = {
        "README.md": "pip install torch==1.4.0\n",
        "run/path.sh": f"TOP=$PWD/..\nSRC=$TOP/src\nexport PYTHONPATH={entries}\n",
        **dict.fromkeys(["src/__init__.py", "src/net/__init__.py", "src/tools/__init__.py"], ""),
        "src/tools/tools.py": "SIZE = 1\n",
        "src/net/layer.py": "import torch\ndef ones(n):\n    return torch.ones(n)\n",
        "src/net/net.py": "from layer import ones\ndef run(n):\n    return ones(n).cuda()\n",
        "src/bin/train.py": "from net import run\nfrom tools import SIZE\nprint(run(SIZE).cuda())\n",
    }
    assert not project.write(files).fix(port=True)
    monkeypatch.setenv("PYTHONPATH", os.pathsep.join(["src/net", "src/tools"]))
    assert run(project, "src/bin/train.py") == "tensor([1.])\n"


def test_a_folder_that_is_taken_off_the_path_again_does_not_hold_the_device_module(project):
    move = "import torch\ndef {}():\n    return torch.ones(1).cuda()\n"
    detour = "import os, sys\nsys.path.insert(0, os.path.join(os.path.dirname(__file__), '../..'))\nsys.path.pop(0)\n"
    files = {
        **{f"{name}.py": move.format(name) for name in "abcd"},
        "main.py": "import a, b, c, d\nprint(a.a())\n",
        "demo/lib/find.py": detour + move.format("find"),
        "demo/show.py": "from lib.find import find\nprint(find())\n",
    }
    project.write(files).fix(port=True)
    assert run(project, "demo/show.py") == "tensor([1.])\n"


def test_a_test_for_a_borrowed_class_follows_its_constructor(project):
    train = "from tools import *\nscaler = GradScaler()\nprint(isinstance(scaler, GradScaler))\n"
    project.write({"tools.py": "import torch\nfrom torch.cuda.amp import GradScaler\n", "train.py": train})
    assert not project.fix(port=True)
    assert run(project, "train.py") == "True\n"


def test_a_later_star_import_of_torch_hides_a_borrowed_name(project):
    train = 'from tools import *\nfrom torch import *\nwith autocast("cpu"):\n    pass\n'
    project.check({"tools.py": LENDER, "train.py": train}, port=True)


@pytest.mark.parametrize("code", [SCRIPT, "with autocast():\n    pass\n"])
def test_torch_is_not_imported_ahead_of_a_module_that_sets_the_environment(project, code):
    tools = f'import os\nos.environ["OMP_NUM_THREADS"] = "1"\n{LENDER}'
    assert not project.write({"tools.py": tools, "train.py": f"from tools import *\n{code}"}).fix(port=True)
    assert project.read("train.py").startswith("from tools import *\n")


@pytest.mark.parametrize(
    "more, imports",
    [
        ({"Dockerfile": 'CMD ["python", "kit/match.py"]\n'}, ""),
        ({"run.sh": "$PYTHON kit/match.py\n"}, ""),
        ({"run.sh": "cd .; ./kit/match.py\n"}, ""),
        ({"kit/near.py": "SIZE = 1\n"}, "from near import SIZE\n"),
    ],
)
def test_a_script_that_is_also_run_by_its_path_still_starts(project, more, imports):
    files = {"README.md": "python -m kit.match\n", "kit/match.py": f"import torch\n{imports}{SCRIPT}"}
    project.write(OLD | files | more).fix(port=True)
    assert run(project, "kit/match.py") == "tensor([1.])\n"


def test_a_link_to_a_script_does_not_start_it(project):
    files = {"README.md": "[`python -m kit.match`](./kit/match.py)\n", "kit/match.py": f"import torch\n{SCRIPT}"}
    project.write(OLD | files).fix(port=True)
    assert "from kit import accel" in project.read("kit/match.py")


ADVISED = {"README.md": "pip install torch==1.13.1\n"}
SEED = "import torch\ndef main():\n    torch.cuda.manual_seed_all(0)\n    print(torch.ones(1).cuda())\n"
MAIN = f"{SEED}if __name__ == '__main__':\n    main()\n"


@pytest.mark.parametrize("entries", ["$PYTHONPATH:/opt/other", ".", "$(pwd):$PYTHONPATH", "app"])
def test_a_namesake_of_pythons_module_does_not_put_its_package_on_the_path(project, entries):
    files = {
        "app/launch.sh": f"export PYTHONPATH={entries}\npython -m app.train\n",
        "app/__init__.py": "",
        "app/logging.py": "SIZE = 1\n",
        "app/train.py": f"import logging\nfrom app.logging import SIZE\n{MAIN}",
    }
    assert not project.write(ADVISED | files).fix(port=True)
    assert run(project, "-m", "app.train") == "tensor([1.])\n"


def test_one_programs_pythonpath_is_not_that_of_its_copy(project):
    program = {"__init__.py": "", "model.py": "SIZE = 1\n", "train.py": f"from model import SIZE\n{MAIN}"}
    files = {f"{folder}/{name}": code for folder in "ab" for name, code in program.items()}
    assert not project.write(ADVISED | files | {"run.sh": "export PYTHONPATH=a\n"}).fix(port=True)
    assert run(project, "a/train.py") == run(project, "b/train.py") == "tensor([1.])\n"


def test_a_script_that_adds_an_exported_folder_itself_starts_without_pythonpath(project):
    files = {
        "run.sh": "export PYTHONPATH=core\n",
        "core/__init__.py": "",
        "core/size.py": "SIZE = 1\n",
        "core/net.py": f"from size import SIZE\n{SEED}",
        "demo.py": "import sys, torch\ntorch.cuda.empty_cache()\nsys.path.append('core')\nimport net\nnet.main()\n",
    }
    assert not project.write(ADVISED | files).fix(port=True)
    assert run(project, "demo.py") == "tensor([1.])\n"


def test_a_file_that_tries_both_of_its_neighbours_names_loads_by_both(project):
    files = {
        "lib/__init__.py": "",
        "lib/size.py": "SIZE = 1\n",
        "lib/net.py": f"try:\n    from .size import SIZE\nexcept ImportError:\n    from size import SIZE\n{SEED}",
        "lib/check.py": "import net\nnet.main()\n",
        "main.py": "from lib import net\nnet.main()\n",
    }
    project.write(files).fix(port=True)
    assert run(project, "main.py") == run(project, "lib/check.py") == "tensor([1.])\n"


def test_a_script_with_a_neighbour_named_like_a_package_still_runs_as_a_module(project):
    files = {
        "README.md": "python -m kit.train\n",
        "text/__init__.py": "SIZE = 1\n",
        "kit/text.py": "",
        "kit/train.py": f"from text import SIZE\n{MAIN}",
    }
    project.write(files).fix(port=True)
    assert run(project, "-m", "kit.train") == "tensor([1.])\n"


def test_a_star_import_of_torch_hides_only_what_torch_has(project):
    train = "from tools import *\nfrom torch import *\nsynchronize()\n"
    assert not project.write({"tools.py": "from torch.cuda import synchronize\n", "train.py": train}).fix(port=True)
    assert "torch.accelerator.synchronize()" in project.read("train.py")
