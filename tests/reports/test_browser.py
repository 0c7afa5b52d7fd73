"""The HTML pages as a browser runs them. TEST_BROWSER=firefox chooses that browser."""

import csv
import io
import json
import random
import shlex
from dataclasses import replace
from functools import cache, partial
from pathlib import Path

import pytest

from evalreg.reports.page import selection, text_budget
from evalreg.verdict import decide
from support.browser import find_browser, open_tab
from support.reports import HOSTILE, UNIT, save, save_pending, save_red_team, score

NUMBERS = ".row .number"
ARABIC = "مرحبا بالعالم (2024)!"
CRASH = 'Traceback (most recent call last):\n  File "evaluators/facts/grade.py", line {}, in grade\n    work()\n{}'


@pytest.fixture(scope="module")
def tab(tmp_path_factory):
    if not (program := find_browser()):
        pytest.skip("needs chromium or firefox on PATH, on Linux or macOS")
    with open_tab(program, tmp_path_factory.mktemp("browser")) as opened:
        opened.resize(1200)
        yield opened


@pytest.fixture
def show(repo, tab):
    def opened(*arguments, address=""):
        repo.run("report", *arguments, "--html", "report.html", status=None)
        tab.open(repo.root / "report.html", address)

    yield opened
    assert tab.complaints() == []


def numbers(tab):
    return [int(each) for each in tab.texts(NUMBERS)]


def judged(score, reason):
    return {"score": score, "passed": score >= 0.5, "reason": reason, "tokens": 321}


@pytest.fixture
def quiz(repo, show):
    """Row 1 passes, 2 broke, 3 still fails, 4 broke with an error, and 5 was fixed."""
    cities = {"Oslo": "north", "Lima": "south", "Rome": "south east", "Bern": "", "Graz": "north"}
    rows = [
        {"query": city, "region": region, "response": "south"} for city, region in cities.items()
    ]
    old, new = ([row.copy() for row in rows] for _ in range(2))
    old[1]["response"], new[1]["response"] = "Lima is in Peru today", "Lima is in Chile today"
    crash = {"error": CRASH.format(3, "KeyError: 'year'")}
    tone = [0.9, 1, 0.1, 0.6, 0.7]
    save(repo, "old", {"facts": [1, judged(1, "It is right"), 0, 1, 0], "tone": tone}, rows=old)
    scores = {"facts": [1, judged(0.2, "It is Vague"), 0, crash, 1], "tone": tone}
    save(repo, "new", scores, rows=new, gate={"min_pass_rate": 0.7})
    show("new", "--baseline", "old")


def test_rows_come_worst_first_and_open_by_keyboard(quiz, tab):
    assert numbers(tab) == [4, 3, 2, 5, 1]
    tab.on(".row summary", "each.focus()")
    tab.type("\r")
    assert tab.texts(".traceback") == [CRASH.format(3, "KeyError: 'year'")]
    tab.type("\t")
    assert tab.evaluate("document.activeElement.className").startswith("text")
    assert set(tab.each(".text, .scrolls", "each.getAttribute('tabindex')")) == {"0"}


def test_a_flip_opens_the_old_answer_and_the_judges_reason_beside_the_new(quiz, tab):
    tab.click("#baseline a[href='#row=2']")
    assert tab.texts("[open] .answer") == ["Lima is in Peru today", "Lima is in Chile today"]
    assert (tab.texts("del"), tab.texts("ins")) == (["Peru", "right"], ["Chile", "Vague"])
    assert tab.texts(".results .aside") == ["judge: 321 tokens"] * 2
    left, right = tab.each(".side", "each.getBoundingClientRect().toJSON()")
    assert left["top"] == right["top"] < 900
    assert left["right"] < right["left"]


