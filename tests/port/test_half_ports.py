"""A port changes all that goes with a test or a device, or says what is left."""

import pytest
from rewrites import in_function

PICK = "import torch\n\ndef pick(suffix):\n    return torch.device({} if {} else 'cpu')\n"
PROBE = "torch.cuda.is_available()"


def ported(project, files):
    left = project.write(files).fix(port=True)
    return project.read("example.py"), left


def test_a_type_with_a_suffix_follows_its_test(project):
    text, left = ported(project, PICK.format("'cuda' + suffix", PROBE))
    assert not left and "cuda" not in text and ".type + suffix" in text


def test_a_type_with_a_suffix_is_a_device_and_a_longer_word_is_none(project):
    code = """
        def move(x, suffix):
            return x.to("cuda" + suffix)  # ACC102

        def run(start):
            return start(device="cuda" + "_graph")
        """
    project.check(code)


@pytest.mark.parametrize(
    ("device", "test", "reason"),
    [
        ("f'cuda{suffix}'", PROBE, "would still name CUDA"),
        ("'cuda%s' % suffix", PROBE, "would still name CUDA"),
        ("'cuda{}'.format(suffix)", PROBE, "would still name CUDA"),
        ("'cuda'", f"{PROBE} and torch.backends.cudnn.is_available()", "would still keep other accelerators out"),
    ],
)
def test_a_test_stays_if_part_of_the_choice_would(project, device, test, reason):
    text, left = ported(project, PICK.format(device, test))
    assert text.strip() == PICK.format(device, test).strip()
    assert [reason in each.no_fix_reason for each in left] == [True]


@pytest.mark.parametrize("loading", ["import scan_cuda", 'load(name="scan", sources=["scan.cu"])'])
def test_a_flag_for_whether_an_extension_loaded_opens_no_test(project, loading):
    code = f"""
        import torch
        from torch.utils.cpp_extension import load

        if torch.cuda.is_available():
            try:
                {loading}
                cuda_op_loaded = True
            except Exception:
                cuda_op_loaded = False
        """
    project.check(code, port=True)


@pytest.mark.parametrize("declared", ["torch>=2.7", "torch>=2.13"])
def test_the_cpu_gets_one_process(project, declared):
    code = "import torch\n\ndef main(run):\n    torch.multiprocessing.spawn(run, nprocs=torch.cuda.device_count())\n"
    text, left = ported(project, {"example.py": code, "requirements.txt": declared})
    assert not left and text.count("max(") == 1 and "device_count(), 1))" in text


def test_the_cpu_divides_a_batch_by_one(project):
    code = "import torch\n\ndef share(batch):\n    return batch // torch.cuda.device_count()\n"
    text, left = ported(project, {"example.py": code, "requirements.txt": "torch>=2.7"})
    assert not left and "batch // max(accel.device_count(), 1)" in text


@pytest.mark.parametrize("declared", ["torch>=2.7", "torch>=2.13"])
def test_a_number_of_processes_with_other_uses_is_reported(project, declared):
    code = """
        import torch

        def main(run):
            count = torch.cuda.device_count()
            torch.multiprocessing.spawn(run, nprocs=count, args=(count > 0,))
        """
    _, left = ported(project, {"example.py": code, "requirements.txt": declared})
    assert [each.code for each in left] == ["ACC206"]


def test_an_option_that_is_made_from_the_device_follows_it(project):
    code = """
        import faiss
        from zoo import build

        def load(name, device="cuda"):
            index = faiss.make(use_gpu=device == "cuda")
            return build(name, use_gpu=device.startswith("cuda")).to(device), index
        """
    zoo = "NETS = {}\n\ndef build(name, use_gpu):\n    return NETS[name](use_gpu=use_gpu)\n"
    text, _ = ported(project, {"example.py": code, "zoo.py": zoo})
    assert 'startswith("cuda")' not in text and 'make(use_gpu=device == "cuda")' in text


