"""A new import loads torch no earlier than the file did, and is there before its first use."""

import pytest

USE = "\ndef move(x):\n    torch.cuda.synchronize()\n    return x.cuda()\n"


def fixed(project, head):
    files = {"example.py": head + USE, "own.py": "", "zoo.py": "", "requirements.txt": "torch==2.0.1\n"}
    project.write(files).fix(port=True, min_torch="2.0")
    return project.read("example.py")


@pytest.mark.parametrize("before", ["", "import own\n", "import zoo\n"])
@pytest.mark.parametrize(
    "setting",
    [
        'os.environ["OMP_NUM_THREADS"] = "1"',
        'os.environ.setdefault("OMP_NUM_THREADS", "1")',
        'if os.name == "posix":\n    os.environ["OMP_NUM_THREADS"] = "1"',
        'try:\n    os.environ["CUDA_VISIBLE_DEVICES"] = os.environ["SLURM_LOCALID"]\nexcept KeyError:\n    pass',
    ],
)
def test_the_environment_is_still_set_before_torch_loads(project, before, setting):
    text = fixed(project, f"import os\n{before}{setting}\nimport torch\n")
    assert text.index("import accel") > text.rindex("os.environ")


@pytest.mark.parametrize("variable", ["OMP_NUM_THREADS", "CUDA_VISIBLE_DEVICES"])
@pytest.mark.parametrize(
    "setting",
    [
        'from os import environ\nenviron["{}"] = "1"',
        'from os import environ as env\nenv.update({{"{}": "1"}})',
        'import os as system\nsystem.environ ["{}"] += "1"',
        'import os\nos.environ.pop("{}", None)',
    ],
)
def test_a_change_of_the_environment_counts_however_it_is_spelt(project, setting, variable):
    text = fixed(project, f"import zoo\n{setting.format(variable)}\nimport torch\n")
    assert text.index("import accel") > text.index(variable)


@pytest.mark.parametrize("guard", ["", "if os.name: "])
def test_a_setting_that_asks_the_device_has_its_import(project, guard):
    setting = 'os.environ["WORLD_SIZE"] = str(torch.cuda.device_count())'
    text = fixed(project, f"import os\nimport torch\n{guard}{setting}\nimport numpy\n")
    assert text.index("import accel") < text.index("accel.device_count()")


@pytest.mark.parametrize("line", ["{} = 1", "print({0!r})", "# {}"])
def test_a_word_between_the_imports_does_not_move_the_new_one(project, line):
    heads = (f"import os\n{line.format(word)}\nimport torch\nimport own\n" for word in ("size", "device_rank"))
    plain, suggestive = (fixed(project, head) for head in heads)
    assert suggestive == plain.replace("size", "device_rank")


def test_an_own_module_that_is_imported_ahead_of_torch_stays_first(project):
    text = fixed(project, "import zoo\nimport torch\n")
    assert text.index("import zoo") < text.index("import accel")


def test_the_device_module_of_a_package_without_an_init_is_the_projects_own(project):
    moves = "from torch.utils.data import Dataset\nimport numpy\n\n\ndef f(x):\n    return x.cuda()\n"
    project.write({"tabular/moves.py": moves, "fit.py": "from tabular.moves import f\n", "setup.py": ""}).fix()
    assert "import numpy\n\nfrom tabular import accel\n" in project.read("tabular/moves.py")


SETS_IN_FUNCTION = """
    import os

    def configure():
        os.environ["OMP_NUM_THREADS"] = "1"
        return {}

    options = configure()

    import torch

    def move(x):
        return x.cuda()
"""


def test_an_import_stays_behind_a_function_that_sets_the_environment(project):
    assert project.write(SETS_IN_FUNCTION.format(None)).fix() == []
    assert "import torch\nimport accel\n" in project.read()


def test_that_function_gets_no_call_of_what_is_not_imported_yet(project):
    left = project.write(SETS_IN_FUNCTION.format('dict(device="cuda")')).fix()
    assert ["has not imported torch yet" in each.no_fix_reason for each in left] == [True]
    assert 'dict(device="cuda")' in project.read()


def test_a_name_is_not_added_to_an_import_ahead_of_the_set_up(project):
    files = {
        "lib/__init__.py": "",
        "lib/early.py": "import os\n\ndef apply():\n    os.environ['OMP_NUM_THREADS'] = '1'\n",
        "lib/train.py": "from . import early\n\nearly.apply()\n\nimport torch\n\n"
        "def f(x):\n    return torch.sin(x.cuda())\n",
    }
    assert project.write(files).fix() == []
    text = project.read("lib/train.py")
    assert text.index("accel") > text.index("import torch")


def test_a_name_is_added_to_an_early_import_that_loads_torch_anyway(project):
    files = {
        "pyproject.toml": '[project]\nname = "lib"\n',
        "lib/__init__.py": "import torch\n\nSIZE = 2\n",
        "lib/work.py": "def f(x):\n    return x.cuda()\n",
        "train.py": "from lib import SIZE\nimport torch\n\nprint(torch.ones(SIZE).cuda())\n",
    }
    assert project.write(files).fix() == []
    assert project.read("train.py").startswith("from lib import SIZE, accel\n")
