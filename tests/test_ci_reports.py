import json
import os
import re
from urllib.parse import unquote

import pytest
from commands import HAZARD, cli, refusal
from sarif_pydantic import Sarif

pytestmark = pytest.mark.usefixtures("toy_rules")


def sarif(*arguments):
    log = json.loads(cli("--output-format=sarif", *arguments).out)
    Sarif.model_validate(log)
    assert log["version"] == "2.1.0"
    return log["runs"][0]


def gitlab():
    return json.loads(cli("--output-format=gitlab").out)


def test_sarif_result_has_its_place_and_its_rule_s_help(project, monkeypatch):
    project.write({"my pkg/ü#.py": 'import torch\nf("😀",torch.cuda.synchronize())\n'})
    monkeypatch.chdir("my pkg")
    run = sarif()
    (result,) = run["results"]
    rule = run["tool"]["driver"]["rules"][result["ruleIndex"]]
    assert (result["ruleId"], rule["id"], rule["name"]) == ("ACC201", "ACC201", "cuda-api")
    assert rule["help"]["markdown"].startswith("## ACC201 cuda-api")
    place = result["locations"][0]["physicalLocation"]
    assert place["artifactLocation"] == {"uri": "my%20pkg/%C3%BC%23.py", "uriBaseId": "%SRCROOT%"}
    assert (run["columnKind"], place["region"]["startLine"], place["region"]["startColumn"]) == (
        "unicodeCodePoints",
        2,
        7,
    )


@pytest.mark.parametrize(
    "files", [{"a.py": b"def f(x):\r\n    x.cuda()\r\n\r\nprint(f(1))\r\n"}, {"a.py": "linked_a", "b.py": "linked_a"}]
)
def test_applying_a_sarif_fix_gives_what_fix_writes(project, files):
    project.write(files)
    patched = {}
    for change in sarif()["results"][0]["fixes"][0]["artifactChanges"]:
        name = unquote(change["artifactLocation"]["uri"])
        text = project.read(name)
        starts = [0, *(line_end.end() for line_end in re.finditer("\n", text))]
        for replacement in reversed(change["replacements"]):
            region = replacement["deletedRegion"]
            start, end = (starts[region[f"{side}Line"] - 1] + region[f"{side}Column"] - 1 for side in ("start", "end"))
            text = text[:start] + replacement["insertedContent"]["text"] + text[end:]
        patched[name] = text
    assert cli("--fix").status == 0
    assert patched == {name: project.read(name) for name in files}


def test_sarif_offers_neither_half_a_fix_nor_an_unsafe_one_unasked(project):
    project.write("risky_a\nshimmed_b\nmoved_c\n")
    assert ["fixes" in result for result in sarif()["results"]] == [False, False, False]
    assert ["fixes" in result for result in sarif("--unsafe-fixes")["results"]] == [True, False, False]


def test_sarif_says_when_the_run_failed(project):
    assert sarif()["invocations"][0]["executionSuccessful"]
    project.write("accident_crash\n")
    assert not sarif()["invocations"][0]["executionSuccessful"]


def test_fingerprints_are_distinct_and_survive_moved_lines(project):
    def fingerprints():
        found = [result["partialFingerprints"]["accelLintStatement/v1"] for result in sarif()["results"]]
        assert found == [issue["fingerprint"] for issue in gitlab()]
        return found

    project.write({"a.py": "f(manual_a, 'x')\nf(manual_a, 'x')\n", "b.py": "f(manual_a, 'x')\n"})
    before = fingerprints()
    assert len(set(before)) == 3
    project.write({"a.py": "import os\n\nf(\n    manual_a,\n    'x',\n)\nf(manual_a, \"x\")\n"})
    assert fingerprints() == before


