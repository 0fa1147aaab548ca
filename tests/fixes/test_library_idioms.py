"""Idioms of libraries in which a plain respelling would break what worked."""

import pytest
from rewrites import assert_refuses, assert_rewrites, fixed, in_function
from support import clean

pytestmark = pytest.mark.usefixtures("project")


def test_a_file_that_is_copied_into_another_package_imports_no_device_module(project):
    move = "def move(x):\n    return x.cuda()\n"
    files = {"kit/__init__.py": "", "kit/net.py": move, "kit/extra/__init__.py": ""}
    files["kit/extra/layer.py"] = f"import torch\n\nfrom ..host_only import WIDTH\n\n{move}"
    files["kit/extra/built.py"] = f"import torch\n\nfrom .._C import WIDTH\n\n{move}"
    assert project.write(files).fix() == []
    assert "accel." not in project.read("kit/extra/layer.py")
    assert "accel.device()" in project.read("kit/extra/built.py")


def test_a_custom_function_starts_to_follow_another_autocast():
    code = "from torch.cuda.amp import custom_fwd\n\n@custom_fwd\ndef forward(ctx, x):\n    return x\n"
    assert fixed(code)[1] == "unsafe"


@pytest.mark.parametrize(
    ("code", "reason"),
    [
        ('if torch.cuda.is_available():\n    print(torch.cuda.memory_stats()["num_alloc_retries"])', "every allocator"),
        (
            """
            if torch.is_autocast_enabled():
                if x.device.type == "cuda":
                    return x.half()
                elif x.device.type != "cpu":
                    raise NotImplementedError
            """,
            "raises for other accelerators",
        ),
        (
            """
            direct = n == "adamw_apex_fused" and torch.cuda.is_available()
            return x.to(torch.device("cuda", 0) if direct else torch.device("cpu"))
            """,
            "adamw_apex_fused",
        ),
        (
            '''
            """Count.

            >>> with patch("torch.cuda.device_count", return_value=3):
            ...     f(1, 2)
            """
            return torch.cuda.device_count()
            ''',
            "replaces",
        ),
        (
            """
            import lightning
            kind = "cuda" if torch.cuda.is_available() else "mps" if torch.backends.mps.is_available() else "cpu"
            return lightning.Fabric(accelerator=kind)
            """,
            "refuses those",
        ),
    ],
)
def test_what_is_held_back(code, reason):
    assert_refuses(in_function(code), reason, min_torch="2.8")


def test_a_statistic_that_may_be_missing_is_ported():
    text, _ = fixed(in_function('return torch.cuda.memory_stats().get("num_alloc_retries", 0)'), min_torch="2.8")
    assert "torch.cuda" not in text


def test_mps_is_kept_from_a_device_guard():
    text, _ = fixed(in_function('if x.device.type == "cuda":\n    with torch.cuda.device(x.device):\n        print(x)'))
    assert '"mps"' in text


def test_the_wait_for_an_event_follows_its_stream(project):
    code = """
import torch

def _side(x):
    if not x.is_cuda:
        return None
    return torch.cuda.Stream(x.device)

def _join(event):
    if event is not None:
        torch.cuda.current_stream().wait_event(event)

def run(x, mark):
    _join(mark(_side(x)))
"""
    assert project.write({"kit/__init__.py": "", "kit/overlap.py": code}).fix() == []
    assert "torch.cuda" not in project.read("kit/overlap.py")


def test_a_flag_that_gathers_checks_is_widened_with_its_wait():
    before = """
        must_wait = False
        for each in x:
            must_wait = must_wait or each.is_cuda
        if must_wait:
            torch.cuda.synchronize()
        """
    after = before.replace("each.is_cuda", 'each.device.type not in ("cpu", "meta")').replace(".cuda.", ".accelerator.")
    assert_rewrites(before, after, "unsafe")


def test_the_backend_goes_by_the_device_that_is_tested():
    before = 'torch.distributed.init_process_group("nccl" if x.device.type == "cuda" else "gloo")'
    assert "get_default_backend_for_device(x.device)" in fixed(in_function(before), port=True)[0]


