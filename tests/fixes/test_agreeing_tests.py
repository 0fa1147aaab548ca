"""A program that asks about CUDA in several places gets one answer from all of them after a fix."""

import pytest
from machines import on_simulator

PROBE = "torch.cuda.is_available()"
PICK = f'import os, time\nimport torch\n\ndevice = "cuda" if {PROBE} else "cpu"\nx = torch.ones(4).to(device)\n'
TORCH = {"requirements.txt": "torch>=2.8\n"}
both_modes = pytest.mark.parametrize("port", [False, True])


def fixed(project, rest, **settings):
    left = project.write({**TORCH, "example.py": f"{PICK}{rest}\n"}).fix(**settings)
    return project.read(), left


@both_modes
@pytest.mark.parametrize(
    "rest",
    [
        f"n = 4 if {PROBE} else 2\ny = torch.ones(4 if x.is_cuda else 2, device=device).view(n)",
        f"y = x if device == 'cpu' else x.half()\ny = y.masked_fill(x > 1, -1e4 if {PROBE} else -1e9)",
        f"y = x if device == 'cuda' else x.numpy()\nif {PROBE}:\n    y = y.t()\nelse:\n    y = y.transpose()",
        f"y = x.to(torch.half if {PROBE} else torch.float).dot(x if device == 'cpu' else x.half()) * x",
        f"gpu = 0 if {PROBE} else None\ndef back(t, gpu):\n    return t.cpu() if gpu is not None else t\n"
        "y = back(x, gpu).numpy()",
        f"opt = {{'cuda': {PROBE}}}\ny = torch.ones(4)\nif opt['cuda']:\n    y = y.cuda()\ny = y * x",
        f"opt = {{'use_gpu': {PROBE}}}\ny = torch.ones(4)\nif opt.get('use_gpu') is True:\n    y = y.cuda()\ny = y * x",
        f"opt = {{'n_gpu': {PROBE}}}\ny = torch.ones(4)\nif opt['n_gpu'] > 0:\n    y = y.cuda()\ny = y * x",
        f"os.environ['ON_GPU'] = '1' if {PROBE} else '0'\ny = torch.ones(4)\n"
        "if os.getenv('ON_GPU') == '1':\n    y = y.cuda()\ny = y * x",
        f"def now():\n    if {PROBE}:\n        mark = torch.cuda.Event(enable_timing=True)\n        mark.record()\n"
        "        return mark\n    return time.time()\ndef spent(a, b, where):\n    if where.type == 'cuda':\n"
        "        return a.elapsed_time(b)\n    return b - a\nspent(now(), now(), x.device)\ny = x",
        "def ok():\n    return torch.backends.cuda.is_built() and torch.cuda.device_count() > 0\n"
        "y = (x.cpu() if ok() else x).numpy()",
    ],
)
def test_the_program_runs_on_the_accelerator(project, rest, port):
    fixed(project, f"{rest}\nprint(x.device.type, float(y.sum()) > 0)", port=port)
    assert on_simulator(project.root / "example.py")[:2] == ("sim True\n", "")


@both_modes
@pytest.mark.parametrize(
    "rest",
    [
        f"print('CUDA' if {PROBE} else 'CPU')",
        f"import trainer\ntrainer.fit(x, 1 if {PROBE} else 0)",
        f"workers = 4 if {PROBE} else 0\nloader = torch.utils.data.DataLoader([x], num_workers=workers * 2)",
        f"def fit(trainer, count):\n    trainer.go(count if {PROBE} else 0)",
        f"def build(net):\n    if {PROBE}:\n        net.compile()",
        f"kind = torch.nn.attention.SDPBackend.EFFICIENT_ATTENTION if {PROBE} else torch.nn.attention.SDPBackend.MATH",
        f"way = 2 if {PROBE} else 1\nif way == 2:\n    import flash_attn\n    flash_attn.run(x)",
        f"def run(pipe):\n    if {PROBE}:\n        pipe.enable_model_cpu_offload()",
        f"def build(net):\n    return torch.compile(net) if {PROBE} else net",
        f"import quick, slow\nrun = quick.run if {PROBE} else slow.run",
        "y = torch.nn.functional.silu(x) if x.is_cuda else x * x.sigmoid()",
        f"import json\nprint(json.dumps({{'cuda': {PROBE}}}))",
        # The second test is not seen to be plain, and counts on the first.
        f"n = 4 if {PROBE} else 2\ny = torch.ones(n)\nimport pooling\ny = pooling.halve(y) if x.is_cuda else y",
    ],
)
def test_what_may_be_cudas_own_stays(project, rest, port):
    text, _ = fixed(project, rest, port=port)
    assert ("current_accelerator" in text or "accel.device" in text) and text.endswith(f"{rest}\n")


