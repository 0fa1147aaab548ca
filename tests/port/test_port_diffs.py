"""What a port writes has to be fit to merge."""

import pytest
from support import clean


def port(project, files):
    assert project.write(files).fix(port=True) == []


def test_a_script_that_imports_the_device_module_spells_the_device_no_other_way(project):
    code = """
        import torch

        model = torch.nn.DataParallel(torch.load("model.pt"))
        model.cuda()
        """
    port(project, code)
    expected = """
        import torch

        import accel

        model = accel.data_parallel(torch.load("model.pt", weights_only=False, map_location=accel.load_locations()))
        model.to(accel.device())
        """
    assert project.read("example.py").strip() == clean(expected).strip()


def test_a_script_gets_no_module_for_a_load_that_the_cpu_can_take(project):
    port(project, 'import torch\n\nmodel = torch.load("model.pt").cuda()\n')
    assert 'torch.load("model.pt", map_location="cpu").to(device)' in project.read("example.py")
    assert not (project.root / "accel.py").exists()


def test_each_program_of_several_modules_uses_a_device_module_beside_it(project):
    moves = "def move(x):\n    return x.cuda()\n"
    program = {
        "train.py": "import data\nimport net\n\nprint(net.move(data.move(1)))\n",
        "data.py": moves,
        "net.py": moves,
    }
    port(project, {f"{folder}/{name}": text for folder in ("cnn", "rnn") for name, text in program.items()})
    for name in ("cnn/data.py", "cnn/net.py", "rnn/data.py", "rnn/net.py"):
        assert "x.to(accel.device())" in project.read(name)


def test_a_move_behind_a_test_of_a_tensor_goes_to_that_tensor(project):
    code = """
        def follow(x, mask):
            if x.is_cuda:
                mask = mask.cuda()
            return mask
        """
    port(project, code)
    assert "mask = mask.to(x.device)" in project.read("example.py")


def test_a_try_that_only_stood_in_for_an_import_goes_with_it(project):
    code = """
        import torch

        try:
            from torch.cuda.amp import GradScaler
        except ImportError:
            # for an old torch
            class GradScaler:
                pass

        try:
            from torch.cuda.amp import autocast
        except ImportError:
            autocast = None
            print("no autocast")

        def make():
            return GradScaler(), autocast()
        """
    port(project, code)
    text = project.read("example.py")
    assert "class GradScaler" not in text
    assert text.count("try:") == text.count('print("no autocast")') == 1


def test_a_seed_behind_an_opened_test_needs_no_variable(project):
    port(project, "import torch\n\nif torch.cuda.is_available():\n    torch.cuda.manual_seed(1)\n")
    expected = "import torch\n\nif torch.accelerator.is_available():\n    torch.get_device_module().manual_seed(1)\n"
    assert project.read("example.py") == expected


def test_a_tensor_type_chosen_by_a_tensor_needs_no_other_device(project):
    code = """
        import numpy as np
        import torch

        def labels_for(x):
            Long = torch.cuda.LongTensor if x.is_cuda else torch.LongTensor
            return Long(np.random.randint(0, 9, len(x)))
        """
    port(project, code)
    text = project.read("example.py")
    assert "accel" not in text
    assert "torch.tensor(np.random.randint(0, 9, len(x)), dtype=torch.int64" in text


def test_a_device_among_arguments_on_lines_of_their_own_gets_one_too(project):
    port(project, "import torch\n\ncache = torch.zeros(\n    (1, 2),\n).cuda()\nprint(cache)\n")
    assert "torch.zeros(\n    (1, 2),\n    device=device,\n)\n" in project.read("example.py")


def test_a_generic_call_that_only_feeds_a_query_of_cuda_is_no_reason_to_open_its_guard(project):
    code = """
        import torch

        def card():
            return torch.cuda.get_device_name(torch.accelerator.current_device_index()).lower()
        """
    port(project, code)
    assert project.read().count("torch.cuda.is_available()") == 1


ROOM = """
    import torch

    def fits(x, size):
        {before}
        if {test}:
            torch.cuda.empty_cache()
            return torch.cuda.mem_get_info()[0] > size
        return True
    """


@pytest.mark.parametrize(
    ("before", "test", "after"),
    [
        ("pass", "x.is_cuda", 'x.device.type not in ("cpu", "meta", "mps")'),
        ("pass", 'size and x.device.type == "cuda"', 'size and x.device.type not in ("cpu", "meta", "mps")'),
        ("pass", "torch.cuda.is_available()", 'accel.device().type not in ("cpu", "mps")'),
        ("has_gpu = torch.cuda.is_available()", "has_gpu", 'has_gpu and accel.device().type not in ("cpu", "mps")'),
    ],
)
def test_a_backend_that_went_round_a_call_which_it_lacks_still_does(project, before, test, after):
    port(project, {"requirements.txt": "torch>=2.7", "example.py": ROOM.format(before=before, test=test)})
    assert f"if {after}:" in project.read("example.py")


def test_no_backend_is_left_out_of_a_call_that_it_has(project):
    port(project, ROOM.format(before="pass", test="x.is_cuda"))
    assert "mps" not in project.read("example.py")


