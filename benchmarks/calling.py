"""Runs with a target and a judge: `evalreg score` against its peers."""

import json
import math
import shutil
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path

from benchmarks import inputs
from benchmarks.judge_server import Judge, peer_variables, serving
from benchmarks.measure import Cost, Table, evalreg, peer
from benchmarks.peers import pace

_ROUNDS = 3
#: A peer that takes longer runs once. It has spent that time waiting, which varies little.
_LONG_SECONDS = 20
_OURS = "`evalreg score`"
_OURS_SYNC = "`evalreg score`, sync function"
_BARE = "a bare loop that overlaps the stages"
_SCRIPTS = {
    "Braintrust": "braintrust_paid",
    "Langfuse": "langfuse_paid",
    "pydantic-evals": "pydantic_paid",
    _BARE: "bare_overlap",
}
#: The mean of the mock judge's scores, if no row is lost.
_MEAN = 3
#: How long an agent takes to answer, in the suite of a pull request.
_AGENT_SECONDS = 2


@dataclass(frozen=True)
class _Run:
    cost: Cost
    lost: int
    judge: Judge


#: Says how evalreg's run, the first argument, compares with the target for its work.
_Verdict = Callable[[_Run, dict[str, _Run]], str]


@dataclass(frozen=True)
class Work:
    """One comparison. Without `concurrency`, each runner has its defaults."""

    verdict: _Verdict
    rows: int = 500
    concurrency: int | None = None
    #: The judge calls that the bare loop is allowed, if it takes part.
    bare_concurrency: int | None = None
    target_seconds: float = 0.2
    judge: Judge = field(default_factory=Judge)
    #: Whether every runner gets a sync function.
    is_sync: bool = False
    #: Whether evalreg is timed with a sync function as well.
    is_also_sync: bool = False

    def __call__(self, root: Path) -> Table:
        self._write(root)
        yield "Runner", "Cost", "Time over evalreg's", "Rows lost", "Refused", "Most at once"
        ours = [_OURS, _OURS_SYNC] if self.is_also_sync else [_OURS]
        peers = [each for each in _SCRIPTS if each != _BARE or self.bare_concurrency]
        made: dict[str, list[_Run]] = {title: [] for title in (*ours, *peers)}
        # The runners take turns, so that a machine's slow minutes fall on all of them.
        for _ in range(_ROUNDS):
            for title, earlier in made.items():
                if title in ours or not earlier or earlier[0].cost.seconds < _LONG_SECONDS:
                    earlier.append(self._run(title, root))
        runs = {title: _median(each) for title, each in made.items()}
        for title, run in runs.items():
            yield (
                title,
                str(run.cost),
                f"{run.cost.seconds / runs[_OURS].cost.seconds:.2f}",
                str(run.lost),
                f"{run.judge.refused / run.judge.calls:.1%}",
                str(run.judge.most_at_once),
            )
        for title in ours:
            yield f"Target, for {title}", self.verdict(runs[title], runs), "", "", "", ""

    def _write(self, root: Path) -> None:
        shutil.copytree(inputs.SHIPPED / "brand_voice", root / "evaluators/brand_voice")
        shutil.copy(pace.__file__, root)
        rows = (json.dumps({"query": f"{n}: Where is my order?"}) for n in range(self.rows))
        (root / "rows.jsonl").write_text("\n".join(rows) + "\n")
        limit = f"concurrency = {self.concurrency}\n" if self.concurrency else ""
        for function in ("respond", "respond_sync"):
            (root / f"{function}.toml").write_text(
                f'dataset = "rows.jsonl"\n[target]\ncallable = "pace.py:{function}"\n{limit}'
                "[criteria.brand_voice]\ngate = false\n"
            )

    def _run(self, title: str, root: Path) -> _Run:
        judge = replace(self.judge)
        with serving(judge) as origin:
            env = self._variables(title, origin)
            if title not in _SCRIPTS:
                # The judge's cache is in there.
                shutil.rmtree(root / ".evalreg", ignore_errors=True)
                suite = "respond_sync" if self.is_sync or title == _OURS_SYNC else "respond"
                cost = evalreg(f"score {suite}.toml --json", root, 1, env)
                result = json.loads(cost.stdout)["criteria"]["brand_voice"]
                lost = result["errored"]
            else:
                cost = peer(_SCRIPTS[title], root, 1, env)
                result = json.loads(cost.stdout.splitlines()[-1])
                lost = self.rows - result["scored"]
        if not lost and not math.isclose(result["mean"], _MEAN):
            raise SystemExit(f"{title} scored {result['mean']}, and not {_MEAN}")
        return _Run(cost, lost, judge)

    def _variables(self, title: str, origin: str) -> dict[str, str]:
        env = {"OPENAI_BASE_URL": f"{origin}/v1", "JUDGE_MODEL_DEPLOYMENT": "judge"}
        if limit := self.bare_concurrency if title == _BARE else self.concurrency:
            env |= dict.fromkeys(("BENCH_CONCURRENCY", "EVALREG_JUDGE_CONCURRENCY"), str(limit))
        env["BENCH_SECONDS"] = str(self.target_seconds)
        if self.is_sync:
            env["BENCH_SYNC"] = "1"
        if self.judge.has_slow_calls:
            env["BENCH_SLOW_CALLS"] = "1"
        return env | peer_variables(origin)


