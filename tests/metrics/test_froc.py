import json
from pathlib import Path

import numpy as np
import pytest

from darknet_py.ct.geometry import Geometry, Placement, Transform
from darknet_py.ct.lesions import link
from darknet_py.dataset import ImageInfo, Label, Sample
from darknet_py.detect.detections import Detections
from darknet_py.metrics.froc import Study, froc
from tests.ct.scan.phantoms import MODEL, edit_headers, small_study

SLICES = 12
PLANES = [Geometry(100, 100, (1, 1), (0, 0, 2 * z), (1, 0, 0, 0, 1, 0)) for z in range(SLICES)]
A, B, C = (10, 10, 30, 30), (60, 60, 80, 80), (10, 60, 30, 80)


def score(*studies, difficult=(), **options):
    """A study is its truths as (slice, box), and its detections as (slice, box, score, class)."""
    made, detections = [], {}
    hard = tuple(Label.from_xyxy(0, box, 100, 100) for box in difficult)
    for number, (truths, found) in enumerate(studies):
        samples = []
        for z, boxes in enumerate(per_slice(found)):
            labels = tuple(Label.from_xyxy(0, box, 100, 100) for at, box in truths if at == z)
            samples.append(Sample(Path(f"{number}-{z}"), labels, ImageInfo(difficult=hard)))
            detections[samples[-1].image] = boxes
        placements = [Placement(z, plane, Transform(100, 100)) for z, plane in enumerate(PLANES)]
        made.append(Study(samples, placements))
    return froc(made, detections, **options)


def per_slice(found):
    columns = (
        [*zip(*(row[1:] for row in found if row[0] == z), strict=True)] for z in range(SLICES)
    )
    return [Detections(*own, image_size=(100, 100)) for own in columns]


def test_by_hand():
    truths = [(z, A) for z in range(1, 8)] + [(9, B)]
    found = [
        *((z, A, 0.9, 0) for z in (1, 2)),
        (7, A, 0.8, 0),  # A second piece of a lesion is neither true nor false.
        *((z, C, 0.7, 0) for z in (3, 4, 6)),
        (9, B, 0.6, 1),  # The wrong class.
        (9, B, 0.5, 0),
    ]
    result = score((truths, found), ([(0, A)], []), ([], []), ([], []))
    assert (result.studies, result.lesions) == (4, 3)
    assert result.figures["sensitivity"] == pytest.approx([1 / 3] * 2 + [2 / 3] * 5)
    assert result.mean == pytest.approx(4 / 7)
    assert score((truths, found), classes=[0]).points[-1] == pytest.approx((0.5, 1, 1))


def test_equal_scores_are_taken_together():
    assert score(([(0, A)], [(0, A, 0.5, 0), (5, B, 0.5, 0)])).sensitivity(0.5) == 0


def test_nothing_to_find_and_nothing_found():
    assert score(([], [])).mean == score(([(0, A)], [])).mean == 0


def test_a_difficult_lesion_can_be_ignored():
    study = [(0, A), (5, B)], [(0, A, 0.5, 0), (5, B, 0.9, 0)]
    result = score(study, difficult=[B], ignore_difficult=True)
    assert (result.lesions, result.mean) == (1, 1)
    assert score(study, difficult=[B]).lesions == 2


@pytest.mark.parametrize("seed", range(10))
def test_each_point_is_what_a_scan_at_that_threshold_gives(seed):
    rng = np.random.default_rng(seed)
    truths = [(z, A) for z in range(2, 7)] + [(z, B) for z in range(5, 11)]
    corners = rng.uniform(0, 75, (120, 2))
    found = [(rng.integers(SLICES), (*xy, *xy + 20), np.float32(rng.random()), 0) for xy in corners]
    points = score((truths, found)).points
    most_false = 0
    assert len(points) > 10
    for threshold, false, sensitivity in points:
        lesions = link(PLANES, per_slice([row for row in found if row[2] >= threshold]))
        hits = []
        for best in (max(lesion.boxes, key=lambda box: box.score) for lesion in lesions):
            x, y = np.reshape(best.xyxy, (2, 2)).mean(axis=0)
            hits += [
                b for z, b in truths if z == best.slice and b[0] < x < b[2] and b[1] < y < b[3]
            ]
        most_false = max(most_false, len(lesions) - len(hits))
        assert (false, sensitivity) == (most_false, len(set(hits)) / 2)


@pytest.fixture
def convert(dnpy, tmp_path):
    def run():
        options = "--recipe", "abdomen", "--split", "0:1", "--classes", "cyst,stone", "-j", 1
        dnpy("convert", tmp_path / "archive", *options, "-o", tmp_path / "set")
        return tmp_path / "set" / "obj.data"

    return run


def test_the_command_counts_one_series_of_each_study(dnpy, convert, tmp_path):
    first = small_study(tmp_path / "archive/a", 9040, labels=True, tilt=8)
    second = small_study(tmp_path / "archive/b", 9041, labels=True, slices=14)
    fewer = small_study(tmp_path / "archive/c", 9041, labels=True, lesions=1)
    for study in (second, fewer):
        edit_headers(study.folder, StudyInstanceUID="1.2.3")
    data = convert()
    figures = json.loads(dnpy("eval", data, *MODEL, "--froc", "--json").stdout)["froc"]
    assert (figures["studies"], figures["lesions"]) == (2, len(first.lesions + second.lesions))
    assert figures["false_per_study"] == [0.125, 0.25, 0.5, 1, 2, 4, 8]
    assert figures["mean"] == 1
    assert "FROC" in dnpy("eval", data, *MODEL, "--froc", "-o", tmp_path / "out").stdout
    assert "lesion sensitivity" in (tmp_path / "out" / "froc.svg").read_text()


@pytest.mark.parametrize("lost", ["xml", "dcm", "line", "manifest"])
def test_missing_slices_are_refused(dnpy, convert, tmp_path, lost):
    study = small_study(tmp_path / "archive", labels=True).folder
    (study / f"0005.{lost}").unlink(missing_ok=True)
    data = convert()
    if lost == "line":
        valid = data.with_name("valid.txt")
        valid.write_text(valid.read_text().partition("\n")[2])
    if lost == "manifest":
        data.with_name("dataset.json").unlink()
    assert "FROC" in dnpy("eval", data, *MODEL, "--froc", status=1).stderr
