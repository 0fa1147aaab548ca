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


@pytest.mark.parametrize(
    ("work", "is_reported"),
    [
        ("spread(net(x).cpu(), n)", False),
        ("[spread(each, n) for each in net(x).cpu()]", False),
        ("spread(net(x).cpu(), n), spread(net(x), n)", True),
        ("spread(net(x).cpu(), n), list(map(spread, x, n))", True),
        ("spread(net(x).cuda(), n)", True),
    ],
)
def test_a_helper_that_an_application_gives_only_host_data(project, work, is_reported):
    metrics = """
        import torch
        def spread(points, n):
            points = points.reshape(n, 3)
            points -= points.mean(0)
            return torch.linalg.eigvals(points.T @ points + torch.eye(n, device=points.device))
        def spare(x):
            return spread(x.cuda(), 1)
        """
    main = f"from kit.metrics import spread\nif __name__ == '__main__':\n    {work}\n"
    files = {"kit/__init__.py": "", "kit/metrics.py": metrics, "main.py": main}
    assert codes(project, files) == ["ACC801"] * is_reported
    assert codes(project, {"PKG-INFO": ""}) == ["ACC801"]


@pytest.mark.parametrize(
    ("arguments", "is_reported"),
    [("n", False), ("n, 'cpu'", False), ("n, torch.device('cpu')", False), ("n, device", True), ("n, 0", True)],
)
def test_a_device_that_the_call_leaves_out(project, arguments, is_reported):
    code = f"""
        import torch
        def basis(n, device=None):
            return torch.eye(n, device=device)
        def roots(n, device):
            return torch.linalg.eigvals(basis({arguments}))
        """
    assert codes(project, {"kit/__init__.py": "", "kit/roots.py": code}) == ["ACC801"] * is_reported


@pytest.mark.parametrize(
    ("folder", "data", "is_reported"),
    [("datasets", "item", False), ("datasets", "item.cuda()", True), ("nets", "item", True)],
)
def test_a_dataset_that_uses_a_helper_of_the_networks(project, folder, data, is_reported):
    shift = "import torch\ndef shift(x):\n    return x + torch.ones(3, device=x.device)"
    track = f"import torch\nfrom kit.shift import shift\ndef track(item):\n    torch.linalg.eigvals(shift({data}))"
    files = {"kit/__init__.py": "", "kit/shift.py": shift, f"kit/{folder}/track.py": track}
    assert codes(project, files) == ["ACC801"] * is_reported


@pytest.mark.parametrize(("other", "is_reported"), [("x", False), ("_exact(x)", True)])
def test_a_private_function_behind_a_test_for_doubles(project, other, is_reported):
    code = f"""
        def _exact(x):
            return x.cuda().double()
        def solve(x):
            return _exact(x) if supports_float64(x.device) else x
        def other(x):
            return {other}
        """
    assert codes(project, {"kit/__init__.py": "", "kit/solve.py": code}) == ["ACC305"] * is_reported


@pytest.mark.parametrize(("data", "expected"), [("x.cpu()", []), ("x.cuda()", ["ACC801"])])
def test_a_result_that_is_taken_by_name_stays_where_it_was_computed(project, data, expected):
    code = f"""
        import torch

        def spectrum(table: torch.Tensor):
            return torch.linalg.eigvals(table)

        def fit(x):
            return spectrum(torch.linalg.slogdet({data}).sign)
        """
    assert codes(project, {"pyproject.toml": "", "kit/__init__.py": code}) == expected
