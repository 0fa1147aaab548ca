"""A fix does not lead a backend that ran into what it lacks, and a finding names only those that fail."""

import textwrap

import pytest
from machines import on_simulator

PLACE = """
    import torch

    def place(model, device):
        if torch.device(device).type == "cuda":
            torch.cuda.set_device({})
        return model.to(device)
"""
PICK = 'import torch\n\ndevice = torch.device("cuda" if torch.cuda.is_available() else "cpu")\n'


@pytest.mark.parametrize(("given", "kinds"), [("device", '"cpu", "meta", "mps"'), ("0", '"cpu", "meta"')])
def test_mps_is_not_selected_by_a_name_that_has_no_index(project, given, kinds):
    assert project.write(PLACE.format(given)).fix(port=True) == []
    assert f".type not in ({kinds}):" in project.read()


def test_a_pinned_copy_stays_with_cuda_where_the_rest_have_a_plain_one(project):
    code = """
        import sys, torch

        device = sys.argv[1]
        kind = "cuda" if "cuda" in device else "cpu"

        def batch(x):
            if kind == "cuda":
                return x.pin_memory().to(device, non_blocking=True)
            return x.to(device)
    """
    assert project.write(code).fix(port=True) == []
    assert 'if kind == "cuda":' in project.read() and "kind = torch.device(device).type" in project.read()


def test_mps_is_not_led_into_pinning(project):
    project.write("def stage(x, y):\n    if y.is_cuda:\n        x = x.pin_memory()\n    return x\n").fix()
    assert 'y.device.type not in ("cpu", "meta", "mps")' in project.read()


def test_random_state_is_restored_from_the_key_that_it_is_saved_under(project):
    code = """
        import torch

        def save(state):
            if torch.cuda.is_available():
                state["cuda_rng"] = torch.cuda.get_rng_state()

        def load(state):
            if torch.cuda.is_available() and "cuda_rng" in state:
                torch.cuda.set_rng_state(state["cuda_rng"])
    """
    assert project.write(code).fix(port=True) == [] and "torch.cuda" not in project.read()


def test_torchs_old_flags_are_probes(project):
    code = """
        import torch

        def pick():
            if torch.has_cuda:
                return torch.device("cuda")
            if torch.has_mps:
                return torch.device("mps")
            return torch.device("cpu")
    """
    assert project.write(code).fix(port=True) == [] and "has_" not in project.read()


def test_cuda_is_a_last_resort_after_nested_tests_of_the_generic_api(project):
    code = """
        import torch

        def kind():
            if hasattr(torch, "accelerator"):
                if torch.accelerator.is_available():
                    return torch.accelerator.current_accelerator().type
            return "cuda"

        x = torch.ones(1, device=kind())
    """
    project.check(code)


def test_cuda_in_the_branch_for_mps(project):
    code = """
        import torch

        def restore(device, state):
            if device.type == "mps":
                torch.cuda.set_rng_state(state)  # ACC201
            elif device.type == "npu":
                torch.cuda.set_rng_state(state)
    """
    project.check(code)


def test_the_device_modules_count_is_a_guard(project):
    code = "import torch\n\ndef share(size):\n    count = torch.cuda.device_count()\n"
    code += "    if count > 1:\n        size = size // count\n    return torch.ones(size).cuda()\n"
    assert project.write({"a.py": code, "requirements.txt": "torch>=1.6\n"}).fix(port=True) == []


@pytest.mark.parametrize(
    "code",
    [
        PICK,
        PICK.replace('else "cpu"', 'else "mps" if torch.backends.mps.is_available() else "cpu"'),
        "import torch\n\ntorch.cuda.empty_cache()\n",
    ],
)
def test_the_cpu_is_not_named_where_it_gets_what_it_needs(project, code):
    (found,) = project.write(code).lint()
    assert "xpu" in found.targets and "cpu" not in found.targets


@pytest.mark.parametrize(("release", "is_xpu_named"), [("2.3", True), ("2.8", False)])
def test_an_index_follows_the_accelerator_on_newer_torch(project, release, is_xpu_named):
    code = "import os, torch\n\nx = torch.ones(1, device=int(os.environ['LOCAL_RANK']))\n"
    (found,) = project.write(code).lint(min_torch=release)
    assert ("xpu" in found.targets, "cpu" in found.targets) == (is_xpu_named, True)