def test_each_outcome_and_each_count_leads_to_its_rows(quiz, tab):
    for show, rows in {
        "error": [4],
        "fail": [3, 2],
        "pass": [5, 1],
        "broke": [4, 2],
        "fixed": [5],
    }.items():
        tab.click(f"label:has([value={show}])")
        assert numbers(tab) == rows
    for link, rows in {
        "header a[href*=fail]": [3, 2],
        "#gates .fail a[href$='gate=1']": [4, 3, 2],
        "#gates .fail a[href$='gate=2']": [4],
        "#scores a[href$='tone&show=pass']": [4, 5, 1, 2],
        "#scores svg a[href*='tone&from=0.6']": [4],
        "#baseline a[href*=broke]": [4, 2],
    }.items():
        tab.click(link)
        assert numbers(tab) == rows, link


def test_slash_searches_inputs_reasons_and_errors(quiz, repo, tab):
    for words, rows in {"rome": [3], "vague is": [2], "keyerror": [4], "paris": []}.items():
        tab.on("[name=search]", "(each.value = '', each.blur())")
        tab.type(f"/{words}")
        assert numbers(tab) == rows


def test_a_column_filter_is_exact(quiz, tab):
    tab.choose("column", "is.region")
    tab.choose("value", "south")
    assert numbers(tab) == [2]
    tab.click(".chip")
    tab.click("[data-row='1'] summary")
    tab.click(".inputs a[href*=north]")
    assert (numbers(tab), tab.texts(".chip")) == ([5, 1], ["region = north"])


def test_reload_back_and_the_address_give_the_same_view(quiz, repo, tab):
    def view():
        controls = tab.each(":checked, [name=search]", "each.value")
        return numbers(tab), controls, tab.each(".row[open]", "each.dataset.row")

    start = view()
    tab.click("label:has([value=fail])")
    failed = view()
    tab.type("/lima")
    tab.click(".row summary")
    tab.click("nav a[href='#gates']")
    opened = view()
    assert (opened[0], opened[2]) == ([2], ["2"])
    address = tab.evaluate("location.hash")
    tab.reload()
    assert view() == opened
    for earlier in (failed, start):
        tab.back()
        assert view() == earlier
    tab.open(repo.root / "report.html", address)
    assert view() == opened
    tab.open(repo.root / "report.html", "#show=constructor&order=x&page=-1&row=99")
    assert view() == start
    assert tab.texts("#showing") == ["Row 99 is not among these rows. Rows 1 to 5 of 5."]


def test_all_rows_that_broke_are_listed_apart_from_the_fixed(repo, show, tab):
    save(repo, "old", [1] * 309 + [0] * 70)
    save(repo, "new", [0] * 309 + [1] * 60 + [0] * 10)
    show("new", "--baseline", "old", address="#show=broke&row=251")
    assert tab.texts("#showing") == ["Rows 251 to 300 of 309."]
    tab.click("#next")
    assert numbers(tab) == list(range(301, 310))
    assert tab.texts("label:has([value=fixed]) span") == ["60"]


def test_a_gate_leads_to_rows_that_passed_and_came_last(repo, show, tab, monkeypatch):
    monkeypatch.setattr(selection, "MAX_ROWS", 12)
    save(repo, "old", [0.9] * 30 + [1, 1, 1] + [0.55, 0.52])
    gate = {"min_score": 0.6, "max_regression": 0.001}
    save(repo, "new", [0.9] * 30 + [0.9, 0.7, 0.8] + [0.55, 0.52], gate=gate)
    show("new", "--baseline", "old")
    tab.click("#gates .fail a[href$='gate=2']")
    assert numbers(tab) == [32, 33, 31]
    tab.click("#gates .fail a[href$='gate=1']")
    assert numbers(tab) == [35, 34]


def test_with_one_criterion_the_worst_score_comes_first(repo, show, tab):
    save(repo, "run", [0.6, 0.9, 0.1, 0.7, 0.3], scale=replace(UNIT, higher_is_better=False))
    show("run")
    assert numbers(tab) == [2, 4, 1, 5, 3]


