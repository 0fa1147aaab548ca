import pytest

METERS = """
    import torch

    def rank():
        return 0

    class Meter:
        def total(self):
            return torch.tensor([1], dtype=torch.float64, device="cuda")

    def meters():
        return [Meter()]
    """
DOWN = """
    import torch

    class Down(torch.nn.Module):
        def __init__(self, learned=True):
            if not learned:
                self.table = torch.ones(2, dtype=torch.float64, device="cuda")

    def block(learned):
        return Down(learned=learned)
    """
MAIN = 'if __name__ == "__main__":\n    print({})\n'


def is_reported(project, files):
    return bool(project.write(files).lint(select=["ACC305"], port=True))


@pytest.mark.parametrize(
    ("head", "work", "others", "expected"),
    [
        ("from misc import rank", "rank()", {}, False),
        ("import misc", "misc.rank()", {}, False),
        ("import misc", "misc.meters()", {}, True),
        ("import misc", "getattr(misc, input())()", {}, True),
        ("from misc import *", "eval(input())", {}, True),
        ("import importlib", "importlib.import_module(input())", {}, True),
        ("import misc", "misc.rank()", {"run.yaml": "_target_: misc.Meter"}, True),
        ("import misc", "misc.rank()", {"README.md": "Call `meters()`."}, True),
        ("import misc", "misc.rank()", {"pyproject.toml": "[project]\nname = 'kit'"}, True),
        ("import misc", "misc.rank()", {"hubconf.py": ""}, True),
    ],
)
def test_what_an_application_never_uses(project, head, work, others, expected):
    assert is_reported(project, {"misc.py": METERS, "main.py": f"{head}\n{MAIN.format(work)}", **others}) == expected


@pytest.mark.parametrize(
    ("work", "expected"),
    [
        ("Down()", False),
        ("Down(learned=True), block(True)", False),
        ("Down(), block(False)", True),
        ("Down(LEARNED)", True),
        ("Down(**options())", True),
        ("Down(), Down.from_config('x')", True),
    ],
)
def test_an_option_that_every_call_turns_off(project, work, expected):
    main = f"from net import Down, block\nLEARNED = True\nblock(True)\n{MAIN.format(work)}"
    assert is_reported(project, {"net.py": DOWN, "main.py": main}) == expected
    assert is_reported(project, {"setup.py": ""})
