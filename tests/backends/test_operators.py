import pytest

from accel_lint.facts import operators
from accel_lint.facts.tables import table

EIG = "import torch\n\ndef roots(x, device):\n    return torch.linalg.{}(x.to(device))\n"
SWITCH = 'os.environ["PYTORCH_ENABLE_MPS_FALLBACK"] = "1"'


def reported(project, **settings):
    return [(each.code, each.targets) for each in project.lint(select=["ACC801", "ACC802"], **settings)]


def test_every_release_in_the_table_has_its_origin():
    facts = table("operators")
    for row in facts["functions"].values():
        for backend, outcomes in row.items():
            assert {each for found in outcomes.values() for each in found} <= set(facts["releases"][backend])
    for releases in facts["releases"].values():
        assert all(facts["origins"][each]["torch"].startswith(each) for each in releases)


@pytest.mark.parametrize("name", ["torch.matmul", "torch.nn.functional.conv2d", "torch.linalg.inv", "Tensor.sum"])
def test_everyday_operators_raise_nowhere(name):
    assert operators.lacking(name, "raises", (2, 13)) == {}


def test_raising_is_told_from_falling_back(project):
    project.write(EIG.format("eig"))
    assert reported(project, target=["mps", "xpu", "rocm", "cpu"]) == [("ACC801", ("mps",)), ("ACC802", ("xpu",))]


def test_the_release_is_the_one_that_gets_installed(project):
    for declared, count in (("torch>=2.0", 0), ("torch==2.13.0", 1), ("torch>=2.0,<2.4", 1), ("torch==2.11.0", 1)):
        project.write({"example.py": EIG.format("eigh"), "requirements.txt": declared})
        assert len(reported(project, target=["mps"])) == count, declared


def test_gaudi_is_known_only_for_the_release_that_was_read(project):
    project.write(EIG.format("eig"))
    assert reported(project, target=["hpu"]) == []
    assert reported(project, target=["hpu"], min_torch="2.5") == [("ACC802", ("hpu",))]


def test_spellings_and_lookalikes(project):
    project.check(
        """
        import numpy as np
        import torch
        from torch import linalg, nn
        from torch.linalg import eigvals as spectrum

        class Net(nn.Module):
            def __init__(self):
                self.pool = nn.FractionalMaxPool2d(2)  # ACC801

            def forward(self, x):
                a = spectrum(x @ x.T)  # ACC801
                b = x.float().geqrf()  # ACC801
                return linalg.eig(x.cpu()), np.linalg.eig(x), self.geqrf(), linalg.eig(torch.eye(3))

        def by_device(x):
            return linalg.eig(x.cpu() if x.device.type == "mps" else x)

        def tried(x, device):
            try:
                return linalg.eig(x.to(device))
            except NotImplementedError:
                return linalg.eig(x.cpu())

        def unknown(x):
            return linalg.eig(x)
        """,
        target=["mps"],
        min_torch="2.13",
    )


def test_a_port_counts_data_whose_place_is_unknown(project):
    project.write("import torch\n\ndef roots(x):\n    return torch.linalg.eig(x)\n")
    assert reported(project, target=["mps"], port=True) == [("ACC801", ("mps",))]


def test_the_fallback_switch_silences_what_it_covers(project):
    project.check({"main.py": f"import os\n{SWITCH}\nimport roots\n", "roots.py": EIG.format("eig")}, target=["mps"])


@pytest.mark.parametrize(
    "code",
    [
        'import torch\nos.environ.setdefault("PYTORCH_ENABLE_MPS_FALLBACK", "1")  # ACC803',
        'from torchvision import io\nos.environ.update({"PYTORCH_ENABLE_MPS_FALLBACK": "1"})  # ACC803',
        f"import net\n{SWITCH}  # ACC803",
        f"import torch\ndef main():\n    {SWITCH}  # ACC803",
        f"def main():\n    import torch\n    {SWITCH}  # ACC803",
        f"def main():\n    {SWITCH}\n    import torch",
        f"def prepare():\n    {SWITCH}\nprepare()\nimport torch",
        f"import plain\n{SWITCH}\nimport net",
        f"import subprocess\nimport torch\n{SWITCH}\nsubprocess.run(['train'])",
        'import torch\nos.environ["PYTORCH_ENABLE_MPS_FALLBACK"] = "0"',
        'import torch\nprint(os.environ["PYTORCH_ENABLE_MPS_FALLBACK"])',
    ],
)
def test_when_the_switch_is_too_late(project, code):
    files = {"main.py": f"import os\n{code}\n", "net.py": "import torch\n", "plain.py": "import sys\n"}
    project.check(files, target=["mps"])