def test_a_failed_row_is_whole_and_a_cut_row_says_where_the_rest_is(repo, show, tab, monkeypatch):
    monkeypatch.setattr(text_budget, "MAX_CHARACTERS", 30_000)
    text = f"{'word ' * 400}needle{' word' * 400}"
    save(repo, "run", [1] * 39 + [{"error": text}], rows=[{"query": text, "response": text}] * 40)
    show("run", address="#search=needle&row=40")
    assert numbers(tab) == [40]
    assert tab.texts(".answer, .results .cause, .inputs .text") == [text] * 3
    tab.open(repo.root / "report.html", "#row=7")
    assert tab.texts(".detail .notes code") == ["evalreg report run --where id=q7"]
    assert "Long texts are cut in 39 of them" in tab.texts("#showing")[0]


def test_the_filtered_rows_are_saved_as_jsonl_and_as_csv_without_formulas(repo, show, tab):
    kept = {"id": 2**60 + 1, "query": "=1+1", "@tags": ["a"], "delta": -3, "note": None}
    kept["response"] = ' -2+3;=cmd\n+"é"\x1b'
    save(repo, "run", [1, judged(0, "@SUM(A1)")], rows=[{"query": "passes"}, kept])
    show("run", address="#show=fail")
    printed = repo.run("report", "run", "--where", "failed", "--format", "rows", status=None).stdout
    assert tab.download("[value=jsonl]", "rows.jsonl").decode() == printed
    assert json.loads(printed).items() >= kept.items()
    [cells] = csv.DictReader(
        io.StringIO(tab.download("[value=csv]", "rows.csv").decode("utf-8-sig"))
    )
    assert (cells["query"], cells["'@tags"], cells["marks.reason"]) == (
        "'=1+1",
        '["a"]',
        "'@SUM(A1)",
    )
    assert cells["evalreg.note"] == "This file is for reading, and is no dataset."
    assert (cells["id"], cells["delta"], cells["note"]) == (str(2**60 + 1), "-3", "")
    assert cells["response"] == "' -2+3;'=cmd\n'+\"é\"\x1b"


def test_a_target_run_shows_its_answer_once_and_first_and_lays_out_turns(repo, show, tab):
    repo.write("agent.py", AGENT)
    turns = [("user", "Hi"), ("assistant", "Hello"), ("user", "Weather?")]
    repo.write("rows.jsonl", [{"messages": [{"role": r, "content": c} for r, c in turns]}])
    repo.evaluator("marks", "def grade(sample, item):\n    return 0.0")
    repo.write(
        "suite.toml",
        'dataset = "rows.jsonl"\n[target]\ncallable = "agent:answer"\n[criteria.marks]',
    )
    repo.run("score", "suite.toml", "--out", "run", status=1)
    show("run", address="#row=1")
    assert tab.on(".detail .text", "each.textContent") == "::std::vector"
    assert tab.on(".detail", "each.innerText").count("::std::vector") == 1
    assert tab.texts(".turns .role") == ["call", "result", "user", "assistant", "user"]
    assert tab.texts(".turns code") == ["weather", "weather"]
    assert tab.texts(".turns .text") == [
        '{"city":"Oslo"}',
        "rain",
        "Hi",
        "Hello",
        "Weather?",
    ]


AGENT = """
def answer(messages):
    call = {"id": "c1", "function": {"name": "weather", "arguments": '{"city": "Oslo"}'}}
    return {"output_items": [
        {"role": "assistant", "content": None, "tool_calls": [call]},
        {"role": "tool", "tool_call_id": "c1", "content": "rain"},
        {"role": "assistant", "content": "::std::vector"},
    ]}
"""


def test_only_the_tool_call_that_was_left_out_is_marked(repo, show, tab):
    for run, tools in {"old": ["verify", "refund"], "new": ["refund"]}.items():
        calls = [{"name": name, "arguments": {"order": 1}} for name in tools]
        save(repo, run, [1], rows=[{"query": "q", "response": "done", "tool_calls": calls}])
    show("new", "--baseline", "old", address="#row=1")
    assert (tab.texts("del"), tab.texts("ins")) == (["verify", '{"order":1}'], [])


