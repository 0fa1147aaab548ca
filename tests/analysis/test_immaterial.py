"""What nobody would change, each beside its nearest neighbour that is still reported."""

import pytest


def check(project, source, **settings):
    project.check({"pkg/__init__.py": "", "pkg/a.py": source}, **settings)


def test_autocast_that_the_data_switches_on(project):
    check(
        project,
        """
        import torch

        def chosen(x, amp):
            return torch.autocast("cuda", enabled=amp and x.is_cuda)

        def probed(x):
            return torch.autocast("cuda", enabled=torch.cuda.is_available())  # ACC102

        def wished(x, amp):
            return torch.autocast("cuda", enabled=amp or x.is_cuda)  # ACC102
        """,
    )


def test_harmless_calls_beside_native_code(project):
    check(
        project,
        """
        import torch
        from .loading import optional_import

        _C, _ = optional_import("pkg._C")

        def blur(x):
            y = _C.blur(x)
            if torch.cuda.is_available():
                torch.cuda.synchronize()
            torch.cuda.empty_cache()
            return y

        def fp8(x):
            context = torch.autocast("cuda")
            import transformer_engine.pytorch as te
            return context, te.fp8_autocast(), x.cuda()  # ACC103

        def either(x, fast):
            y = _C.blur(x) if fast else x.mean()
            torch.cuda.empty_cache()  # ACC201
            return y

        def raises(x):
            y = _C.blur(x)
            torch.cuda.synchronize()  # ACC201
        """,
    )


def test_harmless_calls_in_a_class_that_refuses_other_backends(project):
    source = """
        import torch

        class Strategy:
            def METHOD(self):
                if not isinstance(self.accelerator, CUDAAccelerator):
                    raise RuntimeError

            def load(self):
                torch.cuda.empty_cache()
        """
    check(project, source.replace("METHOD", "setup_environment"))
    check(project, source.replace("METHOD", "export").replace("empty_cache()", "empty_cache()  # ACC201"))


def test_counts_that_place_nothing(project):
    check(
        project,
        """
        import os, torch

        def report():
            count = torch.cuda.device_count()
            for index in range(count):
                print(torch.cuda.get_device_properties(index).is_integrated)

        def renderer():
            if torch.cuda.device_count() > 1:
                os.environ["EGL_DEVICE_ID"] = str(os.getpid() % torch.cuda.device_count())

        def spawn(launch):
            if torch.cuda.device_count() > 1:
                launch(torch.cuda.device_count())  # ACC201

        def banner():
            print(torch.cuda.device_count())  # ACC201
        """,
    )


def test_a_device_that_is_only_shown(project):
    check(
        project,
        """
        import torch

        def quantize(x, device):
            device = device or torch.device("cuda")
            if device.type != "cuda":  # ACC104
                raise RuntimeError(f"Unexpected device type: {device.type}")
            return x.to(device)

        def scale():
            device = "cuda"  # ACC102
            return torch.logspace(0, 1, 5, device=device)
        """,
    )


def test_defaults_that_no_call_leaves(project):
    check(
        project,
        """
        import torch

        def _given(n, device="cuda"):
            return torch.ones(n, device=device)

        def _left(n, device="cuda"):  # ACC102
            return torch.ones(n, device=device)

        def public(n, device="cuda"):  # ACC102
            return torch.ones(n, device=device)

        def dtype(device="cuda"):
            return torch.get_autocast_dtype(device)

        def wait(device=None):
            backend = torch.get_device_module(device or "cuda")
            if backend.is_available():
                backend.synchronize()

        def wait_blindly(device=None):
            torch.get_device_module(device or "cuda").synchronize()  # ACC102

        def run(x):
            wait(x.device), wait_blindly(x.device), dtype(x.device.type)
            return _given(1, x.device), _left(1, x.device), _left(2), public(1, x.device)
        """,
    )


def test_a_default_device_type_beside_the_call_that_names_one(project):
    check(
        project,
        """
        import torch

        def is_reduced(kind=None):
            if kind:
                return torch.is_autocast_enabled(kind)
            return torch.is_autocast_enabled()

        def is_reduced_here(on_cpu):
            if on_cpu:
                return torch.is_autocast_enabled("cpu")
            return torch.is_autocast_enabled()  # ACC109
        """,
    )


def test_a_cpu_that_is_asked_for_is_no_fallback(project):
    check(
        project,
        """
        import torch

        def device_for(backend):
            if backend == "nccl":
                device = torch.device("cuda")
            elif backend == "gloo":
                device = torch.device("cpu")
            else:
                raise ValueError(backend)
            return device
        """,
    )


