"""The import of the device module resolves in every way that the project loaded the file before."""

import json
import subprocess
import sys

import pytest
from machines import on_cpu, on_simulator
from support import Sandbox

WORK = "import torch\n{}\n\ndef work(x):\n    return x.cuda()\n"
PLAIN, MAIN = WORK.format(""), '\n\nif __name__ == "__main__":\n    print(work)\n'
LATE = (
    'import sys\nimport torch\n\ndef work(x):\n    sys.path.insert(0, "src")\n    import kit.net\n    return x.cuda()\n'
)
WRAP = "import torch\n{}\n\ndef wrap(net):\n    return torch.nn.DataParallel(net.cuda())\n"
INIT_PATHS = """import os.path as osp, sys

def add_path(path):
    if path not in sys.path:
        sys.path.insert(0, path)

add_path(osp.join(osp.dirname(__file__), "lib"))
"""
LAYOUTS = {
    "a folder that a module beside the scripts puts on the path": (
        {
            "tools/_init_paths.py": INIT_PATHS,
            "tools/train.py": WRAP.format("import _init_paths\nfrom models.net import work") + MAIN,
            "tools/lib/models/net.py": WORK.format("from .parts import head"),
            "tools/lib/models/parts/head.py": PLAIN,
        },
        ["tools/train.py"],
    ),
    "a folder that scripts add, beside an extension": (
        {
            "demo.py": 'import sys\nsys.path.append("slam")\n' + WRAP.format("from tracker import work") + MAIN,
            "checks/run.py": 'import sys\nsys.path.append("slam")\n' + WRAP.format("import tracker"),
            "slam/tracker.py": WORK.format("import geom.ops"),
            "slam/geom/__init__.py": "",
            "slam/geom/ops.py": PLAIN,
            "slam/geom/unused.py": "from . import ops",
        },
        ["demo.py", "checks/run.py"],
    ),
    "a package under a plain folder": (
        {
            "main.py": "import kit.models.net, kit.utils.misc",
            "kit/models/__init__.py": "",
            "kit/models/net.py": WORK.format("from kit.utils import misc"),
            "kit/utils/__init__.py": "",
            "kit/utils/misc.py": PLAIN,
        },
        ["main.py"],
    ),
    "a plain folder beside packages": (
        {
            "main.py": "import kit.models.net, kit.tools.misc, kit.top",
            "kit/models/__init__.py": "",
            "kit/models/net.py": PLAIN,
            "kit/tools/misc.py": PLAIN,
            "kit/top.py": PLAIN,
        },
        ["main.py"],
    ),
    "a package with two names": (
        {
            "main.py": "import vendor.kit.net",
            "vendor/run.py": "import kit.net",
            "vendor/kit/__init__.py": "",
            "vendor/kit/net.py": PLAIN,
        },
        ["main.py", "vendor/run.py"],
    ),
    "a module with two names": (
        {"main.py": "import tools.misc", "tools/run.py": "import misc", "tools/misc.py": PLAIN},
        ["main.py", "tools/run.py"],
    ),
    "a folder whose bare name means another": (
        {"main.py": "import utils, kit.utils.misc", "utils.py": "", "kit/utils/misc.py": PLAIN},
        ["main.py"],
    ),
    "a program copied into a package": (
        {
            "main.py": "import kit.net, kit.faces.backbones.resnet",
            "kit/__init__.py": "",
            "kit/net.py": PLAIN,
            "kit/faces/train.py": WORK.format("import backbones.resnet, loader"),
            "kit/faces/loader.py": PLAIN,
            "kit/faces/backbones/__init__.py": "",
            "kit/faces/backbones/resnet.py": PLAIN,
        },
        ["main.py", "kit/faces/train.py"],
    ),
    "a module on a path that a script extends": (
        {
            "main.py": "import fit.src.solver",
            "fit/run.py": 'import sys\nsys.path.append("fit/src")\nimport solver',
            "fit/src/solver.py": PLAIN,
        },
        ["main.py", "fit/run.py"],
    ),
    "a script that reaches up": (
        {
            "main.py": "import kit.net",
            "kit/net.py": PLAIN,
            "tools/run.py": WORK.format('import sys\nsys.path.append(".")\nfrom kit import net') + MAIN,
        },
        ["main.py", "tools/run.py"],
    ),
    "a script that is also imported": (
        {"main.py": "import models.net, models.head", "models/net.py": PLAIN + MAIN, "models/head.py": PLAIN},
        ["main.py", "models/net.py"],
    ),
    "a script under a top __init__.py": (
        {
            "__init__.py": PLAIN,
            "main.py": WORK.format("from core.utils import N") + "\nprint(N)\n",
            "core/utils.py": "N = 1",
        },
        ["main.py"],
    ),
    "a program in a package that one of its modules is named after": (
        {
            "kit/__init__.py": "",
            "kit/train.py": WORK.format("import parts.loader\nfrom kit import work as other") + MAIN,
            "kit/kit.py": WORK.format("from parts import scale"),
            "kit/parts/__init__.py": "",
            "kit/parts/loader.py": WORK.format("from . import scale"),
            "kit/parts/scale.py": PLAIN,
        },
        ["kit/train.py"],
    ),
    "a program in a package that is imported too": (
        {
            "main.py": "import kit.parts.loader, kit.net",
            "kit/__init__.py": "",
            "kit/train.py": WORK.format("import parts.loader") + MAIN,
            "kit/net.py": PLAIN,
            "kit/parts/__init__.py": "",
            "kit/parts/loader.py": WORK.format("from . import scale"),
            "kit/parts/scale.py": PLAIN,
        },
        ["main.py", "kit/train.py"],
    ),
    "a program in a package, with relative imports further in": (
        {
            "kit/__init__.py": "",
            "kit/train.py": WORK.format("import parts.loader") + MAIN,
            "kit/parts/__init__.py": "",
            "kit/parts/loader.py": WORK.format("from . import scale"),
            "kit/parts/scale.py": PLAIN,
        },
        ["kit/train.py"],
    ),
    "a path that is extended in a function": (
        {"main.py": LATE + MAIN, "src/kit/__init__.py": "", "src/kit/net.py": PLAIN},
        ["main.py"],
    ),
    "a path that is extended among the imports": (
        {
            "main.py": WORK.format('import sys\nsys.path.insert(0, "src")\nfrom kit.net import work as other') + MAIN,
            "src/kit/__init__.py": "",
            "src/kit/net.py": PLAIN,
        },
        ["main.py"],
    ),
}


