"""Reading dates in the forms that sources use, the same way in every locale."""

import datetime
import re

MONTHS = "january february march april may june july august september october november december"
DAY_FIRST = r"(?P<day>[0-9]{1,2})\s+(?P<month>[a-z]+)\.?,?\s+(?P<year>[0-9]{4})"
MONTH_FIRST = r"(?P<month>[a-z]+)\.?\s+(?P<day>[0-9]{1,2}),?\s+(?P<year>[0-9]{4})"


def parse_date(value):
    """Return the date in `2026-10-07`, an ISO timestamp, `26 Oct 2026` or `October 26, 2026`.

    Anything else gives None. A timestamp counts on the day that it names, whatever its offset.
    """
    if not isinstance(value, str):
        return None
    text = value.strip()
    try:
        if text[4:5] == text[7:8] == "-" and text[10:11] in "Tt ":
            return datetime.datetime.fromisoformat(text.upper()).date()
        return parse_written_date(text.lower())
    except ValueError:
        return None


def parse_written_date(text):
    found = re.fullmatch(DAY_FIRST, text) or re.fullmatch(MONTH_FIRST, text)
    for number, month in enumerate(MONTHS.split() if found else (), 1):
        if found["month"] in (month, month[:3]) or (found["month"], number) == ("sept", 9):
            return datetime.date(int(found["year"]), number, int(found["day"]))
    return None
