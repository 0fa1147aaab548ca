"""`.cuda()`, device strings, indexes, typed tensors and "nccl"."""

import pytest
from rewrites import assert_refuses, assert_rewrites, fixed, in_function
from support import clean

pytestmark = pytest.mark.usefixtures("project")
BACKEND = "torch.distributed.get_default_backend_for_device(accel.device())"


@pytest.mark.parametrize(
    ("before", "after", "safety"),
    [
        ("x.cuda()", "x.to(accel.device())", "safe"),
        ("x.cuda(), x.cuda(None)", "x.to(accel.device()), x.to(accel.device())", "safe"),
        ("x.cuda(n, True)", "x.to(accel.device(n), non_blocking=True)", "safe"),
        ("x.cuda(x.grad.device)", "x.to(x.grad.device)", "safe"),
        ("x.cuda(x.grad.get_device())", "x.to(x.grad.device)", "safe"),
        ("x.cuda(x.ids[0])", "x.to(accel.device() if x.ids[0] is None else x.ids[0])", "safe"),
        ("x.cuda(opt.device)", "x.to(accel.device() if opt.device is None else opt.device)", "safe"),
        ("f'{x.cuda(1)}'", "f'{x.to(accel.device(1))}'", "safe"),
        ('x.to("cuda:1"), x.to(f"cuda:{n}")', "x.to(accel.device(1)), x.to(accel.device(n))", "safe"),
        ('x.to("cuda:%s" % x.slot)', 'x.to(f"{accel.device().type}:{x.slot}")', "safe"),
        ('x.to("cuda:0" if n else "cpu")', 'x.to(accel.device(0) if n else "cpu")', "safe"),
        ('device = "cuda"\nx.to(device)', "device = accel.device().type\nx.to(device)", "safe"),
        ('Model(device="cuda:0")', "Model(device=str(accel.device(0)))", "unsafe"),
        ('torch.autocast("cuda")', "torch.autocast(accel.accelerator_type())", "unsafe"),
        ("x.to(1)", "x.to(accel.device(1))", "safe"),
        ("d = x.get_device()\ntorch.ones(1, device=d)", "d = x.device\ntorch.ones(1, device=d)", "safe"),
        (
            "d = torch.cuda.current_device()\nx.to(d), d + 1",
            "d = torch.accelerator.current_device_index()\nx.to(accel.device(d)), d + 1",
            "safe",
        ),
        ('torch.distributed.init_process_group("nccl")', f"torch.distributed.init_process_group({BACKEND})", "safe"),
    ],
)
def test_rewrites(before, after, safety):
    assert_rewrites(before, after, safety)


@pytest.mark.parametrize(
    ("arguments", "written"),
    [
        ("n, 2", "torch.empty(n, 2, {})"),
        ("x.shape", "torch.empty(x.shape, {})"),
        ("[n]", "torch.tensor([n], {})"),
        ("", "torch.empty(0, {})"),
        ("x", "torch.empty(0, {}).new(x)"),
    ],
)
def test_typed_constructor(arguments, written):
    after = written.format("dtype=torch.float16, device=accel.device()")
    assert_rewrites(f"torch.cuda.HalfTensor({arguments}), x.cuda()", f"{after}, x.to(accel.device())", "safe")


def test_variable_for_a_type_becomes_one_for_the_device():
    assert_rewrites(
        """
        Tensor = torch.cuda.FloatTensor if torch.cuda.is_available() else torch.FloatTensor
        return x.type(Tensor) + Tensor([1])
        """,
        """
        tensor_device = accel.device() if torch.accelerator.is_available() else "cpu"
        return x.to(tensor_device, torch.float32) + torch.tensor([1], dtype=torch.float32, device=tensor_device)
        """,
        "unsafe",
    )


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (
            'def f(x, device: str = "cuda"):\n    """Move."""\n    return x.to(device)\n',
            "from typing import Optional\n\n\n"
            'def f(x, device: Optional[str] = None):\n    """Move."""\n'
            "    if device is None:\n        device = accel.device().type\n    return x.to(device)\n",
        ),
        (
            'import dataclasses\n\n\n@dataclasses.dataclass\nclass C:\n    device: str = "cuda"\n',
            "import dataclasses\n\n\n@dataclasses.dataclass\nclass C:\n"
            "    device: str = dataclasses.field(default_factory=lambda: accel.device().type)\n",
        ),
        (
            in_function('x.add_argument("--device", default="cuda", choices=["cpu", "cuda"])'),
            in_function(
                'x.add_argument("--device", default=accel.device().type, choices=["cpu", accel.accelerator_type()])'
            ),
        ),
    ],
)
def test_defaults_are_worked_out_when_needed(before, after):
    assert fixed(before) == (after, "unsafe")


