"""Does the answer have every phrase that its row asks for?"""

from _lib.answers import answer_text
from _lib.phrases import mentions, phrases_in, readings


def grade(sample, item):
    phrases, answer = phrases_in(item, "must_include"), readings(answer_text(item))
    missing = [phrase for phrase in phrases if not mentions(answer, phrase)]
    if missing:
        print(f"the answer lacks {missing}")
        return 1 - len(missing) / len(phrases)
    if not phrases and item["must_include"] not in ([], "[]"):
        raise ValueError("must_include is blank: write [] if the row asks for nothing")
    return 1.0
