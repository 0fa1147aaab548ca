"""An index that is cut out of a device's name."""

import pytest


@pytest.mark.parametrize(
    ("before", "whole"),
    [
        ('device.replace("cuda:", "")', "device"),
        ('str(x.device).removeprefix("cuda:")', "str(x.device)"),
        ('(device or "cuda:1").lstrip("cuda:")', '(device or "cuda:1")'),
        ('device.split("cuda:")[1]', "device"),
        ('device.split("cuda:")[-1]', "device"),
        ("str(x.device)[5:]", "str(x.device)"),
        ('device[len("cuda:") :]', "device"),
    ],
)
def test_the_index_is_the_same_for_any_type(project, before, whole):
    project.check(f"def index(device, x):\n    return int({before})  # ACC110\n", select=["ACC110"])
    assert project.fix(unsafe_fixes=False, select=["ACC110"]) == []
    assert f'int({whole}.split(":")[-1])' in project.read()
    scope = {}
    exec(project.read(), scope)
    for name in ("cuda:12", "xpu:12"):
        assert scope["index"](name, type("Tensor", (), {"device": name})) == 12


@pytest.mark.parametrize(
    "body",
    [
        "return int(label[5:])",
        "return int(device[5:7])",
        'return int(device.replace("cuda:", "1"))',
        'return device.replace("cuda:", "")',
        'return int(device[5:]) if device.startswith("cuda:") else -1',
        'try:\n        return int(device.replace("cuda:", ""))\n    except ValueError:\n        return -1',
    ],
)
def test_what_is_no_index_or_is_guarded(project, body):
    project.check(f"def index(device, label):\n    {body}\n", select=["ACC110"])