@pytest.mark.parametrize(
    ("body", "reason"),
    [
        ("x.cuda(*n)", "cannot be seen"),
        ("x.cuda(x.pick())", "may be None"),
        ('f"{x.cuda()=}"', "prints this code"),
        ("register(torch.cuda.FloatTensor)", "passed on"),
        ("T = torch.cuda.FloatTensor\nreturn T(1, 2), T", "passed on"),
        ("T = torch.cuda.HalfTensor if n else torch.FloatTensor\nT(1, 2)", "passed on"),
        ("x.model.type(torch.cuda.FloatTensor)", "integer buffers"),
        ("torch.set_default_tensor_type(torch.cuda.HalfTensor)", "default dtype"),
        ("torch.set_default_tensor_type(torch.cuda.FloatTensor)\ntorch.Tensor(2)", "does not follow"),
        ('torch.distributed.init_process_group("cpu:gloo,cuda:nccl")', "each device type"),
        ('def g(device="cuda"):\n    return x.to(device or "cpu")', "None already has a meaning"),
        ("@torch.jit.script\ndef g(y):\n    return y.cuda()", "TorchScript"),
    ],
)
def test_refusals(body, reason):
    assert_refuses(in_function(body), reason)


def test_a_project_s_own_cuda_method_is_not_bypassed(project):
    files = {
        "batch.py": "class Batch:\n    def cuda(self): ...\n",
        "use.py": "def f(batch):\n    return batch.cuda()\n",
    }
    [left] = project.write(files).fix()
    assert "method of its own" in left.no_fix_reason
    assert project.read("use.py") == files["use.py"]


def test_a_failure_that_is_caught_makes_the_fix_unsafe():
    work = "".join(f"    step{number}()\n" for number in range(7))
    body = "try:\n" + work + "    x.{}\nexcept RuntimeError:\n    pass"
    assert_rewrites(body.format("cuda(0)"), body.format("to(accel.device(0))"), "unsafe")


def test_names_of_the_user_are_not_captured(project):
    project.write(
        """
        import torch as th

        accel = 1


        def f(x, torch):
            return x.cuda(), torch.cuda()
        """
    ).fix()
    assert project.read() == clean(
        """
        import torch as th

        import accel as _accel

        accel = 1


        def f(x, torch):
            return x.to(_accel.device()), torch.to(_accel.device())
        """
    )


@pytest.mark.parametrize(
    "call",
    [
        "torch.Tensor.cuda(x)",
        "torch.Tensor.cuda(x, 0)",
        "torch.nn.Module.cuda(x)",
        "type(x).cuda(x)",
        "x.__class__.cuda(x)",
    ],
)
def test_the_object_of_a_move_on_its_class_is_not_taken_for_a_device(call):
    assert_refuses(in_function(call), "called on the class")


@pytest.mark.parametrize(
    "base", ["from other import base as Base", "from other import Base", "class Base(torch.nn.Module): ..."]
)
def test_nor_is_self(base):
    source = f"import torch\n{base}\nclass Net(Base):\n    def place(self):\n        Base.cuda(self)\n"
    assert_refuses(source, "called on the class")


def test_an_item_of_a_list_of_gpus_is_an_index():
    assert_rewrites("return x.cuda(x.cfg.gpu_ids[0])", "return x.to(accel.device(x.cfg.gpu_ids[0]))", "safe")


def test_the_count_of_enumerate_is_an_index(project):
    before = "return [each.cuda(i) for i, each in enumerate(x)]"
    assert_rewrites(before, "return [each.to(accel.device(i)) for i, each in enumerate(x)]", "safe")


def test_a_property_named_cuda_is_no_method(project):
    options = "class Options:\n    @property\n    def cuda(self):\n        return self.wanted\n"
    assert project.write({"options.py": options, "example.py": "def f(x):\n    return x.cuda()\n"}).fix(False) == []
