"""A device that was CUDA or the CPU becomes any accelerator only if the code that looks at it can take one."""

import pytest
from rewrites import assert_refuses, fixed, in_function

pytestmark = pytest.mark.usefixtures("project")
PICK = 'kind = "cuda" if torch.cuda.is_available() else "cpu"\nx.to(kind)\n'
CASES = 'match kind:\n    case "cuda":\n        n = 64\n    case "cpu":\n        n = 4\n'
CHAIN = 'if kind == "cuda":\n    n = 64\nelif kind == "cpu":\n    n = 4\n'


@pytest.mark.parametrize(
    ("use", "reason"),
    [
        ('sizes = {"cuda": 64, "cpu": 4}\nreturn sizes[kind]', "in a table that lacks"),
        ('return {"cuda": "nccl", "cpu": "gloo"}[torch.device(kind).type]', "in a table that lacks"),
        (CASES, "has no case"),
        (CASES + "    case _:\n        raise ValueError(kind)", "has no case"),
        ('assert kind in ("cuda", "cpu")', "would turn other accelerators away"),
        ('if kind not in ["cpu", "cuda"]:\n    raise ValueError(kind)', "would turn other accelerators away"),
        ('return getattr(x, "forward_" + kind)', "a name made from the device"),
        ('path = f"weights_{kind}.pt"\nreturn torch.load(path, "cpu")', "a name made from the device"),
    ],
)
def test_what_knows_only_cuda_and_the_cpu(use, reason):
    assert_refuses(in_function(PICK + use), reason)


@pytest.mark.parametrize(
    "use",
    [
        'sizes = {"cuda": 64, "cpu": 4}\nreturn sizes.get(kind, 8)',
        'sizes = {"cuda": 64, "cpu": 4}\nif kind in sizes:\n    return sizes[kind]',
        "seen = {}\nseen[kind] = n\nreturn seen[kind]",
        CASES + "    case _:\n        n = 8",
        'return getattr(x, "forward_" + kind, x.forward)',
        'print(f"running on {kind}")',
    ],
)
def test_what_takes_any_device(use):
    assert "kind = accel.device().type" in fixed(in_function(PICK + use))[0]


def test_a_table_that_has_the_target():
    source = in_function(PICK + 'return {"cuda": 64, "xpu": 32, "cpu": 4}[kind]')
    assert "kind = accel.device().type" in fixed(source, target=["xpu"])[0]


def test_a_list_that_turns_away_a_device_picked_already():
    pick = 'kind = "cuda" if torch.cuda.is_available() else "mps" if torch.backends.mps.is_available() else "cpu"\n'
    gate = "x.to(kind)\nif n:\n    assert kind in {}"
    assert "torch.cuda" not in fixed(in_function(pick + gate.format(("cpu", "cuda"))))[0]
    assert_refuses(in_function(pick + gate.format(("cpu", "cuda", "mps"))), "would turn other accelerators away")


@pytest.mark.parametrize("rest", ["", "else:\n    raise ValueError(kind)"])
def test_where_the_rest_have_no_branch_they_take_cudas(rest):
    assert 'if kind != "cpu":\n        n = 64' in fixed(in_function(PICK + CHAIN + rest))[0]


def test_names_made_from_a_count_follow_it():
    text, _ = fixed(in_function('n = torch.cuda.device_count()\nreturn [f"cuda:{i}" for i in range(n)]'))
    assert "cuda" not in text


def test_data_does_not_leave_the_cpu_before_a_fallback_that_reads_it_there():
    guard = "torch.cuda.is_available()"
    source = (
        f"if {guard}:\n    x = x.cuda()\nif not {guard}:\n    return x.numpy()\nreturn x.cpu(), torch.cuda.clock_rate()"
    )
    assert_refuses(in_function(source), "behind the same test is for CUDA only")


@pytest.mark.parametrize(
    "head",
    [
        '@pytest.mark.parametrize("device", ["cpu", "cuda"])\ndef test(device):\n    if True:',
        'ALL = ("cpu", "cuda")\n@pytest.mark.parametrize("n, device", [(1, "cuda")])\ndef test(n, device):\n    if n:',
        'ALL = ("cpu", "cuda")\ndef test():\n    for device in ALL:',
    ],
)
def test_a_listed_cuda_is_still_skipped_without_cuda(head):
    skip = 'if device == "cuda" and not torch.cuda.is_available():\n            pytest.skip()'
    source = f"import pytest\nimport torch\n{head}\n        {skip}\n        torch.ones(1, device=device).sum()\n"
    assert skip in fixed(source, port=True)[0]


MOVED_IF = """
    import torch
    def place(x, device):
        if {test}:
            return x.to(device)
        return x
    def main(net):
        device = "cuda" if torch.cuda.is_available() else "cpu"
        return net.to(device)(place(torch.ones(1), device))
    """


@pytest.mark.parametrize(
    "test",
    [
        'device == "cuda"',
        '"cuda" in str(device)',
        'device.lower() == "cuda"',
        'device.split(":")[0] == "cuda"',
        'f"{device}".startswith("cuda")',
    ],
)
def test_a_move_behind_a_test_of_the_name_follows_the_device(project, test):
    assert project.write(MOVED_IF.format(test=test)).fix() == []
    assert test not in project.read()


def test_a_device_stays_if_a_move_goes_by_its_first_letters(project):
    before = project.write(MOVED_IF.format(test='device[:4] == "cuda"')).read()
    assert [each.code for each in project.fix()] == ["ACC106"]
    assert project.read() == before


def test_a_table_that_is_asked_by_a_tensors_device_holds_the_choice_back(project):
    code = """
        import torch

        DTYPES = {"cuda": torch.float16, "cpu": torch.float32}
        x = torch.ones(2).to("cuda" if torch.cuda.is_available() else "cpu")
        print(x.to(DTYPES[x.device.type]))
    """
    assert ["in a table" in each.no_fix_reason for each in project.write(code).fix()] == [True]


@pytest.mark.parametrize(
    ("check", "is_held"),
    [
        ('assert t.device.type in ("cpu", "cuda")', True),
        ('kind = t.device.type\n    if kind not in ("cpu", "cuda"):\n        if t: raise ValueError', True),
        ('if t.device.type in ("cpu", "cuda"):\n        raise ValueError', False),
        ('if t not in ("cpu", "cuda"):\n        raise ValueError', False),
    ],
)
def test_a_list_that_the_data_may_meet(project, check, is_held):
    pick = 'DEVICE = "cuda" if torch.cuda.is_available() else "cpu"\n'
    project.write(f"import torch\n\n{pick}ONE = torch.ones(1, device=DEVICE)\n\ndef keep(t):\n    {check}\n").fix()
    assert (pick in project.read()) == is_held
