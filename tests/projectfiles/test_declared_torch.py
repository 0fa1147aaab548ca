"""Reading the torch that a project declares, and raising it.

In a layout, a line `--- PATH` starts a file, and `«old→new»` is what raising to 2.7 changes.
"""

import json
import re
from itertools import groupby
from pathlib import Path

import pytest

from accel_lint.engine.checker import Checker
from accel_lint.engine.workspace import Workspace
from accel_lint.project.declared import declared_torch_of
from accel_lint.project.raising import raise_torch
from accel_lint.project.settings import Settings

CODE = "import torch\n\n\ndef wait():\n    torch.cuda.synchronize()\n"
PIP = "--- requirements.txt\n"
TOML = "--- pyproject.toml\n"
SETUP = "--- setup.py\nfrom setuptools import setup\n"
DOCKER = "--- Dockerfile\n"
README = "--- README.md\n"
CONDA = "--- environment.yml\nname: wren\ndependencies:\n"
OLD = "torch>=«2.4→2.7»"
LAYOUTS = [
    PIP + f"numpy  # not torch==1.0\n# torch==1.1\n  {OLD}  # why\ntorchmetrics==0.1\n",
    PIP + "Torch[opt-einsum] == «2.4.1+cu121→2.7.0» ; sys_platform == 'linux'\ntorch>=2.8; os_name == 'nt'",
    PIP + "torch \\\n  >=«2.4→2.7» \\\n  --config-settings a=b\n",
    PIP + "-c pins/a.txt\ntorch«→>=2.7»\n--- pins/a.txt\n-r ../requirements.txt\ntorch==«2.4.1→2.7.0»\n",
    PIP + "pytorch=«2.4.1=py3.11_cuda12.1_0→2.7.0»\npytorch-cuda=12.1\n",
    PIP + "torch«→>=2.7»\ntorchvision==«0.19.1→0.22.0»\n",
    PIP + f"{OLD}\ntorchvision>=0.19,<«0.20→0.23»\ntorchaudio==«2.4.1+cpu→2.7.0»\n",
    PIP + f"{OLD}\ntorchvision>=0.1\ntorchaudio\n--- dev-requirements.in\ntorch>=2.9\n",
    f"--- requirements/gpu/base.txt\n{OLD}\n--- docs/requirements.txt\ntorch==1.0\n",
    f"--- docker/requirements_cu118.txt\n{OLD}\n",
    PIP + f"torch==1.0\n--- vision/requirements.txt\n{OLD}\n--- vision/deep/train.py\n",
    PIP + f"{OLD}\n--- pkg/__init__.py\n--- pkg/requirements.txt\ntorch>=«2.5→2.7»\n--- pkg/train.py\n",
    PIP + f"{OLD}\n--- tools/pyproject.toml\n[tool.ruff]\n--- tools/train.py\n",
    TOML + f'[project]  # it\'s "ours"\ndependencies = [\n  \'é\', "{OLD}; os_name != \\"nt\\"",  # why\n]\n',
    TOML + '[project]\ndependencies = ["torch («>=2.4,<2.6→>=2.7»)"]\n[build-system]\nrequires = ["torch«→>=2.7»"]\n',
    TOML + f'[project]\ndependencies = ["{OLD}"]\noptional-dependencies."a.b" = ["torch>=«1.0→2.7»"]\n',
    TOML + f"[dependency-groups]\ntrain = [{{include-group = 'a'}}, '''{OLD}''']\n",
    TOML + f'[tool.uv]\nconstraint-dependencies = ["{OLD}"]\n[tool.uv.sources]\ntorch = {{index = "cpu"}}\n',
    TOML + f'[tool.hatch.envs.default]\nextra-dependencies = ["{OLD}"]\n',
    TOML + f'[tool.hatch.metadata.hooks.requirements_txt]\nfiles = ["a.txt"]\n--- a.txt\n{OLD}\n',
    TOML + f'[tool.setuptools.dynamic]\noptional-dependencies.a = {{file = "a.txt"}}\n--- a.txt\n{OLD}\n',
    TOML + '[tool.poetry.dependencies]\n"torch" = "^«2.4→2.7»"\ntorchvision = "^«0.19.1→0.22.0»"\n',
    TOML + '[tool.poetry.group.a.dependencies.torch]\nversion = "«~2.4 || ~2.5→~2.7»"\noptional = true\n',
    TOML + '[tool.poetry.dependencies]\ntorch = [{version = "«2.4.1→2.7.0»"}, {version = "«>=2.5 <3→>=2.7 <3»"}]\n',
    TOML + '[tool.pixi.feature.a.target.linux-64.dependencies]\npytorch-gpu = {version = "«2.4→2.7».*"}\n',
    '--- pixi.toml\n[pypi-dependencies]\ntorch = ">=«2.4→2.7», <3"\n',
    '--- Pipfile\n[packages]\ntorch = "«*→>=2.7»"\n[dev-packages]\ntorch = {version = "==«2.4.1→2.7.0»"}\n',
    CONDA + "  - python=3.9\n  - pip:\n    - torch==«2.4.1→2.7.0»\nchannels: [pytorch]\n",
    CONDA + "  - python>3.7\n  - conda-forge::pytorch=«2.4→2.7»\nchannels: [pytorch]\n",
    '--- pixi.toml\n[workspace]\nchannels = ["pytorch"]\n[pypi-dependencies]\ntorch = "==«2.4→2.7»"\n',
    f"--- setup.cfg\n[options]\ninstall_requires =\n    numpy\n\n# why\n    {OLD}\nzip_safe = no\n",
    f"--- setup.cfg\n[options.extras_require]\na = numpy; {OLD}; tqdm\n",
    f"--- setup.cfg\n[options]\ninstall_requires = file: a.txt, b.txt\n--- b.txt\n{OLD}\n",
    SETUP + f"setup(name='é', install_requires=['torch«→>=2.7»'], extras_require={{'torch': [r'{OLD}']}})\n",
    SETUP + f'setup(install_requires="""\n    numpy\n    {OLD}\n""".splitlines())\nprint("torch>=1.0 needed")\n',
    SETUP + f'ALL = ["{OLD}"]\nby = index(ALL)\nsetup(install_requires=[by[n] for n in ["torch"]] + pick("torch"))\n',
    SETUP + f'a = {{}}\na["install_requires"] = read(join("x", "a.txt"))\nsetup(**a)\n--- x/a.txt\n{OLD}\n',
    CONDA + "  - pytorch >= «2.4→2.7»  # why\n  - 'conda-forge::torchvision=«0.19.1=py311_cu121→0.22.0»'\n",
    CONDA + "  - pytorch «2.4.1 py3.11_0→2.7.0»\n  - pytorch-metric-learning=1.0\n",
    CONDA + f"  - pip:\n    - -r file:a.txt\n    - torchaudio==«2.4.1→2.7.0»\n--- a.txt\n{OLD}\n",
    "--- wren.yaml\ndependencies: [python=3.11, pytorch=«2.4→2.7»]\n",
    PIP + f'torch==1.0\n--- train.py\n# /// script\n# dependencies = [\n#   "{OLD}",\n# ]\n# ///\n',
]


