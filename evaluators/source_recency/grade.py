"""Does the answer cite enough recent sources?"""

from _lib.answers import answer_text, setting
from _lib.dates import parse_date, required_date
from _lib.strict_json import parse_json


def grade(sample, item):
    as_of = required_date(item, "as_of_date")
    max_age = setting(item, "max_source_age_days", 14)
    sources = cited_sources(answer_text(item))
    if not sources:
        return 0.0
    ages = [(as_of - date).days for date in map(source_date, sources) if date]
    recent = len([age for age in ages if 0 <= age <= max_age])
    needed = setting(item, "min_sources", 1)
    if recent >= needed:
        return 1.0
    if not ages:
        print("no source has a date that can be read")
        return 0.0
    print(f"sources at most {max_age} days old: {recent} of {len(sources)}, and {needed} needed")
    return 0.5


def cited_sources(answer):
    """Return the answer's sources. If it has none, print why."""
    try:
        data = parse_json(answer)
    except ValueError as error:
        print(f"the answer is not JSON: {error}")
        return []
    sources = data.get("sources") if isinstance(data, dict) else None
    if isinstance(sources, list) and sources:
        # A page that is listed twice is one source.
        urls = [each.get("url") if isinstance(each, dict) else None for each in sources]
        return [each for n, each in enumerate(sources) if not urls[n] or urls[n] not in urls[:n]]
    print("the answer lists no `sources`")
    return []


def source_date(source):
    if not isinstance(source, dict):
        return None
    return parse_date(
        source.get("published_or_updated_date")
        or source.get("published_date")
        or source.get("updated_date")
    )