def runs(project, *arguments):
    """With an empty stand-in for torch: only the imports are on trial."""
    stand_in = project.root.parent / f"{project.root.name}-path"
    stand_in.mkdir(exist_ok=True)
    (stand_in / "torch.py").write_text(
        "from unittest.mock import Mock\n__version__ = '2.13'\ndevice = Tensor = Mock\naccelerator = Mock()"
    )
    command = [sys.executable, "-B", *arguments]
    return subprocess.run(command, cwd=project.root, env={"PYTHONPATH": str(stand_in)}, capture_output=True, text=True)


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("packaging", [{}, {"setup.py": ""}], ids=["program", "installed"])
@pytest.mark.parametrize("settings", [{}, {"port": True}, {"api": "shim"}], ids=["fix", "port", "shim"])
def test_every_script_still_starts(project, layout, packaging, settings):
    files, scripts = LAYOUTS[layout]
    project.write({**files, **packaging}).fix(**settings)
    assert [runs(project, each).stderr for each in scripts] == [""] * len(scripts)
    if "api" not in settings:
        assert [name for name in files if ".cuda()" in project.read(name)] == []


def test_an_installed_package_without_an_init_holds_the_one_module(project):
    project.write({**LAYOUTS["a plain folder beside packages"][0], "setup.py": ""}).fix()
    assert [path.relative_to(project.root).as_posix() for path in project.root.rglob("accel.py")] == ["kit/accel.py"]
    assert "from kit import accel" in project.read("kit/tools/misc.py")


