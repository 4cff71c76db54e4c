"""What a conversion did, as JSON data and as text made from that data."""

import os
import statistics
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any

from converters.items import Item
from converters.layout import LABELLING_FOLDER
from converters.ledger import WITH_ITS_XML, Entry
from converters.plan import Plan
from darknet_py import tables
from darknet_py.dataset.datafile import SPLITS
from darknet_py.iterables import grouped
from darknet_py.wording import counted

VERSION = 1
LISTED, EXAMPLES = 10, 3
"""Up to `LISTED` cases of a reason are all named; of more, only `EXAMPLES`."""


def summarise(plan: Plan) -> dict[str, Any]:
    ledger, samples = plan.ledger, list(plan.samples)
    used = sum(item.xml is not None for item in plan.items) + len(
        {item.slice.path if item.series else item.source for item in plan.items}
    )
    folds = grouped((item for item in samples if item.fold), lambda item: item.fold or 0)
    recipe = plan.options.recipe if any(item.series for item in plan.items) else None
    return {
        "version": VERSION,
        "recipe": recipe.name if recipe else None,
        "classes": _classes(plan),
        "splits": {s: _counts([i for i in samples if i.split == s], plan) for s in SPLITS},
        "folds": [_counts(folds[fold], plan) for fold in sorted(folds)],
        "model_labelled": sum(item.model_labelled for item in samples),
        "for_labelling": len(plan.items) - len(samples),
        "files": {"found": ledger.files, "used": used, "left_out": ledger.files - used},
        "boxes": {
            "found": ledger.boxes,
            "used": sum(len(item.labels) for item in samples),
            "left_out": len(ledger.boxes_left_out),
        },
        "files_left_out": _entries(ledger.files_left_out),
        "boxes_left_out": _entries(ledger.boxes_left_out),
        "boxes_changed": _entries(ledger.changes),
        "warnings": ledger.warnings,
    }


def _counts(items: list[Item], plan: Plan) -> dict[str, Any]:
    boxes = Counter(label.class_id for item in items for label in item.labels)
    positive = sum(bool(item.labels) for item in items)
    return {
        "patients": len({item.patient or item.path for item in items}),
        "images": len(items),
        "positive": positive,
        "negative": len(items) - positive,
        "augmented": sum(len(plan.turns(item)) for item in items if item.split == "train"),
        "boxes": {name: boxes[class_id] for class_id, name in enumerate(plan.names)},
    }


def _classes(plan: Plan) -> list[dict[str, Any]]:
    def spread(values: list[float]) -> list[float] | None:
        figures = (min(values), statistics.median(values), max(values)) if values else ()
        return [round(figure, 1) for figure in figures] or None

    boxes: list[list[Any]] = [[] for _ in plan.names]
    for item in plan.samples:
        for label, box in zip(item.labels, item.boxes, strict=True):
            boxes[label.class_id].append(box)
    return [
        {
            "name": name,
            "boxes": len(own),
            "difficult": sum(box.difficult for box in own),
            "width": spread([box.right - box.left for box in own]),
            "height": spread([box.bottom - box.top for box in own]),
        }
        for name, own in zip(plan.names, boxes, strict=True)
    ]


def _entries(entries: Iterable[Entry]) -> list[dict[str, Any]]:
    """By reason, the rarest first: those are the ones to look into."""
    reasons = grouped(entries, lambda entry: entry.reason)
    return [
        {"reason": reason, "count": len(cases), "cases": [_case(case) for case in cases]}
        for reason, cases in sorted(reasons.items(), key=lambda pair: (len(pair[1]), pair[0]))
    ]


def _case(entry: Entry) -> dict[str, Any]:
    return {"file": entry.file, "line": entry.line, "detail": entry.detail}


def describe(summary: dict[str, Any], verbose: bool = False) -> str:
    """The summary for a terminal. `verbose` names every file."""
    sections = [
        *_reasons("Files left out", summary["files_left_out"], verbose),
        *_reasons("Boxes left out", summary["boxes_left_out"], verbose),
        *_reasons("Boxes to check", summary["boxes_changed"], verbose),
    ]
    if any(split["images"] for split in summary["splits"].values()):
        sections += _split_table(summary), _class_table(summary)
    totals = [
        "{}: {found} found, {used} used, {left_out} left out".format(kind.title(), **summary[kind])
        for kind in ("files", "boxes")
    ]
    sections.append("\n".join(totals))
    if "output" in summary:
        sections.append("\n".join(_destinations(summary)))
    return "\n\n".join(sections)


def _destinations(summary: dict[str, Any]) -> Iterator[str]:
    recipe = f" by recipe {summary['recipe']}" if summary["recipe"] else ""
    yield f"Wrote {summary['output']}{recipe}. Look at {summary['contact_sheet']}."
    if count := summary["model_labelled"]:
        images = counted(count, "image is", "images are")
        yield f"{images} model-labelled: nobody has saved the XML since."
    if count := summary["for_labelling"]:
        folder = os.path.join(summary["output"], LABELLING_FOLDER)
        slices = counted(count, "slice to label is", "slices to label are")
        yield f"{slices} in {folder}; then add that folder to the sources."
    yield f"{summary['key']} maps the images to their sources: keep it private."


def _reasons(title: str, reasons: list[dict[str, Any]], verbose: bool) -> Iterator[str]:
    lines = [title]
    for reason in reasons:
        cases = reason["cases"]
        details = {case["detail"] for case in cases}
        common = details.pop() if len(details) == 1 else ""
        lines.append(f"{len(cases):>6}  {reason['reason']}" + (f" ({common})" if common else ""))
        if reason["reason"] == WITH_ITS_XML and not verbose:
            continue
        shown = cases if verbose or len(cases) <= LISTED else cases[:EXAMPLES]
        for case in shown:
            place = f"{case['file']}:{case['line']}" if case["line"] else case["file"]
            detail = f" ({case['detail']})" if case["detail"] and not common else ""
            lines.append(f"{'':10}{place}{detail}")
        if len(shown) < len(cases):
            lines.append(f"{'':10}and {len(cases) - len(shown)} more (--verbose lists them)")
    if reasons:
        yield "\n".join(lines)


def _split_table(summary: dict[str, Any]) -> str:
    parts = summary["splits"] | {f"fold {n}": fold for n, fold in enumerate(summary["folds"], 1)}
    columns = ["patients", "images", "positive", "negative"]
    rows = [
        [name, *(part[column] for column in columns), sum(part["boxes"].values())]
        for name, part in parts.items()
    ]
    table = tables.render(["", *columns, "boxes"], rows)
    copies = summary["splits"]["train"]["augmented"]
    return f"{table}\ntrain also has {copies} turned and flipped copies" if copies else table


def _class_table(summary: dict[str, Any]) -> str:
    def spread(figures: list[float] | None) -> str:
        return "{1:.0f} ({0:.0f}-{2:.0f})".format(*figures) if figures else "-"

    rows = [
        [
            *(number, entry["name"]),
            *(summary["splits"][split]["boxes"][entry["name"]] for split in SPLITS),
            *(entry["difficult"], spread(entry["width"]), spread(entry["height"])),
        ]
        for number, entry in enumerate(summary["classes"])
    ]
    return tables.render(["", "class", *SPLITS, "difficult", "width, px", "height, px"], rows)
