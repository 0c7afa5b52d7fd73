"""The HTML report as a browser runs it."""

import os
import shutil

import pytest

from support.browser import open_tab
from support.reports import HOSTILE, save, save_pending

NUMBERS = "summary > :first-child"


@pytest.fixture(scope="module")
def tab(tmp_path_factory):
    chromium = shutil.which("chromium")
    if not chromium or os.name != "posix":
        pytest.skip("needs chromium on PATH, on Linux or macOS")
    with open_tab(chromium, tmp_path_factory.mktemp("profile")) as opened:
        yield opened


@pytest.fixture
def show(repo, tab):
    def opened(run, *arguments):
        repo.run("report", run, *arguments, "--html", "report.html", status=None)
        tab.open(repo.root / "report.html")

    yield opened
    assert tab.seen("Runtime.exceptionThrown") == []


@pytest.fixture
def quiz(repo, show):
    crash = {"error": "Traceback\n  line 3\nKeyError: 'year'"}
    vague = {"score": 0.2, "passed": False, "reason": "Too Vague"}
    rows = [{"query": city, "response": "yes"} for city in ("Oslo", "Lima", "Rome", "Bern")]
    save(repo, "old", {"facts": [1, 1, 0, 1], "tone": [0.9, 1, 0.1, 0.6]})
    save(repo, "new", {"facts": [1, vague, 0, crash], "tone": [0.9, 1, 0.1, 0.6]}, rows=rows)
    show("new", "--baseline", "old")


def test_rows_come_worst_first_and_open_by_keyboard(quiz, tab):
    assert tab.texts(NUMBERS) == ["4", "3", "2", "1"]
    tab.act("summary", "focus")
    tab.type("\r")
    tab.call("Runtime.evaluate", expression="new Promise(setTimeout)", awaitPromise=True)
    assert tab.texts("pre") == ["Traceback\n  line 3\nKeyError: 'year'"]
    assert tab.texts(".detail dd") == ["q4", "Bern", "yes"]
    assert tab.texts(".detail li .aside") == ["baseline: pass 1"]


@pytest.mark.parametrize(
    ("outcome", "rows"),
    [("error", ["4"]), ("fail", ["3", "2"]), ("pass", ["1"]), ("flip", ["4", "2"])],
)
def test_rows_filter_by_outcome(quiz, tab, outcome, rows):
    tab.act(f"input[value={outcome}]", "click")
    assert tab.texts(NUMBERS) == rows


@pytest.mark.parametrize(
    ("words", "rows"),
    [("rome", ["3"]), ("vague too", ["2"]), ("keyerror", ["4"]), ("paris", [])],
)
def test_slash_searches_inputs_reasons_and_errors(quiz, tab, words, rows):
    tab.type(f"/{words}")
    assert tab.texts(NUMBERS) == rows


def test_a_count_on_a_card_leads_to_its_rows_which_sort_by_score(quiz, tab):
    tab.act("a[data-criterion=tone][data-outcome=pass]", "click")
    assert tab.texts(NUMBERS) == ["1", "2", "4"]
    tab.act("select[name=order]", "focus")
    tab.type("l")
    assert tab.texts(NUMBERS) == ["4", "1", "2"]


def test_more_rows_are_added_on_request(repo, show, tab):
    save(repo, "run", [1] * 70)
    show("run")
    assert tab.texts("#showing") == ["Showing 50 of 70"]
    tab.act("#more", "click")
    assert tab.texts(NUMBERS) == [str(number) for number in range(1, 71)]
    assert tab.evaluate("document.getElementById('more').hidden")


def test_the_theme_follows_the_system_and_the_button(repo, show, tab):
    save_pending(repo, "run")
    dark = [{"name": "prefers-color-scheme", "value": "dark"}]
    tab.call("Emulation.setEmulatedMedia", features=dark)
    show("run")
    background = "getComputedStyle(document.body).backgroundColor"
    assert tab.evaluate(background) == "rgb(14, 17, 22)"
    tab.act("#theme", "click")
    assert tab.evaluate(background) == "rgb(246, 247, 249)"


def test_model_output_stays_text_and_nothing_is_requested(repo, show, tab):
    results = {HOSTILE: [{"error": HOSTILE, "reason": HOSTILE}]}
    save(repo, "run", results, ids=[HOSTILE], rows=[{HOSTILE: HOSTILE}], suite=HOSTILE)
    show("run")
    tab.act("summary", "click")
    tab.call("Runtime.evaluate", expression="new Promise(setTimeout)", awaitPromise=True)
    assert tab.texts("pre")[0].startswith("</script><script>document.title='owned'</script><img")
    assert tab.evaluate("document.title").startswith("Failed: </script>")
    assert tab.evaluate("[document.scripts.length, document.images.length]") == [2, 0]
    requests = [each["request"]["url"] for each in tab.seen("Network.requestWillBeSent")]
    assert requests == [(repo.root / "report.html").as_uri()]
    assert tab.seen("Log.entryAdded") == []
