from textwrap import indent

import pytest

ONLY_ON_CUDA = "torch.cuda.ipc_collect()"
ONLY_ON_NVIDIA = 'torch.version.cuda.split(".")'
PROVES_CUDA = [
    "torch.cuda.is_available()",
    "torch.cuda.device_count() > 0",
    "torch.cuda.device_count() >= 2",
    "x.is_cuda",
    'x.device.type == "cuda"',
    '"cuda" in str(x)',
    'x.startswith("cuda")',
    "is_cuda_alike()",
    "is_cuda_available",
    "is_torch_cuda_available()",
    'get_accelerator().device_name() == "cuda"',
    'torch.distributed.get_backend() == "nccl"',
    "x == RNGType.CUDA",
    "x == DistributedType.MULTI_GPU",
    "cuda",
    "x and torch.cuda.is_available()",
    "not (x is None or not x.is_cuda)",
    "all(each.is_cuda for each in x)",
]
PROVES_NVIDIA = [
    "torch.version.cuda is not None",
    "torch.version.cuda",
    "torch.cuda.is_available() and torch.version.hip is None",
    "is_cuda()",
    "current_platform.is_cuda()",
    "is_cuda_platform()",
    'DEVICE_TYPE == "cuda"',
]


def function(body):
    return f"import torch\n\ndef run(x, cuda=False):\n{indent(body, '    ')}\n"


@pytest.mark.parametrize("test", PROVES_CUDA)
def test_a_cuda_guard_covers_the_api_but_not_nvidia(project, test):
    project.check(function(f"if {test}:\n    {ONLY_ON_CUDA}\n    {ONLY_ON_NVIDIA}  # ACC302"))


@pytest.mark.parametrize("test", PROVES_NVIDIA)
def test_an_nvidia_guard_covers_both(project, test):
    project.check(function(f"if {test}:\n    {ONLY_ON_CUDA}\n    {ONLY_ON_NVIDIA}"))


@pytest.mark.parametrize(
    "shape",
    [
        "return WORK if x.is_cuda else None",
        "x.is_cuda and WORK",
        "not x.is_cuda or WORK",
        "if not x.is_cuda:\n    return\nWORK",
        "if x is None or not torch.cuda.is_available():\n    raise RuntimeError\nWORK",
        "if not torch.cuda.is_available():\n    pytest.skip('no GPU')\nWORK",
        "if torch.cuda.device_count() < 1:\n    sys.exit(1)\nWORK",
        "for each in x:\n    if not each.is_cuda:\n        continue\n    WORK",
        "assert torch.cuda.is_available()\nWORK",
        "try:\n    WORK\nexcept Exception:\n    pass",
        "with contextlib.suppress(RuntimeError):\n    WORK",
        "match x.type:\n    case 'cuda':\n        WORK",
        "match x.type:\n    case 'xpu':\n        pass\n    case _:\n        WORK",
        "if is_npu():\n    pass\nelif is_xpu():\n    pass\nelse:\n    WORK",
        "if is_npu():\n    return\nWORK",
        "if hasattr(torch.cuda, 'ipc_collect'):\n    WORK",
        "if typing.TYPE_CHECKING:\n    WORK",
        "flag = torch.cuda.is_available()\nderived = flag and x\nif derived:\n    WORK",
        "[WORK for each in x if each.is_cuda]",
        "for _ in range(count := 0):\n    pass\n{'cuda': lambda: WORK, 'cpu': None}",
        "def inner():\n    WORK\nif x.is_cuda:\n    inner()",
    ],
)
def test_guard_shapes(project, shape):
    project.check(function(shape.replace("WORK", ONLY_ON_CUDA)))


