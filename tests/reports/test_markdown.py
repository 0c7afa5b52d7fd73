"""Markdown for a pull request."""

from markdown_it import MarkdownIt

from support.reports import HOSTILE, report, save, save_pending, score

SUBSCRIPTION = "0b1f6471-1bf0-4dda-aec3-cb9272f09590"


def test_the_order_is_the_terminals_with_the_verdict_first_and_the_details_folded(repo):
    score(repo, [1, 0], "--out", "run", gate="{ min_mean = 0.8 }")
    first, details = report(repo, "run", "markdown").split("<details><summary>Details</summary>")
    assert first == (
        "## ❌ Failed: `quiz`\n"
        "\n"
        "1 of 2 gates not met.\n"
        "\n"
        "`quiz`: 2 rows of `rows.jsonl`\n"
        "\n"
        "| Gate | On | Rule | Measured |\n"
        "| --- | --- | --- | --: |\n"
        "| **FAIL** | `marks` | min_mean = 0.8 | 0.500 |\n"
        "\n"
        "### Rows behind it\n"
        "\n"
        "```text\n"
        "  row 2 (q2)\n"
        "    query: question 2\n"
        "    answer: answer 2\n"
        "    fail  marks: 0, needs ≥ 0.5\n"
        "```\n"
        "\n"
    )
    details, last = details.split("</details>")
    assert "| pass | `marks` | max_errors = 0 | 0 |" in details
    assert last.endswith("hint: see the rows with `evalreg report run --where failed`\n```\n")
    assert "<details open>" in report(repo, "run", "markdown", "--details")


def test_text_from_users_and_models_is_only_ever_code(repo):
    name = "`a` | \\| <img> @octocat"
    save(repo, "old", {name: [1]}, ids=[name], suite=HOSTILE)
    error = {"score": None, "passed": None, "error": HOSTILE, "reason": HOSTILE}
    about = {"suite": name, "label": name, "problems": ["```", HOSTILE]}
    save(repo, "run", {name: [error]}, ids=[name], rows=[{"response": HOSTILE}], **about)
    markdown = report(repo, "run", "markdown", "--baseline", "old")
    blocks = MarkdownIt("commonmark").enable("table").parse(markdown)
    tokens = blocks + [child for block in blocks for child in block.children or ()]
    holders = {t.type for t in tokens if "@octocat" in t.content or "<img" in t.content}
    assert holders == {"inline", "code_inline", "fence"}
    assert next(t.content for t in tokens if t.type == "code_inline") == name


def test_the_subscription_id_is_kept_out(repo):
    link = f"https://ai.azure.com/nextgen/r/{SUBSCRIPTION},group"
    save(repo, "run", [1], problems=[f"see {link}", f"/subscriptions/{SUBSCRIPTION}/x is gone"])
    repo.write("run/run.json", {"parts": [{"report_url": link}]})
    markdown = report(repo, "run", "markdown")
    assert "see (hidden)\nproblem: /subscriptions/(hidden)/x is gone" in markdown
    assert SUBSCRIPTION not in markdown


def test_notes_past_the_limit_are_counted(repo):
    save(repo, "run", [1], warnings=[f"part {number} failed" for number in range(32)])
    assert "part 29 failed\n… and 2 more\n```" in report(repo, "run", "markdown")


def test_a_pending_run_is_neither_passed_nor_failed(repo):
    save_pending(repo, "run")
    assert report(repo, "run", "markdown").startswith("## ⏳ Pending: `quiz`\n")