@pytest.mark.parametrize(
    ("check", "is_widened"),
    [
        ('assert name in ["gloo", "nccl"]', True),
        ('if name not in ("nccl", "gloo"): raise ValueError(name)', True),
        ('assert name in ["gloo", "nccl", "xccl", "hccl"]', False),
        ('if name in ("nccl", "gloo"): print(name)', False),
    ],
)
def test_a_list_of_allowed_backends_gets_the_devices_own(project, check, is_widened):
    code = f"import torch.distributed as dist\n\ndef share():\n    name = dist.get_backend()\n    {check}\n"
    text, left = ported(project, code)
    assert not left and ('"nccl", dist.get_default_backend_for_device(' in text) == is_widened


HELPER = """
    import torch

    def has_gpu():
        try:
            torch.zeros(1).to("cuda"){}
            return True
        except Exception:
            return False
    """


def test_a_helper_that_tries_cuda_is_reported_where_it_decides_the_device(project):
    user = "from probe import has_gpu\n\ndef move(x, best):\n    return x.to(best if has_gpu() else 'cpu')  # ACC702\n"
    project.check({"probe.py": HELPER.format("  # ACC702"), "example.py": user}, port=True)
    assert [each.code for each in project.fix(port=True)] == ["ACC702", "ACC702"]
    assert project.lint() == []


def test_a_helper_that_tries_cuda_for_a_message_is_not(project):
    user = "from probe import has_gpu\n\nif has_gpu():\n    print('CUDA works')\n"
    project.check({"probe.py": HELPER.format(""), "example.py": user}, port=True)


def test_a_device_that_is_picked_by_trying_is_reported(project):
    code = """
        import torch

        def pick():
            try:
                return torch.ones(1).cuda().device  # ACC702
            except (AssertionError, RuntimeError):
                return torch.device("cpu")
        """
    project.check(code, port=True)


def test_the_shim_s_count_is_zero_on_the_cpu_too(project):
    code = "import torch\n\ndef place(rank):\n    n = torch.cuda.device_count()\n    return rank % n, n\n"
    assert [each.code for each in project.write(code).fix(port=True, min_torch="2.1")] == ["ACC206"]


def test_a_count_is_no_step_on_the_cpu(project):
    code = "import torch\n\ndef starts(n):\n    return range(0, n, torch.cuda.device_count())\n"
    assert project.write(code).fix(port=True) == []
    assert "range(0, n, max(torch.accelerator.device_count(), 1))" in project.read()


def test_the_options_of_a_cuda_kernel_are_no_switch(project):
    code = """
        import torch

        def providers(device: torch.device):
            if device.type == "cuda":
                chosen = [("CUDAExecutionProvider", {"gpu_mem_limit": 1 << 30})]
            else:
                chosen = ["CPUExecutionProvider"]
            return chosen
        """
    text, left = ported(project, code)
    assert not left and 'device.type == "cuda"' in text


def test_synchronised_batch_norm_is_left_for_the_cpu(project):
    code = "import torch\n\ndef wrap(net):\n    return torch.nn.SyncBatchNorm.convert_sync_batchnorm(net)\n"
    text, [left] = ported(project, code)
    assert text == code and set(left.targets) == {"cpu"} and "own statistics" in left.no_fix_reason
    guarded = code.replace("(net)\n", "(net) if torch.accelerator.is_available() else net\n")
    assert not ported(project, guarded)[1]


@pytest.mark.parametrize("package", ["torch2trt", "torch_tensorrt"])
def test_a_converter_to_tensorrt_is_left(project, package):
    _, left = ported(project, f"import {package}\n\ndef export(net):\n    return {package}.compile(net.cuda())\n")
    assert any(package in each.message for each in left)