def test_a_module_that_is_imported_after_torch(project):
    settings = f"import os\n{SWITCH}"
    project.check(
        {"main.py": "import torch\nimport prepare\n", "prepare.py": f"{settings}  # ACC803\n"}, target=["mps"]
    )
    assert len(project.fix(target=["mps"])) == 1
    project.check({"main.py": "import prepare\nimport torch\n", "prepare.py": settings}, target=["mps"])


def test_the_switch_moves_with_its_comment(project):
    project.write(f"import os\nimport numpy\nimport torch\n\n# for eig\n{SWITCH}\n\nprint(1)\n")
    assert project.fix(unsafe_fixes=False, target=["mps"]) == []
    assert project.read() == f"import os\nimport numpy\n\n# for eig\n{SWITCH}\n\nimport torch\n\nprint(1)\n"


@pytest.mark.parametrize(
    ("declared", "count"),
    [
        ('dependencies = ["torch"]\noptional-dependencies.npu = ["torch==2.7.1"]', 0),
        ("""dependencies = ["torch<2.3; platform_machine == 'x86_64'", "torch; platform_machine != 'x86_64'"]""", 0),
        ('optional-dependencies.train = ["torch==2.7.1"]', 1),
    ],
)
def test_a_pin_for_some_installs_does_not_hold_the_others_back(project, declared, count):
    project.write({"example.py": EIG.format("eigh"), "pyproject.toml": f'[project]\nname = "roots"\n{declared}\n'})
    assert len(reported(project, target=["mps"])) == count


def test_what_stays_on_the_host_in_a_port(project):
    roots = "import torch\n\ndef roots(x: torch.Tensor):\n    return torch.linalg.eig(x)"
    project.check(
        {
            "kit/colours.py": "import torch\n\nMIX = torch.eye(3)\nMOVED = torch.eye(3).cuda()\n",
            "kit/datasets/scans.py": roots,
            "kit/solvers/scans.py": f"{roots}  # ACC801",
            "kit/work.py": """
            import torch
            from kit.colours import MIX, MOVED

            torch.linalg.eig(MIX)
            torch.linalg.eig(MOVED)  # ACC801

            class Scans(torch.utils.data.Dataset):
                def __getitem__(self, at):
                    return torch.linalg.eig(self.read(at))

            def collate_scans(batch):
                return torch.linalg.eig(batch[0])

            def ramp(low, high, **options):
                return torch.logspace(low, high, 4, **options)

            def ramp_on(low, high, device):
                return torch.logspace(low, high, 4, device=device)  # ACC801

            def scaled(factor):
                return torch.linalg.eig(torch.eye(3) * factor)

            def by_a_number(x):
                return torch.linalg.eig(torch.tensor(2).float() * x)  # ACC801
            """,
        },
        port=True,
        target=["mps"],
        select=["ACC801"],
    )


def test_a_method_of_what_was_found_to_be_no_tensor(project):
    code = """
        import torch
        def pick(x: torch.Tensor, at):
            if torch.is_tensor(x):
                return x.take(at)  # ACC801
            else:
                x.take(at)
                x = torch.as_tensor(x).cuda()
                return x.take(at)  # ACC801
        def pick_some(x: torch.Tensor, at):
            if not isinstance(x, torch.Tensor):
                return x.take(at)
            return x.take(at)  # ACC801
        """
    project.check({"kit/__init__.py": "", "kit/pick.py": code}, port=True, target=["mps"], select=["ACC801"])
