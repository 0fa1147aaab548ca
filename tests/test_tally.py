"""The count after `--fix` agrees with that of the check before it."""

import re

import pytest
from commands import HAZARD, cli
from support import FIXTURES

from accel_lint.engine.fixing import Fixed
from accel_lint.engine.workspace import Workspace
from accel_lint.frontends.reports.tally import tally


def test_places_of_one_cause_count_once(project):
    project.write("import torch\n\ndef f(x):\n" + "    torch.cuda.synchronize()\n" * 3)
    assert "Found 1 finding." in cli().out
    assert "Fixed 1 finding in 1 file; 0 left." in cli("--fix", "--unsafe-fixes").out


@pytest.mark.parametrize("name", ["asserts_a_gpu", "checkpoint_on_device", "back_to_numpy", "config_class"])
def test_fixes_that_take_several_passes_or_settle_other_findings(project, name):
    project.write({"a.py": (FIXTURES / "programs" / f"{name}.py").read_bytes()})
    found = re.search(r"Found (\d+ findings?)\.", cli().out)[1]
    assert f"Would fix {found} in 1 file; 0 left." in cli("--diff", "--unsafe-fixes").err
    assert f"Fixed {found} in 1 file; 0 left." in cli("--fix", "--unsafe-fixes").out


def test_a_finding_with_places_left_is_not_counted_as_fixed(project):
    project.write({"a.py": (FIXTURES / "programs" / "timing_helper.py").read_bytes()})
    assert "Found 2 findings." in cli().out
    assert "Fixed 1 finding in 1 file; 1 left, 1 of them fixed in part." in cli("--fix").out


def test_what_a_baseline_hides_is_not_counted(project):
    project.write({"a.py": HAZARD})
    cli("--write-baseline=known.json")
    project.write({"b.py": HAZARD})
    assert "Fixed 1 finding in 1 file; 0 left." in cli("--fix", "--baseline=known.json").out


def test_a_finding_that_moves_with_its_file_is_not_new(project, toy_rules):
    project.write("moved_a\nmanual_b\n")
    assert "Fixed 1 finding in 1 file; 1 left.\n" in cli("--fix").out


def test_a_finding_that_comes_to_light_is_new_and_a_reworded_one_is_not(project, toy_rules):
    found = project.write("old_a\nmanual_b\n").lint()
    left = project.write("old_c\nmanual_d\n").lint()
    assert tally(found, Fixed(Workspace(), {}, applied=found[:1]), left) == (1, 0, 1)
