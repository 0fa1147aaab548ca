from textwrap import dedent

import pytest

HEAD = "import numpy as np\nimport torch\nfrom torch import nn\n\n"


def found(project, body, **settings):
    lines = "".join(f"    {line}\n" for line in body.split("\n"))
    project.write(f"{HEAD}def work(x, n, device):\n{lines}")
    return [(each.location.row - 5, each.targets) for each in project.lint(select=["ACC305"], **settings)]


@pytest.mark.parametrize(
    "code",
    [
        "torch.zeros(n, dtype=torch.double, device=device)",
        "torch.zeros(n, dtype=torch.complex128, device=x.device)",
        "torch.DoubleTensor(n).to(device)",
        "x.to(device, torch.float64)",
        "x.to(device).double().double()",
        "x.to(device).double() if x.dtype == torch.complex64 else x",
        "x.to(device).sum(dtype=torch.float64)",
        "x.to(device).type(torch.float64)",
        "torch.from_numpy(np.zeros((n, 3))).to(device)",
        "torch.from_numpy(np.arange(n) / 2).unsqueeze(0).to(device)",
        "torch.from_numpy(np.sin(np.arange(n))[::-1].copy()).to(device)",
        "torch.from_numpy(x.astype(float)).to(device)",
        "torch.tensor(np.array([[1, 0.5]]), device=device)",
        "torch.tensor(np.random.randn(n) * x).to(device)",
        "torch.from_numpy(np.random.RandomState(n).randn(1, n)).to(device)",
        "torch.from_numpy(np.random.default_rng().normal(size=n)).to(device)",
        "torch.cat([torch.from_numpy(np.ones(n)), torch.zeros(1)]).to(device)",
        "torch.as_tensor(np.concatenate([np.linspace(0, 1, n), [0]]), device=device)",
        "nn.Parameter(torch.from_numpy(np.eye(n)))",
        "x.register_buffer('scale', torch.from_numpy(np.eye(n)))",
        "torch.set_default_dtype(torch.float64)",
    ],
)
def test_doubles_on_the_device(project, code):
    assert found(project, f"return {code}") == [(1, ("xpu", "mps"))]


@pytest.mark.parametrize(
    "code",
    [
        "torch.zeros(n, dtype=torch.double)",
        "torch.zeros(n, dtype=torch.double, device='cpu')",
        "torch.zeros(n, dtype=torch.double, device=torch.zeros(1).device)",
        "x.cpu().double().float().to(device)",
        "x.to('cpu', torch.float64)",
        "torch.from_numpy(x).to(device)",
        "torch.from_numpy(np.zeros(n, np.float32)).to(device)",
        "torch.from_numpy(np.zeros(n, dtype=x.dtype)).to(device)",
        "torch.from_numpy(np.zeros(n)).to(device, torch.float32)",
        "torch.from_numpy(np.zeros(n)).to(device=device, dtype=x.dtype)",
        "torch.from_numpy(np.zeros(n)).to(x)",
        "torch.from_numpy(np.zeros(n) > 0).to(device)",
        "torch.from_numpy(np.arange(n) * 2).to(device)",
        "torch.from_numpy(np.ones(n, 'float32') * 0.5).to(device)",
        "torch.tensor([0.5, 1.0], device=device)",
        "torch.tensor(np.random.uniform(0, 1), device=device)",
        "torch.from_numpy(np.random.default_rng().random(n, np.float32)).to(device)",
        "torch.from_numpy(x.random(n)).to(device)",
        "torch.FloatTensor(np.zeros(n)).to(device)",
        "(x * np.ones(n)[0]).to(device)",
        "(x * torch.ones(n, dtype=torch.float64).sum()).to(device)",
        "torch.finfo(torch.float64).eps",
        "x.to(device).double() if x.dtype == torch.float64 else x",
        "torch.zeros(n, dtype=torch.float32 if x.dtype == torch.complex64 else torch.float64, device=device)",
        "x.to(device).double() if x.dtype is not torch.cfloat else x",
    ],
)
@pytest.mark.parametrize("port", [False, True])
def test_lookalikes(project, code, port):
    assert found(project, f"return {code}", port=port) == []


def test_a_users_data_counts_in_a_port(project):
    assert found(project, "return x.double()") == []
    assert found(project, "return x.double()", port=True) == [(1, ("xpu", "mps"))]
    assert found(project, "return x.double().numpy()", port=True) == []


