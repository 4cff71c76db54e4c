"""`dnpy eval`."""

from dataclasses import replace
from functools import partial
from itertools import chain, groupby, islice
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from darknet_py import tables
from darknet_py.cli import output
from darknet_py.cli.models import Filters, Loader, filter_options, model_options
from darknet_py.cli.options import PATH, SIZE, format_option, json_option
from darknet_py.extras import require
from darknet_py.files import check_folder

if TYPE_CHECKING:
    from darknet_py.detect.nms import Nms
    from darknet_py.metrics.comparison import Comparison
    from darknet_py.metrics.froc import Study
    from darknet_py.metrics.inputs import Part

FRACTION = click.FloatRange(0, 1)

option = partial(click.option, show_default=True)


def _listed(ctx: click.Context, param: click.Parameter, values: tuple[str, ...]) -> list[str]:
    """An option may be repeated, or given values with commas between."""
    return [word for value in values for word in map(str.strip, value.split(",")) if word]


def _sizes(ctx: click.Context, param: click.Parameter, values: tuple[str, ...]) -> list[Any]:
    return list(dict.fromkeys(SIZE(word, param, ctx) for word in _listed(ctx, param, values)))


@click.command()
@click.argument("data", type=PATH)
@click.argument("model", type=PATH, required=False)
@model_options
@option("--detections", type=PATH, help="Score Darknet's JSON in place of a model.")
@option(
    "--split",
    type=click.Choice(["valid", "test", "train"]),
    default="valid",
    help="The list to score.",
)
@option("--points", default=0, help="Recall points of AP: 0 (the area), 11 or 101.")
@option("--iou", type=FRACTION, default=0.5, help="A hit overlaps by more than this.")
@option("--thresh", "threshold", type=FRACTION, default=0.25, help="Score for the counts.")
@option("--min-score", type=FRACTION, help="Lowest score in AP.  [default: 0.005; saved: 0]")
@option("--group", multiple=True, metavar="A,B", help="The lesion classes, for their own mAP.")
@option("--ignore-difficult", is_flag=True, help="Ignore what dataset.json marks difficult.")
@option("--size", "sizes", multiple=True, callback=_sizes, metavar="S,WxH", help="Input sizes.")
@option(
    "--nms",
    "kinds",
    multiple=True,
    callback=_listed,
    metavar="KIND,KIND",
    help="Kinds of NMS.  [default: the cfg's]",
)
@filter_options
@option("--folds", is_flag=True, help="Score every fold; implied by {fold} in a path.")
@option("--froc", is_flag=True, help="Also score lesions in 3-D, per CT study.")
@option("--miss-floor", default=0.001, help="The ε of the miss rate per image.")
@option("--resamples", type=click.IntRange(0, 10_000), default=1000, help="For intervals.")
@option("--seed", type=click.IntRange(0), default=0, help="For intervals.")
@format_option
@option("-o", "--output", "folder", type=PATH, help="A folder for the page and its charts.")
@json_option
def command(
    data: Path,
    model: Path | None,
    load: Loader,
    detections: Path | None,
    split: str,
    min_score: float | None,
    group: tuple[str, ...],
    sizes: list[tuple[int, int]],
    kinds: list[str],
    filters: Filters,
    folds: bool,
    froc: bool,
    format: str,
    folder: Path | None,
    as_json: bool,
    **settings: Any,
) -> None:
    """Score a detector on a dataset. By default, mAP is that of `darknet detector map`.

    Several sizes or kinds of NMS, or --rules, add a table that compares them.

    \b
      dnpy eval obj.data net.cfg -w net.weights -o results
      dnpy eval obj.data net.cfg -w net.weights --size 416,608 --nms hard,soft-linear
      dnpy eval obj.data net.cfg -w 'fold{fold}/best.weights'
      dnpy eval obj.data --detections result.json
    """
    source = model or detections
    if not source or (model and detections):
        raise click.UsageError("give either MODEL or --detections")
    if detections and (sizes or load.weights or load.names):
        raise click.UsageError("--size, -w and --names need a MODEL, not --detections")
    if detections and not kinds and any(map(_given, ("nms_thresh", "sigma"))):
        raise click.UsageError("with --detections, --nms-thresh and --sigma need --nms")

    from darknet_py.dataset.names import class_ids
    from darknet_py.detect.nms import Nms
    from darknet_py.detect.rules import Rules
    from darknet_py.metrics import MAP_THRESHOLD, Protocol, inputs
    from darknet_py.metrics.comparison import Comparison

    if folder:
        require("matplotlib")
        check_folder(folder)
    per_fold = [path for path in (source, load.weights) if path and inputs.FOLD in str(path)]
    parts = inputs.read_parts(data, split, folds or bool(per_fold))
    for pattern in per_fold:
        inputs.require_files(parts, pattern)
    if model and len(parts) > 1 and not per_fold:
        output.warn("one model scores all the folds; write {fold} in its path to give each its own")
    studies = _studies(parts) if froc else None
    names = parts[0].dataset.names
    comparison = Comparison(
        names,
        Protocol(group=class_ids(group, names), **settings),
        Rules.read(filters.rules, names) if filters.rules else None,
        (MAP_THRESHOLD if model else 0) if min_score is None else min_score,
        first_fold=parts[0].fold or 0,
    )
    chosen = [Nms(kind, filters.nms_thresh, sigma=filters.sigma) for kind in kinds]
    if model:
        for part in parts:
            _add_model(comparison, part, model, load, sizes, chosen, filters)
    else:
        _add_saved(comparison, parts, source, chosen)

    if studies is not None:
        from darknet_py.metrics.froc import add_froc

        add_froc(comparison, studies)
    _show(comparison.figures, as_json, format)
    if folder:
        from darknet_py.metrics.report import write_report

        title = f"{(load.weights or source).name} on {data.name}"
        read = [part.path(path) for part in parts for path in (data, source)]
        output.note(f"Wrote {write_report(comparison, folder, title, read)}")