def files_of(layout, side=1):
    parts = re.split(r"^--- (.*)\n", re.sub("«(.*?)→(.*?)»", rf"\{side}", layout), flags=re.MULTILINE)
    return dict(zip(parts[1::2], parts[2::2], strict=True))


def ask(project, name, question=declared_torch_of, *arguments):
    path = str(project.root / name)
    return question(Checker(Workspace()).project_of(path, Settings(folder=str(project.root))), path, *arguments)


def raised(project, name="train.py", to=(2, 7)):
    """Make the edits, and give the names of the files that are stuck."""
    edits, stuck = ask(project, name, raise_torch, to)
    for path, own in groupby(edits, lambda edit: edit.path):
        Path(path).write_bytes(Workspace().source(path).edited(list(own)))
    assert not ask(project, name, raise_torch, to).edits
    return [Path(path).name for path in stuck]


@pytest.mark.parametrize("saved", [str.encode, lambda text: text.replace("\n", "\r\n").encode("utf-8-sig")])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_read_and_raise(project, layout, saved):
    before, after = ({name: saved(text) for name, text in files_of(layout, side).items()} for side in (1, 2))
    script = next((name for name in before if name.endswith("train.py")), "train.py")
    declared = ask(project.write(before), script)
    assert declared.release == (2, 4)
    assert re.search(r"2\.4|0\.19", Path(declared.path).read_text(encoding="utf-8"))
    assert ask(project, script, raise_torch, (2, 4)) == ([], [])
    assert raised(project, script) == []
    assert {name: (project.root / name).read_bytes() for name in before} == after
    assert ask(project, script).release == (2, 7)