@pytest.mark.parametrize(
    ("start", "head", "read"),
    [
        ("run(vars(parser.parse_args()))", "options", 'options["device"]'),
        ("run(parser.parse_args().__dict__)", "options", 'options.pop("device")'),
        ("run(**vars(parser.parse_args()))", "device", "device"),
    ],
)
@pytest.mark.parametrize("maker", ["ctranslate2.Translator", "Own"])
def test_an_option_is_followed_through_a_dictionary_to_another_runtime(project, start, head, read, maker):
    code = f"""
        import argparse
        import torch
        from serving import run

        parser = argparse.ArgumentParser()
        parser.add_argument("--device", default="cuda" if {PROBE} else "cpu")
        {start}
        """
    serving = f"""
        import ctranslate2

        class Own(ctranslate2.Translator):
            pass

        def run({head}):
            return {maker}("folder", device={read})
        """
    text, [left] = ported(project, {"example.py": code, "serving.py": serving})
    assert PROBE in text and "handed to `ctranslate2`" in left.no_fix_reason


def test_a_device_that_is_written_out_gets_no_second_parentheses(project):
    project.write("import torch\n\ndef f(x):\n    return -x.cuda()\n").fix(shim_path="example.py")
    assert "-x.to(torch.accelerator." in project.read("example.py")


def test_a_name_assigned_in_a_guarded_call_is_set_on_the_cpu_too(project):
    text, left = ported(
        project, "import torch\n\ndef f(n):\n    torch.cuda.set_device(rank := n % 8)\n    return rank\n"
    )
    guarded = "    if torch.accelerator.is_available():\n        torch.accelerator.set_device_index(rank)\n"
    assert not left and f"    rank = n % 8\n{guarded}    return rank" in text


@pytest.mark.parametrize(
    ("call", "reason"),
    [
        ("torch.cuda.set_device((rank := n) % 8)", "`:=`"),
        ("torch.nn.parallel.DistributedDataParallel(n, device_ids=[rank := 0])", "`:=`"),
        ("torch.cuda.set_device(start())", "would skip `start()`"),
    ],
)
def test_no_guard_skips_what_the_rest_of_the_program_needs(project, call, reason):
    start = "def start():\n    torch.distributed.init_process_group()\n    return 0\n"
    text, left = ported(project, f"import torch\n\n{start}\ndef f(n):\n    {call}\n")
    assert "is_available" not in text
    assert any(reason in (each.no_fix_reason or "") for each in left)


@pytest.mark.parametrize("test", ["torch.cuda.device_count() > 0", "count", "count >= 1 and wanted"])
def test_a_widened_count_leaves_a_later_arm_its_device(project, test):
    code = f"""
        import torch

        def best(wanted, allows_mps):
            count = torch.cuda.device_count()
            if {test}:
                return torch.device("cuda")
            elif torch.backends.mps.is_available() and allows_mps:
                return torch.device("mps")
            return torch.device("cpu")
        """
    text, _ = ported(project, code)
    assert 'device("cuda")' not in text and 'not in ("cpu", "mps")' in text


def test_a_try_excuses_only_what_it_would_catch(project):
    code = """
        import subprocess
        import torch

        def move(anything):
            try:
                return anything.cuda()  # ACC103
            except AttributeError:
                return anything

        def select(index):
            try:
                torch.cuda.set_device(index)
            except AttributeError:
                pass

        def name_one(x):
            try:
                device = "mps" if torch.backends.mps.is_available() else "cuda"  # ACC102
            except Exception:
                device = "cpu"
            return x.to(device)

        def ask_driver(x):
            try:
                subprocess.check_call("nvidia-smi")
                device = "cuda"
            except Exception:
                device = "meta"
            return x.to(device)
        """
    project.write(code)
    assert [(row, code) for _, row, code in project.found(port=True, select=["ACC102", "ACC103", "ACC201"])] == [
        (6, "ACC103"),
        (18, "ACC102"),
    ]


def test_every_accelerators_backend_gets_what_nccl_got(project):
    code = """
        import torch.distributed as dist

        def group_for_objects():
            if dist.get_backend() == "nccl":
                return dist.new_group(backend="gloo")
            return dist.group.WORLD

        def add_up(x):
            if dist.get_backend() != dist.Backend.NCCL:
                return dist.all_reduce(x)
            return dist.all_reduce(x.cuda())
        """
    text, left = ported(project, code)
    assert not left and ".cuda()" not in text
    assert 'in ("nccl", "xccl", "hccl"):' in text and 'not in (dist.Backend.NCCL, "xccl", "hccl"):' in text


