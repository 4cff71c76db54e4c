import numpy as np
import pytest

from darknet_py.detect import boxes
from darknet_py.detect.detections import Detections


def test_candidates_have_a_row_per_box_and_class():
    centred = np.float32([[0.5, 0.5, 0.5, 1], [0.5, 0.5, np.inf, 1], [0, 0, 0.5, 0.5]])
    scores = np.float32([[0.9, 0.3], [0.9, 0.9], [0.25, 0.5]])
    found = Detections.from_scores(centred, scores, 0.25, (200, 100))
    assert found.xyxy.tolist() == [[50, 0, 150, 100]] * 2 + [[-50, -25, 50, 25]]
    assert found.class_id.tolist() == [0, 1, 1]
    assert found.centred().tolist() == centred[[0, 0, 2]].tolist()


@pytest.mark.parametrize("rows", [1, -1, slice(1, None), [1], np.array([False, True])])
def test_indexing_keeps_every_column(rows):
    both = Detections([[0, 0, 1, 1]] * 2, [0.1, 0.2], [3, 4], (5, 6), [0.7, 0.5], ["", "halved"])
    one = both[rows]
    assert (len(one), one.class_id[0], one.raw_score[0], one.rule[0]) == (1, 4, 0.5, "halved")
    assert one.image_size == (5, 6)


def test_shapes_are_checked():
    with pytest.raises(ValueError, match=r"score has shape \(2,\); expected \(1,\)"):
        Detections([[0, 0, 1, 1]], [0.1, 0.2], [0])
    with pytest.raises(ValueError, match="xyxy"):
        Detections([0, 0, 1, 1], [0.1], [0])


def test_overlap_measures():
    a, b = np.array([[0.0, 0, 2, 2]]), np.array([[1.0, 1, 3, 3], [5, 5, 6, 6], [0, 0, 0, 0]])
    assert boxes.iou(a, b).tolist() == [1 / 7, 0, 0]
    assert boxes.centre_distance(a, b)[0] == 2 / 18
    assert boxes.shape_iou(np.array([4.0, 1]), np.array([2.0, 2])) == 2 / 6