@pytest.mark.parametrize(
    ("before", "release", "after"),
    [
        (">=1.7.1", (1, 7), ">=2.7.0"),
        (">1.7", (1, 7), ">=2.7"),
        (">=2", (2, 0), ">=2.7"),
        ("==1.*", (1, 0), "==2.7.*"),
        (">=1.7.*", (1, 7), ">=2.7.*"),
        ("~=2.4.0", (2, 4), "~=2.7.0"),
        ("==2.1.0.dev20230901+cu121", (2, 1), "==2.7.0"),
        ("<2", (1, 13), ">=2.7"),
        (" <= 2.5", (2, 5), " >= 2.7"),
        ("<2.5.1", (2, 5), ">=2.7"),
        ("<3, !=1.12.0, >=1.9, !=2.8.0", (1, 9), "<3, >=2.7, !=2.8.0"),
        (">=1.9,<2.7", (1, 9), ">=2.7"),
        (">=1.9,<2.8", (1, 9), ">=2.7,<2.8"),
        (">=2.9", (2, 9), ">=2.9"),
        ("<3", None, "<3"),
        ("", None, ""),
    ],
)
def test_ranges(project, before, release, after):
    declared = ask(project.write({"requirements.txt": f"torch{before}\n"}), "train.py")
    assert (declared and declared.release) == release
    assert (raised(project), project.read("requirements.txt")) == ([], f"torch{after}\n")


@pytest.mark.parametrize("line", ["{} {} -f https://wheels.example/stable.html", "pip install {} {}"])
def test_a_command_pasted_into_requirements(project, line):
    project.write({"requirements.txt": line.format("torch==1.7.1", "torchvision==0.8.2")})
    assert ask(project, "train.py").release == (1, 7)
    assert raised(project) == []
    assert project.read("requirements.txt") == line.format("torch==2.7.0", "torchvision==0.22.0")


@pytest.mark.parametrize(("minor", "vision"), [(13, "0.28.0"), (14, "0.29.0"), (16, "0.29.1")])
def test_companions_stop_at_their_last_release(project, minor, vision):
    raised(project.write({"reqs.txt": "torch==1.7.0\ntorchvision==0.8.1\ntorchaudio==0.7.0"}), to=(2, minor))
    assert project.read("reqs.txt") == f"torch==2.{minor}.0\ntorchvision=={vision}\ntorchaudio==2.11.0"