def test_no_name_is_used_where_its_import_may_have_failed(project):
    layer = """
        import torch

        def kind():
            return torch.accelerator.current_accelerator().type if torch.accelerator.is_available() else "cpu"
        """
    user = """
        def move(x):
            try:
                from kit.layer import kind

                return x.to(kind())
            except Exception:
                return x.to("cuda")
        """
    project.write({"kit/__init__.py": "", "kit/layer.py": layer, "kit/user.py": user}).fix()
    assert project.read("kit/user.py").count("kind()") == 1


@pytest.mark.parametrize(
    "code",
    [
        'if x.device.type != "cuda":\n    raise ValueError("these kernels need a CUDA device")',
        'import triton\nif x.device.type not in ("cuda", "xpu"):\n    raise ValueError\nx.kernel[(1,)](x)',
        "return x.is_cuda and torch.cuda.get_device_capability()[0] >= 7",
        'import os\nx.logger.trace("%s", os.environ.get("CUDA_VISIBLE_DEVICES"))',
        'ask = getattr(getattr(torch, "accelerator", None), "current_accelerator", None)\nreturn ask and ask()',
    ],
)
def test_what_is_meant_as_it_stands(project, code):
    project.write({"requirements.txt": "torch>=2.2", "example.py": in_function(code)})
    assert project.found(select=["ACC104", "ACC205", "ACC302", "ACC303"]) == []


@pytest.mark.parametrize("code", ['torch.autocast("cuda", enabled=False)', "torch.cuda.amp.autocast(enabled=False)"])
def test_to_turn_autocast_off_elsewhere_changes_results(code):
    assert fixed(in_function(f"with {code}:\n    return x @ x"))[1] == "unsafe"


def test_a_fallback_that_sets_more_than_the_device_stays_in_use():
    code = """
        where = x.get("device", "cuda")
        if where.startswith("cuda") and not torch.cuda.is_available():
            where, n = "cpu", 1
        return torch.ones(n).to(where)
        """
    assert_refuses(in_function(code), "sets more than the device")


def test_a_file_that_puts_off_torch_does_not_get_it_at_its_top(project):
    fetch = 'def main(args):\n    from kit.convert import convert\n\n    convert(device="cuda")\n'
    convert = "import torch\n\ndef convert(device):\n    return torch.ones(1).to(device)\n"
    project.write({"kit/__init__.py": "", "kit/fetch.py": fetch, "kit/convert.py": convert}).fix()
    assert project.read("kit/fetch.py") == fetch


def test_a_librarys_command_does_not_probe_as_it_is_imported(project):
    code = 'import torch\n\ndef main():\n    print(torch.ones(1).cuda())\n\nif __name__ == "__main__":\n    main()\n'
    assert project.write({"setup.py": "", "kit/__init__.py": "", "kit/serve.py": code}).fix() == []
    assert "accelerator" not in project.read("kit/serve.py").partition("def main")[0]


def test_the_options_of_autocast_never_come_to_name_the_cpu():
    text, _ = fixed(in_function('return x.Scope({"enabled": n, "device_type": "cuda"})'))
    assert '"device_type": accel.accelerator_type()' in text


def test_what_a_test_expects_is_no_device(project):
    project.check('def test_it(seen):\n    assert seen == [{"device": "cuda"}]\n')
    assert_refuses('def test_it(echo):\n    assert echo(device="cuda") == ("a", "cuda")\n', "expects CUDA's name")


@pytest.mark.parametrize(
    ("older", "is_fixed"), [("", True), ("if old:\n    from torch.cuda.amp import GradScaler\n", False)]
)
def test_a_scaler_that_another_file_passes_on(project, older, is_fixed):
    files = {"compat.py": f"from torch.amp import GradScaler\n{older}", "fit.py": "import compat\ncompat.GradScaler()"}
    (found,) = project.write(files).lint("fit.py", select=["ACC109"])
    assert bool(found.fix) == is_fixed


