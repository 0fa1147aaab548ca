"""What `--port` reports that the hook passes over."""

import json

import pytest
from commands import cli

FAST_PATH = """
    def scan(x):
        if x.is_cuda:
            import scan_cuda
            return scan_cuda.forward(x)
        return x.cumsum(-1)
    """
GATES = {
    "assert": """
        import torch
        def main():
            assert torch.cuda.is_available(), "needs a GPU"  # ACC701
            return torch.ones(1).cuda()  # ACC103
        """,
    "raise": """
        import torch
        def main():
            if not torch.cuda.is_available():  # ACC701
                raise RuntimeError("needs a GPU")
            return torch.ones(1).cuda()  # ACC103
        """,
    "exit": """
        import sys
        import torch
        def main():
            if not torch.cuda.is_available():  # ACC701
                sys.exit("needs a GPU")
            return torch.ones(1).cuda()  # ACC103
        """,
    "pytest mark": """
        import pytest
        import torch
        @pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")  # ACC701
        def test_sum():
            assert torch.ones(2).cuda().sum() == 2  # ACC103
        """,
    "unittest mark": """
        import unittest
        import torch
        class Sums(unittest.TestCase):
            @unittest.skipUnless(torch.cuda.is_available(), "needs a GPU")  # ACC701
            def test_sum(self):
                assert torch.ones(2).cuda().sum() == 2  # ACC103
        """,
    "allow-list": """
        import torch
        def ones(device: torch.device):
            if device.type not in ("cpu", "cuda"):  # ACC701
                raise ValueError(device)
            return torch.ones(1, device=device)
        """,
}


@pytest.mark.parametrize("kind", GATES)
def test_a_gate_and_what_is_behind_it_are_reported_only_to_a_port(project, kind):
    project.check(GATES[kind], port=True)
    assert project.found() == []


def test_a_cuda_gate_does_not_stand_in_the_way_of_rocm(project):
    assert project.write(GATES["assert"]).found(port=True, target=["rocm"]) == []


def test_the_hook_names_the_port_when_it_passed_over_cuda_only_code(project):
    project.write(GATES["assert"])
    status, out, err = cli()
    assert status == 0
    assert "--port" in out + err


def test_the_hook_does_not_name_the_port_when_every_target_is_served(project):
    project.write(FAST_PATH)
    assert cli() == (0, "All checks passed!\n", "")


@pytest.mark.parametrize(
    "code",
    [
        """
        import torch
        def prepare(model):
            return model.half() if torch.cuda.is_available() else model  # ACC702
        """,
        """
        import scan_cuda  # ACC703
        def scan(x):
            return scan_cuda.forward(x)
        """,
        """
        import torch
        def wrap(model):
            return torch.nn.DataParallel(model)  # ACC704
        """,
        """
        from torch.nn.parallel import DistributedDataParallel
        def wrap(model, rank):
            return DistributedDataParallel(model, device_ids=[rank])  # ACC704 ACC704
        """,
        """
        import torch
        start = torch.get_device_module().Event(enable_timing=True)  # ACC705
        """,
        """
        import torch
        weights = torch.load("weights.pt")  # ACC108
        """,
    ],
    ids=["half", "extension", "DataParallel", "device_ids", "event", "load"],
)
def test_what_a_target_goes_without_is_reported_only_to_a_port(project, code):
    project.check(code, port=True)
    assert project.found() == []


@pytest.mark.parametrize(
    "code",
    [
        FAST_PATH,
        """
        import torch
        if torch.cuda.is_available():
            torch.backends.cudnn.benchmark = True
            torch.cuda.nvtx.range_push("train")
        """,
        """
        import pytest
        import torch
        @pytest.mark.skipif(not torch.cuda.is_available(), reason="needs CUDA")
        def test_graph():
            assert torch.cuda.CUDAGraph().pool()
        """,
    ],
    ids=["fast path", "tuning", "test of CUDA itself"],
)
def test_cuda_code_that_costs_a_target_nothing_stays_silent(project, code):
    project.check(code, port=True)


def test_what_a_package_has_in_python_is_no_extension_whatever_its_name(project):
    files = {
        "lib/__init__.py": """
            from .marks import require_cuda
            from . import cuda_notes
            HAS_CUDA_GRAPHS = False
            try:
                from . import scan_cuda
            except ImportError:
                scan_cuda = None
            """,
        "lib/marks.py": "def require_cuda(test):\n    return test",
        "lib/cuda_notes.py": "",
        "use.py": """
            from lib import HAS_CUDA_GRAPHS, cuda_notes, require_cuda
            from lib import scan_cuda  # ACC703
            require_cuda(print)
            """,
    }
    project.check(files, port=True)


