"""The examples in the manual work as printed."""

import re

import pytest
from commands import HAZARD, reported
from support import REPOSITORY


def blocks(page, language):
    text = (REPOSITORY / "docs" / page).read_text(encoding="utf-8")
    return re.findall(rf"^```{language}\n(.*?)^```", text, re.MULTILINE | re.DOTALL)


@pytest.mark.parametrize("settings", blocks("settings.md", "toml") + blocks("switching.md", "toml"))
def test_settings_examples_report_a_cuda_call(project, settings):
    project.write({"pyproject.toml": settings, "a.py": HAZARD})
    assert reported() == [("a.py", 3, "ACC201")]


def test_suppression_and_api_examples(project):
    suppressed, api = blocks("usage.md", "python")
    assert project.write("import torch\n" + suppressed).found() == []
    exec(api, {})


def test_baseline_example(project):
    code = "class Trainer:\n    def step(self, x):\n        x = x.cuda()\n        x = x.cuda()\n"
    project.write({"model/train.py": code, "known.json": blocks("baselines.md", "json")[0]})
    assert (len(reported()), reported("--baseline=known.json")) == (2, [])


def test_plugin_example(project):
    entry = "[accel_lint.plugins]\nmine = mine\n"
    project.write({"mine-1.dist-info/METADATA": "Name: mine", "mine-1.dist-info/entry_points.txt": entry})
    project.write(
        {"mine.py": "".join(blocks("plugins.md", "python")), "a.py": "import mylib\nmylib.gpu.cuda_barrier()"}
    )
    assert project.run("--fix", "a.py").returncode == 0
    assert project.read("a.py") == "import mylib\nmylib.gpu.device_barrier()"
