import json

import pytest
from commands import cli, commit, reported
from sarif_pydantic import Sarif
from support import clean

PICK = """
    import torch

    def run(step):
        device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
        step(device)
        if device.type == "cuda":
            torch.cuda.synchronize()
    """
TIMED = """
    import torch

    def timed(step):
        torch.cuda.synchronize()
        step()
        torch.cuda.synchronize()
    """


def findings(*arguments):
    return json.loads(cli("--output-format=json", *arguments).out)


def rows(*arguments):
    """The rows of each finding, with the leading one first."""
    return [[each["location"]["row"] for each in (row, *row["related"])] for row in findings(*arguments)]


def commented(text, row, comment):
    lines = clean(text).split("\n")
    lines[row - 1] += f"  # {comment}"
    return "\n".join(lines)


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        (['return [torch.device(f"cuda:{i}") for i in range(torch.cuda.device_count())]'], [[3, 3]]),
        (['d = torch.device("cuda")', "x.to(d)", 'if d.type == "cuda":', "    torch.cuda.empty_cache()"], [[3, 5]]),
        (["if torch.cuda.is_available():", "    torch.cuda.synchronize()", "    torch.cuda.empty_cache()"], [[4, 5]]),
        (["a = torch.amp.GradScaler()", "b = torch.amp.GradScaler()"], [[3, 4]]),
        (['torch.cuda.nvtx.range_push("f")', "x()", "torch.cuda.nvtx.range_pop()"], [[3, 5]]),
        (['d = os.environ["CUDA_VISIBLE_DEVICES"]', 'os.environ["CUDA_VISIBLE_DEVICES"] = d[0]'], [[3, 4]]),
        (["a = torch.version.cuda[0]", "b = torch.version.cuda.split()"], [[3, 4]]),
        (["for i in range(torch.cuda.device_count()):", "    torch.cuda.mem_get_info(i)"], [[3, 4]]),
        (["if not torch.cuda.is_available():", "    return", "torch.cuda.synchronize()", "x.cuda()"], [[5, 6]]),
        (['x.to("cuda" if torch.cuda.is_available() else "cpu")', "torch.cuda.empty_cache()"], [[3, 4]]),
        (['i = int(os.environ["LOCAL_RANK"])', "x.to(i)", "d.to(i)"], [[4, 5]]),
        (["torch.cuda.synchronize()", "def g():", "    torch.cuda.synchronize()"], [[3, 5]]),
        # Each of these needs a decision of its own.
        (["torch.cuda.synchronize()", "torch.cuda.empty_cache()"], [[3], [4]]),
        (['d = d or torch.device("cuda")', "x.to(d)", 'if d.type == "cuda":', "    x.cpu()"], [[3], [5]]),
    ],
)
def test_places_of_one_cause_are_one_finding(project, body, expected):
    project.write("import os, torch\ndef f(x, d):\n" + "".join(f"    {line}\n" for line in body))
    assert rows() == expected


def test_streams_and_ladders_of_a_class_are_one_finding_each(project):
    project.write("""
        import torch

        class Loader:
            def __init__(self, kind):
                self.side = torch.cuda.Stream()
                if kind == "xpu":
                    torch.xpu.empty_cache()
                else:
                    torch.cuda.empty_cache()

            def fetch(self, kind):
                torch.cuda.current_stream().wait_stream(self.side)
                if kind == "xpu":
                    torch.xpu.synchronize()
                else:
                    torch.cuda.synchronize()

        def elsewhere():
            return torch.cuda.Stream()
        """)
    assert rows() == [[5, 12], [6, 13], [19]]


def test_a_cause_is_the_same_from_the_cache_and_in_one_file(project):
    project.write({"example.py": PICK, "other.py": TIMED})
    assert rows() == rows() == [[4, 6], [4, 6]]
    assert findings("example.py") + findings("other.py") == findings("--no-cache")


def test_a_place_leads_when_its_cause_is_not_selected(project):
    project.write(PICK)
    assert reported("--ignore=cuda-or-cpu") == [("example.py", 6, "ACC104")]


@pytest.mark.parametrize("output_format", ["concise", "github", "gitlab"])
def test_a_message_lists_the_other_places(project, output_format):
    project.write(PICK)
    assert cli(f"--output-format={output_format}").out.count("Same cause at 6:8") == 1


def test_full_text_shows_the_other_places_and_counts_one(project):
    project.write(PICK)
    out = cli().out
    assert '= same cause: example.py:6:8: if device.type == "cuda":' in out
    assert "Found 1 finding." in out


def test_sarif_has_related_locations(project):
    project.write(PICK)
    log = json.loads(cli("--output-format=sarif").out)
    Sarif.model_validate(log)
    (result,) = log["runs"][0]["results"]
    (related,) = result["relatedLocations"]
    assert related["physicalLocation"]["region"]["startLine"] == 6
    assert related["message"]["text"].startswith("ACC104")


@pytest.mark.parametrize(
    ("row", "comment", "left"),
    [
        (4, "accel-lint: ignore[cuda-or-cpu]", []),
        (6, "accel-lint: ignore[cuda-device-check]", [[4]]),
        (1, "accel-lint: ignore-file[cuda-or-cpu]", [[6]]),
    ],
)
def test_what_a_suppression_covers(project, row, comment, left):
    project.write(commented(PICK, row, comment))
    assert rows() == left


def test_a_comment_at_every_place_is_still_in_use(project):
    project.write(commented(commented(TIMED, 4, "accel-lint: ignore[ACC201]"), 6, "accel-lint: ignore[ACC201]"))
    assert rows("--extend-select=ACC002") == []


def test_every_place_is_fixed_unless_the_cause_is_suppressed(project):
    silenced = commented(TIMED, 4, "accel-lint: ignore[ACC201]")
    project.write({"example.py": TIMED, "other.py": silenced})
    (finding,) = findings()
    assert {edit["location"]["row"] for edit in finding["fix"]["edits"]} == {4, 6}
    assert cli("--fix").status == 0
    assert (project.read().count("torch.accelerator.synchronize()"), project.read("other.py")) == (2, silenced)


def test_a_baseline_knows_each_place(project):
    project.write(TIMED)
    cli("--write-baseline=known.json")
    assert rows("--baseline=known.json") == []
    project.write(clean(TIMED) + "    torch.cuda.synchronize(1)\n")
    assert rows("--baseline=known.json") == [[7]]


def test_only_changed_places_of_a_cause_are_new(repository):
    repository.write(TIMED)
    commit()
    repository.write(clean(TIMED) + "    torch.cuda.synchronize(1)\n    torch.cuda.synchronize(2)\n")
    assert rows("--changed-since=HEAD") == [[7, 8]]


def test_the_api_gives_each_place_with_its_cause(project):
    pick, check = project.write(PICK).lint()
    assert pick.cause == check.cause == pick.span.start