def test_a_refusal_before_triton_that_calls_the_cuda_library(project):
    source = """
        import torch, triton
        import triton.language as tl

        @triton.jit
        def squash(x):
            return tl.TANH(x)

        class Squash(torch.autograd.Function):
            def forward(ctx, x):
                squash[(1,)](x)

        def run(x):
            assert x.is_cuda
            return Squash.apply(x)
        """
    check(project, source.replace("TANH", "extra.cuda.libdevice.tanh"), select=["ACC1"])
    check(project, source.replace("x.is_cuda", "x.is_cuda  # ACC104"), select=["ACC1"])


def test_a_seed_that_every_device_has_been_given(project):
    check(
        project,
        """
        import torch

        def seed_all(seed, device):
            torch.manual_seed(seed)
            if device.type == "cuda":
                torch.cuda.manual_seed(seed)

        def seed_one(seed, device):
            if device.type == "cuda":  # ACC104
                torch.cuda.manual_seed(seed)
        """,
    )


def test_a_member_of_an_enumeration_is_no_index(project):
    check(
        project,
        """
        import enum

        class Missing(enum.IntEnum):
            DEVICE = 0

        class Cards:
            FIRST = 0

        def move(x, y):
            y.to(Cards.FIRST)  # ACC101
            return x.to(Missing.DEVICE)
        """,
    )


def test_a_version_test_with_arguments_guards_a_new_function(project):
    source = """
        import torch
        from .versions import is_torch_version

        def peak():
            if is_torch_version(">=", "2.9"):
                return torch.accelerator.max_memory_allocated()

        def other(is_new):
            if is_new(">=", "2.9"):
                return torch.accelerator.max_memory_allocated()  # ACC205
        """
    check(project.write({"requirements.txt": "torch>=2.6"}), source, select=["ACC205"])


def test_harmless_call_beside_a_numba_launch(project):
    project.write({"pkg/kernels.py": "from numba import cuda\n\n@cuda.jit\ndef add(x):\n    pass\n"})
    check(
        project,
        """
        import torch

        def summed(x):
            from .kernels import add
            add[1, 1](x)
            torch.cuda.empty_cache()
        """,
    )


def test_ladder_does_not_affect_a_backend_that_has_a_branch(project):
    source = """
        import torch

        def release():
            if torch.cuda.is_available():
                torch.cuda.empty_cache()
            elif torch.xpu.is_available():
                torch.xpu.empty_cache()
        """
    assert [each.targets for each in project.write(source).lint()] == [("npu", "hpu", "mps", "cpu")]
    assert project.lint(target=["xpu"]) == []


def test_fixtures_of_a_conftest_above_guard_a_test(project):
    fixtures = """
        import pytest
        import torch

        @pytest.fixture
        def card():
            if not torch.cuda.is_available():
                pytest.skip("no GPU")

        @pytest.fixture
        def nccl_group():
            return 0

        @pytest.fixture
        def plain():
            return 0
        """
    tests = """
        def test_a(card, x):
            x.cuda()

        def test_b(nccl_group, x):
            x.cuda()

        def test_c(plain, use_nccl, x):
            x.cuda()  # ACC103
        """
    project.check({"tests/conftest.py": fixtures, "tests/deep/test_a.py": tests})


def test_the_methods_of_a_class_that_refuses_other_devices(project):
    project.check("""
        import torch

        class Link:
            def __init__(self, device):
                if device.type != "cuda":
                    raise RuntimeError("needs CUDA")
                self.pool = torch.cuda.graph_pool_handle()

            def close(self):
                torch.cuda.synchronize()

            @staticmethod
            def wait():
                torch.cuda.synchronize()  # ACC201
    """)


@pytest.mark.parametrize(("other", "label"), [("default='cpu'", ""), ("choices=['cpu']", "  # ACC102")])
def test_a_flag_that_asks_for_cuda_beside_an_option_for_any_device(project, other, label):
    project.check(f"""
        def declare(parser):
            parser.add_argument("--device", {other})
            parser.add_argument("--cuda", dest="device", action="store_const", const="cuda"){label}
    """)


def test_the_device_of_a_session_with_cudas_provider(project):
    project.check("""
        import torch

        def device_of(session):
            if "CUDAExecutionProvider" in session.get_providers():
                return torch.device("cuda")
            return torch.device("cpu")
    """)


def test_a_count_that_bounds_a_comprehension_of_queries(project):
    project.check("""
        import torch

        def report():
            return [torch.cuda.get_device_name(n) for n in range(torch.cuda.device_count())]
    """)


def test_a_branch_for_hccl_serves_the_vendor_that_it_names(project):
    [found] = project.write("""
        import torch

        def where(backend):
            if backend == "hccl":
                return torch.device("npu", torch.npu.current_device())
            elif backend == "nccl":
                return torch.device("cuda", torch.cuda.current_device())
    """).lint()
    assert ("npu" in found.targets, "hpu" in found.targets) == (False, True)