@pytest.mark.parametrize("port", [False, True])
def test_no_module_beside_a_script_hides_the_projects(project, port):
    files = {
        "requirements.txt": "torch==2.5.1",
        "main.py": "import kit.net, kit.head",
        "kit/net.py": PLAIN,
        "kit/head.py": PLAIN,
        "tools/run.py": WORK.format("from kit import net") + MAIN,
        "tools/again.py": "import torch\nimport run\n\ntorch.nn.DataParallel(run.work(1).cuda())\n",
    }
    project.write(files).fix(port=port)
    assert [path.parent for path in project.root.rglob("accel.py")] == [project.root]
    assert "import accel" in project.read("tools/run.py")


def test_a_comment_extends_no_path(project):
    project.write({"main.py": "import fit.solver", "fit/solver.py": PLAIN, "run.py": "import solver  # on sys.path"})
    project.fix()
    assert "import accel" in project.read("fit/solver.py")


def test_a_checkout_that_is_named_as_its_package_is_not_taken_for_it(project):
    files = {
        "__init__.py": "",
        "kit/__init__.py": "",
        "kit/util.py": "",
        "kit/net.py": WORK.format("from kit import util"),
    }
    checkout = Sandbox(project.root / "kit").write({"pyproject.toml": "[tool.accel-lint]\n", **files})
    checkout.fix()
    assert ".cuda()" not in checkout.read("kit/net.py")
    assert runs(checkout, "-c", "import kit.net").stderr == ""


@pytest.mark.parametrize("package", [{}, {"demo/parts/__init__.py": ""}])
@pytest.mark.parametrize("importer", ["demo/app.py", "demo/parts/a.py"])
def test_no_module_for_the_parts_of_a_demo_hides_the_projects(project, package, importer):
    files = {
        "main.py": "import kit.net, kit.head, kit.tail",
        "kit/net.py": "import torch\n\ndef wrap(net):\n    return torch.nn.DataParallel(net)\n",
        "kit/head.py": PLAIN,
        "kit/tail.py": PLAIN,
        "demo/app.py": 'import sys\nsys.path.append(".")\nimport parts.a, parts.b\n',
        "demo/parts/a.py": PLAIN + "\nwrap = torch.nn.DataParallel(work)\n",
        "demo/parts/b.py": PLAIN,
    }
    files[importer] += "\nimport kit.net\n"
    project.write({**files, **package}).fix(port=True)
    assert (project.root / "accel.py").exists()
    assert not (project.root / "demo/accel.py").exists()


def test_an_example_that_is_loaded_before_its_library_is_on_the_path(project):
    files = {
        "setup.py": "",
        "kit/__init__.py": "",
        "kit/net.py": PLAIN,
        "examples/encoder.py": PLAIN,
        "examples/run.py": 'import sys\nimport encoder\nsys.path.insert(0, ".")\nimport kit\n',
    }
    assert project.write(files).fix() == []
    assert runs(project, "examples/run.py").stderr == ""


def test_a_file_that_puts_the_checkout_on_the_path_does_not_go_by_its_name(project):
    files = {
        "pyproject.toml": "",
        "__init__.py": "",
        "net.py": PLAIN,
        "tests/test_name.py": "def test_it():\n    import project\n",
        "tests/check.py": WORK.format('import sys\nsys.path.append(".")\nimport net'),
    }
    project.write(files).fix()
    assert runs(project, "tests/check.py").stderr == ""


@pytest.mark.parametrize(
    ("listed", "name"), [("scripts=['bin/run.py']", "bin/run.py"), ("py_modules=['run']", "run.py")]
)
def test_a_file_that_is_installed_alone_imports_nothing_new_beside_it(project, listed, name):
    beside = name.replace("run", "other")
    files = {"setup.py": f"from setuptools import setup\nsetup({listed})", name: PLAIN, beside: f"import run\n{PLAIN}"}
    assert project.write(files).fix() == []
    assert "import accel" not in project.read(name)


