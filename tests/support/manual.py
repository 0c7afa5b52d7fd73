"""The manual's pages, and the parts of them that are generated."""

import json
import re

from support.repository import CHECKOUT

PAGES = sorted([*CHECKOUT.glob("*.md"), *CHECKOUT.glob("docs/*.md")])
#: Between these comments stands a table of the named keys of a schema in schemas/.
KEY_TABLE = re.compile(r"(<!-- (?P<schema>\w+) keys: (?P<keys>.*?) -->\n).*?(<!-- end -->)", re.S)
_MOST_CHOICES = 10


def blocks(page, language):
    text = page.read_text(encoding="utf-8")
    return re.findall(rf"^ *```{language}\n(.*?)^ *```", text, re.MULTILINE | re.DOTALL)


def keys_of(name):
    """Return a schema's top-level keys and shared tables, each with its own schema."""
    schema = json.loads((CHECKOUT / f"schemas/{name}.schema.json").read_text(encoding="utf-8"))
    return schema["properties"] | schema.get("$defs", {})


def with_key_tables(text):
    """Return a page's text with each table of keys written anew."""

    def table(match):
        keys = keys_of(match["schema"])
        rows = [row for key in match["keys"].split() for row in _rows(key, keys[key])]
        return f"{match[1]}| Key | Meaning |\n|---|---|\n{''.join(rows)}{match[4]}"

    return KEY_TABLE.sub(table, text)


def _rows(key, schema):
    if about := schema.get("description"):
        yield f"| `{key}` | {about}{_unnamed_choices(schema)} |\n"
    elif shared := schema.get("$ref"):
        yield f"| `{key}` | A table with the keys of `{shared.rpartition('/')[2]}`, below. |\n"
    for name, inner in schema.get("properties", {}).items():
        yield from _rows(f"{key}.{name}", inner)
    named = schema.get("additionalProperties")
    if isinstance(named, dict):
        yield from _rows(f"{key}.NAME", named)
    for name, inner in schema.get("items", {}).get("properties", {}).items():
        yield from _rows(f"{key}[].{name}", inner)


def _unnamed_choices(schema):
    """Return a sentence that lists a key's values, unless its description already does."""
    choices = [f"`{each}`" for each in schema.get("items", schema).get("enum", ())]
    if len(choices) > _MOST_CHOICES or all(each in schema["description"] for each in choices):
        return ""
    return f" Values: {', '.join(choices)}."
