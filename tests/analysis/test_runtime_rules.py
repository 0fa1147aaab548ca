import pytest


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
