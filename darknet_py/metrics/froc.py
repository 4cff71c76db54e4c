"""FROC: the share of lesions found, against false lesions per study (docs/scan.md)."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from darknet_py.arrays import Doubles
from darknet_py.ct.geometry import Placement
from darknet_py.ct.lesions import MAX_BOXES, Linker, on_slice
from darknet_py.ct.stack import Stack
from darknet_py.dataset import Dataset, Sample
from darknet_py.detect.boxes import holds_centre, iou, to_xyxy
from darknet_py.detect.detections import Detections
from darknet_py.errors import DnpyError
from darknet_py.iterables import grouped
from darknet_py.metrics.comparison import Comparison

RATES = 1 / 8, 1 / 4, 1 / 2, 1, 2, 4, 8

_FALSE, _IGNORED = -1, -2


class Study(NamedTuple):
    """The one series that stands for a study."""

    samples: Sequence[Sample]
    placements: Sequence[Placement]
    """Both are in the order of the slices."""


class Froc(NamedTuple):
    studies: int
    lesions: int
    points: Doubles
    """Rows of (lowest score kept, false lesions per study, sensitivity), as the score falls."""

    def sensitivity(self, rate: float) -> float:
        """The best that any threshold gives with at most `rate` false lesions per study."""
        return float(self.points[self.points[:, 1] <= rate, 2].max(initial=0))

    @property
    def mean(self) -> float:
        return sum(map(self.sensitivity, RATES)) / len(RATES)

    @property
    def figures(self) -> dict[str, Any]:
        keys = "score", "false_per_study", "sensitivity"
        return {
            "studies": self.studies,
            "lesions": self.lesions,
            "false_per_study": list(RATES),
            "sensitivity": list(map(self.sensitivity, RATES)),
            "mean": self.mean,
            "curve": [dict(zip(keys, point, strict=True)) for point in self.points.tolist()],
        }


def whole_studies(dataset: Dataset, samples: Sequence[Sample]) -> list[Study]:
    """For each study, its series with the most slices. Call it before inference, to fail early."""
    slices = [sample for sample in samples if not sample.info.augmented]
    if not all(sample.info.series and sample.info.geometry for sample in slices):
        message = "has images that are not slices of a known series, so there is no FROC"
        raise DnpyError(message, dataset.path, help="make it from DICOM with `dnpy convert`")
    chosen = []
    for own in grouped(slices, lambda sample: (sample.info.patient, sample.info.study)).values():
        series = grouped(own, lambda sample: sample.info.series or "")
        candidates = [_whole(dataset, name, series[name]) for name in sorted(series)]
        chosen.append(max(candidates, key=lambda study: len(study.samples)))
    return chosen


def _whole(dataset: Dataset, name: str, samples: list[Sample]) -> Study:
    pairs = [(sample, Placement.from_dict(sample.info.geometry or {})) for sample in samples]
    pairs.sort(key=lambda pair: pair[1].number)
    known = dataset.manifest.series.get(name)
    numbers = [placement.number for _, placement in pairs]
    if not (known and known.complete and len(pairs) == known.slices == len(set(numbers))):
        raise DnpyError(
            f"lacks slices of series {name}, so FROC would miss the false lesions on them",
            dataset.path,
            help="convert whole series; --negatives takes slices with no XML as free of lesions",
        )
    return Study(*zip(*pairs, strict=True))


def add_froc(comparison: Comparison, studies: Sequence[Study]) -> None:
    """Put each setting's FROC, pooled over the folds, into the comparison's figures."""
    protocol, figures = comparison.protocol, comparison.figures
    for row, runs in zip(figures["comparison"], comparison.runs.values(), strict=True):
        pairs = (pair for run in runs for pair in zip(run.samples, run.detections, strict=True))
        found = {sample.image: detections for sample, detections in pairs}
        row["froc"] = froc(studies, found, protocol.group, protocol.ignore_difficult).figures
    figures["froc"] = figures["comparison"][0]["froc"]


def froc(
    studies: Sequence[Study],
    detections: Mapping[Path, Detections],
    classes: Sequence[int] = (),
    ignore_difficult: bool = False,
) -> Froc:
    """Score the detections on each sample's image. `classes` are the lesions; empty means all."""
    lesions, steps = 0, [np.zeros((0, 3))]
    for study in studies:
        stack = Stack([placement.geometry for placement in study.placements])
        labelled = [_labels(sample, ignore_difficult) for sample in study.samples]
        truths = Linker(stack, _on_slices(labelled, study, classes))
        lesions += sum(lesion.score > 0 for lesion in truths.lesions())
        found = _on_slices([detections[sample.image] for sample in study.samples], study, classes)
        linker = Linker(stack, [boxes.best_first()[:MAX_BOXES] for boxes in found])
        steps.append(np.reshape(list(_steps(linker, truths)), (-1, 3)))
    return Froc(len(studies), lesions, _curve(np.concatenate(steps), len(studies), lesions))


def _labels(sample: Sample, ignore_difficult: bool) -> Detections:
    """Truths score 1, and boxes to ignore score 0: a lesion with only those is ignored."""
    rows = np.reshape([*sample.labels, *sample.ignored], (-1, 5))
    score = np.zeros(len(rows))
    score[: len(sample.labels)] = ~sample.difficult if ignore_difficult else 1
    return Detections(to_xyxy(rows[:, 1:]), score, rows[:, 0])


def _on_slices(images: list[Detections], study: Study, classes: Sequence[int]) -> list[Detections]:
    if classes:
        images = [boxes[np.isin(boxes.class_id, classes)] for boxes in images]
    pairs = zip(images, study.placements, strict=True)
    return [on_slice(boxes, placed.transform, placed.geometry) for boxes, placed in pairs]


def _steps(found: Linker, truths: Linker) -> Iterator[tuple[float, int, int]]:
    """As each box is taken in: its score, and the change in false lesions and in truths hit."""
    targets: dict[int, int] = {}
    hits: Counter[int] = Counter()
    for row, joined in enumerate(found.grow()):
        before = hits[_FALSE]
        gained = 0
        if row not in joined:
            target = targets[row] = _target(found, row, truths)
            hits[target] += 1
            gained += target >= 0 and hits[target] == 1
        for target in (targets.pop(leader) for leader in joined if leader != row):
            hits[target] -= 1
            gained -= target >= 0 and hits[target] == 0
        if gained or hits[_FALSE] != before:
            yield float(found.score[row]), hits[_FALSE] - before, gained


def _target(found: Linker, row: int, truths: Linker) -> int:
    """The true lesion that a box's centre lies in."""
    box = found.xyxy[row]
    near = np.flatnonzero(
        (truths.slice == found.slice[row]) & (truths.class_id == found.class_id[row])
    )
    near = near[holds_centre(truths.xyxy[near], box)]
    if not len(near):
        return _FALSE
    leader = truths.leader(int(near[iou(truths.xyxy[near], box).argmax()]))
    return leader if truths.score[leader] else _IGNORED


def _curve(steps: Doubles, studies: int, lesions: int) -> Doubles:
    steps = steps[np.argsort(-steps[:, 0], kind="stable")]
    points = np.column_stack([steps[:, 0], steps[:, 1:].cumsum(axis=0)])
    # No threshold parts equal scores.
    points = points[np.diff(points[:, 0], append=-1) != 0]
    # False lesions run together at low thresholds, which must not pass for having fewer.
    points[:, 1] = np.maximum.accumulate(points[:, 1])
    return np.asarray(points / (1, studies, max(lesions, 1)))
