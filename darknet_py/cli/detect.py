from collections.abc import Iterator
from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING

import click

from darknet_py.cli import output
from darknet_py.cli.frames import Run
from darknet_py.cli.models import (
    Filters,
    Loader,
    filter_options,
    model_options,
    nms_option,
    thresh_option,
)
from darknet_py.cli.options import PATH, TYPED_PATH, json_option, size_option
from darknet_py.cli.recipes import recipe_options

if TYPE_CHECKING:
    from darknet_py.arrays import Pixels
    from darknet_py.ct.recipe import Recipe
    from darknet_py.detect.detections import Detections
    from darknet_py.detect.inputs import Frame
    from darknet_py.detect.pictures import Pictures
    from darknet_py.detect.postprocess import Postprocess


@click.command("detect")
@click.argument("path", metavar="MODEL", type=PATH)
@click.argument("sources", metavar="INPUT...", nargs=-1, required=True, type=TYPED_PATH)
@model_options
@size_option
@click.option(
    "--letterbox/--stretch",
    default=None,
    help="Keep each image's aspect, or fill the input.  [default: the cfg's]",
)
@recipe_options
@thresh_option
@nms_option
@filter_options
@click.option("-o", "--output", "out", type=PATH, help="A folder for pictures with the boxes.")
@json_option
def command(
    path: Path,
    sources: tuple[str, ...],
    load: Loader,
    size: tuple[int, int] | None,
    letterbox: bool | None,
    recipe: "Recipe | None",
    thresh: float,
    nms: str | None,
    filters: Filters,
    out: Path | None,
    as_json: bool,
) -> None:
    """Find objects in images, folders, lists of images, video and DICOM.

    MODEL is a cfg with -w, or an .onnx file from `dnpy export`.
    """
    from dataclasses import replace

    from darknet_py.detect.darknet_format import json_chunks, text_lines
    from darknet_py.detect.inputs import Inputs
    from darknet_py.detect.pictures import Pictures
    from darknet_py.errors import DnpyError

    model = load(path, size)
    if not model.is_detector:
        raise DnpyError("gives no boxes", path, help="for a classifier, use `dnpy classify`")
    if letterbox is not None:
        model.card = replace(model.card, fit="letterbox" if letterbox else "stretch")
    post = filters(model, thresh, nms)
    inputs = Inputs(sources, recipe or model.recipe, skip=[out] if out else [])
    run = Run(model, inputs)

    with Pictures(out, inputs, model.names) if out else nullcontext() as pictures:
        if pictures and pictures.key:
            output.note(f"The key to the pictures' names is {pictures.key}")
        frames = _detections(run, post, pictures)
        if as_json:
            for chunk in json_chunks(frames, model.names):
                click.echo(chunk, nl=False)
        else:
            for source, found in frames:
                output.show("\n".join([f"{source}:", *text_lines(found, model.names)]))
    run.finish()


def _detections(
    run: Run, post: "Postprocess", pictures: "Pictures | None"
) -> Iterator[tuple[str, "Detections"]]:
    def work(frame: "Frame", pixels: "Pixels") -> tuple["Detections", "Pixels | None"]:
        found = post(run.model.candidates(pixels, post.floor))
        return found, pictures.draw(frame, pixels, found) if pictures else None

    for frame, (found, picture) in run.results(work):
        if pictures and picture is not None:
            pictures.append(frame, picture)
        yield frame.source, frame.on_source(found)
