"""Where a test for CUDA picks the project's own way to move data, that way follows the device or holds it back."""

import pytest
from machines import on_simulator

PROBE = "torch.cuda.is_available()"
PICK = f'import torch\n\ndevice = "cuda" if {PROBE} else "cpu"\nx = torch.ones(2).to(device)\n'
WAYS = "def keep(t):\n    return t\n\ndef send(t):\n    return t.cuda()\n\n"
WAYS += "class Plain:\n    def __call__(self, t):\n        return t\n\n"
WAYS += "class Sending(Plain):\n    def __call__(self, t):\n        return t.cuda()\n"
USE = "\nprint((x + place(torch.ones(2))).device.type)\n"
TORCH = {"requirements.txt": "torch>=2.8\n"}
both_modes = pytest.mark.parametrize("port", [False, True])


@both_modes
@pytest.mark.parametrize(
    "choice",
    [
        f"import ways\nplace = ways.send if {PROBE} else ways.keep",
        f"from ways import Plain, Sending\nplace = (Sending if {PROBE} else Plain)()",
        f"from ways import Plain, Sending\nplace = Plain() if not {PROBE} else Sending()",
        f"if {PROBE}:\n    from ways import send as place\nelse:\n    from ways import keep as place",
        "def cuda(t, on):\n    return t.cuda() if on else t\nplace = lambda t: cuda(t, torch.cuda.device_count() > 0)",
    ],
)
def test_it_follows(project, choice, port):
    project.write({**TORCH, "ways.py": WAYS, "main.py": PICK + choice + USE}).fix(port=port)
    assert on_simulator(project.root / "main.py")[:2] == ("sim\n", "")


OWN = {
    **TORCH,
    "ways.py": WAYS.replace("Plain", "CPUBackend").replace("Sending", "CUDABackend"),
    "main.py": f"{PICK}import ways\nplace = ways.CUDABackend() if {PROBE} else ways.CPUBackend(){USE}",
}


def test_one_that_is_cudas_own_holds_the_device_back(project):
    left = project.write(OWN).fix()
    assert project.read("main.py") == OWN["main.py"]
    assert any("`CUDABackend` is picked by a test for CUDA" in each.no_fix_reason for each in left)


def test_a_port_reports_the_test_that_picks_it(project):
    assert "ACC702" in [each.code for each in project.write(OWN).fix(port=True)]


@both_modes
def test_a_fast_path_is_left_alone(project, port):
    ways = WAYS.replace("return t.cuda()", "import flash_attn\n    return flash_attn.run(t.cuda())", 1)
    choice = f"import ways\nplace = ways.send if {PROBE} else ways.keep\n"
    project.write({**TORCH, "ways.py": ways, "main.py": PICK + choice}).fix(port=port)
    assert choice in project.read("main.py") and '"cuda"' not in project.read("main.py")


def test_a_librarys_own_cuda_function_keeps_its_meaning(project):
    metadata = '[project]\nname = "lib"\nversion = "1"\n'
    project.check({"pyproject.toml": metadata, "lib/__init__.py": "def cuda(t):\n    return t.cuda()\n"})


CHOICE = f"{PICK}import ways\nplace = (ways.Sending if {PROBE} else ways.Plain)(){USE}"


def test_it_follows_where_its_move_is_fixed_first(project):
    project.write({"main.py": f"{PICK}{WAYS}place = (Sending if {PROBE} else Plain)(){USE}"})
    assert project.fix(port=True, min_torch="2.1") == []
    assert on_simulator(project.root / "main.py")[:2] == ("sim\n", "")


def test_it_is_part_of_the_devices_fix(project):
    ways = f"import torch\n{WAYS}    def __init__(self):\n        self.name = torch.cuda.get_device_name()\n"
    project.write({**TORCH, "ways.py": ways, "main.py": CHOICE}).run("--fix", "--unsafe-fixes", "main.py")
    assert on_simulator(project.root / "main.py")[:2] == ("sim\n", "")


@pytest.mark.parametrize(
    "more",
    [
        {"ways.py": f"{WAYS}\ndef is_sending(way):\n    return isinstance(way, Sending)\n"},
        {"pyproject.toml": '[tool.accel-lint]\nexclude = ["ways.py"]\n'},
    ],
)
def test_one_that_would_not_serve_others_holds_the_device_back(project, more):
    project.write({**TORCH, "ways.py": WAYS, "main.py": CHOICE, **more}).fix()
    assert project.read("main.py") == CHOICE