GROUPS = """
    import os
    import torch.distributed as dist

    def join(backend):
        dist.init_process_group(backend)
        if backend == "nccl":
            {}

    def main():
        join("nccl")
    """


@pytest.mark.parametrize("is_port", [False, True])
def test_a_backend_stays_where_its_name_decides_what_others_need_too(project, is_port):
    left = project.write(GROUPS.format("return dist.barrier()")).fix(port=is_port)
    assert 'join("nccl")' in project.read("example.py")
    assert "compared with nccl's" in left[0].no_fix_reason


def test_a_backend_changes_with_the_test_that_gives_it_a_group_for_the_cpu(project):
    assert not project.write(GROUPS.format('return dist.new_group(backend="gloo")')).fix(port=True)
    text = project.read("example.py")
    assert 'join("nccl")' not in text and 'if backend != "gloo":' in text


def test_a_backend_changes_where_its_name_decides_only_what_is_nccls_own(project):
    port(project, GROUPS.format('os.environ["NCCL_DEBUG"] = "WARN"'))
    assert 'join("nccl")' not in project.read("example.py")


def test_a_pick_in_a_try_follows_the_rest(project):
    code = """
        import torch

        try:
            place = "cuda" if torch.cuda.is_available() else "cpu"
        except Exception:
            place = "cpu"
        palette = torch.ones(3).to(place)
        """
    port(project, code)
    assert "torch.cuda" not in project.read("example.py")


@pytest.mark.parametrize(
    "load",
    [
        'torch.load(path, {"cuda:0": f"cuda:{rank}"})',
        'own = "cuda:%d" % rank if rank else "cuda:0"; torch.load(path, map_location={"cuda:0": own})',
    ],
)
def test_a_mapping_of_ranks_covers_what_cuda_saved_and_what_is_saved_now(project, load):
    port(project, f"import torch\n\ndef resume(path, rank: int):\n    {load}\n")
    text = project.read("example.py")
    assert text.count("cuda") == text.count('{"cuda:0": ') == text.count(", str(accel.device(0)): ") == 1


@pytest.mark.parametrize("settings", [{"port": True}, {"unsafe_fixes": False}])
def test_an_index_that_cannot_become_a_device_is_still_reported(project, settings):
    files = {
        "requirements.txt": "torch>=2.0",
        "score.py": "def score(x, where):\n    return x.to(where)\n",
        "example.py": """
            import torch
            from score import score

            def check(x, where):
                return score(x, where)

            def main(x, chosen):
                return check(x, torch.cuda.current_device()), check(x, chosen.pop())
            """,
    }
    assert "ACC101" in [each.code for each in project.write(files).fix(**settings)]


ATTEMPT = "def run(net, x):\n    try:\n        {}\n    except Exception:\n        {}\n    return net(x.cuda())\n"


@pytest.mark.parametrize(
    ("tried", "instead", "is_moved"),
    [
        ("net.cuda()", "pass", True),
        ("net = net.cuda()", 'print("no GPU")', True),
        ("net.cuda()", "return None", False),
        ("net.cuda(); net.half()", "pass", False),
    ],
)
def test_a_move_that_may_fail_unnoticed_follows_the_rest(project, tried, instead, is_moved):
    port(project, ATTEMPT.format(tried, instead))
    assert ("net.cuda()" not in project.read("example.py")) == is_moved


def test_a_refusal_after_an_early_return_is_a_gate(project):
    code = """
        import torch

        def workers():
            if torch.cuda.device_count() > 0:
                return 4
            raise RuntimeError("no GPU")
        """
    port(project, code)
    assert "torch.accelerator.device_count() > 0" in project.read("example.py")


def test_a_test_that_is_opened_no_longer_asserts_cuda(project):
    code = """
        import unittest
        import torch

        class Moves(unittest.TestCase):
            @unittest.skipUnless(torch.cuda.is_available(), "no GPU")
            def test_move(self):
                x = torch.ones(1).cuda()
                self.assertTrue(x.is_cuda)
                assert x.clone().is_cuda
        """
    port(project, {"test_moves.py": code})
    assert "is_cuda" not in project.read("test_moves.py")


def test_mps_is_kept_from_record_stream(project):
    port(project, "def keep(x, stream):\n    if x.is_cuda:\n        x.record_stream(stream)\n")
    assert 'if x.device.type not in ("cpu", "meta", "mps"):' in project.read()


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ('self.assertEqual(x.device.type, "cuda")', "self.assertEqual(x.device.type, accel.device().type)"),
        ('self.assertIn("cuda", str(x.device))', "self.assertIn(accel.device().type, str(x.device))"),
        ("self.assertIs(x.is_cuda, True)", 'self.assertIs(x.device.type not in ("cpu", "meta"), True)'),
        ("assert all(p.is_cuda for p in x)", 'assert all(p.device.type not in ("cpu", "meta") for p in x)'),
        ("self.assertTrue(all([p.is_cuda for p in x]))", 'all([p.device.type not in ("cpu", "meta") for p in x])'),
    ],
)
def test_what_a_test_expects_of_a_device_follows_its_data(project, before, after):
    port(project, f'import torch\n\ndef test_it(self):\n    x = torch.ones(1, device="cuda")\n    {before}\n')
    assert after in project.read()


