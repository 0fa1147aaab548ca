"""What a port must get right beyond the lines that name the device."""

import pytest
from machines import on_cpu, on_simulator

OLD_TORCH = {"README.md": "pip install torch==1.8"}


def test_a_resume_that_swallows_errors_still_finds_its_checkpoint(project):
    code = """
        import argparse, os
        import torch

        path = os.path.join(os.path.dirname(__file__), "best.pth")
        torch.save({"round": 3, "options": argparse.Namespace()}, path)
        try:
            first = torch.load(path)["round"]
        except:
            first = 0
        print(first)
        """
    assert project.write({**OLD_TORCH, "example.py": code}).fix(port=True) == []
    assert on_cpu(project.root / "example.py")[:2] == ("3\n", "")


def test_a_load_that_is_tried_again_with_objects_stays(project):
    code = """
        import torch

        try:
            net = torch.load("net.pt", map_location="cpu")
        except Exception:
            net = torch.load("net.pt", map_location="cpu", weights_only=False)
        net.eval()
        """
    project.check(code, port=True)


@pytest.mark.parametrize("line", ["# torch==2.6.0", "#torch>=2.6", "  # - pytorch=2.6"])
def test_a_torch_that_is_commented_out_is_what_users_have(project, line):
    files = {"requirements.txt": f"numpy\n{line}\n", "example.py": "import torch\n\nprint(torch.ones(1).cuda())\n"}
    assert project.write(files).fix(port=True) == []
    assert "torch.accelerator" not in project.read()
    assert project.read("requirements.txt") == files["requirements.txt"]


def test_a_declared_torch_overrules_one_that_is_commented_out(project):
    files = {
        "requirements.txt": "# torch==1.8\ntorch>=2.8\n",
        "example.py": "import torch\nprint(torch.ones(1).cuda())",
    }
    assert project.write(files).fix(port=True) == []
    assert "torch.accelerator" in project.read()


def test_a_library_that_is_told_to_use_cuda(project):
    code = """
        import torch, scorer

        scorer.measure("made", cuda=True)  # ACC703
        scorer.measure("made", use_cuda=False)
        dict(cuda=True)
        """
    project.check(code, port=True, select=["ACC703"])


def test_a_librarys_own_cuda_method_is_not_replaced(project):
    code = "from topk.svm import SmoothTop1SVM\n\nloss = SmoothTop1SVM(2)\nprint(loss.cuda())\n"
    (left,) = project.write(code).fix(port=True)
    assert "more than `.to()`" in left.no_fix_reason


@pytest.mark.parametrize(("value", "targets"), [("card", ("xpu", "npu", "hpu")), ('""', ("xpu", "npu", "hpu", "mps"))])
def test_a_choice_of_cards_means_nothing_where_there_is_one_device(project, value, targets):
    project.write(f'import os\n\ndef choose(card):\n    os.environ["CUDA_VISIBLE_DEVICES"] = {value}\n')
    assert [each.targets for each in project.lint(select=["ACC303"])] == [targets]


def test_options_are_followed_through_a_subclass_that_a_variable_holds(project):
    files = {
        "base.py": """
            import torch

            class Job:
                def __init__(self, given):
                    self.given = given

                def run(self):
                    return torch.ones(1).to("cuda" if self.given.fast else "cpu") if self.given.fast else None

                def wait(self):
                    if self.given.fast:
                        torch.accelerator.synchronize()
            """,
        "main.py": """
            import argparse, torch
            from base import Job

            class Long(Job):
                def __init__(self, given):
                    super().__init__(given)

            parser = argparse.ArgumentParser()
            parser.add_argument("--fast", default=True)
            options = parser.parse_args()
            options.fast = torch.accelerator.is_available() and options.fast
            chosen = Long
            chosen(options).wait()
            """,
    }
    project.check(files, port=True, select=["ACC206"])


BATCH_FOR_EACH_DEVICE = """
    import torch

    batch = 4
    count = torch.cuda.device_count()
    if count > 1:
        batch *= count
    net = torch.nn.DataParallel(torch.nn.Identity()).cuda()
    print(len(net(torch.ones(batch).cuda())))
    """


def test_one_device_does_not_get_the_batches_of_all(project):
    assert project.write(BATCH_FOR_EACH_DEVICE).fix(port=True) == []
    assert on_simulator(project.root / "example.py")[:2] == ("4\n", "")


def test_a_count_that_processes_may_go_by_is_of_all_devices(project):
    files = {"example.py": BATCH_FOR_EACH_DEVICE, "ranks.py": "import torch\ntorch.distributed.init_process_group()"}
    project.write(files).fix(port=True)
    assert "data_parallel_count" not in project.read()


def test_data_on_another_accelerator_is_not_staged_through_the_host(project):
    code = """
        def total(value, reduce):
            if not value.is_cuda:
                staged = value.detach().cuda()
                reduce(staged)
                value.copy_(staged.cpu())
            else:
                reduce(value)
            return value if value.is_cuda else value.cuda()
        """
    assert project.write(code).fix(port=True) == []
    assert "is_cuda" not in project.read()


def test_the_summary_warns_of_loads_that_run_code(project):
    project.write('import torch\n\ntorch.load("net.pt").eval()\n')
    assert "`weights_only` is off for 1 checkpoint load," in project.run("--port", "--fix", ".").stdout


def test_constants_that_a_later_run_adds_to_the_device_module_stand_at_its_top(project):
    project.write({"requirements.txt": "torch==2.7.0", "net.py": "def move(x):\n    return x.cuda()\n"}).fix(port=True)
    project.write({"amp.py": "import torch\n\ndef scaler():\n    return torch.cuda.amp.GradScaler()\n"}).fix(port=True)
    text = project.read("accel.py")
    assert text.index("import torch\n") < text.index("_TORCH_VERSION = ") < text.index("def ")


FUSED_LAYER = """
from loader import has_kernels

if has_kernels():
    from flash_attn import flash_attn_func

class Plain:
    pass

class Fused(Plain):
    def forward(self, x):
        return flash_attn_func(x, x, x)

"""


@pytest.mark.parametrize(
    ("use", "count"),
    [
        ('LAYERS = {"plain": Plain, "fused": Fused}', 0),
        ("def make(config):\n    return Fused() if config.fused else Plain()", 0),
        ("def make(config):\n    if config.fused:\n        return Fused()\n    else:\n        return Plain()", 0),
        ("def make(config):\n    return Fused()", 1),
        ("def make(config):\n    if config.deep:\n        return Fused(), Plain()", 1),
    ],
)
def test_a_layer_for_an_optional_package_is_reported_unless_there_is_a_choice(project, use, count):
    assert len(project.write(FUSED_LAYER + use).lint(port=True, select=["ACC703"])) == count
