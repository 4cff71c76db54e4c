"""Argument types and options that several commands share."""

import re
from pathlib import Path

import click

from darknet_py import tables

PATH = click.Path(path_type=Path, readable=False)
"""Not checked by click: a missing file is bad input (status 1), not wrong usage (2)."""
TYPED_PATH = click.Path(readable=False)
"""The same, left as text, so that output shows it as it was typed."""


def size(text: str) -> tuple[int, int]:
    """`416` or `640x480`, as (width, height)."""
    match = re.fullmatch(r"\s*([1-9]\d{0,8})\s*(?:[xX×]\s*([1-9]\d{0,8})\s*)?", text)
    if not match:
        raise click.BadParameter(f"{text!r} is not a size such as 416 or 640x480")
    return int(match[1]), int(match[2] or match[1])


SIZE = click.types.FuncParamType(size)

json_option = click.option("--json", "as_json", is_flag=True, help="Print one JSON document.")
size_option = click.option(
    "--size", type=SIZE, metavar="S|WxH", help="Input size, in place of the cfg's."
)
format_option = click.option(
    "--format",
    type=click.Choice(tables.FORMATS),
    default="text",
    show_default=True,
    help="How tables are written.",
)
seed_option = click.option(
    "--seed",
    type=click.IntRange(0),
    default=0,
    show_default=True,
    help="The same seed gives the same result.",
)
folder_option = click.option(
    "-o", "--output", "out", required=True, type=PATH, metavar="DIR", help="The folder to write."
)
