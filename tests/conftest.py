import compileall
import gc
import os
import signal

import pytest
from commands import git
from support import FIXTURES, REPOSITORY, Sandbox

from accel_lint.engine.registry import plugins, registry

pytest.register_assert_rewrite("rewrites")


def pytest_sessionstart(session):
    """Where Python writes no bytecode, as in many containers, each command that a test starts would compile it all."""
    if not hasattr(session.config, "workerinput"):
        for package in ("accel_lint", "rules", "codemods"):
            compileall.compile_dir(REPOSITORY / package, quiet=2)


def pytest_configure():
    """A shell's background job ignores Ctrl-C, and the commands that tests interrupt would inherit that."""
    signal.signal(signal.SIGINT, signal.default_int_handler)


def pytest_collection_finish():
    """The product collects garbage between files, and would scan pytest's own objects each time."""
    gc.freeze()


@pytest.fixture
def project(tmp_path, monkeypatch):
    """An empty project, which is also the working directory."""
    root = tmp_path / "project"
    (root / ".git").mkdir(parents=True)
    monkeypatch.chdir(root)
    return Sandbox(root)


@pytest.fixture
def repository(project, monkeypatch):
    """The project as a git repository on the branch main, untouched by the developer's own git settings."""
    for name in [name for name in os.environ if name.startswith("GIT_")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", os.devnull)
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")
    git("init", "-qb", "main")
    git("config", "user.name", "Test")
    git("config", "user.email", "test@example.com")
    return project


@pytest.fixture
def toy_rules(monkeypatch):
    """Adds the rules of fixtures/toy_plugin, in this process and in those that it starts."""
    monkeypatch.syspath_prepend(FIXTURES / "toy_plugin")
    monkeypatch.setenv("PYTHONPATH", str(FIXTURES / "toy_plugin"), prepend=os.pathsep)
    plugins.cache_clear()
    registry.cache_clear()
    yield
    plugins.cache_clear()
    registry.cache_clear()
