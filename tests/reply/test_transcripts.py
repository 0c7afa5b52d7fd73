"""Transcripts as their own libraries dump them.

`transcripts.jsonl` was written with semantic-kernel 1.45, google-genai 3.12 and
opentelemetry-util-genai 1.3b0. Bedrock's rows were validated by botocore 1.45's service model.
"""

import json
from pathlib import Path

from evalreg.reply.returned import read_return
from support.model_server import ANSWER, QUESTION
from support.repository import nested
from support.suites import column, score, write_suite

ROWS = list(map(json.loads, Path(__file__).with_name("transcripts.jsonl").read_text().splitlines()))
MADE = [("cancel_booking", {"ref": 4})], [("url_context", {})]


def test_each_transcript_shows_its_call(repo):
    seen = "[(each['name'], each['arguments']) for each in item['tool_calls']]"
    repo.evaluator("check", f"def grade(sample, item):\n    return {seen} in {MADE}\n", nested())
    write_suite(repo, ROWS, "[criteria.check]")
    score(repo, status=0)
    assert column(repo) == [1] * len(ROWS)


def test_each_conversation_gives_its_question_and_its_answer(repo):
    same = f"(item['query'], item['response']) == {(QUESTION, ANSWER)}"
    repo.evaluator(
        "check", f"def grade(sample, item):\n    return {same}\n", nested(query="string")
    )
    write_suite(repo, [row for row in ROWS if "messages" in row], "[criteria.check]")
    score(repo, status=0)


def test_a_search_that_gemini_only_mentions_is_a_call():
    said = {"role": "model", "parts": [{"text": ANSWER}]}
    candidate = {"content": said, "grounding_metadata": {"web_search_queries": ["booking 4"]}}
    (call,) = read_return({"candidates": [candidate]}).tool_calls
    assert (call["name"], call["arguments"]) == ("google_search_web", {"queries": ["booking 4"]})
