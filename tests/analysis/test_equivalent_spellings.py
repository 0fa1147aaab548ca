"""Programs that mean the same get the same findings, and the right ones.

Each entry is the rules expected, two spellings, and a program with @@ where the spelling goes. Further files start at
a line `## path`. Where the right answer is silence, an unguarded `.cuda()` beside it must still be found.
"""

import re
from textwrap import dedent

import pytest

PAIRS = {
    # Comments mean nothing.
    "comment-before-a-guarded-call": (
        ["cuda-method"],
        ("# ship it", "# send it"),
        """
        ## lib/__init__.py
        ## lib/choice.py
        def takes_fast_path(batch):
            return batch.is_cuda
        ## lib/handles.py
        import torch

        def release_handles():
            torch.cuda.ipc_collect()
        ## lib/loop.py
        from lib.choice import takes_fast_path
        from lib.handles import release_handles

        def step(batch):
            @@
            if takes_fast_path(batch):
                release_handles()
        ## lib/moves.py
        def place(x):
            return x.cuda()
        """,
    ),
    "comment-names-an-error": (
        ["cuda-error-text"],
        ("# try again later", "# old releases have no OutOfMemoryError"),
        """
        def attempt(step):
            try:
                return step()
            except RuntimeError as error:
                @@
                if "CUDA out of memory" in str(error):
                    return None
                raise
        """,
    ),
    "comment-in-a-test": (
        ["hardcoded-device"],
        ("# two ones", "# a patch of two ones"),
        """
        ## test_sum.py
        import pytest
        import torch

        @pytest.mark.parametrize("device", ["cuda"])
        def test_sum(device):
            @@
            assert torch.ones(2, device=device).sum() == 2
        """,
    ),
    "long-comment-inside-a-pick": (
        ["cuda-or-cpu"],
        ("# prefer the GPU", "# prefer the GPU" + ", as it is much faster" * 40),
        """
        import torch

        def ones():
            device = "cpu"
            @@
            if torch.cuda.is_available():
                device = "cuda"
            return torch.ones(1, device=device)
        """,
    ),
    # Nor does layout.
    "space-before-equals": (
        ["index-as-device"],
        ("d = 0", "d= 0"),
        """
        import torch

        def load(n):
            @@
            return torch.ones(n).to(d)
        """,
    ),
    "space-inside-a-call": (
        ["pinned-memory-on-cpu"],
        ("pin_memory()", "pin_memory( )"),
        """
        import torch

        def staging(n):
            return torch.ones(n).@@
        """,
    ),
    # A name that happens to contain a backend's word is no backend's own code.
    "class-named-hopper": (
        ["cuda-method"],
        ("WalkerPolicy", "HopperPolicy"),
        """
        import torch

        class @@(torch.nn.Module):
            def forward(self, state):
                return torch.tanh(state.cuda())
        """,
    ),
    "function-named-hip": (
        ["cuda-method"],
        ("knee_angle", "hip_angle"),
        """
        import torch

        def @@(pose):
            return torch.acos(pose.cuda())
        """,
    ),
    # What a function, flag or value is comes from its definition and use.
    "function-named-test": (
        ["cuda-method"],
        ("evaluate", "test"),
        """
        import torch

        def @@():
            torch.cuda.ipc_collect()

        def run(x):
            if x.is_cuda:
                @@()

        def place(x):
            return x.cuda()
        """,
    ),
    "flag-that-is-always-true": (
        ["cuda-method"],
        ("move", "use_cuda"),
        """
        import torch

        def _prepare(model, @@):
            if @@:
                model.cuda()
            return model

        def build():
            return _prepare(torch.nn.Linear(2, 2), True)
        """,
    ),
    "flag-named-pool": (
        ["cuda-method"],
        ("average", "global_pool"),
        """
        ## lib/__init__.py
        ## lib/head.py
        import torch

        class Head(torch.nn.Module):
            def __init__(self, @@: bool = True):
                super().__init__()
                self.@@ = @@

            def forward(self, x):
                if self.@@:
                    x = x.cuda().mean(-1)
                return x
        """,
    ),
    "helper-that-demands-nvidia": (
        ["cuda-method"],
        ("require_gpu", "insist_on_gpu"),
        """
        import torch

        def @@():
            if torch.version.cuda is None:
                raise RuntimeError("this needs an NVIDIA build")

        def toolkit_major():
            @@()
            return torch.version.cuda.split(".")[0]

        def place(x):
            return x.cuda()
        """,
    ),
    "plain-helper-named-kernel": (
        ["cuda-device-check"],
        ("box_window", "box_kernel"),
        """
        ## lib/__init__.py
        ## lib/filters.py
        import torch

        def @@(n):
            return torch.ones(1, 1, n, n) / n**2
        ## lib/blur.py
        import torch
        from lib.filters import @@

        def blur(x):
            if not x.is_cuda:
                raise ValueError("needs a GPU")
            return torch.nn.functional.conv2d(x, @@(5).to(x))
        """,
    ),
    "tensor-named-configuration": (
        ["cuda-device-check"],
        ("joint_angles", "joint_configuration"),
        """
        import torch

        def total(@@: torch.Tensor):
            assert @@.is_cuda
            return @@.sum()
        """,
    ),
    "device-type-in-any-variable": (
        ["cuda-device-check"],
        ("device_type", "kind"),
        """
        import torch

        def total(x: torch.Tensor):
            @@ = x.device.type
            if @@ != "cuda":
                raise ValueError("needs a GPU")
            return x.sum()
        """,
    ),
    "registry-call-is-no-launch": (
        ["cuda-method"],
        ("LAYERS.get(name)()", "LAYERS[name]()"),
        """
        import torch

        LAYERS = {"relu": torch.nn.PReLU, "same": torch.nn.Identity}

        def build(name):
            if torch.cuda.is_available():
                return @@.cuda()
            return @@
        """,
    ),
    # Aliases resolve.
    "alias-by-unpacking": (
        ["cuda-api"],
        ("gpu = torch.cuda\nnn = torch.nn", "gpu, nn = torch.cuda, torch.nn"),
        """
        import torch

        @@

        def wait():
            gpu.synchronize()
        """,
    ),
    "alias-of-profiler-activity": (
        ["cuda-method"],
        ("ProfilerActivity", "Activity"),
        """
        from torch.profiler import ProfilerActivity as @@

        def activities():
            return [@@.CPU, @@.CUDA, @@.XPU]

        def place(x):
            return x.cuda()
        """,
    ),
    # Equivalent tests prove the same.
    "count-on-the-right": (
        ["cuda-method"],
        ("torch.cuda.device_count() > 0", "0 < torch.cuda.device_count()"),
        """
        import torch

        def release_handles():
            if @@:
                torch.cuda.ipc_collect()

        def place(x):
            return x.cuda()
        """,
    ),
    "chained-comparison": (
        ["cuda-method"],
        ('a.device.type == "cuda" and b.device.type == "cuda"', 'a.device.type == b.device.type == "cuda"'),
        """
        import torch

        def release_handles(a, b):
            if @@:
                torch.cuda.ipc_collect()

        def place(x):
            return x.cuda()
        """,
    ),
    "pick-with-and-or": (
        ["cuda-or-cpu"],
        ('"cuda" if torch.cuda.is_available() else "cpu"', 'torch.cuda.is_available() and "cuda" or "cpu"'),
        """
        import torch

        def pick():
            return torch.device(@@)
        """,
    ),
}


@pytest.mark.parametrize("spelling", [0, 1])
@pytest.mark.parametrize("name", PAIRS)
def test_both_spellings_get_the_right_findings(project, name, spelling):
    expected, spellings, program = PAIRS[name]
    _, *parts = re.split(
        r"^## (\S+)\n", "## work.py\n" + dedent(program).replace("@@", spellings[spelling]), flags=re.M
    )
    project.write(dict(zip(parts[::2], parts[1::2], strict=True)))
    assert [each.name for each in project.lint()] == expected
