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


def test_a_port_fixes_or_reports_what_it_exposes(project):
    project.write("""
        import numpy as np
        import torch

        assert torch.cuda.is_available()
        ramp = torch.from_numpy(np.linspace(0, 1, 9)).cuda().float()
        clicks = torch.tensor([1, 2]).cuda(non_blocking=True)
        grid = torch.from_numpy(np.eye(3)).cuda()
        roots = torch.linalg.eigvals(torch.eye(3, device="cuda"))
    """)
    assert not [each for each in project.lint() if each.code >= "ACC8" or each.code == "ACC305"]
    assert [each.code for each in project.fix(port=True, target=["mps"])] == ["ACC305", "ACC801"]
    assert "cuda" not in project.read()
    assert "np.linspace(0, 1, 9)).float().to(" in project.read()
    assert "non_blocking=True" not in project.read()