@pytest.mark.parametrize(
    ("value", "is_widened"),
    [("args.transport", False), ("args.dist_backend", True), ("dist.get_backend(args.group)", True)],
)
def test_only_a_groups_backend_can_be_another_accelerators(project, value, is_widened):
    code = f"""
        import torch.distributed as dist

        def send(args, x):
            chosen = {value}
            if chosen == "nccl":
                x = x.cuda()
            dist.all_reduce(x)
        """
    text, _ = ported(project, code)
    assert ("xccl" in text) == is_widened


def test_a_literal_for_another_runtime_stays(project):
    code = 'from faster_whisper import WhisperModel\n\ndef f():\n    return WhisperModel("tiny", device="cuda")\n'
    text, left = ported(project, code)
    assert text == code and ["`faster_whisper`" in each.no_fix_reason for each in left] == [True]


def test_a_script_that_imports_the_device_module_gets_no_variable_besides(project):
    script = """
        import torch

        def run(model, helper):
            helper.device = torch.device("cuda")
            model.cuda()
            torch.cuda.empty_cache()

        if __name__ == "__main__":
            run(torch.nn.Linear(1, 1), torch.nn.Identity())
        """
    text, _ = ported(project, {"example.py": script, "requirements.txt": "torch==2.0.1\n"})
    assert "helper.device = accel.device()" in text and "current_accelerator" not in text


def test_a_test_leaves_out_a_later_arms_device_once(project):
    code = """
        import torch

        def best(wanted):
            if wanted["device"] == "cuda" and torch.cuda.is_available():
                device = "cuda"
            elif wanted["device"] == "mps" and torch.backends.mps.is_available():
                device = "mps"
            else:
                device = "cpu"
            return torch.ones(1).to(device)
        """
    text, _ = ported(project, code)
    assert text.count('not in ("cpu", "mps")') == 1


def test_a_check_of_a_name_still_refuses_other_names(project):
    code = """
        import torch

        def check(device):
            if "cpu" not in device and "cuda" not in device:
                raise ValueError(device)
            return torch.ones(1).to(device)

        check("cuda" if torch.cuda.is_available() else "cpu")
        """
    text, _ = ported(project, code)
    assert 'if "cpu" not in device and accelerator_type not in device:' in text


def test_choices_hold_the_default_on_every_backend(project):
    code = """
        import argparse
        import os
        import torch

        parser = argparse.ArgumentParser()
        parser.add_argument("--device", default="cuda", choices=["cpu", "cuda"])
        options = parser.parse_args()
        os.environ["CUDA_VISIBLE_DEVICES"] = "0"
        torch.ones(1).to(options.device)
        """
    text, _ = ported(project, {"example.py": code, "requirements.txt": "torch==2.7.0"})
    assert 'default=accel.built_for(), choices=["cpu", accel.built_for()]' in text


def test_no_device_is_asked_for_before_a_subclass_of_process_starts(project):
    code = """
        import multiprocessing

        class Worker(multiprocessing.Process):
            def run(self):
                self.net.to(self.device)

        def start(index):
            Worker(device=f"cuda:{index}").start()
        """
    text, _ = ported(project, code)
    assert "accel.device(" not in text and '"cuda:' not in text


def test_a_script_spells_a_device_with_an_index_in_one_way(project):
    code = 'import torch\n\nx = torch.ones(1).to(torch.device("cuda:0"))\nprint(x + torch.ones(1, device="cuda:0"))\n'
    text, _ = ported(project, code)
    assert text.count("torch.device(device.type, 0)") == 2


def test_a_map_location_that_a_caller_leaves_out(project):
    reader = """
        import torch

        class Net:
            def __init__(self, path, where=None):
                self.weights = read(path, where)

        def read(path, where):
            return torch.load(path, map_location=where)  # ACC108

        def read_anywhere(path, where=None):
            return torch.load(path, map_location=where or "cpu")

        def offered(path, where=None):
            return torch.load(path, map_location=where)
        """
    project.check({"net.py": reader, "run.py": 'import net\n\nnet.Net("a"), net.read_anywhere("a")\n'}, port=True)
    assert project.fix(port=True) == []
    assert "map_location=where or accel.load_locations())" in project.read("net.py")