@pytest.mark.parametrize(
    "body",
    [
        'self.assertEqual(parse(text).device.type, "cuda")',
        "self.assertFalse(torch.ones(1).is_cuda)",
        "self.assertTrue(x.is_cuda or x.is_meta)",
    ],
)
def test_other_expectations_are_no_ties(project, body):
    project.check(f"import torch\n\ndef test_it(self, x, text):\n    {body}\n", port=True)


@pytest.mark.parametrize(
    "listing",
    [
        'devices = [f"cuda:{i}" for i in range(n)] or ["cpu"]',
        'devices = ["cpu"] + [f"cuda:{i}" for i in range(n)]',
        'devices += [f"cuda:{i}" for i in range(n)]',
        'devices = tuple("cuda:{}".format(i) for i in range(n))',
        'for i in range(n):\n        devices.append(("cuda:" + str(i), i))',
    ],
)
def test_a_list_of_devices_follows_their_count(project, listing):
    port(
        project,
        f"import torch\n\ndef f(devices):\n    n = torch.cuda.device_count()\n    {listing}\n    return devices\n",
    )
    assert "cuda" not in project.read()


def test_a_check_of_any_tensor_is_widened(project):
    port(
        project, "import torch\n\ndef wait(xs):\n    if any(x.is_cuda for x in xs):\n        torch.cuda.synchronize()\n"
    )
    assert 'if any(x.device.type not in ("cpu", "meta") for x in xs):' in project.read()


def test_torch_from_a_star_import_keeps_its_name(project):
    port(project, {"base.py": "import torch\n", "example.py": "from base import *\n\ntorch.cuda.synchronize()\n"})
    assert "_torch" not in project.read()


def test_a_ladder_is_merged_however_its_vendors_are_imported(project):
    code = """
        import torch
        from torch import mps

        def clear(device):
            if device.type == "cuda":
                torch.cuda.empty_cache()
            elif device.type == "mps":
                mps.empty_cache()
        """
    port(project, code)
    assert project.read().count("empty_cache") == 1


TRAINER = """
    import torch

    device = "cuda:0" if torch.cuda.is_available() else "cpu"
    with torch.cuda.amp.autocast():
        print(torch.ones(1, device=device))
    """


def test_scripts_share_the_module_that_the_application_gets_anyway(project):
    script = (
        'import torch\nimport net\n\ndevice = torch.device("cuda")\nprint(net.move(torch.ones(1, device=device)))\n'
    )
    port(project, {"run.py": script, "net.py": "def move(x):\n    return x.cuda()\n"})
    assert "device = accel.device()" in project.read("run.py")


def test_several_scripts_do_not_each_work_out_the_type_for_autocast(project):
    port(project, {"first.py": TRAINER, "second.py": TRAINER})
    assert "str(accel.device(0))" in project.read("first.py")
    assert "current_accelerator" not in project.read("first.py") + project.read("second.py")


def test_scripts_that_need_only_a_device_keep_to_themselves(project):
    port(project, dict.fromkeys(["first.py", "second.py"], "import torch\n\nprint(torch.ones(1).cuda())\n"))
    assert not (project.root / "accel.py").exists()


def test_a_variable_is_not_made_only_to_be_renamed(project):
    port(project, 'import torch\n\ndevice = "cuda" if torch.cuda.is_available() else "cpu"\nprint(device)\n')
    assert "DEVICE" not in project.read()


@pytest.mark.parametrize(
    "pick",
    [
        'device = (\n    torch.device("cuda") if torch.cuda.is_available() else torch.device("cpu")\n)',
        'if torch.cuda.is_available():\n    device = torch.device("cuda")\nelse:\n    device = torch.device("cpu")',
    ],
)
def test_a_collapsed_pick_has_no_parentheses_around_it(project, pick):
    port(project, f"import torch\n\n{pick}\nprint(device)\n")
    assert "device = torch.accelerator" in project.read()


def test_a_script_apart_gets_no_module_only_to_count_devices(project):
    files = {"requirements.txt": "torch>=2.1\n", "kit/__init__.py": "", "kit/net.py": "def move(x):\n    x.cuda()\n"}
    port(project, {**files, "tools/count.py": "import torch\n\nprint(torch.cuda.device_count())\n"})
    assert not (project.root / "tools/accel.py").exists()


def test_a_script_uses_the_module_that_only_a_load_elsewhere_needs(project):
    helper = "import torch\n\ndef weights(path):\n    return {k[2:]: v for k, v in torch.load(path).items()}\n"
    main = 'import torch\nfrom helper import weights\n\nprint(torch.ones(1).cuda(), weights("b.pt"))\n'
    project.write({"helper.py": helper, "main.py": main}).fix(port=True)
    assert "torch.ones(1, device=accel.device())" in project.read("main.py")
