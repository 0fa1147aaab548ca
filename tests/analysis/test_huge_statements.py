"""Work on one huge statement grows with its size. It is counted in calls, which no busy machine changes."""

import cProfile
import pstats

import pytest


@pytest.mark.parametrize(
    "item",
    [
        'torch.full((2,), {}, device="cuda")',
        "torch.cuda.memory_allocated({})",
        'x[{}].to("cuda" if torch.cuda.is_available() else "cpu")',
        "x[{}].is_cuda",
    ],
)
def test_calls_are_linear(project, item):
    def calls(count):
        items = "".join(f"        {item.format(index)},\n" for index in range(count))
        project.write(f"import torch\n\ndef samples(x):\n    return [\n{items}    ]\n")
        with cProfile.Profile() as profile:
            project.lint()
        return pstats.Stats(profile).total_calls

    _, small, medium, large = map(calls, (1, 10, 60, 110))  # the first loads the rules
    assert large - medium < 1.1 * (medium - small)


def test_a_chain_of_locals_that_each_read_the_last_twice(project):
    chain = "".join(f"    v{number + 1} = v{number} + v{number}\n" for number in range(60))
    code = f"import torch\n\ndef f(x):\n    v0 = x.size\n{chain}    if v60 > 1:\n        x.cuda()  # ACC103\n"
    project.check(code, port=True)