def _median(runs: list[_Run]) -> _Run:
    """Return the run of median time. One that lost rows is shown first, however quick it was."""
    by_time = sorted(runs, key=lambda run: run.cost.seconds)
    return max([by_time[len(runs) // 2], *runs], key=lambda run: run.lost > 0)


def _within(factor: float) -> _Verdict:
    def verdict(ours: _Run, runs: dict[str, _Run]) -> str:
        ratio = ours.cost.seconds / runs[_BARE].cost.seconds
        return f"{ratio:.2f}x the bare loop; at most {factor}x"

    return verdict


def _twice_langfuse(ours: _Run, runs: dict[str, _Run]) -> str:
    return f"{runs['Langfuse'].cost.seconds / ours.cost.seconds:.2f}x Langfuse's speed; at least 2x"


def _no_timeout(ours: _Run, _runs: dict[str, _Run]) -> str:
    calls = ours.judge.longest / ours.judge.seconds
    return f"the longest wait was that of {calls:.0f} calls; no timeout"


def _near_floor(factor: float, peers: tuple[str, ...], share: float) -> _Verdict:
    """The floor is one call to the target and one to the judge."""

    def verdict(ours: _Run, runs: dict[str, _Run]) -> str:
        seconds, fastest = ours.cost.seconds, min(peers, key=lambda name: runs[name].cost.seconds)
        return (
            f"{seconds / (_AGENT_SECONDS + ours.judge.seconds):.2f}x the floor; at most {factor}x."
            f" {seconds / runs[fastest].cost.seconds:.2f}x {fastest}'s time; at most {share}x"
        )

    return verdict


def _near_quota(ours: _Run, _runs: dict[str, _Run]) -> str:
    """The last row can be judged once the seconds before it have each taken their share."""
    waits = math.ceil(per_minute.rows / (ours.judge.per_minute / 60)) - 1
    floor = per_minute.target_seconds + waits + ours.judge.seconds
    return f"{ours.cost.seconds / floor:.2f}x what the quota allows; at most 1.3x"


def _pull_request(rows: int, verdict: _Verdict, *, is_sync: bool = False) -> Work:
    return Work(
        verdict,
        rows,
        target_seconds=_AGENT_SECONDS,
        judge=Judge(seconds=1),
        is_sync=is_sync,
        is_also_sync=not is_sync and rows > 20,
    )


_like_the_fastest = _near_floor(1.2, ("Braintrust", "Langfuse", "pydantic-evals"), 1.1)
calls_20 = _pull_request(20, _like_the_fastest)
calls_50 = _pull_request(50, _like_the_fastest)
# Of the peers, only Langfuse has a limit.
calls_150 = _pull_request(150, _near_floor(1.8, ("Langfuse",), 1))
sync = _pull_request(20, _like_the_fastest, is_sync=True)
limited = Work(_within(1.15), concurrency=32, bare_concurrency=32)
defaults = Work(_twice_langfuse)
quota = Work(_within(1.3), bare_concurrency=20, judge=Judge(quota=20))
per_minute = Work(_near_quota, rows=190, judge=Judge(per_minute=1200))
queue = Work(_no_timeout, rows=100, judge=Judge(slots=2))
slow_calls = Work(
    _within(1.25), concurrency=32, bare_concurrency=32, judge=Judge(has_slow_calls=True)
)
