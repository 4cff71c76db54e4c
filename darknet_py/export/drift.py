"""How far a model's answers moved when its precision was lowered."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from darknet_py.detect.boxes import iou
from darknet_py.detect.detections import Detections
from darknet_py.model import Image, Model

SAME_BOX = 0.5
"""The overlap from which two boxes of one class are the same detection."""


class Drift(NamedTuple):
    before: int
    after: int
    overlaps: list[float]
    """For each detection that is in both."""
    score_changes: list[float]

    def __str__(self) -> str:
        kept = len(self.overlaps)
        text = f"{kept} of {self.before} detections remain, and {self.after - kept} are new."
        return text + (
            f" They overlap their originals by {np.mean(self.overlaps):.3f} on average, and "
            f"their scores moved by {np.mean(self.score_changes):.3f}, "
            f"at most {max(self.score_changes):.3f}."
            if kept
            else ""
        )


def describe(exact: Model, rounded: Model, images: Sequence[Image]) -> str | None:
    """A sentence or two, or None if `rounded` gives neither boxes nor classes."""
    if rounded.is_detector:
        return str(drift(list(exact.stream(images)), list(rounded.stream(images))))
    if exact.is_detector or not exact.names:
        return None
    before, after = (np.argmax(list(m.map(m.classify, images)), 1) for m in (exact, rounded))
    return f"The top class is the same on {np.sum(before == after)} of {len(images)} images."


def drift(before: Sequence[Detections], after: Sequence[Detections]) -> Drift:
    """Each image's detections, best first, are paired with those that they overlap most."""
    total = Drift(sum(map(len, before)), sum(map(len, after)), [], [])
    for old, new in zip(before, after, strict=True):
        free = np.ones(len(new), bool)
        for box, score, class_id in zip(old.xyxy, old.score, old.class_id, strict=True):
            overlaps = iou(box, new.xyxy) * (free & (new.class_id == class_id))
            if overlaps.max(initial=0) >= SAME_BOX:
                match = overlaps.argmax()
                free[match] = False
                total.overlaps.append(float(overlaps[match]))
                total.score_changes.append(abs(float(new.score[match] - score)))
    return total
