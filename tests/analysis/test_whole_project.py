"""Guards and values are followed through the whole project, and fixes span the files that share a value."""

import libcst as cst
import pytest
from support import model_of

from accel_lint.engine import checker

LAUNCH = "import torch\n\ndef step0(x):\n    torch.cuda.ipc_collect(){label}\n"


def package(**files):
    return {"house/__init__.py": "", **{f"house/{name}.py": text for name, text in files.items()}}


@pytest.mark.parametrize(("test", "label"), [("x.is_cuda", ""), ("x.ndim", "  # ACC202")])
def test_a_guard_many_calls_away(project, test, label):
    files = {
        f"m{n}": f"from .m{n - 1} import step{n - 1}\n\ndef step{n}(x):\n    step{n - 1}(x)\n" for n in range(1, 9)
    }
    top = f"from .m8 import step8\n\ndef run(x):\n    if {test}:\n        step8(x)\n"
    project.check(package(m0=LAUNCH.format(label=label), top=top, **files))


@pytest.mark.parametrize(("test", "label"), [("x.is_cuda", ""), ("x.ndim", "  # ACC202")])
def test_the_last_of_many_callers(project, test, label):
    caller = "from .m0 import step0\n\ndef run(x):\n    if {}:\n        step0(x)\n"
    files = {f"user{n}": caller.format("x.is_cuda") for n in range(20)}
    project.check(package(m0=LAUNCH.format(label=label), zz=caller.format(test), **files))


@pytest.mark.parametrize(("test", "label"), [("x.is_cuda", ""), ("x.ndim", "  # ACC202")])
def test_a_method_that_another_file_calls(project, test, label):
    pool = f"import torch\n\nclass Pool:\n    def drain(self):\n        torch.cuda.ipc_collect(){label}\n"
    user = f"from .pool import Pool\n\nPOOL = Pool()\n\ndef run(x):\n    if {test}:\n        POOL.drain()\n"
    project.check(package(pool=pool, user=user))


def test_a_class_that_mixes_in_one_backend_is_not_that_backends_own(project):
    source = (
        "import torch\n\nclass Loop(Base, MlxMixin):\n    def run(self):\n        torch.cuda.ipc_collect()  # ACC202\n"
    )
    project.check(source)


@pytest.mark.parametrize(("given", "label"), [("x.is_cuda", ""), ("True", "  # ACC202")])
@pytest.mark.parametrize(
    ("library", "call"),
    [
        ("def run(fast):\n    if fast:\n        WORK", "run(GIVEN)"),
        (
            "@dataclass\nclass Plan:\n    fast: bool = False\n\ndef run(plan):\n    if plan.fast:\n        WORK",
            "run(Plan(fast=GIVEN))",
        ),
        (
            "class Plan:\n    def __init__(self, fast):\n        self.fast = fast\n\n"
            "    def run(self):\n        if self.fast:\n            WORK",
            "Plan(GIVEN).run()",
        ),
    ],
)
def test_a_flag_is_what_the_project_passes_for_it(project, library, call, given, label):
    library = "import torch\n" + library.replace("WORK", f"torch.cuda.ipc_collect(){label}\n")
    project.check(
        package(work=library, main=f"from .work import *\n\ndef main(x):\n    {call.replace('GIVEN', given)}\n")
    )


@pytest.mark.parametrize(
    ("source", "user"),
    [
        ('TARGET = "cuda"  # ACC102\n', "from source import TARGET\n\ndef put(x):\n    return x.to(TARGET)\n"),
        (
            'from user import put\n\ndef run(x):\n    put(x, "cuda")  # ACC102\n',
            "def put(x, to):\n    return x.to(to)\n",
        ),
        (
            'def where():\n    return "cuda"  # ACC102\n',
            "import source\n\ndef put(x):\n    return x.to(source.where())\n",
        ),
        (
            "import argparse\nfrom user import put\nparser = argparse.ArgumentParser()\n"
            'parser.add_argument("--on", default="cuda")  # ACC102\nput(None, parser.parse_args())\n',
            "def put(x, given):\n    return x.to(given.on)\n",
        ),
        (
            'from user import put\n\nclass Plan:\n    on: str = "cuda"  # ACC102\n\nput(None, Plan())\n',
            "def put(x, plan):\n    return x.to(plan.on)\n",
        ),
        ('KIND = "cuda"\n', "from source import KIND\n\ndef show():\n    print(KIND)\n"),
        ("GPU = 0\n", "from source import GPU\n\ndef put(x):\n    return x.to(GPU)  # ACC101\n"),
        (
            'import os\nfrom user import put\n\ndef run(x):\n    put(x, int(os.environ["LOCAL_RANK"]))  # ACC101\n',
            "def put(x, to):\n    return x.to(to)\n",
        ),
    ],
)
def test_devices_and_indexes_cross_files(project, source, user):
    project.check({"source.py": source, "user.py": user})


