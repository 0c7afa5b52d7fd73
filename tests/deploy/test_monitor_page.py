"""What the reports of `monitor` say about time and about the agent's newest version."""

import re
from datetime import UTC, datetime

from support.monitoring import HOUR, RESPONSES, SUITE
from support.reports import rows_in


def test_the_window_each_rows_time_and_a_failing_newest_version_are_shown(live, emulator, ask):
    live.suite(RESPONSES, "[criteria.polite]\ngate = { min_pass_rate = 0.6 }")
    live.deploy()
    for _ in range(3):
        ask("please", version="1")
    emulator.advance(2 * HOUR)
    ask("refund", version="2")
    emulator.advance(60)

    text = live.repo.run("monitor", SUITE, "--html", "page.html", "--details").stdout

    page = (live.repo.root / "page.html").read_text(encoding="utf-8")
    times = {row["inputs"][0]["text"]: row["time"] for row in rows_in(page)}
    old, new = (
        datetime.strptime(times[each], "%Y-%m-%d %H:%M UTC").replace(tzinfo=UTC)
        for each in ("please", "refund")
    )
    assert abs((new - old).total_seconds() - 2 * HOUR) <= 120
    assert times["refund"] in text
    first_screen = page[page.index("<header") : page.index('id="gates"')]
    assert re.search(r"\d\d:\d\d to .*\d\d:\d\d UTC", first_screen)
    assert 'newest version, <code dir="auto">2</code>, fails' in first_screen
