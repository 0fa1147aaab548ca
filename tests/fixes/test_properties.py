"""What holds for every fix, tried on generated programs."""

import ast
import random
import re
from collections import Counter

import pytest
from machines import on_cpu, on_simulator

import accel_lint

IMPORTS = [
    ("import torch", "torch", "torch.cuda"),
    ("import torch as th", "th", "th.cuda"),
    ("import torch\nfrom torch import cuda", "torch", "cuda"),
    ("import torch.cuda as gpu\nimport torch", "torch", "gpu"),
]
QUIET = [
    "{cuda}.empty_cache()",
    "total += {cuda}.max_memory_allocated() * 0",
    "{cuda}.manual_seed(total)",
    "{cuda}.manual_seed_all(3)",
    'text = f"{{{cuda}.memory_allocated() >= 0}}"',
    "scaler = {cuda}.amp.GradScaler(2.0, enabled=False)",
]
NEEDS_GPU = [
    "total += int({torch}.ones(2).cuda().sum())",
    "total += int({torch}.ones(2).cuda(0, True).sum())",
    'total += int({torch}.ones(2, device="cuda").sum())',
    'total += int({torch}.ones(2).to(f"cuda:{{slot}}").sum())',
    'total += int({torch}.ones(2, device={torch}.device("cuda:0")).sum())',
    "total += int({torch}.ones(2, device={cuda}.current_device()).sum())",
    "total += int({cuda}.LongTensor([1, 2]).sum())",
    "total += int({cuda}.FloatTensor(2, 2).zero_().sum())",
    "{cuda}.synchronize()",
    "{cuda}.set_device(device=slot)",
    "{cuda}.current_stream().synchronize()",
]
PICKS = [
    'place = "cuda" if {test} else "cpu"',
    'place = {torch}.device("cuda:0" if {test} else "cpu")',
    'if {test}:\n    place = {torch}.device("cuda")\nelse:\n    place = {torch}.device("cpu")',
    'place = "cpu"\nif {test}:\n    place = "cuda"',
    'place = "cpu" if not {test} else "cuda"',
]
TESTS = ["{cuda}.is_available()", "use_cuda", "{cuda}.device_count() > 0"]
FRAMES = ["{}", "for _ in range(2):\n    {}", "if total >= 0: {}", "{}; total += 1", "{}  # remark"]
BYSTANDERS = ["device = accelerator = 0", "accel = 'é'", "_default_device = None", "note = 'cuda is a word'", "pass"]


def generate(seed, runs_on_cpu=False):
    """A program whose lines that end in `# keep` have nothing to fix."""
    choose = random.Random(seed).choice
    header, torch, cuda = choose(IMPORTS)
    body = ["total, slot = 0, 0  # keep", "use_cuda = {cuda}.is_available()"]
    for _ in range(5):
        guarded = "if {test}:\n    " + choose(NEEDS_GPU).replace("total += ", "_ = ")
        picked = choose(PICKS) + "\ntotal += int({torch}.ones(2, device=place).sum())  # keep"
        framed = choose(FRAMES).replace("{}", choose(QUIET if runs_on_cpu else QUIET + NEEDS_GPU))
        body += (
            choose([framed, framed, guarded, picked]).replace("{test}", choose(TESTS)),
            choose(BYSTANDERS) + "  # keep",
        )
    code = "\n".join([*body, "print(total)  # keep"]).format(torch=torch, cuda=cuda)
    if choose([True, False]):
        code = "def main():\n" + re.sub(r"(?m)^", "    ", code) + "\n\n\nmain()"
    code = f"{header}\n\n{code}\n".replace("    ", choose(["    ", "\t", "  "])).replace('"', choose("\"'"))
    return code.replace("\n", choose(["\n", "\r\n"]))


def codes(findings):
    return Counter(each.code for each in findings)


@pytest.mark.parametrize("seed", range(60))
@pytest.mark.parametrize("unsafe", [False, True])
def test_fixes_keep_their_promises(project, seed, unsafe):
    before = generate(seed)
    settings = {"api": ["torch", "shim", "deepspeed"][seed % 3], "unsafe_fixes": unsafe}
    found = project.write({"example.py": before.encode()}).lint()
    left = project.fix(**settings)
    after = project.read()
    ast.parse(after)
    assert not codes(left) - codes(found)
    assert not unsafe or left == []
    assert [each for each in after.split("\n") if "# keep" in each] == [
        each for each in before.split("\n") if "# keep" in each
    ]
    assert after.count("# remark") == before.count("# remark")
    assert after.count("\r\n") == (after.count("\n") if "\r\n" in before else 0)


@pytest.mark.parametrize("seed", range(100, 130))
def test_text_outside_a_fix_s_edits_stays(project, seed):
    before = generate(seed).replace("\r\n", "\n")
    fixed = accel_lint.fix_source(before, select=["ACC103"])
    edits = sorted({edit[:2] for finding in fixed.applied for edit in finding.fix.edits})
    bounds = [0, *(offset for edit in edits for offset in edit), len(before)]
    kept = (re.escape(before[start:end]) for start, end in zip(bounds[::2], bounds[1::2], strict=True))
    assert re.fullmatch(".*?".join(kept), fixed.source, re.DOTALL)


@pytest.mark.parametrize("seed", range(200, 240))
def test_fixed_program_prints_on_the_accelerator_what_it_did_on_the_cpu(project, seed):
    program = project.write({"example.py": generate(seed, runs_on_cpu=True).encode()}).root / "example.py"
    before = on_cpu(program)
    assert before.error == ""
    assert project.fix(api=["torch", "shim"][seed % 2]) == []
    assert on_cpu(program)[:2] == on_simulator(program)[:2] == before[:2]


@pytest.mark.parametrize("seed", range(300, 330))
def test_fixed_program_runs_on_the_accelerator(project, seed):
    project.write({"example.py": generate(seed).encode()}).fix(api=["torch", "shim"][seed % 2])
    assert on_simulator(project.root / "example.py").error == ""