def test_cuda_is_another_device_only_in_a_port(project):
    code = "return torch.from_numpy(np.ones(n)).cuda()"
    assert found(project, code) == []
    assert found(project, code, port=True) == [(1, ("xpu", "mps"))]


def test_a_dtype_that_is_chosen_by_device(project):
    code = "kind = torch.float32 if {} else torch.float64\nreturn torch.ones(n, dtype=kind, device=device)"
    assert found(project, code.format("device.type == 'mps'")) == [(2, ("xpu",))]
    assert found(project, code.format("device.type in ('mps', 'xpu')")) == []
    assert found(project, code.format("not torch.xpu.get_device_properties().has_fp64")) == []


def test_through_variables_loops_and_other_files(project):
    project.check(
        {
            "grids.py": "import numpy as np\n\ndef grid(n):\n    return np.linspace(0, 1, n)\n",
            "net.py": """
            import torch
            from torch import from_numpy, float64
            from grids import grid

            class Net(torch.nn.Module):
                def __init__(self, n):
                    self.steps = from_numpy(grid(n))

                def forward(self, x):
                    return self.head(x).to(float64)  # ACC305

                def on(self, device):
                    steps = self.steps
                    for _ in range(3):
                        steps = steps * 2
                        steps += 1
                    return steps.to(device)  # ACC305

                def narrowed(self, device, is_small):
                    steps = self.steps
                    steps = steps.float()
                    return steps.to(device)
            """,
        },
        target=["mps"],
    )


def test_only_what_is_narrowed_anyway_is_fixed(project):
    code = HEAD + "def work(n, device):\n    return torch.from_numpy(np.ones(n)){}\n"
    project.write(code.format(".to(device).float()"))
    assert project.fix(unsafe_fixes=False, target=["mps"]) == []
    assert project.read() == code.format(".float().to(device)")
    project.write(code.format(".to(device).exp().float()"))
    assert len(project.fix(target=["mps"])) == 1


def test_a_host_tensor_with_dimensions_keeps_its_sums_on_the_host(project):
    code = "rates = x ** (torch.arange(8) / n)\nreturn torch.arange(n, device=rates.device, dtype=torch.float64)"
    assert found(project, code, port=True) == []


def test_a_test_counts_only_if_it_uses_the_device(project):
    head = "import torch\nfrom nets import build\n\ntorch.set_default_dtype(torch.float64)"
    on_host = "\n\ndef test_host():\n    assert build().double() and torch.ones(1).to(torch.float8_e4m3fn)\n"
    on_device = "\ndef test_device(device):\n    assert build(device=device).double()  # ACC305\n"
    files = {"tests/test_host.py": head + on_host, "tests/test_both.py": f"{head}  # ACC305{on_host}{on_device}"}
    files["tests/common.py"] = "def widened(x):\n    return x.double()\n"
    files["tests/test_one.py"] = f"import torch\ndef test_wide():\n    torch.set_default_dtype(torch.double){on_device}"
    project.check(files, port=True, select=["ACC305"])


@pytest.mark.parametrize(
    ("then", "is_found"),
    [
        ("self.float()", False),
        ("self.to(torch.float32)", False),
        ("self.to(device, dtype=torch.half)", False),
        ("self.to(device); self.float()", True),
        ("if n: self.float()", True),
        ("self.head.float()", True),
        ("self.to(dtype)", True),
    ],
)
def test_a_module_that_narrows_itself(project, then, is_found):
    project.write(
        f"{HEAD}class Pyramid(nn.Module):\n    def __init__(self, n, device, dtype):\n        for i in range(n):\n"
        f"            self.register_buffer(str(i), torch.from_numpy(np.eye(n)))\n        {then}\n"
    )
    assert bool(project.lint(select=["ACC305"], target=["mps"])) == is_found


def test_a_wrappers_own_cast_is_left_to_its_callers(project):
    project.check(
        """
        import torch

        class Pose:
            def double(self, device):
                return Pose(self.data.to(device).double())

            def exact(self, device):
                return Pose(self.data.to(device).double())  # ACC305
        """,
        target=["mps"],
    )


@pytest.mark.parametrize(
    ("test", "move", "is_found"),
    [
        ("not supports_float64(device)", "x.cpu()", False),
        ("not supports_float64(device)", "x.to('cpu')", False),
        ("not supports_float64(device)", "x * 2", True),
        ("n > 1", "x.cpu()", True),
    ],
)
def test_data_that_leaves_a_device_without_doubles(project, test, move, is_found):
    body = f"x = x.to(device)\nif {test}:\n    x = {move}\nreturn x.to(torch.float64)"
    assert bool(found(project, body, target=["mps"])) == is_found


