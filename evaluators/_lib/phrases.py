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
ESCAPES = r'(?:\\u[0-9a-fA-F]{4}|\\["\\/bfnrt])+'
# What an amount can do without: the comma of 1,000, the zeros of 50.00 and $19.90, the gap of 5 %.
FILLERS = r"(?<=\d)(?:,(?=\d{3}\b)|\.00\b| (?=%))|([$\u20ac\u00a3]\d+\.[1-9])0\b"
QUOTED = r"""'([^'\\]*)'|"([^"\\]*)\""""


def folded(text):
    """Return the text without differences of letter case, spacing, width or Markdown's bold."""
    if not text.isascii():
        text = text.translate(PLAIN_FORMS).casefold().replace("i\u0307", "i")
        text = re.sub(DECOMPOSED, composed, text)
    return " ".join(text.lower().replace("**", "").split())


def readings(answer):
    """Return the folded answer, and the same with JSON's escapes undone and its amounts plain."""
    unescaped = re.sub(ESCAPES, lambda found: json.loads(f'"{found[0]}"'), answer)
    texts = set(map(folded, {answer, unescaped}))
    return texts | set(map(plain_amounts, texts))


def plain_amounts(text):
    return re.sub(FILLERS, r"\1", text)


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
    # pandas holds 4711 as 4711.0 once its column has a gap.
    return [str(each).removesuffix(".0") if type(each) is float else str(each) for each in value]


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


def mentions(answers, phrase):
    """Whether any of an answer's `readings` has the phrase."""
    phrase = folded(phrase)
    return any(has(each, form) for form in {phrase, plain_amounts(phrase)} for each in answers)


def has(answer, phrase):
    """Whether the answer has the phrase, and not as part of a longer word or number."""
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
