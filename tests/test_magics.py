"""Magics and shell lines are reported like their plain forms, and fixes heed them."""

import pytest
from test_notebooks import fixed, found, notebook

from accel_lint import lint_source


@pytest.mark.parametrize(
    ("cell", "expected"),
    [
        ("%env CUDA_VISIBLE_DEVICES=1", ("ACC303", 1, 6)),
        ("%set_env CUDA_VISIBLE_DEVICES 1", ("ACC303", 1, 10)),
        ("cards = %env CUDA_VISIBLE_DEVICES", ("ACC303", 1, 14)),
        ("def pick():\n    %env CUDA_VISIBLE_DEVICES=1", ("ACC303", 2, 10)),
        ("cards = !nvidia-smi -L | wc -l", ("ACC304", 1, 10)),
        ("v = %sx cd /; /usr/bin/nvcc -V", ("ACC304", 1, 15)),
        ("%%bash\ncd csrc\nnvcc a.cu", ("ACC304", 3, 1)),
        ("!pip install flash-attn", ("ACC602", 1, 14)),
        ("%pip -q install -U numpy \\\n  'triton>=3'", ("ACC602", 2, 3)),
        ("pip install torch==2.9.0+cu126", ("ACC602", 1, 13)),
        ("!cd x && {sys.executable} -m pip install flash-attn", ("ACC602", 1, 42)),
        ("%%capture\n!uv pip install flash-attn", ("ACC602", 2, 17)),
        ("%%sh\n# it's needed\npip install flash-attn", ("ACC602", 3, 13)),
        ("%%timeit -n 3 x = load().cuda()\nx.sum()", ("ACC103", 1, 26)),
    ],
)
def test_reported(project, cell, expected):
    for cells in ([cell], ["import torch", cell, "def later():\n    pass"]):
        assert [(code, row, column) for code, _, row, column in found(*cells)] == [expected]


@pytest.mark.parametrize(
    "cells",
    [
        ["%env CUDA_VISIBLE_DEVICES"],
        ["%env CUDA_VISIBLE_DEVICES=1\n%env ZE_AFFINITY_MASK=1"],
        ["import os\nos.environ['CUDA_VISIBLE_DEVICES'] = '1'", "%env ZE_AFFINITY_MASK=1"],
        ["!nvidia-smi"],
        ["x = !echo nvidia-smi"],
        ["x = !nvidia-smi || true"],
        ["import shutil\nif shutil.which('nvidia-smi'):\n    x = !nvidia-smi"],
        ["%%bash\nnvidia-smi\necho done"],
        ["import torch\nif torch.cuda.is_available():\n    !pip install flash-attn"],
        ["!pip uninstall -y flash-attn", "!pip install -r nvidia-extras.txt", "# !pip install flash-attn"],
        ["!pip install \"triton; sys_platform == 'linux'\""],
        ["%%timeit -n 3 -qo\nx = 1", "%%prun -s cumulative\nx = 1"],
        ["!pip install flash-attn  # accel-lint: ignore[ACC602]", "x = 1"],
        ["# accel-lint: ignore[ACC303]\n%env CUDA_VISIBLE_DEVICES=1\nx = 1"],
        ["x = !nvidia-smi  # noqa: ACC304"],
        ["%%bash\n# accel-lint: ignore[ACC602]\npip install flash-attn"],
    ],
)
def test_not_reported(project, cells):
    assert found(*cells) == []


@pytest.mark.parametrize(
    "around",
    [
        "if torch.cuda.is_available():\n    {}",
        "if torch.cuda.is_available():\n    {}\nelse:\n    other()",
        "assert torch.version.hip\n{}\nx = 1",
        "if not torch.cuda.is_available():\n    raise SystemExit\n{}\nx = 1",
    ],
)
@pytest.mark.parametrize(
    "forms",
    [
        ("%env CUDA_VISIBLE_DEVICES=1", "os.environ['CUDA_VISIBLE_DEVICES'] = '1'"),
        ("cards = !nvidia-smi", "cards = os.popen('nvidia-smi')"),
    ],
)
def test_guards_count_as_for_the_plain_form(project, around, forms):
    notebooks = (notebook("import os, torch", around.format(form)) for form in forms)
    magic, plain = ([(each.code, each.targets) for each in lint_source(text, "a.ipynb")] for text in notebooks)
    assert magic == plain


def test_a_marker_is_quoted_for_the_shell(project):
    assert fixed("!pip install -q triton numpy", "%%bash\npip install 'triton>=3'", "!pip install triton>=3") == [
        "!pip install -q \"triton; sys_platform == 'linux'\" numpy",
        "%%bash\npip install \"triton>=3; sys_platform == 'linux'\"",
        "!pip install triton>=3",
    ]


def test_no_python_is_written_into_a_shell_cell(project):
    shell = "%%bash\n\npip install numpy\n"
    cells = fixed(shell, shell, "model = load().cuda()", shell)
    assert [cells[0], cells[1], cells[3]] == [shell] * 3
    assert cells[2].startswith("import torch\n")
    assert ".cuda()" not in cells[2]


def test_a_shell_cell_declares_the_torch(project):
    assert (
        "torch.accelerator"
        not in fixed("%%bash\npip install torch==2.4.1", "import torch\ntorch.cuda.synchronize()")[1]
    )


def test_a_set_up_statement_is_fixed_and_stays_on_the_first_line(project):
    cells = fixed("import torch", "%%timeit torch.cuda.synchronize()\nf()")
    assert cells[1] == "%%timeit torch.accelerator.synchronize()\nf()"
    assert fixed("%%timeit x = load().cuda()\nf(x)")[0].startswith("%%timeit x = ")


def test_no_fix_asks_for_a_device_before_the_visible_ones_are_chosen(project):
    free, choose = "import torch\ntorch.cuda.empty_cache()\nprint()", "%env CUDA_VISIBLE_DEVICES=1"
    assert "available" in fixed(choose, free)[1]
    assert "available" not in fixed(free, choose)[0]


def test_a_later_cell_sets_the_fallback_too_late_although_its_row_is_earlier(project):
    project.write({"a.ipynb": notebook("import os\n\nimport torch", "os.environ['PYTORCH_ENABLE_MPS_FALLBACK'] = '1'")})
    assert [each.name for each in project.lint(target=["mps"])] == ["fallback-set-too-late"]
