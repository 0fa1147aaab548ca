"""What a port does about batches, downloaded weights and a scaler's state."""

import pytest
from machines import on_cpu, on_simulator

LOOP = "import torch\n\ndef run(loader, nets, net):\n    for batch in loader:\n        {}\n"
FETCH = """
    import torch
    from torch.utils import model_zoo

    URLS = {{"own": "https://example.org/own.pth", "resnet": "https://download.pytorch.org/models/resnet.pth"}}

    def build(net, name, url):
        net.load_state_dict({})
    """
SCALER = """
    import torch

    class Scaler:
        def __init__(self):
            self._scaler = torch.cuda.amp.GradScaler()

        def state_dict(self):
            return self._scaler.state_dict()

    def report(scaler):
        print(scaler.state_dict()["scale"])

    report(Scaler())
    """


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("batch.cuda().float()", "batch.to(accel.device(), dtype=torch.float32)"),
        ("batch['x'].cuda(0).float()", "batch['x'].to(accel.device(0), dtype=torch.float32)"),
        ("torch.from_numpy(batch).cuda().float()", "torch.from_numpy(batch).to(accel.device(), dtype=torch.float32)"),
        ("batch.cuda().float() / 255", "batch.to(accel.device()).float() / 255"),
        ("batch.long().cuda().float()", "batch.long().to(accel.device()).float()"),
        ("net.cuda().float()", "net.to(accel.device()).float()"),
        ("[each.cuda().float() for each in (net, nets)]", "[each.to(accel.device()).float() for each in (net, nets)]"),
    ],
)
def test_input_is_cast_by_its_move(project, before, after):
    project.write(LOOP.format(f"yield {before}")).fix(port=True)
    assert f"yield {after}\n" in project.read()


@pytest.mark.parametrize("settings", [{}, {"port": True, "target": ["xpu"]}])
def test_a_cast_stays_apart_without_a_port_to_mps(project, settings):
    project.write(LOOP.format("yield batch.cuda().float()")).fix(**settings)
    assert ").float()\n" in project.read()


@pytest.mark.parametrize(
    ("call", "is_reported"),
    [
        ('torch.hub.load_state_dict_from_url("https://example.org/a.pth")', True),
        ('model_zoo.load_url(URLS["own"], "cache")', True),
        ("model_zoo.load_url(URLS[name])", True),
        ('model_zoo.load_url(URLS["resnet"])', False),
        ('model_zoo.load_url(URLS["own"], "cache", "cpu")', False),
        ("model_zoo.load_url(url)", False),
    ],
)
def test_weights_from_elsewhere_are_loaded_on_the_cpu(project, call, is_reported):
    project.check(FETCH.format(call).replace("))\n", "))  # ACC108\n" if is_reported else "))\n"), port=True)
    assert not project.fix(port=True)
    assert ('map_location="cpu"' in project.read()) == is_reported


def test_the_scale_is_read_where_scaling_is_off(project):
    assert not project.write(SCALER).fix(port=True)
    assert on_cpu(project.root / "example.py").output == "1.0\n"
    assert on_simulator(project.root / "example.py").output == "65536.0\n"


def test_another_state_with_a_scale_is_left_alone(project):
    project.check("import torch\n\ndef report(layer):\n    return layer.state_dict()['scale']\n", port=True)