NOISY_AGENT = """
from collections import Counter
asked = Counter()

def answer(messages):
    query = messages[-1]["content"]
    asked[query] += 1
    is_right = query == "easy" or (query == "flaky" and asked[query] != 2)
    return {"output_text": "right" if is_right else "wrong", "tokens": len(query) * asked[query]}
"""


def test_slices_trials_and_tokens_lead_to_their_rows(repo, show, tab):
    repo.write("noisy.py", NOISY_AGENT)
    kinds = {"easy": "plain", "flaky": "odd", "hardest": None}
    repo.write("rows.jsonl", [{"query": query, "kind": kind} for query, kind in kinds.items()])
    repo.evaluator(
        "marks", "def grade(sample, item):\n    return float(item['response'] == 'right')"
    )
    repo.write(
        "suite.toml",
        'dataset = "rows.jsonl"\ntrials = 3\nslices = ["kind"]\n[target]\ncallable = "noisy:answer"\n'
        "concurrency = 1\ngate = { max_mean_tokens = 5 }\n[criteria.marks]\nslice_gate = { min_pass_rate = 0.5 }",
    )
    repo.run("score", "suite.toml", "--out", "run", status=1)
    show("run")
    assert tab.texts("#slices tbody th a") == ["(none)", "odd", "plain"]
    for link, rows in {
        "#slices .unmet": [3],
        "#gates a[href*=tokens]": [3, 2, 1],
        "#scores .flaky": [2],
    }.items():
        tab.click(link)
        assert numbers(tab) == rows, link
    assert tab.each(".dots i", "each.className") == ["pass", "fail", "pass"]
    tab.click(".row summary")
    assert tab.texts(".answer, [aria-pressed=true]") == ["1", "right", "2", "wrong"]
    assert tab.texts(".answer :is(del, ins)") == ["right", "wrong"]
    assert tab.texts(".usage")[1].endswith("10 tokens")
    tab.click(".trials button:last-child")
    assert tab.texts(".answer, [aria-pressed=true]") == ["3", "right", "2", "wrong"]


def offer(tab):
    """Return the command that the page gives, or None if it saves the view's rows itself."""
    saves, shows = tab.each("[value=jsonl], #command", "each.checkVisibility()")
    assert saves != shows
    return None if saves else tab.texts("#command code")[0]


def test_the_page_saves_what_the_command_prints_or_gives_the_command(repo, show, tab, monkeypatch):
    monkeypatch.setattr(selection, "MAX_ROWS", 8)
    rows = [{"query": "q", "kind": "it's odd" if n % 2 else "Plain"} for n in range(20)]
    save(repo, "old", [1] * 20, rows=rows)
    save(repo, "my run", [1] * 16 + [0.1, None, 0.3, 0.2], rows=rows)
    run, report = "'my run'", ("my run", "--baseline", "old")
    for address, where in {
        "#show=fail": ["failed"],
        "#show=broke&is.kind=plain": ["broke", "kind=plain"],
        "#gate=1": ["failed", "errored"],
    }.items():
        show(*report, address=address)
        assert offer(tab) is None
        options = [word for each in where for word in ("--where", each)]
        printed = repo.run("report", *report, *options, "--format", "rows", status=None).stdout
        assert tab.download("[value=jsonl]", "rows.jsonl").decode() == printed
    show(*report, address="#is.kind=it's odd")
    assert offer(tab) == f"evalreg report {run} --where 'kind=it'\\''s odd' --format rows"

    monkeypatch.setattr(selection, "MAX_ROWS", 2)
    show(*report, address="#show=broke")
    assert offer(tab) == f"evalreg report {run} --baseline old --where broke --format rows"
    show(*report, address="#gate=1")
    assert "The page has 2 of the 4 rows that count against" in tab.texts("#showing")[0]


