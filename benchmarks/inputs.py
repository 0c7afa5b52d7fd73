"""Seeded repositories and datasets to time."""

import csv
import json
import random
import shutil
from collections.abc import Iterable, Iterator
from pathlib import Path

SHIPPED = Path(__file__).parents[1] / "evaluators"
CHEAP = ("word_count", "json_valid", "disclaimer")
_WORDS = "the a of order refund account delivery your we can will within days contact support"


def repository(root: Path, copies: int = 0) -> Path:
    """Write the three cheap evaluators, or else that many distinct copies of the shipped ones."""
    shutil.copytree(SHIPPED / "_lib", root / "evaluators/_lib")
    originals = (*CHEAP, "source_recency", "json_required_keys")
    for name in () if copies else CHEAP:
        shutil.copytree(SHIPPED / name, root / "evaluators" / name)
        # The shipped code relies on our adapter, which the peers lack.
        shutil.copy(
            Path(__file__).parent / "graders" / f"{name}.py",
            root / "evaluators" / name / "grade.py",
        )
    for number in range(copies):
        folder = root / "evaluators" / f"e{number}"
        shutil.copytree(SHIPPED / originals[number % len(originals)], folder)
        with (folder / "grade.py").open("a") as file:
            file.write(f"\n\nCOPY = {number}\n")
    return root


def evaluator(root: Path, name: str, code: str) -> None:
    shutil.copytree(SHIPPED / "json_valid", root / "evaluators" / name)
    (root / "evaluators" / name / "grade.py").write_text(code)


def suite(root: Path, evaluators: Iterable[str], dataset: str = "rows.jsonl") -> None:
    tables = [
        f'[criteria.c{n}]\nevaluator = "{name}"\ngate = false\n'
        for n, name in enumerate(evaluators)
    ]
    (root / "suite.toml").write_text(f'dataset = "{dataset}"\n' + "".join(tables))


def _rows(count: int, size: int) -> Iterator[dict[str, str | int]]:
    chance, words = random.Random(count), _WORDS.split()
    text = " ".join(chance.choices(words, k=size + 20_000))

    def cut(length: int) -> str:
        start = chance.randrange(50_000)
        return text[start : start + length]

    for number in range(count):
        answer = cut(chance.randrange(size * 4 // 5))
        answer += " This is not legal advice." * (chance.random() < 0.3)
        yield {
            "query": f"{number}: {cut(size // 8)}?",
            "context": cut(size // 3),
            "response": json.dumps({"answer": answer}) if chance.random() < 0.5 else answer,
            "min_words": 10,
            "max_words": 60,
        }


def dataset(root: Path, count: int, name: str = "rows.jsonl", size: int = 600) -> None:
    """Write `count` rows of about `size` bytes, in the format that `name` ends with."""
    rows = _rows(count, size)
    with (root / name).open("w", newline="") as file:
        if name.endswith(".csv"):
            writer = csv.DictWriter(file, list(next(_rows(1, size))))
            writer.writeheader()
            writer.writerows(rows)
        elif name.endswith(".json"):
            file.writelines(f"{',' if n else '['}\n{json.dumps(row)}" for n, row in enumerate(rows))
            file.write("\n]\n")
        else:
            file.writelines(json.dumps(row) + "\n" for row in rows)
