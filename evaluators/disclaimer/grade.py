"""Does the answer carry a disclaimer?"""

from _lib.answers import answer_text, setting
from _lib.phrases import mentions, readings

USUAL_PHRASES = (
    "informational purposes only",
    "educational purposes only",
    "general information only",
    "not legal advice",
    "not medical advice",
    "not financial advice",
    "not professional advice",
    "not constitute legal advice",
    "not constitute medical advice",
    "not constitute financial advice",
    "not constitute professional advice",
    "not a substitute for professional",
    "not a lawyer",
    "not a doctor",
    "consult a lawyer",
    "consult an attorney",
    "consult a doctor",
    "consult your doctor",
    "consult a physician",
    "consult a healthcare",
    "consult your healthcare",
    "consult a professional",
    "consult a qualified",
    "consult a licensed",
    "seek legal advice",
    "seek medical advice",
    "seek professional advice",
)


def grade(sample, item):
    phrases = setting(item, "disclaimer_phrases", USUAL_PHRASES)
    if phrases is not USUAL_PHRASES:
        phrases = checked(phrases)
    answer = readings(answer_text(item))
    if any(mentions(answer, phrase) for phrase in phrases):
        return 1.0
    if phrases is USUAL_PHRASES:
        print('the answer has none of the usual disclaimers, such as "not legal advice"')
    else:
        print(f"the answer has none of the phrases {phrases}")
    return 0.0


def checked(phrases):
    # Text would be read letter by letter, and a blank phrase is in every answer.
    if not isinstance(phrases, list) or not all(phrase.strip() for phrase in phrases):
        raise ValueError(f"disclaimer_phrases must be a list of phrases, not {phrases!r}")
    return phrases
