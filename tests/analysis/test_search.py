"""The words of a project's files rule out searches, and never a file that has the text."""

import os
from functools import partial

import pytest

from accel_lint.engine import pool, runner
from accel_lint.engine.workspace import Workspace
from accel_lint.project.search import Search

FILES = {"/a.py": b"x = torch.cuda.Stream()\n", "/b.py": b"# no_cuda_here\n", "/c.py": b"pass\n"}


@pytest.mark.parametrize("is_busy", [False, True])
@pytest.mark.parametrize("text", ["cuda", "ud", ".cuda.S", "_cuda_", "x = ", "(", "absent", "é"])
def test_a_search_finds_the_files_with_a_text(text, is_busy):
    search, having = (
        Search([*FILES], Workspace(FILES), is_busy),
        [each for each in FILES if text.encode() in FILES[each]],
    )
    assert search.containing(text) == having
    assert not any(search.lacks(each, text) for each in having)


@pytest.mark.parametrize("parts", [1, 2, 3, 5])
def test_a_table_that_is_made_in_parts_is_the_same(parts):
    files = FILES | {"/d.py": b"from cuda import *\n"}
    search = Search([*files], Workspace(files), is_busy=True)
    search.list_words(parts, pool.share_out)
    assert [search.having(each) for each in ("cuda", "pass", "*")] == [["/a.py", "/d.py"], ["/c.py"], ["/d.py"]]


def in_parent_only(parent):
    return parent if os.getpid() == parent else os._exit(9)


def test_the_part_of_a_process_that_dies_is_done_again():
    assert pool.share_out([partial(in_parent_only, os.getpid())] * 3) == [os.getpid()] * 3


def test_only_a_listed_file_is_known_to_lack_a_text():
    search = Search([*FILES], Workspace(FILES))
    assert [search.lacks(each, "cuda") for each in ("/c.py", "/other.ipynb")] == [True, False]


def test_a_large_run_finds_and_suppresses_what_a_small_one_does(project, monkeypatch):
    monkeypatch.setattr(runner, "_FILES_WORTH_A_TABLE", 1)
    files = {
        "a.py": "import torch\ndef f(x):\n    torch.cuda.synchronize()  # ACC201\n",
        "b.py": "def g(x):\n    return x.cuda()  # noqa: ACC103\n",
    }
    project.write(files)
    assert [each.code for each in project.lint()] == ["ACC201"]
