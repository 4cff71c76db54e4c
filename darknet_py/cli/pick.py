"""`dnpy pick`."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from darknet_py.cli import output, studies
from darknet_py.cli.options import PATH, folder_option, json_option

if TYPE_CHECKING:
    from converters.pick import Picked
    from darknet_py.ct.scan import Search


@click.command("pick")
@click.argument("model", type=PATH)
@click.argument("paths", metavar="ARCHIVE...", nargs=-1, required=True, type=PATH)
@click.option("--require", required=True, multiple=True, metavar="A,B", help="What a slice shows.")
@folder_option
@studies.search_options
@studies.strict_option
@json_option
def command(
    search: "Search",
    paths: tuple[Path, ...],
    require: tuple[str, ...],
    out: Path,
    strict: bool,
    as_json: bool,
) -> None:
    """Write the CT slices that show all the required classes, as PNG with LabelImg XML.

    Correct the XML, then run `dnpy convert ARCHIVE DIR`. An interrupted run goes on when it is
    repeated, and no XML is ever overwritten.
    """
    from converters.pick import VERSION, PickFolder
    from darknet_py.ct.keyfile import extend_key

    if not (required := studies.class_ids(require, search)):
        raise click.UsageError("--require names no class")
    folder = PickFolder(out, search, required)
    sources = studies.read_sources(paths, out)
    rows = []
    picked: dict[str, str] = {}
    try:
        with studies.slice_progress(sources) as advance:
            for result in folder.pick(sources, advance):
                picked |= {f"{s}.png": os.path.abspath(path) for s, path in result.stems.items()}
                rows.append(row := _row(result))
                studies.warn_of(result.faults)
                if not as_json:
                    earlier = " (from an earlier run)" if result.reused else ""
                    counts = f"{len(result.stems)} of {row['slices']} slices"
                    counts = counts if row["read"] else "Could not be read"
                    output.show(f"{row['source']}, series {row['series']}: {counts}{earlier}")
    finally:
        key = extend_key(out, picked)
    if as_json:
        totals = {"slices": sources.slices, "picked": len(picked)}
        output.show_json({"version": VERSION, **totals, "series": rows})
    output.note(f"Picked {len(picked)} of {sources.slices} slices into {out}, model-labelled.")
    output.note(f"{key} names the sources: keep it private.")

    flawed = [row for row in rows if row["faults"]]
    studies.check_outcome(len(rows), sum(not row["read"] for row in rows), len(flawed), strict)


def _row(result: "Picked") -> dict[str, Any]:
    source = result.source
    slices = len(source.series.slices) if source.series else 0
    return {
        "series": source.name,
        "source": source.path,
        "slices": slices,
        "read": slices - len(result.unread),
        "picked": list(result.stems),
        "faults": list(map(str, result.faults)),
    }
