"""HTML pages that are one file: they work offline, and users' text in them stays text."""

from base64 import b64encode
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined

BASE = Path(__file__).with_name("page.html")
"""The frame and styles that every page extends. Its policy lets the browser fetch nothing."""


def render(template: Path, /, **values: object) -> str:
    """Fill a template that starts with `{% extends "page.html" %}`.

    Values are escaped; give data to a script with the `tojson` filter. The `data_uri` filter
    embeds a file's bytes: `{{ picture | data_uri("image/png") }}`.
    """
    environment = Environment(
        loader=FileSystemLoader([template.parent, BASE.parent]),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["data_uri"] = data_uri
    return environment.get_template(template.name).render(values)


def data_uri(content: bytes, media_type: str) -> str:
    return f"data:{media_type};base64,{b64encode(content).decode()}"
