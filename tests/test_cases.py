"""Small projects, each modelled on a public bug report (fixtures/cases/index.tsv). The labels are model-labelled.

`expect: a|b` asks for rule a or b on the next line, `maybe` allows any finding there, and other lines are silent.
"""

import re

import pytest
from support import FIXTURES

LABEL = re.compile(r"\s*(?:#|//) (?:expect: (\S+)|maybe)\s*$")
CASES = sorted(path for path in (FIXTURES / "cases").iterdir() if path.is_dir())


def unlabelled(case):
    files, labels = {}, {}
    for path in filter(lambda each: each.is_file(), case.rglob("*")):
        name, lines = path.relative_to(case).as_posix(), path.read_text().split("\n")
        for index, line in enumerate(lines):
            if match := LABEL.match(line):
                labels[name, index + 2] = set(match[1].split("|")) if match[1] else set()
                lines[index] = ""
        files[name] = "\n".join(lines).encode()
    return files, labels


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
def test_case(project, case, monkeypatch):
    files, labels = unlabelled(case)
    findings = project.write(files).lint()
    found = {(each.path.removeprefix(f"{project.root}/"), each.location.row, each.name) for each in findings}
    assert [each for each in found if each[:2] not in labels] == []
    assert [place for place, names in labels.items() if names and not {(*place, name) for name in names} & found] == []
    monkeypatch.setenv("ACCEL_LINT_PARSE_ALL", "1")
    assert project.lint() == findings
