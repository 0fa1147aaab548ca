"""A test that wraps a model and those that reach through the wrapper change together, or not at all."""

import pytest
from machines import on_simulator

PROBE, SEVERAL = "torch.cuda.is_available()", "torch.cuda.device_count() > 1"
WRAPS = f"""import torch

net, x = torch.nn.Linear(2, 3), torch.ones(1, 2)
if {PROBE}:
    net = torch.nn.DataParallel(net).cuda()
    x = x.cuda()
net(x)
"""
TORCH = {"requirements.txt": "torch>=2.8\n"}
both_modes = pytest.mark.parametrize("port", [False, True])


@both_modes
@pytest.mark.parametrize(
    "reader",
    [
        f"inner = net.module if {PROBE} else net",
        f"inner = net if not {PROBE} else net.module",
        f"inner = net\nif {PROBE}:\n    inner = inner.module",
        f"def bare():\n    if not {PROBE}:\n        return net\n    return net.module\ninner = bare()",
        f"prefix = 'module.' if {PROBE} else ''\nnet.state_dict()[prefix + 'bias']\ninner = net.module",
        f"keys = list(net.state_dict())\nif {PROBE}:\n    keys = [k[7:] for k in keys]\ninner = net.module\n"
        "inner.state_dict()[keys[0]]",
    ],
)
def test_the_inner_model_is_still_found(project, reader, port):
    project.write({**TORCH, "example.py": f"{WRAPS}{reader}\nprint(inner.out_features)\n"}).fix(port=port)
    done = on_simulator(project.root / "example.py")
    assert (done.output, done.error, done.ops > 0) == ("3\n", "", True)


@both_modes
def test_the_reader_is_in_another_file(project, port):
    saving = f"import torch\n\ndef width(net):\n    return (net.module if {PROBE} else net).out_features\n"
    main = f"from saving import width\n{WRAPS}print(width(net))\n"
    project.write({**TORCH, "saving.py": saving, "other.py": saving, "example.py": main}).fix(port=port)
    assert on_simulator(project.root / "example.py")[:2] == ("3\n", "")
    assert port or project.read("other.py") == saving


@both_modes
def test_a_widened_reader_brings_the_wrapper_along(project, port):
    code = f"""
        import torch
        from torch.nn import DataParallel as Spread

        def spread(net):
            return Spread(net) if {SEVERAL} else net

        def state(net):
            if {SEVERAL}:
                torch.cuda.synchronize()
                return net.module.state_dict()
            return net.state_dict()
        """
    project.write({**TORCH, "example.py": code}).fix(port=port)
    assert project.read().count("torch.accelerator.device_count() > 1") == 2


@both_modes
def test_cudas_own_work_on_the_inner_model_stays(project, port):
    tuning = f"if {PROBE}:\n    net.module.major = torch.cuda.get_device_capability()[0]\n"
    project.write({**TORCH, "example.py": WRAPS + tuning}).fix(port=port)
    assert "data_parallel(net)" in project.read()
    assert project.read().endswith(tuning)


def test_a_reader_that_needs_cuda_holds_the_wrapper_back(project):
    reader = f"if {PROBE}:\n    import flash_attn\n    flash_attn.patch(net.module)\nelse:\n    print(net.weight)\n"
    left = project.write({**TORCH, "example.py": WRAPS + reader}).fix()
    assert {"flash_attn" in each.no_fix_reason for each in left} == {True}
    assert project.read() == WRAPS + reader
