"""The half of old_torch.py that runs under each torch: `python old_torch_runner.py FILE...` prints their outcomes.

Each file runs in a fork, so that torch is imported once. Keep this to what Python 3.9 has.
"""

from __future__ import annotations

import ast
import contextlib
import importlib.util
import inspect
import io
import json
import os
import runpy
import sys
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

torch = importlib.import_module("torch")
ROOTS = ("torch", "accel", "get_accelerator")


def argument(name: str) -> Any:
    """The examples' parameters are named for what they take."""
    known = {"model": torch.nn.Linear(2, 2), "kind": "cuda", "launch": len, "size": 2, "rank": 0, "slot": 0}
    return known.get(name, torch.ones(2))


def outcome(run: Callable[[], Any]) -> dict[str, str]:
    output, error = io.StringIO(), ""
    try:
        with contextlib.redirect_stdout(output):
            run()
    except BaseException as raised:
        error = f"{type(raised).__name__}: {raised}".splitlines()[0]
    return {"output": output.getvalue(), "error": error}


def missing_names(path: str, names: dict[str, Any]) -> Iterator[str]:
    """A CPU build never takes the accelerator's branch, so what is called there is looked up instead."""
    with open(path, encoding="utf-8") as file:
        tree = ast.parse(file.read())
    for node in ast.walk(tree):
        target = node.func if isinstance(node, ast.Call) else node
        code = ast.unparse(target).replace("get_accelerator()", "get_accelerator") if hasattr(target, "attr") else ""
        root, *rest = code.split(".")
        if root not in ROOTS or root not in names or not all(map(str.isidentifier, rest)):
            continue
        try:
            found = names[root]() if root == "get_accelerator" else names[root]
            for name in rest:
                found = getattr(found, name)
            if isinstance(node, ast.Call) and inspect.isfunction(found):
                inspect.signature(found).bind_partial(*node.args, **{each.arg: 0 for each in node.keywords if each.arg})
        except AttributeError:
            yield ast.unparse(target)
        except TypeError:
            yield ast.unparse(node)


def examine(path: str) -> dict[str, Any]:
    """A program is run. Of an example, each function is called too."""
    folder, name = os.path.split(path)
    sys.argv, sys.path[0] = [path], folder
    os.chdir(folder)
    torch.manual_seed(0)
    names = {"torch": torch}
    runs = {"<module>": outcome(lambda: names.update(runpy.run_path(path, run_name="__main__")))}
    for word, function in names.items() if name != "program.py" else ():
        if inspect.isfunction(function) and function.__module__ == "__main__":
            runs[word] = outcome(partial(function, *map(argument, inspect.signature(function).parameters)))
    return {"runs": runs, "missing": sorted(set(missing_names(path, names)))}


def main() -> None:
    answers = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)
    torch.set_num_threads(1)
    for slow in filter(importlib.util.find_spec, ("torch._dynamo", "deepspeed")):
        importlib.import_module(slow)
    for path in sys.argv[1:]:
        if os.fork() == 0:
            print(json.dumps({path: examine(path)}), file=answers, flush=True)
            os._exit(0)
        if os.wait()[1]:
            sys.exit(f"{path} ended its process")


if __name__ == "__main__":
    main()
