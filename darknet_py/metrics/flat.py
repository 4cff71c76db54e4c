"""The boxes of a whole dataset as flat arrays, so that no metric loops over images."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from darknet_py.arrays import Bools, Doubles, Floats, Ints
from darknet_py.dataset import Sample
from darknet_py.detect.boxes import to_xyxy
from darknet_py.detect.detections import Detections
from darknet_py.detect.rows import pair_batches, ranking


@dataclass(frozen=True)
class Truths:
    """Every label. `xyxy` is in fractions of the image, and `image` is a sample's index."""

    xyxy: Doubles
    class_id: Ints
    image: Ints
    ignored: Bools
    """Difficult boxes: finding one is no hit and no mistake."""
    images: int
    classes: int

    @classmethod
    def of(cls, samples: Sequence[Sample], classes: int, ignore_difficult: bool) -> "Truths":
        labels = [sample.labels + sample.ignored for sample in samples]
        table = np.array([value for boxes in labels for box in boxes for value in box], np.float64)
        table = table.reshape(-1, 5)
        ignored: list[bool] = []
        for sample in samples:
            marked = ignore_difficult and sample.info.difficult
            ignored += sample.difficult.tolist() if marked else [False] * len(sample.labels)
            ignored += [True] * len(sample.ignored)
        image = np.arange(len(samples)).repeat([len(boxes) for boxes in labels])
        class_id = _class_ids(table[:, 0].astype(np.int64), classes)
        return cls(
            to_xyxy(table[:, 1:]), class_id, image, np.array(ignored, bool), len(samples), classes
        )

    @property
    def counts(self) -> Ints:
        """The truths of each class, without the ignored."""
        return np.bincount(self.class_id[~self.ignored], minlength=self.classes)


@dataclass(frozen=True)
class Found:
    """Every detection, by class and then by falling score. Ties are in the order of the images."""

    xyxy: Doubles
    class_id: Ints
    image: Ints
    score: Floats

    @classmethod
    def of(cls, detections: Sequence[Detections], classes: int) -> "Found":
        score = np.concatenate([found.score for found in detections])
        class_id = _class_ids(np.concatenate([found.class_id for found in detections]), classes)
        order = ranking(score)
        # NumPy sorts narrow integers by radix.
        order = order[class_id[order].astype(np.min_scalar_type(classes)).argsort(kind="stable")]
        image = np.arange(len(detections)).repeat([len(found) for found in detections])[order]
        sizes = np.array([found.image_size * 2 for found in detections], np.float64)
        xyxy = np.concatenate([found.xyxy for found in detections]).take(order, axis=0)
        return cls(xyxy / sizes.take(image, axis=0), class_id[order], image, score[order])

    def __len__(self) -> int:
        return len(self.score)

    def __getitem__(self, rows: Bools) -> "Found":
        if rows.all():
            return self
        xyxy = self.xyxy.compress(rows, axis=0)
        return Found(xyxy, self.class_id[rows], self.image[rows], self.score[rows])

    def class_rows(self, classes: int) -> list[slice]:
        ends = self.class_id.searchsorted(np.arange(classes + 1)).tolist()
        return list(map(slice, ends, ends[1:]))


def cell(boxes: Found | Truths, classes: int) -> Ints:
    """A number for each box that is the same within one class of one image."""
    return boxes.image * classes + boxes.class_id


def equal_keys(a: Ints, b: Ints) -> Iterator[tuple[Ints, Ints]]:
    """In batches, every pair of a row of `a` and a row of `b` with the same key, in row order."""
    order = b.argsort(kind="stable")
    wanted = np.flatnonzero(np.isin(a, b))
    first, last = (b[order].searchsorted(a[wanted], side) for side in ("left", "right"))
    for rows, partners in pair_batches(first, last - first):
        yield wanted[rows], order[partners]


def _class_ids(class_id: Ints, classes: int) -> Ints:
    if len(stray := class_id[(class_id < 0) | (class_id >= classes)]):
        raise ValueError(f"class {stray[0]} is not one of the {classes} classes")
    return class_id
