"""The words of a project's files rule out searches, and never a file that has the text."""

import pytest

from accel_lint.engine import runner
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
