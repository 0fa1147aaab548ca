"""Flags that come to prove CUDA by how they are set, with the slips that undo each."""

import pytest

HOLE = "torch.cuda.ipc_collect()"
OK = "torch.cuda.is_available()"
# Each with its test as a field. It guards if that is `OK`, and not if it is `other`.
FORMS = {
    "switched off": "def f(flag, other):\n    if not {}:\n        flag = False\n    if flag:\n        HOLE",
    "switched off in a constructor": (
        "class A:\n    def __init__(self, flag, other):\n        self.flag = flag\n"
        "        if self.flag and not {}:\n            self.flag = False\n"
        "    def f(self):\n        if self.flag:\n            HOLE"
    ),
    "narrowed field": (
        "class A:\n    flag: bool = True\n    def __post_init__(self, other):\n        self.flag = self.flag and {}\n"
        "def f(a: A):\n    if a.flag:\n        HOLE"
    ),
    "tag": 'def f(other):\n    impl = "fast" if {} else "plain"\n    if impl == "fast":\n        HOLE',
    "decorator": (
        "def only(fn):\n    def wrapper(other):\n        if {}:\n            return fn()\n    return wrapper\n"
        "@only\ndef f():\n    HOLE"
    ),
}


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize(("test", "label"), [(OK, ""), ("other", "  # ACC202")])
def test_a_flag_guards_by_what_it_is_set_from(project, form, test, label):
    project.check(f"import torch\n{FORMS[form].format(test)}\n".replace("HOLE", HOLE + label))


@pytest.mark.parametrize(
    "code",
    [
        f"def f(flag):\n    if flag:\n        HOLE\n    if not {OK}:\n        flag = False",
        f"def f(flag, other):\n    if other and not {OK}:\n        flag = False\n    if flag:\n        HOLE",
        f"def f(on, other):\n    if other:\n        if not {OK}:\n            on = False\n    if on:\n        HOLE",
        f"def f(flag):\n    if not {OK}:\n        flag = False\n    flag = flag or input()\n    if flag:\n        HOLE",
        f"def major():\n    return 8 if {OK} else 0\nif major() is not None:\n    HOLE",
        "count = torch.cuda.device_count()\nif count is not None:\n    HOLE",
    ],
)
def test_a_slip_lets_others_in(project, code):
    found = project.write(f"import torch\n{code}\n".replace("HOLE", HOLE)).lint(select=["ACC202"])
    assert len(found) == 1


@pytest.mark.parametrize(("test", "label"), [(OK, ""), (f"not {OK}", "  # ACC202")])
def test_one_name_that_is_imported_from_either_of_two_modules(project, test, label):
    choice = f"import torch\nif {test}:\n    from fused import run\nelse:\n    from plain import run\nrun()\n"
    fused = f"import torch\ndef run():\n    {HOLE}{label}\n"
    project.check({"main.py": choice, "fused.py": fused, "plain.py": "def run():\n    pass\n"})


@pytest.mark.parametrize(("default", "found"), [("True", "  # ACC103"), ("False", "")])
@pytest.mark.parametrize("name", ["cuda", "use_cuda"])
def test_a_switch_that_is_on_by_default_is_nobodys_choice(project, name, default, found):
    project.check(f"def prepare(net, {name}={default}):\n    if {name}:\n        net.cuda(){found}\n")
