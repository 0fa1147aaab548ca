import pytest


def test_index_as_device(project):
    project.check("""
        import os
        import torch
        from deepspeed.accelerator import get_accelerator

        def direct(x):
            torch.ones(1, device=torch.cuda.current_device())  # ACC101
            x.to(get_accelerator().current_device())  # ACC101
            torch.device(torch.accelerator.current_device_index())  # ACC101
            torch.zeros(1, device=x.get_device())  # ACC101
            torch.load("a", map_location=0)  # ACC101
            x.to(0)  # ACC101

        def through_values(x, flag):
            rank = int(os.environ.get("LOCAL_RANK", 0))
            chosen = rank if flag else "cpu"
            x.to(chosen)  # ACC101
            first = 0
            torch.ones(1, device=first)  # ACC101
            place(x, rank)
            rank = torch.device("cpu")
            x.to(rank)

        def place(x, where):
            return x.to(where)  # ACC101

        def launched(x, args):
            x.to(args.local_rank)  # ACC101

        def index_is_wanted(model, kind):
            index = get_accelerator().current_device()
            get_accelerator().set_device(index)
            DDP(model, device_ids=[index])
            return torch.device(kind, index)

        class Buffer:
            def __init__(self):
                self.where = get_accelerator().current_device()

        class Child(Buffer):
            def make(self):
                return torch.ones(1, device=self.where)  # ACC101
    """)


def test_hardcoded_device(project):
    project.check("""
        import argparse
        import dataclasses
        import enum
        import torch

        class Kind(enum.Enum):
            DEVICE = "cuda"

        @dataclasses.dataclass
        class Config:
            device: str = "cuda"  # ACC102
            wheel: str = "cuda"

        def run(x, rank, options, device="cuda:0"):  # ACC102
            x.to(f"cuda:{rank}")  # ACC102
            x.to("cuda:%d" % rank)  # ACC102
            x.to("cuda:{}".format(rank))  # ACC102
            x.to("cuda:" + str(rank))  # ACC102
            torch.load("a", map_location={"cpu": "cuda:0"})  # ACC102
            load(device_map={"": "cuda"})  # ACC102
            init_device_mesh("cuda", (1,))  # ACC102
            torch.autocast(device_type="cuda")  # ACC102
            x.to(options.get("where", "cuda"))  # ACC102
            where = "cuda"  # ACC102
            torch.ones(1, device=where)
            label = "cuda"
            print(label, x.device == torch.device("cuda"), f"cuda: {rank}")
            x.to(_get_available_device_type() or "cuda")

        def options():
            parser = argparse.ArgumentParser()
            parser.add_argument("--device", default="cuda", choices=["cuda", "cpu"])  # ACC102
            parser.add_argument("--flavour", default="cuda")
    """)


def test_cuda_method(project):
    project.check("""
        import tvm

        class Toolchain:
            def cuda(self):
                return "12"

        class Wrapper(Base):
            def cuda(self):
                self.inner.cuda()
                return super().cuda()

        def run(x, chain: Toolchain):
            Toolchain().cuda()
            chain.cuda()
            tvm.cuda(0)
            return x.float().cuda(0, non_blocking=True)  # ACC103
    """)


def test_cuda_device_check(project):
    project.check("""
        import torch

        def rejects(x):
            if x.device.type != "cuda":  # ACC104
                raise ValueError("needs a GPU")

        def skips(x):
            if x.is_cuda:  # ACC104
                torch.cuda.synchronize()

        def compares(device):
            if device == torch.device("cuda"):  # ACC104
                torch.cuda.empty_cache()
            if device.type in ("cuda",):  # ACC104
                torch.cuda.empty_cache()

        def filters(xs):
            return [x for x in xs if x.is_cuda]  # ACC104

        def setting(x, device):
            torch.empty(2, pin_memory=device.type == "cuda")  # ACC104
            return x.to(device, non_blocking=device.type == "cuda")

        def omits(device):
            assert device.type in ("cuda", "xpu")  # ACC104

        def extension(x):
            assert x.is_cuda
            return torch.ops.house.fused(x)

        def fast_path(x):
            if x.is_cuda:
                return kernel[(1,)](x)
            return x + 1

        def unknown_work(x):
            if x.is_cuda:
                prepare(x)
    """)


