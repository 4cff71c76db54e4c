"""`dnpy scan`."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from darknet_py import tables
from darknet_py.cli import output, studies
from darknet_py.cli.options import PATH, folder_option, json_option

if TYPE_CHECKING:
    from darknet_py.ct.scan import Result, Search

LESIONS_SHOWN = 10


@click.command("scan")
@click.argument("model", type=PATH)
@click.argument("paths", metavar="STUDY...", nargs=-1, required=True, type=PATH)
@folder_option
@studies.search_options
@click.option("--classes", multiple=True, metavar="A,B", help="The lesions.  [default: all]")
@click.option("--dicom", is_flag=True, help="Also write results for a PACS; they name the patient.")
@studies.strict_option
@json_option
def command(
    search: "Search",
    paths: tuple[Path, ...],
    out: Path,
    classes: tuple[str, ...],
    dicom: bool,
    strict: bool,
    as_json: bool,
) -> None:
    """Find lesions in CT studies, in 3-D, and write a report for each series.

    MODEL is a cfg with -w, or an .onnx file from `dnpy export`. STUDY is any number of folders
    or files of DICOM. An interrupted run goes on when it is repeated.
    """
    from darknet_py.ct.keyfile import extend_key
    from darknet_py.ct.scan import ScanFolder
    from darknet_py.ct.scan.findings import INCOMPLETE, UNREADABLE
    from darknet_py.ct.scan.folder import REPORT

    folder = ScanFolder(out, search, studies.class_ids(classes, search), dicom)
    sources = studies.read_sources(paths, out)
    key = extend_key(out, {source.name: source.files for source in sources.items})
    results = []
    with studies.slice_progress(sources) as advance:
        for result in folder.scan(sources, advance):
            results.append(result)
            studies.warn_of(result.faults)
            if not as_json:
                _show(result)
    document = folder.finish(results)
    if as_json:
        series = [result.entry | {"source": result.source.path} for result in results]
        output.show_json(document | {"series": series})
    output.note(f"The report is {out / REPORT}\n{key} names the sources: keep it private.")

    statuses = [result.entry["status"] for result in results]
    flawed = sum(bool(r.faults) or r.entry["status"] == INCOMPLETE for r in results)
    studies.check_outcome(len(results), statuses.count(UNREADABLE), flawed, strict)


def _show(result: "Result") -> None:
    from darknet_py.ct.scan.report import verdict

    entry, lesions = result.entry, result.entry["lesions"]
    earlier = " (from an earlier run)" if result.reused else ""
    lines = [f"{result.source.path}, series {entry['series']}: {verdict(entry)}{earlier}"]
    lines += entry["notes"]
    rows = [
        (
            *(number, lesion["class"], f"{lesion['score']:.2f}", lesion["key_image"]),
            " x ".join(f"{mm:.0f}" for mm in lesion["size_mm"] or ()),
            ", ".join(f"{mm:.1f}" for mm in lesion["center_mm"] or ()),
        )
        for number, lesion in enumerate(lesions[:LESIONS_SHOWN], 1)
    ]
    if rows:
        header = "", "class", "score", "image", "size, mm", "centre, mm"
        lines += tables.render(header, rows).splitlines()
    if len(lesions) > LESIONS_SHOWN:
        lines.append(f"and {len(lesions) - LESIONS_SHOWN} more")
    output.show("\n  ".join(lines))
