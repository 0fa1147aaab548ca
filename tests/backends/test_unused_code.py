import json

import pytest

METERS = """
    import torch

    def rank():
        return 0

    class Meter:
        def total(self):
            return torch.tensor([1], dtype=torch.float64, device="cuda")

    def meters():
        return [Meter()]
    """
DOWN = """
    import torch

    class Down(torch.nn.Module):
        def __init__(self, learned=True):
            if not learned:
                self.table = torch.ones(2, dtype=torch.float64, device="cuda")

    def block(learned):
        return Down(learned=learned)
    """
PACKAGED = "[project]\nname = 'my-kit'"
CELL = {"cell_type": "code", "metadata": {}, "outputs": [], "source": ["import misc\n", "misc.Meter().total()"]}
NOTEBOOK = json.dumps({"nbformat": 4, "nbformat_minor": 4, "metadata": {}, "cells": [CELL]})
WIDE = 'torch.ones(2, dtype=torch.float64, device="cuda")'
MAIN = 'if __name__ == "__main__":\n    print({})\n'


def is_reported(project, files):
    return bool(project.write(files).lint(select=["ACC305"], port=True))


@pytest.mark.parametrize(
    ("head", "work", "others", "expected"),
    [
        ("from misc import rank", "rank()", {}, False),
        ("import misc", "misc.rank()", {}, False),
        ("import misc", "misc.meters()", {}, False),
        ("import misc", "misc.meters()[0].total()", {}, True),
        ("import misc", "getattr(misc, input())().total()", {}, True),
        ("from misc import *", "eval(input()).total()", {}, True),
        ("import importlib", "importlib.import_module(input()).Meter().total()", {}, True),
        ("import misc", "misc.rank()", {"run.yaml": "_target_: misc.Meter\ncall: total"}, True),
        ("import misc", "misc.rank()", {"README.md": "Call `meters()[0].total()`."}, True),
        ("import misc", "misc.rank()", {"README.md": "The meters are from elsewhere."}, False),
        ("import misc", "misc.rank()", {"pyproject.toml": "[tool.ruff]", "docs/conf.py": ""}, False),
        ("import misc", "misc.rank()", {"pyproject.toml": PACKAGED, "README.md": "`pip install -e .`"}, False),
        ("import misc", "misc.rank()", {"pyproject.toml": PACKAGED, "README.md": "`pip install my_kit`"}, True),
        ("import misc", "misc.rank()", {"pyproject.toml": PACKAGED, "docs/conf.py": ""}, True),
        ("import misc", "misc.rank()", {"setup.py": "", ".github/workflows/a.yml": "run: twine upload"}, True),
        ("import misc", "misc.rank()", {"PKG-INFO": ""}, True),
        ("import misc", "misc.rank()", {"hubconf.py": "from misc import rank"}, False),
        ("import misc", "misc.rank()", {"hubconf.py": "from misc import meters"}, True),
        ("import misc", "misc.rank()", {"api.py": "from misc import Meter\ndef f(): pass"}, True),
        ("import misc", "misc.rank()", {"old.py": "import misc\nprint misc.meters()[0].total()"}, True),
        ("import misc", "misc.rank()", {"tests/test_a.py": "import misc\ndef test(): misc.Meter().total()"}, True),
        ("import misc", "misc.rank()", {"demo.ipynb": NOTEBOOK}, True),
        ("import misc", "misc.rank()", {"main.ipynb": NOTEBOOK}, True),
    ],
)
def test_what_an_application_never_uses(project, head, work, others, expected):
    assert is_reported(project, {"misc.py": METERS, "main.py": f"{head}\n{MAIN.format(work)}", **others}) == expected


@pytest.mark.parametrize(
    ("work", "expected"),
    [
        ("Down()", False),
        ("Down(learned=True), block(True)", False),
        ("Down(), block(False)", True),
        ("Down(LEARNED)", True),
        ("Down(**options())", True),
        ("Down(), Down.from_config('x')", True),
    ],
)
def test_an_option_that_every_call_turns_off(project, work, expected):
    main = f"from net import Down, block\nLEARNED = True\nblock(True)\n{MAIN.format(work)}"
    assert is_reported(project, {"net.py": DOWN, "main.py": main}) == expected
    assert is_reported(project, {"PKG-INFO": ""})


def application(work, head="", **others):
    """Its program is in a folder, and uses one function of a package that has a network too."""
    return {
        "kit/__init__.py": "",
        "kit/io.py": "def load():\n    return 1\n",
        "kit/nets/__init__.py": "",
        "kit/nets/wide.py": f"import torch\nclass Wide(torch.nn.Module):\n    def forward(self):\n        {WIDE}\n",
        "tools/run.py": f"import importlib, torch\nfrom kit.io import load\n{head}\nload()\n{MAIN.format(work)}",
        **{name.replace("__", "/", 1).replace("_", "."): text for name, text in others.items()},
    }


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        (application("1"), False),
        (application("1", "from kit.nets.wide import Wide"), False),
        (application("Wide()", "from kit.nets.wide import Wide"), True),
        (application("Net()", "from kit.nets.wide import Wide as Net"), True),
        (application("Wide()", "from wide import *"), True),
        (application("Wide()", "from kit.io import Wide", kit__io_py="class Wide: pass\ndef load(): pass"), False),
        (application("Wide()", "from kit.io import *", kit__io_py="from .nets.wide import *\ndef load(): 1"), True),
        (application("kit.nets.wide.Wide()", "import kit.nets.wide"), True),
        (application("Sub()", "from kit.nets.wide import Wide\nclass Sub(Wide): pass"), True),
        (application("1", "from kit.nets.wide import Wide\nclass Sub(Wide): pass"), False),
        (application("1", run_yaml="target: kit.nets.wide.Wide"), True),
        (application("importlib.import_module(input())", run_yaml="target: kit.io.load"), False),
        (application("importlib.import_module(input())"), True),
        (application("importlib.import_module('kit.nets.' + input())", run_yaml="target: kit.io.load"), True),
        (application("importlib.import_module(f'kit.io{input()}')"), False),
        (application("torch.load('a.pt')['model'].float().eval()"), True),
        (application("torch.load('a.pt')['weights']"), False),
        (application("torch.nn.Module.__subclasses__()", "import kit.nets.wide"), True),
        ({**application("1"), "setup.py": ""}, False),
        ({**application("1"), "setup.py": "", "kit/__init__.py": "from .nets.wide import Wide"}, True),
        ({**application("1"), "kit/__init__.py": "from .nets.wide import Wide"}, False),
        ({**application("1"), "other/wide.py": f"import torch\ndef f():\n    return {WIDE}"}, True),
    ],
)
def test_a_network_that_no_program_gets_to(project, files, expected):
    assert is_reported(project, files) == expected


