from pathlib import Path
from typing import Any

import click

from darknet_py import engines, tables
from darknet_py.cli import output
from darknet_py.cli.models import precision_option, threads_option, weights_option
from darknet_py.cli.options import PATH, json_option, size_option


@click.command("bench")
@click.argument("path", metavar="MODEL", type=PATH)
@click.argument("image", type=PATH, required=False)
@weights_option
@click.option(
    "--engine",
    "wanted",
    type=click.Choice(engines.ENGINES),
    multiple=True,
    help="Time only this engine; may be repeated.",
)
@precision_option
@threads_option
@size_option
@click.option(
    "--seconds",
    type=click.FloatRange(0, 3600),
    default=1.0,
    show_default=True,
    help="How long to spend on each figure.",
)
@json_option
def command(
    path: Path,
    image: Path | None,
    weights: Path | None,
    wanted: tuple[str, ...],
    seconds: float,
    as_json: bool,
    **options: Any,
) -> None:
    """Time each engine on MODEL, from an image's pixels to its detections.

    A cfg with no -w gets random weights. With no IMAGE, colour noise is used.
    """
    from darknet_py.detect.images import read_image
    from darknet_py.errors import DnpyError
    from darknet_py.model import timing

    load = timing.loader(path, weights, **options)
    default = load(engines.DEFAULT)
    pixels = read_image(image) if image else timing.noise(default.size)
    rows: list[dict[str, Any]] = []
    for engine in wanted or engines.ENGINES:
        try:
            model = load(engine)
        except DnpyError as error:
            if wanted:
                raise
            output.note(f"Left out {engine}: {error.message}")
            continue
        times = timing.measure(model, pixels, seconds)._asdict()
        milliseconds = {f"{name}_ms": 1000 * took for name, took in times.items()}
        rows.append({"engine": engine, "auto": engine == default.engine, **milliseconds})

    if as_json:
        output.show_json(rows)
    else:
        header = ("engine", "first image, ms", "one at a time, ms", "streamed, ms", "images/s")
        output.show(tables.render(header, list(map(_cells, rows))))


def _cells(row: dict[str, Any]) -> list[str]:
    figures = row["first_ms"], row["single_ms"], row["streamed_ms"], 1000 / row["streamed_ms"]
    return [row["engine"] + " (auto)" * row["auto"], *(f"{figure:,.1f}" for figure in figures)]