@pytest.mark.parametrize(
    "layout",
    [
        PIP + "torch==2.4.1 \\\n    --hash=sha256:00\n",
        PIP + "torch @ https://wheels.example/torch-2.4.1%2Bcpu-cp311-cp311-linux_x86_64.whl\n",
        PIP + "https://wheels.example/cu121/torch-2.4.1-cp311-cp311-linux_x86_64.whl ; os_name == 'posix'\n",
        TOML + '[tool.poetry.dependencies]\ntorch = {url = "https://wheels.example/torch-2.4.1-cp311-none-any.whl"}\n',
        SETUP + 'OLDEST = "2.4"\nsetup(install_requires=[f"torch>={OLDEST}"])\n',
        SETUP + 'setup(install_requires=["torch>={}".format("2.4.1")])\n',
        SETUP + 'setup(install_requires=["torch" ">=2.4"])\n',
        "--- PKG-INFO\nName: wren\nRequires-Dist: torch (>=2.4)\n\nRequires-Dist: torch>=1.0\n",
        "--- wren-1.dist-info/METADATA\nRequires-Dist: torch>=2.4; extra == 'a'\n",
        '--- uv.lock\n[[package]]\nname = "torch"\nversion = "2.4.1"\n',
        '--- Pipfile.lock\n{"default": {"torch": {"hashes": [], "version": "==2.4.1"}}}\n',
        "--- pixi.lock\n- conda: https://conda.example/linux-64/pytorch-2.4.1-cpu_0.conda\n",
        CONDA + "  - pytorch::pytorch=2.4.1\n  - torchvision=0.19.1\n",
        CONDA + "  - pytorch>=2.4\nchannels:\n  - conda-forge\n  - pytorch\n",
        CONDA + "  - pytorch=2.4\nchannels: [https://conda.example/pytorch/]\n",
        CONDA + "  - python=3.8.5=h7579374_1\n  - pip:\n    - torch==2.4.1\n    - torchvision==0.19.1\n",
        '--- pixi.toml\n[workspace]\nchannels = [{channel = "pytorch"}]\n[dependencies]\npytorch = "2.4.*"\n',
        TOML + '[tool.pixi.dependencies]\npytorch = {version = "2.4.*", channel = "pytorch"}\n',
        TOML + '[project]\noptional-dependencies.intel_mac = ["torch<2.5"]\n',
        DOCKER + "# FROM pytorch/pytorch:1.1.0\nFROM pytorch/pytorch:2.4.1-cuda12.1-cudnn9-devel AS base\n",
        DOCKER + "FROM python:3.11\nRUN apt-get update && pip install -q numpy \\\n    'torch==2.4.1+cu121' -i a\n",
        "--- docker/files/cuda.Dockerfile\nARG BASE=nvcr.io/nvidia/pytorch:24.10-py3\n",
        '--- cog.yaml\nbuild:\n  python_packages:\n    - "torch==2.4.1 --extra-index-url=https://wheels.example"\n',
        '--- scripts/install_conda.sh\n# pip install torch==1.0\nRUN="conda install pytorch=2.4"\n',
        "--- .github/workflows/test.yml\njobs:\n  a:\n    steps:\n      - run: python -m pip install torch==2.4.0\n",
    ],
)
def test_what_cannot_be_edited(project, layout):
    before = project.write(files_of(layout)).snapshot()
    assert ask(project, "train.py").release == (2, 4)
    assert raised(project) == [path.name for path in before]
    assert project.snapshot() == before


def test_an_environment_that_cannot_follow_a_port_is_not_raised_part_of_the_way(project):
    before = project.write(files_of(CONDA + "  - pytorch::pytorch=1.9\n")).snapshot()
    assert (raised(project, to=(1, 12)), project.snapshot()) == (["environment.yml"], before)


@pytest.mark.parametrize(
    "line",
    [
        "RUN pip install torch 'torch>=1.8' torchmetrics==0.1",
        "FROM pytorch/pytorch:latest",
        "FROM nvidia/pytorch:99.01",
    ],
)
def test_a_recipe_that_takes_the_newest_torch_says_nothing(project, line):
    assert ask(project.write(files_of(DOCKER + line)), "train.py") is None
    assert raised(project) == []


def test_a_recipe_is_named_but_does_not_lower_what_is_declared(project):
    project.write(files_of(PIP + "torch>=2.4\n" + DOCKER + "FROM pytorch/pytorch:1.13.1\n"))
    project.write({"demo/Dockerfile": "FROM pytorch/pytorch:1.1.0", "env.sh": "pip install torch==2.7.1"})
    assert ask(project, "train.py").release == (2, 4)
    assert raised(project) == ["Dockerfile"]