def test_an_array_that_a_helper_moves_is_narrowed_there(project):
    code = """
        def pick(table, at):
            return torch.from_numpy(table).to(at.device)[at].float()

        def noise(at, other):
            return pick(np.linspace(0, 1, 8), at), pick(other, at)
        """
    assert project.write(HEAD + dedent(code)).fix(target=["mps"]) == []
    assert "torch.from_numpy(table).float().to(at.device)[at]\n" in project.read()


@pytest.mark.parametrize(
    ("body", "is_wide"),
    [
        ("y = torch.stack([torch.tensor(v, dtype=torch.float64) for v in x])", True),
        ("y = torch.stack([torch.tensor(v, dtype=torch.float64).float() for v in x])", False),
        ("rows = []\nfor _ in x: rows.append(torch.from_numpy(np.ones(n)))\ny = torch.cat(rows)", True),
        ("rows = []\nfor _ in x: rows.append(np.ones((1, n)))\ny = torch.from_numpy(np.concatenate(rows))", True),
        ("rows = []\nrows.append(np.ones(n, 'float32'))\ny = torch.from_numpy(np.array(rows))", False),
        ("y = torch.tensor(np.array([[i / np.power(100, j / 4) for j in range(4)] for i in range(n)]))", True),
        ("y = torch.tensor([i / 2 for i in range(n)])", False),
        ("for i, row in enumerate(np.eye(n)): y = torch.from_numpy(row)", True),
        ("for i, row in enumerate(np.eye(n)): y = torch.tensor(i)", False),
        ("a, b = np.meshgrid(np.linspace(0, 1, n), np.linspace(0, 1, n))\ny = torch.from_numpy(b)", True),
        ("def pair(): return np.ones(n), np.arange(n)\na, b = pair()\ny = torch.from_numpy(a)", True),
        ("def pair(): return np.ones(n), np.arange(n)\na, b = pair()\ny = torch.from_numpy(b)", False),
        ("parts = {'a': np.ones(n), 'b': np.arange(n)}\ny = torch.from_numpy(parts['a'])", True),
        ("parts = {'a': np.ones(n), 'b': np.arange(n)}\ny = torch.from_numpy(parts['b'])", False),
        (
            "d = {'a': np.ones(n)}\nfor k in d: d[k] = np.float32(d[k])\ny = torch.tensor(d['a'])",
            False,
        ),
        ("def log(start=0.1): return torch.tensor(np.log(start))\ny = log()", True),
        ("def scaled(a): return (a - a.mean(0)) / a.std(0)\ny = torch.from_numpy(scaled(np.eye(n)))", True),
        ("def same(a): return a * 2\nsame(np.eye(n))\ny = torch.from_numpy(same(np.ones(n, 'f4')))", False),
        ("y = torch.tensor([[1, np.sqrt(2)], [n, n]])", True),
        ("y = torch.tensor([[1, 2.0], [n, n]])", False),
        ("y = torch.from_numpy(np.array([[n, 0.5], x[:2]]))", True),
        ("for a in (np.ones(n, 'f4'), np.ones(n)): y = torch.from_numpy(a)", True),
        ("y = torch.from_numpy(np.linalg.eigh(np.eye(n))[1])", True),
        ("y = torch.from_numpy(np.eye(n).argmax(1))", False),
        ("work.a = np.ones(n)\nwork.a = work.a.astype('f4')\ny = torch.from_numpy(work.a)", False),
        ("work.a = np.ones(n, 'f4')\nwork.a = work.a + np.ones(n)\ny = torch.from_numpy(work.a)", True),
        ("import math\ny = torch.from_numpy(np.array([abs(math.sin(v)) for v in x]))", True),
        ("rows, _ = torch.eye(n).shape\ny = torch.tensor(np.full(n, 1 / rows))", True),
        ("y = torch.from_numpy(np.fft.irfft(np.fft.rfft(np.hanning(4))))", True),
        ("y = nn.utils.rnn.pad_sequence([torch.from_numpy(np.ones(v + 1)) for v in x])", True),
        ("y = torch.tensor(1 / np.bincount(x))", True),
        ("y = torch.from_numpy(np.array(x).astype(np.uint8) / 255)", True),
        ("y = torch.from_numpy(np.array(x).astype(np.uint8) * 2)", False),
        ("y = torch.from_numpy(np.sqrt(np.array(x).astype(np.uint8)))", False),
        ("y = torch.from_numpy(np.where(np.array(x) > 1, 1.0, 0.0))", True),
        ("y = torch.from_numpy(np.where(np.ones(n) > 1, 1, 0))", False),
        ("y = torch.from_numpy(np.abs(np.dot(np.eye(n), x)))", True),
    ],
)
def test_containers_and_arithmetic_as_numpy_has_them(project, body, is_wide):
    assert bool(found(project, f"{body}\nreturn y.to(device)", target=["mps"])) == is_wide
    torch, names = pytest.importorskip("torch"), {}
    exec(project.read(), names)
    assert (names["work"]([0, 1, 2], 3, "cpu").dtype == torch.float64) == is_wide


