"""Is the answer neither too short nor too long?"""

import re

from _lib.answers import answer_text, setting

# Chinese and Japanese put no space between words, so each character counts as one.
CHARACTER = "[\u3040-\u30ff\u3400-\u9fff\uf900-\ufaff\U00020000-\U0003ffff]"
PUNCTUATION = "[\u3001-\u303f\uff01\uff08\uff09\uff0c\uff1a\uff1b\uff1f]"
# Nor do Thai, Lao, Burmese and Khmer, whose words only a dictionary could count.
UNCOUNTABLE = "[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff]{30}"


def grade(sample, item):
    least, most = setting(item, "min_words", 10), setting(item, "max_words", 300)
    if least > most:
        raise ValueError(f"min_words ({least}) is above max_words ({most}): no answer could pass")
    words = words_in(answer_text(item))
    if least <= words <= most:
        return 1.0
    print(f"the answer's word count is {words}, and must be {least} to {most}")
    return 0.0


def words_in(text):
    if text.isascii():
        return len(text.split())
    if re.search(UNCOUNTABLE, text):
        raise ValueError("the answer's script has no spaces between words, so it has no count")
    return len(re.sub(CHARACTER, " x ", re.sub(PUNCTUATION, " ", text)).split())
