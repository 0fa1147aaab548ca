"""What programs from torch's early years do with flags, types, counts and lengths."""

import pytest

STEP = "from config import *\n\ndef step(x):\n    if ON:\n        x = x.cuda()\n    return x\n"
PACK = """
    import torch
    from torch.nn.utils.rnn import pack_padded_sequence

    def encode(x, lengths):
        return pack_padded_sequence(x, {})

    def train(x, sizes, device):
        encode(x.to(device), {})
    """


@pytest.mark.parametrize(
    "flag",
    [
        "if torch.cuda.is_available():\n    ON = True\nelse:\n    ON = False\n",
        "ON = False\nif torch.cuda.is_available(): ON = True\n",
    ],
)
def test_a_flag_that_an_if_sets_keeps_its_readers(project, flag):
    files = {"config.py": f"import torch\n{flag}", "net.py": STEP, "main.py": "from net import step\nprint(step(1))\n"}
    assert not project.write(files).fix(port=True)
    assert "torch.cuda" not in project.read("config.py")
    assert "    if ON:\n        x = x.to(" in project.read("net.py")


def test_a_move_ahead_of_cudas_type_goes(project):
    project.write("import torch\n\ndef put(x):\n    return x.cuda().type(torch.cuda.FloatTensor)\n").fix(port=True)
    assert "return x.to(accel.device(), torch.float32)\n" in project.read()


def test_the_name_of_the_double_type_is_float64(project):
    text = 'import torch\n\ndef put(x, device):\n    return x.type("torch.DoubleTensor").to(device)  # ACC305\n'
    project.check(text, target=["mps"])


def test_a_count_that_shapes_a_batch_is_that_of_data_parallel_and_one_on_the_cpu(project):
    text = """
        import torch

        def step(net, x):
            count = torch.cuda.device_count()
            return torch.nn.DataParallel(net)(x.view(count, -1, 3).flatten(0, 1))
        """
    project.write(text).fix(port=True, target=["xpu"])
    assert "count = accel.data_parallel_count()" in project.read()
    project.write(text).fix(port=True)
    assert "count = max(accel.data_parallel_count(), 1)" in project.read()


@pytest.mark.parametrize(
    "packed, given, fixed",
    [
        ("lengths", "sizes.to(device)", "lengths.cpu()"),
        ("lengths=lengths[:4] - 1", "sizes.to(device)", "lengths=(lengths[:4] - 1).cpu()"),
        ("lengths", "(x.to(device) != 0).sum(1)", "lengths.cpu()"),
        ("lengths", "sizes", "lengths"),
        ("lengths.tolist()", "sizes.to(device)", "lengths.tolist()"),
        ("lengths", "sizes.to(device).cpu()", "lengths"),
        ("lengths", 'sizes.to("cpu")', "lengths"),
    ],
)
def test_lengths_that_were_moved_come_back_for_packing(project, packed, given, fixed):
    assert not project.write(PACK.format(packed, given)).fix(port=True)
    assert f"pack_padded_sequence(x, {fixed})\n" in project.read()


def test_lengths_that_a_newer_torch_has_taken_are_on_the_host(project):
    project.check({"requirements.txt": "torch>=1.7\n", "net.py": PACK.format("lengths", "sizes.to(device)")}, port=True)


OWN = """
    import torch

    class Agent({}):
        def cuda(self):
            self.ready = True
            {}

    def learn(loader, agents):
        for x, y in loader:
            x = x.cuda()
        for each in agents:
            each.cuda()
    """


@pytest.mark.parametrize(
    "base, last, is_fixed", [("torch.nn.Module", "return self", True), ("", "pass", True), ("", "return self", False)]
)
def test_a_projects_own_cuda_holds_up_only_the_moves_that_may_call_it(project, base, last, is_fixed):
    project.write(OWN.format(base, last)).fix(port=True)
    assert "each.cuda()" in project.read()
    assert ("x = x.to(" in project.read()) is is_fixed


CHOOSE = 'import os\n\ndef choose(args):\n    os.environ["CUDA_VISIBLE_DEVICES"] = args.gpu\n'
TEMPLATE = 'def fill(args):\n    args.device = "cuda"\n'
USE = "torch.ones(1).to(args.device)\n"


@pytest.mark.parametrize(
    "options, main, is_early",
    [
        ("fill(args)\n", "choose(args)\n", True),
        ("", "fill(args)\nchoose(args)\n", True),
        ("", "choose(args)\nfill(args)\n", False),
    ],
)
def test_a_device_that_is_named_before_the_visible_ones_are_chosen_is_not_probed(project, options, main, is_early):
    files = {
        "gpus.py": CHOOSE,
        "template.py": TEMPLATE,
        "options.py": f"import argparse\nfrom template import fill\nargs = argparse.Namespace()\n{options}",
        "main.py": f"import torch\nfrom gpus import choose\nfrom options import args, fill\n{main}{USE}",
    }
    project.write(files).fix(port=True)
    assert f"args.device = accel.{'accelerator_type()' if is_early else 'device().type'}" in project.read("template.py")


@pytest.mark.parametrize(
    "code",
    [
        "def run(nets):\n    for net in nets:\n        net.cuda().float()\n",
        "def run(saved, x):\n    net = saved['net'].cuda().float()\n    return net(x)\n",
        "class Batch:\n    def float(self): ...\ndef run(batch):\n    return batch[0].cuda().float()\n",
    ],
)
def test_what_may_be_no_tensor_is_not_cast_by_its_move(project, code):
    assert not project.write(f"import torch\n{code}").fix(port=True)
    assert ".to(accel.device()).float()" in project.read()