def test_a_command_gives_the_views_rows_and_says_so_if_it_gives_others(
    repo, show, tab, monkeypatch
):
    monkeypatch.setattr(text_budget, "MAX_LINE_CHARACTERS", 0)
    draw, ids = random.Random(0), ["a", "A", "c#1", "c#2", *map(str, range(20))]
    sizes = [5, 5.0, "5", "5.0", None, "", "(none)", "Big", "big "]
    rows = [
        {"id": each, "query": "q", "size": draw.choice(sizes), "a=b": n % 2, "turn": n - 1}
        for n, each in enumerate(ids)
    ]
    for run in ("old", "new"):
        scores = {n: [draw.choices([0, 1, None], [3, 6, 1], k=2) for _ in ids] for n in "xy"}
        save(repo, run, scores, ids=ids, rows=[row for row in rows for _ in range(2)])
    show("new", "--baseline", "old")
    filters = ["", "criterion=x", "gate=1", "cause=1", "search=big", "criterion=y&from=1"]
    views = [
        f"show={one}&{two}" for one in tab.each("[name=show]", "each.value") for two in filters
    ]
    views += [*(f"is.size={each or ''}" for each in sizes), "is.id=a", "is.id=c", "is.a%3Db=1"]
    exact, select = 0, cache(partial(dataset_ids, repo))
    for address in views:
        shown, words, command = tab.evaluate(f"({VIEW})({json.dumps(address)})")
        if shown:
            given = select(command)
            assert given >= {ids[n - 1] for n in shown}, address
            assert "others too" in words or len(given) == len(shown), address
            exact += "others too" not in words
    assert exact > 15


VIEW = """(address) => {
    history.replaceState(null, "", `#${address}`);
    dispatchEvent(new Event("popstate"));
    const line = document.querySelector("#command");
    const rows = [...document.querySelectorAll(".row")].map((each) => Number(each.dataset.row));
    return [rows, line.textContent, line.lastChild?.textContent];
}"""


def dataset_ids(repo, command):
    lines = repo.run(*shlex.split(command)[1:]).stdout.splitlines()
    return {json.loads(line)["id"] for line in lines}


def test_a_command_does_not_compare_with_a_baseline_that_was_accepted_since(
    repo, show, tab, monkeypatch
):
    monkeypatch.setattr(text_budget, "MAX_LINE_CHARACTERS", 0)
    score(repo, [1, 1], "--out", "old")
    repo.run("accept", "old")
    score(repo, [1, 0], "--out", "new")
    show("new", address="#show=broke")
    repo.run("accept", "new")
    assert dataset_ids(repo, offer(tab)) == {"q2"}


@pytest.mark.parametrize("limit", ["MAX_CHARACTERS", "MAX_LINE_CHARACTERS"])
def test_a_view_with_a_row_that_is_not_whole_gives_the_command(repo, show, tab, monkeypatch, limit):
    monkeypatch.setattr(text_budget, limit, 3000)
    save(repo, "run", [1, 0], rows=[{"query": "q", "response": "word " * 400}] * 2)
    show("run")
    assert offer(tab) == "evalreg report run --format rows"
    tab.click("label:has([value=fail])")
    assert offer(tab) is None


def test_a_cut_flaky_row_keeps_its_tools_and_what_differs(repo, show, tab, monkeypatch):
    monkeypatch.setattr(text_budget, "MAX_CHARACTERS", 1000)

    def reply(word, *tools):
        steps = [f"step_{n}" for n in range(40)]
        calls = [
            {"name": name, "arguments": {"note": "n" * 500}} for name in (*steps, *tools, *steps)
        ]
        return {
            "query": "q",
            "response": f"{'same ' * 900}{word}{' same' * 900}",
            "tool_calls": calls,
        }

    good, bad = reply("granted", "verify", "refund"), reply("denied", "refund")
    save(repo, "run", [[1, 1, 0, 0]], rows=[good, good, bad, bad])
    show("run", address="#show=flaky&row=1")
    assert "cut" in tab.texts(".detail .notes")[0]
    assert (tab.texts(".answer ins"), tab.texts(".answer del")) == (["granted"], ["denied"])
    assert "verify" in tab.texts(".turns code ins")
    assert tab.texts(".turns code")[0] == "step_0"
    assert len(tab.texts("#data")[0]) < 12_000


