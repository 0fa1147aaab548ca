"""A port needs a new torch, so it says what that torch no longer has."""

import pkgutil

import pytest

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
