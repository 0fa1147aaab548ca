"""Migrate whole programs, and run them on the simulated accelerator and on the CPU.

Beside each program in fixtures/programs stands what it is to print.
"""

import pytest
from machines import on_cpu, on_simulator
from support import FIXTURES

PROGRAMS = sorted((FIXTURES / "programs").glob("*.py"))
each_program = pytest.mark.parametrize("program", PROGRAMS, ids=lambda path: path.stem)


@each_program
@pytest.mark.parametrize("api", ["torch", "shim"])
def test_migrated_program_runs_on_the_accelerator_and_wherever_it_did(project, program, api):
    copy = project.write({"program.py": program.read_bytes()}).root / "program.py"
    before = on_cpu(copy)
    assert project.fix(api=api, ignore=["nvidia-version-assumption"]) == []
    after = on_simulator(copy)
    assert (after.error, after.output) == ("", program.with_suffix(".txt").read_text())
    assert after.ops > 0
    if not before.error:
        assert on_cpu(copy) == before


@each_program
def test_safe_fixes_keep_what_ran(project, program):
    copy = project.write({"program.py": program.read_bytes()}).root / "program.py"
    before = {machine: machine(copy) for machine in (on_cpu, on_simulator)}
    project.fix(unsafe_fixes=False)
    for machine, outcome in before.items():
        after = machine(copy)
        assert outcome.error or (after.error, after.output) == ("", outcome.output)


def test_the_simulator_passes_its_own_checks():
    assert on_simulator(FIXTURES / "simdevice" / "selftest.py").error == ""


@pytest.mark.parametrize("api", ["torch", "shim"])
def test_project_of_several_files(project, api):
    project.write(
        {
            "train.py": """
                import torch
                from lab.settings import USE_CUDA, device
                from models.net import build

                if __name__ == "__main__":
                    x = torch.ones(2)
                    if USE_CUDA:
                        x = x.cuda()
                    print(build()(x + torch.ones(2, device=device)).shape)
                """,
            "lab/__init__.py": "",
            "lab/settings.py": """
                import torch

                USE_CUDA = torch.cuda.is_available()
                device = torch.device("cuda" if USE_CUDA else "cpu")
                """,
            "models/net.py": """
                import torch

                def build():
                    net = torch.nn.Linear(2, 1)
                    return net.cuda() if torch.cuda.is_available() else net
                """,
        }
    )
    assert project.fix(api=api) == []
    simulated, plain = on_simulator(project.root / "train.py"), on_cpu(project.root / "train.py")
    assert (simulated.error, plain.error) == ("", "")
    assert simulated.output == plain.output == "torch.Size([1])\n"
    assert simulated.ops > 0


@pytest.mark.parametrize("api", ["torch", "shim"])
def test_waits_that_other_accelerators_missed_are_made(project, api):
    project.write("import torch\n\nif torch.cuda.is_available():\n    torch.cuda.synchronize()\n")
    program = project.root / "example.py"
    assert on_simulator(program).syncs == 0
    project.fix(unsafe_fixes=False, api=api)
    assert (on_simulator(program).syncs, on_cpu(program).error) == (1, "")


@pytest.mark.parametrize(
    ("before", "printed"),
    [
        ("print(torch.accelerator.memory_allocated()); torch.accelerator.empty_cache()", "0\n"),
        ("print(torch.accelerator.current_accelerator().type in ('cpu', 'sim'))", "True\n"),
        ("torch.accelerator.manual_seed_all(1)", ""),
        ("with torch.profiler.profile(activities=[Activity.CPU, Activity.CUDA]): pass", ""),
    ],
)
def test_repaired_call_runs_on_both(project, before, printed):
    project.write(
        f"import torch\nfrom torch.profiler import ProfilerActivity as Activity\n\ndef f():\n    {before}\n\nf()\n"
    )
    assert project.lint()
    assert project.fix() == []
    for machine in (on_cpu, on_simulator):
        assert machine(project.root / "example.py")[:2] == (printed, "")
