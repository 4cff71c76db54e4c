"""The boxes found on one image."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from darknet_py.arrays import Floats, Ints
from darknet_py.detect.boxes import to_centred, to_xyxy


@dataclass(init=False, eq=False, slots=True)
class Detections:
    """Parallel arrays with one row per (box, class). Index it as you would an array's rows.

    >>> found = Detections([[0, 0, 4, 2], [1, 1, 3, 3]], [0.9, 0.2], [0, 1], image_size=(8, 8))
    >>> found[found.score > 0.5].centred().tolist()
    [[0.25, 0.125, 0.5, 0.25]]
    """

    xyxy: Floats
    """N×4: left, top, right and bottom in the image's pixels, not clipped to it."""
    score: Floats
    class_id: Ints
    image_size: tuple[int, int]
    """(width, height). With (1, 1), `xyxy` is in fractions of the image."""
    raw_score: Floats
    """The score before any context rule."""
    rule: NDArray[np.object_] | None
    """The name of the rule that changed each score, or "". None where no rules were applied."""

    def __init__(
        self,
        xyxy: ArrayLike = (),
        score: ArrayLike = (),
        class_id: ArrayLike = (),
        image_size: tuple[int, int] = (1, 1),
        raw_score: ArrayLike | None = None,
        rule: ArrayLike | None = None,
    ) -> None:
        self.xyxy = np.asarray(xyxy, np.float32)
        if self.xyxy.shape == (0,):
            self.xyxy = self.xyxy.reshape(0, 4)
        if self.xyxy.shape[1:] != (4,):
            raise ValueError(f"xyxy has shape {self.xyxy.shape}; expected (N, 4)")
        self.score = self._column("score", score, np.float32)
        self.class_id = self._column("class_id", class_id, np.int64)
        self.image_size = image_size
        self.raw_score = (
            self.score if raw_score is None else self._column("raw_score", raw_score, np.float32)
        )
        self.rule = None if rule is None else self._column("rule", rule, object)

    def _column(self, name: str, values: ArrayLike, dtype: type) -> NDArray[Any]:
        column: NDArray[Any] = np.asarray(values, dtype)
        if column.shape != (len(self),):
            raise ValueError(f"{name} has shape {column.shape}; expected ({len(self)},)")
        return column

    @classmethod
    def from_scores(
        cls, boxes: Floats, scores: Floats, threshold: float, image_size: tuple[int, int]
    ) -> "Detections":
        """Candidates from a network: a row for each of the M×classes `scores` over `threshold`.

        `boxes` is M×4: centre x, y, width and height, as fractions of the image.
        """
        passed = np.flatnonzero(scores > threshold)
        box, class_id = np.divmod(passed, scores.shape[1])
        with np.errstate(over="ignore", invalid="ignore"):
            xyxy = to_xyxy(boxes.take(box, axis=0), image_size)
        found = cls(xyxy, scores.take(passed), class_id, image_size)
        # An untrained network's exp() can overflow, and such a box is nowhere.
        finite = np.isfinite(xyxy)
        return found if finite.all() else found[finite.all(axis=1)]

    def __len__(self) -> int:
        return len(self.xyxy)

    def __getitem__(self, rows: int | slice | ArrayLike) -> "Detections":
        index: Any = [rows] if isinstance(rows, int | np.integer) else rows
        return Detections(
            self.xyxy[index],
            self.score[index],
            self.class_id[index],
            self.image_size,
            None if self.raw_score is self.score else self.raw_score[index],
            None if self.rule is None else self.rule[index],
        )

    def centred(self) -> Floats:
        """N×4 in Darknet's form: centre x, y, width and height, as fractions of the image."""
        return to_centred(self.xyxy, self.image_size)

    def best_first(self) -> "Detections":
        """The rows by falling score. Ties keep their order."""
        return self[np.argsort(-self.score, kind="stable")]
