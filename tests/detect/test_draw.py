import numpy as np
import pytest

from darknet_py.detect import draw as module
from darknet_py.detect.detections import Detections
from darknet_py.detect.draw import class_colour, draw

GREY = np.zeros((200, 300), np.uint8)
BOX = Detections([[0.25, 0.5, 0.5, 0.75]], [0.9], [0])


@pytest.fixture(params={False, module._UNICODE_TEXT}, autouse=True)
def _either_opencv(request, monkeypatch):
    monkeypatch.setattr(module, "_UNICODE_TEXT", request.param)
    module._has_glyph.cache_clear()
    yield
    module._has_glyph.cache_clear()


def test_a_box_is_scaled_to_a_copy_of_the_image():
    picture = draw(GREY, BOX, ["stone"])
    assert tuple(picture[125, 75]) == tuple(picture[150, 100]) == class_colour(0)
    assert picture[90, 76:120].any()
    assert not picture[125, 100].any()
    assert not GREY.any()


def test_a_label_stays_in_the_picture():
    vast = Detections([[-1e30, -1e30, 1e30, 1e30]], [0.9], [0])
    assert draw(GREY, vast, ["stone"])[2:12, 2:30].any()


@pytest.mark.parametrize("name", ["\U00013000", "\udcff", "a\0b"])
def test_a_name_that_cannot_be_drawn_becomes_its_number(name):
    np.testing.assert_array_equal(draw(GREY, BOX, [name]), draw(GREY, BOX, ["class 0"]))


def test_other_scripts_are_drawn_where_opencv_can():
    same = np.array_equal(draw(GREY, BOX, ["камень"]), draw(GREY, BOX, ["class 0"]))
    assert same != module._UNICODE_TEXT