@pytest.mark.parametrize(
    ("image", "is_found"),
    [
        ("cv2.resize(cv2.imread(x), (n, n)).transpose(2, 0, 1) / 255.0", True),
        ("np.array(Image.open(x).convert('RGB')) / 255", True),
        ("cv2.imread(x)", False),
        ("cv2.imread(x).astype(np.float32) / 255", False),
        ("cv2.imread(x, cv2.IMREAD_UNCHANGED) / 255", False),
    ],
)
def test_a_scaled_image(project, image, is_found):
    body = f"import cv2\nfrom PIL import Image\nreturn torch.from_numpy({image}).to(device)"
    assert bool(found(project, body, target=["mps"])) == is_found


def test_doubles_that_another_file_makes(project):
    project.check(
        {
            "data.py": """
            import numpy as np
            import torch

            class Data:
                def __init__(self, labels):
                    self.ones = np.ones(len(labels))
                    self.small = np.ones(len(labels), np.float32)

                @property
                def weights(self):
                    return self.small.astype(float)

            def t(n):
                return torch.zeros(n, dtype=torch.float64)

            def chosen(n, is_mac):
                if is_mac:
                    return torch.zeros(n)
                return torch.zeros(n, dtype=torch.float64)
            """,
            "train.py": """
            import torch
            import data

            def first(labels, device):
                return torch.tensor(data.Data(labels).weights, device=device)  # ACC305

            def second(labels, device):
                made = data.Data(labels)
                small = torch.tensor(made.small).to(device)
                return torch.tensor(made.ones).to(device)  # ACC305

            def third(n, device):
                chosen = data.chosen(n, n > 1).to(device)
                return data.t(n).to(device)  # ACC305
            """,
        },
        target=["mps"],
    )


def test_a_count_that_tensors_are_added_to_is_on_their_device(project):
    body = "right = 0\nfor y in x:\n    right += torch.sum(y.to(device) == 1)\nreturn right.double()"
    assert found(project, body, target=["mps"]) == [(4, ("mps",))]


def test_options_objects_that_are_called_and_embeddings(project):
    project.check(
        """
        import argparse
        import numpy as np
        import torch

        class Norm:
            def __call__(self, x):
                return x - np.zeros(3)

        class Table(torch.nn.Module):
            def __init__(self):
                self.register_buffer("rows", torch.from_numpy(np.eye(3)))
                self.scale = torch.nn.Parameter(torch.from_numpy(np.ones(3)))

        parser = argparse.ArgumentParser()
        parser.add_argument("--start", type=float, default=0.5)
        parser.add_argument("--device")
        args, norm = parser.parse_args(), Norm()
        torch.tensor(np.log(args.start), device=args.device)  # ACC305
        torch.as_tensor(norm(input()), device=args.device)  # ACC305
        torch.nn.Embedding.from_pretrained(torch.from_numpy(np.eye(3)))  # ACC305
        Table().float().to(args.device)
        """,
        target=["mps"],
    )


def test_a_batch_that_is_moved_in_a_loop_over_its_parts(project):
    project.check(
        """
        import torch

        class Windows(torch.utils.data.Dataset):
            def __getitem__(self, i):
                return torch.ones(1), torch.ones(2, dtype=torch.float64)  # ACC305

        def train(device):
            for x, y in torch.utils.data.DataLoader(Windows()):
                x, y = [each.to(device).float() for each in [x, y]]
        """,
        target=["mps"],
    )


def test_a_helper_of_the_same_name_that_narrows_a_buffer(project):
    helper = "register_buffer = lambda name, value: x.register_buffer(name, value.to(torch.float32))"
    assert found(project, f"{helper}\nregister_buffer('steps', torch.ones(n, dtype=torch.float64))") == []