def test_a_lock_file_stays_behind(project):
    project.write(files_of(PIP + 'torch>=2.0\n--- poetry.lock\nname = "torch"\nversion = "2.4.1"\n'))
    assert raised(project) == raised(project) == ["poetry.lock"]
    assert ask(project, "train.py").release == (2, 7)


def test_a_file_outside_the_repository_neither_governs_nor_is_edited(project):
    assert ask(project.write({"../requirements.txt": "torch==2.4.1\n"}), "train.py") is None
    assert raised(project.write({"reqs.txt": "-r ../requirements.txt\n"})) == ["requirements.txt"]


@pytest.mark.parametrize(
    "command",
    [
        "!pip install -q numpy torch==«2.4.1+cu121→2.7.0» torchvision==«0.19.1→0.22.0» -f https://wheels.example",
        '%pip install "torch«>=2.4,<2.5→>=2.7»"',
        "!{sys.executable} -m pip install torch«→~=2.7» \\\n  torchaudio==«2.4.1→2.7.0»",
        "if 1:\n    !conda install -y pytorch=«2.4→2.7» -c conda-forge",
        "!conda install -c pytorch conda-forge::pytorch=«2.4→2.7»",
    ],
)
def test_notebook(project, command):
    def notebook(side):
        code = files_of(f"--- a\n# !pip install torch==1.0\n{command}", side)["a"].splitlines(keepends=True)
        return json.dumps({"nbformat": 4, "metadata": {}, "cells": [{"cell_type": "code", "source": code}]})

    assert ask(project.write({"a.ipynb": notebook(1)}), "a.ipynb").release == (2, 4)
    assert (raised(project, "a.ipynb"), project.read("a.ipynb")) == ([], notebook(2))


def test_a_notebook_that_installs_from_torchs_own_channel_stays(project):
    cells = [{"cell_type": "code", "source": ["!conda install pytorch=2.4 -c pytorch"]}]
    before = project.write({"a.ipynb": json.dumps({"nbformat": 4, "metadata": {}, "cells": cells})}).snapshot()
    assert (raised(project, "a.ipynb"), project.snapshot()) == (["a.ipynb"], before)


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be"])
@pytest.mark.parametrize("layout", [PIP + OLD + "\r\n", CONDA + "- pytorch=«2.4→2.7»\r\n"])
def test_utf_16_stays_utf_16(project, layout, encoding):
    ((name, before),) = files_of(layout).items()
    assert project.write({name: f"\ufeff{before}".encode(encoding)}).found() == raised(project) == []
    assert (project.root / name).read_bytes() == f"\ufeff{files_of(layout, 2)[name]}".encode(encoding)


@pytest.mark.parametrize(
    "name", ["pyproject.toml", "Pipfile", "env.yml", "setup.py", "setup.cfg", "reqs.txt", "cog.yaml"]
)
@pytest.mark.parametrize(
    "content",
    [
        b"\xff\xfe\x00",
        b"dependencies: [\xff",
        b"dependencies = " + b"[" * 5000,
        b"dependencies: {pip: 1}",
        b"build: {python_packages: [[torch], {a: b}",
        b"project = 1\npackages = [[1]]\ntool.poetry.dependencies.torch = [1, {version = 2}]",
        b'setup(install_requires=["a\\0.txt", "\\ud800.txt"])',
    ],
)
def test_bad_input_is_passed_over(project, name, content):
    assert ask(project.write({name: content, "requirements.txt": "torch>=2.4"}), "train.py").release == (2, 4)


def test_the_cache_notices_a_new_declaration(project):
    project.write({"tools/pyproject.toml": "", "tools/train.py": CODE})

    def fix_adds_module(files):
        """It does for a torch that has no `torch.accelerator`."""
        (finding,) = json.loads(project.write(files).run("--output-format=json").stdout)
        return bool(finding["fix"].get("creates"))

    assert not fix_adds_module({})
    assert fix_adds_module({"requirements/a.txt": "torch>=2.4"})
    assert not fix_adds_module({"tools/reqs.txt": "torch>=2.9"})


