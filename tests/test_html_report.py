"""The porting plan, driven in a browser. The commands that it shows are run by a shell."""

import json
import os
import re
import shutil
import subprocess
import sys

import pytest
from commands import HAZARD, cli, commit, reported, unavailable
from playwright.sync_api import sync_playwright

pytestmark = pytest.mark.usefixtures("toy_rules")

FILES = {
    "p/a.py": "x = 1\ny = old_a\nrisky_b\n",
    "q/b.py": "manual_c\nold_d\nold_a\n",
    "q/deep/er/c.py": HAZARD + "old_a\n",
    "q/clean.py": "",
}
GATED = 'import torch\n\nassert torch.cuda.is_available()\nprint(torch.ones(1, device="cuda"))\n'


@pytest.fixture(scope="module")
def browser():
    chromium = next(filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None)
    if chromium is None:
        unavailable("Chromium is not on the PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def report(project, browser):
    """Opens the report of some files, and checks afterwards that it neither failed nor loaded anything."""
    page, trouble = browser.new_page(permissions=["clipboard-read", "clipboard-write"]), []
    file = project.root.parent / "report.html"
    page.on("pageerror", lambda error: trouble.append(error))
    page.on("console", lambda message: trouble.append(message.text))
    page.on("request", lambda request: request.url.startswith(file.as_uri()) or trouble.append(request.url))

    def open_for(files, *arguments, view="", stdin=None):
        project.write(files)
        cli("--output-format=html", f"--output-file={file}", *arguments, stdin=stdin)
        page.goto("about:blank")
        page.goto(f"{file.as_uri()}#{view}")
        return page

    yield open_for
    page.close()
    assert trouble == []


def texts(page, selector):
    return [" ".join(text.split()) for text in page.locator(selector).all_text_contents()]


def counts(page, selector):
    return [int(text.replace(",", "")) for text in texts(page, selector)]


def run(page, selector):
    """Paste the command that the page shows into a shell."""
    command = page.locator(selector).locator("code").text_content()
    shell = f'accel_lint() {{ "$PYTHON" -m accel_lint "$@"; }}; {command.replace("accel-lint", "accel_lint", 1)}'
    done = subprocess.run(
        ["sh", "-c", shell], capture_output=True, text=True, env=os.environ | {"PYTHON": sys.executable}
    )
    assert done.returncode in (0, 1), done.stderr
    return done.stdout


def changed_lines(patch):
    return sorted(line for line in patch.splitlines() if re.match(r"[-+](?!--|\+\+)", line))


def shown_lines(page):
    return sorted(page.locator(".added, .removed").all_text_contents())


def focused(page):
    return page.evaluate("document.activeElement.dataset.key ?? document.activeElement.id")


def test_the_plan_has_the_causes_largest_first_and_the_three_kinds_of_work(report):
    page = report(FILES)
    assert "accident" in page.inner_text("#question")
    assert counts(page, "#steps strong") == [5, 1, 1]
    assert counts(page, ".cause .number") == [3, 1, 1, 1, 1]
    assert texts(page, ".cause .title")[0] == "old_a is a toyTOY001 · a.py, b.py, c.py"
    page.click(".cause .head")
    assert texts(page, ".finding .place") == ["p/a.py:2:5", "q/b.py:3:1", "q/deep/er/c.py:4:1"]
    assert "question of --port" in report(FILES, "--port").inner_text("#question")


def test_related_places_stand_in_their_finding(report):
    page = report({"a.py": 'import torch\n\n\ndef f(x):\n    return torch.ones(1, device="cuda") + x.cuda()\n'})
    assert page.inner_text("#count") == "1 finding at 2 places in 1 file, from 1 cause"
    page.click(".cause .head")
    page.click(".finding .head")
    assert texts(page, "mark") == ['"cuda"', "cuda"]
    assert page.inner_text("body").count("Same cause at a.py:5:45") == 1
    assert shown_lines(page) == changed_lines(run(page, ".cause .preview"))


@pytest.mark.parametrize(
    ("clicks", "offer", "gone"),
    [
        ([], "#commands .apply >> nth=0", "a2 b2 b3 c3 c4"),
        ([], "#commands .apply >> nth=1", "a2 a3 b2 b3 c3 c4"),
        (["#backends [value=rocm]"], "#commands .apply >> nth=0", "a2 b2 b3 c4"),
        (["#folders [value=q]", "#rules [value=TOY001]"], "#commands .apply", "b2 b3 c4"),
        (["#steps [value=unsafe]"], "#commands .apply", "a3"),
        ([".cause .head"], ".cause .apply", "a2 b3 c4"),
        ([".cause .head", "#folders [value=q]", "#folders [value='q/b.py']"], ".cause .apply", "b3"),
        ([".cause .head", "#rules [value=TOY001]"], "#commands .apply", "a2 b2 b3 c4"),
    ],
)
def test_a_command_fixes_what_is_selected_and_no_more(report, clicks, offer, gone):
    page = report(FILES)
    for selector in clicks:
        page.click(selector)
    before = reported()
    run(page, offer)
    assert [f"{path[-4]}{row}" for path, row, _ in sorted(set(before) - set(reported()))] == gone.split()


def test_a_command_asks_what_the_run_asked(report, project):
    project.write({"pyproject.toml": "[tool.accel-lint]\nunsafe-fixes = true\n", "a.py": "old_known\n"})
    cli("--write-baseline=known.json")
    files = {"a.py": "old_known\nold_new\nrisky_b\nshimmed_c\n", "b.py": "old_b\n", "c.py": "old_c\n"}
    page = report(files, "--baseline=known.json", "--ignore=TOY005", "--exclude=b.py", "a.py", "b.py")
    assert changed_lines(run(page, "#commands .preview >> nth=0")) == ["+new_new", "-old_new"]
    assert project.read("a.py") == files["a.py"]


def test_a_command_for_a_backend_makes_no_fix_that_the_page_lacks(report):
    """`--target cpu` would remove the gate, which this run never proposed."""
    page = report({"a.py": GATED, "b.py": "old_a\n"}, "--port", view="backend=cpu")
    assert changed_lines(run(page, "#commands .preview")) == ["+new_a", "-old_a"]


def test_a_gate_that_is_opened_alone_comes_with_a_warning(report):
    assert "Make the other fixes too" in report({"a.py": GATED}, "--port", view="rule=ACC701").inner_text("#commands")
    assert report({}, "--port").locator("#commands .notice").count() == 0


@pytest.mark.parametrize("folder", ["it's $HOME; `a` *", "-r", "#ü %41&x=+"])
def test_an_odd_folder_is_quoted_copied_and_linked(report, project, folder):
    page = report({f"{folder}/a.py": "old_a\n", "other/b.py": "old_b\n"})
    page.locator("#folders .entry", has_text=folder).click()
    page.reload()
    page.click("#commands .apply button")
    page.wait_for_selector("text=Copied")
    assert page.evaluate("navigator.clipboard.readText()") == page.text_content("#commands .apply code")
    run(page, "#commands .apply")
    assert (project.read(f"{folder}/a.py"), project.read("other/b.py")) == ("new_a\n", "old_b\n")


def test_a_folder_is_written_from_where_the_run_was_made_and_within_its_paths(report, project, monkeypatch):
    project.write(FILES)
    monkeypatch.chdir(project.root / "p")
    page = report({}, "../q/deep/", ".", view="path=q")
    assert texts(page, "#commands code")[:2] == ["p/", "accel-lint --diff ../q/deep/"]
    page = report({}, "../q/", view="path=q/deep")
    assert texts(page, "#commands .apply code") == ["accel-lint --fix ../q/deep"]


def test_no_command_is_offered_for_what_none_can_select(report):
    assert report(FILES, view="search=old_d").locator(".command").count() == 0
    assert report(FILES, view="effort=manual").locator(".command").count() == 0
    page = report({}, "-", stdin="old_a\n")
    assert (counts(page, "#steps strong"), page.locator(".command").count()) == ([1, 0, 0], 0)


@pytest.mark.parametrize(
    ("files", "arguments", "headings"),
    [
        ({"a.py": "linked_a\n", "b.py": "x = 1  # linked_a\n" * 150}, [], ["a.py", "b.py"]),
        ({"a.py": "shimmed_a\n"}, [], ["a.py", "shim.py (new file)"]),
        ({"a.py": "moved_a\n"}, [], ["a.py", "a.py is renamed to elsewhere.py"]),
        (
            {"a.py": "import os\nfrom torch.cuda import synchronize\n" + "\nos.sync()" * 9 + "\nsynchronize()\n"},
            [],
            ["a.py"],
        ),
        ({"a.py": "old_a\n", "requirements.txt": "numpy\ntorch>=2.1\n"}, ["--port"], ["a.py", "requirements.txt"]),
    ],
)
def test_a_finding_shows_all_that_its_fix_changes(report, files, arguments, headings):
    page = report(files, *arguments, view="order=file")
    page.click(".finding .head")
    assert texts(page, ".diff .file")[: len(headings)] == headings
    assert shown_lines(page) == changed_lines(run(page, "#commands .preview"))


def test_a_notebook_has_its_diff_by_cell(report):
    cells = [{"cell_type": "code", "metadata": {}, "source": code} for code in ("x = 1", "%time x\nold_a", "y = 2")]
    page = report({"a.ipynb": json.dumps({"cells": cells, "metadata": {}, "nbformat": 4})}, view="order=file")
    page.click(".finding .head")
    assert texts(page, ".diff > div > div") == ["a.ipynb", "cell 2, line 1", "%time x", "-old_a", "+new_a"]


def test_a_rule_says_what_explain_says(report):
    page = report({"a.py": HAZARD})
    page.click(".cause .head")
    page.click("text=What to write instead")
    explained = re.sub(r"```\w*|^#|`", "", cli("--explain=ACC201").out)
    assert sorted(page.inner_text(".rule").replace("·", "").split()) == sorted(
        f"{explained} What to write instead".split()
    )


@pytest.mark.parametrize(
    ("view", "total"),
    [("", 7), ("backend=rocm", 6), ("path=q", 5), ("rule=TOY001&path=q", 3), ("effort=safe&search=OLD_A", 3)],
)
def test_every_count_follows_the_filters(report, view, total):
    page = report(FILES, view=view)
    steps = "#steps [aria-pressed=true] strong" if "effort" in view else "#steps strong"
    for selector in (
        "#backends [aria-pressed=true] strong",
        steps,
        "#rules .number",
        "#folders .number",
        ".cause .number",
    ):
        assert sum(counts(page, selector)) == total, selector
    page.click("text=By file")
    assert page.locator(".finding").count() == total


def test_folders_open_down_to_their_files(report):
    page = report(FILES | {"qq/d.py": "old_e\n"})
    assert texts(page, "#folders .label") == ["q/", "p/", "qq/"]
    page.click("#folders [value=q]")
    assert texts(page, "#folders .entry") == ["b.py3", "deep/2"]
    page.click("#folders [value='q/deep']")
    assert texts(page, "#folders .label") == ["er/c.py"]
    page.click("#folders .trail >> text=project")
    assert sum(counts(page, "#folders .number")) == 8


def test_a_view_is_a_link(report):
    page = report(FILES)
    for selector in ("#backends [value=mps]", "#folders [value=q]", ".cause .head", ".finding .head >> nth=1"):
        page.click(selector)
    page.locator("#search").press_sequentially("old")
    whole, link = page.inner_text("main"), page.url
    page.go_back()
    assert (page.input_value("#search"), texts(page, "mark")) == ("", ["old_a"])
    page.go_back()
    assert texts(page, "mark") == []
    page.goto("about:blank")
    page.goto(link)
    assert (page.inner_text("main"), page.input_value("#search")) == (whole, "old")
    assert focused(page) == "finding q/deep/er/c.py:4:1:TOY001"
    page.reload()
    assert page.inner_text("main") == whole


@pytest.mark.parametrize("view", ["backend=constructor&effort=x&causes=-4&findings=x&cause=gone&finding=gone", "%&&=="])
def test_a_link_that_makes_no_sense_shows_everything(report, view):
    assert sum(counts(report(FILES, view=view), ".cause .number")) == 7


def test_a_backend_that_was_not_checked_has_no_count(report):
    page = report({"a.py": HAZARD}, "--target=rocm,xpu", view="backend=mps")
    assert texts(page, "#backends .zero") == ["none found", *["not checked"] * 4]
    assert "Apple MPS was not checked" in page.inner_text("#plan")
    page = report({"a.py": "", "p/b.py": "", "p/accel-lint.toml": 'target = ["xpu"]'})
    assert texts(page, "#backends .zero")[1:3] == ["partly checked", "none found"]


@pytest.mark.parametrize(
    ("argument", "notice"),
    [
        ("--baseline=known.json", "A baseline hides 1 finding"),
        ("--ignore=TOY001", "off for some or all files: TOY001."),
        ("--select=TOY002", "off for some or all files: ACC001"),
        ("--changed-since=HEAD", "Only lines that changed"),
        ("--only=manual", "--only manual"),
        ("--exclude=a.py", "--exclude a.py"),
    ],
)
def test_hidden_findings_do_not_look_like_none(report, repository, argument, notice):
    repository.write({"a.py": "old_a\n"})
    cli("--write-baseline=known.json")
    commit()
    page = report({"b.py": ""}, argument)
    assert notice in page.inner_text("#notices")
    assert set(texts(page, "#backends .zero")) == {"none shown"}


def test_only_a_whole_check_says_that_nothing_was_found(report):
    page = report({"a.py": ""}, "--port", "--target=xpu")
    assert page.inner_text("#commands") == "Nothing known stands between these files and Intel XPU."
    assert texts(page, "#notices li") == []
    gate = {"a.py": "import torch\n\nassert torch.cuda.is_available()\n"}
    assert "deliberate CUDA-only code is left" in report(gate).inner_text("#commands")
    assert "only with --target cpu" in report(gate, "--port", view="backend=cpu").inner_text("#commands")
    assert report({"a.py": "old_a\n"}, view="search=absent").inner_text("#count") == "none in this view"
    assert "crashed" in report({"a.py": "accident_crash\n"}).inner_text("#notices")
    assert counts(report({"a.py": b"\0"}), "#backends strong") == [1] * 7


def test_the_keyboard_keeps_its_place(report):
    page = report(FILES, view="backend=xpu")
    page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    assert (focused(page), page.url.partition("#")[2]) == ("list", "backend=xpu")
    for key in ("backend mps", "effort safe", "rule TOY001", "path q", "order file", "finding q/b.py:2:1:TOY001"):
        page.press(f"[data-key='{key}']", "Enter")
        assert focused(page) == key
    page.press("[data-key='lift rule']", "Enter")
    assert focused(page) == "lift path"
    page.press("[data-key=clear]", "Enter")
    assert focused(page) == "plan-title"


def test_a_row_stays_under_the_pointer_when_one_above_it_closes(report):
    page = report({"a.py": "".join(f"old_{row}\n" for row in range(40))})
    page.click(".cause .head")
    row = page.locator(".cause > .head").nth(20)
    row.scroll_into_view_if_needed()
    top = row.bounding_box()["y"]
    row.click()
    assert row.bounding_box()["y"] == pytest.approx(top, abs=1)


def test_source_and_file_names_stay_text_and_fit_a_narrow_window(report):
    markup = "</script><!--<script><img src=x onerror=alert(1)>{data}&amp;"
    name = f"<img src=x>/{'long' * 30}/<b>.py"
    page = report({name: f"old_a, '{markup}'\n"}, view="search=<img")
    page.set_viewport_size({"width": 340, "height": 700})
    page.click(".cause .head")
    page.click(".finding .head")
    assert page.locator("img").count() == 0
    assert texts(page, ".place") == [f"{name}:1:1"]
    assert markup in page.inner_text(".excerpt")
    assert markup in page.inner_text(".added")
    assert page.evaluate("document.documentElement.scrollWidth") == 340


def test_twenty_thousand_findings_are_drawn_a_page_at_a_time(report):
    files = {f"d{n}/a.py": "".join(f"old_{row}\n" for row in range(200)) for n in range(100)}
    page = report(files, "--no-cache", view="order=file&finding=d99/a.py:200:1:TOY001")
    assert page.inner_text("#count") == "20,000 findings in 100 files, from 200 causes"
    assert (page.inner_text("#rows .pager span"), texts(page, "mark")) == ("19,951 to 20,000 of 20,000", ["old_199"])
    page.click("#rows >> text=Previous >> nth=1")
    assert page.inner_text("#rows .pager span") == "19,901 to 19,950 of 20,000"
    assert 0 <= page.locator(".finding").first.bounding_box()["y"] < page.viewport_size["height"]
    page.click("text=By cause")
    page.click(".cause .head")
    assert page.locator("*").count() < 2000
