import pytest
from support import clean

FLASH = {"select": ["ACC830"]}
SDPA = "import torch\nfrom torch.nn.attention import SDPBackend as B, sdpa_kernel\n\n"


def test_flash_attention_is_followed_to_the_loader(project):
    project.check(
        {
            "settings.py": 'ATTENTION = "flash_attention_2"  # ACC830\nKNOWN = ["flash_attention_2", "sdpa"]\n',
            "load.py": """
                import argparse
                from transformers import AutoModel
                from settings import ATTENTION

                def constant(name):
                    return AutoModel.from_pretrained(name, attn_implementation=ATTENTION)

                def default(name, kernel="flash_attention_3"):  # ACC830
                    return AutoModel.from_pretrained(name, attn_implementation=kernel)

                def spread(name):
                    options = {"attn_implementation": "flash_attention_2"}  # ACC830
                    return AutoModel.from_pretrained(name, **options)

                def on_config(config):
                    config._attn_implementation = "flash_attention_2"  # ACC830

                def old(name):
                    return AutoModel.from_pretrained(name, use_flash_attention_2=True)  # ACC830

                def option(parser):
                    parser.add_argument("--attn-implementation", default="flash_attention_2")  # ACC830
                """,
        },
        **FLASH,
    )


def test_flash_attention_with_a_way_round(project):
    project.check(
        """
        import importlib.util
        import torch
        from transformers import AutoModel

        def probed(name):
            if importlib.util.find_spec("flash_attn"):
                return AutoModel.from_pretrained(name, attn_implementation="flash_attention_2")

        def switched(name, options):
            extra = {}
            if options.use_flash_attn:
                extra["attn_implementation"] = "flash_attention_2"
            return AutoModel.from_pretrained(name, **extra)

        def overwritten(name):
            kernel = "flash_attention_2"
            try:
                import flash_attn
            except ImportError:
                kernel = "sdpa"
            return AutoModel.from_pretrained(name, attn_implementation=kernel)

        def retried(name):
            kernel = "flash_attention_2"
            try:
                return AutoModel.from_pretrained(name, attn_implementation=kernel)
            except ImportError:
                return AutoModel.from_pretrained(name)

        def by_device(name, device):
            kernel = "flash_attention_2" if device == "cuda" else "sdpa"
            return AutoModel.from_pretrained(name, attn_implementation=kernel)

        def table(config):
            return {"flash_attention_2": 1}[config._attn_implementation]
        """,
        **FLASH,
    )


def test_flash_attention_is_kept_where_sequences_are_packed(project):
    source = """
        from transformers import AutoModel, DataCollatorWithFlattening

        def load(name):
            return AutoModel.from_pretrained(name, attn_implementation="flash_attention_2")
        """
    [left] = project.write(source).fix()
    assert "packed sequences" in left.no_fix_reason


@pytest.mark.parametrize(
    ("call", "targets"),
    [
        ("sdpa_kernel([B.CUDNN_ATTENTION])", ("rocm", "xpu", "npu", "hpu", "mps", "cpu")),
        ("sdpa_kernel(backends=[B.CUDNN_ATTENTION, B.EFFICIENT_ATTENTION])", ("cpu",)),
        ("torch.backends.cuda.sdp_kernel(enable_flash=False, enable_math=False)", ("cpu",)),
        ("torch.backends.cuda.sdp_kernel(False, False, False)", ("rocm", "xpu", "npu", "hpu", "mps", "cpu")),
        ("torch.backends.cuda.sdp_kernel(enable_math=False)", None),
        ("sdpa_kernel(B.FLASH_ATTENTION)", None),
        ("sdpa_kernel([B.CUDNN_ATTENTION, other])", None),
        ("sdpa_kernel(other)", None),
    ],
)
def test_sdpa_targets(project, call, targets):
    project.write(f"{SDPA}def run(net, other):\n    with {call}:\n        net()\n")
    assert [each.targets for each in project.lint(select=["ACC831"])] == ([targets] if targets else [])


def test_sdpa_lists_and_switches(project):
    source = """
        ONLY = [B.CUDNN_ATTENTION]

        def named():
            return sdpa_kernel(ONLY)  # ACC831

        def grown():
            kernels = [B.CUDNN_ATTENTION]
            kernels.append(B.MATH)
            return sdpa_kernel(kernels)

        def switched():
            torch.backends.cuda.enable_flash_sdp(False)
            torch.backends.cuda.enable_math_sdp(False)  # ACC831

        def flash_stays():
            torch.backends.cuda.enable_math_sdp(False)
        """
    project.check(SDPA + clean(source), select=["ACC831"])


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("B.EFFICIENT_ATTENTION", "[B.EFFICIENT_ATTENTION, B.MATH]"),
        ("[B.CUDNN_ATTENTION]", "[B.CUDNN_ATTENTION, B.MATH], set_priority=True"),
        ("[B.CUDNN_ATTENTION], True", "[B.CUDNN_ATTENTION, B.MATH], True"),
        ("[B.CUDNN_ATTENTION, B.EFFICIENT_ATTENTION]", "[B.CUDNN_ATTENTION, B.EFFICIENT_ATTENTION]"),
    ],
)
def test_math_never_comes_before_cudnn(project, before, after):
    project.write(f"{SDPA}context = sdpa_kernel({before})\n").fix()
    assert project.read() == f"{SDPA}context = sdpa_kernel({after})\n"


