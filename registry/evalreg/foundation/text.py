"""Wording for messages, and users' text made safe to print."""

import re
from collections.abc import Iterable, Sequence
from typing import TypeVar

from evalreg.foundation.privacy import masked

# Control characters but tab and newline, marks that reorder text, and lone surrogates.
UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
# GitHub Actions obeys `::` at the start of a line; it and Azure Pipelines obey `##[` anywhere.
_LOG_COMMAND = re.compile(r"^[^\S\n]*:(?=:)|##(?=\[|vso\[)", re.MULTILINE | re.IGNORECASE)
_HALF_CHARACTER = re.compile("[\ud800-\udfff]")
_MOST_SUGGESTED = 60

T = TypeVar("T")


def visible(text: str) -> str:
    """Return `text` with its unprintable characters as escapes."""
    return UNPRINTABLE.sub(lambda found: ascii(found[0])[1:-1], text)


def mended(data: T) -> T:
    """Return JSON data with U+FFFD for each half of a character, which UTF-8 cannot store.

    A model can write half of an emoji, or be cut off inside one.
    """
    import json

    import orjson

    try:
        orjson.dumps(data)
    except orjson.JSONEncodeError:
        whole: T = json.loads(_HALF_CHARACTER.sub("\ufffd", json.dumps(data, ensure_ascii=False)))
        return whole
    return data


def inert(text: str) -> str:
    """Return `text` so that no terminal or CI runner takes any of it for a command."""
    text = visible(text)
    # On an export of many rows, the pattern alone would take a third of the time.
    return _LOG_COMMAND.sub(r"\g<0> ", text) if "::" in text or "##" in text else text


def shorten(text: str, width: int = 80) -> str:
    """Return `text` on one line of at most `width` characters."""
    # A key that is cut in two could no longer be recognised.
    text = masked(text)
    line = " ".join(text[: width * 4].split())
    return line if len(line) <= width and len(text) <= width * 4 else line[: width - 1] + "…"


def cut(text: str, length: int) -> str:
    """Return `text` without its middle if it is too long, since a traceback ends with its cause."""
    half = length // 2
    mark = f" [… {len(text) - 2 * half:,} characters cut …] "
    if len(text) <= length + len(mark):
        return text
    return text[:half] + mark + text[len(text) - half :]


def count(number: int, noun: str, plural: str | None = None) -> str:
    """Return `1 row`, `2 rows`, `1,000 rows`."""
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def quoted(names: Iterable[str], most: int = 12) -> str:
    """Return the names in backticks, separated by commas."""
    listed = [f"`{name}`" for name in names]
    rest = f" and {len(listed) - most:,} more" if len(listed) > most else ""
    return (", ".join(listed[:most]) or "none") + rest


def nearest(name: str, known: Iterable[str]) -> str | None:
    """Return the known name that `name` is most likely a slip for."""
    from difflib import get_close_matches

    by_folded = {candidate.casefold(): candidate for candidate in known}
    matches = get_close_matches(name.casefold(), by_folded, n=1)
    return by_folded[matches[0]] if matches else None


def suggest(name: str, known: Iterable[str]) -> str:
    """Return a hint that names the nearest known name, or else all of them.

    A list that is too long to show starts with the nearest names.
    """
    from difflib import SequenceMatcher

    names = sorted(known)
    if match := nearest(name, names):
        return f"did you mean `{match}`?"
    if len(names) > _MOST_SUGGESTED:
        names.sort(key=lambda each: -SequenceMatcher(None, name, each).ratio())
    return f"use one of {quoted(names, _MOST_SUGGESTED)}" if names else "remove it"


def width_of(text: str) -> int:
    """Return how many columns of a terminal the text takes."""
    if text.isascii():
        return len(text)
    from wcwidth import wcswidth

    return max(wcswidth(text), 0)


def columns(rows: Sequence[Sequence[str]]) -> str:
    """Return rows of equal length as aligned text, one line each."""
    cells = [[inert(cell).replace("\n", " ").replace("\t", " ") for cell in row] for row in rows]
    widths = [max(map(width_of, column)) for column in zip(*cells, strict=True)]
    return "\n".join("  ".join(map(_padded, row, widths)).rstrip() for row in cells)


def _padded(text: str, width: int) -> str:
    return text + " " * (width - width_of(text))


def short_digest(digest: str) -> str:
    """Return enough of `sha256:…` to tell contents apart by eye."""
    return digest[: len("sha256:") + 12]


def shell_word(path: str) -> str:
    """Return a path as one word of a command. Double quotes suit sh, PowerShell and cmd."""
    return f'"{path}"' if " " in path else path
