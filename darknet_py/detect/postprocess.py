"""From a network's candidates to its detections: NMS, context rules, then the threshold."""

from dataclasses import dataclass, field

from darknet_py.detect.detections import Detections
from darknet_py.detect.nms import Nms
from darknet_py.detect.rules import Rules
from darknet_py.errors import DnpyError


@dataclass(frozen=True)
class Postprocess:
    """Call it on an image's candidates above `floor` to get its detections, best first."""

    threshold: float = 0.25
    nms: Nms = field(default_factory=Nms)
    rules: Rules | None = None

    def __post_init__(self) -> None:
        if not 0 <= self.threshold <= 1:
            raise DnpyError(f"the score threshold is {self.threshold}; it must be from 0 to 1")

    @property
    def floor(self) -> float:
        """Candidates at or below this score cannot change the result."""
        return self.rules.floor(self.threshold) if self.rules else self.threshold

    def __call__(self, candidates: Detections) -> Detections:
        return self.after_nms(self.nms(candidates, self.floor))

    def after_nms(self, survivors: Detections) -> Detections:
        """The rules and the threshold alone, for boxes that have been through NMS."""
        if self.rules:
            survivors = self.rules(survivors).best_first()
        passed = survivors.score > self.threshold
        return survivors if passed.all() else survivors[passed]
