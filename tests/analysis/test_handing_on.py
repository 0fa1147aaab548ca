"""A value is followed however it is handed to a function."""

import pytest

SINK = "def sink(where):\n    return torch.ones(2).to(where)\n"
HOLDER = "class Base:\n    def __init__(self, name, where):\n        self.w = torch.ones(2).to(where)\n"
METHOD = "class Base:\n    def {}(self, where):\n        return torch.ones(2).to(where)\n"
READER = "def run(cfg):\n    return torch.ones(2).to({})\n"
FIELD = "import dataclasses\n@dataclasses.dataclass\nclass Options:\n    at: str = {}\n"
# What another file defines, and how VALUE gets there.
WAYS = {
    "super": (HOLDER, "class Net(Base):\n    def __init__(self):\n        super().__init__('n', VALUE)\nNet()"),
    "named base": (HOLDER, "class Net(Base):\n    def __init__(self):\n        Base.__init__(self, 'n', VALUE)\nNet()"),
    "generic base": (HOLDER, "class Net(Base[int]):\n    pass\nNet('n', VALUE)"),
    "stars to super": (
        HOLDER,
        "class Net(Base):\n    def __init__(self, *args, **kwargs):\n        super().__init__(*args, **kwargs)\n"
        "Net('n', VALUE)",
    ),
    "cls": (HOLDER + "    @classmethod\n    def load(cls, at):\n        return cls('n', at)\n", "Base.load(VALUE)"),
    "own type": (
        HOLDER + "    def copy(self, at):\n        return type(self)('n', at)\n",
        "Base('n', 'cpu').copy(VALUE)",
    ),
    "kwargs": (SINK + "def build(**kwargs):\n    return sink(**kwargs)\n", "build(where=VALUE)"),
    "kwargs read": (SINK + "def build(**kwargs):\n    return sink(kwargs.get('at'))\n", "build(at=VALUE)"),
    "dictionary": (SINK, "options = {'where': VALUE}\nsink(**options)"),
    "entry": (SINK + "def build(options):\n    return sink(options['at'])\n", "build(dict(at=VALUE))"),
    "passed object": (METHOD.format("load"), "def run(engine):\n    engine.load(VALUE)\nrun(Base())"),
    "forward": (METHOD.format("forward"), "net = Base().eval()\nnet(VALUE)"),
    "call": (METHOD.format("__call__"), "step = Base()\nstep(VALUE)"),
    "override": (
        "class Root:\n    def run(self, at):\n        self.load(at)\n    def load(self, at):\n        pass\n"
        + METHOD.format("load").replace("Base", "Base(Root)"),
        "Base().run(VALUE)",
    ),
    "method left to a subclass": (
        "class Root:\n    def run(self, at):\n        self.load(at)\n"
        + METHOD.format("load").replace("Base", "Base(Root)"),
        "Base().run(VALUE)",
    ),
    "partial": (SINK, "import functools\nfunctools.partial(sink, VALUE)()"),
    "thread": (SINK, "import threading\nthreading.Thread(target=sink, args=(VALUE,)).start()"),
    "process": (SINK, "import multiprocessing\nmultiprocessing.Process(target=sink, kwargs={'where': VALUE}).start()"),
    "executor": (SINK, "def run(pool):\n    pool.submit(sink, VALUE)"),
    "spawn": (SINK + "def worker(rank, at):\n    sink(at)\n", "torch.multiprocessing.spawn(worker, args=(VALUE,))"),
    "nested store": (READER.format("cfg.at"), "def main(cfg):\n    cfg.train.at = VALUE\n    run(cfg.train)"),
    "item store": (READER.format("cfg.get('at')"), "cfg = input()\ncfg['train']['at'] = VALUE\nrun(cfg['train'])"),
    "store in a helper": (
        READER.format("cfg.at"),
        "def prepare(cfg):\n    cfg.at = VALUE\noptions = input()\nprepare(options)\nrun(options)",
    ),
    "nested literal": (READER.format("cfg['train']['at']"), "run({'train': {'at': VALUE}})"),
    "update": (SINK, "options = {}\noptions.update(where=VALUE)\nsink(**options)"),
    "wrapper": (READER.format("cfg.at"), "from easydict import EasyDict as edict\nrun(edict({'at': VALUE}).copy())"),
    "getattr": (READER.format("getattr(cfg, 'at', None)"), "cfg = input()\nsetattr(cfg, 'at', VALUE)\nrun(cfg)"),
    "factory field": (
        READER.format("cfg.at"),
        FIELD.format("dataclasses.field(default_factory=lambda: VALUE)") + "run(Options())",
    ),
    "tyro": (READER.format("cfg.at"), f"import tyro\n{FIELD.format('VALUE')}run(tyro.cli(Options))"),
    "parser of transformers": (
        READER.format("cfg.at"),
        f"import transformers\n{FIELD.format('VALUE')}"
        "(parsed,) = transformers.HfArgumentParser(Options).parse_args_into_dataclasses()\nrun(parsed)",
    ),
    "hyperparameters": (
        "class Base:\n    def __init__(self, at):\n        self.save_hyperparameters()\n"
        "    def run(self):\n        return torch.ones(2).to(self.hparams.at)\n",
        "Base(VALUE)",
    ),
    "chosen class": (HOLDER + "def choose():\n    return Base\n", "kind = choose()\nkind('n', VALUE)"),
    "table of classes": (HOLDER + "KINDS = {'base': Base}\n", "KINDS[input()]('n', where=VALUE)"),
    "registry's decorator": (
        "KINDS = {}\ndef register(name):\n    def add(kind):\n        KINDS[name] = kind\n        return kind\n"
        f"    return add\n@register('base')\n{HOLDER}def build(name, **rest):\n    return KINDS[name](name, **rest)\n",
        "build(input(), where=VALUE)",
    ),
    "registry's function": (
        HOLDER + "KINDS = dict()\ndef register(name, kind):\n    KINDS[name] = kind\n",
        "from base import KINDS\nregister('base', Base)\nKINDS.get(input())('n', VALUE)",
    ),
    "registry object": (
        f"from fvcore.common.registry import Registry\nKINDS = Registry('net')\n@KINDS.register()\n{HOLDER}",
        "from base import KINDS\nkind = KINDS.get(input())\nkind('n', VALUE)",
    ),
    "registry of the project's": (
        "class Registry:\n    def get(self, name):\n        return self.kinds[name]\n"
        f"KINDS = Registry()\n@KINDS.register\n{METHOD.format('load')}",
        "from base import KINDS\nnet = KINDS.get(input())()\nnet.load(VALUE)",
    ),
    "module's member": (HOLDER, "import base\ngetattr(base, input())('n', VALUE)"),
    "module's dictionary": (HOLDER, "import base\nbase.__dict__[input()]('n', VALUE)"),
    "own globals": (HOLDER + "def find(name):\n    return globals()[name]\n", "find(input())('n', VALUE)"),
    "imported by name": (HOLDER, "import importlib\nimportlib.import_module('base').Base('n', VALUE)"),
    "search of a module": (
        HOLDER,
        "import base\nfor name, each in vars(base).items():\n    if name == input():\n        kind = each\n"
        "kind('n', VALUE)",
    ),
    "class in an attribute": (
        HOLDER,
        "class Maker:\n    def __init__(self):\n        self.kind = Base\n    def make(self):\n"
        "        return self.kind('n', VALUE)",
    ),
    "named tuple": (
        READER.format("cfg.at") + "import collections\nPlace = collections.namedtuple('Place', 'rank at')\n",
        "from base import Place\nrun(Place(0, VALUE))",
    ),
    "callback": (SINK, "def fit(step):\n    step(VALUE)\nfit(sink)"),
    "another module's global": (
        "at = None\ndef run():\n    return torch.ones(2).to(at)\n",
        "import base\nbase.at = VALUE",
    ),
    "grandchild": (
        "class Root:\n    def __init__(self, at):\n        self.at = at\nclass Base(Root):\n    pass\n",
        "class Net(Base):\n    def run(self):\n        return torch.ones(2).to(self.at)\nNet(VALUE).run()",
    ),
    "generic base's method": (
        "class Base(list):\n    def run(self):\n        return torch.ones(2).to(self.at)\n",
        "class Net(Base[int]):\n    def __init__(self):\n        self.at = VALUE\nNet().run()",
    ),
    "base's method": (
        "class Base:\n    def run(self):\n        return torch.ones(2).to(self.at)\n",
        "class Net(Base):\n    def __init__(self):\n        self.at = VALUE\nNet().run()",
    ),
}


