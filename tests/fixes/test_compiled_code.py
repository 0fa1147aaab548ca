"""Fixes in code that TorchScript or Dynamo reads."""

import pytest

STEP = 'import torch\n\ndef step(x):\n    return x + torch.arange(4, device="cuda")\n'
NET = "import torch\n\nclass Net(torch.nn.Module):\n    def forward(self, x):\n        return x.cuda()\n"
USERS = {
    "function": (STEP, "from lib import step\n\nfast = {compile}(step)"),
    "renamed": (STEP, "from lib import step as advance\n\nfast = {compile}(advance)"),
    "variable": (STEP, "import lib\n\ndef test_it():\n    op = lib.step\n    {compile}(op)"),
    "caller": (STEP, "from lib import step\n\n@{compile}\ndef twice(x):\n    return step(step(x))"),
    "callee": (STEP + "\ndef outer(x):\n    return step(x)\n", "from lib import outer\n\nfast = {compile}(outer)"),
    "instance": (NET, "from lib import Net\n\nnet = Net().eval()\nfast = {compile}(net)"),
    "submodule": (
        NET,
        "from lib import Net\n\nclass Big(torch.nn.Module):\n    def __init__(self):\n        self.net = Net()\n\n"
        "fast = {compile}(Big())",
    ),
}


def reasons(project, **settings):
    return [each.no_fix_reason for each in project.lint("lib.py", **settings)]


@pytest.mark.parametrize("user", ["main.py", "tests/test_lib.py"])
@pytest.mark.parametrize(("library", "code"), USERS.values(), ids=USERS)
def test_what_another_file_scripts_is_left(project, library, code, user):
    project.write({"lib.py": library, user: "import torch\n" + code.format(compile="torch.jit.script")})
    assert reasons(project) == ["TorchScript cannot compile the portable form"]


@pytest.mark.parametrize(("library", "code"), USERS.values(), ids=USERS)
def test_a_compiled_graph_gets_the_device_only_where_dynamo_traces_it(project, library, code):
    project.write({"lib.py": library, "main.py": "import torch\n" + code.format(compile="torch.compile")})
    assert reasons(project, min_torch="2.9") == ["it needs torch 2.10, and --min-torch is 2.9"]
    assert reasons(project, min_torch="2.10") == [None]


@pytest.mark.parametrize(
    "code",
    [
        "from lib import step\n\ndef step_(x):\n    return x\n\ntorch.jit.script(step_), torch.compile(step_), step",
        "def step(x):\n    return x\n\ntorch.jit.script(step), torch.compile(step)",
        "from lib import step\n\n@torch.jit.ignore\n@torch.compiler.disable\ndef run(x):\n    return step(x)",
    ],
)
def test_other_compiled_code_holds_nothing_back(project, code):
    project.write({"lib.py": STEP, "main.py": f"import torch\n{code}\n"})
    assert reasons(project, min_torch="2.7") == [None]
