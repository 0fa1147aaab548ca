"""Write a small project, and run the product on it."""

import os
import re
import subprocess
import sys
from pathlib import Path
from textwrap import dedent
from unittest import mock

import accel_lint
from accel_lint.engine.checker import Checker
from accel_lint.engine.workspace import Workspace
from accel_lint.project.settings import Settings
from accel_lint.python.model import Model

REPOSITORY = Path(__file__).resolve().parent.parent
FIXTURES = REPOSITORY / "tests" / "fixtures"
_EXPECTATION = re.compile(r"(?:#|//) ((?:ACC\d{3} ?)+)$")


def clean(text):
    return dedent(text).lstrip("\n")


class Sandbox:
    def __init__(self, root):
        self.root = root

    def write(self, files):
        """`files` maps relative paths to bytes, or to text that is dedented; plain text becomes example.py."""
        for name, content in (files if isinstance(files, dict) else {"example.py": files}).items():
            path = self.root / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content if isinstance(content, bytes) else clean(content).encode())
        return self

    def read(self, name="example.py"):
        return (self.root / name).read_bytes().decode()

    def lint(self, *paths, **settings):
        return accel_lint.lint_paths([self.root / path for path in paths or ["."]], **settings)

    def found(self, *paths, **settings):
        """The findings as (relative path, row, code)."""
        return self._places(self.lint(*paths, **settings))

    def _places(self, findings):
        return [(Path(each.path).relative_to(self.root).as_posix(), each.location.row, each.code) for each in findings]

    def check(self, files, **settings):
        """Assert that the findings are those in trailing comments such as `# ACC103`, and no others."""
        files = files if isinstance(files, dict) else {"example.py": files}
        expected = [
            (name, row, code)
            for name, text in files.items()
            for row, line in enumerate(clean(text).split("\n"), 1)
            if (match := _EXPECTATION.search(line))
            for code in match[1].split()
        ]
        findings = self.write(files).lint(**settings)
        found = sorted(self._places(findings))
        assert found == sorted(expected), found
        # Neither skipping code nor naming one file alone may change a result.
        assert [each for name in sorted(files) for each in self.lint(name, **settings)] == findings
        with mock.patch.dict(os.environ, ACCEL_LINT_PARSE_ALL="1"):
            assert self.lint(**settings) == findings

    def fix(self, unsafe_fixes=True, **settings):
        """Fix everything, assert that a second run changes nothing, and return the findings that are left."""
        left = accel_lint.fix_paths(self.root, unsafe_fixes=unsafe_fixes, **settings)
        once = self.snapshot()
        accel_lint.fix_paths(self.root, unsafe_fixes=unsafe_fixes, **settings)
        assert self.snapshot() == once
        return left

    def snapshot(self):
        return {path: path.read_bytes() for path in self.root.rglob("*") if path.is_file()}

    def run(self, *arguments, stdin=None, **options):
        """Run the command in a process of its own."""
        command = [sys.executable, "-m", "accel_lint", *arguments]
        options.setdefault("cwd", self.root)
        done = subprocess.run(command, input=stdin, capture_output=True, text=not isinstance(stdin, bytes), **options)
        assert "Traceback" not in str(done.stderr), done.stderr
        return done


def model_of(root, text, name="example.py"):
    """The model of a file, which is written first."""
    path = str(Sandbox(root).write({name: text}).root / name)
    workspace = Workspace()
    return Model(workspace.source(path), Checker(workspace).project_of(path, Settings(folder=str(root))))