@pytest.mark.parametrize(
    "shape",
    [
        "if x.is_cuda:\n    pass\nWORK",
        "if x.is_cuda:\n    pass\nelse:\n    WORK",
        "if x or torch.cuda.is_available():\n    WORK",
        "if not x.is_cuda:\n    print('slow')\nWORK",
        "if x:\n    assert torch.cuda.is_available()\nWORK",
        "if torch.accelerator.is_available():\n    WORK",
        "if x.device.type != 'cpu':\n    WORK",
        "if x.is_cuda or x.is_xpu:\n    WORK",
        "if is_hpu():\n    pytest.skip('not there')\nWORK",
        "try:\n    WORK\nexcept KeyError:\n    pass",
        "try:\n    WORK\nexcept Exception:\n    raise",
        "debug = False\nif debug:\n    WORK",
        "flag = torch.cuda.is_available()\nflag = x\nif flag:\n    WORK",
        "if HAS_TRITON:\n    WORK",
    ],
)
def test_what_proves_nothing(project, shape):
    project.check(function(shape.replace("WORK", f"{ONLY_ON_CUDA}  # ACC202")))


def test_portable_work_behind_a_bare_probe_is_missed_by_other_backends(project):
    project.check("""
        import torch

        def missed(x):
            if torch.cuda.is_available():
                torch.cuda.empty_cache()  # ACC201
                torch.cuda.ipc_collect()
            if not torch.cuda.is_available():
                return
            torch.cuda.synchronize()  # ACC201

        def moved(x):
            if torch.cuda.is_available() and not x.is_cuda:
                return x.cuda()  # ACC103

        def seeded_anyway(seed):
            torch.manual_seed(seed)
            if torch.cuda.is_available():
                torch.cuda.manual_seed_all(seed)

        def serves_a_cuda_query():
            if torch.cuda.is_available():
                return torch.cuda.get_device_name(torch.cuda.current_device())

        def required():
            assert torch.cuda.is_available()
            torch.cuda.synchronize()  # ACC201
    """)


@pytest.mark.parametrize(
    "marked",
    [
        "@pytest.mark.skipif(not torch.cuda.is_available(), reason='')\ndef test_a():\n    WORK",
        "@unittest.skipUnless(torch.cuda.is_available(), '')\nclass TestA:\n    def test_a(self):\n        WORK",
        "def test_a():\n    WORK\npytestmark = [pytest.mark.slow, pytest.mark.skipif(not HAS, reason='')]",
        "needed = pytest.mark.skipif(not HAS, reason='')\n@needed\ndef test_a():\n    WORK",
        "def gpu(test):\n    return unittest.skipIf(not HAS, '')(test)\n@gpu\ndef test_a():\n    WORK",
        "if not HAS:\n    pytest.skip('', allow_module_level=True)\ndef test_a():\n    WORK",
        "class TestA:\n    def setUp(self):\n        if not HAS:\n            self.skipTest('')\n    def test_a(self):\n        WORK",  # noqa: E501
        "@pytest.fixture(autouse=True)\ndef need():\n    if not HAS:\n        pytest.skip('')\ndef test_a():\n    WORK",
        "def require():\n    if not HAS:\n        pytest.skip('')\ndef test_a():\n    require()\n    WORK",
        "from transformers.testing_utils import require_torch_gpu\n@require_torch_gpu\ndef test_a():\n    WORK",
    ],
)
def test_skip_marks(project, marked):
    header = "import unittest\nimport pytest\nimport torch\nHAS = torch.cuda.is_available()\n"
    project.check(header + marked.replace("WORK", "torch.ones(1).cuda()"))


def test_a_backends_own_code(project):
    work = f"import torch\n\ndef run():\n    {ONLY_ON_CUDA}"
    project.check(
        {
            "platforms/cuda.py": work,
            "pkg/__init__.py": "",
            "pkg/cutedsl/ops.py": work,
            "pkg/nccl_engine.py": work,
            "vendored/ops.py": work,
            "train_cuda.py": work + "  # ACC202",
            "layers.py": f"""
                import torch

                class CUDA_Accelerator:
                    def run(self):
                        {ONLY_ON_CUDA}

                class Norm:
                    def forward_cuda(self):
                        {ONLY_ON_CUDA}

                def to_cuda(x):
                    return x.cuda()  # ACC103
            """,
        },
        backend_paths={"cuda": ["vendored/"]},
    )


