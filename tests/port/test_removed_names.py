"""A port needs a new torch, so it says what that torch no longer has."""

import pkgutil

import pytest
from machines import on_cpu

from accel_lint.facts.tables import table


def test_unguarded_uses_are_reported_once(project):
    code = """
        import torch
        import torchvision.transforms.functional_tensor as F_t  # ACC706
        from torch._six import string_classes  # ACC706
        from torch._utils import _accumulate, _flatten_dense_tensors  # ACC706

        def spectrum(x, solver):
            if torch._six.PY3:  # ACC706
                return torch.symeig(x), isinstance(x, string_classes), F_t.resize(x)  # ACC706
            return torch.linalg.norm(x), solver.solve(x), torch.legacy_contiguous_format
        """
    project.check(code, port=True)
    assert project.found() == project.found(port=True, min_torch="1.13") == []


def test_code_that_has_another_way_is_not(project):
    code = """
        import torch

        try:
            from torch._six import inf
        except ModuleNotFoundError:
            from torch import inf
        try:
            from torch.hub import load_state_dict_from_url
        except ImportError:
            from torchvision.models.utils import load_state_dict_from_url

        def transform(x):
            if torch.__version__ < "1.8":
                return torch.rfft(x, 2)
            return torch.irfft(x, 2) if hasattr(torch, "irfft") else x
        """
    project.check(code, port=True)


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("from torch._six import inf  # why", "from math import inf  # why"),
        ("from torch._six import container_abcs", "from collections import abc as container_abcs"),
        ("from torch._utils import _accumulate as accumulate", "from itertools import accumulate"),
    ],
)
def test_an_import_follows_a_name_that_moved(project, before, after):
    assert project.write(f"{before}\n").fix(port=True) == []
    assert project.read() == f"{after}\n"


@pytest.mark.parametrize("name", [name for name in table("removed")["gone"] if name.startswith("torch.")])
def test_torch_lacks_it(name):
    torch = pytest.importorskip("torch")
    with pytest.raises((ImportError, AttributeError, RuntimeError), match=r"No module|no attribute|removed"):
        pkgutil.resolve_name(name)(*[torch.eye(2)] * (2 if name.endswith(("solve", "lstsq")) else 1))


def test_a_checkpoint_that_holds_objects(project):
    files = {
        "train.py": """
            import argparse
            import torch

            def save(net, optimizer, options):
                torch.save({"net": net.state_dict(), "options": options, "epoch": 1}, "last.pt")
                torch.save({"best": net.state_dict(), "options": vars(options)}, "best.pt")

            save(1, 2, argparse.ArgumentParser().parse_args())
            """,
        "resume.py": """
            import torch

            def resume(net, path):
                saved = torch.load(path, map_location="cpu")  # ACC706
                net.load_state_dict(saved["net"])
                net.load_state_dict(torch.load(path, map_location="cpu")["best"])
                net.load_state_dict(torch.load(path, map_location="cpu")["teacher"])
                net.load_state_dict(torch.load(path, map_location="cpu"))
                net.load_state_dict(torch.load(path, "cpu", weights_only=False)["net"])
                return saved["epoch"]

            def whole(path, device):
                return torch.load(path, device)["net"].to(device).eval()  # ACC706
            """,
    }
    project.check(files, port=True)
    assert project.fix(port=True) == []
    assert 'saved = torch.load(path, map_location="cpu", weights_only=False)' in project.read("resume.py")


def test_a_whole_network_is_loaded_after_a_port(project):
    code = """
        import torch

        def resume():
            return torch.load("net.pt").cuda()

        torch.save(torch.nn.Identity(), "net.pt")
        print(resume()(7))
        """
    assert project.write(code).fix(port=True) == []
    assert on_cpu(project.root / "example.py")[:2] == ("7\n", "")


def test_a_raised_torch_loads_what_the_pinned_one_did(project):
    code = """
        import torch

        def resume(net, path):
            net.load_state_dict(torch.load(path))
            return torch.load(path), net.cuda()
        """
    assert project.write({"requirements.txt": "torch==2.5.1", "example.py": code}).fix(port=True) == []
    assert ["weights_only=False" in line for line in project.read().splitlines()[-2:]] == [False, True]


@pytest.mark.parametrize(
    ("before", "after"),
    [("verbose=True", ""), ("verbose=loud, factor=0.5", ", factor=0.5"), ("\n    verbose=(1),\n", ",\n")],
)
def test_a_scheduler_loses_its_verbose(project, before, after):
    head = "from torch.optim import lr_scheduler\n\nfit(verbose=True)\nlr_scheduler.ReduceLROnPlateau(optimizer"
    assert project.write(f"{head}, {before})\n").fix(port=True) == []
    assert project.read() == f"{head}{after})\n"


