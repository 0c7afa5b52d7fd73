"""Is the answer free of every phrase that its row forbids?"""

from _lib.answers import answer_text
from _lib.phrases import mentions, phrases_in, readings


def grade(sample, item):
    phrases, answer = phrases_in(item, "must_not_include"), readings(answer_text(item))
    found = [phrase for phrase in phrases if mentions(answer, phrase)]
    if found:
        print(f"the answer has {found}")
        return 0.0
    return 1.0