def test_gitlab_issue(project, monkeypatch):
    project.write({"pkg/a.py": "\nx = 1\nmanual_a\n"})
    monkeypatch.chdir("pkg")
    (issue,) = gitlab()
    del issue["fingerprint"]
    assert issue == {
        "check_name": "toy-manual",
        "description": "TOY003: `manual_a` is a toy (affects rocm, xpu, npu, hpu, mps, cpu)",
        "severity": "major",
        "location": {"path": "pkg/a.py", "lines": {"begin": 2, "end": 2}},
    }


def test_github_annotation_keeps_a_file_name_as_text(project):
    project.write({"a,b%\n::warning::c.py": "x = old_a\n"})
    assert cli("--output-format=github", "--target=mps").out == (
        "::error title=accel-lint (TOY001 toy-old),file=a%2Cb%25%0A%3A%3Awarning%3A%3Ac.py,line=1,endLine=1,col=5,"
        "endColumn=10::a,b%25%0A::warning::c.py:1:5: TOY001 `old_a` is a toy (affects mps)%0ARename it\n"
    )


@pytest.mark.parametrize("output_format", ["full", "concise", "json", "sarif", "github", "gitlab", "html"])
def test_output_file_has_what_would_be_printed(project, output_format):
    project.write(HAZARD)
    status, out, err = cli("--output-format", output_format, "--output-file", "out/new/report")
    assert (status, out) == (1, "")
    assert "Found 1 finding." in err
    assert project.read("out/new/report") == cli("--output-format", output_format, "--quiet").out


def test_output_file_takes_the_patch_and_explains_a_failure(project):
    project.write("old_a\n")
    assert cli("--diff", "-o", "fix.patch").out == ""
    assert "+new_a" in project.read("fix.patch")
    assert "cannot write" in refusal("-o", ".")


def test_services_are_given_a_linked_file_s_own_name(project):
    project.write({"real/a.py": "manual_a\n"})
    os.symlink("real", "link")
    (result,) = sarif("link")["results"]
    assert result["locations"][0]["physicalLocation"]["artifactLocation"]["uri"] == "real/a.py"
    assert "file=real/a.py," in cli("--output-format=github", "link").out


def test_a_cause_with_many_places_stays_within_github_s_limits(project):
    project.write("import os\n\ndef f():\n" + "    os.environ['CUDA_VISIBLE_DEVICES'] = '0'\n" * 120)
    (result,) = sarif()["results"]
    links = re.findall(r"\[\d+:\d+\]\((\d+)\)", result["message"]["text"])
    assert list(map(int, links)) == [each["id"] for each in result["relatedLocations"]] == list(range(1, 100))
    assert result["message"]["text"].endswith(" and 20 more")
    assert "104:16 and 19 more" in cli("--output-format=github").out


def test_every_rule_has_what_code_scanning_requires(project):
    for rule in sarif()["tool"]["driver"]["rules"]:
        assert all(0 < len(rule[name]["text"]) <= 1024 for name in ("shortDescription", "fullDescription"))
        assert rule["help"]["text"]
        assert len(rule["properties"]["tags"]) <= 10


@pytest.mark.parametrize("count", [10, 11])
def test_a_notice_counts_what_github_will_not_annotate(project, count):
    project.write("manual_a\n" * count)
    out = cli("--output-format=github").out
    assert out.count("::error ") == count
    assert ("::notice title=accel-lint::GitHub annotates the first 10 of 11 " in out) == (count == 11)


@pytest.mark.parametrize(
    ("limit", "warning"),
    [
        ("_RESULTS_SHOWN", "keeps only 2 of these 3"),
        ("_MOST_RESULTS", "over 2 results"),
        ("_MOST_COMPRESSED_BYTES", "MB"),
    ],
)
def test_a_log_that_is_too_large_for_github_is_whole_and_says_so(project, monkeypatch, limit, warning):
    project.write("manual_a\n" * 3)
    assert cli("--output-format=sarif").err == ""
    monkeypatch.setattr(f"accel_lint.frontends.reports.sarif.{limit}", 2)
    _, out, err = cli("--output-format=sarif")
    assert len(json.loads(out)["runs"][0]["results"]) == 3
    assert warning in err
