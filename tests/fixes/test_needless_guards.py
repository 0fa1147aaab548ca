"""A test that only brings a new tensor to another goes, as `.to()` needs none."""

import pytest
from rewrites import assert_rewrites

WIDENED = 'if x.device.type not in ("cpu", "meta"):'


@pytest.mark.parametrize("port", [False, True])
def test_it_goes(project, port):
    made = "a = torch.eye(n)[None]\nb = torch.zeros(n)\n"
    before = f"{made}if x.is_cuda:\n    a = a.cuda()\n    b = b.cuda()\nreturn a, b"
    assert_rewrites(
        before, f"{made}a = a.to(x.device)\nb = b.to(x.device)\nreturn a, b", "safe" if port else "unsafe", port=port
    )


@pytest.mark.parametrize(
    ("made", "rest"),
    [
        ("a = n\n", "\nreturn a"),  # it may be on a device, and would be taken to the host
        ("a = torch.eye(n)\n", "  # beside x\nreturn a"),
        ("a = torch.eye(n)\n", "\n    n += 1\nreturn a, n"),
    ],
)
def test_it_stays(project, made, rest):
    before, after = f"{made}if x.is_cuda:\n    a = a.cuda(){rest}", f"{made}{WIDENED}\n    a = a.to(x.device){rest}"
    assert_rewrites(before, after, "unsafe")
