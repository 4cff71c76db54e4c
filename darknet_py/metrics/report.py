"""The folder that `dnpy eval -o` writes: one page with everything, and its parts as files."""

import json
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from darknet_py import pages, tables
from darknet_py.arrays import Doubles
from darknet_py.detect.boxes import intersection
from darknet_py.detect.detections import Detections
from darknet_py.detect.draw import draw
from darknet_py.detect.images import encode_image, read_image, scaled_to
from darknet_py.files import StrPath, protect_inputs, write_bytes
from darknet_py.metrics import plots, summary
from darknet_py.metrics.comparison import Comparison
from darknet_py.metrics.evaluation import Evaluation
from darknet_py.metrics.mistakes import worst_false_boxes, worst_misses

PAGE = "eval.html"
EXAMPLES = 12
PICTURE_SIDE = 560

_TRUTH, _HIT, _FALSE, _MISSED = (110, 230, 140), (130, 195, 255), (255, 110, 110), (255, 215, 70)


class Example(NamedTuple):
    """A mistake on its image. `file` has no folders, as those may hold a patient's name."""

    jpeg: bytes
    name: str
    remark: str
    file: str


def write_report(
    comparison: Comparison, folder: Path, title: str, inputs: Iterable[StrPath | None] = ()
) -> Path:
    """Write the files, none of which may be one of `inputs`, and return the page's path."""
    figures, evaluation = comparison.figures, comparison.main
    texts = summary.all_tables(figures)
    charts = {
        "precision-recall.svg": plots.precision_recall(evaluation),
        "miss-rate.svg": plots.miss_rate(evaluation),
        "confusion.svg": plots.confusion_matrix(evaluation),
    }
    if "froc" in figures:
        charts["froc.svg"] = plots.froc(figures["froc"])
    page = pages.render(
        Path(__file__).with_name("report.html"),
        title=title,
        figures=figures,
        tables=texts,
        charts=charts,
        named_classes=plots.MAX_NAMED_CLASSES,
        misses=list(_misses(evaluation)),
        false_boxes=list(_false_boxes(evaluation)),
        colours={"truth": _TRUTH, "hit": _HIT, "false box": _FALSE, "missed truth": _MISSED},
    )
    # Written even with one row, so that the table of an earlier run cannot stay behind.
    texts["comparison"] = summary.comparison_table(figures)
    documents = {
        **{f"{name}.csv": tables.render(t.header, t.rows, "csv") for name, t in texts.items()},
        "eval.json": json.dumps(figures, indent=1, allow_nan=False),
        PAGE: page,
    }
    files = charts | {name: f"{t}\n".encode("utf-8", "replace") for name, t in documents.items()}
    inputs = list(inputs)
    for name in files:
        protect_inputs(folder / name, inputs)
    _remove_earlier_froc(folder)
    for name, content in files.items():
        write_bytes(folder / name, content)
    return folder / PAGE


def _remove_earlier_froc(folder: Path) -> None:
    """It would pass for this run's. Files of those names that no run wrote are left alone."""
    earlier = folder / "eval.json"
    if earlier.is_file() and b'"froc": {' in earlier.read_bytes():
        for name in ("froc.csv", "froc.svg"):
            (folder / name).unlink(missing_ok=True)


def _misses(evaluation: Evaluation) -> Iterator[Example]:
    matches, truths = evaluation.matches, evaluation.truths
    for row in worst_misses(matches, evaluation.protocol.threshold, EXAMPLES):
        score, class_id = matches.truth_score[row], truths.class_id[row]
        remark = f"scored only {score:.1%}" if score else "has no matching box at any score"
        yield _example(evaluation, truths.image[row], truths.xyxy[row], class_id, remark, _MISSED)


def _false_boxes(evaluation: Evaluation) -> Iterator[Example]:
    matches, found = evaluation.matches, evaluation.matches.found
    for row in worst_false_boxes(matches, evaluation.protocol.threshold, EXAMPLES):
        class_id = found.class_id[row]
        remark = f"scored {found.score[row]:.0%}" + ", a second box" * int(matches.truth[row] >= 0)
        yield _example(evaluation, found.image[row], found.xyxy[row], class_id, remark, _FALSE)


def _example(
    evaluation: Evaluation,
    image: int,
    box: Doubles,
    class_id: int,
    remark: str,
    colour: tuple[int, int, int],
) -> Example:
    """The mistake's box, drawn over the truths and detections that touch it."""
    path = evaluation.samples[image].image
    picture = scaled_to(read_image(path), PICTURE_SIDE)

    truths, found, hit = evaluation.truths, evaluation.matches.found, evaluation.matches.hit
    shown = (found.image == image) & (found.score > evaluation.protocol.threshold)
    layers = [
        (truths.xyxy, truths.class_id, truths.image == image, _TRUTH),
        (found.xyxy, found.class_id, shown & hit, _HIT),
        (found.xyxy, found.class_id, shown & ~hit, _FALSE),
    ]
    for xyxy, class_ids, rows, tint in layers:
        near = Detections(xyxy[rows], np.ones(rows.sum()), class_ids[rows])
        near = near[intersection(xyxy[rows], box) > 0]
        picture = draw(picture, near, evaluation.names, scores=False, colour=tint, zoom=1.3)
    mistake = Detections([box], [1], [class_id])
    picture = draw(picture, mistake, evaluation.names, scores=False, colour=colour, zoom=1.7)
    return Example(encode_image(picture, ".jpg"), evaluation.names[class_id], remark, path.name)