def test_a_reader_that_asks_for_the_timer_itself_holds_nothing_back(project):
    code = """
        import torch

        class Timed:
            def start(self):
                if self.device.type != "cuda":
                    return None
                return torch.cuda.Event(enable_timing=True)

            def spent(self, timer, end):
                if timer is None:
                    return 0
                return timer.elapsed_time(end)

            def run(self, end):
                return self.spent(self.start(), end)
        """
    assert project.write({**TORCH, "example.py": code}).fix() == []
    assert "cuda" not in project.read()


def test_a_port_fills_a_list_of_indexes(project):
    rest = (
        f"ids = [0] if {PROBE} else []\nif ids:\n    assert {PROBE}\n    print(torch.ones(4).cuda(ids[0]).device.type)"
    )
    fixed(project, rest, port=True)
    assert on_simulator(project.root / "example.py")[:2] == ("sim\n", "")


def test_a_library_keeps_its_plain_branches(project):
    code = "import torch\n\ndef pad(x):\n    return x.contiguous() if x.is_cuda else x\n"
    project.check({"pyproject.toml": '[project]\nname = "lab"\n', "lab/__init__.py": code}, port=True)


@pytest.mark.parametrize(
    "rest",
    [
        "try:\n    torch.zeros(1).cuda()\n    GPU = True\nexcept Exception:\n    GPU = False\n"
        "y = torch.ones(4)\nif GPU:\n    y = y.cuda()\ny * x",
        "try:\n    torch.zeros(1).cuda()\n    USE_CUDA = True\nexcept Exception:\n    USE_CUDA = False\n"
        "y = torch.ones(4)\nif USE_CUDA:\n    y = y.cuda()\ny * x",
        "class Store:\n    def cuda(self):\n        self.y = self.y.cuda()\n"
        "store = Store()\nstore.y = torch.ones(4)\nif x.is_cuda:\n    store.cuda()\nstore.y * x",
        "class Store:\n    def cuda(self):\n        self.y = self.y.cuda()\n"
        "store = Store()\nstore.y = torch.ones(4)\nif device != 'cpu':\n    store.cuda()\nstore.y * x",
        f"room = None\nif {PROBE}:\n    room = torch.ones(4).pin_memory()\nif device != 'cpu':\n    room.to(device)",
        f"opt = {{'cuda': {PROBE}}}\nif opt['cuda']:\n    import flash_attn\n    flash_attn.run(x.to(device))",
    ],
)
def test_a_test_that_cannot_follow_holds_the_device_back(project, rest):
    text, left = fixed(project, rest)
    assert PICK.partition("\n\n")[2] in text and "ACC106" in [each.code for each in left]


@pytest.mark.parametrize(
    "attempt",
    [
        "try:\n    torch.cuda.init()\n    ok = True\nexcept Exception:\n    ok = False",
        "try:\n    torch.ones(1, device='cuda')\nexcept Exception:\n    ok = False\nelse:\n    ok = True",
        "ok = False\ntry:\n    torch.ones(1).to('cuda:0')\n    ok = True\nexcept Exception:\n    pass",
    ],
)
def test_a_flag_that_is_set_after_using_cuda_is_a_guard(project, attempt):
    project.check(f"import torch\n{attempt}\ndef major():\n    return ok and torch.cuda.get_device_capability()[0]\n")


@pytest.mark.parametrize("tried", ["ok = True\n    torch.cuda.init()", "torch.cuda.empty_cache()\n    ok = True"])
def test_one_that_is_set_before_that_or_after_what_never_fails_is_none(project, tried):
    use = "def major():\n    return ok and torch.cuda.get_device_capability()[0]\n"
    found = project.write(f"import torch\ntry:\n    {tried}\nexcept Exception:\n    pass\n{use}").found()
    assert ("example.py", 8, "ACC202") in found


@both_modes
def test_an_option_whose_readers_cannot_be_followed(project, port):
    rest = f"""class Run:
    def __init__(self, args):
        self.args = args
    def place(self, t):
        return t.to("cuda:0") if self.args.use_gpu else t
import types
args = types.SimpleNamespace(use_gpu=True)
args.use_gpu = True if {PROBE} and args.use_gpu else False
print((x + Run(args).place(torch.ones(4))).device.type)"""
    fixed(project, rest, port=port)
    assert on_simulator(project.root / "example.py")[:2] == ("sim\n", "")


