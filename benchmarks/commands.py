"""Start-up and publishing, against importing the SDK and against a script of SDK calls."""

from pathlib import Path

from benchmarks import inputs
from benchmarks.measure import Table, evalreg, peer, python, served

_SDK = "import azure.ai.projects"
_CRITERION = (
    "import evalreg; evalreg.Lock.load('.evalreg/evaluators.local.lock.json').criterion('e0')"
)


def start_up(root: Path) -> Table:
    inputs.repository(root, 60)
    inputs.suite(root, ["e0", "e1", "e2"])
    inputs.dataset(root, 100)
    evalreg("publish --env local", root, 1)
    yield "Work", "Cost", "Share of the SDK's import", "Target"
    sdk = python(_SDK, root, 9)
    yield f"`{_SDK}`", str(sdk), "1", ""
    targets = {
        "--help": 10,
        "--version": 10,
        "validate": 3,
        "payload suite.toml --env local": 3,
        "list --env local": 3,
    }
    for arguments, share in targets.items():
        cost = evalreg(arguments, root, 9)
        yield (
            f"`evalreg {arguments}`",
            str(cost),
            f"1/{sdk.seconds / cost.seconds:.1f}",
            f"under 1/{share}",
        )
    cost = python(_CRITERION, root, 9)
    yield (
        "`import evalreg` and one `criterion()`",
        str(cost),
        f"1/{sdk.seconds / cost.seconds:.1f}",
        "under 1/3",
    )


def publishing(root: Path) -> Table:
    repository = inputs.repository(root / "repository", 200)
    yield "200 evaluators, 100 ms a request", "Cost", "Ratio", "Target"
    with served(root / "theirs", latency=0.1) as env:
        serial = peer("serial_publish", repository, 1, env)
    yield "a serial script of `create_version` calls", str(serial), "", ""
    with served(root / "ours", latency=0.1) as env:
        new = evalreg("publish", repository, 1, env)
        same, sdk = evalreg("publish", repository, 5, env), python(_SDK, root, 5)
    yield (
        "`evalreg publish`, read-back included",
        str(new),
        f"{serial.seconds / new.seconds:.1f}x faster",
        "at least 5x",
    )
    yield (
        "the same with nothing changed",
        str(same),
        f"{same.seconds / sdk.seconds:.2f}x the SDK's import",
        "under 2x",
    )
