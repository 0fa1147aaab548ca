"""What the tables say of torch is so in the installed torch."""

import json

import pytest
from accel_lint.codemods.toolkit import shim
from machines import on_cpu, on_simulator

from accel_lint.core.targets import release
from accel_lint.facts.tables import table

CUDA = table("cuda_api")
EVALUATE = """
import json, sys, torch

def outcome(expression):
    try:
        return repr(eval(expression))
    except Exception as error:
        return f"raises {type(error).__name__}"

exec(sys.argv[1])
print(json.dumps({each: outcome(each) for each in sys.argv[2:]}))
"""


@pytest.fixture
def evaluate(project):
    project.write({"evaluate.py": EVALUATE, "accel.py": shim.template()})

    def outcomes(expressions, machine=on_cpu, setup=""):
        done = machine(project.root / "evaluate.py", setup, *expressions)
        assert done.error == "" and expressions
        return json.loads(done.output)

    return outcomes


@pytest.fixture
def installed(evaluate):
    [version] = evaluate(["torch.__version__.split('.')[:2]"]).values()
    return release(".".join(json.loads(version.replace("'", '"'))))


def raising(outcomes):
    return {expression for expression, outcome in outcomes.items() if outcome.startswith("raises")}


def test_accelerator_names_exist_from_their_release_on(evaluate, installed):
    since = {f"torch.accelerator.{name}": release(row["since"]) for name, row in table("accelerator_api").items()}
    assert raising(evaluate(list(since))) == {name for name in since if since[name] > installed}


def test_every_public_cuda_function_is_in_the_table(evaluate):
    [names] = evaluate(["' '.join(n for n in torch.cuda.__all__ if callable(getattr(torch.cuda, n)))"]).values()
    assert set(names.strip("'").split()) - set(CUDA) == set()


def test_portable_forms_exist(evaluate, installed):
    rows = (row for row in CUDA.values() if "portable" in row and release(row["since"]) <= installed)
    forms = [row["portable"].replace("get_device_module()", "cuda") for row in rows]
    assert raising(evaluate(forms)) == set()


def test_calls_that_surprise_on_the_cpu_do(evaluate):
    calls = [
        f"torch.accelerator.{name}()"
        for name, row in table("accelerator_api").items()
        if row.get("on_cpu") == "surprises"
    ]
    # A CUDA build has an allocator to ask, even with no GPU.
    is_cpu_build = evaluate(["torch.version.cuda"]) == {"torch.version.cuda": "None"}
    assert raising(evaluate(calls)) == (set(calls) if is_cpu_build else set())
    assert raising(evaluate(calls, on_simulator)) == set()


def test_idle_results_are_those_of_cuda_and_of_the_shim(evaluate):
    idle = {name: row["idle"] for name, row in CUDA.items() if "idle" in row and row.get("allocator")}
    spellings = table("apis")["shim"]["calls"]
    for spell in ("torch.cuda.{}".format, spellings.get):
        found = evaluate([f"{spell(name)}()" for name in idle], setup="import accel")
        assert {name: found[f"{spell(name)}()"].replace("OrderedDict()", "{}") for name in idle} == idle


def test_tensor_types_have_their_dtypes(evaluate):
    tests = [f"torch.{name}.dtype is torch.{row['dtype']}" for name, row in CUDA.items() if "dtype" in row]
    assert set(evaluate(tests).values()) == {"True"}


@pytest.mark.parametrize("machine", [on_cpu, on_simulator])
def test_the_shim_has_what_its_table_spells(evaluate, machine):
    spellings = dict(table("apis")["shim"])
    names = [*spellings.pop("calls").values(), *(each.format(index=1) for each in spellings.values())]
    assert raising(evaluate(names, machine, "import accel")) == set()


@pytest.mark.parametrize("pretended", ["(2, 3)", "(2, 6)", "accel._TORCH_VERSION"])
@pytest.mark.parametrize(("machine", "kind", "amp_kind"), [(on_cpu, "cpu", "cuda"), (on_simulator, "sim", "sim")])
def test_the_shim_finds_the_device_by_the_means_of_each_release(evaluate, pretended, machine, kind, amp_kind):
    setup = f"import accel; accel._TORCH_VERSION = {pretended}"
    found = evaluate(["accel.device().type", "accel.accelerator_type()", "accel.synchronize('cpu')"], machine, setup)
    assert list(found.values()) == [repr(kind), repr(amp_kind), "None"]
