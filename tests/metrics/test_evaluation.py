"""Each figure on a case small enough to work out from its definition."""

import itertools
import json
import math
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from darknet_py.dataset import ImageInfo, Label, Sample
from darknet_py.detect.detections import Detections
from darknet_py.errors import DnpyError
from darknet_py.metrics import Evaluation, Protocol, bootstrap, mean_average_precision
from darknet_py.metrics.mistakes import worst_false_boxes, worst_misses
from tests.metrics.scenes import random_scenes

pytestmark = pytest.mark.filterwarnings("error")

NUMBERS = itertools.count()
SIDE = 64
A, B, C = (0, 0, 16, 16), (32, 0, 48, 16), (0, 32, 32, 64)
MOST_OF_A, HALF_OF_A = (0, 0, 16, 12), (0, 0, 16, 8)


def image(truths=(), found=(), ignored=(), **info):
    """Truths are (class, box); detections are (class, box, score)."""

    def labels(rows):
        return tuple(Label.from_xyxy(class_id, box, SIDE, SIDE) for class_id, box in rows)

    class_id, boxes, score = zip(*found, strict=True) if found else ((), (), ())
    sample = Sample(
        Path(f"{next(NUMBERS)}.png"), labels(truths), ImageInfo(**info), labels(ignored)
    )
    return sample, Detections(boxes, score, class_id, (SIDE, SIDE))


def score(*images, names="a", **protocol):
    return Evaluation(*zip(*images, strict=True), list(names), Protocol(**protocol))


# By falling score: hit, false, hit, false (a second box), hit below the threshold. Four truths.
RANKED = [
    image([(0, A), (0, B)], [(0, MOST_OF_A, 0.9), (0, B, 0.7), (0, A, 0.6)]),
    image([], [(0, C, 0.8)]),
    image([(0, A), (0, C)], [(0, A, 0.2)]),
    image(),
]


@pytest.mark.parametrize(
    ("points", "expected"),
    [
        (0, (1 + 2 / 3 + 3 / 5) / 4),
        (11, (3 * 1 + 3 * 2 / 3 + 2 * 3 / 5) / 11),
        (101, (26 * 1 + 25 * 2 / 3 + 25 * 3 / 5) / 101),
    ],
)
def test_average_precision(points, expected):
    assert score(*RANKED, points=points).map == pytest.approx(expected)


def test_a_recall_of_three_tenths_falls_short_of_that_level_as_in_darknet():
    images = [image([(0, A)], [(0, A, 0.9)] * (n < 3)) for n in range(10)]
    assert score(*images, points=11).map == pytest.approx(3 / 11)


def test_figures_at_the_threshold():
    figures = score(*RANKED).figures
    expected = {"tp": 2, "fp": 2, "fn": 2, "precision": 0.5, "recall": 0.5, "f1": 0.5}
    expected |= {"mean_iou": (0.75 + 1) / 4, "mean_iou_of_hits": (0.75 + 1) / 2}
    assert {key: figures[key] for key in expected} == expected
    assert score(*RANKED, threshold=0.7).figures["tp"] == 1


def test_break_even_and_best_threshold():
    figures = score(*RANKED).figures
    assert figures["break_even"] == 2 / 4
    assert figures["best_f1"] == pytest.approx(2 * 3 / (5 + 4))
    assert 0.19 < figures["best_threshold"] < 0.2


@pytest.mark.parametrize("decimals", [1, 7])
def test_the_best_threshold_gives_the_best_f1(decimals):
    samples, detections = random_scenes(0, 20, 2, decimals=decimals)

    def at(threshold):
        return Evaluation(samples, detections, "ab", Protocol(threshold=threshold, resamples=0))

    best = at(0.25).figures
    assert at(best["best_threshold"]).figures["f1"] == best["best_f1"]
    assert all(at(other).figures["f1"] <= best["best_f1"] for other in np.linspace(0, 1, 12))


def test_counts_by_image():
    figures = score(*RANKED, image()).figures
    assert figures["per_image"] == {
        "tp": 1,
        "fp": 1,
        "fn": 1,
        "tn": 2,
        "sensitivity": 1 / 2,
        "specificity": 2 / 3,
        "accuracy": 3 / 5,
    }
    assert figures["lesion_free"] == {"images": 3, "with_false_box": 1}


def test_both_log_average_miss_rates():
    rates = score(*RANKED, miss_floor=0.01).figures["log_average_miss_rate"]
    # 0, 1 and 2 false boxes on 4 images: six of the nine points lie below 0.25, and two above 0.5.
    assert rates["caltech"] == pytest.approx((0.75**6 * 0.5 * 0.25**2) ** (1 / 9))
    assert rates["per_image"] == pytest.approx(math.sqrt(0.01 * 1))


def test_a_group_has_its_own_map_and_says_what_is_lesion_free():
    organ_only = image([(0, C)], [(0, C, 0.9), (1, A, 0.5)])
    lesions = image([(1, A), (2, B)], [(1, A, 0.4), (2, B, 0.9)])
    figures = score(organ_only, lesions, names="abc", group=(1, 2)).figures
    assert figures["map"] == pytest.approx((1 + 0.5 + 1) / 3)
    assert figures["group_map"] == pytest.approx((0.5 + 1) / 2)
    assert figures["lesion_free"] == {"images": 1, "with_false_box": 1}