def test_mps_needs_a_way_around_the_distributed_wrapper(project):
    code = """
        from torch.nn.parallel import DistributedDataParallel as DDP

        def always(net):
            return DDP(net)  # ACC704

        def on_request(net, ranks):
            return DDP(net) if ranks > 1 else net
        """
    project.check(code, port=True)
    assert project.found(port=True, target=["xpu", "cpu"]) == project.found(target=["mps"]) == []


def test_an_array_that_a_caller_gives_is_still_of_doubles(project):
    code = """
        import numpy as np
        import torch

        def shifted(x, bias):
            return x + torch.tensor(bias, device=x.device)

        shifted(torch.ones(3).cuda(), bias=np.zeros(3))
        """
    assert "ACC305" in [each.code for each in project.write(code).lint(port=True)]


@pytest.mark.parametrize(("before", "within"), [("has_apex = True", ""), ("", "has_apex = True")])
def test_a_package_that_is_used_only_if_it_imports(project, before, within):
    code = f"""
        {before}
        try:
            from apex import parallel
            {within}
        except ImportError:
            has_apex = False

        def convert(net):
            return parallel.convert_syncbn_model(net) if has_apex else net

        def wrap(net):
            return parallel.DistributedDataParallel(net)  # ACC703
        """
    project.check(code, port=True, select=["ACC703"])


def test_an_extension_that_a_package_builds_as_it_loads(project):
    code = """
        from torch.utils.cpp_extension import load

        backend = load(name="norm", sources=["norm.cu"], extra_cuda_cflags=["-O3"])  # ACC703
        """
    project.check({"ops/__init__.py": "", "ops/norm.py": code}, port=True)


def test_a_name_that_is_compared_with_a_ported_one_follows(project):
    code = """
        class Net:
            def spread(self, n):
                self.last = "cuda:" + str(n)
                self.head.to(self.last)

            def is_last(self, k):
                return "cuda:" + str(k) == self.last
        """
    assert project.write(code).fix(port=True) == []
    assert "cuda" not in project.read()


def test_a_required_package_that_is_imported_late_is_still_entered(project):
    code = "def attend(x):\n    from flash_attn import flash_attn_func\n    return flash_attn_func(x)  # ACC703\n"
    project.check({"requirements.txt": "flash-attn", "net.py": code}, port=True, select=["ACC703"])


def test_a_switch_that_is_tested_in_another_file_is_opened(project):
    options = """
        import argparse
        import torch

        def get_args():
            args = argparse.ArgumentParser().parse_args()
            args.cuda = not args.no_cuda and torch.cuda.is_available()
            return args
        """
    main = """
        import torch
        from kit.options import get_args

        args = get_args()
        print(torch.ones(2).to("cuda:0" if args.cuda else "cpu"))
        """
    assert project.write({"kit/__init__.py": "", "kit/options.py": options, "main.py": main}).fix(port=True) == []
    assert "torch.accelerator.is_available()" in project.read("kit/options.py")


@pytest.mark.parametrize(
    ("work", "otherwise"),
    [
        ("self.generator.manual_seed(1)", "pass"),
        ("torch.nn.parallel.DistributedDataParallel(self)  # ACC704", "print(torch.distributed.get_world_size())"),
    ],
)
def test_the_rest_need_their_seeds_and_their_wrapper(project, work, otherwise):
    code = f"""
        import torch

        def prepare(self):
            if torch.cuda.is_available():  # ACC702
                {work}
            else:
                {otherwise}
        """
    project.check(code, port=True)


