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
