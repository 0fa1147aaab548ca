import pytest


def test_type_names_through_arguments_and_files(project):
    project.check(
        {
            "grid.py": "import torch\n\ndef grid(n, kind):\n    return torch.arange(n).type(kind)  # ACC804\n",
            "head.py": """
            import torch
            from grid import grid

            def decode(x, y):
                host = torch.zeros(2)
                y = y.type(host.type()).type(x.dtype).type(torch.float32)
                return grid(3, kind=x.type()), type(x)
            """,
        },
        target=["mps"],
    )


def test_a_type_name_in_a_variable_is_replaced_only_while_its_tensor_stands(project):
    project.write("def f(x, a, b):\n    kind = x.type()\n    a = a.type(kind)\n    return a, b.type(kind)\n")
    assert project.fix(target=["mps"]) == []
    assert project.read() == "def f(x, a, b):\n    a = a.type_as(x)\n    return a, b.type_as(x)\n"
    project.write("def f(x):\n    kind = x.type()\n    x = x.float()\n    return x.type(kind)\n")
    assert len(project.fix(target=["mps"])) == 1


def test_copies_whose_source_is_freed(project):
    project.check(
        """
        import torch

        def made_here(values, device):
            return torch.tensor(values).unsqueeze(0).to(device, non_blocking=True)  # ACC805

        def local(n, device):
            noise = torch.randn(n)
            return noise.to(device=device, non_blocking=True)  # ACC805

        def train(loader, device):
            for x, y in loader:
                x = x.to(device, non_blocking=True)  # ACC805

        def kept(self, n, x, array, device, fast):
            noise = torch.randn(n)
            self.noise = noise
            noise.to(device, non_blocking=True)
            x.to(device, non_blocking=True)
            self.noise.view(-1).to(device, non_blocking=True)
            torch.from_numpy(array).to(device, non_blocking=True)
            torch.randn(n).pin_memory().to(device, non_blocking=True)
            torch.randn(n, device=device).to("cpu", non_blocking=True)
            torch.randn(n).to(device, non_blocking=device.type == "cuda")
            torch.randn(n).to(device, non_blocking=fast)
            if device.type == "cuda":
                return torch.randn(n).to(device, non_blocking=True)

        def waits(n, device):
            noise = torch.randn(n)
            moved = noise.to(device, non_blocking=True)
            torch.accelerator.synchronize()
        """,
        target=["mps"],
        select=["ACC805"],
    )


def test_a_port_mends_the_copy_that_it_moves_to_mps(project):
    project.write("import torch\n\ndef prompt(clicks):\n    return torch.tensor(clicks).cuda(non_blocking=True)\n")
    assert project.fix(port=True) == []
    assert 'non_blocking=accel.device().type != "mps"' in project.read()


def test_a_port_reports_the_doubles_and_operators_that_it_moves(project):
    project.write("""
        import numpy as np
        import torch

        def roots(n):
            return torch.linalg.eig(torch.from_numpy(np.eye(n)).cuda())
    """)
    assert {each.code for each in project.fix(port=True, target=["mps"])} == {"ACC305", "ACC801"}


def test_complex_tables(project):
    project.check(
        {
            "rope.py": "import torch\n\ndef turns(n):\n    return torch.polar(torch.ones(n), torch.rand(n))\n",
            "net.py": """
            import torch
            from rope import turns

            class Net(torch.nn.Module):
                def __init__(self, n):
                    self.register_buffer("table", turns(n))
                    self.on_host = turns(n)

                def forward(self, x, positions):
                    a = self.table[positions]  # ACC806
                    b = self.table.unsqueeze(0).gather(1, positions)  # ACC806
                    c = self.on_host[positions.cpu()], self.table.real[positions], self.table[: len(x)]
                    for step in range(3):
                        self.table[step], self.table[0, None], self.table.index_select(0, positions)
            """,
        },
        target=["npu"],
    )


@pytest.mark.parametrize("lookup", ["table[at]", "table[at, ...]", "torch.gather(table, 0, at)", "table.gather(0, at)"])
def test_looking_up_the_parts_gives_the_same(project, lookup):
    torch = pytest.importorskip("torch")
    code = "import torch\n\ndef turn(x, at: torch.Tensor, device):\n    table = torch.polar(x, x).to(device)\n"
    before, after = {}, {}
    exec(project.write(f"{code}    return {lookup}\n").read(), before)
    assert project.fix(target=["npu"]) == []
    assert ".imag" in project.read()
    exec(project.read(), after)
    arguments = torch.arange(5.0), torch.tensor([3, 0, 3]), "cpu"
    assert torch.equal(before["turn"](*arguments), after["turn"](*arguments))