@pytest.mark.parametrize(
    ("test", "wrapper", "label"),
    [
        ("torch.cuda.is_available()", "Synced", "  # ACC702"),
        ("torch.cuda.device_count() > 1", "Synced", ""),
        ("torch.cuda.device_count() > 1", "torch.nn.parallel.DistributedDataParallel", "  # ACC702"),
    ],
)
def test_a_wrapper_that_moves_the_inputs_or_joins_the_ranks(project, test, wrapper, label):
    code = f"""
        import torch
        from kit import SyncedDataParallel as Synced

        def prepare(net, level):
            if {test}:{label}
                if level:
                    torch.cuda.make_graphed_callables(net, ())
                net = {wrapper}(net)
            return net
        """
    assert [each.location.row for each in project.write(code).lint(select=["ACC702"], port=True)] == [5] * bool(label)


def test_what_follows_a_default_type_and_what_does_not(project):
    setter = "import torch\n\nif use:\n    torch.set_default_tensor_type('torch.cuda.FloatTensor')\n"
    files = {
        "train.py": setter + "print(torch.Tensor([0.5], device=where))\n",
        "test.py": setter + "else:\n    torch.set_default_tensor_type('torch.FloatTensor')\n",
        "plot.py": "import torch\n\nprint(torch.Tensor([0.5]).numpy())\n",
        "environment.yml": "dependencies:\n  - python==3.7\n  - pytorch>=1.0.1\n",
    }
    assert project.write(files).fix(port=True) == []
    assert "print(torch.empty(0, device=where).new([0.5]))" in project.read("train.py")
    assert project.read("plot.py") == files["plot.py"]


def test_a_gate_in_front_of_a_cuda_extension_names_it(project):
    script = """
        import torch
        from torch.utils.cpp_extension import CUDAExtension

        def extensions():
            assert torch.cuda.is_available()
            return [CUDAExtension("fast", [])]
        """
    [gate] = project.write(script).lint(select=["ACC701"], port=True)
    assert "lack `CUDAExtension`" in gate.message


@pytest.mark.parametrize(
    "body",
    [
        "return x.to(x.device, dtype=torch.bfloat16 if torch.cuda.is_available() else torch.float16)",
        'if n > 1 and torch.cuda.is_available():\n    torch.distributed.init_process_group(x.get("B", "nccl").lower())',
        "options = dict(dtype=torch.bfloat16)\nwith torch.cuda.amp.autocast(**options):\n    return x @ x",
    ],
)
def test_what_has_to_follow_a_ported_model(project, body):
    assert project.write(in_function(body)).fix(port=True) == []
    assert "cuda" not in project.read()
    assert "nccl" not in project.read()


@pytest.mark.parametrize(("call", "is_fixed"), [("task.train", True), ("torch_fidelity.measure", False)])
def test_a_check_that_is_handed_on_as_a_switch(project, call, is_fixed):
    code = f"""
        import torch_fidelity

        class Task:
            def train(self, cuda_enabled):
                pass

        def run(task, x):
            {call}(cuda_enabled=x.device.type == "cuda")
        """
    assert [each.code for each in project.write(code).fix(port=True)] == ["ACC702"] * (not is_fixed)
    assert ('cuda_enabled=x.device.type not in ("cpu", "meta"))' in project.read()) == is_fixed


def test_the_global_rank_as_a_device(project):
    code = 'import os\n\ndef put(x):\n    return x.to(int(os.environ["RANK"]))  # ACC101\n'
    project.check(code, port=True)


@pytest.mark.parametrize(("use", "label"), [("subprocess.run(text, shell=True)", "  # ACC303"), ("print(text)", "")])
def test_a_command_that_starts_with_the_visible_devices(project, use, label):
    project.check(f'import subprocess\n\ndef f(n):\n    text = f"CUDA_VISIBLE_DEVICES={{n}} work"{label}\n    {use}\n')


def test_autocast_for_a_picked_type_waits_for_the_scaler_of_mps(project):
    code = """
        import torch

        kind = "cuda" if torch.cuda.is_available() else "cpu"
        scaler = torch.cuda.amp.GradScaler()
        with torch.autocast(kind, dtype=torch.float16):
            print(torch.ones(1).cuda())
        """
    project.write({"requirements.txt": "torch==2.0.1\n", "train.py": code}).fix(port=True)
    assert (project.read("requirements.txt"), "DEVICE" in project.read("train.py")) == ("torch==2.8.0\n", False)


