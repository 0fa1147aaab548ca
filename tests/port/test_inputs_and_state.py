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


def test_a_download_that_may_be_torchscript_gets_no_mapping(project):
    project.check('import torch\n\nnet = torch.hub.load_state_dict_from_url("https://example.org/a.pth")\n', port=True)


def test_the_scale_is_read_where_scaling_is_off(project):
    assert not project.write(SCALER).fix(port=True)
    assert on_cpu(project.root / "example.py").output == "1.0\n"
    assert on_simulator(project.root / "example.py").output == "65536.0\n"


def test_another_state_with_a_scale_is_left_alone(project):
    project.check("import torch\n\ndef report(layer):\n    return layer.state_dict()['scale']\n", port=True)


def test_a_state_of_all_attributes_may_hold_objects(project):
    files = {
        "requirements.txt": "torch==2.4.1\n",
        "mixin.py": """
            class Saved:
                def state_dict(self):
                    return dict(vars(self))

                def load_state_dict(self, state):
                    vars(self).update(state)
            """,
        "example.py": """
            import torch
            from mixin import Saved

            class Trainer(Saved):
                def resume(self, path):
                    self.load_state_dict(torch.load(path, map_location="cpu"))

            Trainer().resume("state.pt")
            """,
    }
    project.write(files).fix(port=True)
    assert "weights_only=False" in project.read()


@pytest.mark.parametrize(("lightning", "torch"), [("2.3.3", "2.2.0"), ("2.4.0", "2.7.0")])
def test_torch_is_not_raised_past_the_checkpoints_of_an_old_lightning(project, lightning, torch):
    pins = f"torch==2.2.0\npytorch-lightning=={lightning}\n"
    project.write({"requirements.txt": pins, "example.py": "import torch\nprint(torch.ones(1).cuda())\n"}).fix(
        port=True
    )
    assert project.read("requirements.txt").startswith(f"torch=={torch}\n")


@pytest.mark.parametrize(("declared", "mark"), [("torch>=2.9", "  # ACC706"), ("torch==2.8.0", "")])
def test_what_torchaudio_dropped_is_reported_from_then_on(project, declared, mark):
    code = f"import torchaudio\nfrom torchaudio.sox_effects import effect_names{mark}\ntorchaudio.info('a'){mark}\n"
    project.check({"requirements.txt": declared, "example.py": code}, port=True)


def test_an_extension_that_is_built_only_with_cuda_is_reported_where_others_enter_it(project):
    code = """
        import torch
        from torch.utils.cpp_extension import load

        if torch.cuda.is_available():
            fast = load("fast", sources=["fast.cpp", "fast.cu"])
        else:
            fast = None

        def double(x):
            if x.device.type == "cpu":
                return x * 2
            return fast.double(x)  # ACC703

        def triple(x):
            return fast.triple(x) if x.is_cuda else x * 3
        """
    project.check(code, port=True)


@pytest.mark.parametrize(
    ("default", "options", "is_reported"),
    [
        ("torch.cuda.FloatTensor", "shuffle=True", True),
        ("torch.cuda.FloatTensor", "shuffle=False", False),
        ("torch.cuda.FloatTensor", "shuffle=True, generator=torch.Generator(torch.empty(0).device)", False),
        ("torch.FloatTensor", "shuffle=True", False),
    ],
)
def test_a_loader_that_shuffles_under_a_default_device_is_reported(project, default, options, is_reported):
    code = f"""
        import torch

        torch.set_default_tensor_type("{default}")
        print(len([*torch.utils.data.DataLoader(range(4), {options})]))
        """
    assert [each.code for each in project.write(code).fix(port=True)] == ["ACC706"] * is_reported
    assert bool(on_simulator(project.root / "example.py").error) == is_reported