def files(way, value, sink="torch.ones(2).to("):
    library, program = WAYS[way]
    head = "import ctranslate2, torch\n"
    texts = {"base.py": head + library, "main.py": f"{head}from base import *\n{program}\n"}
    return {name: text.replace("VALUE", value).replace("torch.ones(2).to(", sink) for name, text in texts.items()}


@pytest.mark.parametrize("way", WAYS)
def test_a_string_that_becomes_a_device_is_reported(project, way):
    project.write(files(way, '"cuda"'))
    assert [each.code for each in project.lint()] == ["ACC102"]


@pytest.mark.parametrize("way", WAYS)
def test_a_string_that_is_only_printed_is_not(project, way):
    project.write(files(way, '"cuda"', sink="print("))
    assert not project.lint()


@pytest.mark.parametrize("way", WAYS)
def test_a_choice_stays_for_a_library_with_its_own_runtime(project, way):
    written = files(way, "device", sink="ctranslate2.Translator('m', device=")
    choice = 'device = "cuda" if torch.cuda.is_available() else "cpu"\nx = torch.ones(2, device=device)\n'
    project.write(written | {"main.py": written["main.py"].replace("import *\n", f"import *\n{choice}")})
    assert ["ctranslate2" in each.no_fix_reason for each in project.lint()] == [True]


