"""Correct code from real projects' idioms, which looks like a hazard."""

import pytest
from rewrites import in_function


@pytest.mark.parametrize(
    "body",
    [
        "return torch.Stream() if is_torch_greater_or_equal_than_2_7 else torch.cuda.Stream()",
        'if torch.__version__ < "2.4":\n        return torch.cuda.amp.custom_fwd',
        "x.quantizer.cuda(x, meta=1, device=x.device)",
        'return torch.get_device_module().__name__.endswith("cuda")',
        "if len(torch.cuda.default_generators) > 0:\n        torch.cuda.current_device()",
        "assert get_platform().is_cuda",
        "device = 0\n    if isinstance(device, int):\n        return\n    x.to(device)",
        "if x.side_stream is not None:\n        torch.cuda.current_stream().wait_stream(x.side_stream)",
        "if torch.cuda.is_available():\n        return torch.cuda.get_device_capability()[0] == 8",
        "torch.cuda.manual_seed_all(x)\n    if is_npu():\n        torch.npu.manual_seed_all(x)",
        "assert x.is_cuda and torch.version.hip is None",
        "return torch.cuda.Event.record",
        "if x.is_cuda:\n        if torch.cuda.get_device_capability()[0] < 8:\n            raise ValueError",
        "if is_mps() and x.mps_non_layer_weights:\n        torch.mps.synchronize()",
        "return torch.cuda.use_mem_pool(x.pool) if x.pool else None",
        "return not is_hip() or torch.cuda.get_device_capability() < (9, 4)",
        "if isinstance(x, CudaIpcProxy):\n        return torch.cuda.current_device()",
        'assert current_platform.device_type == "cuda"',
        "load_inline(cuda_sources=x)\n    torch.cuda.synchronize()",
    ],
)
def test_silent(project, body):
    project.check({"pkg/__init__.py": "", "pkg/a.py": f"import torch\n\ndef run(x):\n    {body}\n"})


def test_a_graph_capture_is_reported_but_not_its_waits(project):
    project.check("""
        import torch

        def capture(graph):
            torch.cuda.synchronize()
            with torch.cuda.graph(graph):  # ACC201
                pass
    """)


def test_a_device_as_test_data(project):
    project.check(
        {
            "test_plan.py": """
                from unittest import mock
                import torch

                def test_plan():
                    assert plan(device=torch.device("cuda:3")).index == 3

                def test_run():
                    torch.ones(1, device=torch.device("cuda:3"))  # ACC102
            """
        }
    )


def test_a_parametrized_device(project):
    project.check("""
        import pytest

        @pytest.mark.parametrize("device", ["cpu", "cuda"])  # ACC102
        def test_everywhere(device):
            pass

        @require_cuda
        @pytest.mark.parametrize("device", ["cuda"])
        def test_marked(device):
            pass

        @pytest.mark.parametrize("device", ["cpu", "cuda"])
        def test_skipping(device):
            if not usable(device):
                pytest.skip()
    """)


def test_a_packages_detection_helper(project):
    helper = """
        import torch

        def {}():
            if torch.cuda.is_available():{}
                return "cuda"
            elif torch.xpu.is_available():
                return "xpu"
            return "cpu"
    """
    named, picked = helper.format("infer_device", ""), helper.format("best_device", "  # ACC107")
    project.check({"pkg/__init__.py": named, "pkg/train.py": picked})


def test_a_refusal_that_says_why_and_names_that_are_no_devices(project):
    source = """
        import torch

        def connect(device):
            if device.type != "cuda":
                raise NotImplementedError(f"The transfer runs on NCCL, got {device}")

        def providers(device):
            if device.type == "cuda":
                return ["CUDAExecutionProvider"]
            else:
                raise ValueError(device)

        def plain(x):
            assert x.is_cuda, "x must be a CUDA or HIP tensor"  # ACC104

        def validate(args):
            if args.device != "cuda":
                raise ValueError("--watermark needs --device cuda")

        def sort_key(on_gpu):
            return f"{'cuda' if torch.cuda.is_available() else 'cpu'}_time_total"

        def first_device():
            return f"{'cuda' if torch.cuda.is_available() else 'cpu'}:0"  # ACC106

        def snapshot(tensors):
            if any(each.device.type == "mps" for each in tensors):
                return torch.mps.get_rng_state()

        def choose_accelerator():
            if torch.backends.mps.is_available():
                return "mps"
            if torch.cuda.is_available():
                return "cuda"
            return "cpu"
    """
    project.check({"house/__init__.py": "", "house/devices.py": source})


