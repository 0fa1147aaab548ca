"""What the model says of NumPy's results is what NumPy gives."""

import inspect
import warnings
from contextlib import suppress

import libcst as cst
import pytest
from support import model_of

np = pytest.importorskip("numpy")

HEAD = "import numpy as np\nwide = np.eye(2) + 1\nnarrow = np.ones((2, 2), np.float32)\nrow = np.ones(2)\n"
ARGUMENTS = ("", "wide", "row", "wide, wide", "narrow, wide", "wide, narrow", "row, 1", "narrow, 0, row")
HOLDERS = {"np": np, "np.linalg": np.linalg, "np.fft": np.fft, "wide": np.ndarray, "narrow": np.ndarray}
WITH_EFFECTS = ("save", "load", "genfrom", "fromfile", "fromregex", "set", "test", "show", "info", "to", "dump")


def calls():
    for spelling, holder in HOLDERS.items():
        for name, member in inspect.getmembers(holder, callable):
            if not name.startswith(("_", *WITH_EFFECTS)) and not inspect.isclass(member):
                most = getattr(member, "nin", 1 if name == "fix" else 3)  # a further one would be `out`
                yield from (f"{spelling}.{name}({each})" for each in ARGUMENTS if each.count(",") < most)


def results():
    for code in calls():
        with suppress(Exception), warnings.catch_warnings():
            warnings.simplefilter("ignore")
            exec(f"{HEAD}result = {code}", names := {})
            if (result := names["result"]) is not None:
                parts = result if isinstance(result, tuple | list) else [result]
                yield code, all(np.asarray(each).dtype in (np.float64, np.complex128) for each in parts)


def test_no_result_is_wrongly_taken_for_float64(tmp_path):
    is_wide = dict(results())
    model = model_of(tmp_path, HEAD + "".join(f"{code}\n" for code in is_wide))
    lines = model.tree.descendants(model.tree.root, cst.Expr)
    said = {model.tree.code(each) for each in lines if model.tensor_of(each.value).dtype == "float64"}
    assert sorted(each for each in said if not is_wide[each]) == []
    assert len(said) > 0.8 * sum(is_wide.values())


def test_a_list_that_is_repeated_keeps_its_kind(tmp_path):
    model = model_of(tmp_path, f"{HEAD}np.array([0.0] * size)\nnp.array([0] * size)\n")
    lines = model.tree.in_order(model.tree.descendants(model.tree.root, cst.Expr))
    assert [model.tensor_of(each.value).dtype for each in lines] == ["float64", "int64"]