def test_mps_stays_on_the_cpu_beside_doubles():
    code = 'x = x.to("cuda" if torch.cuda.is_available() else "cpu")\nreturn x.double() if n else x'
    assert '"mps"' in fixed(in_function(code))[0]


def test_a_gate_in_front_of_an_extension_that_is_built_in_place_stays(project):
    code = """
        if x.device.type != "cuda":
            raise RuntimeError
        return torch.utils.cpp_extension.load(name="window", sources=["window.cu"]).open(x)
        """
    project.check(in_function(code))


def test_a_check_that_takes_both_scalers(project):
    project.check(in_function("return isinstance(x, (torch.cuda.amp.GradScaler, torch.amp.GradScaler))"))


def test_a_ladder_that_is_emptied_goes():
    code = """
        if x.type == "cuda":
            torch.cuda.empty_cache()
        elif x.type == "mps":
            from torch import mps
            mps.empty_cache()
        else:
            pass
        """
    body = fixed(in_function(code))[0].partition("def f")[2]
    assert (body.count("if "), "pass" in body, "import" in body) == (1, False, False)


def test_a_scaler_that_is_bound_under_another_name_changes_with_autocast(project):
    project.write("""
        from functools import partial
        from torch.amp import GradScaler as Scaler, autocast as mixed

        autocast = partial(mixed, "cuda")
        GradScaler = partial(Scaler, "cuda")
    """)
    assert project.fix() == []
    assert project.read().count("accel.accelerator_type())") == 2


def test_a_packages_predicate_for_cuda_keeps_its_meaning(project):
    predicate = "import torch\n\n\ndef is_cuda_available():\n    return torch.cuda.is_available()\n"
    user = "\n\ndef put(x):\n    if is_cuda_available():\n        x = x.cuda()\n    return x\n"
    assert project.write({"lib/__init__.py": "", "lib/device.py": predicate + user}).fix() == []
    assert "    return torch.cuda.is_available()\n" in project.read("lib/device.py")
    assert "    if torch.accelerator.is_available():\n" in project.read("lib/device.py")


def test_half_precision_that_is_switched_off_without_cuda(project):
    project.check("""
        import torch

        def prepare(args):
            if args.fp16 and not torch.cuda.is_available():  # ACC201
                print("no fp16")
                args.fp16 = False
            if not torch.cuda.is_available():
                args.graphs = False
    """)
    assert project.fix() == []
    assert "args.fp16 and not torch.accelerator.is_available()" in project.read()


@pytest.mark.parametrize(("decorator", "device"), [("(num_gpus=1)", "accel.accelerator_type"), ("", "accel.device")])
def test_settings_for_rays_workers_do_not_go_by_the_drivers_devices(project, decorator, device):
    settings = 'from dataclasses import dataclass\n\n\n@dataclass\nclass Config:\n    device: str = "cuda"\n'
    worker = f"import ray\nfrom . import config\n\n@ray.remote{decorator}\ndef work(how, x):\n    x.to(how.device)\n"
    project.write({"lib/__init__.py": "import torch\n", "lib/config.py": settings, "lib/work.py": worker}).fix()
    assert device in project.read("lib/config.py")


def test_a_backend_within_a_default_is_not_worked_out_at_import(project):
    code = "import torch\n\n\ndef f(how=dict(backend='nccl')):\n    torch.distributed.init_process_group(**how)\n"
    [left] = project.write({"lib/__init__.py": "", "lib/start.py": code}).fix()
    assert "at import" in left.no_fix_reason


def test_a_needless_seed_with_a_comment_is_respelt(project):
    project.write(in_function("torch.manual_seed(n)\ntorch.cuda.manual_seed_all(n)  # all"))
    assert project.fix() == []
    assert "    accel.manual_seed_all(n)  # all\n" in project.read()


