"""Options that stand before CUDA's code, or that say whether there is a GPU."""

import pytest

USE = "def run(use_flash_attn):\n    if use_flash_attn:\n        import flash_attn{}\n\n"
PARSER = "parser = argparse.ArgumentParser()\nparser.add_argument({})\nrun(parser.parse_args().use_flash_attn)"
FIELD = (
    "@dataclasses.dataclass\nclass Options:\n    use_flash_attn: bool = dataclasses.field(default={})\n"
    "(options,) = transformers.HfArgumentParser((Options,)).parse_args_into_dataclasses()\nrun(options.use_flash_attn)"
)


@pytest.mark.parametrize(
    ("program", "label"),
    [
        (PARSER.format('"--use_flash_attn", default=True'), "  # ACC703"),
        (PARSER.format('"--plain", dest="use_flash_attn", action="store_false"'), "  # ACC703"),
        (PARSER.format('"--use_flash_attn", action="store_true"'), ""),
        (FIELD.format(True), "  # ACC703"),
        (FIELD.format(False), ""),
        ("if torch.version.cuda:\n    run(True)", ""),
    ],
)
def test_a_switch_that_is_on_by_default_keeps_nobody_out(project, program, label):
    head = "import argparse, dataclasses, torch, transformers\n\n"
    project.check(f"{head}{USE.format(label)}{program}\n", port=True, select=["ACC703"])


def test_a_flag_that_is_added_to_the_options_follows_the_data(project):
    main = """
        import argparse, torch
        from runner import evaluate

        args = argparse.ArgumentParser().parse_args()
        args.use_gpu = torch.cuda.is_available()
        if args.use_gpu:
            torch.backends.cudnn.benchmark = True
        evaluate(args)
    """
    runner = """
        import torch

        def evaluate(args):
            net = torch.nn.Linear(3, 3)
            if args.use_gpu:
                net.to(args.local_rank)
            print(net(torch.rand(2, 3).cuda()))
    """
    assert project.write({"main.py": main, "runner.py": runner}).fix(port=True) == []
    assert "args.use_gpu = torch.accelerator.is_available()" in project.read("main.py")


def test_an_option_that_only_has_cuda_in_its_name_is_open_to_all(project):
    code = """
        import torch

        class Base:
            def __init__(self, cuda_efficient):
                self.cuda_efficient = cuda_efficient

            def step(self, x, device):
                if self.cuda_efficient:
                    x = x.to(device)
                return x

        class Net(Base):
            def __init__(self, config):
                super().__init__(config["lean"] if "lean" in config else False)
    """
    project.check(code, port=True)


def test_a_choice_of_two_backends_is_told_apart_by_gloo(project):
    code = """
        import torch

        backend = "nccl" if torch.cuda.is_available() else "gloo"
        torch.distributed.init_process_group(backend)
        print(torch.ones(2, device="cuda" if backend == "nccl" else "cpu"))
    """
    project.write(code).fix(port=True, target=["xpu"])
    assert 'if backend != "gloo" else "cpu"' in project.read()


def test_a_load_that_others_make_on_the_cpu_stays_as_it_is(project):
    code = """
        import torch

        def restore(net, path):
            if torch.cuda.is_available():
                state = torch.load(path)
            else:
                state = torch.load(path, map_location="cpu")
            net.load_state_dict(state)
    """
    project.check(code, port=True)
