"""What a test has shown of the argument of `.cuda()` is not asked again."""

import pytest
from rewrites import fixed, in_function


@pytest.mark.parametrize(
    ("code", "written"),
    [
        ("if d is None:\n    return x\nreturn x.cuda(d)", "x.to(d)"),
        ("return x if d is None else x.cuda(d)", "x.to(d)"),
        ("if not (d is None or n):\n    return x.cuda(d)", "x.to(d)"),
        ("if d is None and n:\n    return x\nreturn x.cuda(d)", "x.to(accel.device() if d is None else d)"),
        ("if d is not None:\n    d = x.other\n    return x.cuda(d)", "x.to(accel.device() if d is None else d)"),
        ("if d.at is None:\n    return x\nd.at = x.other\nreturn x.cuda(d.at)", "if d.at is None else d.at)"),
        ("if d < 0:\n    return x\nreturn x.cuda(d)", "x.to(accel.device(d))"),
        ("if d > -1:\n    return x.cuda(d)", "x.to(accel.device(d))"),
        ("return d.cuda(x.device.index)", "d.to(accel.device(x.device.index))"),
        ("if x.device.type == 'cuda':\n    d = d.cuda(x.device.index)\nreturn x + d", "d.to(x.device)"),
    ],
)
def test_the_destination(project, code, written):
    text, _ = fixed(in_function(code).replace("n: int", "n: int, d"))
    assert written in text