@pytest.mark.parametrize(
    ("above", "base", "method", "work", "expected"),
    [
        ("", "torch.nn.Module", "extra", "Net()", False),
        ("", "torch.nn.Module", "extra", "Net().extra()", True),
        ("", "torch.nn.Module", "extra", "getattr(Net(), 'extra')", True),
        ("", "torch.nn.Module", "extra_a", "getattr(Net(), f'extra_{input()}')", True),
        ("", "torch.nn.Module", "extra", "fire.Fire(Net)", True),
        ("", "torch.nn.Module", "__len__", "Net()", True),
        ("", "lightning.LightningModule", "training_step", "Net()", True),
        ("", "lightning.LightningModule", "training_step", "1", False),
        ("", "plugins.Base", "extra", "1", True),
        ("@plugins.register", "torch.nn.Module", "forward", "1", True),
        ("@dataclasses.dataclass", "", "forward", "1", False),
        ("class Base:\n    def __init_subclass__(cls): pass", "Base", "forward", "1", True),
        ("class Base:\n    def __call__(self, name): getattr(self, name)()", "Base", "extra", "Net()", True),
    ],
)
def test_methods_and_what_is_registered(project, above, base, method, work, expected):
    head = "import dataclasses, lightning, plugins, torch"
    net = f"{head}\n{above}\nclass Net({base}):\n    def {method}(self):\n        {WIDE}"
    assert is_reported(project, {"net.py": net, "main.py": f"from net import Net\n{MAIN.format(work)}"}) == expected


POOL = f"""
    import torch

    def pool(dims):
        if dims == 2:
            return None
        return {WIDE}

    def exact():
        return {WIDE}

    class Net(torch.nn.Module):
        def __init__(self, dims=2, solver=None):
            self.pool, self.size = pool(dims), 1
            self.solver = solver

        def forward(self):
            if self.size and self.solver is not None:
                exact()
    """


@pytest.mark.parametrize(
    ("work", "others", "rows"),
    [
        ("Net()", {}, []),
        ("Net(3)", {}, [6]),
        ("Net(solver=print)", {}, [9]),
        ("setattr(Net(), 'solver', print)", {}, [9]),
        ("Net()", {"run.yaml": "target: net.Net"}, []),
        ("Net()", {"run.yaml": "target: net.Net\ndims: 3"}, [6]),
        ("Net()", {"more.py": "from net import Net\nNet().solver = print\nprint()"}, [9]),
        ("Net()", {"more.py": "from net import Net as N\nN(3)"}, [6, 9]),
        ("Net()", {"more.py": "import net\nclass N(net.Net): pass\nN(3)"}, [6, 9]),
    ],
)
def test_options_are_followed_through_members_and_calls(project, work, others, rows):
    project.write({"net.py": POOL, "main.py": f"from net import Net\n{MAIN.format(work)}", **others})
    assert [row for _, row, _ in project.found(select=["ACC305"], port=True)] == rows
    assert project.found("net.py", select=["ACC305"], port=True) == project.found(select=["ACC305"], port=True)


@pytest.mark.parametrize(
    ("test", "expected"), [("'h' in kind", True), ("'x' in kind", False), ("kind not in ('bh', 'a')", False)]
)
def test_an_option_that_is_looked_for(project, test, expected):
    solver = f"import torch\ndef solve(kind):\n    if {test}:\n        {WIDE}"
    main = "from solver import solve\n" + MAIN.format("solve('bh')")
    assert is_reported(project, {"solver.py": solver, "main.py": main}) == expected


def test_a_library_with_a_program(project):
    files = application("1")
    files["kit/run.py"] = files.pop("tools/run.py")
    assert is_reported(project, files)
    assert not is_reported(project, {"README.md": "`python -m kit.run`"})
    spare = "".join(f"def f{number}(): pass\n" for number in range(9))
    assert is_reported(project, {**application("1"), "setup.py": "", "kit/more.py": spare})


def test_the_libraries_rules_leave_it_out_too(project):
    helpers = "import torch\ndef used(): pass\ndef spare():\n    return torch.distributed.is_initialized(){}\n"
    for work, mark in (("used()", ""), ("spare()", "  # ACC835")):
        files = {"helpers.py": helpers.format(mark), "main.py": f"from helpers import *\n{MAIN.format(work)}"}
        project.check(files, select=["ACC835"], port=True)
