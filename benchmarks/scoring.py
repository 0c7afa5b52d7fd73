"""`evalreg score` against its peers and against a bare loop, over the same graders and rows."""

import json
import math
from pathlib import Path

from benchmarks import inputs
from benchmarks.judge_server import Judge, peer_variables, serving
from benchmarks.measure import Cost, Table, evalreg, median, peer

_ROUNDS = 3
_OURS = "`evalreg score`"
FASTEST_PEERS = {
    "Braintrust": "braintrust_eval",
    "Langfuse": "langfuse_experiment",
    "a bare one-process loop": "bare_loop",
}
SLOWER_PEERS = {
    "azure-ai-evaluation, async callables": "azure_evaluate",
    "pydantic-evals": "pydantic_dataset",
}


def against(peers: dict[str, str], root: Path) -> Table:
    inputs.repository(root)
    inputs.suite(root, inputs.CHEAP)
    yield "Rows", "Runner", "Cost", "Time over evalreg's"
    for count in (100, 100_000):
        inputs.dataset(root, count)
        costs: dict[str, list[Cost]] = {title: [] for title in (_OURS, *peers)}
        # The runners take turns, so that a machine's slow minutes fall on all of them.
        for _ in range(_ROUNDS):
            for title, script in peers.items():
                costs[_OURS].append(evalreg("score suite.toml --out out --json", root))
                with serving(Judge()) as origin:
                    times = 3 if script == "bare_loop" else 1
                    costs[title].append(peer(script, root, times, peer_variables(origin)))
                _require_equal_scores(costs[_OURS][-1], costs[title][-1], title)
        ours = median(costs[_OURS])
        for title, cost in zip(costs, map(median, costs.values()), strict=True):
            yield f"{count:,}", title, str(cost), f"{cost.seconds / ours.seconds:.2f}"


def _require_equal_scores(ours: Cost, theirs: Cost, title: str) -> None:
    means = [each["mean"] for each in json.loads(ours.stdout)["criteria"].values()]
    other = json.loads(theirs.stdout.splitlines()[-1])
    if not all(math.isclose(a, b) for a, b in zip(means, other, strict=True)):
        raise SystemExit(f"{title} scored {other}, and evalreg {means}")
