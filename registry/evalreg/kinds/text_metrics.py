"""Texts that a text-overlap built-in cannot read, and would score wrongly in silence.

The causes follow the tokenizers of `azure-ai-evaluation`, which the service also uses.
"""

import re
import string
import unicodedata
from collections.abc import Callable, Iterator

from evalreg.foundation.definition import BUILTIN_PREFIX, Json

HINT = "grade such rows with `builtin.similarity` or with code that splits their words"
#: Thai, Lao, Myanmar, Khmer, kana and Han: a run that is longer than their words are.
_UNSPACED = "[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff]{9}"


def _rouge(text: str, is_reference: bool) -> str | None:
    # ROUGE keeps a to z and 0 to 9. A word that only loses an accented letter can still match.
    if is_reference and text.strip() and not any(map(str.isalnum, text)):
        return "has no letter or digit, and it ignores all else"
    if text.isascii():
        return None
    dropped = (each for each in set(text) if each.isalpha() or each.isdecimal())
    if not all(each.isascii() or _is_latin(each) for each in dropped):
        return "has non-Latin letters or digits, which it drops"
    words = re.findall(r"[^\W\d_]{2,}", text.lower())
    if any(word.isalpha() and not re.search("[a-z]", word) for word in words):
        return "has a word with no letter from a to z, which it drops"
    return None


def _is_latin(letter: str) -> bool:
    return unicodedata.name(letter, "").startswith("LATIN") or letter in "ªºµʼ"


def _by_spaces(text: str, is_reference: bool) -> str | None:
    if not text.isascii() and re.search(_UNSPACED, text):
        return "has no spaces between its words, so it would take a sentence for one word"
    return None


def _f1(text: str, is_reference: bool) -> str | None:
    words = set(text.lower().translate(str.maketrans("", "", string.punctuation)).split())
    if is_reference and text.strip() and words <= {"a", "an", "the"}:
        return "has only articles and punctuation, which it drops"
    return _by_spaces(text, is_reference)


_READERS: dict[str, Callable[[str, bool], str | None]] = {
    f"{BUILTIN_PREFIX}rouge_score": _rouge,
    f"{BUILTIN_PREFIX}f1_score": _f1,
    f"{BUILTIN_PREFIX}bleu_score": _by_spaces,
    f"{BUILTIN_PREFIX}gleu_score": _by_spaces,
    f"{BUILTIN_PREFIX}meteor_score": _by_spaces,
}


def is_text_metric(evaluator: str) -> bool:
    return evaluator in _READERS


def unreadable(evaluator: str, inputs: Json) -> Iterator[str]:
    """Yield why the evaluator cannot read each of these inputs. No text of theirs is quoted."""
    if reader := _READERS.get(evaluator):
        for name in ("response", "ground_truth"):
            text = inputs.get(name)
            if isinstance(text, str) and (cause := reader(text, name == "ground_truth")):
                yield f"`{evaluator}` cannot read the row: `{name}` {cause}"