@pytest.mark.parametrize(
    ("name", "found"), [('f"nets.{input()}"', 1), ('"nets.b" + input()', 1), ('"nets.x" + input()', 0)]
)
def test_a_module_whose_name_is_put_together(project, name, found):
    main = f"import importlib\n\nimportlib.import_module({name}).Base('n', 'cuda')\n"
    project.write({"nets/__init__.py": "", "nets/base.py": f"import torch\n{HOLDER}", "main.py": main})
    assert [each.code for each in project.lint()] == ["ACC102"] * found


def test_a_look_up_does_not_pick_what_the_call_does_not_fit(project):
    main = "import base\n\ngetattr(base, input())('cuda', 2, 3)\n"
    assert not project.write({"base.py": f"import torch\n{SINK}", "main.py": main}).lint()


def test_one_of_several_results_is_followed_back(project):
    util = "import torch\n\ndef machine():\n    return 3, torch.version.cuda is not None\n"
    main = "import torch\nfrom util import machine\n\nsize, is_green = machine()\n"
    main += "if is_green:\n    torch.cuda.ipc_collect()\nif size:\n    torch.cuda.ipc_collect()  # ACC202\n"
    project.check({"util.py": util, "main.py": main})


def test_a_field_has_what_its_callers_fill_it_with(project):
    code = """
        import dataclasses, torch

        @dataclasses.dataclass
        class Config:
            device: str = "cuda"

            def kind(self):
                return "cuda" if "cuda" in self.device else "cpu"

        print(torch.ones(1, device=Config("cpu:0").kind()))
    """
    project.write(code).fix(port=True)
    assert " in self.device else" in project.read()


def test_the_default_of_an_absl_flag(project):
    project.check('import torch\nfrom absl import flags\n\nflags.DEFINE_string("device", "cuda", "Where")  # ACC102\n')


ENGINE = """
    import torch

    class {}(torch.nn.Module):
        def forward(self, x):
            return x * torch.cuda.get_device_capability()[0]
"""
GUARDED = """
    import torch
    from engines import *

    def work(engine):
        x = torch.ones(2)
        if torch.cuda.is_available():
            x = {}(x.cuda())

    work({})
"""


@pytest.mark.parametrize("called", ["engine", "engine.forward"])
def test_cuda_code_in_a_passed_object_keeps_a_guard_closed(project, called):
    project.write({"engines.py": ENGINE.format("Engine"), "main.py": GUARDED.format(called, "Engine()")}).fix()
    assert "torch.cuda.is_available()" in project.read("main.py")


def test_cudas_own_class_among_several_keeps_no_guard_closed(project):
    plain = "\n    class Engine(torch.nn.Module):\n        def forward(self, x):\n            return x\n"
    main = GUARDED.format("engine", "CudaEngine() if torch.version.cuda else Engine()")
    project.write({"engines.py": ENGINE.format("CudaEngine") + plain, "main.py": main}).fix()
    assert "torch.accelerator.is_available()" in project.read("main.py")


def test_many_nested_classes_of_one_name_are_not_all_one_family(project):
    part = "class Part{0}(Part{1}):\n    class Config(Part{1}.Config):\n        pass\n"
    root = (
        "import torch\nclass Part0:\n    class Config:\n        def __init__(self, device):\n"
        "            self.at = 'cuda'  # ACC102\n            if device:\n                torch.ones(1).to(self.at)\n"
    )
    parts = "".join(part.format(number, number // 2) for number in range(1, 60))
    user = "from parts import *\nclass Last(Part59.Config):\n    def run(self):\n        return self.at\n"
    project.check({"parts.py": root + parts, "user.py": user}, port=True)
