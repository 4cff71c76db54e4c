import numpy as np
import pytest

from converters.phantom import CLASSES, write_study
from darknet_py.ct.geometry import Geometry, Transform
from darknet_py.ct.lesions import link, on_slice
from darknet_py.detect.detections import Detections
from tests.ct.scan.phantoms import SHAPES, assert_matches

BOX = 10, 20, 16, 26


def axial(*depths, spacing=(1, 1)):
    return [Geometry(100, 100, spacing, (0, 0, z), (1, 0, 0, 0, 1, 0), 2) for z in depths]


def boxes(*rows):
    """Each row is a box, or a box, its score and its class."""
    rows = [row if len(row) == 3 else (row, 0.9, 0) for row in rows]
    return Detections(*zip(*rows, strict=True)) if rows else Detections()


def spans(geometries, present):
    found = [boxes(BOX) if mark == "x" else boxes() for mark in present]
    return [list(lesion.slices) for lesion in link(geometries, found)]


@pytest.mark.parametrize("seed", range(9001, 9003))
@pytest.mark.parametrize("shape", SHAPES.values(), ids=SHAPES)
def test_exact_boxes_give_each_lesion_once_in_its_place(tmp_path, shape, seed):
    study = write_study(tmp_path, seed, labels=False, **shape)
    found = [boxes(*((box.xyxy, 1, CLASSES.index(box.name)) for box in on)) for on in study.boxes]
    lesions = link(study.geometries, found)
    assert_matches(study, [(CLASSES[x.class_id], x.center_mm, x.size_mm) for x in lesions])


def test_measures_by_hand():
    found = [boxes(), boxes((BOX, 0.9, 1)), boxes(((8, 18, 20, 30), 0.6, 1)), boxes()]
    (lesion,) = link(axial(0, 2, 5, 9, spacing=(0.5, 2)), found)
    assert lesion.size_mm == pytest.approx((6, 24, 6))
    assert lesion.center_mm == pytest.approx((6.75, 47, 4))
    assert (lesion.class_id, lesion.score, lesion.key.slice) == (1, pytest.approx(0.9), 2)


def test_sizes_of_a_sagittal_series_are_in_the_patients_order():
    planes = [Geometry(100, 100, (1, 2), (x, 0, 0), (0, 1, 0, 0, 0, -1)) for x in (0, -5, -10)]
    (lesion,) = link(planes, [boxes(BOX)] * 3)
    assert lesion.size_mm == pytest.approx((15, 6, 12))
    assert lesion.center_mm == pytest.approx((-5, 12.5, -45))


def test_bridges_one_missed_slice_but_not_two():
    assert spans(axial(*range(7)), "xx.x..x") == [[0, 1, 2, 3], [6]]


@pytest.mark.parametrize(
    ("depths", "count"),
    [
        ((0, 2, 4, 8, 10, 12), 1),
        ((0, 1, 2, 7, 8, 9), 1),
        ((0, 2, 4, 40, 42, 44), 2),
        ((0, 1, 2, 10, 18, 26), 1),
        ((0, 50, 100, 150, 200, 250), 6),
    ],
    ids=["one file lost", "narrow hole", "wide hole", "thin then thick", "key images"],
)
def test_links_by_distance(depths, count):
    assert len(spans(axial(*depths), "xxxxxx")) == count


def test_a_hole_adds_nothing_to_a_size():
    found = [boxes(), boxes(), boxes(BOX), boxes(), boxes(), boxes()]
    assert link(axial(0, 2, 4, 40, 42, 44), found)[0].size_mm[2] == 2


def test_links_in_the_patient_and_not_in_pixels():
    shifted = [g._replace(position=(0, 10 * z, z)) for z, g in enumerate(axial(0, 1, 2))]
    assert len(link(shifted, [boxes(BOX)] * 3)) == 3
    assert len(link(shifted, [boxes(np.subtract(BOX, (0, 10 * z) * 2)) for z in range(3)])) == 1


def test_neighbours_and_classes_stay_apart_and_a_nested_box_joins():
    on = boxes(BOX, (15, 20, 21, 26), (BOX, 0.95, 1), (11, 21, 13, 23))
    assert [len(lesion.boxes) for lesion in link(axial(0, 2), [on, on])] == [2, 4, 2]


def test_slices_with_no_place_are_linked_but_not_measured():
    (lesion,) = link([Geometry(100, 100)] * 3, [boxes(BOX)] * 3)
    assert (lesion.center_mm, lesion.size_mm, len(lesion.boxes)) == (None, None, 3)


def test_one_slice_is_as_deep_as_it_is_thick():
    assert link(axial(7), [boxes(BOX)])[0].size_mm == (6, 6, 2)


def test_boxes_are_cut_to_the_slice():
    padded = Transform(200, 200, 2, 2, 0, 50)
    found = Detections([(0, 0, 0.1, 0.1), (0.9, 0.2, 1.2, 0.5)], [1, 1], [0, 0])
    np.testing.assert_allclose(
        on_slice(found, padded, Geometry(100, 50)).xyxy, [(90, 0, 100, 25)], atol=1e-4
    )