def test_no_module_beside_a_script_hides_the_one_that_a_file_below_it_uses(project):
    files = {
        "main.py": "import kit.net, kit.head, demo.parts.fit",
        "kit/net.py": PLAIN,
        "kit/head.py": PLAIN,
        "demo/parts/fit.py": WORK.format("from kit import net"),
        "demo/run.py": WORK.format("import parts.fit") + "\nwrap = torch.nn.DataParallel(work)\n",
    }
    project.write(files).fix(port=True)
    assert [path.parent for path in project.root.rglob("accel.py")] == [project.root]


def test_a_config_that_only_configs_import_gets_no_import(project):
    files = {
        "configs/common/train.py": 'train = dict(device="cuda")\n',
        "configs/a.py": "from .common.train import train",
    }
    (left,) = project.write(files).fix(port=True)
    assert "plain data" in left.no_fix_reason


def modules_in(project):
    return sorted(path.relative_to(project.root).as_posix() for path in project.root.rglob("*accel.py"))


@pytest.mark.parametrize("packaging", [{}, {"setup.py": ""}], ids=["program", "installed"])
@pytest.mark.parametrize(("layout", "folder"), [*zip(LAYOUTS, ["tools/lib", "slam"], strict=False)])
def test_a_folder_that_is_put_on_the_path_holds_the_one_module(project, layout, folder, packaging):
    files = LAYOUTS[layout][0]
    project.write({**files, **packaging}).fix(port=True)
    assert modules_in(project) == [f"{folder}/accel.py"]
    assert [name for name in files if "current_accelerator" in project.read(name)] == []


def test_a_second_module_on_one_path_has_another_name(project):
    files = {
        "main.py": WRAP.format('import sys\nsys.path.append("lib")\n\ndef late():\n    import net') + "late()\n",
        "lib/net.py": WORK.format("import head, tail"),
        "lib/head.py": PLAIN,
        "lib/tail.py": PLAIN,
        "lib/run.py": "import net",
    }
    project.write(files).fix(port=True)
    assert modules_in(project) == ["lib/accel.py", "main_accel.py"]
    assert "import main_accel as accel" in project.read("main.py")
    assert runs(project, "main.py").stderr == ""


def test_a_package_that_is_linked_from_elsewhere_imports_nothing_above_it(project):
    files = {"main.py": "import kit.net, tools.fit", "kit/__init__.py": "", "kit/net.py": PLAIN, "tools/fit.py": PLAIN}
    project.write({**files, "notes/run.py": "__import__('kit.net')"})
    (project.root / "notes/kit").symlink_to("../kit")
    project.fix(port=True)
    assert ".cuda()" not in project.read("kit/net.py")
    assert runs(project, "notes/run.py").stderr == ""


OLD_TORCH = {"README.md": "pip install torch==1.8"}


@pytest.mark.parametrize("package", [{}, {"kit/__init__.py": ""}], ids=["folder", "package"])
@pytest.mark.parametrize("head", ["", "from __future__ import division\n\n", "import math\n\n"])
def test_a_module_with_a_demo_puts_the_device_module_on_its_path(project, package, head):
    files = {
        "main.py": WORK.format("import kit.loss, kit.net") + MAIN,
        "kit/net.py": PLAIN,
        "kit/loss.py": head + PLAIN + MAIN,
        "kit/try_out.py": PLAIN + MAIN,
    }
    assert project.write({**OLD_TORCH, **files, **package}).fix(port=True) == []
    assert "import os\nimport sys\n\nimport torch\n\nsys.path.append(" in project.read("kit/loss.py")
    for way in (["main.py"], ["kit/loss.py"], ["-m", "kit.loss"], ["kit/try_out.py"]):
        assert runs(project, *way).stderr == ""
    assert "kit/accel.py" not in modules_in(project) or len(modules_in(project)) == 1


def test_a_module_of_a_nested_project_imports_the_device_module_relatively(project):
    files = {
        "main.py": "import vendor.build",
        "vendor/setup.py": "",
        "vendor/build.py": WORK.format("from .nets import small"),
        "vendor/nets/__init__.py": "",
        "vendor/nets/small.py": PLAIN,
    }
    assert project.write({**OLD_TORCH, **files}).fix(port=True) == []
    assert modules_in(project) == ["vendor/nets/accel.py"]
    assert runs(project, "main.py").stderr == ""