@pytest.mark.parametrize(
    "packages",
    ["  - pytorch::pytorch=1.9\n", "  - pytorch\nchannels: [pytorch]\n", "  - python=3.7\n  - pytorch=1.12\n"],
)
def test_a_port_writes_for_the_torch_that_an_environment_can_get(project, packages):
    files = files_of(CONDA + packages)
    code = "import torch\n\ndef run(x, n):\n    torch.cuda.set_device(n)\n    return x.cuda()\n"
    assert project.write({**files, "train.py": code}).fix(port=True) == []
    assert "accel.set_device(n)" in project.read("train.py")
    assert project.read("environment.yml") == files["environment.yml"]


def test_a_port_raises_no_further_than_the_environment_s_python_goes(project):
    code = "import torch\n\ndef free():\n    torch.cuda.empty_cache()\n"
    project.write({**files_of(CONDA + "  - python=3.9\n  - pytorch>=2.4\n"), "train.py": code})
    assert project.fix(port=True) == []
    assert ask(project, "train.py").release <= (2, 8)


@pytest.mark.parametrize(
    ("beside", "is_raised"),
    [
        ("torch-scatter==2.1.2+pt24cu121", False),
        ("xformers==0.0.28 ; os_name == 'posix'", False),
        ("nvidia-cudnn-cu12==9.1.0.70", False),
        ("xformers>=0.0.28\ntorch-scatter==2.1.2\nnvidia-ml-py==12.1", True),
    ],
)
def test_a_port_keeps_a_torch_that_another_pin_was_built_for(project, beside, is_raised):
    project.write({"requirements.txt": f"torch==2.4.1\n{beside}\n", "train.py": CODE}).fix(port=True)
    assert ("torch==2.4.1" not in project.read("requirements.txt")) is is_raised
    assert ("torch.accelerator" in project.read("train.py")) is is_raised


@pytest.mark.parametrize(
    ("listed", "release"),
    [
        ("torch==2.0.1\ntorchtext", (2, 0)),
        ("torch\ntorchtext==0.15.2", (2, 0)),
        ("triton==2.1.0", (2, 1)),
        ("torch>=1.1\nnumpy==1.17.1", (1, 1)),
        ("torch==1.10.0\ntyping_extensions==3.10.0.2", (1, 10)),
    ],
)
def test_a_port_writes_for_the_torch_that_other_requirements_go_with(project, listed, release):
    assert ask(project.write({"requirements.txt": listed, "train.py": CODE}), "train.py").release == release
    project.fix(port=True, ignore=["ACC602"])
    assert project.read("requirements.txt") == listed
    assert "accel.synchronize()" in project.read("train.py")


def test_shared_code_is_written_for_the_folders_that_import_it(project):
    files = {
        "kit/__init__.py": "",
        "kit/wait.py": CODE,
        "alone.py": CODE,
        "models.py": "from kit import wait",
        "detect/train.py": "import models",
        "detect/requirements.txt": "torch==2.1.2",
    }
    assert ask(project.write(files), "kit/wait.py").release == (2, 1)
    assert ask(project, "alone.py") is None
    assert project.fix(port=True) == []
    assert "accel.synchronize()" in project.read("kit/wait.py")


@pytest.mark.parametrize(("beside", "is_held"), [("numpy==1.17.1", True), ("numpy==1.26.4", False)])
def test_a_port_says_that_it_left_an_old_torch(project, beside, is_held):
    done = project.write({"requirements.txt": f"torch==1.9.0\n{beside}", "train.py": CODE}).run("--port", "--fix")
    assert ("Other backends need a newer torch." in done.stdout + done.stderr) is is_held