def test_torchscripts_old_executor_is_kept_to_cuda(project):
    code = """
        import torch

        torch._C._jit_set_profiling_executor(False)

        @torch.jit.script
        def scaled(x, by):
            return x * (1 + by) + by

        x = torch.ones(2, requires_grad=True).cuda()
        print(scaled(x, x).sum().item())
    """
    assert project.write({"a.py": code}).fix(port=True) == []
    assert on_simulator(project.root / "a.py")[:2] == ("6.0\n", "")


@pytest.mark.parametrize(("test", "gets_cpu"), [("", True), ("if input(): ", False)])
def test_a_device_for_both_data_and_autocast_falls_back_on_the_cpu(project, test, gets_cpu):
    code = f'import torch\n\ndevice = "cuda"\n{test}x = torch.ones(1).to(device)\n'
    code += "with torch.autocast(device):\n    pass\n"
    project.write(code).fix(port=True)
    assert ('"cuda"' not in project.read()) == gets_cpu


LATER = {
    "an arm": "if torch.cuda.is_available():\n    n = torch.cuda.memory_allocated()\nelif has_mps():\n    n = 1",
    "a statement": 'if torch.cuda.is_available():\n    n = [f"cuda:{i}" for i in range(torch.cuda.device_count())]\n'
    'print(n)\nif torch.backends.mps.is_available():\n    n.append("mps")',
    "a second pick": 'n = torch.device(f"cuda:{n}") if torch.cuda.is_available() else torch.device("cpu")\n'
    'if n.type == "cpu" and torch.backends.mps.is_available():\n    n = torch.device("mps")',
}


@pytest.mark.parametrize("way", LATER)
def test_a_backend_keeps_the_way_that_later_code_gives_it(project, way):
    head = "import torch\n\ndef has_mps():\n    return torch.backends.mps.is_available()\n\ndef f(n):\n"
    project.write(f"{head}{textwrap.indent(LATER[way], '    ')}\n    return n\n").fix()
    assert '.type not in ("cpu", "mps")' in project.read()


def test_a_pick_is_not_widened_in_front_of_branches_that_refuse_the_rest(project):
    code = """
        import torch

        def check(kind):
            if kind.lower() == "cuda":
                print("NVIDIA")
            elif kind.lower() == "mps":
                print("Apple")
            elif kind.lower() == "cpu":
                pass
            else:
                raise RuntimeError(kind)

        device = "cuda" if torch.cuda.is_available() else "cpu"
        check(device)
        torch.ones(1).to(device)
    """
    (left,) = project.write(code).fix()
    assert "would turn other accelerators away" in left.no_fix_reason


def test_a_ladder_is_not_merged_over_a_name_that_a_subclass_gives(project):
    code = """
        import torch

        class Base:
            def kind(self):
                return "cpu"

            def free(self):
                kind = self.kind()
                if kind == "cuda":
                    torch.cuda.empty_cache()
                if kind == "xpu":
                    torch.xpu.empty_cache()

        class Other(Base):
            def kind(self):
                return "auto"
    """
    assert ['"auto"' in each.no_fix_reason for each in project.write(code).fix()] == [True]


def test_a_library_with_its_own_runtime_keeps_its_test(project):
    code = """
        import ctranslate2

        def types(device):
            if device == "cuda":
                return ctranslate2.get_supported_compute_types("cuda")
            return ctranslate2.get_supported_compute_types("cpu")
    """
    project.write(code).fix(port=True)
    assert 'if device == "cuda":' in project.read() and 'types("cuda")' in project.read()


def test_a_test_stays_in_front_of_a_try_whose_device_only_cuda_would_keep(project):
    code = """
        import torch

        def pick(index):
            if not torch.cuda.is_available():
                return torch.device("cpu")
            try:
                device = torch.device(f"cuda:{index}")
                major, minor = torch.cuda.get_device_capability(index)
            except Exception:
                return torch.device("cpu")
            return device
    """
    assert project.write(code).fix(port=True)
    assert "if not torch.cuda.is_available():" in project.read()


def test_parameters_that_name_another_accelerator_are_candidates(project):
    code = 'import pytest, torch\n\n@pytest.mark.parametrize("device", ["cuda", "mps"])\ndef test_it(device):\n'
    project.check(code + "    torch.ones(1).to(device)\n")


