"""Equivalent guards give equal answers, and those who do not get to a place have a fate."""

import libcst as cst
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import model_of

from accel_lint.python.guards.reachability import Fate

ATOMS = [
    "torch.cuda.is_available()",
    "x.is_cuda",
    "torch.version.hip",
    "is_npu()",
    "torch.accelerator.is_available()",
    "hasattr(torch, 'accelerator')",
    "x.device.type == 'xpu'",
    "HAS_TRITON",
    "x",
]
formulas = st.recursive(
    st.sampled_from(ATOMS),
    lambda inner: st.one_of(
        st.builds("(not {})".format, inner),
        st.builds("({} and {})".format, inner, inner),
        st.builds("({} or {})".format, inner, inner),
    ),
    max_leaves=4,
)
LAWS = [
    ("{a} and {b}", "{b} and {a}"),
    ("{a} or {b}", "{b} or {a}"),
    ("({a} and {b}) and {c}", "{a} and ({b} and {c})"),
    ("({a} or {b}) or {c}", "{a} or ({b} or {c})"),
    ("{a} and ({b} or {c})", "({a} and {b}) or ({a} and {c})"),
    ("{a} or ({b} and {c})", "({a} or {b}) and ({a} or {c})"),
    ("{a} or ({a} and {b})", "{a}"),
    ("not ({a} and {b})", "(not {a}) or (not {b})"),
    ("not (not {a})", "{a}"),
]
SHAPES = [
    "if {a} and {b}:\n        work()",
    "if {a}:\n        if {b}:\n            work()",
    "if not ({a} and {b}):\n        return\n    work()",
    "if not {a}:\n        return\n    if not {b}:\n        pass\n    else:\n        work()",
    "{a} and {b} and work()",
]


def reach_of(tmp_path, body):
    model = model_of(tmp_path, f"import torch\ndef run(x):\n    {body}\n")
    return model.reach(next(each for each in model.select(cst.Name, "work") if each.value == "work"))


@settings(max_examples=40, derandomize=True, deadline=None)
@given(formulas, formulas, formulas)
def test_and_or_and_not_obey_their_laws(tmp_path_factory, a, b, c):
    folder = tmp_path_factory.getbasetemp() / "conditions"
    for sides in LAWS:
        for branch in ("if {}:\n        work()", "if {}:\n        pass\n    else:\n        work()"):
            one, other = (reach_of(folder, branch.format(each.format(a=a, b=b, c=c))) for each in sides)
            assert one == other, sides


@settings(max_examples=40, derandomize=True, deadline=None)
@given(formulas, formulas)
def test_nesting_and_early_exits_are_the_same_as_and(tmp_path_factory, a, b):
    first, *others = (reach_of(tmp_path_factory.getbasetemp() / "conditions", each.format(a=a, b=b)) for each in SHAPES)
    assert not first.machines or all(each == first for each in others)


@pytest.mark.parametrize(
    ("body", "fate"),
    [
        ("if GPU:\n        work()", Fate.SKIPPED),
        ("if not GPU:\n        return\n    work()", Fate.SKIPPED),
        ("if GPU:\n        work()\n    else:\n        slow()", Fate.SERVED),
        ("if not GPU:\n        return slow()\n    work()", Fate.SERVED),
        ("if GPU:\n        return work()\n    return slow()", Fate.SERVED),
        ("assert GPU\n    work()", Fate.REFUSED),
        ("if GPU:\n        work()\n    else:\n        raise RuntimeError", Fate.REFUSED),
    ],
)
def test_what_becomes_of_the_rest_and_by_which_test(tmp_path, body, fate):
    reached = reach_of(tmp_path, body.replace("GPU", "torch.cuda.is_available()"))
    assert reached.machines == {"nvidia", "rocm"}
    assert (reached.fates("xpu"), reached.fates("rocm")) == ({fate}, set())
    (turn,) = reached.turns
    assert (tmp_path / "example.py").read_text()[slice(*turn.test)].endswith("torch.cuda.is_available()")
