"""CUDA that is reached without `torch.cuda`, or through a loop's variable."""

import pytest


def test_torchs_bindings_for_cuda(project):
    project.check(
        """
        import torch
        from torch.autograd.profiler import emit_nvtx

        raw_stream = torch._C._cuda_getCurrentRawStream  # ACC202
        maybe = getattr(torch._C, "_cuda_getDevice", None)

        def clear():
            torch._C._cuda_clearCublasWorkspaces()  # ACC202

        def imported():
            from torch._C import _cuda_getDevice as current

            return current()  # ACC202

        def guarded(x):
            if x.is_cuda:
                torch._C._cuda_clearCublasWorkspaces()
            if hasattr(torch._C, "_cuda_getDevice"):
                return torch._C._cuda_getDevice()

        def profile(x, step, args):
            with emit_nvtx():  # ACC202
                step()
            with emit_nvtx(enabled=False):
                step()
            with emit_nvtx(enabled=x.is_cuda):
                step()

        def traced(step, args):
            with torch.autograd.profiler.emit_nvtx(enabled=args.trace):  # ACC202
                step()

        def own(ops):
            return ops._C._cuda_version(), ops.emit_nvtx()
        """
    )


def test_a_binding_that_may_be_missing(project):
    project.check(
        """
        try:
            from torch._C import _cuda_getCurrentRawStream as raw_stream
        except ImportError:
            raw_stream = None

        def stream():
            return raw_stream(0) if raw_stream is not None else 0
        """
    )


@pytest.mark.parametrize("port", [False, True])
def test_no_test_is_opened_over_a_binding(project, port):
    project.write(
        """
        import torch

        def release():
            if torch.cuda.is_available():
                torch.cuda.synchronize()
                torch._C._cuda_clearCublasWorkspaces()
        """
    ).fix(unsafe_fixes=True, port=port)
    before = project.read().partition("torch._C._cuda_clearCublasWorkspaces()")[0].rstrip().split("\n")
    assert [line for line in before if line.strip().startswith("if ")][-1].strip() == "if torch.cuda.is_available():"


def test_a_loop_over_devices(project):
    source = """
        import torch

        DEVICES = ("cpu", torch.device("cuda"))  # ACC102

        def compare(x):
            for each in ["cuda", "cpu"]:  # ACC102
                x.to(each)

        def copies(n):
            return [torch.ones(n, device=each) for each in ("cpu", "cuda:0")]  # ACC102

        def named(x):
            for each in DEVICES:
                x.to(each)
        """
    project.check(source)
    assert {each.fix for each in project.lint() if each.location.row > 5} == {None}


@pytest.mark.parametrize(
    "code",
    [
        "for d in ['cpu', 'cuda']:\n    if d == 'cuda' and not usable:\n        continue\n    x.to(d)",
        "for d in ['cpu', 'cuda']:\n    if usable(d):\n        x.to(d)",
        "for d in ['cuda', 'cpu']:\n    try:\n        x.to(d)\n    except Exception:\n        pass",
        "for d in ['cuda', 'mps', 'cpu']:\n    x.to(d)",
        "for d in ['cpu', 'cuda']:\n    print(d)",
        "for d in ['cpu', 'cuda'] if x.is_cuda else ['cpu']:\n    x.to(d)",
        "for d in ['cpu', 'cuda'] if torch.cuda.is_available() else ['cpu']:\n    x.to(d)",
        "ds = ['cpu', 'cuda']\nif not x.is_cuda:\n    ds.pop()\nfor d in ds:\n    x.to(d)",
        "[x.to(d) for d in ('cpu', 'cuda') if getattr(torch, d).is_available()]",
    ],
)
def test_a_loop_that_may_pass_over_cuda(project, code):
    project.write("import torch\n\ndef run(x, usable):\n" + "".join(f"    {line}\n" for line in code.split("\n")))
    assert project.found(select=["ACC102"]) == []


def test_a_handler_that_makes_the_same_call_is_no_fallback(project):
    project.check(
        """
        import torch

        def load(model, path, rename):
            try:
                model.load_state_dict(torch.load(path, map_location="cuda"))  # ACC102
            except Exception:
                model.load_state_dict(rename(torch.load(path, map_location="cuda")))  # ACC102

        def load_anywhere(path):
            try:
                return torch.load(path, map_location="cuda")
            except Exception:
                return torch.load(path, map_location="cpu")
        """
    )


def test_tensor_types_from_a_module_that_is_picked(project):
    code = """
        import torch
        def state(x):
            types = torch.cuda if x.is_cuda else torch  # ACC105 ACC702
            runtime = torch.cuda if x.is_cuda else torch.xpu
            return types.FloatTensor(2), runtime
        """
    project.check(code, port=True)
    assert project.fix(port=True) == []
    assert 'types_device = x.device if x.device.type not in ("cpu", "meta") else "cpu"' in project.read()
    assert "torch.empty(2, dtype=torch.float32, device=types_device), runtime" in project.read()
