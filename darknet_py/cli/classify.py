from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from darknet_py.cli import output
from darknet_py.cli.frames import Run
from darknet_py.cli.models import Loader, model_options
from darknet_py.cli.options import PATH, TYPED_PATH, json_option, size_option
from darknet_py.cli.recipes import recipe_options

if TYPE_CHECKING:
    from darknet_py.arrays import Pixels
    from darknet_py.ct.recipe import Recipe


@click.command("classify")
@click.argument("path", metavar="MODEL", type=PATH)
@click.argument("sources", metavar="INPUT...", nargs=-1, required=True, type=TYPED_PATH)
@model_options
@size_option
@recipe_options
@click.option("--top", type=click.IntRange(1), default=5, show_default=True, help="How many.")
@json_option
def command(
    path: Path,
    sources: tuple[str, ...],
    load: Loader,
    size: tuple[int, int] | None,
    recipe: "Recipe | None",
    top: int,
    as_json: bool,
) -> None:
    """Give the top classes of images, folders, lists of images, video and DICOM.

    MODEL is a cfg with -w, or an .onnx file from `dnpy export`.
    """
    import numpy as np

    from darknet_py.detect.inputs import Inputs
    from darknet_py.errors import DnpyError

    model = load(path, size)

    def best(_: object, pixels: "Pixels") -> list[dict[str, Any]]:
        scores = model.classify(pixels)
        if not np.isfinite(scores).all():
            raise DnpyError("gives scores that are not finite", path, help="check the weights")
        return [
            {"class_id": n, "name": model.names[n], "confidence": float(scores[n])}
            for n in np.argsort(-scores, kind="stable")[:top].tolist()
        ]

    run = Run(model, Inputs(sources, recipe or model.recipe))
    results = run.results(best)
    if as_json:
        output.show_json(
            [
                {"frame_id": number, "filename": frame.source, "classes": classes}
                for number, (frame, classes) in enumerate(results, 1)
            ]
        )
    else:
        for frame, classes in results:
            lines = (f"{one['name']}: {one['confidence']:f}" for one in classes)
            output.show("\n".join([f"{frame.source}:", *lines]))
    run.finish()
