import shutil

import pytest
from commands import cli, unavailable
from playwright.sync_api import sync_playwright

pytestmark = pytest.mark.usefixtures("toy_rules")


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
    page, trouble = browser.new_page(), []
    address = (project.root / "report.html").as_uri()
    page.on("pageerror", lambda error: trouble.append(error))
    page.on("console", lambda message: trouble.append(message.text))
    page.on("request", lambda request: request.url == address or trouble.append(request.url))

    def open_for(files, *arguments):
        project.write(files)
        cli("--output-format=html", "--output-file=report.html", *arguments)
        page.goto(address)
        return page

    yield open_for
    page.close()
    assert trouble == []


def texts(page, selector):
    return [" ".join(text.split()) for text in page.locator(selector).all_inner_texts()]


FILES = {"p/a.py": "x = 1\ny = old_a\nrisky_b\n", "q/b.py": "manual_c\nold_d\n", "q/clean.py": ""}


def test_overview(report):
    cuda = {"q/c.py": "import torch\ntorch.cuda.synchronize()\n"}
    page = report(FILES | cuda, "--target=rocm,mps")
    assert page.inner_text("#totals").startswith("5 findings in 3 of 4 files")
    assert (texts(page, "#backends b"), texts(page, "#backends strong")) == (["AMD ROCm", "Apple MPS"], ["4", "5"])
    assert texts(page, "#legend button") == ["60% safe fix (3)", "20% unsafe fix (1)", "20% needs a person (1)"]
    assert texts(page, "#rules button")[0] == "TOY001 toy-old 2"
    assert texts(page, "#directories button") == ["q/ 3", "p/ 2"]


def test_filters_combine_and_clear(report):
    page = report(FILES)
    page.click("#rules button[value=TOY001]")
    assert texts(page, ".place") == ["p/a.py:2:5", "q/b.py:2:1"]
    page.select_option("[name=directory]", "q/")
    assert texts(page, ".place") == ["q/b.py:2:1"]
    page.click("#clear")
    page.fill("[name=text]", "RISKY")
    assert texts(page, ".place") == ["p/a.py:3:1"]


def test_finding_shows_its_code_and_its_diff(report):
    first = report(FILES).locator("details").first
    assert first.locator("mark").inner_text() == "old_a"
    assert (texts(first, ".removed"), texts(first, ".added")) == (["-y = old_a"], ["+y = new_a"])


def test_source_and_file_names_stay_text(report):
    markup = "</script><!--<script><img src=x onerror=alert(1)>{data}&amp;"
    page = report({"<img src=x>/<b>.py": f"old_a, '{markup}'\n"})
    assert page.locator("img").count() == 0
    assert texts(page, ".place") == ["<img src=x>/<b>.py:1:1"]
    assert markup in page.inner_text(".excerpt")
    assert markup in page.inner_text(".added")


def test_ten_thousand_findings_are_drawn_a_page_at_a_time(report):
    page = report({f"d{n}/a.py": "".join(f"old_{n}_{row}\n" for row in range(200)) for n in range(50)}, "--no-cache")
    assert page.inner_text("#count") == "Showing 100 of 10,000 findings"
    page.click("#more")
    assert page.locator("details").count() == 200
    page.fill("[name=text]", "old_49_199")
    assert texts(page, ".place") == ["d49/a.py:200:1"]


def test_clean_project_and_unreadable_file(report):
    assert texts(report({"a.py": ""}, "--target=cpu"), "#backends button") == ["CPU 0 nothing found"]
    assert "NUL bytes" in report({"a.py": b"\0"}).inner_text("#findings")