def test_picks_and_ladders_give_one_finding(project):
    project.check("""
        import torch

        def expression(args):
            use = torch.cuda.is_available() and not args.slow
            a = torch.device("cuda:0" if use else "cpu")  # ACC106
            b = "cpu" if not use else "cuda"  # ACC106
            c = args.device if use else "cpu"  # ACC106
            return a, b, c

        def overwritten():
            device = "cpu"
            if torch.cuda.is_available():  # ACC106
                device = "cuda"
            return device

        def returned():
            if torch.cuda.is_available():  # ACC107
                return torch.device("cuda")
            if torch.backends.mps.is_available():
                return torch.device("mps")
            return torch.device("cpu")

        def first_arm_names_no_vendor():
            if is_cpu():  # ACC107
                return "cpu"
            if torch.cuda.is_available():
                return "cuda"
            if torch.xpu.is_available():
                return "xpu"

        def cuda_comes_last():
            found = torch.cuda.is_available()
            if not found:  # ACC106
                return torch.device("cpu")
            return torch.device("cuda")

        def separate_ifs():
            if torch.cuda.is_available():  # ACC107
                torch.cuda.empty_cache()
            if torch.xpu.is_available():
                torch.xpu.empty_cache()

        def matched(kind):
            match kind:  # ACC107
                case "cuda":
                    torch.cuda.synchronize()
                case "xpu":
                    torch.xpu.synchronize()

        def collectives(kind):
            return "xccl" if kind == "xpu" else "nccl"  # ACC107

        def different_work(kind):
            if kind == "cuda":
                return torch.cuda.memory_allocated()
            elif kind == "mps":
                return torch.mps.current_allocated_memory()
    """)


def test_runtime_rules(project):
    project.check("""
        import torch
        import torch.distributed as dist
        from torch.profiler import ProfilerActivity

        def run(x, backend="nccl"):  # ACC204
            dist.init_process_group(backend)
            dist.new_group(backend=dist.Backend.NCCL)  # ACC204
            connect(transfer_backend="nccl")
            x.type("torch.cuda.HalfTensor")  # ACC105
            launch(torch.cuda.current_stream().cuda_stream)  # ACC202
            Loader(pin_memory=torch.cuda.is_available())  # ACC201
            torch.xpu.synchronize()  # ACC208
            if torch.xpu.is_available():
                torch.xpu.synchronize()
            return [ProfilerActivity.CPU, ProfilerActivity.CUDA]  # ACC207

        def generic(x):
            torch.accelerator.synchronize(device=0)  # ACC205
            torch.accelerator.get_device_capability()[0]  # ACC205
            torch.accelerator.get_device_capability()["supported_dtypes"]
            torch.accelerator.current_accelerator().type  # ACC206
            torch.accelerator.current_accelerator() or "cpu"  # ACC206
            torch.accelerator.current_accelerator(check_available=True) or "cpu"
            if torch.accelerator.is_available():
                torch.accelerator.current_accelerator().type
            return torch.accelerator.memory_allocated()  # ACC206
    """)


def test_assumptions(project):
    project.check("""
        import ctypes
        import os
        import subprocess
        import torch

        RATES = {"NVIDIA H100": 990}

        def peak(device_name, queue):
            if "A100" in device_name:  # ACC301
                return 312
            elif "H100" in device_name.upper():
                return 990
            return "H100" in queue

        def looked_up():
            if torch.cuda.is_available():
                return RATES.get(torch.cuda.get_device_properties(0).name)  # ACC301

        def capability():
            if torch.cuda.is_available():
                major, _ = torch.cuda.get_device_capability()
                print(major, (torch.version.cuda or "0").split("."))
                return major >= 9  # ACC302

        def not_on_rocm():
            return torch.cuda.is_available() and torch.cuda.get_device_capability() >= (9, 0) and not is_hip()

        def environment():
            print(os.environ.get("CUDA_VISIBLE_DEVICES"))
            return len(os.environ["CUDA_VISIBLE_DEVICES"].split(","))  # ACC303

        def tools():
            command = "nvcc --version"  # ACC304
            subprocess.run(command.split())
            ctypes.CDLL("libcuda.so.1")  # ACC304
            print("nvidia-smi")

        def launch(kernel, x):
            kernel[(1,)](x, num_warps=32)  # ACC504
            kernel[(1,)](x, num_warps=32 if not is_hip() else 16)
    """)


def test_import_time_calls(project):
    project.check(
        {
            "pkg/__init__.py": "",
            "pkg/state.py": """
                import torch

                ONES = torch.ones(1).cuda()  # ACC103 ACC404
                COUNT = torch.cuda.device_count()  # ACC201
                SAFE = torch.cuda.get_device_name() if torch.cuda.is_available() else ""

                def run(stream=torch.cuda.Stream()):  # ACC201 ACC404
                    pass
            """,
            "script.py": "import torch\n\nones = torch.ones(1).cuda()  # ACC103\nprint(ones)\n",
        }
    )


def test_triton_on_rocm_concerns_only_what_the_package_loads(project):
    probe = "try:\n    import triton{}\n    HAS = True\nexcept ImportError:\n    HAS = False\n"
    project.check(
        {
            "pkg/__init__.py": "from .flags import HAS\n",
            "pkg/flags.py": probe.format("  # ACC402"),
            "pkg/elsewhere.py": probe.format(""),
        }
    )


def test_a_check_is_followed_through_a_variable(project):
    project.check("""
        import torch

        def waits(x):
            on_gpu = x.is_cuda  # ACC104
            if on_gpu:
                torch.cuda.synchronize()

        def moves(layer, device):
            index = device.index if device.type == "cuda" else None  # ACC104
            if index is not None:
                layer.cuda(index)

        def picks_a_kernel(x):
            on_gpu = x.is_cuda
            if on_gpu:
                torch.cuda.synchronize()
            return fast(x) if on_gpu else slow(x)
    """)


