"""A fix that sends a copy to MPS lets it wait there, where its source may be freed."""

import pytest
from rewrites import assert_rewrites

pytestmark = pytest.mark.usefixtures("project")
NOT_MPS = 'accel.device().type != "mps"'


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("x[n] = x[n].cuda(non_blocking=True)", f"x[n] = x[n].to(accel.device(), non_blocking={NOT_MPS})"),
        ("x = x.cuda(n, True)", f"x = x.to(accel.device(n), non_blocking={NOT_MPS})"),
        (
            'return x.float().to("cuda", non_blocking=True)',
            f"return x.float().to(accel.device(), non_blocking={NOT_MPS})",
        ),
        (
            "fast = True\nx = x.cuda(non_blocking=fast)",
            f"fast = True\nx = x.to(accel.device(), non_blocking=fast and {NOT_MPS})",
        ),
        ("y = x.cuda(non_blocking=True)", "y = x.to(accel.device(), non_blocking=True)"),
        ("return x.cuda(non_blocking=True)", f"return x.to(accel.device(), non_blocking={NOT_MPS})"),
        ("return x.held.cuda(non_blocking=True)", "return x.held.to(accel.device(), non_blocking=True)"),
        ("return x.cuda(non_blocking=False)", "return x.to(accel.device(), non_blocking=False)"),
    ],
)
def test_a_move_waits_on_mps_unless_its_source_is_kept(before, after):
    assert_rewrites(before, after, "safe")


def test_other_targets_do_not_wait():
    after = "x = x.to(accel.device(), non_blocking=True)"
    assert_rewrites("x = x.cuda(non_blocking=True)", after, "safe", target=["xpu"])


def test_a_torch_from_before_mps_is_not_asked_for_it(project):
    project.write("def f(x, y):\n    return y + (x * 2).cuda(non_blocking=True)\n")
    assert project.fix(min_torch="1.9") == []
    assert 'non_blocking=accel.device_type() != "mps"' in project.read()


@pytest.mark.parametrize("device", ['"cuda"', '"cuda" if torch.cuda.is_available() else "cpu"'])
@pytest.mark.parametrize("port", [False, True])
def test_a_copy_follows_its_device_into_another_file(project, device, port):
    loop = """
        def train(loader, weights, device):
            weights.to(device, non_blocking=True)
            for batch in loader:
                batch[0] = batch[0].to(device, non_blocking=True)
        """
    main = f"import torch\nfrom loop import train\n\ndef main(a, b):\n    train(a, b, torch.device({device}))\n"
    assert project.write({"loop.py": loop, "main.py": main}).fix(port=port) == []
    assert "weights.to(device, non_blocking=True)" in project.read("loop.py")
    assert "batch[0].to(device, non_blocking=not torch.backends.mps.is_available())" in project.read("loop.py")


def test_the_device_in_a_bag_of_options_may_be_a_string(project):
    code = """
        def train(loader, options):
            for batch in loader:
                batch = batch.to(options.device, non_blocking=True)
        """
    assert project.write(code).fix(target=["mps"]) == []
    assert "non_blocking=not torch.backends.mps.is_available()" in project.read()


def test_a_loader_is_known_by_how_it_is_made(project):
    code = """
        import torch

        def score(held_out, kept, device):
            for x in held_out:
                x = x.to(device, non_blocking=True)  # ACC805
            for x in kept:
                x = x.to(device, non_blocking=True)

        def main(data, device):
            score(torch.utils.data.DataLoader(data), [*data], device)
        """
    project.check(code, target=["mps"])
