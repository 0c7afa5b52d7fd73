"""The shell of a page: one file that makes no request and runs no script but its own."""

import base64
import hashlib
import re
from collections.abc import Iterator
from functools import cache
from importlib.resources import files

import jinja2
import orjson
from markupsafe import Markup, escape

from evalreg.foundation.text import UNPRINTABLE, visible
from evalreg.foundation.version import __version__
from evalreg.reports import tables, wording
from evalreg.reports.page import links

_STYLES = ("base", "figures", "rows")
#: They become one script, in this order, so each can use what the others declare.
_SCRIPTS = (
    "dom", "frame", "view", "data", "filters", "diff", "fields", "detail", "runs", "list",
    "export", "controls", "browser",
)  # fmt: skip

# A page can be printed to a CI log, so it spells `::` and `##` in a way that no runner obeys.
_LOG_COMMAND = re.compile(":(?=:)|#(?=#)")


def render(template: str, **values: object) -> Iterator[str]:
    """Yield the page of `templates/TEMPLATE.html.jinja`, which extends `shell.html.jinja`.

    Every value is escaped, unless it is `Markup`.
    """
    return _environment().get_template(f"{template}.html.jinja").generate(**values)


@cache
def _environment() -> jinja2.Environment:
    style = "\n".join(_asset(f"styles/{name}.css") for name in _STYLES)
    script = "\n".join(['"use strict";\n', *(_asset(f"scripts/{name}.js") for name in _SCRIPTS)])
    policy = (
        f"default-src 'none'; style-src {_hash(style)}; script-src {_hash(script)};"
        " base-uri 'none'; form-action 'none'; require-trusted-types-for 'script'"
    )
    environment = jinja2.Environment(
        loader=jinja2.FunctionLoader(lambda name: _asset(f"templates/{name}")),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        finalize=_as_html,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters["grouped"] = "{:,}".format
    environment.globals.update(tables=tables, wording=wording, links=links, version=__version__)
    environment.globals.update(policy=Markup(policy), style=Markup(style), script=Markup(script))
    return environment


def as_script_data(value: object) -> Markup:
    """Return JSON that cannot end its script element, and that printing leaves as it is."""
    text = orjson.dumps(value).decode().replace("<", "\\u003c").replace("##", "#\\u0023")
    # Of the unprintable characters, JSON leaves only one as it is in ASCII.
    if not text.isascii() or "\x7f" in text:
        text = UNPRINTABLE.sub(lambda found: f"\\u{ord(found[0]):04x}", text)
    return Markup(text)


def _as_html(value: object) -> Markup:
    if isinstance(value, Markup):
        return value
    text = str(escape(visible(str(value))))
    return Markup(_LOG_COMMAND.sub(lambda found: f"&#{ord(found[0])};", text))


def _asset(name: str) -> str:
    return (files("evalreg.reports.page") / name).read_text(encoding="utf-8")


def _hash(text: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}'"
