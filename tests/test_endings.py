"""How the process ends."""

import json
import os

import pytest
from commands import HAZARD

INTERRUPT_AT_IMPORT = """
    import signal, sys

    signal.signal(signal.SIGINT, signal.default_int_handler)
    sys.addaudithook(lambda event, given: event == "import" and given[0] == {!r} and signal.raise_signal(signal.SIGINT))
    """


@pytest.mark.parametrize("module", ["click", "accel_lint.core.finding", "accel_lint.project.config", "libcst"])
def test_ctrl_c_during_start_up(project, tmp_path, module):
    project.write({"a.py": HAZARD, "../hooks/sitecustomize.py": INTERRUPT_AT_IMPORT.format(module)})
    done = project.run(env={**os.environ, "PYTHONPATH": str(tmp_path / "hooks")})
    assert (done.returncode, done.stderr) == (130, "Interrupted.\n")


@pytest.mark.parametrize(("is_shut_down", "status"), [(True, 0), (False, 1)])
def test_the_language_server_exits_as_the_protocol_asks(project, is_shut_down, status):
    messages = [
        {"id": 1, "method": "initialize", "params": {"processId": None, "capabilities": {}}},
        *[{"id": 2, "method": "shutdown"}] * is_shut_down,
        {"method": "exit"},
    ]
    bodies = [json.dumps({"jsonrpc": "2.0", **message}).encode() for message in messages]
    done = project.run("--lsp", stdin=b"".join(b"Content-Length: %d\r\n\r\n%s" % (len(each), each) for each in bodies))
    assert (done.returncode, done.stderr) == (status, b"")