def _given(option: str) -> bool:
    source = click.get_current_context().get_parameter_source(option)
    return source is not click.core.ParameterSource.DEFAULT


def _studies(parts: list["Part"]) -> list["Study"]:
    from darknet_py.metrics.froc import whole_studies

    return [study for part in parts for study in whole_studies(part.dataset, part.samples)]


def _add_model(
    comparison: "Comparison",
    part: "Part",
    path: Path,
    load: Loader,
    sizes: list[tuple[int, int]],
    kinds: list["Nms"],
    filters: Filters,
) -> None:
    from darknet_py.metrics.inputs import check_model

    load = replace(load, weights=load.weights and part.path(load.weights))
    model = load(part.path(path), sizes[0] if sizes else None)
    check_model(model, part.dataset)
    own = replace(model.nms, threshold=filters.nms_thresh)
    kinds = [replace(nms, beta=own.beta) for nms in kinds] or [own]
    # Every size is checked before the first is run, and each is let go once it has run.
    pending = [model, *map(model.resized, sizes[1:])]
    while pending:
        model = pending.pop(0)
        label = "{}x{}".format(*model.size) + f", fold {part.fold}" * (part.fold is not None)
        track = partial(output.track, label=label, total=len(part.samples))
        comparison.add_model(model, part.samples, kinds, track)


def _add_saved(
    comparison: "Comparison", parts: list["Part"], pattern: Path, kinds: list["Nms"]
) -> None:
    """A file that serves several folds is read once."""
    from darknet_py.metrics.saved import read_saved

    for path, served in groupby(parts, lambda part: part.path(pattern)):
        folds = [part.samples for part in served]
        saved = iter(read_saved(path, list(chain(*folds)), comparison.names))
        for samples in folds:
            comparison.add_saved(list(islice(saved, len(samples))), samples, kinds)


def _show(figures: dict[str, Any], as_json: bool, format: str) -> None:
    from darknet_py.metrics.summary import all_tables

    if as_json:
        output.show_json(figures)
    else:
        captions = {"text": "{}\n", "markdown": "{}\n\n"}.get(format, "")
        texts = (
            captions.format(table.caption) + tables.render(table.header, table.rows, format)
            for table in all_tables(figures).values()
        )
        output.show("\n\n".join(texts))
    for note in figures["notes"]:
        output.note(f"note: {note}")
