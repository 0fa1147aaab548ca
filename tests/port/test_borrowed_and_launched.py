"""Names that come by `import *`, and programs that are started in other ways than by their path."""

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