def test_a_seed_follows_a_fork_that_serves_any_accelerator(project):
    text = """
        import torch

        def sample(seed, device):
            with torch.random.fork_rng(devices=[device] if device.type == "cuda" else []):
                torch.cuda.manual_seed(seed)
                return torch.randn(3, device=device)

        print(sample(0, torch.device("cuda" if torch.cuda.is_available() else "cpu")))
        """
    assert not project.write(text).fix(port=True, min_torch="2.13")


@pytest.mark.parametrize(
    "before, packed",
    [
        ("if torch.is_tensor(lengths): lengths = lengths.tolist()", "lengths"),
        ("if x.dim() == 2: lengths = [len(x)]", "torch.as_tensor(lengths).cpu()"),
        ("if x.dim() == 2: lengths = lengths.cpu()", "torch.as_tensor(lengths).cpu()"),
        ("lengths, order = torch.sort(lengths)", "lengths.cpu()"),
    ],
)
def test_lengths_that_may_be_a_list_are_not_asked_for_a_method(project, before, packed):
    text = PACK.format("lengths", "sizes.to(device)").replace("        return", f"        {before}\n        return")
    assert not project.write(text).fix(port=True)
    assert f"pack_padded_sequence(x, {packed})\n" in project.read()


@pytest.mark.parametrize(
    ("made", "called", "is_found"), [("None", "sizes.cuda()", True), ("sizes.cuda()", "[1]", False)]
)
def test_forward_takes_the_arguments_of_a_call_and_not_those_of_the_constructor(project, made, called, is_found):
    text = f"""
        import torch

        class Encoder(torch.nn.Module):
            def forward(self, x, lengths):
                return torch.nn.utils.rnn.pack_padded_sequence(x, lengths)

        def train(x, sizes):
            encoder = Encoder(x, {made})
            return encoder(x, {called})
        """
    assert ("ACC706" in {each.code for each in project.write(text).lint(port=True)}) is is_found


@pytest.mark.parametrize(
    "flag, test",
    [
        ("slow = False\nif not torch.cuda.is_available():\n    slow = True\n", "not slow"),
        ("fast = True\nif not torch.cuda.is_available():\n    print('none')\n    fast = False\n", "fast"),
    ],
)
def test_a_flag_that_is_set_for_the_lack_of_cuda_opens_and_keeps_its_readers(project, flag, test):
    assert not project.write(f"import torch\n{flag}x = torch.ones(1)\nif {test}:\n    x = x.cuda()\n").fix(port=True)
    assert "if not torch.accelerator.is_available():" in project.read()
    assert f"if {test}:\n    x = x.to(device)" in project.read()


def test_a_network_from_a_loader_is_no_batch(project):
    text = OWN.format("torch.nn.Module", "return self").replace("x = x.cuda()", "x = x.cuda(); x(y)")
    project.write(text).fix(port=True)
    assert "x = x.cuda()" in project.read()


def test_chunks_are_as_many_as_the_devices(project):
    text = """
        import torch

        def deal(net, x):
            count = torch.cuda.device_count()
            return torch.nn.DataParallel(net), x.chunk(count)
        """
    assert not project.write(text).fix(port=True, target=["xpu"])
    assert "count = torch.accelerator.device_count()" in project.read()


def test_the_count_of_data_parallel_is_zero_on_the_cpu_too(project):
    text = """
        import torch

        def wrap(net, size):
            count = torch.cuda.device_count()
            return torch.nn.DataParallel(net), 8 * count, size // count
        """
    assert [each.code for each in project.write(text).fix(port=True)] == ["ACC206"]
    assert "data_parallel_count()" in project.read()


@pytest.mark.parametrize(
    "more, fixed",
    [
        ("torch.cuda.set_device(device)", "device = accel.device(torch.distributed.get_rank() % max("),
        ("print(device)", "draw(net.to(accel.device(device)), device=accel.device(device))"),
        ("vendor.Reader(device=device)", "draw(net.to(accel.device(device)), device=accel.device(device))"),
        ("net.cuda(device)", "draw(net.to(accel.device(device)), device=accel.device(device))"),
    ],
)
def test_the_remainder_of_a_rank_is_an_index(project, more, fixed):
    train = f"""
        import torch, vendor
        from draw import draw

        def main(net):
            device = torch.distributed.get_rank() % torch.cuda.device_count()
            {more}
            return draw(net.to(device), device=device)
        """
    draw = "import torch\ndef draw(net, device):\n    assert device is not None\n    return torch.ones(1).to(device)\n"
    assert not project.write({"train.py": train, "draw.py": draw}).fix(port=True)
    assert fixed in project.read("train.py")


@pytest.mark.parametrize("run", ["Encoder().cuda().eval()", "Encoder().forward", "torch.nn.DataParallel(Encoder())"])
def test_forward_is_run_through_a_move_a_wrapper_or_by_name(project, run):
    text = f"""
        import torch

        class Encoder(torch.nn.Module):
            def forward(self, x, lengths):
                return torch.nn.utils.rnn.pack_padded_sequence(x, lengths)

        def train(x, sizes):
            encode = {run}
            return encode(x, sizes.cuda())
        """
    assert "ACC706" in {each.code for each in project.write(text).lint(port=True)}
