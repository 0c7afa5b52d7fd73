"""`evalreg score` against its peers and against a bare loop, over the same graders and rows."""

import json
import math
from pathlib import Path

from benchmarks import inputs
from benchmarks.measure import Cost, Table, evalreg, peer

_PEERS = {
    "azure-ai-evaluation, async callables": "azure_evaluate",
    "pydantic-evals": "pydantic_dataset",
    "a bare one-process loop": "bare_loop",
}


def against_peers(root: Path) -> Table:
    inputs.repository(root)
    inputs.suite(root, inputs.CHEAP)
    yield "Rows", "Runner", "Cost", "Time over evalreg's"
    for count in (100, 100_000):
        inputs.dataset(root, count)
        ours = evalreg("score suite.toml --out out --json", root, 7)
        yield f"{count:,}", "`evalreg score`", str(ours), "1"
        for title, script in _PEERS.items():
            theirs = peer(script, root, 7 if script == "bare_loop" else 3 if count == 100 else 1)
            _require_equal_scores(ours, theirs, title)
            yield f"{count:,}", title, str(theirs), f"{theirs.seconds / ours.seconds:.2f}"


def _require_equal_scores(ours: Cost, theirs: Cost, title: str) -> None:
    means = [each["mean"] for each in json.loads(ours.stdout)["criteria"].values()]
    other = json.loads(theirs.stdout.splitlines()[-1])
    if not all(math.isclose(a, b) for a, b in zip(means, other, strict=True)):
        raise SystemExit(f"{title} scored {other}, and evalreg {means}")
