"""Find an installed formatter, and pipe a file through it."""

import os
import shutil
import subprocess
import sysconfig

from accel_lint.engine.formatting.tools import Tool, folders_above
from accel_lint.project.roots import Roots

TRUSTED_FOLDERS = "ACCEL_LINT_FORMATTER_PATH"
TIMEOUT_SECONDS = 30.0


class ToolError(Exception):
    """The message goes on from the program's name."""


def _is_within(path: str, folder: str) -> bool:
    return path.startswith(os.path.join(folder, ""))


def _checkout(tool: Tool, path: str) -> str:
    """All that may have come with the checked code."""
    repositories = [folder for folder in folders_above(path) if os.path.exists(os.path.join(folder, ".git"))]
    return os.path.realpath(min([*repositories, tool.folder, Roots().of(path)], key=len))


def _in_folders(program: str, folders: list[str]) -> list[str]:
    # With a folder in its argument, `which` does not look in the working directory, as it would on Windows.
    found = (shutil.which(os.path.join(os.path.abspath(folder), program)) for folder in folders)
    return [each for each in found if each]


def locate(tool: Tool, path: str) -> str:
    """Checking code must not run it, so a program from the checked repository needs the user's word."""
    if asked := _in_folders(tool.program, list(filter(None, os.environ.get(TRUSTED_FOLDERS, "").split(os.pathsep)))):
        return asked[0]
    checkout = _checkout(tool, path)
    own = _in_folders(tool.program, [sysconfig.get_path("scripts")])  # as trusted as the Python that is running
    found = _in_folders(tool.program, list(filter(os.path.isabs, os.get_exec_path()))) + own
    for program in found:
        places = os.path.realpath(program), os.path.join(os.path.realpath(os.path.dirname(program)), "")
        if program in own or not any(_is_within(place, checkout) for place in places):
            return program
    if found:
        folder = os.path.dirname(found[0])
        raise ToolError(f"lies in the checked repository, and is run only with {TRUSTED_FOLDERS}={folder}")
    raise ToolError("is not installed")


class Programs:
    """Keeps the answers, since batches ask about the same files again."""

    def __init__(self) -> None:
        self._answers: dict[tuple[str, tuple[str, ...], bytes], bytes] = {}
        self._hanging: set[str] = set()

    def run(self, tool: Tool, path: str, data: bytes, arguments: tuple[str, ...] = ()) -> bytes:
        """With no `arguments`, do the tool's job on `data`."""
        arguments = arguments or tuple(tool.arguments(path))
        if (key := (tool.program, arguments, data)) not in self._answers:
            self._answers[key] = self._run(tool, path, data, arguments)
        return self._answers[key]

    def _run(self, tool: Tool, path: str, data: bytes, arguments: tuple[str, ...]) -> bytes:
        program, too_slow = locate(tool, path), ToolError(f"gave no answer in {TIMEOUT_SECONDS:g} seconds")
        if program in self._hanging:
            raise too_slow
        # A relative entry would let a Python program import from the folder in which it runs.
        imports = filter(os.path.isabs, os.environ.get("PYTHONPATH", "").split(os.pathsep))
        environment = {"PYTHONIOENCODING": "utf-8", "PYTHONPATH": os.pathsep.join(imports), "NO_COLOR": "1"}
        try:
            done = subprocess.run(
                [program, *arguments],
                input=data,
                capture_output=True,
                cwd=tool.folder,
                env={**os.environ, **environment},
                timeout=TIMEOUT_SECONDS,
            )
        except subprocess.TimeoutExpired:
            self._hanging.add(program)
            raise too_slow from None
        except (OSError, ValueError) as error:
            raise ToolError(f"cannot be run ({error})") from None
        if done.returncode:
            complaint = " ".join(done.stderr.decode(errors="replace").split())[-300:]
            raise ToolError(f"failed ({complaint or f'status {done.returncode}'})")
        return done.stdout or data  # black and isort print nothing for a file that they pass over
