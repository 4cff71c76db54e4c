"""The choices that a score depends on. The defaults are those of `darknet detector map`."""

from dataclasses import dataclass

from darknet_py.errors import DnpyError

MAP_THRESHOLD = 0.005
"""Darknet's AP takes in every detection above this score."""


@dataclass(frozen=True)
class Protocol:
    iou: float = 0.5
    """A detection must overlap a truth by more than this."""
    points: int = 0
    """Recall levels at which AP samples precision; 0 for the whole area."""
    threshold: float = 0.25
    """Counts, and the figures made from them, take in the detections above this score."""
    group: tuple[int, ...] = ()
    """The classes that are lesions: they get an mAP of their own. Empty means all."""
    ignore_difficult: bool = False
    """Make ignore boxes of the labels that `dataset.json` marks, which Darknet counts as truths."""
    miss_floor: float = 0.001
    """The ε that stands for an image's miss rate of 0, whose logarithm does not exist."""
    resamples: int = 1000
    """For the intervals; 0 for none."""
    seed: int = 0

    def __post_init__(self) -> None:
        for name, value in (("IoU threshold", self.iou), ("score threshold", self.threshold)):
            if not 0 <= value <= 1:
                raise DnpyError(f"the {name} is {value}; it must be from 0 to 1")
        if not 0 < self.miss_floor <= 1:
            raise DnpyError(f"the miss rate's floor is {self.miss_floor}; try 0.001")
        if self.points and not 2 <= self.points <= 10_001:
            raise DnpyError(f"AP cannot use {self.points} points", help="use 0, 11 or 101")
