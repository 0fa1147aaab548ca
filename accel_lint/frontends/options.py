"""The command line's options, and how a run ends."""

import gc
import os
import sys
from collections.abc import Callable
from functools import partial
from importlib.util import find_spec
from typing import Any

import click

from accel_lint.core.errors import AccelLintError, interrupted, unknown
from accel_lint.frontends.command import Command
from accel_lint.project.config import FORMATTERS, OUTPUT_FORMATS, Configuration
from accel_lint.version import VERSION

_PIPE_CLOSED = 141  # as a shell reports SIGPIPE
_NOT_SETTINGS = ("batch-by", "config", "diff", "isolated", "lsp", "only", "signoff", "stdin-filename", "write-baseline")
_CONFLICTS = (
    ("config", "isolated"),
    ("baseline", "no-baseline"),
    ("write-baseline", "batch-by"),
    ("write-baseline", "changed-since"),
    ("write-baseline", "diff"),
    ("write-baseline", "only"),
    ("batch-by", "changed-since"),
    ("batch-by", "only"),
    ("lsp", "only"),
)


def _switch(name: str, text: str, *short: str) -> Callable[[Callable[..., None]], Callable[..., None]]:
    return click.option(name, *short, is_flag=True, default=None, help=text)


@click.command(context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.argument("paths", nargs=-1)
@_switch("--port/--no-port", "Report all that stands between the project and the targets, deliberate or not.")
@_switch("--fix/--no-fix", "Apply the safe fixes, or with --port all of them.")
@_switch("--unsafe-fixes/--no-unsafe-fixes", "Include fixes that change a program's device, defaults or structure.")
@_switch("--diff", "Print the fixes as a patch, and change nothing.")
@click.option("--select", multiple=True, metavar="RULES", help="Run only these: codes, code prefixes, names or ALL.")
@click.option("--extend-select", multiple=True, metavar="RULES", help="Run these too.")
@click.option("--ignore", multiple=True, metavar="RULES", help="Do not run these.")
@click.option("--target", multiple=True, metavar="LIST", help="Any of rocm,xpu,npu,hpu,mps,cpu. Default: all.")
@click.option(
    "--only", multiple=True, metavar="LIST", help="Keep the findings of these backends, rules, causes or efforts."
)
@click.option("--min-torch", metavar="X.Y", help="Oldest torch that fixes may need. Default: as declared, else 2.13.")
@click.option(
    "--api", metavar="NAME", help="What fixes write: auto, torch, deepspeed, shim or a table in the settings."
)
@click.option("--formatter", type=click.Choice(FORMATTERS), help="What formats fixed code. Default: the project's own.")
@click.option("--output-format", type=click.Choice(OUTPUT_FORMATS), help="Default: full.")
@click.option("--output-file", "-o", metavar="FILE", help="Write the findings or the patch here.")
@_switch("--statistics", "Count the findings of each rule.")
@click.option("--baseline", metavar="FILE", help="Leave out the findings that this file lists.")
@_switch("--no-baseline", "Include the findings that the baseline lists.")
@click.option("--write-baseline", metavar="FILE", help="Record the present findings in this file.")
@click.option("--changed-since", metavar="REF", help="Only findings on lines changed since the merge base with REF.")
@click.option(
    "--batch-by", type=click.Choice(["rule", "directory", "owner"]), help="With --fix: make a git branch for each."
)
@click.option("--batch-size", type=int, metavar="N", help="The most files in one branch. Default: 25.")
@_switch("--signoff", "With --batch-by: end each commit message with your Signed-off-by line.")
@click.option("--stdin-filename", metavar="PATH", help="The name of the file that is read from standard input.")
@click.option("--explain", metavar="RULE", help="Show a rule's documentation.")
@_switch("--list-rules", "List every rule.")
@_switch("--lsp", "Serve an editor over standard input and output.")
@click.option("--config", metavar="FILE", help="Take the settings from this file.")
@_switch("--isolated", "Ignore settings files.")
@click.option("--exclude", multiple=True, metavar="PATTERNS", help="Leave out these paths, written as in .gitignore.")
@_switch("--no-cache", "Neither read nor write the cache.", "-n")
@click.option("--jobs", "-j", type=int, metavar="N", help="Worker processes. Default: one for each core.")
@_switch("--exit-zero", "Exit with 0 even if there are findings.", "-e")
@_switch("--quiet", "Print findings and errors only.", "-q")
@click.version_option(VERSION, "--version", "-V", message="accel-lint %(version)s")
def accel_lint(paths: tuple[str, ...], **options: Any) -> None:
    """Find what ties a PyTorch project to NVIDIA, and rewrite it to run on other accelerators.

    PATHS are files and folders (default: the current folder), or - for standard input.
    Exit status: 0 if nothing is left to report, 1 if there are findings, 2 if the run failed.
    """
    gc.set_threshold(3_000_000)  # the checker collects sooner, at better moments
    given = {key.replace("_", "-"): value for key, value in options.items() if value is not None and value != ()}
    try:
        status = _run(paths, given)
        sys.stdout.flush()
    except AccelLintError as error:
        click.echo(f"error: {error}", err=True)
        status = 2
    except KeyboardInterrupt:
        status = interrupted()
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or the flush at exit fails again
        status = _PIPE_CLOSED
    except OSError as error:
        click.echo(f"error: {error}", err=True)
        status = 2
    gc.freeze()  # spares the interpreter a last walk through every object as it exits
    sys.exit(status)


def _run(paths: tuple[str, ...], given: dict[str, Any]) -> int:
    if "explain" in given or "list-rules" in given:
        click.echo(_rule_documentation(given.get("explain")), nl=False)
        return 0
    for one, other in _CONFLICTS:
        if one in given and other in given:
            raise AccelLintError(f"--{one} and --{other} cannot be used together")
    if "signoff" in given and "batch-by" not in given:
        raise AccelLintError("--signoff needs --batch-by, which makes the commits")
    if "exclude" in given:
        given["exclude"] = [pattern for patterns in given["exclude"] for pattern in patterns.split(",")]
    flags = {key: given.pop(key, None) for key in _NOT_SETTINGS}
    if flags["write-baseline"] is not None:
        given["no-baseline"] = True
    configure = partial(Configuration, given, flags["config"], bool(flags["isolated"]))
    if flags["lsp"]:
        return _serve(configure)
    command = Command(configure(), paths, given | flags)
    if flags["write-baseline"] is not None:
        return command.write_baseline(flags["write-baseline"])
    if flags["batch-by"]:
        return command.make_batches(flags["batch-by"], bool(flags["diff"]), bool(flags["signoff"]))
    return command.check(bool(flags["diff"]))


def _serve(configure: Callable[[], Configuration]) -> int:
    if find_spec("pygls") is None:
        raise AccelLintError('--lsp needs pygls: in your clone of accel-lint, run `pip install ".[lsp]"`')
    from accel_lint.frontends.lsp.server import serve

    return serve(configure)


def _rule_documentation(name: str | None) -> str:
    from accel_lint.engine.registry import registry
    from accel_lint.frontends.reports import rule_docs

    if name is None:
        return rule_docs.listing()
    rules = registry().by_name
    if name not in rules and name.upper() not in rules:
        raise unknown("rule", name, rules)
    return rule_docs.explain(rules.get(name) or rules[name.upper()])