def test_what_may_be_none_and_what_leaves_for_another_library(project):
    project.write({"caller.py": "from example import put\nput(1, None)\nput(2, 3)\n"})
    model = model_of(project.root, "import torch, onnx\ndef put(a, b):\n    onnx.run(a)\n    torch.ones(b)\n")
    foreign, own = model.select(cst.Call, "run", "ones")
    assert [model.may_be_none(each.args[0].value) for each in (foreign, own)] == [False, True]
    assert [model.library_given(each) for each in (foreign, own)] == ["onnx", None]


FLAGGED = {
    "config.py": "import torch\n\nON_GPU = torch.cuda.is_available()\n",
    "data.py": "from config import ON_GPU\n\ndef load(x):\n    if ON_GPU:\n        x = x.cuda()\n    return x\n",
    "net.py": "from config import ON_GPU\n\ndef build(net):\n    if ON_GPU:\n        net.cuda()\n    return net\n",
}


def test_one_fix_changes_a_flag_and_every_file_that_tests_it(project):
    findings = project.write(FLAGGED).lint()
    assert len(findings) == 2
    for finding in findings:
        assert {edit.path or finding.path for edit in finding.fix.edits} == {
            str(project.root / each) for each in FLAGGED
        }
    assert project.fix() == []
    assert "ON_GPU = torch.accelerator.is_available()" in project.read("config.py")
    assert "cuda" not in project.read("data.py") + project.read("net.py")


@pytest.mark.parametrize(
    ("line", "settings"),
    [
        ("net.cuda(*net.where)", {}),
        ("net.cuda()  # accel-lint: ignore[ACC103]", {}),
        ("net.cuda()", {"exclude": ["net.py"]}),
    ],
)
def test_if_one_file_cannot_follow_none_is_changed(project, line, settings):
    project.write({**FLAGGED, "net.py": FLAGGED["net.py"].replace("net.cuda()", line)})
    before = project.snapshot()
    assert project.fix(**settings)
    assert project.snapshot() == before


def test_a_picked_device_takes_its_tests_in_other_files_along(project):
    config = 'import torch\n\nDEVICE = torch.device("cuda" if torch.cuda.is_available() else "cpu")\n'
    data = (
        'from config import DEVICE\n\ndef load(x):\n    if DEVICE.type == "cuda":\n        x = x.cuda()\n    return x\n'
    )
    (pick,) = project.write({"config.py": config, "data.py": data}).lint("config.py")
    assert str(project.root / "data.py") in {edit.path for edit in pick.fix.edits}


def test_a_guard_is_not_widened_over_what_only_cuda_can_do_in_another_file(project):
    main = "import torch\nfrom work import size\n\nif torch.cuda.is_available():\n    print(x.cuda() * size())\n"
    work = "import torch\n\ndef size():\n    return torch.cuda.get_device_capability()[0]\n"
    project.write({"main.py": main, "work.py": work}).fix()
    assert project.read("main.py") == main


def test_a_function_that_another_file_scripts_is_not_fixed(project):
    project.write(
        {"a.py": "def put(x):\n    return x.cuda()\n", "b.py": "import a, torch\nfast = torch.jit.script(a.put)\n"}
    )
    assert "TorchScript" in project.lint()[0].no_fix_reason


def test_a_caller_in_another_package_of_the_same_name_does_not_count(project):
    caller = "from house.m0 import step0\n\ndef run(x):\n    if {}:\n        step0(x)\n"
    guarded = package(m0=LAUNCH.format(label=""), top=caller.format("x.is_cuda"))
    bare = package(m0=LAUNCH.format(label="  # ACC202"), top=caller.format("x.ndim"))
    project.check(
        {f"{top}/{name}": text for top, files in (("a", guarded), ("b", bare)) for name, text in files.items()}
    )


def test_freeing_memory_before_every_file_changes_no_result(project, monkeypatch):
    top = "from .m0 import step0\n\ndef run(x):\n    if x.is_cuda:\n        step0(x)\n    return x.cuda()\n"
    files = package(m0=LAUNCH.format(label=""), top=top) | {"pyproject.toml": ""}
    project.write({f"{root}{name}": text for root in ("", "a/", "house/inner/", "z/") for name, text in files.items()})
    findings = project.lint()
    assert [each.code for each in findings] == ["ACC103"] * 4
    monkeypatch.setattr(checker, "_MOST_ROOM", -(2**40))
    monkeypatch.setattr(checker, "_LEAST_ROOM", -(2**40))
    assert project.lint() == findings
    assert project.fix() == []


@pytest.mark.parametrize("statement", ["from .m0 import step0", "if x.ndim > 1: from .m0 import step0"])
def test_an_import_is_found_among_examples_and_comments(project, statement):
    top = f"""
        def run(x):
            '''
            >>> from house.top import run
            '''
            {statement}
            # we import it late
            if x.is_cuda:
                step0(x)

        def other():
            '''
            >>> import house
            '''
    """
    project.check(package(m0=LAUNCH.format(label=""), top=top))
