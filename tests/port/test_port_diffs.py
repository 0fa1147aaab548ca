"""What a port writes has to be fit to merge."""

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

        model = accel.data_parallel(torch.load("model.pt", map_location=accel.load_locations()))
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
