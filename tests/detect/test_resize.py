import numpy as np
import pytest

from darknet_py.detect.resize import inner_size, to_input, to_planes
from darknet_py.layers.base import Shape


def bilinear(image, w, h):
    """With the corners aligned, by NumPy's own interpolation."""

    def stretch(values, length):
        return np.interp(np.linspace(0, len(values) - 1, length), range(len(values)), values)

    wide = np.apply_along_axis(stretch, 1, image / 255, w)
    return np.apply_along_axis(stretch, 0, wide, h).transpose(2, 0, 1)


@pytest.mark.parametrize("fit", ["stretch", "letterbox", "crop"])
@pytest.mark.parametrize("size", [(1, 1), (1, 9), (7, 1), (13, 8), (16, 12), (31, 57), (90, 11)])
def test_every_fit(fit, size):
    image = np.random.default_rng(0).integers(0, 256, (size[1], size[0], 3), np.uint8)[::-1]
    shape = Shape(16, 12, 3)
    w, h = inner_size(size, shape, fit)
    expected, left, top = bilinear(image, w, h), abs(w - 16) // 2, abs(h - 12) // 2
    if fit == "crop":
        expected = expected[:, top : top + 12, left : left + 16]
    else:
        margins = (0, 0), (top, 12 - h - top), (left, 16 - w - left)
        expected = np.pad(expected, margins, constant_values=0.5)
    np.testing.assert_allclose(to_input(image, shape, fit), expected, atol=1e-6)


def test_only_an_image_that_is_grey_throughout_has_one_plane():
    image, shape = np.full((9, 9, 3), 7, np.uint8), Shape(4, 4, 3)
    assert len(to_planes(image, shape, "stretch")) == 1
    assert len(to_input(image, shape, "stretch")) == 3
    image[8, 8, 2] = 8
    assert len(to_planes(image, shape, "stretch")) == 3
