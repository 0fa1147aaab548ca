"""CUDA's tensor types and runtime classes where they are picked, given a device or tested for."""

import pytest
from machines import on_cpu, on_simulator
from rewrites import assert_refuses, fixed, in_function

BEAM = """
    import torch

    class Beam:
        def __init__(self, size: int, cuda):
            self.tt = torch.cuda if cuda else torch
            self.scores = self.tt.FloatTensor(size).zero_()

        def advance(self, step):
            return (step + self.scores).type(self.tt.LongTensor) + self.tt.LongTensor([1, 2])

    on_gpu = torch.cuda.is_available()
    step = torch.ones(2).cuda() if on_gpu else torch.ones(2)
    print(Beam(2, on_gpu).advance(step).tolist())
"""


def test_types_from_a_picked_module(project):
    assert project.write(BEAM).fix(port=True) == []
    assert on_cpu(project.root / "example.py")[:2] == ("[2, 3]\n", "")
    moved = on_simulator(project.root / "example.py")
    assert (moved.output, moved.error, moved.ops > 0) == ("[2, 3]\n", "", True)


@pytest.mark.parametrize("use", ["tt.manual_seed(0)", "x.append(tt)", "tt = x"])
def test_a_picked_module_that_is_used_for_more(project, use):
    code = f"tt = torch.cuda if n else torch\ny = tt.FloatTensor(2, 2)\n{use}"
    assert_refuses(in_function(code), "picked at run time")


def test_a_picked_module_that_another_file_reads(project):
    project.write({"beam.py": BEAM, "other.py": "def f(beam):\n    return beam.tt.ByteTensor(2)\n"}).fix(port=True)
    assert "self.tt = torch.cuda if cuda else torch" in project.read("beam.py")


@pytest.mark.parametrize(
    ("given", "written"),
    [
        ("2, 3, device=n", "torch.empty(2, 3, dtype=torch.int64, device=accel.device(n))"),
        ("[1], device=x.device", "torch.tensor([1], dtype=torch.int64, device=x.device)"),
        ("x, device=n", "torch.empty(0, dtype=torch.int64, device=accel.device(n)).new(x)"),
        ("2 * np.random.normal(0, 1, (n, n))", "torch.tensor(2 * np"),
        ("2 * np.argmax(x)", ".new(2 * np"),
        ("np.ones(2) @ np.ones(2)", ".new(np"),
    ],
)
def test_a_typed_constructor(project, given, written):
    text, _ = fixed("import numpy as np\n" + in_function(f"return torch.cuda.LongTensor({given})"))
    assert written in text


def test_a_typed_constructor_whose_device_may_be_none(project):
    assert_refuses(in_function("return torch.cuda.LongTensor(2, 3, device=x)"), "may be None")


@pytest.mark.parametrize(
    ("listed", "in_hook", "in_port"),
    [
        ("torch.cuda.LongTensor, torch.cuda.IntTensor", 1, 1),
        ("torch.LongTensor, torch.cuda.LongTensor", 0, 1),
        ("torch.Tensor, torch.cuda.LongTensor", 0, 0),
    ],
)
def test_tensor_types_that_are_tested_for(project, listed, in_hook, in_port):
    project.write(in_function(f"return isinstance(x, ({listed}))"))
    assert (len(project.found()), len(project.found(port=True))) == (in_hook, in_port)


def test_a_test_for_an_event_follows_its_constructor(project):
    code = """
        import torch

        def now():
            return torch.cuda.Event(enable_timing=True)

        def is_foreign(other):
            return isinstance(other, torch.cuda.Event)

        print(isinstance(now(), torch.cuda.Event))
    """
    project.write(code).fix()
    assert "isinstance(now(), torch.get_device_module(accelerator_type).Event)" in project.read()
    assert "isinstance(other, torch.cuda.Event)" in project.read()


def test_two_picked_modules_keep_apart(project):
    code = (
        "tt = torch.cuda if n else torch\nth = torch.cuda if x else torch\nreturn tt.IntTensor([1]), th.IntTensor([1])"
    )
    text, _ = fixed(in_function(code))
    assert ("device=tt_device" in text, "device=th_device" in text) == (True, True)


@pytest.mark.parametrize(
    "code",
    [
        "def f(n):\n    global tt\n    tt = torch.cuda if n else torch\n    return tt.IntTensor([1])",
        "class A:\n    __slots__ = ('tt',)\n    def f(self, n):\n        self.tt = torch.cuda if n else torch\n"
        "        return self.tt.IntTensor([1])",
    ],
)
def test_a_picked_module_whose_name_is_declared(project, code):
    assert_refuses(f"import torch\n\n{code}\n", "picked at run time")


def test_types_in_a_list_within_the_tuple(project):
    project.check(in_function("return isinstance(x, (int, *[torch.cuda.FloatTensor, torch.FloatTensor]))"))


def test_a_test_for_a_stream_asks_for_what_every_machine_has(project):
    code = "s = torch.cuda.Stream() if torch.cuda.is_available() else None\nreturn isinstance(s, torch.cuda.Stream)"
    assert "isinstance(s, torch.Stream)" in fixed(in_function(code))[0]
