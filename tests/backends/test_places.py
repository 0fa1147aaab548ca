import pytest

SOLVE = "import torch\n\ndef spectrum(matrix: torch.Tensor):\n    return torch.linalg.eigvals(matrix.double())"


def codes(project, files, **settings):
    found = project.write({"kit/__init__.py": "", **files}).lint(select=["ACC305", "ACC801"], **settings)
    return sorted(each.code for each in found)


@pytest.mark.parametrize("settings", [{"port": True}, {"target": ["mps"]}])
@pytest.mark.parametrize(
    ("arguments", "is_reported"),
    [
        (["torch.eye(3)"], False),
        (["torch.from_numpy(x)", "x.cpu()"], False),
        (["torch.eye(3)", "storage.read()"], False),
        (["torch.linalg.qr(x.cpu())[0].real"], False),
        (["torch.einsum('ij,jk', torch.eye(3), x)"], False),
        (["torch.eye(3)", "x.to(device)"], True),
        ([], True),
    ],
)
def test_callers_in_other_files_decide(project, settings, arguments, is_reported):
    head = "import storage\nimport torch\nfrom kit.solve import spectrum\n\ndef run(x, device):\n    pass\n"
    files = {"kit/solve.py": SOLVE, "kit/run.py": head + "".join(f"    spectrum({each})\n" for each in arguments)}
    assert codes(project, files, **settings) == ["ACC305", "ACC801"] * is_reported


def test_a_test_or_a_namesake_says_nothing_of_a_functions_users(project):
    files = {
        "kit/solve.py": SOLVE,
        "kit/mean.py": "import torch\nclass Mean:\n    def add(self, x: torch.Tensor):\n        return x.double()\n",
        "kit/other.py": "import torch\ndef keep(seen):\n    seen.add(torch.eye(3))\n",
        "tests/test_it.py": "import torch\nfrom kit.solve import spectrum\ndef test_it():\n    spectrum(torch.eye(3))",
    }
    assert codes(project, files, target=["mps"]) == ["ACC305", "ACC305", "ACC801"]


@pytest.mark.parametrize(
    ("data", "is_reported"),
    [
        ("x", True),
        ("x['image'][0] * 2", True),
        ("torch.stack([each.grad for each in x])", True),
        ("x(path)", True),
        ("self.head.weight", True),
        ("storage.read(path, device=x)", True),
        ("storage.read(path)", False),
        ("storage.read(path, device='cpu')", False),
        ("torch.load(path)['weight']", False),
        ("_read(path)", False),
        ("torch.as_tensor(x.shape)", False),
        ("torch.as_tensor(x)", False),
    ],
)
def test_a_port_moves_only_what_comes_from_users(project, data, is_reported):
    code = "import storage\nimport torch\n\ndef _read(path):\n    return storage.read(path)\n\n"
    code += f"class Net(torch.nn.Module):\n    def widened(self, x, path):\n        return ({data}).double()\n"
    assert codes(project, {"kit/net.py": code}, port=True) == ["ACC305"] * is_reported


def test_what_is_gathered_in_a_list(project):
    code = "import torch\ndef f(batches):\n    rows = []\n    for each in batches:\n        rows.append(each{})\n"
    code += "    return torch.cat(rows).double()\n"
    assert codes(project, {"kit/f.py": code.format("")}, port=True) == ["ACC305"]
    assert codes(project, {"kit/f.py": code.format(".cpu()")}, port=True) == []


def test_the_factors_of_a_matrix_are_where_it_is(project):
    code = "import torch\ndef f(x, device):\n    q, r = torch.linalg.qr(x.to({}))\n    return r.double()\n"
    assert codes(project, {"kit/f.py": code.format("device")}, target=["mps"]) == ["ACC305"]
    assert codes(project, {"kit/f.py": code.format("'cpu'")}, port=True) == []


def test_a_long_chain_of_callers(project):
    link = "from kit.m{0} import f{0}\ndef f{1}(x):\n    return f{0}(x * 2)\n"
    files = {f"kit/m{each + 1}.py": link.format(each, each + 1) for each in range(150)}
    files["kit/m0.py"] = "def f0(x):\n    return x.double()\n"
    assert codes(project, files, port=True) == ["ACC305"]