def test_the_overlap_must_be_above_the_iou():
    half = image([(0, A)], [(0, HALF_OF_A, 0.9)])
    assert (score(half).map, score(half, iou=0.49).map) == (0, 1)
    assert score(half).coco_figures()["ap50"] == pytest.approx(1)


def test_a_detection_is_tied_to_its_best_truth_even_if_that_is_taken():
    evaluation = score(image([(0, A), (0, MOST_OF_A)], [(0, A, 0.9), (0, A, 0.8)]))
    assert evaluation.map == 0.5
    assert evaluation.coco_figures()["ap50"] == pytest.approx(1)


def test_an_ignored_box_is_neither_a_truth_nor_a_mistake():
    found = [(0, B, 0.9), (0, B, 0.8), (0, A, 0.7)]
    figures = score(image([(0, A)], found, ignored=[(0, B), (0, A)])).figures
    assert (figures["map"], figures["truths"], figures["tp"], figures["fp"]) == (1, 1, 1, 0)


def test_marked_boxes_are_truths_unless_ignored():
    marked = image([(0, A), (0, B)], [(0, A, 0.9)], difficult=(Label.from_xyxy(0, B, SIDE, SIDE),))
    assert score(marked).map == 0.5
    assert "--ignore-difficult" in score(marked).figures["notes"][-1]
    assert score(marked, ignore_difficult=True).map == 1


def test_confusion():
    found = [(0, A, 0.9), (0, A, 0.8), (1, B, 0.7), (1, B, 0.6)]
    cells = score(image([(0, A), (0, B), (1, C)], found), names="ab").figures["confusion"]
    assert {(cell["labelled"], cell["found"]): cell["count"] for cell in cells} == {
        (0, 0): 1,
        (0, 1): 1,
        (1, None): 1,
        (None, 0): 1,
        (None, 1): 1,
    }


def test_the_worst_mistakes():
    matches = score(*RANKED).matches
    assert (matches.truths.xyxy[worst_misses(matches, 0.25, 9)] * SIDE).tolist() == [list(C)]
    assert matches.found.score[worst_false_boxes(matches, 0.25, 9)] == pytest.approx([0.8, 0.6])


@pytest.mark.parametrize("truths", [[], [(0, A)]])
@pytest.mark.parametrize("found", [[], [(1, A, 0.9)]])
def test_nothing_to_count_is_explained_and_never_nan(truths, found):
    figures = score(image(truths, found), image(), names="ab").figures
    json.dumps(figures, allow_nan=False)
    assert figures["map"] == figures["coco"]["ap"] == figures["f1"] == 0
    assert "No truths of" in figures["notes"][0]
    assert any("no detections" in note for note in figures["notes"]) == (not found)


def test_a_class_without_truths_lowers_map_as_in_darknet():
    figures = score(*(image([(0, A)], [(0, A, 0.9)]) for _ in range(2)), names="ab").figures
    assert (figures["map"], figures["map_interval"]) == (0.5, (0.5, 0.5))
    assert figures["coco"]["ap"] == pytest.approx(1)


def test_intervals_resample_patients_where_known():
    def interval(patient):
        found = [[(0, A, 0.9)], []]
        images = [image([(0, A)], found[n % 2], patient=patient(n)) for n in range(100)]
        return score(*images).figures["map_interval"]

    # By image, AP is a binomial share of 100: 0.5 ± 1.96 × 0.05.
    assert interval(lambda n: None) == pytest.approx((0.402, 0.598), abs=0.015)
    assert interval(lambda n: f"patient {n % 2}") == (0, 1)
    assert interval(lambda n: "the only patient") is None


@pytest.mark.parametrize("points", [0, 11])
def test_weighting_equals_really_repeating_the_images(points):
    samples, detections = random_scenes(1, 12, 3)
    protocol = Protocol(points=points, resamples=5)
    matches = Evaluation(samples, detections, "abc", protocol).matches
    rng = np.random.default_rng(protocol.seed)
    for aps in bootstrap.resampled_aps(matches, np.arange(12), protocol):
        drawn = rng.integers(12, size=12)
        again = [samples[n] for n in drawn], [detections[n] for n in drawn]
        assert aps == pytest.approx(Evaluation(*again, "abc", protocol).ap)


def test_the_order_of_rows_and_images_does_not_matter():
    samples, detections = random_scenes(2, 15, 3, ignored=0.2)
    backwards = [replace(sample, labels=sample.labels[::-1]) for sample in samples[::-1]]
    expected = mean_average_precision(samples, detections, 3)
    assert mean_average_precision(backwards, [d[::-1] for d in detections[::-1]], 3) == expected


@pytest.mark.parametrize("bad", [{"iou": 50}, {"threshold": -1}, {"points": 1}, {"miss_floor": 0}])
def test_bad_settings(bad):
    with pytest.raises(DnpyError):
        Protocol(**bad)
