"""A default device becomes None, and is worked out in the body, unless None already means something."""

import pytest
from machines import on_simulator

MOVE = 'def move(x, device="cuda"):\n    return x.to(device)\n'


@pytest.mark.parametrize("options", ["dict(device=device)", '{"device": device}'])
def test_none_that_comes_in_a_dictionary(project, options):
    code = f"{MOVE}\ndef prepare(x, device=None):\n    options = {options}\n    return move(x, **options)\n"
    (left,) = project.write(code).fix()
    assert "None already has a meaning" in left.no_fix_reason


def test_none_from_another_file(project):
    caller = "from moves import move\n\ndef prepare(x, device=None):\n    return move(x, device)\n"
    (left,) = project.write({"moves.py": MOVE, "main.py": caller}).fix()
    assert "None already has a meaning" in left.no_fix_reason


def test_the_default_is_worked_out_after_declarations(project):
    code = 'def keep(x, device="cuda"):\n    """Keep it."""\n    global KEPT\n    KEPT = x.to(device)\n'
    assert project.write(code).fix() == []
    assert "    global KEPT\n    if device is None:\n" in project.read()


def test_a_caller_that_replaces_its_own_none(project):
    caller = "from moves import move\n\ndef prepare(x, device=None):\n    return move(x, device or x.device)\n"
    assert project.write({"moves.py": MOVE, "main.py": caller}).fix() == []


@pytest.mark.parametrize(("read", "is_fixed"), [("each.default", False), ("each.default, each.default_factory", True)])
def test_a_field_whose_default_the_project_reads(project, read, is_fixed):
    options = 'import dataclasses\n\n@dataclasses.dataclass\nclass Options:\n    device: str = "cuda"\n'
    parser = f"from dataclasses import fields\n\ndef parse(kind):\n    return [({read}) for each in fields(kind)]\n"
    use = "import torch\nfrom options import Options\nfrom parser import parse\n\nparse(Options)\n"
    use += "torch.ones(1, device=Options().device)\n"
    left = project.write({"options.py": options, "parser.py": parser, "run.py": use}).fix()
    assert ("default_factory" in project.read("options.py"), not left) == (is_fixed, is_fixed)


def test_a_default_is_worked_out_at_the_functions_own_indentation(project):
    project.write('import torch\n\nif torch:\n  pass\n\ndef f(x, device="cuda"):\n    return x.to(device)\n').fix()
    assert "    if device is None:\n        device = " in project.read()


BASE = """import torch

class Base:
    def __init__(self, size, device="cuda"):
        self.zero = torch.zeros(size, device=device)
"""


def subclass(name, base, body="super().__init__(2, device=device)"):
    return f'class {name}({base}):\n    def __init__(self, device="cuda"):\n        {body}\n'


@pytest.mark.parametrize("home", ["a_base", "z_base"])
def test_a_default_that_is_only_handed_on_is_worked_out_once(project, home):
    files = {f"{home}.py": BASE, "main.py": "from two import *\n\nprint(Two().zero.device, Three().zero.device)\n"}
    files["one.py"] = f"from {home} import Base\n\n" + subclass("One", "Base")
    files["two.py"] = f"from {home} import Base\nfrom one import One\n\n"
    files["two.py"] += subclass("Two", "One", "One.__init__(self, device)") + subclass("Three", "Base")
    assert project.write(files).fix() == []
    for name in ("one.py", "two.py"):
        assert project.read(name) == files[name].replace('"cuda"', "None")
    assert on_simulator(project.root / "main.py")[:2] == ("sim:0 sim:0\n", "")


@pytest.mark.parametrize(
    ("bases", "body"),
    [
        ("Base", "super().__init__(2, device); self.kind = device"),
        ("Base", "super().__init__(2, device); self.save_hyperparameters()"),
        ("Base", "super().__init__(2, device); torch.ones(1).to(device)"),
        ("Base", "super().__init__(2, torch.device(device))"),
        ("torch.nn.Module, Base", "super().__init__(2, device); torch.ones(1, device=device)"),
    ],
)
def test_a_default_that_is_also_seen_on_the_way(project, bases, body):
    project.write(BASE + subclass("One", bases, body)).fix()
    assert project.read().count("if device is None:") == 2


def test_a_default_that_is_handed_to_one_which_cannot_change(project):
    base = BASE.replace('device="cuda"', 'device: "str | None" = "cuda"')
    (left,) = project.write(base + subclass("One", "Base")).fix()
    assert "None already has a meaning" in left.no_fix_reason
    assert "if device is None:" in project.read().partition("class One")[2]


def test_a_default_that_is_handed_to_one_which_was_fixed_first(project):
    assert project.write(BASE + subclass("One", "Base") + subclass("Two", "Base")).fix() == []
    assert (project.read().count("device=None"), project.read().count("if device is None:")) == (3, 1)


KEEPER = (
    "class Keeper(Base):\n    def __init__(self, size, device):\n        self.kept = torch.ones(1, device=device)\n"
)


@pytest.mark.parametrize(
    "rest",
    [
        KEEPER + subclass("One", "Base") + "class Both(One, Keeper):\n    pass\n",
        "@dataclass\nclass Fields(Base):\n    size: int\n    device: str\n" + subclass("One", "Fields"),
        subclass("Two", "Base", "pass") + subclass("One", "Two", "super(Two, self).__init__(2, device)"),
    ],
)
def test_a_default_that_may_be_handed_to_another_method(project, rest):
    project.write(BASE + rest).fix()
    assert "if device is None:" in project.read().partition("class One")[2]


def test_a_default_that_is_handed_to_a_function_which_others_replace(project):
    handing = 'def move_all(x, device="cuda"):\n    return move(x, device)\n'
    project.write({"moves.py": f"{MOVE}\n{handing}", "main.py": "import moves\n\nmoves.move = print\n"}).fix()
    assert project.read("moves.py").count("if device is None:") == 2


def test_none_that_is_handed_on_twice(project):
    code = BASE + subclass("One", "Base") + "class Leaf(One):\n    def __init__(self, device=None):\n"
    code += "        super().__init__(device)\n"
    project.write(code).fix()
    assert project.read() == code
