import pytest

from accel_lint.core.targets import TARGETS

WIDE = "import torch\n\ndef times(device):\n    return torch.ones(3, dtype=torch.float64, device=device)\n"


@pytest.mark.parametrize(
    ("settings", "is_on"),
    [
        ({}, False),
        ({"target": ["mps"]}, True),
        ({"target": TARGETS}, True),
        ({"target": ["cpu"]}, False),
        ({"port": True}, True),
        ({"port": True, "target": ["cpu"]}, False),
        ({"target": ["mps"], "ignore": ["unsupported-dtype"]}, False),
        ({"extend_select": ["unsupported-dtype"]}, True),
    ],
)
def test_a_backends_limits_are_on_where_it_is_asked_about(project, settings, is_on):
    assert project.write(WIDE).found(**settings) == [("example.py", 4, "ACC305")] * is_on


def test_a_target_in_the_settings_file_counts(project):
    project.write({"example.py": WIDE, "pyproject.toml": '[tool.accel-lint]\ntarget = ["mps"]\n'})
    assert project.found() == [("example.py", 4, "ACC305")]
