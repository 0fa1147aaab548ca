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
            return x.to(device, non_blocking=device.type == "cuda")  # ACC104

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