def test_guards_from_the_settings(project):
    source = function(f"if house.ready():\n    {ONLY_ON_CUDA}\nif house.other():\n    {ONLY_ON_CUDA}  # ACC202")
    project.check(source, guards={"house.ready": "cuda"})


def test_an_optional_stream_that_only_cuda_gets(project):
    project.check("""
        import torch

        class Block:
            def __init__(self, side_stream=None):
                self.side_stream = side_stream

            def forward(self):
                if self.side_stream is not None:
                    with torch.cuda.stream(self.side_stream):
                        pass

        def build(x):
            return Block(side_stream=torch.cuda.Stream() if x.is_cuda else None)
    """)


@pytest.mark.parametrize(
    ("target", "codes"),
    [("rocm", ["ACC302"]), ("xpu", ["ACC103", "ACC201", "ACC302"]), ("cpu", ["ACC103", "ACC206", "ACC302"])],
)
def test_targets(project, target, codes):
    body = "x.cuda()\nif torch.cuda.is_available():\n    torch.cuda.synchronize()\ntorch.accelerator.empty_cache()\n"
    findings = project.write(function(body + ONLY_ON_NVIDIA)).lint(target=[target])
    assert [(each.code, each.targets) for each in findings] == [(code, (target,)) for code in codes]


def test_a_bare_probe_stays_bare_beside_other_vendors(project):
    project.check("""
        import torch

        def after_another(x):
            if torch.backends.mps.is_available():
                print("mps")
            elif torch.cuda.is_available():
                torch.cuda.synchronize()  # ACC201

        def in_a_list(x):
            if torch.cuda.is_available() or is_xpu_available():
                if not is_xpu_available():
                    return torch.cuda.mem_get_info()  # ACC201

        def for_old_torch():
            if hasattr(torch, "accelerator"):
                torch.accelerator.synchronize()
            elif torch.cuda.is_available():
                torch.cuda.synchronize()

        def named(x):
            if x.is_cuda or x.is_xpu:
                if torch.cuda.is_available():
                    torch.cuda.ipc_collect()
    """)


def test_a_wish_for_streams_is_no_supplied_stream(project):
    source = """
        import torch

        class Offloader:
            def __init__(self, use_streams, side_stream):
                self.use_streams = use_streams
                if self.use_streams:
                    self.copier = torch.cuda.Stream()  # ACC201
                if side_stream is not None:
                    side_stream.wait_stream(torch.cuda.current_stream())
    """
    project.check({"house/__init__.py": "", "house/offload.py": source})


def test_a_filter_guards_the_loop_over_its_items(project):
    project.check("""
        import torch

        def streams(tensors):
            for device in [each.device for each in tensors if each.is_cuda and launch[1](each)]:
                torch.cuda.ipc_collect()
            return [torch.cuda.default_stream(one) for one in {each.device for each in tensors if each.is_cuda}]

        def unfiltered(tensors):
            return [torch.cuda.default_stream(one) for one in {each.device for each in tensors}]  # ACC202
    """)


@pytest.mark.parametrize(("skip", "label"), [("not is_cuda()", ""), ("sys.version_info < (3, 12)", "  # ACC103")])
def test_a_worker_runs_only_where_the_test_that_launches_it_does(project, skip, label):
    source = f"""
        import subprocess, sys, pytest, torch

        def _worker():
            torch.ones(1).cuda(){label}

        def test_two_ranks():
            if {skip}:
                pytest.skip()
            subprocess.run(["torchrun", __file__, "--worker"])

        if __name__ == "__main__":
            _worker() if "--worker" in sys.argv else pytest.main([__file__])
    """
    project.check({"test_ranks.py": source})


def test_a_vendors_own_branch_by_a_version_or_by_its_collectives(project):
    code = """
        import torch

        def is_mps_available(least="1.12"):
            return torch.__version__ >= least and torch.backends.mps.is_available()

        def start(backend):
            if is_mps_available("2.0"):
                torch.mps.empty_cache()
            if backend == "tccl":
                torch.sdaa.set_device(0)
        """
    project.check(code, port=True)
