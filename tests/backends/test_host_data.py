import pytest

POSE = """
import numpy as np
import torch

def pose(p: torch.Tensor, at: torch.Tensor = None):
    if at is None:
        at = torch.zeros(3)
    z = torch.nn.functional.normalize(p - at, dim=-1).float()
    return {}

def cameras(rows, device):
    return torch.linalg.eigvals(pose({}))
"""
HOST = "torch.from_numpy(np.array(rows)).float()"


def codes(project, files, **settings):
    return [each.code for each in project.write(files).lint(select=["ACC305", "ACC801"], port=True, **settings)]


@pytest.mark.parametrize(
    ("result", "arguments", "is_reported"),
    [
        ("z", HOST, False),
        ("torch.stack([z, p]).to(at.device)", HOST, False),
        ("z", f"{HOST}, at=None", False),
        ("z", f"{HOST}.to(device)", True),
        ("z", "rows, at=rows", True),
        ("z.cuda()", HOST, True),
        ("z.to(0)", HOST, True),
        ("z.to('cuda')", HOST, True),
        ("z.to(torch.device(0))", HOST, True),
        ("torch.zeros_like(z, device=0)", HOST, True),
        ("torch.zeros(()) + z.cuda()", HOST, True),
        ("torch.nn.Parameter(z)", HOST, True),
    ],
)
def test_a_helpers_result_goes_by_this_calls_arguments(project, result, arguments, is_reported):
    files = {"kit/__init__.py": "", "kit/pose.py": POSE.format(result, arguments)}
    assert codes(project, files) == ["ACC801"] * is_reported


@pytest.mark.parametrize(
    ("start", "step", "is_reported"),
    [("torch.ones(1)", "", False), ("torch.ones(1)", ".cuda()", True), ("t.cores[0]", "", True)],
)
def test_a_recursive_closure(project, start, step, is_reported):
    code = f"""
        import torch
        def accepted(t):
            def walk(left, mu):
                print(torch.matmul(left, t.cores[mu]).double())
                walk(torch.matmul(left, t.cores[mu]){step}, mu + 1)
            walk({start}, 0)
        """
    assert codes(project, code) == ["ACC305"] * is_reported


@pytest.mark.parametrize(("given", "expected"), [("dtype", []), ("device", ["ACC801", "ACC305"])])
def test_a_test_that_takes_a_device(project, given, expected):
    test = f"""
        import torch
        from lib import hessian
        def test_minimum(dtype, device):
            torch.linalg.eigvals(hessian(torch.randn(2, 2).to({given})))
            torch.nn.Parameter(torch.ones(2, dtype=torch.float64))
        """
    files = {"lib.py": "import torch\ndef hessian(y):\n    return torch.eye(2, device=y.device)\n", "test_it.py": test}
    assert codes(project, files) == expected
