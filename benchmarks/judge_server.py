"""Running the mock judge, which takes a set time and can have a quota or a queue."""

import json
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import astuple, dataclass
from pathlib import Path


@dataclass
class Judge:
    """A judge's settings, and then what it counted."""

    seconds: float = 0.2
    #: It answers 429 above so many calls at once, or per minute.
    quota: int = 10_000
    per_minute: int = 1_000_000
    #: It works on so many calls, and the others wait.
    slots: int = 10_000
    has_slow_calls: bool = False
    calls: int = 0
    refused: int = 0
    most_at_once: int = 0
    longest: float = 0


@contextmanager
def serving(judge: Judge) -> Iterator[str]:
    """Serve the judge, and yield its address. Any other route is answered with 404.

    It has a process of its own, since a child's peak memory is never below its parent's.
    """
    script = Path(__file__).parent / "peers" / "mock_judge.py"
    settings = json.dumps(astuple(judge)[:5])
    command = [sys.executable, str(script), settings]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as server:
        assert server.stdout is not None
        yield f"http://127.0.0.1:{int(server.stdout.readline())}"
        vars(judge).update(json.loads(server.communicate()[0]))


def peer_variables(origin: str) -> dict[str, str]:
    """Return what keeps Braintrust and Langfuse on loopback."""
    names = ("BRAINTRUST_APP_URL", "BRAINTRUST_API_URL", "LANGFUSE_BASE_URL")
    return dict.fromkeys(names, origin) | {"OTEL_SDK_DISABLED": "true"}
