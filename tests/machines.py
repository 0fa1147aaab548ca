"""Run programs on real torch: on the plain CPU, and on the simulated accelerator."""

import atexit
import json
import subprocess
import sys
from functools import cache
from importlib.util import find_spec
from typing import NamedTuple

from commands import unavailable
from support import FIXTURES


class Outcome(NamedTuple):
    output: str
    error: str
    ops: int
    """Kernels that ran on the simulated device."""
    syncs: int


def require_torch():
    if find_spec("torch") is None:
        unavailable("torch is not installed")


@cache
def _server(kind):
    command = [sys.executable, "-B", "-W", "ignore", FIXTURES / "simdevice" / "serve.py", kind]
    server = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
    atexit.register(server.communicate)
    return server


def _run(kind, command):
    require_torch()
    server = _server(kind)
    print(json.dumps(list(map(str, command))), file=server.stdin, flush=True)
    answer = server.stdout.readline()
    assert answer, f"the {kind} server ended; see its standard error"
    return Outcome(**json.loads(answer))


def on_cpu(*command):
    return _run("cpu", command)


def on_simulator(*command):
    return _run("sim", command)
