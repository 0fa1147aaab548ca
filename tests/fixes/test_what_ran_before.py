"""A fix keeps what other code of the project counts on."""

import pytest
from rewrites import assert_refuses, fixed

TORCH = {"pyproject.toml": '[project]\nname = "kit"\ndependencies = ["torch>=2.8"]\n', "kit/__init__.py": ""}
LADDER = """
    import torch

    def pick():
        if torch.cuda.is_available():
            return torch.device("cuda:0")
        elif torch.backends.mps.is_available():
            return torch.device("mps")
        return torch.device("cpu")
    """


@pytest.mark.parametrize(
    ("test", "keeps_branch"),
    [
        ('device == torch.device("mps")', True),
        ('str(device) in ("mps", "cpu")', True),
        ('device.type == "mps"', False),
        ('"mps" in str(device)', False),
    ],
)
def test_mps_gets_no_index_that_a_comparison_would_trip_over(project, test, keeps_branch):
    asks = f"import torch\n\ndef is_mac(device):\n    return {test}\n"
    project.write({**TORCH, "kit/pick.py": LADDER, "kit/asks.py": asks}).fix()
    assert "accel.device(0)" in project.read("kit/pick.py")
    assert ('torch.device("mps")' in project.read("kit/pick.py")) == keeps_branch


@pytest.mark.parametrize(("body", "is_worked_out"), [("torch.tensor(ids)", False), ("dict(locals())", True)])
def test_a_default_that_is_never_read_starts_no_driver(project, body, is_worked_out):
    text, _ = fixed(f'import torch\n\ndef convert(ids, device="cuda"):\n    return {body}\n')
    assert "device=None" in text and ("if device is None" in text) == is_worked_out


def test_an_index_as_a_default_is_not_worked_out_at_import(project):
    code = """
        import torch

        def ones(device=0):
            return torch.ones(1, device=device)

        def make(device="cpu"):
            return ones(device)
        """
    assert not project.write(code).fix(port=True)
    assert "def ones(device=None):\n    if device is None:\n        device = accel.device(0)" in project.read()


def test_a_default_follows_the_callee_that_was_fixed_first(project):
    code = """
        import torch

        class Inner:
            def __init__(self, device="cuda"):
                self.net = torch.nn.Linear(1, 1).to(device)

        class Outer:
            def __init__(self, device="cuda", **options):
                self.device = device
                self.inner = Inner(device=self.device, **options)
        """
    assert not project.write({**TORCH, "kit/nets.py": code}).fix()


@pytest.mark.parametrize(("inspected", "is_fixed"), [("self.loss.train", True), ("self.__init__", False)])
def test_only_a_constructors_own_signature_holds_its_default(project, inspected, is_fixed):
    code = f"""
        from inspect import signature
        import torch

        class Trainer:
            def __init__(self, loss, device="cuda"):
                self.loss = loss.to(device)

            def defaults(self):
                return [each.default for each in signature({inspected}).parameters.values()]
        """
    assert bool(project.write({**TORCH, "kit/trainer.py": code}).fix()) != is_fixed


def test_a_seed_is_not_widened_within_a_fork_that_is_not(project):
    code = (
        "import torch\n\ndef sample(x, seed):\n"
        "    with torch.random.fork_rng(devices=[x.device] if x.is_cuda else []):\n"
        "        if x.is_cuda:\n            torch.cuda.manual_seed(seed)\n        return torch.randn_like(x)\n"
    )
    project.write(code).fix(min_torch="2.8")
    assert "torch.cuda.manual_seed(seed)" in project.read()


def test_a_backend_that_nothing_reads_stays(project):
    code = 'import torch\n\ndef settings():\n    return {"bins": 64, "dist_backend": "nccl"}\n'
    assert_refuses(code, "nothing in the project reads `dist_backend`")
    text, _ = fixed(f'{code}\ntorch.distributed.init_process_group(settings()["dist_backend"])\n')
    assert "nccl" not in text


def test_a_list_of_devices_gets_no_device_twice(project):
    code = """
        import torch

        def options():
            found = [f"cuda:{index}" for index in range(torch.cuda.device_count())]
            return found + (["mps:0"] if torch.backends.mps.is_available() else [])
        """
    assert project.write(code).fix() and "torch.cuda.device_count()" in project.read()


def test_a_computed_index_that_another_file_loads_on_is_left_off_for_the_cpu(project):
    files = {
        "kit/weights.py": "import torch\n\ndef read(path, device):\n    return torch.load(path, map_location=device)\n",
        "kit/main.py": """
            import other
            from kit import weights

            def main(args):
                device = f"cuda:{args.gpu}"
                other.note(device=device)
                return weights.read("w.pt", device)
            """,
    }
    project.write(TORCH | files).fix()
    assert "str(accel.device(int(args.gpu)))" in project.read("kit/main.py")


def test_a_scripts_pick_of_the_first_gpu_keeps_its_shape(project):
    project.write(
        'import torch\ndevice = "cuda:0" if torch.cuda.is_available() else "cpu"\nprint(torch.ones(1).to(device))\n'
    )
    project.fix()
    assert 'device = str(torch.device(0)) if torch.accelerator.is_available() else "cpu"\n' in project.read()
