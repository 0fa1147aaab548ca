"""Devices in tables, in device maps and as bare indexes."""

import json

import pytest
from commands import cli
from rewrites import assert_refuses, assert_rewrites, in_function

PROBE = "torch.cuda.is_available()"


@pytest.mark.parametrize(
    "entry",
    [
        "torch.cuda.get_rng_state(),  # ACC201",
        "x.cuda(),  # ACC103",
        'torch.ones(1, device="cuda"),  # ACC102',
        'torch.ones(4, device="cuda").view(2, 2),  # ACC102',
        "torch.cuda.synchronize,",
        "lambda: torch.cuda.get_rng_state(),",
        'torch.device("cuda"),',
        "torch.cuda.device_count(),",
    ],
)
def test_a_key_does_not_guard_what_is_worked_out_for_its_entry(project, entry):
    project.check(in_function(f'return {{\n    "cpu": None,\n    "cuda": {entry}\n}}'))


@pytest.mark.parametrize(
    "line",
    [
        'x.update({"device_map": {"": f"cuda:{n}"}})  # ACC102',
        'x["device_map"] = {"": "cuda"}  # ACC102',
        'return dict(device_map={"encoder": "cuda"})  # ACC102',
        'x["labels"] = {"": "cuda"}',
    ],
)
def test_a_device_map_in_a_record(project, line):
    project.check(in_function(line))


@pytest.mark.parametrize("index", ["0", "x.local_process_index"])
def test_an_index_or_the_cpu_is_one_finding(project, index):
    project.write(in_function(f'where = {index} if {PROBE} else "cpu"\nreturn x.to(where)'))
    assert [each["code"] for each in json.loads(cli("--output-format=json").out)] == ["ACC106"]


def test_an_index_or_the_cpu_needs_a_torch_on_which_that_is_any_accelerator(project):
    pick = f'return 0 if {PROBE} else "cpu"'
    assert_rewrites(pick, pick.replace(".cuda.", ".accelerator."), "unsafe")
    assert_refuses(in_function(pick), "needs torch 2.6", min_torch="2.1")


def test_a_number_that_is_set_with_the_device_is_no_index(project):
    code = f'if {PROBE}:  # ACC106\n    workers = 4\n    where = "cuda"\nelse:\n    workers = 0\n    where = "cpu"\n'
    project.check(in_function(f"{code}return x.to(where), workers"))
