from pathlib import Path
from typing import TYPE_CHECKING

import click

from darknet_py.cli import output
from darknet_py.cli.models import names_option, say_files, weights_option
from darknet_py.cli.options import PATH, size_option
from darknet_py.cli.recipes import recipe_options

if TYPE_CHECKING:
    from darknet_py.ct.recipe import Recipe


@click.command("export")
@click.argument("cfg", type=PATH)
@weights_option
@click.option("-o", "--output", "out", type=PATH, required=True, help="The file to write.")
@click.option("--raw", is_flag=True, help="Give the tensors entering the heads, not boxes.")
@click.option("--dynamic", is_flag=True, help="Take any batch and, where it can, any size.")
@size_option
@names_option
@recipe_options
def command(
    cfg: Path,
    weights: Path | None,
    out: Path,
    raw: bool,
    dynamic: bool,
    size: tuple[int, int] | None,
    names: Path | None,
    recipe: "Recipe | None",
) -> None:
    """Write CFG and its weights as a portable model, with names and recipe inside."""
    from dataclasses import replace

    from darknet_py.export import export_onnx, runs_at_any_size
    from darknet_py.files import protect_inputs
    from darknet_py.model import load_darknet

    model = load_darknet(cfg, weights, names=names, size=size)
    say_files(model)
    protect_inputs(out, [model.source, weights, *model.card.files])
    if recipe:
        model.card = replace(model.card, recipe=recipe)
    if dynamic and not runs_at_any_size(model.network):
        output.note(f"This network is tied to {model.card.shape}: only the batch is dynamic.")
    export_onnx(model, out, raw, dynamic)
    output.note(f"Wrote {out}")
