"""A program that ran on the CPU beside an accelerator must run once its device is widened, or stay as it is."""

import pytest
from machines import on_cpu, on_simulator

NAME = '"cuda" if torch.cuda.is_available() else "cpu"'
OBJECT = f"torch.device({NAME})"
MAIN = """\
import torch
from steps import step

def pick():
    return {pick}

where = pick()
net = torch.nn.Linear(2, 2)
{place}
print(step(net, where, {{"device": where}}))
"""
STEPS = """\
import torch

def step(net, where, config):
    x = torch.ones(2)
    {move}
    y = net(x).detach()
    {back}
    return y.numpy().shape
"""


def case(name, pick, move="x = x.to(where)", back="y = y.cpu()", place="net.to(where)", is_ported=True):
    files = {"main.py": MAIN.format(pick=pick, place=place), "steps.py": STEPS.format(move=move, back=back)}
    return pytest.param(files, is_ported, id=name)


@pytest.mark.parametrize("mode", ["unsafe_fixes", "port"])
@pytest.mark.parametrize(
    ("files", "is_ported"),
    [
        case("check-of-data", NAME, 'x = x.to("cuda") if net.weight.is_cuda else x'),
        case("check-with-else", NAME, "if net.weight.is_cuda:\n        x = x.cuda()\n    else:\n        x = x.cpu()"),
        case("probe-in-flag", NAME, "on = torch.cuda.is_available()\n    if on:\n        x = x.to(where)"),
        case("check-in-flag", NAME, 'on = where.startswith("cuda")\n    if on:\n        x = x.to(where)'),
        case("way-back", NAME, back="if torch.cuda.device_count():\n        y = y.cpu()"),
        case("item", NAME, 'if config["device"] == "cuda":\n        x = x.cuda()'),
        case("getattr", OBJECT, 'if getattr(net.weight.device, "type", None) == "cuda":\n        x = x.cuda()'),
        case("list", OBJECT, 'if where.type in ("cuda", "mps"):\n        x = x.to(where)', is_ported=False),
        case(
            "index",
            "0 if torch.cuda.is_available() else -1",
            "if where >= 0:\n        x = x.cuda(where)",
            place="if torch.cuda.is_available():\n    net.cuda(where)",
        ),
    ],
)
def test_the_program_still_runs(project, files, is_ported, mode):
    project.write(files).fix(**{mode: True})
    simulated = on_simulator(project.root / "main.py")
    assert (simulated.error, simulated.output) == ("", "(2,)\n")
    assert bool(simulated.ops) == (is_ported or mode == "port")
    assert on_cpu(project.root / "main.py").output == "(2,)\n"


def test_a_way_back_to_the_cpu_is_widened_although_the_device_has_to_stay(project):
    code = f"""
        import torch
        def main(x, table):
            device = {NAME}
            return x.to(device), getattr(table, f"run_{{device}}")
        def back(y):
            if y.is_cuda:
                y = y.cpu()
            return y
        """
    assert [each.code for each in project.write(code).fix()] == ["ACC106"]
    assert "is_cuda" not in project.read()


def test_a_count_among_several_results_takes_data_parallel_along(project):
    util = "import torch\n\ndef prepare():\n"
    util += '    return "cuda" if torch.cuda.is_available() else "cpu", torch.cuda.device_count()\n'
    main = "import torch\nfrom util import prepare\n\ndevice, count = prepare()\n"
    main += "net = torch.nn.Linear(2, 1).to(device)\n"
    project.write({"util.py": util, "main.py": main + "if count > 1:\n    net = torch.nn.DataParallel(net)\n"}).fix()
    assert "net = accel.data_parallel(net)" in project.read("main.py")


def test_a_wait_that_a_safe_fix_respelt_still_gets_its_flag_widened(project):
    code = """
        import torch

        def offload(tensors, buffers):
            must_wait = False
            for tensor, buffer in zip(tensors, buffers):
                must_wait = must_wait or tensor.is_cuda
                buffer.copy_(tensor, non_blocking=True)
            if must_wait:
                torch.cuda.current_stream().synchronize()
    """
    assert [each.code for each in project.write(code).fix(unsafe_fixes=False)] == ["ACC104"]
    assert project.fix() == [] and "is_cuda" not in project.read()


def test_a_tensors_move_in_a_class_with_a_cuda_method_is_fixed(project):
    boxes = """
        class Boxes:
            def __init__(self, corners):
                self.corners = corners

            def cuda(self):
                return Boxes(self.corners.cuda())
    """
    main = "import torch\nfrom boxes import Boxes\n\nprint(Boxes(torch.ones(2)).cuda())\n"
    assert project.write({"boxes.py": boxes, "main.py": main}).fix(port=True) == []
    assert "self.corners.to(" in project.read("boxes.py") and ".cuda()" in project.read("main.py")


def test_a_check_that_is_passed_by_position_as_a_switch_follows_its_device(project):
    predictor = """
        import torch

        class Base:
            def __init__(self, net, use_gpu):
                self.net = net.to("cuda" if use_gpu and torch.cuda.is_available() else "cpu")
    """
    main = """
        import torch
        from predictor import Base

        device = "cuda" if torch.cuda.is_available() else "cpu"
        Base(torch.nn.Linear(2, 2).to(device), device == "cuda")
    """
    assert project.write({"predictor.py": predictor, "main.py": main}).fix() == []
    assert "cuda" not in project.read("main.py") + project.read("predictor.py")
