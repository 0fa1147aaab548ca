"""Which form of "the device" a fix writes, and where its imports go."""

import pytest
from machines import on_cpu, on_simulator
from support import clean

from accel_lint.project.roots import Roots

MOVES = "def move(x):\n    return x.cuda()\n"
PACKAGED = {"pyproject.toml": '[project]\nname = "lib"\n', "lib/__init__.py": ""}


def modules(project):
    return sorted(path.relative_to(project.root).as_posix() for path in project.root.rglob("accel.py"))


@pytest.mark.parametrize(
    ("body", "written"),
    [
        ("return x * torch.ones(x.size(0)).cuda()", "torch.ones(x.size(0), device=x.device)"),
        ('mask = torch.ones(3, device="cuda")\n        return x + mask', "torch.ones(3, device=x.device)"),
        ("return torch.cat([x, torch.zeros(1, 3).cuda()])", "torch.zeros(1, 3, device=x.device)"),
        ("return self.weight @ torch.eye(3).cuda()", "torch.eye(3, device=self.weight.device)"),
    ],
)
def test_the_device_of_the_other_operand_comes_first(project, body, written):
    source = clean(
        """
        import torch


        class Net(torch.nn.Module):
            def __init__(self):
                super().__init__()
                self.weight = torch.nn.Parameter(torch.ones(3, 3))

            def forward(self, x):
                BODY
        """
    ).replace("BODY", body)
    assert project.write({**PACKAGED, "lib/net.py": source}).fix() == []
    assert written in project.read("lib/net.py")
    assert modules(project) == []


def test_a_number_or_a_later_name_is_no_device_at_hand(project):
    source = "import torch\n\n\ndef f(k, load):\n    a = torch.ones(3).cuda()\n    b = load()\n    k * a + b\n"
    project.write({**PACKAGED, "lib/a.py": source}).fix()
    assert "torch.ones(3, device=accel.device())" in project.read("lib/a.py")


def test_the_project_s_own_layer_is_found_by_what_it_does(project):
    layer = """
        import torch


        def best():
            return torch.accelerator.current_accelerator(check_available=True) or torch.device("cpu")
        """
    user = "from lib.hardware import best\n\n\n" + MOVES + "\n\ndef other():\n    return best()\n"
    project.write({**PACKAGED, "lib/hardware.py": layer, "lib/a.py": user}).fix()
    assert "x.to(best())" in project.read("lib/a.py")
    assert modules(project) == []


def test_a_script_gets_one_variable(project):
    script = 'import torch\n\na = torch.ones(2).cuda()\nat = torch.device("cuda:0")\nprint(a.to(at).sum().item())\n'
    project.write({"run.py": script}).fix()
    assert project.read("run.py").count("current_accelerator") == 1
    assert modules(project) == []
    assert on_simulator(project.root / "run.py").output == "2.0\n"


def test_a_package_gets_one_module_with_what_is_called_however_many_scripts_surround_it(project):
    tools = {f"tools/{name}.py": "import lib\n\n\n" + MOVES for name in "abc"}
    project.write({**PACKAGED, "lib/a.py": MOVES, "lib/deep/__init__.py": "", "lib/deep/b.py": MOVES, **tools}).fix()
    assert modules(project) == ["lib/accel.py"]
    assert project.read("lib/accel.py").count("def ") == 1
    assert all("x.to(accel.device())" in project.read(name) for name in ("lib/a.py", "lib/deep/b.py", *tools))


def test_a_later_run_adds_to_the_module_and_keeps_what_was_edited(project):
    project.write({**PACKAGED, "lib/a.py": MOVES}).fix()
    edited = project.read("lib/accel.py") + "\n\ndef ours():\n    pass\n"
    amp = "import torch\n\n\ndef f():\n    return torch.cuda.amp.autocast()\n"
    assert project.write({"lib/accel.py": edited, "lib/b.py": amp}).fix() == []
    assert project.read("lib/accel.py").startswith(edited)
    assert "def accelerator_type(" in project.read("lib/accel.py")


def test_a_project_on_old_torch_is_fixed_with_no_flag(project):
    script = "import torch\n\nprint(torch.ones(2).cuda().sum().item())\ntorch.cuda.synchronize()\n"
    assert project.write({"requirements.txt": "torch>=2.1\n", "run.py": script}).fix() == []
    assert "torch.accelerator" not in project.read("run.py")
    assert on_simulator(project.root / "run.py").output == on_cpu(project.root / "run.py").output == "2.0\n"


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("import torch\n\nfrom lib.b import y\n", "import torch\n\nfrom lib import accel\nfrom lib.b import y\n"),
        ("import lib\nfrom lib.b import y\n", "import lib\nfrom lib import accel\nfrom lib.b import y\n"),
        (
            "from lib.b import y\n\nfrom .c import z\n",
            "from lib import accel\nfrom lib.b import y\n\nfrom .c import z\n",
        ),
        ("import os\n\n# Why.\nfrom .c import z\n", "import os\n\nfrom . import accel\n# Why.\nfrom .c import z\n"),
        ("from lib import b\n", "from lib import accel, b\n"),
    ],
)
def test_the_import_stands_in_order_and_in_the_file_s_style(project, before, after):
    project.write({**PACKAGED, "lib/b.py": "", "lib/c.py": "", "lib/a.py": f"{before}\n\n{MOVES}"}).fix()
    assert project.read("lib/a.py").partition("\n\ndef")[0] == after


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ('torch.device("cuda", n)', "accel.device(n)"),
        ('torch.device("cuda", torch.cuda.current_device())', "accel.current_device()"),
        ('torch.device(f"cuda:{torch.cuda.current_device()}")', "accel.current_device()"),
    ],
)
def test_a_device_with_an_index_is_one_call(project, before, after):
    project.write({**PACKAGED, "lib/a.py": f"import torch\n\n\ndef f(x, n):\n    return x.to({before})\n"}).fix()
    assert f"return x.to({after})" in project.read("lib/a.py")


@pytest.mark.parametrize("mark", ["PKG-INFO", "lab-1.0.dist-info/METADATA"])
def test_unpacked_release_is_one_project(project, mark):
    move = "import torch\n\n\ndef empty():\n    return torch.empty(1).cuda()\n"
    files = {"lab/__init__.py": "", "lab/a.py": move, "lab/loose/inner/__init__.py": "", "lab/loose/inner/b.py": move}
    project.write({f"release/{name}": text for name, text in {**files, mark: ""}.items()})
    assert Roots().of(str(project.root / "release/lab/loose/inner/b.py")) == str(project.root / "release")
