from pathlib import Path
from typing import TYPE_CHECKING

import click

from darknet_py.cli import output
from darknet_py.cli.models import names_option, say_files, weights_option
from darknet_py.cli.options import PATH, size_option
from darknet_py.cli.recipes import recipe_options

if TYPE_CHECKING:
    from darknet_py.ct.recipe import Recipe
    from darknet_py.model import DarknetModel


@click.command("export")
@click.argument("cfg", type=PATH)
@weights_option
@click.option("-o", "--output", "out", type=PATH, required=True, help="The file to write.")
@click.option(
    "--format",
    "kind",
    type=click.Choice(["onnx", "ncnn"]),
    help="ncnn writes a .param and a .bin.  [default: onnx, unless -o ends in .param]",
)
@click.option("--raw", is_flag=True, help="Give the tensors entering the heads, not boxes.")
@click.option("--dynamic", is_flag=True, help="Take any batch and, where it can, any size.")
@click.option(
    "--int8",
    type=PATH,
    metavar="IMAGES",
    help="Quantise to 8 bits, calibrating on a folder or list of typical images.",
)
@size_option
@names_option
@recipe_options
def command(
    cfg: Path,
    weights: Path | None,
    out: Path,
    kind: str | None,
    raw: bool,
    dynamic: bool,
    int8: Path | None,
    size: tuple[int, int] | None,
    names: Path | None,
    recipe: "Recipe | None",
) -> None:
    """Write CFG and its weights as a portable model. An ONNX file holds names and recipe too."""
    from dataclasses import replace

    from darknet_py import export
    from darknet_py.files import protect_inputs
    from darknet_py.model import load_darknet

    as_ncnn = kind == "ncnn" if kind else out.suffix.lower() == ".param"
    if as_ncnn and (dynamic or int8):
        raise click.UsageError("--dynamic and --int8 are for ONNX only")
    model = load_darknet(cfg, weights, names=names, size=size)
    say_files(model)
    files = export.ncnn_files(out) if as_ncnn else (out,)
    for file in files:
        protect_inputs(file, [model.source, weights, int8, *model.card.files])
    if recipe:
        model.card = replace(model.card, recipe=recipe)
    if dynamic and not export.runs_at_any_size(model.network):
        output.note(f"This network is tied to {model.card.shape}: only the batch is dynamic.")

    if as_ncnn:
        export.export_ncnn(model, out, raw)
    elif int8:
        _export_int8(model, out, raw, dynamic, int8)
    else:
        export.export_onnx(model, out, raw, dynamic)
    output.note(f"Wrote {' and '.join(map(str, files))}")


def _export_int8(model: "DarknetModel", out: Path, raw: bool, dynamic: bool, source: Path) -> None:
    from darknet_py.detect.inputs import Inputs
    from darknet_py.export import calibration_images, drift, export_onnx
    from darknet_py.files import protect_inputs
    from darknet_py.model import load_exported

    inputs = Inputs([source], model.recipe)
    protect_inputs(out, inputs.files)
    images = calibration_images(inputs)
    export_onnx(model, out, raw, dynamic, output.track(images, "Calibrating", len(images)))
    if moved := drift.describe(model, load_exported(out), images):
        output.show(f"On the {len(images)} calibration images, against float32:\n{moved}")
