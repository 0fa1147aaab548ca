import pytest


@pytest.mark.parametrize(
    ("header", "call"),
    [
        ("import torch", "torch.cuda.synchronize()"),
        ("import torch as th", "th.cuda.synchronize()"),
        ("import torch.cuda", "torch.cuda.synchronize()"),
        ("import torch.cuda as gpu", "gpu.synchronize()"),
        ("import os, torch.cuda as gpu", "gpu.synchronize()"),
        ("from torch import cuda", "cuda.synchronize()"),
        ("from torch import nn, cuda as gpu", "gpu.synchronize()"),
        ("from torch.cuda import synchronize", "synchronize()"),
        ("from torch.cuda import (\n    Event,\n    synchronize as wait,\n)", "wait()"),
        ("from torch.cuda import *", "synchronize()"),
        ("from torch.cuda.memory import empty_cache", "empty_cache()"),
        ("import torch\ngpu = torch.cuda", "gpu.synchronize()"),
        ("import torch\ngpu = torch.cuda\nmemory = gpu.memory", "memory.empty_cache()"),
        ("try:\n    import torch\nexcept ImportError:\n    torch = None", "torch.cuda.synchronize()"),
        ("from .compat import torch", "torch.cuda.synchronize()"),
        ("import torch", 'getattr(torch, "cuda").synchronize()'),
        ("import torch", 'print(f"{torch.cuda.memory_allocated()}")'),
    ],
)
def test_every_import_form(project, header, call):
    project.check(f"{header}\n\ndef run():\n    {call}  # ACC201\n")


def test_shadowed_names_are_not_torch(project):
    project.check("""
        import torch
        from torch.cuda import synchronize
        from numba import cuda

        def by_parameter(torch):
            torch.cuda.synchronize()

        def by_assignment(other):
            synchronize = other.wait
            synchronize()

        def by_loop(modules):
            for torch in modules:
                torch.cuda.synchronize()
            return [synchronize() for synchronize in modules]

        def by_unpacking(pair):
            (
                first,
                torch,
            ) = pair
            torch.cuda.synchronize()

        def by_with(manager):
            with manager as torch:
                torch.cuda.synchronize()

        def by_walrus(make):
            print(1, (torch := make()))
            torch.cuda.synchronize()

        def another_package():
            cuda.synchronize()

        class Holder:
            torch = None

            def method(self):
                torch.cuda.synchronize()  # ACC201
    """)


def test_an_alias_of_a_function_is_reported_once(project):
    project.check("""
        import torch

        wait = torch.cuda.synchronize  # ACC201

        def run():
            wait()
    """)


def test_types_mocks_and_prose_are_not_uses(project):
    project.check('''
        from unittest import mock
        import torch

        KINDS = ["cuda", "cpu"]
        REGISTRY = {"cuda": 1}

        def run(stream: torch.cuda.Stream, monkeypatch, kind) -> "torch.cuda.Event":
            """Call torch.cuda.synchronize() or x.cuda()."""
            # torch.cuda.synchronize()
            monkeypatch.setattr(torch.cuda, "synchronize", None)
            torch.cuda.synchronize = None
            with mock.patch("torch.cuda.synchronize"):
                print("cuda", isinstance(stream, torch.cuda.Stream), kind == "cuda")
            return getattr(torch, kind, torch.cuda)
    ''')