def test_a_file_that_is_copied_into_another_package_imports_nothing_new(project):
    (left,) = project.write({**OLD_TORCH, "patch/trainer.py": WORK.format("from .utils import log")}).fix(port=True)
    assert "cannot import" in left.no_fix_reason


def test_no_module_beside_a_notebook_hides_the_one_that_it_loads(project):
    cell = {"cell_type": "code", "metadata": {}, "outputs": [], "source": ["from kit import net"]}
    files = {
        "main.py": WORK.format("import kit.net") + MAIN,
        "kit/net.py": PLAIN,
        "show/app.py": PLAIN + MAIN,
        "show/tour.ipynb": json.dumps({"cells": [cell], "metadata": {}, "nbformat": 4, "nbformat_minor": 4}),
    }
    project.write({**OLD_TORCH, **files}).fix(port=True)
    assert modules_in(project) == ["accel.py", "show/show_accel.py"]


def test_a_script_adds_to_the_path_as_the_one_beside_it_does(project):
    adding = 'import os, sys\nsys.path.append(os.path.join(os.path.dirname(__file__), ".."))\nimport net'
    files = {"net.py": PLAIN, "head.py": PLAIN, "main.py": "import net, head"}
    files |= {"tools/fit.py": WORK.format(adding) + MAIN, "tools/show.py": PLAIN + MAIN}
    assert project.write({**OLD_TORCH, **files}).fix(port=True) == []
    assert modules_in(project) == ["accel.py"]
    assert runs(project, "tools/show.py").stderr == runs(project, "tools/fit.py").stderr == ""


def test_a_file_that_adds_to_the_path_keeps_its_header_and_its_own_imports(project):
    head = "# Ours.\n\n# On these terms.\nimport sys\n"
    files = {"main.py": "import kit.loss", "kit/loss.py": head + PLAIN + MAIN}
    assert project.write({**OLD_TORCH, **files}).fix(port=True) == []
    assert project.read("kit/loss.py").startswith(head.replace("import sys", "import os\nimport sys") + "import torch")


def test_a_script_that_imports_everything_late_uses_the_packages_module(project):
    late = 'if __name__ == "__main__":\n    import torch\n    from kit import net\n\n    torch.ones(1).cuda()\n'
    files = {"setup.py": "", "kit/__init__.py": "", "kit/net.py": PLAIN, "show.py": late}
    assert project.write({**OLD_TORCH, **files}).fix(port=True) == []
    assert modules_in(project) == ["kit/accel.py"]


def test_the_module_does_not_go_into_a_package_that_has_nothing_to_do_with_devices(project):
    script = "import torch\nfrom text import symbols\n\nprint(torch.ones(1).cuda())\n"
    project.write({"text/__init__.py": "symbols = []\n", "train.py": script, "test.py": script})
    assert project.fix(min_torch="2.0") == []
    assert [path.parent for path in project.root.rglob("accel.py")] == [project.root]


def test_a_stray_init_beside_setup_keeps_no_script_from_the_module(project):
    script = "from tools import log\n\ndef main(x):\n    log(x.cuda())\n\nif __name__ == '__main__':\n    main(0)\n"
    project.write({"__init__.py": "", "setup.py": "", "tools.py": "log = print\n", "train.py": script}).fix()
    assert "log(x.to(accel.device()))" in project.read("train.py")


def test_a_try_that_held_only_an_import_goes_and_its_comment_stays(project):
    head = (
        "import torch\n\ntry:\n    # from 1.6\n    from torch.cuda.amp import autocast\nexcept ImportError:\n    pass\n"
    )
    project.write(head + "\n\ndef run(f):\n    with autocast():\n        return f()\n").fix()
    assert ("try" in project.read(), "\n# from 1.6\n" in project.read()) == (False, True)


