"""Changes that are made whole or not at all, and those that would harm a program which works."""

import pytest
from rewrites import assert_refuses, fixed, in_function

pytestmark = pytest.mark.usefixtures("project")
PICK = 'device = "cuda" if torch.cuda.is_available() else "cpu"\n'


@pytest.mark.parametrize(
    ("body", "reason"),
    [
        ("if torch.cuda.is_initialized():\n    torch.cuda.Event().record()", "cannot be widened"),
        ("stream = torch.cuda.Stream()\nx.run(stream.cuda_stream)\ntorch.cuda.synchronize()", "beside it"),
        ("if torch.cuda.is_initialized(\n):\n    torch.cuda.Event().record()", "`torch.cuda.is_initialized( )` cannot"),
        ('import vllm\nvllm.Transfer(dist_backend="nccl")', "handed to `vllm`"),
        (
            'backend = "nccl"\nassert backend in ("gloo", "nccl")\ntorch.distributed.init_process_group(backend)',
            "checked against a list",
        ),
        (
            "fast = False\nif x.is_cuda:\n    fast = True\n    torch.cuda.synchronize()\nx.to(n, non_blocking=fast)",
            "non_blocking",
        ),
        (
            "fast = torch.cuda.is_available()\nif fast:\n    x.copy_(x.y, non_blocking=fast)\n"
            "if fast:\n    torch.cuda.synchronize()",
            "non_blocking",
        ),
        (PICK + "import faster_whisper\nfaster_whisper.WhisperModel('tiny', device=device)", "faster_whisper"),
    ],
)
def test_refusals(body, reason):
    assert_refuses(in_function(body), reason)


def test_the_rest_of_a_widened_test_changes_with_it():
    body = (
        'if torch.cuda.is_available() and n < torch.cuda.device_count():\n    return x.to(f"cuda:{n}")\nreturn x.cpu()'
    )
    assert "cuda" not in fixed(in_function(body))[0]


def test_random_state_is_saved_and_restored_by_one_fix(project):
    save = "import torch\n\n\ndef save():\n    return torch.cuda.get_rng_state()\n"
    restore = "import torch\n\n\ndef restore(state):\n    torch.cuda.set_rng_state(state)\n"
    [finding] = project.write({"save.py": save, "restore.py": restore}).lint("save.py")
    assert any((edit.path or "").endswith("restore.py") for edit in finding.fix.edits)


def test_waits_and_half_precision_follow_the_device():
    body = PICK + 'x = x.to(device)\nif device == "cuda":\n    x = x.half()\n    torch.cuda.synchronize()'
    text, safety = fixed(in_function(body))
    assert ("cuda" in text, safety) == (False, "unsafe")


def test_doubles_keep_mps_on_the_cpu():
    text, _ = fixed(in_function(PICK + "return torch.ones(2, dtype=torch.float64, device=device)"))
    assert '"mps"' in text
    assert '"mps"' not in fixed(in_function(PICK + "return torch.ones(2, device=device)"))[0]


def test_a_name_that_a_test_mocks_stays(project):
    code = "import torch\n\n\ndef wait():\n    torch.cuda.synchronize()\n"
    test = (
        'from unittest.mock import patch\nimport lib\n@patch("torch.cuda.synchronize")\ndef test(_):\n    lib.wait()\n'
    )
    [left] = project.write({"lib.py": code, "tests/test_lib.py": test}).fix()
    assert "mocks `torch.cuda.synchronize`" in left.no_fix_reason
    assert project.read("lib.py") == code


def test_a_config_stays_plain_data(project):
    config = 'model = dict(depth=3)\nenv = dict(dist_backend="nccl", device="cuda")\n'
    left = project.write({"configs/base.py": config}).fix()
    assert project.read("configs/base.py") == config
    assert left and all(each.fix is None for each in left)


def test_no_probe_is_added_to_a_library_s_import(project):
    files = {"lib/__init__.py": "", "lib/a.py": 'import torch\n\nDEVICE = torch.device("cuda")\n'}
    project.write(files).fix()
    written = project.read("lib/a.py") + project.read("lib/accel.py")
    assert "accel.accelerator_type()" in written
    assert "available" not in written


def test_a_call_that_its_file_replaces_without_cuda():
    stand_in = "if not torch.cuda.is_available():\n    torch.cuda.synchronize = lambda: None\n"
    assert_refuses(in_function(stand_in + "torch.cuda.synchronize()"), "this file replaces `torch.cuda.synchronize`")