def test_a_list_of_devices_with_one_on_each_line_keeps_that_layout(project):
    project.write(in_function('assert x.device.type in [\n    "cuda",\n    "cpu",\n]')).fix(port=True)
    assert '        "cpu",\n        accel.accelerator_type(),\n' in project.read()


@pytest.mark.parametrize(("default", "is_found"), [(", default=True", True), ("", False)])
def test_an_option_that_cannot_be_turned_off_leads_round_no_collective(project, default, is_found):
    project.write(
        "import argparse\nimport torch\n\nparser = argparse.ArgumentParser()\n"
        f"parser.add_argument('--distributed', action='store_true'{default})\nargs = parser.parse_args()\n"
        "if args.distributed:\n    torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(1, 1))\n"
    )
    assert bool(project.lint(port=True, select=["ACC704"])) == is_found


def test_the_gpu_side_of_faiss_is_an_entry(project):
    code = "import faiss\n\nflat = faiss.IndexFlatL2(4)\nfaiss.index_cpu_to_all_gpus(flat)  # ACC703\n"
    project.check(code, port=True)


@pytest.mark.parametrize(
    ("made", "has_objects"),
    [("Auto.from_pretrained('m')", True), ("build()\nnet.eval()", True), ("torch.ones(2)", False)],
)
def test_a_saved_network_needs_objects_loaded(project, made, has_objects):
    save = f"import torch\nfrom hub import Auto, build\n\nnet = {made}\ntorch.save({{'net': net}}, 'a.bin')\n"
    load = "import torch\n\nprint(torch.load('a.bin', map_location='cpu')['net'].half())\n"
    export = "import torch\n\ndef export(weights):\n    torch.save({'net': weights}, 'b.bin')\n"
    text, _ = ported(project, {"save.py": save, "export.py": export, "example.py": load})
    assert ("weights_only=False" in text) == has_objects


@pytest.mark.parametrize(("use", "is_fixed"), [("scale.cuda()", True), ("print(scale.cuda())", False)])
def test_own_movers_that_differ_only_in_what_they_return(project, use, is_fixed):
    code = "class Scale:\n    def to(self, device):\n        self.mean = self.mean.to(device)\n        return self\n\n"
    code += f"    def cuda(self):\n        self.mean = self.mean.cuda()\n\nscale = Scale()\n{use}\n"
    assert ("scale.to(" in ported(project, code)[0]) == is_fixed


@pytest.mark.parametrize(("release", "is_raised"), [("3.0.2", False), ("4.0.0", True)])
def test_a_transformers_with_no_wheels_for_a_newer_python_holds_torch(project, release, is_raised):
    requirements = f"torch==1.4.0\ntransformers=={release}\n"
    ported(project, {"requirements.txt": requirements, "example.py": PICK.format("'cuda'", PROBE)})
    assert (project.read("requirements.txt") != requirements) == is_raised


def test_a_test_before_a_move_goes_with_the_move(project):
    sampler = """
        import torch

        def register(owner, value):
            if value.device != torch.device("cuda"):
                value = value.to(torch.device("cuda"))
            owner.value = value
    """
    main = "import torch\nfrom sampler import register\n\nregister(torch.nn.Linear(2, 2).cuda(), torch.ones(1))\n"
    assert project.write({"sampler.py": sampler, "main.py": main}).fix(port=True) == []
    assert "cuda" not in project.read("sampler.py")


@pytest.mark.parametrize("adding", ["wanted.append(Activity.CUDA)", "wanted += [Activity.CUDA]"])
def test_an_activity_that_is_added_for_cuda(project, adding):
    head = "import torch\nfrom torch.profiler import ProfilerActivity as Activity\n\nwanted = [Activity.CPU]\n"
    project.write(f"{head}if torch.cuda.is_available():\n    {adding}\ntorch.profiler.profile(activities=wanted)\n")
    assert project.fix(port=True) == []
    assert "wanted = list(torch.profiler.supported_activities())\ntorch.profiler.profile(" in project.read()


