"""A test is widened only if the values that its code reads are set on the machines that it lets in."""

import pytest
from rewrites import assert_refuses, fixed, in_function
from support import clean

pytestmark = pytest.mark.usefixtures("project")
CLASS = """
    import torch

    class Runner:
        def __init__(self):
            {before}
            if torch.cuda.is_available():
                {setting}

        def capture(self):
            self.captured = torch.cuda.CUDAGraph()

        def run(self, name):
            if torch.cuda.is_available():
                torch.cuda.synchronize()
                {use}
"""
GRAPH = "torch.cuda.CUDAGraph()"


@pytest.mark.parametrize(
    ("before", "setting", "use"),
    [
        ("pass", f"self.graph = {GRAPH}", "self.graph.replay()"),
        ("self.graph = None", f"self.graph = {GRAPH}", "self.graph.replay()"),
        ("self.captured = None", "self.capture()", "self.captured.replay()"),
        ("self.graphs = {}", f'self.graphs["step"] = {GRAPH}', 'self.graphs["step"].replay()'),
        ('self.graphs = {"none": 0}', f'self.graphs["step"] = {GRAPH}', "self.graphs[name].replay()"),
    ],
)
def test_a_member_that_only_cuda_has(before, setting, use):
    assert_refuses(clean(CLASS.format(before=before, setting=setting, use=use)), "is set only on CUDA")


@pytest.mark.parametrize(
    ("before", "use"),
    [
        ("self.graph = None", "if self.graph is not None: self.graph.replay()"),
        ("self.graph = None", "print(self.graph)"),
        ("self.graph = Eager()", "self.graph.replay()"),
    ],
)
def test_a_member_that_others_can_do_without(before, use):
    text, _ = fixed(clean(CLASS.format(before=before, setting=f"self.graph = {GRAPH}", use=use)))
    assert "torch.accelerator.synchronize()" in text
    assert f"if torch.cuda.is_available():\n            self.graph = {GRAPH}" in text


@pytest.mark.parametrize("setting", [f"step = {GRAPH}", "from fast import step", "step = fast.step"])
def test_a_variable_that_only_cuda_has(setting):
    guard = "if torch.cuda.is_available():"
    source = in_function(f"{guard}\n    {setting}\nx += 1\n{guard}\n    torch.cuda.synchronize()\n    print(step)")
    assert_refuses(source, "`step` is set only on CUDA")


def test_what_a_nested_exit_skips_counts():
    source = f"""
        graphs = {{}}
        if torch.cuda.is_available():
            graphs["gpu"] = {GRAPH}
        for name in x:
            if name != "plain":
                if not torch.cuda.is_available():
                    continue
                torch.cuda.synchronize()
            graphs[name].replay()
    """
    assert_refuses(in_function(source), "`graphs[name]` is set only on CUDA")


def test_a_port_opens_both_tests():
    guard = "if torch.cuda.is_available():"
    source = in_function(f"{guard}\n    start = now()\nx += 1\n{guard}\n    torch.cuda.synchronize()\n    print(start)")
    text, _ = fixed(source, port=True)
    assert text == source.replace("torch.cuda", "torch.accelerator")


TIMER = """
    import torch

    class Timer:
        def start(self):
            if torch.cuda.is_available():
                torch.cuda.synchronize()
            else:
                self.began = now()

        def stop(self):
            if torch.cuda.is_available():
                return {on_cuda}
            return now() - self.began
"""


def test_a_fallback_keeps_what_another_fallback_sets():
    assert_refuses(clean(TIMER.format(on_cuda="torch.cuda.clock_rate()")), "`self.began` is set only without CUDA")
    source = clean(TIMER.format(on_cuda="torch.cuda.memory_allocated()"))
    assert fixed(source)[0] == source.replace("torch.cuda", "torch.accelerator")