@pytest.mark.parametrize("home", ["tests/test_pipe.py", "tests/conftest.py"])
@pytest.mark.parametrize(("taken", "is_held"), [("pipeline", True), ("tmp_path", False)])
def test_a_mock_counts_for_what_a_fixture_makes(project, home, taken, is_held):
    fixture = "import pytest\nimport pipe\n\n@pytest.fixture\ndef pipeline():\n    return pipe.Pipe()\n"
    test = f'import mock\n\n@mock.patch("torch.cuda.synchronize")\ndef test_it(sync, {taken}):\n    {taken}()\n'
    files = {"pipe.py": "import torch\n\nclass Pipe:\n    def __call__(self):\n        torch.cuda.synchronize()\n"}
    files |= {"tests/test_pipe.py": test}
    project.write(files | {home: fixture + files.get(home, "")}).fix()
    assert ("torch.cuda.synchronize()" in project.read("pipe.py")) == is_held


_FORKS = "import torch\nfrom multiprocessing import Pool\n\ndef count(texts):\n    return Pool(2).map(len, texts)\n\n"


@pytest.mark.parametrize(
    ("body", "falls_back"),
    [
        ("return x.to(device)", True),
        ("count(x)\n    return x.to(device)", False),
        ("x.place = device\n    return x.to(device)", False),
    ],
)
def test_a_function_that_uses_its_device_at_once_may_ask_for_it(project, body, falls_back):
    left = project.write(f'{_FORKS}def embed(x, device="cuda:0"):\n    {body}\n').fix(port=True)
    assert ("str(accel.device(0))" in project.read()) == falls_back
    assert [each.code for each in left] == ([] if falls_back else ["ACC206"])


@pytest.mark.parametrize("value", ['"cuda"', '"cuda:1"', 'torch.device("cuda")'])
@pytest.mark.parametrize("torch", ["2.1", "2.13"])
def test_a_port_reports_a_device_that_could_not_fall_back_on_the_cpu(project, value, torch):
    files = {
        "lib/__init__.py": "",
        "lib/place.py": f"import torch\n\nDEVICE = {value}\n",
        "lib/run.py": "from .place import DEVICE\n\ndef run(x):\n    return x.to(DEVICE)\n",
    }
    (left,) = project.write(files).fix(port=True, min_torch=torch)
    assert (left.code, left.targets) == ("ACC206", ("cpu",))
    assert ("accel.built_for()" in project.read("lib/place.py")) == (torch == "2.1")  # autocast's type hides MPS there
    assert project.lint(port=True, min_torch=torch, target=["xpu"]) == []


def test_the_type_of_the_build_written_out_is_no_device_on_the_cpu(project):
    code = """
        import torch
        KIND = (torch.accelerator.current_accelerator() or torch.device("cuda")).type  # ACC206
        AMP = (torch.accelerator.current_accelerator() or torch.device("cuda")).type
        def settle(options, rank):
            kind = (torch.accelerator.current_accelerator() or torch.device("cuda")).type  # ACC206
            options["on"] = torch.device(kind, rank)
        def run(x, net):
            with torch.autocast(AMP):
                return net(x.to(f"{KIND}:0"), x.to(AMP) if torch.accelerator.is_available() else x)
        """
    project.check(code, port=True)


MODULE = """
    import torch

    class Net(torch.nn.Module):
        def __init__(self):
            {}

        def forward(self, x):
            {}
"""


@pytest.mark.parametrize(
    ("made", "run", "stays"),
    [
        ("pass", "return x.double().cumsum(0).float()", True),
        ("pass", "return torch.cumsum(x, 0, dtype=torch.float64)", True),
        ("self.register_buffer('t', torch.ones(2, dtype=torch.float64))", "return x", True),
        ("self.register_buffer('t', torch.eye(2).to_sparse())", "return x", True),
        ("self.register_buffer('t', torch.ones(2, dtype=torch.float64).float())", "return x", False),
        ("pass", "return x.cpu().double()", False),
        ("pass", "return x.double() if x.dtype == torch.float64 else x", False),
        ("self.fast = torch.backends.mps.is_available()", "return x.double()", False),
    ],
)
def test_a_mac_stays_on_the_cpu_if_one_of_the_projects_modules_cannot_follow(project, made, run, stays):
    loader = in_function(PICK + "torch.load(x, map_location=device).to(device)(n.cuda())")
    project.write({"lib/__init__.py": "", "lib/net.py": MODULE.format(made, run), "lib/load.py": loader})
    project.fix(min_torch="2.8")
    device = 'device_except("mps")' if stays else "device()"
    assert f"device = accel.{device}.type\n" in project.read("lib/load.py")
    assert "(n.to(device))" in project.read("lib/load.py")


@pytest.mark.parametrize("work", ["x.cuda()", "torch.cuda.get_rng_state()"])
@pytest.mark.parametrize(("caught", "is_held"), [("(AssertionError, RuntimeError)", True), ("Exception", False)])
def test_a_callers_fallback(project, work, caught, is_held):
    code = f"import torch\n\ndef place(x):\n    return {work}\n\ndef prepare(x):\n    return place(x)\n\n"
    code += f"try:\n    y = prepare(ONE)\nexcept {caught}:\n    y = ONE\n"
    project.write(code).fix(False)
    assert (project.read() == code) == is_held