LAYER = """
    import torch

    is_cuda_available = torch.cuda.is_available()
    is_npu_available = hasattr(torch, "npu") and torch.npu.is_available()

    def kind():
        if is_cuda_available:
            return "cuda"
        return "npu" if is_npu_available else "cpu"

    def backend():
        if is_cuda_available:
            return "nccl"
        return "hccl" if is_npu_available else "gloo"

    def run(x):
        return x.to(kind())
"""


def test_a_ladder_that_ends_in_a_conditional_expression_serves_its_backends(project):
    assert project.write(LAYER).lint(target=["npu"]) == []


def test_nccl_behind_a_widened_flag_follows_it(project):
    project.write(LAYER).fix()
    assert "is_cuda_available = torch.accelerator.is_available()" in project.read() and '"nccl"' not in project.read()


def test_a_packages_flag_that_says_cuda_is_available_keeps_its_meaning(project):
    project.write({"kit/__init__.py": "", "kit/layer.py": LAYER}).fix()
    assert "is_cuda_available = torch.cuda.is_available()" in project.read("kit/layer.py")
    assert 'return "cuda"' not in project.read("kit/layer.py")


def test_a_method_that_answers_where_the_weights_are_is_widened_with_its_users(project):
    code = """
        class Net:
            def is_cuda(self):
                return self.weight.is_cuda

            def run(self, x):
                if self.is_cuda():
                    x = x.cuda()
                return x
    """
    assert project.write(code).fix(port=True) == []


def test_not_being_on_the_cpu_does_not_prove_an_accelerator(project):
    code = 'import torch\n\ndef free(device):\n    if device.type != "cpu":\n        torch.cuda.empty_cache()\n'
    project.write(code).fix()
    assert "if torch.accelerator.is_available():" in project.read()


def test_float64_on_a_device_that_a_backend_does_not_get(project):
    code = """
        import torch

        def steps(x):
            device = torch.device("cpu") if torch.xpu.is_available() else x.device
            return torch.ones(2, dtype=torch.float64, device=device)
    """
    assert [len(project.write(code).lint(target=[each])) for each in ("xpu", "mps")] == [0, 1]


def test_a_private_function_is_named_with_its_submodule(project):
    (found,) = project.write("import torch\n\ntorch.cuda.memory._dump_snapshot()\n").lint()
    assert "`torch.cuda.memory._dump_snapshot`" in found.message


def test_mps_follows_a_flag_in_front_of_a_number_that_is_called_device(project):
    code = """
        import torch

        def start(device, x):
            use_cuda = device >= 0 and torch.cuda.is_available()
            if use_cuda:
                torch.cuda.set_device(device)
            return x.cuda() if use_cuda else x
    """
    assert project.write(code).fix() == [] and "mps" not in project.read()


def test_a_call_in_the_try_that_imports_its_package_is_optional(project):
    code = """
        import torch

        def count():
            if torch.backends.mps.is_available():
                return 1
            try:
                import torch_xla.core.xla_model as xm

                return xm.xrt_world_size()
            except ImportError:
                return 0
    """
    project.check(code, port=True)


def test_a_refusal_after_an_arm_for_cuda_is_not_opened_alone(project):
    code = """
        import torch

        def splat(x, out):
            if x.is_cuda == True:
                launch(out, torch.cuda.current_stream().cuda_stream)
            elif x.is_cuda != True:
                raise NotImplementedError
            return out
    """
    assert [each.code for each in project.write(code).fix(port=True)] == ["ACC701"]
    assert "elif x.is_cuda != True:" in project.read()


def test_a_device_from_elsewhere_that_only_cuda_got_to_makes_a_fix_unsafe(project):
    code = "import torch\n\ndef reset(device):\n    if torch.cuda.is_available():\n"
    (found,) = project.write(code + "        torch.cuda.reset_peak_memory_stats(device)\n").lint()
    assert not found.fix.safe


def test_autocast_takes_the_dtype_of_its_own_device(project):
    code = "import torch\n\ndef inner():\n    return torch.cuda.amp.autocast(dtype=torch.get_autocast_gpu_dtype())\n"
    project.write(code).fix()
    assert "dtype=torch.get_autocast_dtype(accel.accelerator_type())" in project.read()


def test_a_load_that_is_tried_again_in_the_same_way_is_mapped_too(project):
    code = """
        import torch

        def read(path):
            try:
                return torch.load(path, weights_only=False)
            except Exception:
                return torch.load(path)
    """
    assert project.write(code).fix(port=True) == [] and project.read().count("map_location") == 2
