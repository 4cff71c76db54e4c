"""Every figure for one set of detections."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict
from functools import cached_property
from typing import Any

import numpy as np

from darknet_py.arrays import Doubles, Ints
from darknet_py.dataset import Sample
from darknet_py.detect.detections import Detections
from darknet_py.detect.rows import ranking
from darknet_py.errors import DnpyError
from darknet_py.metrics import bootstrap, coco, counts
from darknet_py.metrics.curves import Curve
from darknet_py.metrics.flat import Found, Truths
from darknet_py.metrics.matching import match
from darknet_py.metrics.mistakes import BACKGROUND, confusion
from darknet_py.metrics.protocol import Protocol

Figures = dict[str, Any]
"""Plain values, ready for JSON. docs/evaluate.md lists the keys."""

_DARKNET = Protocol()


class Evaluation:
    """Detections matched to their samples' labels. A figure is computed when it is asked for."""

    def __init__(
        self,
        samples: Sequence[Sample],
        detections: Sequence[Detections],
        names: Sequence[str],
        protocol: Protocol = _DARKNET,
    ) -> None:
        if not samples:
            raise DnpyError("there are no images to score")
        if len(samples) != len(detections):
            raise ValueError(f"{len(samples)} samples, but detections for {len(detections)} images")
        self.samples, self.names, self.protocol = samples, names, protocol
        self.truths = Truths.of(samples, len(names), protocol.ignore_difficult)
        self._found = Found.of(detections, len(names))
        self.matches = match(self.truths, self._found, protocol.iou)

    @cached_property
    def curves(self) -> list[Curve]:
        """One for each class."""
        score, hit = self.matches.found.score, self.matches.hit
        classes = zip(self.matches.class_rows, self.truths.counts.tolist(), strict=True)
        return [Curve(score[rows], hit[rows], count, len(self.samples)) for rows, count in classes]

    @cached_property
    def pooled_curve(self) -> Curve:
        """All classes in one ranking."""
        order, truths = ranking(self.matches.found.score), int(self.truths.counts.sum())
        score, hit = self.matches.found.score[order], self.matches.hit[order]
        return Curve(score, hit, truths, len(self.samples))

    @cached_property
    def ap(self) -> Doubles:
        """For each class; 0 for one with no truths."""
        return np.array([curve.average_precision(self.protocol.points) for curve in self.curves])

    @property
    def map(self) -> float:
        return float(self.ap.mean())

    @cached_property
    def figures(self) -> Figures:
        protocol, matches = self.protocol, self.matches
        everything, group = list(range(len(self.names))), list(protocol.group)
        by_box = counts.box_counts(matches, protocol.threshold)
        by_image = counts.image_counts(matches, protocol.threshold)
        classes = [
            {"name": name, "ap": float(self.ap[index]), "ap_interval": self._interval([index])}
            | {"coco_ap": float(self._coco.ap[index].mean())}
            | self._class_figures(self.curves[index], by_box[index], by_image[index], index)
            for index, name in enumerate(self.names)
        ]
        all_boxes = counts.BoxCounts._make(map(sum, zip(*by_box, strict=True)))
        all_images = counts.ImageCounts._make(map(sum, zip(*by_image, strict=True)))
        return {
            "map": self.map,
            "map_interval": self._interval(everything),
            "group_map": float(self.ap[group].mean()) if group else None,
            "group_map_interval": self._interval(group) if group else None,
            "coco": self.coco_figures(),
            "images": len(self.samples),
            **self._class_figures(self.pooled_curve, all_boxes, all_images, None),
            "lesion_free": counts.lesion_free(matches, protocol.threshold, group or everything),
            "classes": classes,
            "confusion": self._confusion(),
            "protocol": self._protocol(),
            "notes": list(self._notes(classes)),
        }

    def coco_figures(self) -> dict[str, float]:
        """Means over the classes that have truths, as is COCO's way."""
        present = self.truths.counts > 0
        ap, recall = (table[present].sum(axis=0) / max(present.sum(), 1) for table in self._coco)
        means = {"ap": ap.mean(), "ap50": ap[0], "ap75": ap[5], "ar100": recall.mean()}
        return {name: float(mean) for name, mean in means.items()}

    @cached_property
    def _coco(self) -> coco.Coco:
        return coco.coco(self.truths, self._found)

    @cached_property
    def _units(self) -> Ints:
        return bootstrap.independent_units(self.samples)

    @cached_property
    def _resampled(self) -> Doubles | None:
        if not self.protocol.resamples or not self._units.any():
            return None
        return bootstrap.resampled_aps(self.matches, self._units, self.protocol)

    def _interval(self, classes: list[int]) -> bootstrap.Interval | None:
        return None if self._resampled is None else bootstrap.interval(self._resampled[:, classes])

    def _class_figures(
        self,
        curve: Curve,
        by_box: counts.BoxCounts,
        by_image: counts.ImageCounts,
        class_id: int | None,
    ) -> Figures:
        """What is given both for each class and, with `class_id` None, for all of them pooled."""
        truths, protocol = self.truths, self.protocol
        rows = ~truths.ignored & (class_id is None or truths.class_id == class_id)
        missed = self.matches.missed(protocol.threshold)[rows]
        best_f1, best_threshold = curve.best_f1()
        return {
            "truths": curve.truths,
            "detections": len(curve.score),
            **by_box.figures(),
            "break_even": curve.break_even(),
            "best_f1": best_f1,
            "best_threshold": best_threshold,
            "log_average_miss_rate": {
                "caltech": curve.log_average_miss_rate(),
                "per_image": counts.miss_rate_by_image(
                    truths.image[rows], missed, protocol.miss_floor
                ),
            },
            "per_image": by_image.figures(),
        }

    def _confusion(self) -> list[Figures]:
        cells = confusion(self.matches, self.protocol.threshold, self.protocol.iou)
        return [
            {
                "labelled": None if labelled == BACKGROUND else labelled,
                "found": None if found == BACKGROUND else found,
                "count": count,
            }
            for (labelled, found), count in sorted(cells.items())
        ]

    def _protocol(self) -> Figures:
        by_patient = any(sample.info.patient for sample in self.samples)
        return asdict(self.protocol) | {
            "group": [self.names[index] for index in self.protocol.group],
            "resampled": "patients" if by_patient else "images",
            "units": int(self._units.max()) + 1,
        }

    def _notes(self, classes: list[Figures]) -> Iterator[str]:
        """The reason for each figure that rests on a convention and not on the data."""
        present = self.truths.counts > 0
        if absent := [row["name"] for row in classes if not row["truths"]]:
            rest = (
                f" Over the other classes, mAP is {self.ap[present].mean():.2%}."
                if present.any()
                else ""
            )
            yield (
                f"No truths of {_some(absent)}: AP, recall and sensitivity count as 0, and the miss"
                f" rate as 1. As in Darknet, mAP includes that 0; COCO's AP leaves it out.{rest}"
            )
        if not len(self._found):
            yield "There are no detections: AP, precision and recall count as 0."
        elif silent := [row["name"] for row in classes if row["fn"] and not row["tp"] + row["fp"]]:
            yield (
                f"No detections of {_some(silent)} above {self.protocol.threshold:g}:"
                " precision and mean IoU count as 0."
            )
        if full := [row["name"] for row in classes if row["per_image"]["specificity"] is None]:
            yield f"No image is free of {_some(full)}, so there is no specificity to give."
        if self.protocol.resamples and not self._units.any():
            yield "There are no intervals: they need at least two patients, or two images."
        marked = sum(len(sample.info.difficult) for sample in self.samples)
        if marked and not self.protocol.ignore_difficult:
            yield (
                f"Boxes marked difficult ({marked}) count as truths, as they would in Darknet;"
                " --ignore-difficult leaves them out."
            )


def _some(names: Sequence[str], most: int = 8) -> str:
    rest = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(names[:most]) + rest


def mean_average_precision(
    samples: Sequence[Sample], detections: Sequence[Detections], classes: int
) -> float:
    """Darknet's mAP alone, for detections made with `Postprocess(MAP_THRESHOLD, nms)`."""
    return Evaluation(samples, detections, [""] * classes).map
