"""A default device becomes None, and is worked out in the body, unless None already means something."""

import pytest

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