def test_checks_that_overlook_other_accelerators(project):
    project.check("""
        import torch

        def upload(x):
            if not x.is_cuda:  # ACC104
                x = x.cuda()  # ACC103

        def count(devices):
            if is_xpu_available():
                return torch.xpu.device_count()
            return len([each for each in devices if each.type == "cuda"])  # ACC104

        def check_arch(kind):
            if kind == "cuda":
                torch.cuda.ipc_collect()
            else:
                assert kind == "xpu"  # ACC104

        def dispatch(kind):
            if kind == "cuda":
                first()
            else:
                assert kind == "xpu"
                second()
    """)
    assert [each.targets for each in project.lint()][-2:] == [("npu", "hpu", "mps")] * 2


def test_ladders_that_are_not_spelt_with_elif(project):
    project.check("""
        import torch

        def fallback_first():
            if not is_xpu_available():  # ACC107
                torch.cuda.synchronize()
            else:
                torch.xpu.synchronize()

        def nested():
            if not (torch.cuda.is_available() or is_xpu_available()):  # ACC107
                return 0
            else:
                if is_xpu_available():
                    return torch.xpu.device_count()
                else:
                    return torch.cuda.device_count()

        def has_several():
            return (
                (is_npu_available() and torch.npu.device_count() > 1)
                or torch.cuda.device_count() > 1  # ACC107
            )

        def has_any():
            return torch.cuda.is_available() or torch.xpu.is_available()
    """)


@pytest.mark.parametrize(
    ("call", "min_torch", "targets"),
    [
        ("torch.amp.GradScaler(enabled=x)", "2.15", "xpu npu hpu mps"),
        ("torch.amp.GradScaler()", "2.16", ""),
        ("torch.amp.GradScaler(x.device.type)", "2.13", ""),
        ("torch.amp.GradScaler(**x)", "2.13", ""),
        ("torch.is_autocast_enabled()", "2.16", "xpu npu hpu mps"),
        ("x.is_cuda and torch.is_autocast_enabled()", "2.13", ""),
        ("torch.random.fork_rng()", "2.12", "xpu npu hpu mps"),
        ("torch.random.fork_rng()", "2.13", ""),
        ("torch.random.fork_rng(devices=[])", "2.12", ""),
        ("torch.random.fork_rng(devices=[x])", "2.13", "cpu"),
        ("torch.random.fork_rng([x], device_type=x.type)", "2.12", ""),
    ],
)
def test_device_types_that_default_to_cuda(project, call, min_torch, targets):
    found = project.write(f"import torch\ndef run(x):\n    return {call}\n").lint(min_torch=min_torch)
    assert [(each.code, " ".join(each.targets)) for each in found] == [("ACC109", targets)] * bool(targets)


def test_pinned_memory(project):
    project.check("""
        import torch
        from torch.utils.data import DataLoader

        class Batch:
            def pin_memory(self):
                self.x = self.x.pin_memory()

        def stage(x, pin, data):
            x.pin_memory()  # ACC209
            torch.empty(3, pin_memory=True)  # ACC209
            torch.empty(3, pin_memory=pin)
            DataLoader(data, pin_memory=True)
            Batch().pin_memory()
            if pin:
                x.pin_memory()
            if x.device.type != "cpu" or torch.accelerator.is_available():
                x.pin_memory()
    """)


def test_out_of_memory_by_its_wording(project):
    project.check("""
        import torch

        def retries(error):
            return "CUDA out of memory" in str(error)  # ACC306

        def retries_some(error):
            signs = [
                "CUDA out of memory.",  # ACC306
                "XPU out of memory.",
            ]
            return any(sign in error.args[0] for sign in signs)

        FATAL = ["CUDA out of memory"]  # ACC306

        def is_fatal(output):
            for pattern in FATAL:
                if re.search(pattern, output):
                    return f"found {pattern}"

        def retries_all(error):
            return "CUDA out of memory" in str(error) or "out of memory" in str(error).lower()

        def by_class(error):
            return isinstance(error, torch.OutOfMemoryError) or "CUDA out of memory" in str(error)

        def pretends():
            raise RuntimeError("CUDA out of memory")
    """)
    everywhere = ("xpu", "npu", "hpu", "mps")
    assert [each.targets for each in project.lint()] == [everywhere, ("npu", "hpu", "mps"), everywhere]


@pytest.mark.parametrize(("arguments", "label"), [(", device_ids=[rank]", "  # ACC204"), ("", "")])
def test_gloo_is_reported_only_for_training_on_a_device(project, arguments, label):
    project.check(f"""
        import torch.distributed as dist
        from torch.nn.parallel import DistributedDataParallel as DDP

        def train(model, rank):
            dist.init_process_group("gloo"){label}
            dist.new_group(backend="gloo")
            return DDP(model{arguments})
    """)
