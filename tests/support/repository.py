"""A user's repository on disk, and the command run inside it."""

import io
import json
import shutil
import subprocess
import textwrap
from contextlib import chdir, redirect_stderr, redirect_stdout
from dataclasses import dataclass
from pathlib import Path

from evalreg.cli.main import main

CHECKOUT = Path(__file__).parents[2]
SHARED = CHECKOUT.parent / "shared"

GRADE = "def grade(sample, item):\n    return 1.0 if item['response'] else 0.0\n"


def nested(required=(), **types):
    row = {"type": "object", "properties": {k: {"type": v} for k, v in types.items()}}
    return {
        "type": "object",
        "properties": {"item": row | {"required": list(required)}},
        "required": ["item"],
    }


def flat(required=(), **types):
    return nested(required, **types)["properties"]["item"]


@dataclass
class Ran:
    status: int
    stdout: str
    stderr: str

    @property
    def json(self):
        return json.loads(self.stdout)


@dataclass
class Repository:
    root: Path

    def write(self, name, content):
        """Write text (dedented), bytes, a dict as JSON, or a list as JSON lines."""
        if isinstance(content, dict):
            content = json.dumps(content, indent=2)
        elif isinstance(content, list):
            content = "".join(json.dumps(row) + "\n" for row in content)
        if isinstance(content, str):
            content = textwrap.dedent(content).lstrip("\n").encode()
        path = self.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)
        return path

    def evaluator(self, name, code=GRADE, schema=None, settings=None):
        self.write(f"evaluators/{name}/grade.py", code)
        self.write(f"evaluators/{name}/schema.json", schema or nested(response="string"))
        if settings is not None:
            self.write(f"evaluators/{name}/evaluator.toml", settings)
        return self.root / "evaluators" / name

    def copy(self, *names):
        """Copy files or folders of this checkout, such as `evaluators`."""
        for name in names:
            if (CHECKOUT / name).is_dir():
                shutil.copytree(CHECKOUT / name, self.root / name, dirs_exist_ok=True)
            else:
                self.write(name, (CHECKOUT / name).read_bytes())

    def run(self, *arguments, status=0):
        """Run `evalreg` in this process, and check its exit status unless `status` is None."""
        stdout, stderr = io.StringIO(), io.StringIO()
        with chdir(self.root), redirect_stdout(stdout), redirect_stderr(stderr):
            found = main([str(argument) for argument in arguments])
        ran = Ran(found, stdout.getvalue(), stderr.getvalue())
        assert "this is a bug" not in ran.stderr, ran.stderr
        assert status in (None, found), f"exit {found}\n{ran.stdout}\n{ran.stderr}"
        return ran

    def git(self, *arguments):
        identity = ["-c", "user.name=Test", "-c", "user.email=test@example.invalid"]
        command = ["git", *identity, "-c", "init.defaultBranch=main", *map(str, arguments)]
        done = subprocess.run(command, cwd=self.root, capture_output=True, text=True, check=False)
        assert done.returncode == 0, done.stderr
        return done.stdout.strip()