def test_a_wait_that_an_object_keeps_for_itself(project):
    code = """
        import torch

        class Timer:
            def __init__(self):
                self.wait = torch.cuda.synchronize if torch.cuda.is_available() else (lambda: None)

            def stop(self):
                self.wait()
    """
    assert project.write(code).fix(port=True) == []
    assert "cuda" not in project.read()


def test_a_whole_network_is_not_loaded_on_the_cpu(project):
    project.write('import torch\n\nnet = torch.load("net.pt", weights_only=False).cuda()\nprint(net(1))\n')
    assert project.fix(port=True) == [] and 'map_location="cpu"' not in project.read()


def test_a_rank_that_another_file_takes_as_a_device(project):
    build = "import torch\n\ndef build(device):\n    return torch.nn.Linear(2, 2).to(device)\n"
    main = "from build import build\n\ndef work(local_rank):\n    return build(device=local_rank)  # ACC101\n"
    project.check({"build.py": build, "main.py": main}, port=True)


def test_autocast_to_a_default_of_float32(project):
    code = """
        import torch

        class Decoder:
            def __init__(self, dtype=torch.float):
                self.dtype = dtype

            def decode(self, z):
                with torch.autocast(z.device.type, dtype=self.dtype):  # ACC705
                    return z @ z
    """
    project.check(code, port=True)


def test_a_sharding_wrapper_with_no_group_in_its_file(project):
    code = "from torch.distributed.fsdp import FullyShardedDataParallel as FSDP\n\nwrapped = FSDP(net)\n"
    assert [(each.code, each.targets) for each in project.write(code).lint(port=True)] == [("ACC704", ("mps", "cpu"))]


def test_a_sharding_wrapper_stands_for_the_collectives_beside_it(project):
    code = """
        import torch.distributed as dist
        from torch.distributed import fsdp

        dist.init_process_group("gloo")
        wrapped = fsdp.FullyShardedDataParallel(net)  # ACC704
        dist.all_reduce(loss)
    """
    project.check(code, port=True)


def test_moves_in_one_line_spell_the_device_alike(project):
    code = """
        import torch

        def step(x, y, z):
            x = x.cuda()
            y, z = y.cuda(), z.cuda()
            return torch.cat((x, y)), x.shape, z
    """
    project.write(code).fix(port=True)
    assert "y, z = y.to(accel.device()), z.to(accel.device())" in project.read()


def test_a_helper_that_gives_minus_one_off_cuda(project):
    code = "def index_of(x):\n    if not x.is_cuda:\n        return -1\n    return x.get_device()\n"
    assert project.write(f"import torch\n\n{code}").fix(port=True) == [] and "is_cuda" not in project.read()


@pytest.mark.parametrize(
    "branch",
    [
        "if flag and torch.cuda.get_device_capability()[0] < 7:\n    print(1)",
        'if flag and options.gpu_type == "cuda":\n    print(torch.ones(1, device="cuda:0"))',
    ],
)
def test_what_relied_on_a_widened_flag_for_cuda_asks_for_it_itself(project, branch):
    head = "import torch\n\noptions, flag = input(), torch.cuda.is_available()\nif flag:\n    torch.ones(1).cuda()\n"
    project.write(f"{head}{branch}\n").fix(port=True)
    assert "torch.accelerator.is_available()" in project.read()
    assert "if flag and torch.cuda.is_available() and" in project.read()


def test_a_field_that_is_appended_to_a_template_goes_with_its_figure(project):
    code = """
        import torch

        parts = ["[{0}]"]
        if torch.cuda.is_available():
            parts.append("max mem: {memory:.0f}")
        line = " ".join(parts)
        if torch.cuda.is_available():
            print(line.format(0, memory=torch.cuda.max_memory_allocated()))
        else:
            print(line.format(0))
    """
    assert project.write(code).fix(port=True) == [] and "cuda" not in project.read()