def test_a_subpackage_that_is_also_imported_by_its_bare_name(project):
    files = {
        **dict.fromkeys(("pkg/__init__.py", "pkg/clap/__init__.py", "pkg/clap/training/__init__.py"), ""),
        "pkg/core.py": "def f(x):\n    return x.cuda()\n",
        "pkg/clap/training/util.py": "ONE = 1\n",
        "pkg/clap/training/train.py": """
            import torch
            from .util import ONE

            def step():
                return torch.ones(ONE).cuda()
            """,
        "pkg/clap/main.py": "from training.train import step\n\nprint(step().device.type)\n",
    }
    assert project.write(files).fix() == []
    assert on_simulator(project.root / "pkg/clap/main.py")[:2] == ("sim\n", "")


def test_a_script_whose_package_has_a_module_of_its_name(project):
    files = {"kit/__init__.py": "from .kit import f\n", "kit/kit.py": "def f(x):\n    return x\n"}
    script = "import torch\nfrom kit import f\nprint(f(torch.ones(1).cuda()))\n"
    project.write({**files, "kit/demo.py": script, "requirements.txt": "torch>=1.8,<1.11\n"}).fix(port=True)
    subprocess.run([sys.executable, "kit/demo.py"], cwd=project.root, check=True)


@pytest.mark.parametrize(
    ("main", "util"),
    [
        ("main.py", "lib/util.py"),
        ("main.py", "lib/inner/util.py"),
        ("tools/main.py", "util.py"),
    ],
)
def test_a_project_that_nothing_marks_is_tied_together_by_its_imports(tmp_path, main, util):
    project, name = Sandbox(tmp_path / "download"), util.removesuffix(".py").replace("/", ".")
    script = f"import sys\nsys.path.append('.')\nimport torch\nfrom {name} import move\n\nmove(torch.ones(1))\n"
    project.write({main: script, util: "def move(x):\n    return x.cuda()\n"}).fix()
    assert len([*project.root.rglob("*accel.py")]) == 1
    subprocess.run([sys.executable, main], cwd=project.root, check=True)


def test_a_readme_marks_the_top_where_the_command_is_run(tmp_path):
    project = Sandbox(tmp_path / "download")
    files = {"README.md": "", "lib/util.py": "def move(x):\n    return x.cuda()\n"}
    project.write({**files, "tools/main.py": "import torch\nfrom lib.util import move\n\nmove(torch.ones(1))\n"})
    assert project.run("--fix").returncode == 0
    subprocess.run([sys.executable, "-m", "tools.main"], cwd=project.root, check=True)


@pytest.mark.parametrize(
    "marks",
    [
        {"requirements.txt": "torch==1.13.1\n", "tests/conftest.py": "import sys\nsys.path.insert(0, 'src')\n"},
        {"pyproject.toml": '[project]\nname = "demo"\ndependencies = ["torch>=2.1"]\n'},
    ],
)
def test_no_module_of_the_tests_hides_that_of_plain_sources(tmp_path, marks):
    project, step = Sandbox(tmp_path / "download"), "import torch\n\ndef step(x):\n    return x.cuda()\n"
    net, test = f"{step}\ndef free():\n    torch.cuda.empty_cache()\n", f"import net\n{step}\nnet.free()\n"
    project.write({**marks, "src/net.py": net, "tests/test_net.py": test}).fix()
    subprocess.run([sys.executable, "tests/test_net.py"], cwd=project.root, env={"PYTHONPATH": "src"}, check=True)


@pytest.mark.parametrize("package", [{}, {"vendor/kit/nets/__init__.py": ""}])
def test_a_copied_repository_that_is_also_run_from_within(project, package):
    files = {"app.py": "from vendor.kit.nets import net\n", "vendor/kit/demo.py": "from nets import net\n"}
    project.write({**files, **package, "vendor/kit/nets/net.py": PLAIN}).fix(port=True)
    assert ".cuda()" not in project.read("vendor/kit/nets/net.py")
    for script in files:
        subprocess.run([sys.executable, script], cwd=project.root, check=True)


def test_a_checkout_that_is_imported_by_its_own_name(tmp_path):
    project = Sandbox(tmp_path / "kit")
    files = {"train.py": WORK.format("from kit.nets import net"), "nets/net.py": PLAIN, "nets/head.py": PLAIN}
    project.write({**files, ".git/HEAD": "", "requirements.txt": "torch>=2.1\n"}).fix(port=True)
    assert ".cuda()" not in project.read("nets/net.py")
    subprocess.run([sys.executable, "-m", "kit.train"], cwd=tmp_path, check=True)