@pytest.mark.parametrize(
    ("body", "reason"),
    [
        ('count = torch.cuda.device_count()\nif count > 0:\n    x["task_type"] = "GPU"\n    x.cuda()', '`"GPU"`'),
        ("return [torch.cuda.mem_get_info(i) for i in range(torch.cuda.device_count())]", "mps went round"),
        (
            """
            if not torch.cuda.is_available():
                return None
            return x.to(f"cuda:{int(n.split('cuda:')[1])}")
            """,
            "by the name of CUDA",
        ),
        (
            """
            name = f"cuda:{x.rank}"
            if name.startswith("cuda"):
                if not torch.cuda.is_available():
                    name = "cpu"
            return x.to(name)
            """,
            "the CPU be given an index",
        ),
        (
            """
            is_there = torch.cuda.is_available()
            if x.type == "cuda":
                if is_there and n:
                    return x
                elif is_there:
                    return torch.device("cuda:0")
                else:
                    return torch.device("cpu")
            return 0 if is_there else torch.device("cpu")
            """,
            "that was asked for",
        ),
    ],
)
def test_a_count_or_a_name_that_other_accelerators_cannot_take_over(body, reason):
    assert_refuses(in_function(body), reason, min_torch="2.8")


def test_a_library_whose_torch_is_an_extra_gets_no_import_of_it(project):
    packaging = '[project]\nname = "lib"\n[project.optional-dependencies]\nhf = ["torch>=2.8"]\n'
    code = 'def options(device="cuda"):\n    return {"device": device}\n'
    [left] = project.write({"pyproject.toml": packaging, "lib/__init__.py": "", "lib/options.py": code}).fix()
    assert (project.read("lib/options.py"), "only where it needs it" in left.no_fix_reason) == (code, True)


def test_a_count_in_a_class_whose_readers_are_not_followed(project):
    settings = "import torch\n\n\nclass Settings:\n    gpus = torch.cuda.device_count()\n"
    files = {"lib/__init__.py": "", "lib/settings.py": settings, "lib/use.py": "def f(how):\n    return how.gpus > 0\n"}
    [left] = project.write(files).fix()
    assert "other files read `.gpus`" in left.no_fix_reason


def test_a_flag_that_leads_to_a_classs_own_cuda_method():
    source = """
        import torch

        class Net(torch.nn.Module):
            def cuda(self):
                super().cuda()
                self.is_moved = True

        def build(use_cuda):
            net = Net()
            if use_cuda:
                net.cuda()
            return net

        def start(x):
            on_gpu = False
            if torch.cuda.is_available():
                on_gpu = True
                x = torch.ones(1, device="cuda")
            return build(on_gpu)(x)
    """
    assert_refuses(clean(source), "leads to `cuda`")


def test_another_name_for_cuda_changes_with_its_check():
    body = """
        if x == "gpu":
            x = "cuda"
        if x.startswith("cuda"):
            if not torch.cuda.is_available():
                return "cpu"
            if n < torch.cuda.device_count():
                return torch.device(x if n else "cuda:0")
        return x
    """
    text, _ = fixed(in_function(body))
    assert ('x = "cuda"' in text) == ('startswith("cuda")' in text)


def test_the_text_for_a_figure_is_chosen_for_all_who_get_the_figure():
    body = """
        if torch.cuda.is_available():
            text = "{} {memory}"
        else:
            text = "{}"
        if torch.cuda.is_available():
            print(text.format(n, memory=torch.cuda.max_memory_allocated()))
    """
    assert "torch.cuda" not in fixed(in_function(body))[0]


def test_an_index_waits_for_the_device_that_it_is_in(project):
    source = in_function('x.where = torch.device(f"cuda:{torch.cuda.current_device()}")')
    project.write({"lib/__init__.py": "", "lib/a.py": source}).fix(unsafe_fixes=False)
    assert project.read("lib/a.py") == source


def test_a_device_that_is_given_to_a_librarys_mover(project):
    project.check("from accelerate.utils import send_to_device\n\ndef f(x):\n    send_to_device(x, 'cuda')  # ACC102\n")


def test_a_config_whose_imports_mmengine_does_not_run_is_left(project):
    config = 'from torch.optim import AdamW\n\noptimizer = dict(type=AdamW)\nenv = dict(dist=dict(backend="nccl"))\n'
    files = {"kit/__init__.py": "import mmengine\n", "kit/configs/a.py": config}
    [left] = project.write(files).fix()
    assert (project.read("kit/configs/a.py"), "config loader" in left.no_fix_reason) == (config, True)