def test_a_port_sets_what_all_but_the_cpu_read(project):
    rest = f"""staging = None
if {PROBE}:
    staging = torch.ones(4).pin_memory()
def sample(where):
    if where == "cpu":
        return x
    return staging.to(where)
print(sample(device).device.type)"""
    text, left = fixed(project, rest, port=True)
    assert "accel.pinned(torch.ones(4))" in text and "mps" not in text and left == []
    assert on_simulator(project.root / "example.py")[:2] == ("sim\n", "")


COUNT = "import torch\n\nclass Settings:\n    visible = torch.cuda.device_count()\n"
CODEC = """from torch.utils.cpp_extension import load

class Codec:
    def __init__(self, config):
        self.build(config.visible > 0)

    def build(self, use_gpu):
        if hasattr(self, "pack") or not use_gpu:
            return
        self.pack = load(name="pack", sources=["pack.cu"])
"""


@pytest.mark.parametrize("main", ["", "from codec import Codec\nfrom settings import Settings\n\nCodec(Settings())\n"])
def test_a_count_stays_in_front_of_an_extension(project, main):
    shown = "from settings import Settings\n\nprint(Settings.visible)\n"
    project.write({**TORCH, "settings.py": COUNT, "codec.py": CODEC, "shown.py": shown, "main.py": main}).fix()
    assert project.read("settings.py") == COUNT


@both_modes
def test_a_field_that_decides_the_precision(project, port):
    rest = f"""from dataclasses import dataclass
@dataclass
class Options:
    fp16: bool = True
def decode(options):
    return x.to(torch.float16 if options.fp16 else torch.float32)
weight = x.half() if device == "cuda" else x
print(weight.dot(decode(Options(fp16={PROBE}))).dtype)"""
    fixed(project, rest, port=port)
    assert on_simulator(project.root / "example.py")[:2] == ("torch.float16\n", "")


def test_what_all_but_the_cpu_get_follows_an_index(project):
    code = f'import torch\n\nwhere = 0 if {PROBE} else "cpu"\nif where != "cpu":\n'
    code += "    print(torch.cuda.get_device_name(where))\nprint(torch.ones(1).to(where).device.type)\n"
    project.write({**TORCH, "example.py": code}).fix()
    assert on_simulator(project.root / "example.py")[:2] == ("sim\n", "")


@both_modes
@pytest.mark.parametrize("said", ["cuda", "sim"])
def test_one_who_asks_for_a_device_does_not_get_the_cpu(project, said, port):
    code = "import argparse\nimport torch\n\nparser = argparse.ArgumentParser()\nparser.add_argument('--device')\n"
    code += (
        f"args = parser.parse_args(['--device={said}'])\nif args.device == 'cuda':\n    device = torch.device('cuda')\n"
    )
    code += "else:\n    device = torch.device('cpu')\nprint(torch.ones(1).to(device).device.type)\n"
    project.write({**TORCH, "example.py": code}).fix(port=port)
    assert on_simulator(project.root / "example.py")[:2] == ("sim\n", "")


@both_modes
@pytest.mark.parametrize("second", ["if", "elif"])
def test_an_answer_for_cuda_and_one_for_the_cpu_leave_nobody_without(project, port, second):
    rest = (
        "def can_halve(device, dtype):\n    if device == 'cpu':\n        return dtype == torch.bfloat16\n"
        f"    {second} device == 'cuda':\n        return dtype != torch.float32\n    return False\n"
        "assert can_halve(device, torch.bfloat16)\nprint((x + 1).sum().item())"
    )
    fixed(project, rest, port=port)
    outcome = on_simulator(project.root / "example.py")
    assert (outcome.output, outcome.error) == ("8.0\n", "") and outcome.ops


@both_modes
def test_a_switch_for_the_projects_own_pinning_leaves_mps_out(project, port):
    code = f"""
        import torch

        def batches(data, pin_memory=None):
            if pin_memory is None:
                pin_memory = {PROBE}
            if pin_memory:
                data = [each.pin_memory() for each in data]
            return data
        """
    project.write({**TORCH, "example.py": code}).fix(port=port)
    assert PROBE not in project.read() and "mps" in project.read()


@both_modes
def test_a_table_of_what_each_device_can_do_stays(project, port):
    table = "def has_doubles(device):\n    if device == 'cpu':\n        return True\n"
    table += "    if device == 'cuda':\n        return True\n    return False\n"
    fixed(project, f"{table}print(has_doubles(device))", port=port)
    assert table in project.read()