@pytest.mark.parametrize(
    "packaging",
    [
        {"pyproject.toml": '[project]\nname = "My-Kit"\n'},
        {"setup.py": 'from setuptools import setup\nsetup(name="my_kit")\n'},
    ],
)
def test_a_folder_without_an_init_that_has_the_name_of_the_distribution(project, packaging):
    project.write({**packaging, "my_kit/net.py": PLAIN}).fix()
    assert (project.root / "my_kit/accel.py").exists()
    subprocess.run([sys.executable, "-c", "import my_kit.net"], cwd=project.root, check=True)


def test_a_checkout_that_a_host_loads_as_a_package_and_that_has_a_script(tmp_path):
    project = Sandbox(tmp_path / "node")
    files = {"__init__.py": "from .src.net import work\n", "cli.py": f"from src.net import work{MAIN}"}
    project.write({**files, "src/__init__.py": "", "src/net.py": PLAIN, ".git/HEAD": ""}).fix()
    assert ".cuda()" not in project.read("src/net.py")
    subprocess.run([sys.executable, "cli.py"], cwd=project.root, check=True)
    subprocess.run([sys.executable, "-c", "import node"], cwd=tmp_path, check=True)


def test_a_module_that_nothing_imports_goes_by_the_name_of_a_folder_above(project):
    files = {"app.py": "import parts.common\n", "parts/common.py": PLAIN, "parts/quant/codes.py": PLAIN}
    project.write({**files, "requirements.txt": "torch==2.4.0\n"}).fix()
    assert modules_in(project) == ["accel.py"]


def test_the_module_is_not_imported_ahead_of_settings_for_a_late_torch(project):
    code = """
        import os

        os.environ["PYTORCH_CUDA_ALLOC_CONF"] = "backend:cudaMallocAsync"
        if os.environ.get("CHECK"):
            import torch as early

            print(early.cuda.is_available())
        import torch

        def work(x):
            return x.cuda()
    """
    project.write({"net.py": code, "main.py": "import net\n"}).fix()
    assert "import torch\nimport accel\n" in project.read("net.py")


def test_each_function_that_imports_torch_itself_gets_the_module(project):
    pick = 'def {}():\n    import torch\n    return torch.device("cuda" if torch.cuda.is_available() else "cpu")\n\n'
    other = "def has_torch():\n    import torch\n    return True\n\n"
    code = other + pick.format("one") + pick.format("two")
    project.write({"requirements.txt": "torch>=2.0\n", "kit/__init__.py": "", "kit/data.py": code}).fix()
    assert "cuda" not in project.read("kit/data.py") and project.read("kit/data.py").startswith(other)
    subprocess.run([sys.executable, "-c", "from kit.data import *; one(), two()"], cwd=project.root, check=True)


def test_a_folder_with_the_name_of_another_package_that_it_imports(project):
    files = {
        "kit/nets/json/__init__.py": "",
        "kit/nets/json/net.py": WORK.format("from json.decoder import JSONDecoder"),
    }
    project.write({**files, "run.py": "import kit.nets.json.net\n", "setup.py": ""}).fix(port=True)
    subprocess.run([sys.executable, "run.py"], cwd=project.root, check=True)


def test_a_plugin_that_puts_itself_on_the_path(tmp_path):
    project = Sandbox(tmp_path / "node")
    start = "import os, sys\nsys.path.insert(0, os.path.dirname(__file__))\nimport nets.atm\n"
    files = {"nets/atm/__init__.py": "from . import net\n", "nets/atm/net.py": WORK.format("from . import warp")}
    project.write({**files, "__init__.py": start, "nets/atm/warp.py": "", ".git/HEAD": ""}).fix()
    assert ".cuda()" not in project.read("nets/atm/net.py")
    subprocess.run([sys.executable, "-c", "import node"], cwd=tmp_path, check=True)


