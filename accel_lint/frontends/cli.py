"""The command's entry point. It imports next to nothing, so that Ctrl-C is handled while the rest loads."""

import sys

from accel_lint.core.errors import interrupted


def main(arguments: list[str] | None = None, prog_name: str = "accel-lint") -> None:
    try:
        from accel_lint.frontends.options import accel_lint

        accel_lint(arguments, prog_name=prog_name)
    except KeyboardInterrupt:
        sys.exit(interrupted())
