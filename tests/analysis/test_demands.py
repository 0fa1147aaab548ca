"""Code that raises, or is skipped, unless `torch.cuda.is_available()`."""

import pytest

DEMANDS = [
    "assert torch.cuda.is_available()",
    "assert torch.cuda.device_count() >= 2",
    "if not torch.cuda.is_available():\n        raise RuntimeError('no GPU')",
    "if not torch.cuda.is_available():\n        pytest.skip('no GPU')",
]
MARK = '@pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")'


@pytest.mark.parametrize("demand", DEMANDS)
def test_portable_work_alone_has_no_use_for_the_demand(project, demand):
    project.check(f"import pytest, torch\ndef run(x):\n    {demand}\n    torch.cuda.synchronize()  # ACC201\n")


@pytest.mark.parametrize("demand", DEMANDS)
@pytest.mark.parametrize(
    "use",
    [
        "x.cuda()",
        'torch.ones(1, device="cuda")',
        'devices = ("cuda:0", "cuda:1")',
        "x.to(DEVICE)",
        "torch.cuda.ipc_collect()",
        "torch.cuda.get_device_capability()",
        "kernel[(1,)](x)",
    ],
)
def test_naming_cuda_or_needing_it_makes_all_the_rest_deliberate(project, demand, use):
    body = f"def run(x):\n    {demand}\n    {use}\n    torch.cuda.synchronize()\n"
    project.check(f'import pytest, torch\nDEVICE = "cuda"\n{body}', ignore=["ACC102"] * ("DEVICE" in use))


def test_a_marked_test_is_judged_as_a_whole(project):
    source = f"""
        import pytest, torch

        {MARK}
        def test_by_index(model):
            model.to(0)  # ACC101
            run(env={{"CUDA_VISIBLE_DEVICES": "0"}})  # ACC303
            assert model.weight.device.type == "cuda"  # ACC104

        {MARK}
        def test_by_name(model):
            model.to(0).to("cuda")
            assert model.weight.device.type == "cuda"

        {MARK}
        def test_cuda_is_quiet():
            torch.cuda.synchronize()

        {MARK}
        class TestMoves:
            def test_moves(self, x):
                x.cuda()

            def teardown_method(self):
                torch.cuda.empty_cache()

        {MARK}
        class TestAnywhere:
            def teardown_method(self):
                torch.cuda.empty_cache()  # ACC201

        @pytest.mark.skipif(torch.version.cuda is None, reason="NVIDIA")
        def test_chosen():
            torch.cuda.synchronize()

        {MARK}
        def test_needs_a_package():
            pytest.importorskip("flash_attn")
            torch.cuda.synchronize()
    """
    project.check({"test_it.py": source})
    assert {each.targets for each in project.lint()} == {("xpu", "npu", "hpu", "mps")}


def test_a_script_names_cuda_as_a_matter_of_course(project):
    script = """
        import torch

        assert torch.cuda.is_available()
        x = torch.ones(2, device="cuda"){0}
        print(x.cuda()){1}
    """
    project.check({"train.py": script.format("  # ACC102", "  # ACC103")})
    project.check({"train.py": script.format("", "") + "    torch.cuda.ipc_collect()\n"})


def test_the_product_name_is_no_reason_to_turn_others_away(project):
    project.check("""
        import torch

        def folder():
            if torch.cuda.is_available():
                return torch.cuda.get_device_name(torch.cuda.current_device())  # ACC201
            else:
                raise RuntimeError("no GPU")

        def label():
            if torch.cuda.is_available():
                return torch.cuda.get_device_name(torch.cuda.current_device())
            else:
                return "none"
    """)


def test_a_flag_that_is_set_after_a_demand_is_no_guard(project):
    project.check("""
        import torch

        class Optimizer:
            def __init__(self):
                if not torch.cuda.is_available():
                    raise SystemError
                self.offloads = False

            def step(self):
                if not self.offloads:
                    torch.cuda.ipc_collect()  # ACC202
    """)