XFORMERS = """
    try:
        import xformers.ops
        XFORMERS_AVAILABLE = True
    except ImportError:
        XFORMERS_AVAILABLE = False
    from diffusers.utils import is_xformers_available

    def flagged(q, k, v):
        if XFORMERS_AVAILABLE:
            return xformers.ops.memory_efficient_attention(q, k, v)  # ACC832
        return q @ k @ v

    def left_early(x):
        if not XFORMERS_AVAILABLE:
            return x
        q = x + 1
        return xformers.ops.memory_efficient_attention(q, q, q)  # ACC832

    def pipeline(pipe):
        if is_xformers_available():
            pipe.enable_xformers_memory_efficient_attention()  # ACC832

    def asked_for(pipe, args):
        if args.enable_xformers and is_xformers_available():
            pipe.enable_xformers_memory_efficient_attention()
    """


def test_xformers_behind_an_import_flag(project):
    project.check(XFORMERS, port=True)
    assert project.found() == []
    assert len(project.fix(port=True)) == 2
    assert project.read() == clean(XFORMERS).replace("if XFORMERS_AVAILABLE:", "if XFORMERS_AVAILABLE and q.is_cuda:")


def test_xformers_that_is_on_unless_disabled(project):
    source = """
        import os

        XFORMERS_ENABLED = os.environ.get("XFORMERS_DISABLED") is None
        try:
            if XFORMERS_ENABLED:
                from xformers.ops import memory_efficient_attention, unbind
                XFORMERS_AVAILABLE = True
            else:
                raise ImportError
        except ImportError:
            XFORMERS_AVAILABLE = False

        def attend(q):
            if not XFORMERS_AVAILABLE:
                return q
            q, k, v = unbind(q, 2)
            return memory_efficient_attention(q, k, v)  # ACC832
        """
    project.check(source, port=True)


@pytest.mark.parametrize(
    ("head", "indent"), [("import os\n\ndef load():\n", "    "), ("if not offline:\n    device = 0\n", "")]
)
def test_probe_is_imported_beside_transformers(project, head, indent):
    imported = f"{head}{indent}from transformers import AutoModel  # late\n"
    load = f'{indent}AutoModel.from_pretrained("x", attn_implementation="flash_attention_2")\n'
    assert project.write(imported + load * 2).fix() == []
    probe = f"{indent}from transformers.utils import is_flash_attn_2_available\n"
    assert project.read() == imported + probe + load.replace('2"', '2" if is_flash_attn_2_available() else "sdpa"') * 2


def test_flash_attention_from_the_hub(project):
    project.check('load(attn_implementation="kernels-community/flash-attn2")  # ACC830\n')


def test_xformers_imported_where_it_was_found(project):
    source = """
        from importlib.util import find_spec

        def attend(q):
            if find_spec("xformers") is not None:
                import xformers.ops as xops
                return xops.memory_efficient_attention(q, q, q)  # ACC832
            return q
        """
    project.check(source, port=True)


@pytest.mark.parametrize(
    ("again", "is_reported"),
    [
        ("OK = OK and torch.cuda.is_available()", False),
        ("OK = OK and not os.getenv('PLAIN')", True),
        ("if strict: OK = OK and torch.cuda.is_available()", True),
    ],
)
def test_a_flag_is_as_its_module_last_sets_it(project, again, is_reported):
    code = f"""
        import os, torch
        try:
            from xformers.ops import memory_efficient_attention
            OK = True
        except ImportError:
            OK = False
        {again}
        def attend(q):
            if not OK or q.device.type == "cpu":
                return q
            return memory_efficient_attention(q, q, q)
        """
    assert len(project.write(code).found(select=["ACC832"], port=True)) == is_reported


def test_xformers_keeps_a_test_that_another_goes_with(project):
    source = """
        try:
            from xformers.ops import memory_efficient_attention
        except ImportError:
            memory_efficient_attention = None

        def attend(q):
            if memory_efficient_attention is None:
                q = q.transpose(1, 2)
            if memory_efficient_attention is not None:
                return memory_efficient_attention(q, q, q).flatten(2)  # ACC832
            return plain(q)
        """
    project.check(source, port=True)
    (left,) = project.fix(port=True)
    assert "another test of the same flag" in left.no_fix_reason
