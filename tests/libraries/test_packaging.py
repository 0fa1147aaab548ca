import pytest
import tomli

INDEX = "https://wheels.example/whl/cu126"
PROJECT = '[project]\nname = "demo"\ndependencies = ["torch"]\n'
UV_INDEX = f'[[tool.uv.index]]\nname = "cuda"\nurl = "{INDEX}"\n'
EXPLICIT = UV_INDEX + "explicit = true\n"
POETRY = f'[[tool.poetry.source]]\nname = "cuda"\nurl = "{INDEX}"\n[tool.poetry.dependencies]\n'
SERVICE = "services:\n  app:\n    build: .\n"


@pytest.mark.parametrize(
    ("name", "content", "is_reported"),
    [
        ("pyproject.toml", PROJECT + UV_INDEX, True),
        ("pyproject.toml", PROJECT + EXPLICIT, False),
        ("pyproject.toml", PROJECT + EXPLICIT + '[tool.uv.sources]\ntorch = {index = "cuda", extra = "gpu"}', False),
        ("pyproject.toml", PROJECT + "[tool.uv]\nenvironments = [\"sys_platform == 'linux'\"]\n" + UV_INDEX, False),
        ("pyproject.toml", POETRY + 'torch = {source = "cuda"}', True),
        ("pyproject.toml", POETRY + 'torch = {source = "cuda", platform = "linux"}', False),
        ("requirements.txt", f"--index-url {INDEX}\ntorch\n", True),
        ("requirements.txt", f"--extra-index-url {INDEX}\ntorch\n", False),
        ("requirements.txt", f"torch @ {INDEX}/torch-2.6.0-linux.whl\n", True),
        ("requirements-cuda.txt", f"--index-url {INDEX}\ntorch\n", False),
        ("environment.yml", "dependencies:\n- pytorch\n- pytorch-cuda=12.1\n", True),
        ("environment_win64.yaml", "dependencies:\n- pytorch\n- pytorch-cuda=12.1\n", False),
        ("environment.yml", "dependencies:\n- cupy\n- cudatoolkit\n", False),
    ],
)
def test_sources_of_torch(project, name, content, is_reported):
    assert [code for *_, code in project.write({name: content}).found(target=["mps"])] == ["ACC841"] * is_reported
    assert project.found() == project.found(target=["xpu"]) == []


@pytest.mark.parametrize(
    "source",
    [
        '[tool.uv.sources]\ntorch = { index = "cuda" }  # fast\n',
        "[tool.uv.sources.torch]\nindex = 'cuda'  # fast\n",
        '[tool.uv.sources]\ntorch.index = "cuda"\n',
    ],
)
def test_marker_is_added_to_a_source(project, source):
    project.write({"pyproject.toml": (PROJECT + EXPLICIT + source).replace("\n", "\r\n").encode()})
    assert project.fix(target=["mps"]) == []
    text = project.read("pyproject.toml")
    assert tomli.loads(text)["tool"]["uv"]["sources"] == {
        "torch": {"index": "cuda", "marker": "sys_platform != 'darwin'"}
    }
    assert text.count("\n") == text.count("\r\n")


@pytest.mark.parametrize(
    "line",
    [
        "runtime: nvidia",
        "gpus: all",
        "devices: ['/dev/nvidia0:/dev/nvidia0']",
        "deploy: {resources: {reservations: {devices: [{capabilities: [gpu]}]}}}",
        "<<: {runtime: nvidia}",
    ],
)
def test_compose(project, line):
    service = f"{SERVICE}    {line}\n"
    files = {"compose.yaml": service, "compose.gpu.yaml": service, "b/compose.yaml": service + "    profiles: [x]\n"}
    assert project.write(files).found(port=True) == [("compose.yaml", 4, "ACC842")]
    assert project.found() == []


def test_compose_file_of_the_target(project):
    project.write({"compose.yaml": SERVICE + "    runtime: nvidia\n", "compose.rocm.yaml": SERVICE})
    assert project.found(port=True, target=["rocm"]) == []
    assert project.found(port=True, target=["xpu"]) == [("compose.yaml", 4, "ACC842")]


def test_environment_for_macos_beside_it(project):
    project.write({"env.yml": "dependencies: [pytorch, cudatoolkit]\n", "train_cpu.yml": "seed: 1\n"})
    assert project.found(target=["mps"]) == [("env.yml", 1, "ACC841")]
    assert project.write({"env_macos.yml": "dependencies: [pytorch]\n"}).found(target=["mps"]) == []


@pytest.mark.parametrize(
    ("default", "is_reported"),
    [
        ("include: [parts/base.yml]", True),
        ("services:\n  web:\n    extends: {file: ./parts/base.yml, service: app}", True),
        ("services:\n  web:\n    extends: {file: parts/base.yml, service: other}", False),
        ("services:\n  web:\n    profiles: [x]\n    extends: {file: parts/base.yml, service: app}", False),
    ],
)
def test_compose_file_that_the_default_draws_on(project, default, is_reported):
    project.write({"compose.yaml": default, "parts/base.yml": SERVICE + "    runtime: nvidia\n"})
    assert project.found(port=True) == [("parts/base.yml", 4, "ACC842")] * is_reported


def test_services_that_are_no_mapping(project):
    assert project.write({"compose.yaml": "services: [{app: {runtime: nvidia}}]"}).found(port=True) == []
