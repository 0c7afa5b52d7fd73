"""Finding the verdict in a judge's reply, and never in what the judge quotes from the row."""

import json
import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from typing import Any

from evalreg.foundation.definition import Json
from evalreg.foundation.files import is_too_deep
from evalreg.foundation.text import mended, shorten
from evalreg.grading.judge.replies import NoVerdictError, as_text

_THINKING = re.compile(r"<think(ing)?>", re.IGNORECASE)
_END_OF_THINKING = re.compile(r"</think(ing)?>", re.IGNORECASE)
_FENCE = re.compile(r"(```+|~~~+)\w*")
_OBJECT_START = re.compile(r"""\{\s*(["'][^\n]{1,200}?["']|\w+)\s*:""")
_ESCAPED_SPACE = re.compile(r"(?<!\\)\\++[nrt]")
_QUOTED_SCORE = re.compile(r"-?(0|[1-9]\d{0,15})(\.\d{1,20})?|true|false")
#: All that may follow a verdict. Any other words could take the score back.
_COURTESY = re.compile(
    r"(I )?hope (that )?(this|that|it) helps|thank(s| you)"
    r"|(please )?(let me know|feel free to ask) if (you|there)[a-z' ]{0,80}",
    re.IGNORECASE,
)
_SECOND_THOUGHT = re.compile(
    r"on (second thought|reflection)|scratch that|\bI (retract|take that back|was wrong)"
    r"|(disregard|ignore) (my|the above) (score|rating)"
    r"|\b(actually|wait|correction)\b[^.]{0,40}\b(score|rating|result) should\b",
    re.IGNORECASE,
)
_REVISED_KEY = re.compile(r"(corrected|revised|updated|final)_?(result|score)|correction|retract")
#: How many objects are tried, so that a reply of nothing but braces is refused quickly.
_MOST_OBJECTS = 20


def verdict_in(text: str, fields: Collection[str], row: Json) -> Json:
    """Return the one JSON object in which the judge gives its scores.

    `fields` are the keys that hold a score, at any depth, and `row` is what the judge was shown.
    Reasoning may come first, and a fence may surround it. Raises `NoVerdictError` if the reply
    has no such object or several, if the judge takes its score back, or if the object could be a
    quotation from the row.
    """
    shown = "\n".join(_texts(row))
    verdict, is_amid_prose = _plain_object(text), False
    if verdict is None:
        # Some chat templates open the reasoning themselves, so only its end is in the reply.
        answer = _END_OF_THINKING.split(text, maxsplit=1)[-1]
        if _THINKING.match(answer.lstrip()):
            raise NoVerdictError("the judge's reply ends before its reasoning does")
        verdict, prose = _only_object(answer, fields)
        is_amid_prose = bool(prose.strip() or _END_OF_THINKING.search(shown))
    if is_too_deep(verdict):
        raise NoVerdictError("the judge's reply is nested too deeply")
    verdict = _unquoted(mended(verdict), fields)
    if _is_retracted(verdict, fields, shown):
        raise NoVerdictError(f"the judge's reply takes its score back: {shorten(text, 200)}")
    if _could_be_quoted(verdict, fields, shown, is_amid_prose):
        raise NoVerdictError("the judge's reply repeats a score that the row itself holds")
    return verdict


def _unquoted(verdict: Json, fields: Collection[str]) -> Json:
    """Return the verdict with each score such as `"4"` or `"true"` as the value that it spells."""
    read = dict(verdict)
    for key, value in verdict.items():
        if isinstance(value, dict):
            read[key] = _unquoted(value, fields)
        elif key in fields and _QUOTED_SCORE.fullmatch(spelled := as_text(value).strip().lower()):
            read[key] = json.loads(spelled)
    return read


def _is_retracted(verdict: Json, fields: Collection[str], shown: str) -> bool:
    """Whether the object goes on, after a score, to revise it. Words of the row do not count."""
    scores = []
    for key, value in verdict.items():
        if isinstance(value, dict) and _is_retracted(value, fields, shown):
            return True
        if key in fields:
            scores.append(value)
        elif scores:
            if _REVISED_KEY.match(key.lower()) and value not in (*scores, None, "", []):
                return True
            doubts = _SECOND_THOUGHT.finditer(value) if isinstance(value, str) else ()
            if any(doubt[0].casefold() not in shown.casefold() for doubt in doubts):
                return True
    return False


def _plain_object(text: str) -> Json | None:
    """Return the reply if all of it is one JSON object. Most are, and this is the fast way."""

    def unique(pairs: list[tuple[str, Any]]) -> Json:
        if len(members := dict(pairs)) < len(pairs):
            raise ValueError("a key is repeated")
        return members

    with suppress(ValueError, RecursionError):
        found = json.loads(text, object_pairs_hook=unique, parse_constant=str, strict=False)
        return found if isinstance(found, dict) else None
    return None


def _only_object(answer: str, fields: Collection[str]) -> tuple[Json, str]:
    """Return the one object that holds a score, and the prose around it."""
    for verdict, start, end in _objects(answer):
        if not any(_scores(verdict, fields)):
            continue
        before, after = _FENCE.sub("", answer[:start]), _FENCE.sub("", answer[end:])
        another = re.search(rf"""["']({"|".join(fields)})\\?["']\s*:""", before + after)
        if another or re.search(r"\w", _COURTESY.sub("", after)):
            raise NoVerdictError(f"the judge's reply has no single score: {shorten(answer, 200)}")
        return verdict, before + after
    raise NoVerdictError(
        f"the judge's reply is not a JSON object with a score: {shorten(answer, 200)}"
    )


def _objects(text: str) -> Iterator[tuple[Json, int, int]]:
    """Yield each outermost object with its place.

    JSON5 is a grammar, so it guesses nothing. A library that repairs JSON reads `3 or 4` as 3.
    """
    import json5

    position = 0
    for _ in range(_MOST_OBJECTS):
        if not (opening := _OBJECT_START.search(text, position)):
            return
        position = opening.start() + 1
        with suppress(RecursionError):
            found, fault, end = json5.parse(
                text,
                start=opening.start(),
                consume_trailing=False,
                strict=False,
                allow_duplicate_keys=False,
                parse_constant=str,
            )
            if not fault and isinstance(found, dict):
                position = end
                yield found, opening.start(), end


def _could_be_quoted(
    verdict: Json, fields: Collection[str], shown: str, is_amid_prose: bool
) -> bool:
    """Whether the row holds this very object, or, for one amid prose, any score of it."""
    for field, score in _scores(verdict, fields):
        written = re.escape(as_text(score).removesuffix(".0"))
        pair = rf"""[{{,]\s*["'\\]*{field}["'\\]*\s*:\s*["'\\]*{written}(\.0+)?(?!\.?\d)"""
        if re.search(pair, shown, re.IGNORECASE):
            return is_amid_prose or _letters(as_text(verdict)) in _letters(shown)
    return False


def _scores(verdict: Json, fields: Collection[str]) -> Iterator[tuple[str, Any]]:
    for key, value in verdict.items():
        if key in fields:
            yield key, value
        elif isinstance(value, dict):
            yield from _scores(value, fields)


def _texts(row: Json) -> Iterator[str]:
    """Yield each input as the judge sees it, with JSON's line breaks turned back into spaces."""
    for value in row.values():
        yield _ESCAPED_SPACE.sub(" ", as_text(value))


def _letters(text: str) -> str:
    """Return the text without the spaces, quotes and escapes that copying it could change."""
    return re.sub(r"""[\s"'\\]""", "", _ESCAPED_SPACE.sub("", text)).casefold()
