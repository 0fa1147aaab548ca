"""Code that is guarded where it is used, in other files."""

import pytest

KERNEL = "import torch\n\ndef launch(x):\n    torch.cuda.ipc_collect(){label}\n"
GUARDED = "from .kernel import launch\n\ndef run(x):\n    if x.is_cuda:\n        launch(x)\n"


def package(**files):
    return {"house/__init__.py": "", **{f"house/{name}.py": text for name, text in files.items()}}


@pytest.mark.parametrize(
    "caller",
    [
        GUARDED,
        "from . import kernel\n\ndef run(x):\n    if x.is_cuda:\n        kernel.launch(x)\n",
        "from .kernel import launch\n\nclass Op:\n    def forward_cuda(self, x):\n        launch(x)\n",
        "import torch\n\nif torch.version.cuda:\n    from .kernel import launch as go\n",
    ],
)
def test_every_use_is_guarded(project, caller):
    project.check(package(kernel=KERNEL.format(label=""), caller=caller))


@pytest.mark.parametrize(
    "second",
    [
        "from .kernel import launch\n\ndef run(x):\n    launch(x)\n",
        "from .kernel import launch\n\ndef run(x):\n    if not x.is_cuda:\n        launch(x)\n",
        "from .kernel import launch as go\n\ndef run(x):\n    go(x)\n",
        "from .kernel import launch\n\nTABLE = {'fast': launch}\n",
        "from . import kernel\n\ndef run(x):\n    kernel.launch(x)\n",
        "import torch\nfrom .kernel import launch\n\nassert torch.cuda.is_available()\nlaunch(None)\n",
    ],
)
def test_one_use_without_a_choice_of_cuda_is_enough(project, second):
    project.check(package(kernel=KERNEL.format(label="  # ACC202"), caller=GUARDED, second=second))


def test_an_unused_function_and_one_that_only_tests_use_are_reported(project):
    test = GUARDED.replace(".kernel", "house.kernel")
    project.check({**package(kernel=KERNEL.format(label="  # ACC202")), "tests/test_it.py": test})


def test_a_class_and_its_private_helper(project):
    pool = """
        import torch

        def _make():
            return torch.cuda.Stream()

        class Pool:
            def __init__(self):
                self.side = _make()

            def wait(self):
                torch.cuda.synchronize()
    """
    user = (
        'from .pool import Pool\n\ndef build(device) -> Pool:\n    if device.type == "cuda":\n        return Pool()\n'
    )
    project.check(package(pool=pool, user=user))


def test_a_lazy_export_is_followed(project):
    exports = '_EXPORTS = {"can_use": "checks"}\n\ndef __getattr__(name):\n    return load(_EXPORTS[name], name)\n'
    user = (
        "import torch\nfrom house import can_use\n\ndef run(x):\n    if can_use(x):\n        torch.cuda.ipc_collect()\n"
    )
    project.check(
        {**package(checks="def can_use(x):\n    return x.is_cuda\n", user=user), "house/__init__.py": exports}
    )


def test_asking_for_an_architecture_is_a_choice_of_cuda(project):
    project.check("""
        import torch

        def start():
            sm = get_device_sm()
            if sm not in (100, 103):
                return
            torch.cuda.synchronize()

        def stop():
            if get_device_sm() == 0:
                torch.cuda.synchronize()  # ACC201
    """)


@pytest.mark.parametrize(("test", "is_reported"), [("torch.version.hip is None", False), ("x.is_cuda", True)])
def test_only_ruling_out_rocm_covers_capabilities_and_sources_compiled_on_demand(project, test, is_reported):
    kernel = f"""
        import torch

        def _module():
            return load_jit("sum", sources=["csrc/sum.cuh"])

        def total(x):
            wide = x.is_cuda and torch.cuda.get_device_capability()[0] >= 9{"  # ACC302" * is_reported}
            return _module().total(x, wide)
    """
    source = "__device__ int f(int v) { return __shfl_sync(0xffffffff, v, 0); }" + "  // ACC504" * is_reported
    user = f"import torch\nfrom .kernel import total\n\ndef run(x):\n    if {test}:\n        return total(x)\n"
    project.check({**package(kernel=kernel, user=user), "house/csrc/sum.cuh": source})
