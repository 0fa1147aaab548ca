"""A test that only brings a new tensor to another goes, as `.to()` needs none."""

import pytest
from rewrites import assert_rewrites, fixed, in_function

WIDENED = 'if x.device.type not in ("cpu", "meta"):'


@pytest.mark.parametrize("port", [False, True])
def test_it_goes(project, port):
    made = "a = torch.eye(n)[None]\nb = torch.zeros(n)\n"
    before = f"{made}if x.is_cuda:\n    a = a.cuda()\n    b = b.cuda()\nreturn x * a + b"
    assert_rewrites(
        before,
        f"{made}a = a.to(x.device)\nb = b.to(x.device)\nreturn x * a + b",
        "safe" if port else "unsafe",
        port=port,
    )


@pytest.mark.parametrize(
    ("made", "rest"),
    [
        ("a = n\n", "\nreturn x + a"),  # it may be on a device, and would be taken to the host
        ("a = torch.eye(n)\n", "\nreturn a.sum().item()"),
        ("a = torch.eye(n)\n", "  # beside x\nreturn x + a"),
        ("a = torch.eye(n)\n", "\n    n += 1\nreturn x + a, n"),
    ],
)
def test_it_stays(project, made, rest):
    before, after = f"{made}if x.is_cuda:\n    a = a.cuda(){rest}", f"{made}{WIDENED}\n    a = a.to(x.device){rest}"
    assert_rewrites(before, after, "unsafe")


@pytest.mark.parametrize(
    "given",
    ["parser.parse_args()", "torch.nn.utils.rnn.pack_sequence([])", "Net()"],
)
def test_what_has_no_device_is_left_alone(project, given):
    code = "import torch\n\nclass Net:\n    @property\n    def is_cuda(self):\n        return False\n\n"
    code += "def f(x):\n    a = torch.eye(2)\n    if x.is_cuda:\n        a = a.cuda()\n    return a + 1\n\n"
    project.write(f"{code}f({given})\n").fix()
    assert "x.device" not in project.read()


@pytest.mark.parametrize(
    ("rest", "after"),
    [
        ("k = k.type(torch.cuda.FloatTensor)", WIDENED),
        ("k = flash_attn.run(k.cuda())", "if x.is_cuda:"),
    ],
)
def test_the_same_test_further_on(project, rest, after):
    code = (
        f"a = torch.eye(n)\nk = torch.eye(n)\nif x.is_cuda:\n    a = a.cuda()\nif x.is_cuda:\n    {rest}\nreturn a + k"
    )
    text, _ = fixed(in_function(f"import flash_attn\n{code}"))
    assert "a = a.to(x.device)" in text and after in text
