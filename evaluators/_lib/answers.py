"""Reading the answer under test, and a row's settings."""


def answer_text(item):
    """Return the answer. A row without one is a fault in the dataset, and not a score of 0."""
    # The adapter fills this place in every kind of run, and a target's reply wins it over any
    # `response` column.
    answer = item.get("sample.output_text")
    if not isinstance(answer, str):
        raise ValueError("the row has no answer" if answer is None else "the answer is not text")
    return answer


def setting(item, name, default):
    """Return a column, or `default` where the row lacks it. 0 and an empty list are settings."""
    value = item.get(name)
    return default if value is None else value
