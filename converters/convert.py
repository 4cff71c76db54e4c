"""DICOM or images with LabelImg XML, to a Darknet dataset."""

import os
from collections.abc import Iterable
from typing import Any

from converters import writing
from converters.folder import OutputFolder
from converters.index import write_index
from converters.layout import LABELLING_FOLDER, SHEET
from converters.ledger import Entry
from converters.options import Options, Progress, no_progress
from converters.plan import Plan, make_plan
from converters.sheet import contact_sheet
from converters.summary import summarise
from darknet_py.detect.images import write_image
from darknet_py.errors import DnpyError
from darknet_py.files import StrPath, list_files
from darknet_py.workers import Workers

FILES_PER_WORKER = 250
"""Fewer are done by the time that another process has started."""

_NO_BOXES = (
    "SRC needs DICOM or images (not zipped) with LabelImg XML; --all writes slices to label, "
    "and --to voc or coco takes a Darknet dataset"
)


class NotConverted(DnpyError):
    """No dataset was made. `summary` says what became of each file."""

    summary: dict[str, Any]


def convert(
    sources: Iterable[StrPath],
    out: StrPath,
    options: Options,
    *,
    workers: int = 1,
    force: bool = False,
    strict: bool = False,
    progress: Progress = no_progress,
) -> dict[str, Any]:
    """Write the dataset and return its summary, as `dnpy convert --json` prints it.

    More than one worker spawns processes, so a script needs its `if __name__ == "__main__"`.
    """
    folder = OutputFolder(out, force)
    paths = _source_files(sources, folder)
    with Workers(min(workers, 1 + len(paths) // FILES_PER_WORKER), writing.__name__) as pool:
        plan = make_plan(paths, options, pool, progress)
        _stop_if_unfit(plan, strict)
        folder.claim(plan)
        _write_images(plan, folder, pool, progress)
    _stop_if_unfit(plan, strict)
    if not folder.finished:
        write_image(folder.path / SHEET, contact_sheet(plan, folder.path))
        if any(plan.samples):
            write_index(plan, folder.path)
        folder.finish()
    written = {"output": os.fspath(out), "key": str(folder.key)}
    return summarise(plan) | written | {"contact_sheet": os.path.join(out, SHEET)}


def _source_files(sources: Iterable[StrPath], folder: OutputFolder) -> list[str]:
    """Each file once, even if the sources overlap or hold the output."""
    sources = list(sources)
    if any(os.path.realpath(source) == str(folder.path) for source in sources):
        raise DnpyError("is both a source and the output", folder.shown, help="name another output")
    files = {os.path.abspath(path): path for path in list_files(sources, skip=[folder.path])}
    files.pop(str(folder.key), None)
    # Unread, XML drawn after `--all` would leave its slice unlabelled, or make it a negative.
    if drawn := sorted(map(str, (folder.path / LABELLING_FOLDER).rglob("*.xml"))):
        listed = {os.path.realpath(path) for path in files if path.endswith(".xml")}
        files |= {xml: xml for xml in drawn if os.path.realpath(xml) not in listed}
    return list(files.values())


def _write_images(plan: Plan, folder: OutputFolder, pool: Workers, progress: Progress) -> None:
    """Write them, and take those that cannot be decoded out of the plan."""
    results = pool.map(writing.run, writing.tasks(plan, folder.path))
    written, blank, finished = [], [], folder.finished
    with progress("Writing") as report:
        outcomes = zip(plan.items, (one for many in results for one in many), strict=True)
        for done, (item, outcome) in enumerate(outcomes, 1):
            report(done, len(plan.items))
            if isinstance(outcome, DnpyError):
                item.leave_out(plan.ledger, outcome.message, outcome.help)
                continue
            written.append(item)
            lines = (item.boxes[index].line for index in outcome.blank)
            blank += [Entry(str(item.xml), line, "is blanked by the recipe") for line in lines]
            if outcome.fresh and finished:
                finished = False
                folder.begin()
    plan.items = written
    if blank:
        plan.ledger.changes += blank
        plan.ledger.warnings.append(
            f"the recipe blanks {len(blank)} of {sum(len(item.boxes) for item in written)} boxes: "
            "nothing sets them off from their surroundings; choose another recipe or window"
        )


def _stop_if_unfit(plan: Plan, strict: bool) -> None:
    if not plan.items:
        error = NotConverted(
            "nothing is left to convert", help="" if plan.ledger.boxes else _NO_BOXES
        )
    elif strict and (plan.ledger.files_left_out or plan.ledger.boxes_left_out):
        error = NotConverted("files or boxes are left out, which --strict forbids")
    else:
        return
    error.summary = summarise(plan)
    raise error