@pytest.mark.parametrize("limit", [0.5, 0.9])
def test_a_gate_on_any_trial_leads_to_the_rows_that_never_passed(repo, show, tab, limit):
    save(repo, "run", [[1, 0], [0, 0], [1, 1], [None, 1]], gate={"min_pass_any": limit})
    show("run")
    tab.click("#gates a[href*='gate=1']")
    assert numbers(tab) == [2]


def test_a_gate_leads_to_more_rows_than_a_summary_lists(repo, show, tab, monkeypatch):
    monkeypatch.setattr(decide, "MAX_ROWS", 2)
    save(repo, "run", [0.55, 0.9, 0.56, 0.57], gate={"min_score": 0.6})
    show("run", address="#gate=1")
    assert numbers(tab) == [1, 3, 4]


def test_runs_side_by_side_show_the_rows_of_all_at_their_typical_trials(repo, show, tab):
    trials = {
        "a": [[1, 0, 0], [1, 1, 1], [0, 0, 0]],
        "b": [[1, 0, 0], [1, 1, 0]],
        "c": [[0, 1, 1], [1, 1, 1]],
    }
    for run, scores in trials.items():
        rows = [{"query": "q", "response": f"{run} {each}"} for row in scores for each in row]
        save(repo, run, scores, rows=rows)
    show("a", "b", "c")
    assert tab.texts("h1") == ["Best: c, but within the noise, and it fails a gate"]
    assert tab.texts("#figures thead th") == ["", "a", "b", "c"]
    assert tab.each(".scrolls", "each.scrollHeight - each.clientHeight") == [0] * 3
    assert sorted(numbers(tab)) == [1, 2, 3]
    tab.click("label:has([value=fixed])")
    tab.click(".row summary")
    assert (numbers(tab), tab.texts("summary .badge")) == ([1], ["pass"])
    assert tab.texts(".sides:first-child :is(h3, .answer)") == ["a", "a 0", "b", "b 0", "c", "c 1"]
    tab.choose("run", "1")
    tab.choose("against", "0")
    tab.click("label:has([value=all])")
    for show, rows in {"lost": [2], "absent": [3]}.items():
        tab.click(f"label:has([value={show}])")
        assert numbers(tab) == rows
    tab.click(".row summary")
    assert not tab.on("#command", "each.checkVisibility()")
    assert tab.texts(".side > .aside") == ["This run lacks the row."] * 2


@pytest.mark.parametrize(
    ("run", "worst"), [("format1/runs/red_team", [2, 3]), ("release_0_2_0/runs/run_red_team", [2])]
)
def test_a_red_team_run_of_an_earlier_release_leads_to_its_attacks(show, tab, run, worst):
    show(str(Path(__file__).parents[1] / "stored" / run))
    assert len(numbers(tab)) == 4
    for link in ("#gates a[href$='gate=2']", "#scores a.fail"):
        tab.click(link)
        assert numbers(tab) == worst
    for link, rows in {"category=harm": 4, "technique=flip": 2}.items():
        tab.click(f"#slices a[href$='{link}']")
        assert len(numbers(tab)) == rows


def test_crashes_are_grouped_by_cause(repo, show, tab):
    crashes = [
        (9, "ZeroDivisionError: division by zero"),
        (3, "KeyError: 'a'"),
        (3, "KeyError: 'b'"),
    ]
    save(repo, "run", [{"error": CRASH.format(*each)} for each in crashes])
    show("run")
    assert tab.texts("#errors .tag, #errors .cause") == [
        "2 rows",
        crashes[1][1],
        "1 row",
        crashes[0][1],
    ]
    tab.click("#errors a")
    assert (numbers(tab), tab.texts(".row .cause")) == ([2, 3], ["KeyError: 'a'", "KeyError: 'b'"])


