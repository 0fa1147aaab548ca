"""Tests for CUDA that only choose a fast path, and those whose guarded code is in their function's users."""

import pytest
from support import clean

ANSWERS = {
    "no": ("False", "True", "fits(x)"),
    "reason": ('"it is not on CUDA"', "None", "fits(x) is None"),
    "pair": ('False, "it is not on CUDA"', 'True, ""', "fits(x)"),
}
CHECK = """
    def {name}(q):
        if q.device.type != "cuda":{mark}
            raise ValueError("q is on the wrong device")
    """
SKIP = """
    import unittest
    import torch

    def with_gpu(test):
        def run(*arguments):
            if not torch.cuda.is_available():{mark}
                raise unittest.SkipTest("no GPU")
            return test(*arguments)
        return run
    """


def assert_untouched(project, files):
    before = project.write(files).snapshot()
    project.fix(port=True)
    assert project.snapshot() == before


def test_a_comparison_of_dtypes_is_no_half_precision_to_go_without(project):
    code = """
        import torch
        def fits(x, y):
            if not x.is_cuda:
                return False
            halves = (torch.float16, torch.bfloat16)
            return x.dtype in halves and y.dtype == torch.float16
        """
    project.check(code, port=True)


@pytest.mark.parametrize("kind", ANSWERS)
def test_a_predicate_stays_narrow_if_a_kernel_goes_by_it(project, kind):
    no, yes, asked = ANSWERS[kind]
    files = {
        "fits.py": f"""
            import torch
            def fits(x):
                if not torch.cuda.is_available():
                    return {no}
                if torch.cuda.device_count() < 2:
                    return {no}
                return {yes}
            """,
        "user.py": f"""
            from fits import fits
            def run(x):
                if {asked}:
                    import flash_attn
                    return flash_attn.flash_attn_func(x, x, x)
                return x
            """,
    }
    assert_untouched(project, files)


def test_a_predicate_is_widened_if_what_goes_by_it_is_portable(project):
    code = """
        import torch
        def has_two():
            if not torch.cuda.is_available():
                return False
            return torch.cuda.device_count() > 1
        def run(x):
            if has_two():
                return x.chunk(2)
            return [x]
        """
    project.write(code).fix(port=True)
    assert "if not torch.accelerator.is_available():" in project.read()


@pytest.mark.parametrize("name", ["check_device", "on_device"])
def test_a_checker_guards_what_follows_its_calls_in_any_file(project, name):
    user = f"from checks import {name}\ndef attend(q):\n    {name}(q)\n"
    kernel = "    import flash_attn\n    return flash_attn.flash_attn_func(q, q, q)\n"
    project.check({"checks.py": CHECK.format(name=name, mark="  # ACC104"), "user.py": user + "    return q @ q\n"})
    files = {"checks.py": CHECK.format(name=name, mark=""), "user.py": user + kernel}
    project.check(files)
    assert_untouched(project, files)
    assert "`flash_attn.flash_attn_func` in user.py" in project.lint("checks.py", port=True)[0].message


def test_a_checker_that_is_handed_on_is_not_opened(project):
    code = clean(CHECK.format(name="on_device", mark="")) + 'CONSTRAINTS = {"flash": [on_device]}\n'
    (finding,) = project.write(code).lint(port=True)
    assert finding.no_fix_reason == "`on_device` is handed on, and may guard code that only CUDA runs"


@pytest.mark.parametrize(("work", "mark"), [("torch.ones(1)", "  # ACC701"), ("torch.cuda.CUDAGraph().pool()", "")])
def test_a_decorator_that_skips_is_a_gate_if_its_tests_are_portable(project, work, mark):
    test = f"import torch\nfrom helpers import with_gpu\n@with_gpu\ndef test_it():\n    assert {work}\n"
    project.write({"tests/helpers.py": SKIP.format(mark=mark), "tests/test_it.py": test})
    assert [code for *_, code in project.found("tests/helpers.py", port=True)] == mark.split()[1:]


@pytest.mark.parametrize(
    "code",
    [
        "def plan(x, k):\n    out = None\n    if x.is_cuda and k == 1:\n"
        "        out = torch.empty(4, device=x.device)\n    return fill(x, out)",
        "def wait(side_stream):\n    if side_stream:\n"
        "        torch.get_device_module().current_stream().wait_stream(side_stream)",
        "def reserve(self, cuda_graph_sizes):\n    if cuda_graph_sizes is not None:\n"
        "        self.buffer = torch.ones(4, device=self.device)",
        "def experts(self, x):\n    if not self.is_grouped or not x.is_cuda:\n        return self.one_by_one(x)\n"
        "    return self.grouped(x, self.weight.to(x.device, torch.bfloat16))",
    ],
    ids=["buffer", "stream", "graph", "own-way"],
)
def test_an_extra_that_cuda_too_may_go_without_is_no_gate(project, code):
    project.check({"lib/__init__.py": "", "lib/extra.py": f"import torch\n{code}\n"}, port=True)


def test_a_move_behind_an_option_and_a_probe_is_a_gate(project):
    code = """
        import torch
        def place(x, device, is_large):
            if is_large and torch.cuda.is_available():  # ACC702
                x = x.to(device)
            return x
        """
    project.check(code, port=True)


def test_a_widened_comparison_of_a_string_leaves_later_branches_their_devices(project):
    code = """
        import torch
        def group_size(device):
            if device == "cuda":
                size = pick(128)
            elif device == "xpu":
                size = pick(64)
            else:
                raise ValueError(device)
            return size
        """
    project.write(code).fix(port=True)
    assert 'not in ("cpu", "xpu"):\n        size = pick(128)' in project.read()


@pytest.mark.parametrize("start", ["mp.spawn(worker, nprocs=2)", "mp.Process(target=worker).start()"])
def test_a_gate_stays_shut_before_a_worker_that_needs_cuda(project, start):
    code = f"""
        import torch
        import torch.multiprocessing as mp
        def worker(rank=0):
            import flash_attn
            flash_attn.flash_attn_func(rank)
        def main():
            assert torch.cuda.is_available()
            {start}
        """
    assert_untouched(project, code)


@pytest.mark.parametrize("test", ['device.type == "cuda"', "torch.cuda.is_available()"])
def test_mps_goes_on_without_a_stream_that_is_optional(project, test):
    code = f"""
        import torch
        class Copier:
            def __init__(self, device):
                self.stream = torch.cuda.Stream(device) if {test} else None
            def push(self, x):
                if self.stream is None:
                    return x.clone()
                with torch.cuda.stream(self.stream):
                    return x.clone()
        """
    assert project.write(code).fix(port=True) == []
    assert '"mps") else None' in project.read()
