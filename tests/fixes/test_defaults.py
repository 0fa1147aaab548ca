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
