"""Fills a template. Every value that goes into one comes out as text."""

from base64 import b64encode
from hashlib import sha256
from importlib.resources import files

from jinja2 import Environment, PackageLoader, StrictUndefined

from promptdiff.report.content import highlights, numbers, wording
from promptdiff.report.content.safe_text import printable


def render_page(template: str, **values: object) -> str:
    templates = Environment(
        loader=PackageLoader(__package__),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    templates.globals.update(highlights=highlights, numbers=numbers, wording=wording, **values)
    style, script = _asset("page.css"), _asset("filter.js")
    # If escaping ever failed, this policy would still let only our style and script run.
    policy = (
        f"default-src 'none'; style-src {_hash(style)}; script-src {_hash(script)}; "
        "base-uri 'none'; form-action 'none'"
    )
    page = templates.get_template(template).render(style=style, script=script, policy=policy)
    return printable(page)


def _asset(name: str) -> str:
    return files(__package__).joinpath("templates", name).read_text(encoding="utf-8")


def _hash(source: str) -> str:
    return f"'sha256-{b64encode(sha256(source.encode()).digest()).decode()}'"