@pytest.mark.parametrize(
    ("layout", "is_raised"),
    [
        ('--- cog.yaml\nbuild:\n  python_packages: ["torch==1.10.0"]\n', False),
        ("--- scripts/wren.yml\nchannels: [pytorch]\ndependencies: [pytorch=1.10.2]\n", False),
        (PIP + "torch\n" + DOCKER + "FROM pytorch/pytorch:1.13.1\nRUN pip install -r requirements.txt\n", False),
        (PIP + "torch>=2.0\n" + DOCKER + "FROM pytorch/pytorch:2.0.1\nRUN pip install six  # -r a.txt\n", False),
        (PIP + "torch>=2.0\n" + DOCKER + "FROM pytorch/pytorch:2.0.1\nRUN pip install -r requirements.txt\n", True),
        (PIP + "torch>=2.0\n" + DOCKER + "FROM pytorch/pytorch:2.0.1\nRUN pip install '.[all]'\n", True),
        (README + "```\nconda create -n wren python=3.8\npip install torch\n```\n", False),
        (README + "* `conda install pytorch cudatoolkit=11.3 -c pytorch` installs it\n", False),
        ("--- docs/INSTALL.md\npip install torch==1.10.1\n", False),
        (PIP + "torch==1.4\n" + README + "conda create -n a python=3.7\npip install -r requirements.txt\n", False),
        (PIP + "torch==2.1\n" + README + "conda create -n a python=3.10\npip install -r requirements.txt\n", True),
        (PIP + "torch>=1.6\n" + DOCKER + "FROM python:3.8-slim\nRUN pip install -r requirements.txt\n", False),
        (PIP + "torch==2.1\n" + README + "`pip install torch==1.4`\n", True),
        (PIP + "torch==2.1\n" + README + "We had torch==2.1.\n<!--\npip install torch==2.1\n-->\n", True),
    ],
)
def test_a_port_still_runs_in_an_environment_that_it_cannot_raise(project, layout, is_raised):
    before = files_of(layout)
    assert project.write({**before, "train.py": CODE}).fix(port=True) == []
    written = "".join(path.read_text() for path in project.root.glob("*.py"))
    assert ("_TORCH_VERSION" not in written) == is_raised
    assert any(project.read(name) != text for name, text in before.items()) == is_raised


@pytest.mark.parametrize(
    ("line", "oldest"),
    [
        ("The code has been tested on PyTorch 1.6.", (1, 6)),
        ("- [PyTorch](https://torch.example/2.9) install = 1.4.0", (1, 4)),
        ("* `torch`: tested on v1.10.1+cu111", (1, 10)),
        ("| pytorch | >=2.1 |", (2, 1)),
        ("pip install torch --index-url https://wheels.example/whl/cu121", (2, 5)),
        ("pip install torch --extra-index-url https://wheels.example/whl/cu121", None),
        ("A PyTorch version of Wren 1.2, with pytorch-lightning 1.5 and torchvision 0.9", None),
        ("PyTorch with CUDA 10.1, PyTorch 1.99, `torch.add` 1.5 times <!-- torch 1.2 -->", None),
    ],
)
def test_a_guide_says_which_torch_it_was_written_for(project, line, oldest):
    found = ask(project.write({"README.md": line}), "train.py")
    assert (found and found.release) == oldest


def test_a_cap_says_less_than_a_guide(project):
    project.write({"requirements.txt": "numpy==1.15.2\ntorch", "README.md": "PyTorch 0.4.0"})
    assert ask(project, "train.py").release == (0, 4)


@pytest.mark.parametrize(("beside", "takes_weights_only"), [("numpy", True), ("nvidia::cudatoolkit=11.1", False)])
def test_the_torch_of_an_environment_is_one_that_its_toolkit_goes_with(project, beside, takes_weights_only):
    files = files_of(CONDA + f"  - python=3.8\n  - {beside}\n  - pytorch::pytorch\n")
    project.write({**files, "run.py": 'import torch\n\ntorch.load("net.pt").eval().cuda()\n'}).run("--port", "--fix")
    assert "cuda" not in project.read("run.py")
    assert ("weights_only" in project.read("run.py")) is takes_weights_only
