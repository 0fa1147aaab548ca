import pytest
from support import clean

LIGHTNING = "import torch\nimport pytorch_lightning as pl\n\n"


def test_lightning_accelerator(project):
    source = """
        class Own(pl.Trainer):
            pass

        def derived():
            return Own(accelerator="gpu")  # ACC833

        def once():
            return pl.Trainer(accelerator="cuda")  # ACC833

        def default(accelerator="gpu"):  # ACC833
            return pl.Trainer(accelerator=accelerator)

        def spread(options):
            options["accelerator"] = "gpu"  # ACC833
            return pl.Trainer(**options)

        def picked():
            return pl.Trainer(accelerator="gpu" if torch.cuda.is_available() else "cpu")  # ACC833

        def as_asked(count):
            return pl.Trainer(accelerator="gpu" if count else "cpu")

        def other(cluster):
            return cluster.reserve(accelerator="gpu")
        """
    project.check(LIGHTNING + clean(source))


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (
            "accelerator='gpu' if torch.cuda.is_available() else 'cpu', seed=torch.seed()",
            "accelerator='auto', seed=torch.seed()",
        ),
        ("accelerator='gpu', devices=[0, 1]", "accelerator='gpu', devices=[0, 1]"),
    ],
)
def test_lightning_fix(project, before, after):
    project.write(f"{LIGHTNING}pl.Trainer({before})\n").fix()
    assert project.read() == f"{LIGHTNING}pl.Trainer({after})\n"


def test_port_tells_that_lightning_lacks_a_backend(project):
    project.write('import lightning\n\nlightning.Trainer(accelerator="gpu")\n')
    assert [(each.code, each.targets) for each in project.fix(port=True)] == [("ACC834", ("xpu", "npu", "hpu"))]
    assert project.found() == project.found(port=True, target=["mps"]) == []
    project.write({"intel.py": "class XPUAccelerator:\n    pass\n"})
    assert project.found(target=["xpu"]) == []


DISTRIBUTED = """
    import torch
    import torch.distributed as dist

    def is_alone():
        return not torch.distributed.is_initialized()  # ACC835

    def _in_group():
        return dist.is_initialized()

    def size():
        return dist.get_world_size() if dist.is_available() and _in_group() else 1

    def start():
        if not dist.is_initialized():
            dist.init_process_group()

    def setup(rank):
        dist.init_process_group(rank=rank)

    def setup_if_several(size):
        if size == 1:
            return
        dist.init_process_group()

    def work(rank):
        setup(rank)
        if dist.is_initialized():
            dist.barrier()

    def work_alone_too(size):
        setup_if_several(size)
        if dist.is_initialized():  # ACC835
            dist.barrier()

    def demand():
        if not dist.is_initialized():
            raise RuntimeError("start a group first")
    """


def test_distributed_not_built(project):
    project.check(DISTRIBUTED, port=True)
    assert project.found(port=True, target=["mps"]) == project.found() == []
    assert project.fix(port=True) == []
    assert "not (torch.distributed.is_available() and torch.distributed.is_initialized())" in project.read()


def test_device_choices(project):
    source = """
        from typing import Literal
        import click
        import pydantic
        import torch

        KINDS = ("cpu", "cuda")

        @click.option("--device", type=click.Choice(["cpu", "cuda"]))  # ACC836
        def main(device):
            pass

        def declare(parser):
            parser.add_argument("--device", choices=KINDS)  # ACC836
            parser.add_argument("--device", choices=["auto", "cuda", "mps"])
            parser.add_argument("--timer", choices=["cpu", "cuda"])

        class Settings(pydantic.BaseModel):
            device: Literal["cpu", "cuda"] = "cpu"  # ACC836

        def hinted(device: Literal["cpu", "cuda"]):
            pass
        """
    project.check(source, port=True, target=["mps"])
    [left] = project.fix(port=True, target=["mps"])
    assert "defined elsewhere" in left.no_fix_reason
    assert project.read().count('["cpu", "cuda", "mps"]') == 2


def test_list_of_cpu_and_cuda_is_opened(project):
    source = 'def embed(net, x):\n    assert x.device.type in ("cuda", "cpu")  # ACC104\n    return net(x)\n'
    project.check(source, port=True)
    assert project.fix(port=True) == project.found() == []


def test_refusing_cuda_where_it_was_asked_for_is_no_gate(project):
    source = """
        import torch

        def start(device):
            if device.type == "cuda" and not torch.cuda.is_available():
                raise SystemExit("there is no CUDA")
            assert device.type != "cuda" or torch.cuda.is_available()
            if device.type != "cpu" and not torch.cuda.is_available():  # ACC701
                raise SystemExit("there is no GPU")
        """
    project.check(source, port=True)


