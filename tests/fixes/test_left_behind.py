"""Once fixes have let some data onto any accelerator, a test that keeps other data on the CPU is fixed or reported."""

import pytest

PICK = 'import torch\n\ndef read(x):\n    return x.to("cuda" if torch.cuda.is_available() else "cpu")\n'
PROBE = "torch.cuda.is_available()"
KINDS = "if device:\n    kind = torch.cuda.FloatTensor\nelse:\n    kind = torch.cuda.DoubleTensor"


def library(project, body, with_pick=True):
    code = "import torch\n\ndef load(net, device, force_cuda, use_cuda):\n"
    code += "".join(f"    {line}\n" for line in body.split("\n"))
    files = {"pyproject.toml": '[project]\nname = "lab"\n', "lab/__init__.py": "", "lab/model.py": code}
    return project.write(files | ({"lab/data.py": PICK} if with_pick else {}))


@pytest.mark.parametrize(
    "body",
    [
        f"if force_cuda and {PROBE}:\n    net.cuda()",
        f"if {PROBE}:\n    net.to(device)",
        f"return net.restore(device='cpu' if not {PROBE} else None)",
        "if use_cuda is not None and use_cuda == 'all':\n    net.cuda()",
    ],
)
def test_it_follows_the_data_of_another_file(project, body):
    assert library(project, body, with_pick=False).lint() == []
    assert library(project, body).fix() == []
    assert ".cuda" not in project.read("lab/model.py")


@pytest.mark.parametrize(
    "body",
    [
        "if use_cuda:\n    net.to(device)",
        f"if net.backend == 'flashinfer' and {PROBE}:\n    net.room = torch.empty(9, device=device)",
        "if not net.weight.is_cuda:\n    return net.slowly(device='cpu')\nreturn net.quickly(device=device)",
        f"if {PROBE}:\n    torch.backends.cudnn.benchmark = True",
        "if device.type == 'cuda':\n    net.to(device)\nelif device.type == 'xpu':\n    net.to(device).bfloat16()",
    ],
)
def test_what_keeps_nobodys_data_back_stays(project, body):
    before = library(project, body).read("lab/model.py")
    assert not [each for each in project.fix() if each.code == "ACC106"]
    assert project.read("lab/model.py") == before


def test_one_that_cannot_be_widened_is_reported(project):
    (left,) = library(project, f"if force_cuda and {PROBE}:\n    net.cuda()\n    net.fit(task_type='GPU')").fix()
    assert (left.code, left.location.row, "for CUDA only" in left.no_fix_reason) == ("ACC106", 4, True)


def test_a_mac_stays_on_the_cpu_where_a_flag_moves_doubles(project):
    body = "prior = torch.stack([torch.tensor(each, dtype=torch.float64) for each in net.scores])\n"
    assert library(project, f"{body}if {PROBE}:\n    prior = prior.cuda()", with_pick=False).fix() == []
    assert 'not in ("cpu", "mps")' in project.read("lab/model.py")


def test_an_option_that_only_its_name_ties_to_cuda_is_no_gate_in_a_port(project):
    assert library(project, f"if force_cuda and {PROBE}:\n    net.cuda()").fix(port=True) == []


def test_a_network_that_the_other_branch_runs_unmoved(project):
    project.write(
        f"""
        import torch

        device = "cuda" if {PROBE} else "cpu"
        net = torch.nn.Linear(2, 2)
        if device == "cuda":
            net = net.cuda()
            print(net(torch.ones(2).to(device)))
        else:
            print(net(torch.ones(2).to(device)))
        """
    )
    assert project.fix(port=True) == [] and '"cuda"' not in project.read()


@pytest.mark.parametrize(
    ("then", "stays"),
    [("", False), ("print(on_gpu)\n", True), ("os.environ['CUDA_VISIBLE_DEVICES'] = '1'\n", True)],
)
def test_a_flag_goes_with_its_last_use(project, then, stays):
    pick = "def where():\n    return torch.device('cuda' if on_gpu else 'cpu')\n\nprint(where(), os)\n"
    project.write(f"import os\n\nimport torch\n\non_gpu = {PROBE}\n{then}\n{pick}").fix(port=True)
    assert ("on_gpu" in project.read()) == stays


def test_an_import_goes_with_the_flag_that_used_it_and_a_public_flag_stays(project):
    code = f"import torch\n\n{{0}} = {PROBE}\n\n\ndef f(x):\n    return x.to('cuda' if {{0}} else 'cpu')\n"
    project.write({"lab/__init__.py": "", "lab/a.py": code.format("_GPU"), "lab/b.py": code.format("GPU")}).fix()
    assert project.read("lab/a.py") == "from lab import accel\n\n\ndef f(x):\n    return x.to(accel.device().type)\n"
    assert f"GPU = {PROBE}" in project.read("lab/b.py")


@pytest.mark.parametrize("port", [False, True])
@pytest.mark.parametrize(
    "use", ["x.to('cuda:0' if {} else 'cpu')", "x.to('cpu' if not {} else 'cuda')", "x.cuda() if {} else x"]
)
@pytest.mark.parametrize(
    ("head", "flag", "given"),
    [
        ("def load(x, use_gpu=False):", "use_gpu", PROBE),
        ("def load(x, options: Options):", "options.use_gpu", f"Options(use_gpu={PROBE})"),
    ],
)
def test_a_parameter_keeps_its_say_although_every_caller_passes_the_probe(project, head, flag, given, use, port):
    options = "from dataclasses import dataclass\n\n@dataclass\nclass Options:\n    use_gpu: bool = False\n"
    files = {"lab/__init__.py": "", "lab/load.py": f"{options}\n{head}\n    return {use.format(flag)}\n"}
    files["lab/api.py"] = f"import torch\nfrom lab.load import *\n\ndef go(x):\n    return load(x, {given})\n"
    project.write(files).fix(port=port)
    assert flag in project.read("lab/load.py").split("\n")[-2]


def test_an_opened_test_leads_to_no_plain_data_parallel(project):
    assert library(project, f"if {PROBE}:\n    return torch.nn.DataParallel(net.cuda())").fix() == []
    assert "accel.data_parallel(net.to(" in project.read("lab/model.py")


@pytest.mark.parametrize(
    ("before", "behind", "reason"),
    [
        (KINDS, "torch.set_default_tensor_type(kind)", "one of CUDA's tensor types"),
        ("import subprocess", "subprocess.check_output(['nvidia-smi'])", "`nvidia-smi`"),
    ],
)
def test_no_test_is_opened_in_front_of_what_would_raise(project, before, behind, reason):
    left = library(project, f"{before}\nif {PROBE}:\n    torch.cuda.synchronize()\n    {behind}").fix()
    assert f"if {PROBE}:" in project.read("lab/model.py")
    assert any(reason in (each.no_fix_reason or "") for each in left)


def test_a_flag_that_is_computed_from_a_count_goes_too(project):
    code = "import torch\n\nGPU = True if torch.cuda.device_count() > 0 else False\nx = torch.ones(1)\n"
    assert project.write(code + "print(x.to('cuda' if GPU else 'cpu'))\n").fix(port=True) == []
    assert "cuda" not in project.read()


def test_a_library_is_not_told_that_there_is_a_gpu(project):
    naming = "import torch\n\ndef kind():\n    if torch.cuda.is_available():\n        return 'gpu'\n    return 'cpu'\n"
    project.write({"pkg/__init__.py": "", "pkg/naming.py": naming, "pkg/work.py": "def f(x):\n    return x.cuda()\n"})
    assert project.fix() == []
    assert project.read("pkg/naming.py") == naming