def test_a_predicate_that_denies_others_half_precision_is_reported(project):
    code = """
        import torch
        def supports_bfloat16():
            if not torch.cuda.is_available():  # ACC702
                return False
            return torch.cuda.get_device_capability() >= (8, 0)  # ACC202
        def supports_tensor_cores():
            if not torch.cuda.is_available():
                return False
            return torch.cuda.get_device_capability() >= (7, 0)
        """
    project.check(code, port=True, target=["xpu"])


@pytest.mark.parametrize(
    ("setting", "expected"),
    [
        ("if args.auto:\n    args.fast = torch.cuda.is_available()", "  # ACC202"),
        ("args.fast = torch.cuda.is_available()", ""),
        ("if args.auto:\n    args.fast = torch.cuda.is_available()\nelse:\n    args.fast = False", ""),
    ],
    ids=["sometimes", "always", "in both branches"],
)
def test_an_option_is_a_guard_only_if_the_users_value_never_stands(project, setting, expected):
    lines = ["import argparse", "import torch", "args = argparse.ArgumentParser().parse_args()", setting]
    lines += ["def step():", "    if args.fast:", f"        torch.cuda.nvtx.mark('step'){expected}"]
    project.check("\n".join(lines), port=True)


def test_a_file_that_the_same_code_saves_needs_no_map_location(project):
    code = """
        import os
        import torch
        def cached(path, make):
            if os.path.exists(path):
                return torch.load(path)
            else:
                torch.save(make(), path)
        def train(model, args):
            with open(args.save, "rb") as file:
                model = torch.load(file)  # ACC108
            with open(args.save, "wb") as file:
                torch.save(model, file)
            with open(args.save, "rb") as file:
                return torch.load(file), torch.load(args.teacher)  # ACC108
        def convert(model, path, resume):
            if not resume:
                torch.save(model, path)
            else:
                return torch.load(path)  # ACC108
        def renamed(model, path):
            torch.save(model, path)
            path = path + ".old"
            return torch.load(path)  # ACC108
        """
    project.check(code, port=True)


def test_an_index_that_is_only_a_device_is_reported_where_it_arises(project):
    code = """
        import torch
        from deepspeed.accelerator import get_accelerator
        def pair():
            device = get_accelerator().current_device()
            first = torch.ones(1, device=device)
            return first, torch.zeros(1, device=device)
        """
    project.write(code)
    (finding,) = json.loads(cli("--port", "--output-format", "json")[1])
    assert [each["location"]["row"] for each in (finding, *finding["related"])] == [4, 5, 6]
    assert project.fix(port=True) == []
    assert "device = get_accelerator().current_device_name()" in project.read("example.py")


@pytest.mark.parametrize(("also", "is_fixed"), [("None", True), ("device == 0", False)])
def test_a_number_among_devices_is_replaced_where_it_is_passed_unless_it_is_needed(project, also, is_fixed):
    code = f"""
        import torch
        def _put(x, device):
            return x.to(device), {also}
        def both(x):
            _put(x, "meta")
            _put(x, 0)
        """
    project.write(code)
    (finding,) = json.loads(cli("--port", "--output-format", "json")[1])
    assert finding["location"]["row"] == 6
    assert (project.fix(port=True) == []) is is_fixed
    assert ("_put(x, 0)" not in project.read("example.py")) is is_fixed


def test_a_file_that_a_data_set_saves_for_itself_needs_no_map_location(project):
    code = """
        import torch
        class Digits(torch.utils.data.Dataset):
            def read(self):
                self.data = torch.load(self.path)
                self.features = torch.load(self.other)  # ACC108
            def download(self, pictures):
                with open(self.path, "wb") as file:
                    torch.save(pictures, file)
        class Trainer:
            def resume(self):
                self.model = torch.load(self.path)  # ACC108
            def pause(self):
                torch.save(self.model, self.path)
        """
    project.check(code, port=True)


def test_an_attribute_of_a_parameter_may_keep_the_value_that_it_came_with(project):
    code = """
        import torch
        def step(options):
            if options.fast is None:
                options.fast = torch.cuda.is_available()
            if options.fast:
                torch.cuda.nvtx.mark("step")  # ACC202
        """
    project.check(code, port=True)