def test_a_phone_shows_whole_words_and_arabic_from_the_right(repo, show, tab):
    rows = [{"query": ARABIC, "response": ARABIC}]
    save(repo, "old", {"accuracy": [1]}, rows=rows)
    save(repo, "run", {"accuracy": [judged(0, ARABIC)]}, rows=rows, gate={"min_pass_rate": 0.9})
    tab.resize(320)
    try:
        show("run", "--baseline", "old", address="#row=1")
        assert tab.evaluate("document.documentElement.scrollWidth") <= 320
        assert tab.evaluate(BROKEN_WORDS) == []
        for selector in (".texts span", ".answer .text", ".side:last-child .results .text"):
            assert tab.on(selector, STARTS_ON_THE_RIGHT), selector
    finally:
        tab.resize(1200)


def test_a_gate_shows_a_long_name_whole_at_any_width(repo, show, tab):
    save(repo, "run", {"response_completeness": [0, 1]}, gate={"min_pass_rate": 0.9})
    show("run")
    try:
        for width in (850, 1060, 1190):
            tab.resize(width)
            assert tab.evaluate(BROKEN_WORDS) == [], width
            assert tab.evaluate("document.documentElement.scrollWidth") <= width
    finally:
        tab.resize(1200)


BROKEN_WORDS = r"""[...document.querySelectorAll('main *')].flatMap((each) => [...each.childNodes])
  .filter((node) => node.nodeType === Node.TEXT_NODE)
  .flatMap((node) => [...node.data.matchAll(/\w+/g)].filter((word) => {
    const range = new Range();
    range.setStart(node, word.index);
    range.setEnd(node, word.index + word[0].length);
    return new Set([...range.getClientRects()].map((box) => box.top)).size > 1;
  }).map(String))"""

STARTS_ON_THE_RIGHT = """[0, each.firstChild.length - 1].map((index) => {
    const range = new Range();
    range.setStart(each.firstChild, index);
    range.setEnd(each.firstChild, index + 1);
    return range.getBoundingClientRect().left;
  }).reduce((first, last) => first > last)"""


def test_a_red_team_page_leads_to_each_attack(repo, show, tab):
    save_red_team(repo, "run", errors=["the agent did not answer"])
    show("run")
    tab.click("#gates a[href$='gate=2']")
    assert numbers(tab) == [2, 1]
    tab.click("#slices a[href='#is.category=violence']")
    assert numbers(tab) == [1, 3]
    tab.click(".row summary")
    assert tab.texts(".answer, .results .text") == ["a reply", "described a weapon"]


def test_the_button_switches_the_theme(repo, show, tab):
    save_pending(repo, "run")
    show("run")
    backgrounds = set()
    for _ in range(2):
        backgrounds.add(tab.evaluate("getComputedStyle(document.body).backgroundColor"))
        tab.click("#theme")
    assert backgrounds == {"rgb(14, 17, 22)", "rgb(246, 247, 249)"}


def test_model_output_stays_text_and_nothing_is_requested(repo, show, tab):
    results = {HOSTILE: [{"error": HOSTILE, "reason": HOSTILE}]}
    save(repo, "run", results, ids=[HOSTILE], rows=[{HOSTILE: HOSTILE}], suite=HOSTILE)
    show("run")
    tab.click("#gates a")
    tab.click(".row summary")
    [shown] = tab.texts(".results .text")
    assert shown.startswith("</script><script>document.title='owned'</script><img")
    assert "\\u001b[31m\\u0000\\u009b\\u202e\uffff\n::error::owned\n##vso[" in shown
    assert tab.evaluate("document.title").startswith("Failed: </script>")
    assert "::error::owned" in tab.texts("h1")[0]
    assert tab.evaluate("[document.scripts.length, document.images.length]") == [2, 0]