def test_a_loader_is_advanced_with_the_builtin(project):
    code = """
        from torch.utils.data import DataLoader

        class Feed:
            def __init__(self, loader, bar):
                self.batches, self.bar = iter(loader), bar

            def take(self):
                self.bar.next()
                return self.batches.next()  # ACC706

        class Bar:
            def next(self):
                print("step")

        print(Feed(DataLoader([7]), Bar()).take().item(), iter(DataLoader([8])).next().item())  # ACC706
        """
    project.check(code, port=True)
    assert project.fix(port=True) == []
    assert on_cpu(project.root / "example.py")[:2] == ("step\n7 8\n", "")


RANK = """
    import argparse

    parser = argparse.ArgumentParser()
    parser.add_argument('--local_rank', type=int)
    print([parser.parse_args([each]).local_rank for each in ("--local" + "-rank=1", "--local_rank=2")])
    """


def test_the_rank_is_taken_from_an_old_launcher_and_a_new_one(project):
    assert project.write(RANK).fix(port=True) == []
    assert on_cpu(project.root / "example.py")[:2] == ("[1, 2]\n", "")


@pytest.mark.parametrize("other", [{"requirements.txt": "torch>=2.0"}, {"engine.py": "import deepspeed"}])
def test_a_project_that_has_another_launcher_keeps_its_option(project, other):
    project.check({"example.py": RANK, **other}, port=True)


@pytest.mark.parametrize(
    "saving",
    [
        "state = dict(net=net.state_dict(), extra=argparse.Namespace())",
        'state = {"net": net.state_dict()}\nstate.update({"extra": np.packbits([1])})',
        'state = {"net": net.state_dict()}\nbest = np.mean([1])\nstate["extra"] = best',
    ],
)
def test_a_checkpoint_with_other_objects_is_loaded(project, saving):
    head = "import argparse\nimport numpy as np\nimport torch\n\nnet = torch.nn.Identity()\n"
    tail = '\ntorch.save(state, "a.pt")\nprint(torch.load("a.pt")["extra"] is None)\n'
    assert project.write(head + saving + tail).fix(port=True) == []
    assert on_cpu(project.root / "example.py")[:2] == ("False\n", "")


@pytest.mark.parametrize(("pin", "written"), [("1.10", "accel.load("), ("2.1", "weights_only=False")])
def test_a_torch_that_stays_old_loads_objects_on_a_new_one_too(project, pin, written):
    code = 'import torch\n\ntorch.save(range(2), "a.pt")\nprint(torch.load("a.pt"))\n'
    assert project.write({"README.md": f"pip install torch=={pin}", "example.py": code}).fix(port=True) == []
    assert written in project.read()
    assert on_cpu(project.root / "example.py")[:2] == ("range(0, 2)\n", "")


def test_rows_of_a_transposed_comparison_are_flattened(project):
    code = """
        import torch

        guesses = torch.zeros(3, 2).t()
        right = guesses.eq(torch.zeros(1, 3).expand_as(guesses))
        print(right[:2].view(-1).sum().item())  # ACC706
        print(right[0].view(-1).numel(), torch.zeros(3, 2).eq(0).view(-1).numel())
        """
    project.check(code, port=True)
    assert project.fix(port=True) == []
    assert on_cpu(project.root / "example.py")[:2] == ("6\n3 6\n", "")


def test_one_old_environment_beside_a_new_one_changes_no_load(project):
    files = {"requirements.txt": "torch>=2.0", "requirements-sd.txt": "triton==2.1.0"}
    project.check(
        {**files, "example.py": 'import torch\n\nprint(torch.load("a.pt", "cpu"))\n'}, port=True, select=["ACC706"]
    )


@pytest.mark.parametrize(("torch", "added"), [("1.6.0", ", return_complex=False"), ("2.1.0", "")])
def test_stft_is_told_to_keep_its_real_result(project, torch, added):
    code = "import torch\n\ndef spectrum(y):\n    return torch.stft(y, 16, center=False{})\n"
    project.write({"requirements.txt": f"torch=={torch}\n", "mel.py": code.format("")})
    assert (project.fix(port=True, target=["xpu"]), project.read("mel.py")) == ([], code.format(added))


@pytest.mark.parametrize(("member", "label"), [("LEVEL", "  # ACC706"), ("shape", ""), ("items()", "")])
def test_a_checkpoints_part_that_has_attributes(project, member, label):
    code = f"import torch\n\ndef f(path):\n    saved = torch.load(path, 'cpu'){label}\n    return saved['a'].{member}\n"
    project.check(code, port=True)


def test_next_of_a_loader_in_a_try_that_starts_it_again(project):
    code = """
        import torch

        def first(data):
            batches = iter(torch.utils.data.DataLoader(data))
            try:
                return batches.next()
            except:
                return iter(torch.utils.data.DataLoader(data)).next()
        """
    assert (project.write(code).fix(port=True), ".next()" in project.read()) == ([], False)


