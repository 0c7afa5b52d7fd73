"""A fixture that stands in for a fact-checking agent. It checks nothing: every answer is made up.

It lets the example suites run with no Azure. In a real project, deploy your own agent under the
name that the suite's `[target]` gives.
"""

import json

# A word of the claim, the verdict, and each source's date field and date.
CANNED = [
    ("bridge", "supported", [("published_date", "2026-09-28"), ("updated_date", "2 Oct 2026")]),
    ("library", "supported", [("published_or_updated_date", "October 1, 2026")]),
    ("ferry", "refuted", [("published_date", "2026-10-06T08:30:00Z")]),
    ("marathon", "supported", [("published_date", "2026-05-17"), ("published_date", "2026-06-01")]),
    ("museum", "refuted", [("updated_date", "2026-09-30")]),
    ("tram", "supported", [("published_date", "2026-10-05")]),
    ("reservoir", "supported", [("published_date", "2025-03-12")]),
    ("school", "supported", [("published_date", "2026-09-01")]),
    ("lighthouse", "unverified", [("published_date", "last spring")]),
]


def respond(messages: list[dict[str, str]]) -> str:
    claim = messages[-1]["content"].lower()
    for word, verdict, dates in CANNED:
        if word in claim:
            sources = [
                {"url": f"https://news.example/{word}/{number}", field: date}
                for number, (field, date) in enumerate(dates, 1)
            ]
            return json.dumps({"verdict": verdict, "sources": sources})
    return "I could not find anything on that claim."
