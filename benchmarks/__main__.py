"""Runs the chosen parts, and prints a Markdown table for each."""

import argparse
import os
import platform
import tempfile
from functools import partial
from pathlib import Path

from benchmarks import calibrating, calling, commands, discovery, growth, monitoring, page, scoring

PARTS = {
    "start": commands.start_up,
    "publish": commands.publishing,
    "catalog": discovery.listings,
    "score": partial(scoring.against, scoring.FASTEST_PEERS),
    "slower-peers": partial(scoring.against, scoring.SLOWER_PEERS),
    "calibrate": calibrating.against_score,
    "20-calls": calling.calls_20,
    "50-calls": calling.calls_50,
    "150-calls": calling.calls_150,
    "sync": calling.sync,
    "limited": calling.limited,
    "defaults": calling.defaults,
    "quota": calling.quota,
    "per-minute": calling.per_minute,
    "queue": calling.queue,
    "slow": calling.slow_calls,
    "evaluators": growth.evaluators,
    "rows": growth.rows,
    "shapes": growth.shapes,
    "reports": growth.reports,
    "page": page.in_browser,
    "run": growth.runs,
    "monitor": monitoring.reading_back,
}
#: The parts that hold the main targets. They take under ten minutes.
MAIN = ["start", "score", "20-calls", "50-calls", "150-calls", "sync", "defaults", "per-minute"]

parser = argparse.ArgumentParser(prog="scripts/bench", description=__doc__)
parser.add_argument(
    "parts", nargs="*", metavar="PART", help=f"of: {', '.join(PARTS)}; default: all"
)
parser.add_argument("--main", action="store_true", help=f"run {', '.join(MAIN)}")
given = parser.parse_args()
chosen = given.parts + MAIN * given.main or list(PARTS)
if unknown := set(chosen) - PARTS.keys():
    parser.error(f"there is no part {min(unknown)}")

machine = f"{platform.system()} {platform.machine()}, {os.cpu_count()} cores"
print(f"{machine}, Python {platform.python_version()}")
for name in chosen:
    with tempfile.TemporaryDirectory() as scratch:
        table = PARTS[name](Path(scratch))
        header = next(table)
        print(f"\n## {name}\n\n| {' | '.join(header)} |\n|{'---|' * len(header)}")
        for row in table:
            print(f"| {' | '.join(row)} |", flush=True)
