"""The times that an HTTP reply's headers give. Names are looked up in lower case."""

import re
from collections.abc import Mapping
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime


def retry_after(headers: Mapping[str, str]) -> float | None:
    """Return the seconds that the server asks us to wait."""
    for name, unit in (("retry-after-ms", 0.001), ("retry-after", 1.0)):
        if re.fullmatch(r"[0-9]+(\.[0-9]+)?", given := headers.get(name, "").strip()):
            return float(given) * unit
    if until := http_date(headers.get("retry-after", "")):
        now = http_date(headers.get("date", "")) or datetime.now(UTC)
        return max((until - now).total_seconds(), 0)
    return None


def http_date(text: str) -> datetime | None:
    try:
        moment = parsedate_to_datetime(text)
    except ValueError:
        return None
    return moment if moment.tzinfo else moment.replace(tzinfo=UTC)