def test_an_extension_that_setup_py_builds_through_a_variable_is_known(project):
    files = {
        "setup.py": """
            from setuptools import setup
            from torch.utils.cpp_extension import CppExtension, CUDAExtension
            extension = CppExtension
            if WITH_KERNELS:
                extension = CUDAExtension
            setup(ext_modules=[extension("Deformable", ["scan.cu"])])
            """,
        "scan.cu": "",
        "layer.py": "import Deformable  # ACC703\n",
    }
    project.check(files, port=True, select=["ACC703"])


def test_a_value_that_is_made_behind_a_gate_is_no_gate_and_hides_nothing(project):
    code = """
        import torch
        def main(path):
            assert torch.cuda.is_available()  # ACC701
            plans = read(path)
            if not plans or any(each.is_empty() for each in plans):
                raise ValueError("no plans")
            verbose = read_option()
            if verbose:
                torch.cuda.synchronize()  # ACC201
        """
    project.check(code, port=True)


@pytest.mark.parametrize("test", ["not fits(x)", "(\n        not fits(x)\n    )", "x is None or not fits(x)"])
def test_a_gate_is_found_through_a_predicate_of_any_name(project, test):
    project.write(f"def fits(x):\n    return x.is_cuda\n\ndef run(x):\n    if {test}:\n        raise ValueError\n")
    assert [each.code for each in project.lint(port=True)] == ["ACC701"]


def test_a_flag_counts_where_its_branch_only_calls_what_is_tied(project):
    code = """
        import torch
        FAST = torch.cuda.is_available()
        def wait():
            torch.cuda.synchronize()  # ACC201
        def settle():
            wait()
        def step():
            if FAST:  # ACC702
                settle()
        """
    project.check(code, port=True)


def test_a_fast_path_that_turns_autocast_off_is_no_gate(project):
    code = """
        import torch
        def fits(x):
            return x.is_cuda
        def scale(x):
            if fits(x):
                with torch.autocast(x.device.type, enabled=False):
                    return compiled(x)
            return x * 2
        """
    project.check(code, port=True)


def test_a_flag_before_a_raise_is_a_gate(project):
    files = {
        "flags.py": "import torch\n\nFAST = torch.cuda.is_available()\n",
        "example.py": """
            from flags import FAST

            def workers():
                if FAST:  # ACC701
                    return 4
                raise RuntimeError("too slow")
            """,
    }
    project.check(files, port=True)


@pytest.mark.parametrize(("rest", "mark"), [("raise ValueError(device)", "  # ACC701"), ("pass", "")])
def test_a_match_that_refuses_other_device_types_is_a_gate(project, rest, mark):
    code = f"""
        def size(device):
            match device.type:{mark}
                case "cuda" | "xpu":
                    return 64
                case "cpu":
                    return 1
                case _:
                    {rest}
        """
    project.check(code, port=True)
    assert [each.targets for each in project.lint(port=True)] == [("npu", "hpu", "mps")] * bool(mark)


@pytest.mark.parametrize(("use", "label"), [("ids[0]", "  # ACC702"), ("ids[0] if ids else None", "")])
def test_a_helper_that_gives_the_others_no_result(project, use, label):
    source = f"""
        import torch

        def idle():
            if not torch.cuda.is_available():{label}
                return
            return [0, 1]

        def first():
            ids = idle()
            return {use}
    """
    project.check(source, port=True)


def test_a_batch_that_only_cuda_gets_by_scatter(project):
    source = """
        from kit import scatter

        def infer(model, data, device):
            if next(model.parameters()).is_cuda:  # ACC702
                data = scatter(data, [device])[0]
            else:
                data = data.contiguous()
            return model(data)
    """
    project.check(source, port=True)


@pytest.mark.parametrize(("otherwise", "label"), [("raise NotImplementedError", "  # ACC704"), ("return model", "")])
def test_a_branch_that_refuses_leads_no_mac_round_the_wrapper(project, otherwise, label):
    source = f"""
        import torch

        def wrap(model, args):
            if args.distributed:
                return torch.nn.parallel.DistributedDataParallel(model){label}
            else:
                {otherwise}
    """
    project.check(source, port=True)


@pytest.mark.parametrize(("test", "found"), [('config["xla"]', ""), ("", "  # ACC703")])
def test_a_branch_for_another_vendor_is_in_nobodys_way(project, test, found):
    head = f"if {test}:" if test else "with config:"
    project.check(f"def wrap(config):\n    {head}\n        import torch_xla{found}\n", port=True)
