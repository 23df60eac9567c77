"""The templates, for the server and for files alike."""

import functools
import re
import time
from urllib.parse import quote, urlencode

import jinja2
from markupsafe import Markup

from farm.report.standing import series_name
from farm.report.web import charts, wording
from farm.store import EMULATED
from farm.verdict import EXACT

POLICY = "default-src 'none'; style-src 'unsafe-inline'; img-src data:; form-action 'self'"
"""No script can run, even if some text were to escape."""


def render(template: str, *, served: bool = True, **values: object) -> str:
    """A page that is not `served` has no link to any other."""
    page = _environment().get_template(f"{template}.html")
    return page.render(served=served, now=time.time(), **values)


def url(*path: str, **query: object) -> str:
    given = {name: value for name, value in query.items() if value not in (None, "")}
    address = "/" + "/".join(quote(part, safe="") for part in path)
    return f"{address}?{urlencode(given)}" if given else address


def prose(message: str) -> Markup:
    """A message, escaped, with what it has in backquotes set as code."""
    pieces = enumerate(re.split(r"`([^`\n]+)`", message))
    code = Markup("<code>{}</code>")
    return Markup().join(code.format(piece) if at % 2 else piece for at, piece in pieces)


@functools.cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    filters = (
        *(wording.status, wording.tone, wording.glyph, wording.compiler_name, series_name),
        *(wording.number, wording.counted, wording.short, wording.error, wording.change),
        *(wording.span, wording.moment, charts.shades, prose),
    )
    environment.filters.update({function.__name__: function for function in filters})
    environment.globals.update(
        url=url, POLICY=POLICY, MEANINGS=wording.MEANINGS, EMULATED=EMULATED, EXACT=EXACT
    )
    return environment
