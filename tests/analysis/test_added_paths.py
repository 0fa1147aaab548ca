"""What a script adds to `sys.path` is followed like any other import."""

import pytest

MAKE = "import numpy as np\n\ndef make():\n    return np.zeros(3)\n"
SCRIPT = (
    'import os, sys, torch\nfrom pathlib import Path\n{}\nfrom make import make\n\ntorch.from_numpy(make()).to("mps")\n'
)


def follows(project, addition):
    project.write({"code/parts/make.py": MAKE, "bin/run.py": SCRIPT.format(addition)})
    return "ACC305" in [each.code for each in project.lint(port=True)]


@pytest.mark.parametrize(
    "addition",
    [
        'sys.path.append("code/parts")',
        'sys.path.insert(0, "../code/parts/")',
        'sys.path.append(os.path.join(os.getcwd(), "code", "parts"))',
        'sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "code/parts"))',
        'sys.path.append(os.path.join(os.path.dirname(__file__), os.pardir, "code/parts"))',
        'HERE = os.path.dirname(os.path.abspath(__file__))\nsys.path.append(f"{HERE}/../code/parts")',
        'ROOT = Path(__file__).parent.parent\nsys.path += [str(ROOT.joinpath("code", "parts"))]',
        'sys.path[:0] = [os.path.split(__file__)[0] + "/../code/parts"]',
        'for each in ("parts", "other"):\n    sys.path.append("code/" + each)',
    ],
)
def test_an_added_folder_is_searched(project, addition):
    assert follows(project, addition)


@pytest.mark.parametrize(
    "addition",
    [
        "",
        '# sys.path.append("code/parts")',
        'sys.path.append("code")',
        "sys.path.append(os.environ['A'])",
        "a = a + a\nsys.path.append(a)",
    ],
)
def test_no_other_is(project, addition):
    assert not follows(project, addition)