def test_cuda_extension(project):
    source = """
        import os
        from torch.utils import cpp_extension

        def make(name):
            return cpp_extension.CUDAExtension(name, [name + ".cu"])  # ACC843

        def make_optional(name):
            return cpp_extension.CUDAExtension(name, [name + ".cu"])

        if __name__ == "__main__":
            extensions = [make("warp")]
            if os.environ.get("WITH_BLUR"):
                extensions.append(make_optional("blur"))
        """
    project.check({"setup.py": source}, port=True)


def test_default_of_a_click_option(project):
    source = """
        @click.option("--accelerator", type=click.Choice(["gpu", "cpu"]), default="gpu")  # ACC833
        def main(
            accelerator="gpu",
        ):
            return pl.Trainer(accelerator=accelerator)
        """
    project.check(f"import click\n{LIGHTNING}{clean(source)}")
    assert project.fix() == []
    assert 'click.Choice(["gpu", "cpu", "auto"]), default="auto"' in project.read()


@pytest.mark.parametrize(
    ("source", "target", "reason"),
    [
        ('pl.Trainer(accelerator="gpu")', "xpu", "silently"),
        ('way = FSDPStrategy()\npl.Trainer(accelerator="gpu", strategy=way)', "cpu", "strategy"),
        ('pl.Trainer(accelerator="gpu", strategy="deepspeed" if many else "auto")', "cpu", "strategy"),
        ('given["accelerator"] = "gpu"\nflag = given["accelerator"] != "gpu"\npl.Trainer(**given)', "cpu", "tests"),
    ],
)
def test_auto_is_held_back(project, source, target, reason):
    [left] = project.write(f"{LIGHTNING}{source}\n").fix(target=[target], select=["ACC833"])
    assert reason in left.no_fix_reason


def test_choices_stay_where_the_rest_get_the_cpu(project):
    source = """
        import click, torch

        @click.option("--device", type=click.Choice(["cuda", "mps", "none"]))
        def main(device):
            if device == "cuda":
                place = "cuda:0"
            elif device == "mps":
                place = "mps"
            else:
                place = "cpu"
            return torch.ones(1, device=place)
        """
    [left] = project.write(source).fix(port=True, select=["ACC836"])
    assert "for the CPU" in left.no_fix_reason


def test_raise_that_leads_to_a_fallback_is_no_gate(project):
    source = """
        import torch

        try:
            if not torch.cuda.is_available():
                raise ImportError
            from flash_attn import flash_attn_func
        except ImportError:
            flash_attn_func = None
        """
    project.check(source, port=True)


def test_named_list_of_devices_is_a_gate(project):
    source = """
        KINDS = ("cpu", "cuda")

        def place(net, kind):
            if kind not in KINDS:  # ACC701
                raise ValueError(kind)
            return net.to(kind)

        def check(x):
            assert x.device.type in KINDS, "no such device"  # ACC701
        """
    project.check(source, port=True)


def test_gpus_of_lightning_1(project):
    source = """
        pl.Trainer(gpus=1)  # ACC833
        pl.Trainer(gpus=[0, 1])  # ACC833
        pl.Trainer(gpus=-1)  # ACC833
        pl.Trainer(gpus=0)
        pl.Trainer(gpus=1 if wanted else 0)
        cluster.reserve(gpus=1)
        """
    project.check(LIGHTNING + clean(source))
    assert len(project.fix()) == 3


@pytest.mark.parametrize(
    ("requirements", "is_reported"),
    [
        ("pytorch_lightning==1.5.10", True),
        ("pytorch_lightning==1.6.0", False),
        ("lightning<2.1", False),
        ("lightning==2.1.0", True),
        ("lightning>=1.8", True),
        ("lightning==2.1.0\nlightning-habana", False),
        ("lightning\nlightning-habana", True),
    ],
)
def test_the_releases_of_lightning_that_know_gaudi(project, requirements, is_reported):
    project.write({"train.py": "import lightning\n\nlightning.Trainer()\n", "requirements.txt": requirements})
    assert len(project.found(select=["ACC834"], target=["hpu"])) == is_reported
    assert len(project.found(select=["ACC834"], target=["xpu"])) == 1


def test_an_absl_flag_that_lists_devices(project):
    source = (
        'import torch\nfrom absl import flags\n\nflags.DEFINE_enum("device", "cpu", ["cpu", "cuda"], "")  # ACC836\n'
    )
    project.check(source, port=True, target=["mps"])
    assert project.fix(port=True, target=["mps"]) == []
    assert '["cpu", "cuda", "mps"]' in project.read()
