"""The everyday ways in which a program decides whether to use the GPU."""

import pytest

UNSAFE = ("--fix", "--unsafe-fixes")


def test_a_flag_beside_a_message_that_needs_cuda_leaves_that_guarded(project):
    flag = """
        import torch

        if torch.cuda.is_available():
            print(torch.cuda.get_device_name(0))
            ON = True
        else:
            ON = False
        """
    train = "import torch\nfrom flag import ON\nx = torch.ones(1)\nif ON:\n    x = x.cuda()\n"
    project.write({"flag.py": flag, "train.py": train}).run(*UNSAFE)
    assert "if torch.cuda.is_available():\n    print(" in project.read("flag.py")
    assert "x.to(device)" in project.read("train.py")


@pytest.mark.parametrize("read", ['cfg["device"]', 'cfg.get("device")'])
@pytest.mark.parametrize(("value", "is_opened"), [("cuda:0", False), ("auto", True)])
def test_a_fallback_stays_while_a_file_names_cuda(project, read, value, is_opened):
    train = f"""
        import torch, yaml

        cfg = yaml.safe_load(open("run.yaml"))
        device = {read} if torch.cuda.is_available() else "cpu"
        print(torch.ones(1).to(device))
        """
    project.write({"train.py": train, "run.yaml": f"device: {value}\n"}).fix(port=True)
    assert ("torch.cuda" not in project.read("train.py")) is is_opened


def test_one_who_asks_for_cuda_and_has_none_still_gets_the_cpu(project):
    text = """
        import sys
        import torch

        def resolve(name):
            device = torch.device("cuda" if name == "auto" else name)
            if device.type == "cuda" and not torch.cuda.is_available():
                return torch.device("cpu")
            return device

        print(torch.ones(1).to(resolve(sys.argv[1])))
        """
    assert not project.write(text).fix(port=True)
    assert 'if device.type == "cuda" and not torch.cuda.is_available():' in project.read()


def test_a_wrapper_follows_the_list_that_a_count_makes(project):
    text = """
        import torch

        def prepare():
            count = torch.cuda.device_count()
            return torch.device("cuda:0" if count > 0 else "cpu"), list(range(count))

        device, ids = prepare()
        net = torch.nn.Linear(1, 1).to(device)
        if len(ids) > 1:
            net = torch.nn.DataParallel(net, device_ids=ids)
        """
    project.write(text).run(*UNSAFE)
    assert "accel.data_parallel(net, device_ids=ids)" in project.read()


@pytest.mark.parametrize("factory", ["torch.{}.is_available", "lambda: torch.{}.is_available()"])
def test_a_field_whose_factory_is_the_probe(project, factory):
    text = f"""
        import torch
        from dataclasses import dataclass, field

        @dataclass
        class Options:
            cuda: bool = field(default_factory={factory.format("cuda")})

        print(torch.ones(1).to("cuda" if Options().cuda else "cpu"))
        """
    assert not project.write(text).fix(port=True)
    assert f"field(default_factory={factory.format('accelerator')})" in project.read()


def test_a_list_that_is_emptied_without_cuda(project):
    text = """
        import sys
        import torch

        ids = [int(each) for each in sys.argv[1:]]
        if not torch.cuda.is_available():
            ids = []
        print(torch.ones(1).to(f"cuda:{ids[0]}" if ids else "cpu"))
        """
    assert not project.write(text).fix(port=True)
    assert "if not torch.accelerator.is_available():" in project.read()


def test_a_file_that_names_cuda_does_not_hold_up_a_pick_that_spells_it(project):
    train = """
        import torch

        def pick():
            if torch.cuda.is_available():
                print("found")
                return torch.device("cuda:0")
            return torch.device("cpu")
        """
    project.write({"train.py": train, "other.yaml": "device: cuda\n"}).fix(port=True)
    assert "cuda" not in project.read("train.py")