def test_a_module_that_nothing_loads_is_no_device_layer(project):
    layer = "import sys, torch\nif sys.platform:\n    import absent\n\ndef get_device():\n"
    layer += '    return torch.accelerator.current_accelerator(check_available=True) or torch.device("cpu")\n'
    project.write({"kit/__init__.py": "", "kit/devices.py": layer, "kit/net.py": PLAIN}).fix()
    subprocess.run([sys.executable, "-c", "import kit.net"], cwd=project.root, check=True)


def test_a_package_that_is_its_own_project_and_goes_by_another_name(project):
    files = {"kit/__init__.py": "", "kit/cute/__init__.py": "", "kit/cute/testing.py": PLAIN}
    files["kit/cute/pyproject.toml"] = '[tool.setuptools]\npackage-dir = {"flash.cute" = "."}\n'
    project.write({**files, "main.py": "import kit.cute.testing\n"}).fix(False)
    assert "from . import accel" in project.read("kit/cute/testing.py")
    assert on_simulator(project.root / "main.py")[:2] == ("", "")


def test_a_subpackage_that_its_package_imports_by_bare_name(project):
    files = {
        "main.py": "import lib\n\nprint(lib.load().device.type)\n",
        "lib/__init__.py": "import os, sys\n\nsys.path.append(os.path.dirname(__file__))\nfrom core import load\n",
        "lib/core/__init__.py": "from .loader import load\n",
        "lib/core/loader.py": "import torch\nfrom .sizes import N\n\ndef load():\n    return torch.ones(N).cuda()\n",
        "lib/core/sizes.py": "N = 2\n",
    }
    assert project.write(files).fix() == []
    assert on_cpu(project.root / "main.py")[:2] == ("cpu\n", "")


def test_a_module_that_nothing_imports_and_that_imports_its_neighbour(project):
    files = {
        "eval/run.py": "from mle.score import SCORE\n\nprint(SCORE)\n",
        "eval/mle/score.py": "SCORE = 1\n",
        "eval/mle/load.py": "from score import SCORE\n\ndef move(x):\n    return x.cuda()\n",
        "eval/other.py": "def move(x):\n    return x.cuda()\n",
    }
    assert project.write(files).fix(port=True) == []
    assert on_cpu(project.root / "eval/mle/load.py")[:2] == ("", "")


def test_a_layer_whose_import_the_file_only_tries(project):
    fallback = """
        import torch

        try:
            from .utils import get_device
        except ImportError:
            def get_device():
                return "cuda" if torch.cuda.is_available() else "cpu"
    """
    files = {
        "main.py": "from lib.detect import get_device\n\nprint(get_device())\n",
        "lib/__init__.py": "",
        "lib/detect.py": fallback,
        "lib/utils/__init__.py": "import not_installed\nfrom .device import get_device\n",
        "lib/utils/device.py": """
            import torch

            def get_device():
                return torch.device("cuda" if torch.cuda.is_available() else "cpu")
        """,
    }
    assert project.write(files).fix() == []
    assert on_cpu(project.root / "main.py")[:2] == ("cpu\n", "")


def test_a_module_that_is_loaded_by_a_computed_name_beside_the_namesake_of_a_package(project):
    files = {
        "main.py": "import importlib\n\nname = 'net'\nimportlib.import_module('models.' + name)\n",
        "models/numpy.py": "",
        "models/net.py": "import numpy\n\ndef move(x):\n    return x.cuda()\n",
    }
    assert project.write(files).fix(port=True) == []
    assert on_cpu(project.root / "main.py")[:2] == ("", "")


@pytest.mark.parametrize("imported", ["from data.load import move", "from data import load"])
def test_a_neighbour_that_is_named_like_an_installed_package(project, imported):
    files = {
        "main.py": f"{imported}\n",
        "data/numpy.py": "",
        "data/load.py": "import numpy\nimport data.more\n\ndef move(x):\n    return x.cuda()\n",
        "data/more.py": "def move(x):\n    return x.cuda()\n",
    }
    assert project.write(files).fix(port=True) == []
    assert on_cpu(project.root / "main.py")[:2] == ("", "")
