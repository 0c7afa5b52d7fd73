"""Finding a row's phrases in an answer, as whole words, in any letter case and script."""

import json
import re

# The sandbox is not known to allow `unicodedata`, so these tables stand in for it.
# Typographic quotes and dashes, invisible and full-width characters, and the Turkish dotless i.
PLAIN_FORMS = {
    **dict.fromkeys((0x2018, 0x2019, 0x02BC), "'"),
    **dict.fromkeys((0x201C, 0x201D), '"'),
    **dict.fromkeys((*range(0x2010, 0x2015), 0x2212), "-"),
    **dict.fromkeys((0xAD, 0x200B, 0x200E, 0x200F, 0x2060, 0xFEFF), ""),
    **{code: code - 0xFEE0 for code in range(0xFF01, 0xFF5F)},
    0x131: "i",
}
# These put no space between words or, as Korean does, none before a particle.
UNSPACED = (
    "[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u2e80-\u9fff\uac00-\ud7af\uf900-\ufaff"
    "\U00020000-\U0003ffff]"
)
# A letter with its accents apart, Korean letters apart, and half-width kana.
DECOMPOSED = "\\w[\u0300-\u036f\u3099\u309a]+|[\u1100-\u11ff]{2,12}|[\uff66-\uff9d][\uff9e\uff9f]?"
# Around the place `\0`: 3.5, 3,000, 3:30, 3/4 and -3 are not 3, "can't" is not "can", nor C++ C.
JOINED = r"\d\0[.,:/]\d|\d[.,:/]\0\d|(?<!\w)-\0\d|n\0't\b|[a-z]\0(?:\+\+|#(?!\w))"
QUOTED = r"""'([^'\\]*)'|"([^"\\]*)\""""


def folded(text):
    """Return the text without differences of letter case, spacing, width or Markdown's bold."""
    if not text.isascii():
        text = text.translate(PLAIN_FORMS).casefold().replace("i\u0307", "i")
        text = re.sub(DECOMPOSED, composed, text)
    return " ".join(text.lower().replace("**", "").split())


def composed(found):
    """Return one character for its parts. The codec for domain names normalizes to NFKC."""
    try:
        return found[0].encode("idna").decode("idna")
    except UnicodeError:
        return found[0]


def phrases_in(item, column):
    """Return a column's phrases: a list, or text with `;`, `|` or a line break between them."""
    value = item.get(column)
    if isinstance(value, str):
        value = listed(value.strip(), column)
    elif type(value) in (int, float):
        value = [value]
    if not isinstance(value, list) or not all(map(is_phrase, value)):
        raise ValueError(f"{column} must be a phrase or a list of phrases, not {value!r}")
    return [str(phrase) for phrase in value]


def is_phrase(value):
    return type(value) in (str, int, float) and bool(folded(str(value)))


def listed(text, column):
    """Return the phrases in a cell of a table."""
    if text.startswith("["):
        try:
            return json.loads(text)
        except ValueError:
            # A list as Python prints it, and so as pandas saves it.
            if re.fullmatch(r"\[[\s,]*\]", re.sub(QUOTED, "", text)):
                return [single or double for single, double in re.findall(QUOTED, text)]
            raise ValueError(f"{column} starts like a list, and is not valid JSON") from None
    parts = text.replace("|", ";").replace("\n", ";").replace("\uff1b", ";").split(";")
    if len(parts) == 1 and re.search(r"[,\u3001\uff0c](?!\d{3}\b)", text):
        raise ValueError(
            f"{column} is {text!r}, which could be one phrase or several:"
            " put `;` between phrases, or after the only one"
        )
    return [part.strip() for part in parts if part.strip()]


def mentions(answer, phrase):
    """Whether the folded `answer` has the phrase, and not as part of a longer word or number."""
    phrase = folded(phrase)
    start = answer.find(phrase)
    while start >= 0:
        if is_boundary(answer, start) and is_boundary(answer, start + len(phrase)):
            return True
        start = answer.find(phrase, start + 1)
    return False


def is_boundary(text, index):
    if index in (0, len(text)) or " " in text[index - 1 : index + 1]:
        return True
    before, after = text[max(index - 2, 0) : index], text[index : index + 3]
    if is_in_word(after[0]) and not after[0].isalnum():
        return False
    if re.search(JOINED, f"{before}\0{after}"):
        return False
    pair = before[-1] + after[0]
    return not all(map(is_in_word, pair)) or bool(re.search(UNSPACED, pair))


def is_in_word(character):
    """Whether it is a letter, a digit or a mark such as a vowel sign, which `isalnum` misses."""
    return character not in "_\u00b7" and f"a{character}".isidentifier()
