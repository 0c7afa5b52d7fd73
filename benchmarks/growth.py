"""How time and memory grow with the input, and with its shape."""

from pathlib import Path

from benchmarks import inputs
from benchmarks.measure import Table, evalreg, python, served

_SCORE = "score suite.toml --out out"
_NUMPY = """import numpy

def grade(sample, item):
    return float(numpy.tanh(len(item["response"]) / 500))
"""
_SLOW = "import time\n\ndef grade(sample, item):\n    time.sleep(0.05)\n    return 1.0\n"


def evaluators(root: Path) -> Table:
    commands = (
        "validate",
        "test",
        "publish --env local",
        "plan --env local",
        "verify --env local",
        "list --env local",
        "pull --env local",
    )
    yield "Evaluators", *(f"`{command.split()[0]}`" for command in commands)
    for count in (5, 200, 2000):
        folder = inputs.repository(root / str(count), count)
        yield f"{count:,}", *(str(evalreg(command, folder, 1)) for command in commands)


def rows(root: Path) -> Table:
    inputs.repository(root)
    inputs.suite(root, inputs.CHEAP)
    yield "Rows", "JSONL", "JSON", "CSV", "JSONL, `Workspace.score()`"
    for count in (10, 10_000, 100_000, 1_000_000):
        costs, times = [], 3 if count > 100_000 else 7
        for name in ("rows.jsonl", "rows.json", "rows.csv"):
            inputs.dataset(root, count, name)
            costs.append(evalreg(f"{_SCORE} --dataset {name}", root, times))
        costs.append(
            python(
                "import evalreg; evalreg.Workspace.open().score('suite.toml', out='out')",
                root,
                times,
            )
        )
        yield f"{count:,}", *map(str, costs)


def shapes(root: Path) -> Table:
    inputs.repository(root)
    inputs.evaluator(root, "numeric", _NUMPY)
    inputs.evaluator(root, "slow", _SLOW)
    yield "`score` of", "Cost"
    for title, names, count, size in (
        ("2,000 rows of 100 KB", inputs.CHEAP, 2000, 100_000),
        ("100,000 rows, a grader that imports numpy", ["numeric"], 100_000, 600),
        ("200 rows, a grader that takes 50 ms", ["slow"], 200, 600),
        ("10,000 rows, 30 criteria", inputs.CHEAP * 10, 10_000, 600),
    ):
        inputs.suite(root, names)
        inputs.dataset(root, count, size=size)
        yield title, str(evalreg(_SCORE, root))


def reports(root: Path) -> Table:
    inputs.repository(root)
    inputs.suite(root, inputs.CHEAP)
    options = [f"--format {name}" for name in ("text", "json", "markdown", "junit", "html")]
    options.append("--baseline earlier")
    yield (
        "Rows",
        *(f"`{option.removeprefix('--format ').removesuffix(' earlier')}`" for option in options),
    )
    for count in (100, 100_000, 1_000_000):
        inputs.dataset(root, count)
        evalreg(_SCORE, root, 1)
        evalreg("score suite.toml --out earlier", root, 1)
        yield f"{count:,}", *(str(evalreg(f"report out {option}", root, 1)) for option in options)


def runs(root: Path) -> Table:
    repository = inputs.repository(root / "repository")
    inputs.suite(repository, inputs.CHEAP)
    yield (
        "Rows",
        "`run` against `evalreg serve` (the client)",
        "`run --env local` (both in one process)",
    )
    with served(root / "server") as env:
        for count in (10, 10_000, 100_000):
            inputs.dataset(repository, count)
            command = "run suite.toml --publish --out out"
            yield (
                f"{count:,}",
                str(evalreg(command, repository, 1, env)),
                str(evalreg(f"{command} --env local", repository, 1)),
            )