@pytest.mark.parametrize(
    ("items", "then", "is_reported"),
    [
        ("zip(loader, names)", "print(net(x).tolist())", False),
        ("tqdm(enumerate(loader))", "total = net(x).item()", False),
        ("zip(loader, names)", "results.append(net(x))", True),
        ("zip(loader, names)", "if other: print(net(x).item())", True),
        ("loader", "print(net(x).tolist())", True),
    ],
)
def test_a_wrapper_holds_a_batch_until_the_next(project, items, then, is_reported):
    code = f"""
        def run(loader, names, net, results, device):
            for x, other in {items}:
                x = x.to(device, non_blocking=True)
                {then}
        """
    assert len(project.write(code).found(select=["ACC805"], target=["mps"])) == is_reported


def test_an_empty_tensor_has_no_values_to_lose(project):
    code = """
        import torch
        def buffers(n, device):
            a = torch.empty(n).to(device, non_blocking=True)
            b = torch.zeros(n).to(device, non_blocking=True)  # ACC805
        """
    project.check(code, select=["ACC805"], target=["mps"])


def test_block_scaled_formats_have_one_float8(project):
    code = """
        import torch, triton
        def scale_mxfp8(x, dtype=torch.float8_e4m3fn):
            return x.to(dtype)
        def scale(x, kind):
            if kind == Kind.NVFP4:
                return x.to(torch.float8_e4m3fn)
            return x.to(torch.float8_e4m3fn)  # ACC305
        """
    project.check(code, select=["ACC305"], target=["rocm"])


@pytest.mark.parametrize(
    ("body", "user", "is_reported"),
    [
        ("x.to(F8)", "torch.save(pack(x), 'a.pt')", False),
        ("x.to(F8)", "torch._scaled_mm(pack(x), x)", True),
        ("x.to(F8)", "torch.ops.kit.gemm(pack(x))", True),
        ("x.to(F8)", "import kit.kernel", True),
        ("engine.Cache(dtype=F8)", "pack(x)", True),
        ("x.to(F8).to(x.dtype)", "import kit.kernel", False),
        ("x.to(F8).to(x.device)", "import kit.kernel", True),
    ],
)
def test_float8_matters_where_a_kernel_computes_in_it(project, body, user, is_reported):
    files = {
        "kit/__init__.py": "from .packing import pack",
        "kit/kernel.py": "import triton",
        "kit/packing.py": f"import engine, torch\ndef pack(x):\n    return {body.replace('F8', 'torch.float8_e4m3fn')}",
        "kit/layer.py": f"import torch\nfrom kit import pack\ndef run(x):\n    {user}",
    }
    assert bool(project.write(files).lint(select=["ACC305"], target=["rocm"])) == is_reported


def test_the_items_of_a_batch_are_freed_as_their_copies_replace_them(project):
    code = """
        def run(loader, device):
            for step, (clips, notes, parts, extra) in enumerate(loader):
                for n in range(len(clips)):
                    clips[n] = clips[n].float().to(device, non_blocking=True)  # ACC805
                for name, note in notes.items():
                    note[0] = note[0].to(device, non_blocking=True)  # ACC805
                    notes[name] = note.to(device, non_blocking=True)  # ACC805
                parts = [each.to(device, non_blocking=True) for each in parts]  # ACC805
                first = extra[0].to(device, non_blocking=True)
                rest = [each.to(device, non_blocking=True) for each in extra]
        """
    project.check(code, select=["ACC805"], target=["mps"])


def test_a_wait_for_one_copy_hides_nothing_else_from_mps(project):
    code = """
        import torch
        def run(x, n, device):
            x = x.to(device, non_blocking=device.type != "mps")
            torch.rand(n).to(device, non_blocking=True)  # ACC805
            return torch.ones(n, dtype=torch.float64, device=device)  # ACC305
        """
    project.check(code, select=["ACC805", "ACC305"], target=["mps"])