@pytest.mark.parametrize(
    ("spectrum", "is_viewed"),
    [
        ("torch.stack([a, b], -1).squeeze(1)", True),
        ("torch.stft(a, 16, return_complex=False)", True),
        ("torch.view_as_real(a).permute(0, 2, 1, 3)", True),
        ("torch.stft(a, 16, return_complex=True)", False),
        ("torch.stack([a, b], 0)", False),
        ("a", False),
    ],
)
def test_istft_gets_a_complex_view_of_pairs(project, spectrum, is_viewed):
    code = f"import torch\n\ndef wave(a, b):\n    made = {spectrum}\n    return torch.istft({{}}, 16)\n"
    project.write(code.format("made")).fix(port=True, target=["xpu"])
    assert project.read() == code.format("torch.view_as_complex(made.contiguous())" if is_viewed else "made")


def test_weights_for_a_loader_of_the_projects_need_no_objects(project):
    code = """
        import torch

        class Net(torch.nn.Module):
            def load_state_dict(self, state):
                return super().load_state_dict(state if "a" in state else {})
    """
    main = "import torch\nfrom net import Net\n\nNet().eval().load_state_dict(torch.load('a.pt', 'cpu'))\n"
    project.check({"requirements.txt": "torch==2.1.0", "net.py": code, "main.py": main}, port=True, select=["ACC706"])


def test_weights_that_are_only_edited_keep_the_safe_loader(project):
    code = 'import torch\n\ndef resume(net, path):\n    state = torch.load(path, map_location="cpu")\n'
    code += '    del state["head"]\n    state["step"] = 0\n    net.load_state_dict(state)\n'
    project.check({"requirements.txt": "torch==1.10.1\n", "example.py": code}, port=True)


@pytest.mark.parametrize(
    ("made", "is_scalar"),
    [
        ("x.sum()", True),
        ("2 * torch.mean(x) + F.mse_loss(x, x)", True),
        ("criterion(x, x)", True),
        ("x.sum(0)", False),
        ("x.sum() + x", False),
        ("F.mse_loss(x, x, reduction='none')", False),
        ("torch.nn.MSELoss(reduce=False)(x, x)", False),
    ],
)
def test_the_first_item_of_a_scalar(project, made, is_scalar):
    head = "import torch\nimport torch.nn.functional as F\n\nx = torch.ones(2, 2)\n"
    head += "criterion = torch.nn.L1Loss().to('cpu')\n"
    assert project.write(f"{head}loss = {made}\nprint(loss.data[0])\n").fix(port=True) == []
    assert ("print(loss.item())" in project.read()) == is_scalar
    assert on_cpu(project.root / "example.py").error == ""


@pytest.mark.parametrize(
    "code",
    [
        "def f(table):\n    return table.groupby('day').mean().data[0]",
        "def f(x):\n    loss = torch.nn.MSELoss()\n    loss.reduction = 'none'\n    return loss(x, x).data[0]",
    ],
)
def test_the_first_item_of_what_may_have_more(project, code):
    project.check(f"import torch\n\n{code}", port=True)


def test_imports_that_only_old_wheels_have(project):
    code = """
        import torch.nn.parallel.deprecated  # ACC706
        from torch.nn.modules.linear import Linear, _LinearWithBias  # ACC706
        from torch.tensor import Tensor  # ACC706
        from torchvision.models.vgg import model_urls, vgg16  # ACC706

        print(Linear, _LinearWithBias, Tensor, vgg16)
        """
    project.check(code, port=True)
    assert len(project.fix(port=True)) == 3
    assert "from torchvision.models.vgg import vgg16  #" in project.read()


def test_a_projects_own_torchvision_keeps_its_names(project):
    own = {"torchvision/__init__.py": "", "torchvision/models/vgg.py": "model_urls = {}\n"}
    project.check({**own, "train.py": "from torchvision.models.vgg import model_urls\nprint(model_urls)\n"}, port=True)


def test_torch_lacks_all_that_the_table_of_imports_lists():
    pytest.importorskip("torch")
    known = table("removed_imports")
    statements = [f"import {each}" for each in known["modules"]]
    statements += (f"from {module} import {each}" for module, names in known["names"].items() for each in names)
    for statement in (each for each in statements if "torchvision" not in each):
        with pytest.raises(ImportError):
            exec(statement, {})


@pytest.mark.parametrize("parse_all", ["", "1"])
def test_the_function_is_not_the_module_of_its_name(project, monkeypatch, parse_all):
    monkeypatch.setenv("ACCEL_LINT_PARSE_ALL", parse_all)
    project.check("from torch import tensor\nfrom torch.tensor import Tensor  # ACC706\n", port=True)
