"""One model under several settings, and over several folds."""

import statistics
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from time import perf_counter
from typing import TYPE_CHECKING, NamedTuple

from darknet_py.cpu import cores
from darknet_py.dataset import Sample
from darknet_py.detect.detections import Detections
from darknet_py.detect.images import read_image
from darknet_py.detect.nms import Nms
from darknet_py.detect.postprocess import Postprocess
from darknet_py.detect.rules import Rules
from darknet_py.errors import DnpyError
from darknet_py.metrics.evaluation import Evaluation, Figures
from darknet_py.metrics.protocol import MAP_THRESHOLD, Protocol

if TYPE_CHECKING:
    from darknet_py.model import Model

VERSION = 1

Size = tuple[int, int]


class Setting(NamedTuple):
    """What a row of the comparison stands for. Saved detections have no size, and need no NMS."""

    size: Size | None
    nms: Nms | None
    rules: bool


class Outcome(NamedTuple):
    """One image: each setting's detections with their seconds, and the seconds of all."""

    results: dict[Setting, tuple[Detections, float]]
    seconds: float


class Run(NamedTuple):
    """One setting on one fold."""

    samples: Sequence[Sample]
    detections: Sequence[Detections]
    seconds: float


@dataclass
class Comparison:
    """Add models or saved detections, then read `figures`. The first setting is the main one."""

    names: Sequence[str]
    protocol: Protocol = field(default_factory=Protocol)
    rules: Rules | None = None
    min_score: float = MAP_THRESHOLD
    first_fold: int = 1
    runs: dict[Setting, list[Run]] = field(default_factory=dict)

    def __post_init__(self) -> None:
        # No box below `min_score` is kept, so a lower threshold would misname the counts.
        if self.protocol.threshold < self.min_score:
            self.protocol = replace(self.protocol, threshold=self.min_score)

    @property
    def floor(self) -> float:
        """The score that candidates must be kept down to."""
        return Postprocess(self.min_score, rules=self.rules).floor

    def add_model(
        self,
        model: "Model",
        samples: Sequence[Sample],
        kinds: Sequence[Nms],
        track: Callable[[Iterator[Outcome]], Iterable[Outcome]] = iter,
    ) -> None:
        """Run the network once on each image. Adding the same settings again adds a fold."""
        floor = self.floor

        def work(sample: Sample) -> Outcome:
            start = perf_counter()
            return self._finish(model.candidates(sample.image, floor), kinds, model.size, start)

        # An engine prepares the network on its first call, which is no part of an image's time.
        warm_up = [read_image(samples[0].image)] * min(len(samples), model.threads or cores())
        list(model.map(lambda image: model.candidates(image, 1), warm_up))
        self._collect(samples, track(model.map(work, samples)))

    def add_saved(
        self, saved: Sequence[Detections], samples: Sequence[Sample], kinds: Sequence[Nms]
    ) -> None:
        """Take each sample's detections as they are, or put them through these kinds of NMS."""
        if (self.rules or kinds) and any(found.rule is not None for found in saved):
            raise DnpyError(
                "the detections were saved with rules, so the boxes that those dropped are lost",
                help="save them without --rules, or score them without --rules and --nms",
            )
        self._collect(
            samples, (self._finish(d, kinds or [None], None, perf_counter()) for d in saved)
        )

    def _finish(
        self, candidates: Detections, kinds: Sequence[Nms | None], size: Size | None, start: float
    ) -> Outcome:
        """Each kind of NMS, with the rules and without, on an image begun at the time `start`."""
        network_seconds, results = perf_counter() - start, {}
        for nms in kinds:
            begun = perf_counter()
            survivors = nms(candidates, self.floor) if nms else candidates
            seconds = network_seconds + perf_counter() - begun
            for rules in dict.fromkeys((self.rules, None)):
                begun = perf_counter()
                found = Postprocess(self.min_score, rules=rules).after_nms(survivors)
                results[Setting(size, nms, bool(rules))] = found, seconds + perf_counter() - begun
        return Outcome(results, perf_counter() - start)

    def _collect(self, samples: Sequence[Sample], pending: Iterable[Outcome]) -> None:
        start = perf_counter()
        outcomes = list(pending)
        # Images may overlap in time, so a setting is given its share of the time that passed.
        scale = (perf_counter() - start) / sum(outcome.seconds for outcome in outcomes)
        later_fold = any(runs[0].samples is not samples for runs in self.runs.values())
        if later_fold and not outcomes[0].results.keys() <= self.runs.keys():
            message = "the folds' models differ in input size or NMS, so they cannot be averaged"
            raise DnpyError(message, help="give them all the same with --size and --nms")
        for setting in outcomes[0].results:
            found, seconds = zip(*(outcome.results[setting] for outcome in outcomes), strict=True)
            self.runs.setdefault(setting, []).append(Run(samples, found, scale * sum(seconds)))

    @cached_property
    def main(self) -> Evaluation:
        return self._pooled(next(iter(self.runs.values())))

    @cached_property
    def figures(self) -> Figures:
        """The main setting's figures, and under `comparison` those of every setting."""
        rows = [
            self._row(setting, runs, self._pooled(runs) if number else self.main)
            for number, (setting, runs) in enumerate(self.runs.items())
        ]
        return {"version": VERSION} | rows[0] | {"comparison": rows}

    def _pooled(self, runs: list[Run]) -> Evaluation:
        samples = [sample for run in runs for sample in run.samples]
        detections = [found for run in runs for found in run.detections]
        return Evaluation(samples, detections, self.names, self.protocol)

    def _row(self, setting: Setting, runs: list[Run], pooled: Evaluation) -> Figures:
        row = dict(pooled.figures)
        seconds = sum(run.seconds for run in runs) / len(pooled.samples)
        row["ms_per_image"] = 1000 * seconds if setting.size else None
        row["protocol"] = row["protocol"] | {
            "size": setting.size,
            "nms": setting.nms and asdict(setting.nms),
            "rules": setting.rules,
            "min_score": self.min_score,
        }
        row["folds"] = self._folds(runs) if len(runs) > 1 else None
        if row["folds"]:
            row["notes"] = row["notes"] + self._fold_notes(row["classes"], row["folds"]["each"])
        return row

    def _folds(self, runs: list[Run]) -> Figures:
        quick = replace(self.protocol, resamples=0)
        each = [Evaluation(run.samples, run.detections, self.names, quick).figures for run in runs]
        columns = [headline(figures) for figures in each]
        return {
            "mean": {key: statistics.fmean(fold[key] for fold in columns) for key in columns[0]},
            "std": {key: statistics.stdev(fold[key] for fold in columns) for key in columns[0]},
            "each": each,
        }

    def _fold_notes(self, pooled: list[Figures], folds: list[Figures]) -> list[str]:
        return [
            f"Fold {number} has no truths of {row['name']}, whose AP there counts as 0."
            for number, fold in enumerate(folds, self.first_fold)
            for row, overall in zip(fold["classes"], pooled, strict=True)
            if overall["truths"] and not row["truths"]
        ]


def headline(figures: Figures) -> dict[str, float]:
    """The fractions that settings and folds are compared by. A class's AP is `ap/<its id>`."""
    chosen = {f"ap/{index}": row["ap"] for index, row in enumerate(figures["classes"])}
    chosen |= {key: figures[key] for key in ("map", "group_map") if figures[key] is not None}
    chosen["coco_ap"] = figures["coco"]["ap"]
    chosen |= {key: figures[key] for key in ("precision", "recall", "f1", "mean_iou")}
    return chosen | {"miss_rate": figures["log_average_miss_rate"]["caltech"]}
