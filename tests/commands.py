"""Run accel-lint and git as a user would."""

import json
import os
import subprocess
from typing import NamedTuple

import pytest
from click.testing import CliRunner

from accel_lint.frontends.options import accel_lint

HAZARD = "import torch\n\ntorch.cuda.synchronize()\n"


class Outcome(NamedTuple):
    status: int
    out: str
    err: str


def cli(*arguments, stdin=None):
    """In this process, which is quicker than `Sandbox.run`."""
    runner = CliRunner()
    runner.mix_stderr = False  # click mixes them before 8.2
    done = runner.invoke(accel_lint, list(map(str, arguments)), input=stdin, catch_exceptions=False)
    return Outcome(done.exit_code, done.stdout_bytes.decode(errors="surrogateescape"), done.stderr)


def reported(*arguments, stdin=None):
    """The command's findings, as (relative path, row, code)."""
    status, out, err = cli("--output-format=json", *arguments, stdin=stdin)
    assert status != 2, err
    found = [(os.path.relpath(each["filename"]), each["location"]["row"], each["code"]) for each in json.loads(out)]
    assert status == bool(found)
    return found


def refusal(*arguments, stdin=None):
    status, out, err = cli(*arguments, stdin=stdin)
    assert (status, out) == (2, ""), err
    return err


def git(*arguments, **options):
    return subprocess.run(["git", *arguments], check=True, stdout=subprocess.PIPE, **options).stdout.decode()


def commit(message="Work"):
    git("add", "-A")
    git("commit", "-qm", message)


def unavailable(reason):
    """Skip, unless the environment promises to have everything."""
    (pytest.fail if os.environ.get("ACCEL_LINT_REQUIRE_ALL") == "1" else pytest.skip)(reason)