def test_a_model_that_is_saved_with_its_checkpoints_imports_no_device_module(project):
    model = 'import torch\n\nclass Net:\n    _auto_class = "AutoModel"\n\n    def f(self, x):\n        x.cuda()\n'
    assert project.write({"kit/__init__.py": "", "kit/modeling.py": model}).fix() == []
    assert not list(project.root.rglob("accel.py"))


PARTIAL = """
    import torch

    def device_name():
        if torch.cuda.is_available():
            return "cuda"
        if torch.npu.is_available():
            return "npu"
        return "cpu"
"""


@pytest.mark.parametrize(
    ("user", "body", "is_used"),
    [
        ("from .own import device_name\n", "return x.cuda()", True),
        ("", "return x.cuda()", False),
        ("from .own import device_name\n", 'if torch.cuda.is_available():\n    return x.to(f"cuda:{x.rank}")', False),
    ],
)
def test_a_helper_that_knows_few_backends_must_be_the_projects_choice(project, user, body, is_used):
    project.write({"kit/__init__.py": "", "kit/own.py": PARTIAL, "kit/user.py": user, "kit/a.py": in_function(body)})
    project.fix()
    assert ("device_name" in project.read("kit/a.py")) == is_used


def test_a_helper_is_not_imported_round_a_lazy_package(project):
    files = {
        "kit/__init__.py": "",
        "kit/utils/__init__.py": "import typing\n\nif typing.TYPE_CHECKING:\n    from .moves import f\n",
        "kit/utils/moves.py": in_function("return x.cuda()"),
        "kit/own.py": "import torch\nfrom kit.utils import f\n\ndef pick():\n    return torch.device(\n"
        "        torch.accelerator.current_accelerator() if torch.accelerator.is_available() else 'cpu'\n    )\n",
    }
    assert project.write(files).fix() == []
    assert "pick" not in project.read("kit/utils/moves.py")
    project.write(files | {"kit/utils/__init__.py": "f = None\n"}).fix()
    assert "pick" in project.read("kit/utils/moves.py")


def test_a_followed_device_leaves_other_vendors_their_branches():
    body = """
        device = "cuda" if torch.cuda.is_available() else "cpu"
        if device == "cuda":
            x = x.to(torch.float16)
        elif device == "xpu":
            x = x.to(torch.bfloat16)
        return x.to(device)
    """
    text, _ = fixed(in_function(body))
    assert 'if device == "cuda":' in text or '"xpu")' in text


def test_a_timer_whose_events_are_made_ahead(project):
    source = """
        import torch

        class Timer:
            def __init__(self):
                self.end = self._new_cuda_event()

            def _new_cuda_event(self):
                return torch.cuda.Event(enable_timing=True)

            def stop(self):
                if not torch.cuda.is_available():
                    return
                assert self.end is not None
                self.end.record()
                torch.cuda.synchronize()
    """
    assert project.write(source).fix() == []
    assert "return accel.module().Event(enable_timing=True)" in project.read()
    assert "torch.cuda" not in project.read()


def test_the_literal_of_a_backend_is_widened_with_its_default(project):
    project.write("""
        from typing import Literal
        import torch

        def start(backend: Literal["nccl", "gloo"] = "nccl"):
            torch.distributed.init_process_group(backend)
    """).fix()
    assert "Literal" not in project.read()


def test_a_count_is_followed_through_min():
    body = "for i in range(min(n, torch.cuda.device_count())):\n    x += torch.cuda.utilization(i)"
    assert_refuses(in_function(body), "for CUDA only")


def test_a_last_branch_that_is_emptied_goes():
    body = """
        if x.device.type == "cuda":
            torch.cuda.empty_cache()
            print(torch.cuda.memory_summary())
        elif x.device.type == "mps":
            torch.mps.empty_cache()
    """
    assert fixed(in_function(body))[0].endswith('== "cuda":\n        print(torch.cuda.memory_summary())\n')
