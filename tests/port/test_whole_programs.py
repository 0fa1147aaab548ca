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


def test_a_load_that_tries_several_layouts_still_gets_the_projects_checkpoint(project):
    files = {
        "fit.py": 'import argparse, torch\ntorch.save({"net": net.state_dict(), "args": argparse.Namespace()}, "a.pt")',
        "use.py": """
            import torch

            saved = torch.load("a.pt", map_location="cpu")  # ACC706
            net.load_state_dict(saved["net"] if "net" in saved else saved["module"])
            """,
    }
    project.check(files, port=True)


def test_a_part_with_a_guide_of_its_own_keeps_to_the_torch_that_it_installs(project):
    script = "import torch\n\nprint(torch.ones(1).cuda())\n"
    files = {"requirements.txt": "torch>=2.1\n", "fit.py": script, "serve/run.py": script}
    assert project.write({**files, "serve/README.md": "pip install vllm==0.4.1"}).fix(port=True) == []
    assert "torch.accelerator" not in project.read("serve/run.py")
    assert "check_available" not in project.read("serve/accel.py")


def test_mps_keeps_the_half_precision_that_was_chosen_for_it(project):
    code = """
        import torch

        def run(net, x):
            half = torch.bfloat16 if x.device.type in ["cuda", "cpu"] else torch.float16
            with torch.autocast(x.device.type, dtype=half):
                return net(x)
        """
    project.check(code, port=True)


def test_mps_keeps_its_own_way_past_a_test_of_the_devices_name(project):
    code = """
        import torch

        def work(cfg):
            if cfg["device"] == "cuda" and torch.cuda.is_available():
                device = "cuda"
            elif cfg["device"] == "mps" and torch.backends.mps.is_available():
                device = "mps"
            else:
                device = "cpu"
            with torch.autocast(device, enabled=device == "cuda"):
                print(torch.ones(1).to(device))
        """
    project.write(code).fix(port=True)
    assert '"mps"' in project.read().partition("enabled=")[2]


def test_a_script_that_imports_torch_in_its_main_block_imports_the_module_there(project):
    code = 'if __name__ == "__main__":\n    import torch\n\n    print(torch.ones(1).cuda().device)\n'
    assert project.write({**OLD_TORCH, "example.py": code}).fix(port=True) == []
    assert on_cpu(project.root / "example.py")[:2] == ("cpu\n", "")


def test_another_accelerator_is_asked_whether_it_has_bfloat16(project):
    assert (
        project.write("import torch\n\nhas_it = torch.cuda.is_bf16_supported()\nprint(has_it)\n").fix(port=True) == []
    )
    assert "accel.is_bf16_supported()" in project.read()
    assert on_cpu(project.root / "example.py")[:2] == ("False\n", "")


def test_a_zero_in_the_place_of_a_measurement_is_no_branch_for_other_accelerators(project):
    code = """
        import torch

        def measure(device, peaks):
            if device.type == "cuda":
                torch.cuda.synchronize()
                peaks.append(torch.cuda.max_memory_allocated(device))
            else:
                peaks.append(0)
        """
    assert project.write(code).fix(port=True) == []
    assert "cuda" not in project.read()


def test_a_group_on_the_cpu_is_given_no_device(project):
    code = """
        import torch
        import torch.distributed as dist

        dist.init_process_group("nccl", store=dist.HashStore(), rank=0, world_size=1, device_id=torch.device("cuda:0"))
        print(dist.get_backend())
        """
    assert project.write(code).fix(port=True) == []
    assert on_cpu(project.root / "example.py").output.endswith("gloo\n")


@pytest.mark.parametrize(
    "use",
    [
        "dist.all_reduce(loss)  # ACC704\ndist.all_reduce(loss)",
        "dist.fsdp.fully_shard(net)  # ACC704",
        "dist.all_reduce(torch.zeros(1))",
        "def total(loss):\n    if not dist.is_initialized():\n        return\n    dist.all_reduce(loss)",
        "if dist.get_world_size() > 1:\n    dist.all_reduce(loss)",
    ],
)
def test_a_collective_that_mps_cannot_go_round(project, use):
    code = f"import torch\nimport torch.distributed as dist\n\ndist.init_process_group()\n{use}\n"
    project.check(code, port=True, select=["ACC704"])


def test_the_all_clear_tells_of_a_gate_that_names_the_cpu(project):
    pick = 'device = "cuda" if torch.cuda.is_available() else "cpu"'
    project.write(f'import torch\n\n{pick}\nif device == "cpu":\n    raise SystemExit\n')
    assert "still refuses the CPU" in project.run("--port", "--fix", ".").stdout


def test_xformers_behind_an_early_return_is_kept_to_cuda(project):
    code = """
        import torch

        try:
            from xformers.ops import memory_efficient_attention
            HAS_KERNELS = True
        except ImportError:
            HAS_KERNELS = False

        class Fast(torch.nn.MultiheadAttention):
            def forward(self, x):
                if not HAS_KERNELS:
                    return super().forward(x, x, x)
                heads = x.reshape(x.shape[0], -1, 2, 4)
                return memory_efficient_attention(heads, heads, heads)

        Fast(8, 2)
        """
    assert project.write(code).fix(port=True) == []
    assert "if not HAS_KERNELS or not x.is_cuda:" in project.read()


def test_a_rank_that_is_wrapped_round_the_devices_is_no_device_on_the_cpu(project):
    code = """
        import torch
        import torch.distributed as dist

        assert torch.cuda.is_available()
        dist.init_process_group("nccl", store=dist.HashStore(), rank=0, world_size=1)
        device = dist.get_rank() % torch.cuda.device_count()
        torch.cuda.set_device(device)
        print(torch.ones(1).to(device).device.type)
        """
    assert project.write(code).fix(port=True, target=["cpu"]) == []
    assert on_cpu(project.root / "example.py").output.endswith("cpu\n")


def test_a_gate_for_the_cpu_is_named_beside_what_is_left(project):
    code = "import torch\n\nassert torch.cuda.is_available()\nprint(torch.ones(1).cuda().double())\n"
    said = project.write(code).run("--port", "--fix", ".").stdout
    assert "still refuses the CPU" in said
    assert "Left for a person" in said


def test_torchvisions_range_is_renamed(project):
    code = "from torchvision import utils\n\nutils.save_image(x, 'a.png', range=(-1, 1))\ndict(range=1)\n"
    assert project.write(code).fix(port=True) == []
    assert project.read() == code.replace("range=(", "value_range=(")


def test_a_torch_that_is_commented_out_makes_no_newer_call_a_finding(project):
    project.check(
        {"requirements.txt": "# torch==2.1.0\n", "example.py": "import torch\ntorch.accelerator.is_available()"}
    )
