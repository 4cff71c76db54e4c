"""`dnpy anchors`."""

from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from darknet_py import tables
from darknet_py.cli import output
from darknet_py.cli.options import PATH, json_option, seed_option, size_option

if TYPE_CHECKING:
    from darknet_py.dataset import Dataset, Sample
    from darknet_py.metrics.anchors import AnchorFit, Choice

PLOT_SUFFIXES = (".svg", ".png", ".pdf")


@click.command()
@click.argument("data", type=PATH)
@click.argument("cfg", type=PATH)
@size_option
@click.option(
    "--split",
    type=click.Choice(["train", "valid", "test"]),
    help="The list to fit.  [default: train, or valid if there is none]",
)
@seed_option
@click.option("--plot", type=PATH, help="Draw the old and new anchors: .svg, .png or .pdf.")
@click.option("-o", "--output", "out", type=PATH, help="Write the cfg with the new anchors.")
@click.option("-i", "--in-place", is_flag=True, help="Write the new anchors into CFG itself.")
@json_option
def command(
    data: Path,
    cfg: Path,
    size: tuple[int, int] | None,
    split: str | None,
    seed: int,
    plot: Path | None,
    out: Path | None,
    in_place: bool,
    as_json: bool,
) -> None:
    """Fit a cfg's anchors to a dataset's boxes, and show how the old and the new ones fit.

    Weights are tied to the anchors that they were trained with: fit before training.
    """
    if plot and plot.suffix.lower() not in PLOT_SUFFIXES:
        raise click.BadParameter(f"must end in {' or '.join(PLOT_SUFFIXES)}", param_hint="--plot")
    if in_place and (out or not cfg.is_file()):
        raise click.UsageError("--in-place needs a CFG file of your own, and no -o")

    from darknet_py.dataset import Dataset
    from darknet_py.extras import require
    from darknet_py.files import protect_inputs, write_bytes
    from darknet_py.metrics.anchors import fit_anchors
    from darknet_py.network import Network

    if plot:
        require("matplotlib")
    network, dataset = Network.read(cfg, size), Dataset.read(data)
    if not split and not dataset.has("train") and dataset.has("valid"):
        output.note(f"{data} has no `train` list, so the anchors are fitted to `valid`")
        split = "valid"
    samples = dataset.samples(split or "train")
    for path in filter(None, (out, plot)):
        protect_inputs(path, chain([network.cfg.source], _files(dataset, samples)))

    fit = fit_anchors(network, samples, seed)
    _show(fit, as_json)
    if plot:
        from darknet_py.metrics import plots

        write_bytes(plot, plots.anchors(fit, plot.suffix[1:].lower()))
        output.note(f"Wrote {plot}")
    if out := cfg if in_place else out:
        fit.cfg().write(out)
        output.note(f"Wrote {out}" + ("" if fit.better else " with the old anchors"))


def _files(dataset: "Dataset", samples: list["Sample"]) -> Iterator[Path | str | None]:
    from darknet_py.dataset.manifest import FILE_NAME
    from darknet_py.dataset.paths import find_label

    yield from (dataset.path, dataset.path.with_name(FILE_NAME))
    yield from map(dataset.data.find, dataset.data.entries)
    for sample in samples:
        yield from (sample.image, find_label(str(sample.image)))


def _show(fit: "AnchorFit", as_json: bool) -> None:
    def described(choice: "Choice") -> dict[str, Any]:
        keys = ("mean_iou", "targets", "untrained")
        return {"anchors": choice.anchors.tolist()} | {key: getattr(choice, key) for key in keys}

    old, new = fit.old, fit.new
    if as_json:
        document = {"boxes": len(fit.sizes), "size": fit.network.shape[:2], "better": fit.better}
        output.show_json(document | {"old": described(old), "new": described(new)})
    else:
        rows = [
            (f"anchor {index}", *(f"{w:.0f}x{h:.0f}" for w, h in pair))
            for index, pair in enumerate(zip(old.anchors, new.anchors, strict=True))
        ]
        rows.append(("mean IoU", f"{old.mean_iou:.1%}", f"{new.mean_iou:.1%}"))
        for head, *counts in zip(fit.heads, old.targets, new.targets, strict=True):
            grid = "{}x{}".format(*head.in_shape[:2])
            rows.append((f"targets of layer {head.index} ({grid} cells)", *map(str, counts)))
        if old.untrained or new.untrained:
            rows.append(("targets of no head", str(old.untrained), str(new.untrained)))
        title = "{:,} boxes at {}x{}".format(len(fit.sizes), *fit.network.shape[:2])
        output.show(f"{tables.render((title, 'old', 'new'), rows)}\n\nanchors = {fit.values}")
    if not fit.better:
        output.warn("the new anchors fit no better than the old ones: keep the old")
    elif new.untrained:
        output.warn(
            f"{new.untrained:,} of the boxes would not be trained on, as their nearest anchor is"
            " in no mask\n  help: put each anchor in one head's `mask`"
        )