def test_cuda_that_is_only_asked_about_or_is_test_data(project):
    project.check("""
        import pytest, torch

        def capability():
            if torch.cuda.is_available():
                device = torch.device("cuda")
                return torch.cuda.get_device_capability(device)

        def kernel_name(device=None):
            if device is None and torch.cuda.is_available():
                device = torch.device("cuda")
            return "fast" if device is not None and device.type == "cuda" else "plain"

        def for_nvidia(rows, cfg):
            if not cfg.device.startswith("cuda"):
                raise ValueError("unsupported")

        def after_rocm(rows):
            if torch.version.hip is not None:
                raise RuntimeError("not yet")
            if rows.device.type != "cuda":
                raise RuntimeError("unsupported")

        @pytest.mark.parametrize("fields", [{}, {"generator_device": "cuda"}])
        def test_request(fields):
            assert parse(fields)
    """)


def test_a_count_with_a_floor_is_no_guard(project):
    project.check(in_function("count = torch.cuda.device_count() or 1  # ACC201\nreturn n % count"))
    project.check(in_function("if torch.cuda.device_count() or n:\n    print(x)"))


@pytest.mark.parametrize(("seed", "expected"), [("n", ""), ("n + 1", "  # ACC201")])
def test_a_seed_that_torch_has_just_given_to_every_device(project, seed, expected):
    project.check(in_function(f"torch.manual_seed(n)\nif x:\n    torch.cuda.manual_seed_all({seed}){expected}"))


@pytest.mark.parametrize(("then", "expected"), [("a.type == b.type", ""), ("torch.ones(1, device=b)", "  # ACC102")])
def test_a_name_that_a_helper_only_compares(project, then, expected):
    helper = f"import torch\n\ndef same(a, device):\n    b = torch.device(device)\n    return {then}\n"
    project.check(
        {"ops.py": helper, "use.py": f"from ops import same\n\ndef f(d):\n    return same(d, 'cuda'){expected}"}
    )


@pytest.mark.parametrize(("taker", "expected"), [("astra.link", ""), ("print", "  # ACC104")])
def test_a_pointer_that_another_library_gets(project, taker, expected):
    project.check("import astra\n" + in_function(f"assert x.is_cuda{expected}\nreturn {taker}(x.data_ptr())"))


def test_a_ladder_that_asks_whether_mps_was_built(project):
    code = """
        device = torch.device("cpu")
        if torch.cuda.is_available():  # ACC107
            device = torch.device("cuda")
        elif torch.backends.mps.is_available():
            if torch.backends.mps.is_built():
                device = torch.device("mps")
        else:
            print("no GPU")
        return x.to(device)
    """
    project.check(in_function(code))


def test_moved_data_is_no_flag_for_cuda(project):
    code = """
        import torch

        def _sample(n):
            return torch.zeros(n).cuda() if n else None

        def score(n):
            picked = _sample(n)
            if picked is not None:
                return picked.cpu() + torch.ones(n).cuda().cpu()
    """
    assert ["cpu" in each.targets for each in project.write(code).lint()] == [True, True]


def test_a_seed_that_is_changed_first(project):
    project.check(in_function("torch.manual_seed(n)\nif x:\n    n = n + x\n    torch.cuda.manual_seed(n)  # ACC201"))


def test_a_port_reports_a_name_that_a_helper_compares(project):
    code = """
        def is_on(x, device):
            return x.device.type == device

        def f(x):
            return x.half() if is_on(x, device="cuda") else x
    """
    assert [(each.code, each.fix) for each in project.write(code).lint(port=True)] == [("ACC102", None)]


def test_a_test_for_cudas_type_beside_one_for_any_tensor(project):
    project.check("""
        import torch

        def kinds(x, y):
            yield isinstance(x, torch.cuda.FloatTensor) or isinstance(x, torch.Tensor)
            yield torch.is_tensor(x) or isinstance(x, (torch.cuda.FloatTensor, torch.cuda.HalfTensor))
            yield isinstance(x, torch.cuda.FloatTensor) or isinstance(y, torch.Tensor)  # ACC105
            yield isinstance(x, torch.cuda.FloatTensor) and isinstance(x, torch.Tensor)  # ACC105
        """)
