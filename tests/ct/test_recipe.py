import json
import pickle
import subprocess
import sys

import numpy as np
import pytest

from darknet_py.ct.geometry import Geometry
from darknet_py.ct.pixels import read_hu
from darknet_py.ct.prepare import SeriesReader, prepare
from darknet_py.ct.recipe import SHIPPED, Recipe, load_recipe
from darknet_py.ct.steps import BodyMask
from darknet_py.errors import DnpyError
from tests.ct.samples import only_series, write_slice

GREY = {"op": "window", "hu": [0, 255]}


def recipe(*steps):
    return Recipe.from_dict({"version": 1, "steps": list(steps)})


def flat_series(folder, values, gap, **options):
    for number, value in enumerate(values):
        write_slice(folder / str(number), np.full((8, 8), value), number, z=gap * number, **options)
    return only_series(folder)


def corners(series, chosen):
    return [item.image[0, 0].tolist() for item in prepare(series, chosen)]


@pytest.mark.parametrize("name", SHIPPED)
def test_recipes_survive_toml_json_and_pickle(name):
    shipped = load_recipe(name)
    assert Recipe.from_toml(shipped.to_toml()) == shipped
    assert Recipe.from_dict(json.loads(json.dumps(shipped.to_dict()))) == shipped
    assert pickle.loads(pickle.dumps(shipped)) == shipped


@pytest.mark.parametrize(
    ("name", "shape", "window"),
    [
        ("spine", (256, 256), (400, 2000)),
        ("bone", (256, 256), (-500, 1300)),
        ("lung", (512, 512, 3), (-1350, 150)),
        ("abdomen", (512, 512), (-160, 240)),
    ],
)
def test_shipped_recipes_follow_the_papers(name, shape, window):
    for share, grey in ((0, 0), (0.8, 204), (1, 255)):
        hu = np.full((90, 70), window[0] + share * (window[1] - window[0]), np.float32)
        image = load_recipe(name).apply(hu, Geometry(70, 90, (0.7, 0.7)))
        assert image.shape == shape
        assert np.all(image[shape[0] // 2, shape[1] // 2] == grey)


def test_a_recipe_as_windows_saves_it(tmp_path):
    text = SHIPPED["spine"].read_text().replace('"window"', '" Window"').replace("\n", " \r\n")
    (tmp_path / "mine.toml").write_bytes(text.encode("utf-8-sig"))
    assert load_recipe(tmp_path / "mine.toml") == load_recipe("Spine")


@pytest.mark.parametrize(
    ("step", "message"),
    [
        ('op = "gausian"', "did you mean 'gaussian'"),
        ('op = "gaussian"\nsigm = 1', "did you mean 'sigma'"),
        ('op = "gaussian"', "needs `sigma`"),
        ('op = "gaussian"\nsigma = nan', "takes numbers from"),
        ('op = "resize"\nsize = 60000', "from 1 to 4096"),
        ('op = "resize"\nsize = [1, 2, 3]', "SIDE or"),
        ('op = "window"\nhu = [400, 40]', "lower end"),
        ('op = "window"\nhu = [0, 1]', "only one window"),
        ('op = "slab"\nthickness = 3', "before the other steps"),
        ('op = "body_mask"', "before the window"),
    ],
)
def test_a_bad_step_is_named_by_its_line(step, message):
    text = f'version = 1\n[[steps]]\nop = "window"\nhu = [0, 9]\n[[steps]]\n{step}'
    with pytest.raises(DnpyError, match=f"(?s)^r.toml:5: .*{message}"):
        Recipe.from_toml(text, "r.toml")


@pytest.mark.parametrize(
    "text",
    ["", "version = 2", "version = 1\nsteps = []", "version = 1\nsteps = 3", "a = " + "[" * 9999],
)
def test_what_is_no_recipe_is_refused(text):
    with pytest.raises(DnpyError):
        Recipe.from_toml(text)


def test_an_unknown_name_lists_the_recipes():
    with pytest.raises(DnpyError, match="abdomen, bone, lung, spine"):
        load_recipe("liver")


def test_a_spacing_that_would_make_a_huge_image_is_refused():
    with pytest.raises(DnpyError, match="larger than 4096"):
        load_recipe("spine").transform(Geometry(512, 512, (1e6, 1e6)))


def test_three_windows_are_three_channels():
    three = recipe({"op": "window", "hu": [[0, 255], [0, 510], [200, 300]]})
    assert three.apply(np.full((2, 2), 100, np.float32), Geometry(2, 2))[0, 0].tolist() == [
        100,
        50,
        0,
    ]


def test_boxes_map_both_ways():
    transform = load_recipe("spine").transform(Geometry(333, 201, (1.3, 0.6)))
    boxes = np.random.default_rng(0).uniform(0, 200, (9, 4))
    np.testing.assert_allclose(transform.to_source(transform.to_image(boxes)), boxes)


def test_thin_slices_are_averaged_and_none_is_invented(tmp_path):
    slab = recipe({"op": "slab", "thickness": 3}, GREY)
    thin = flat_series(tmp_path / "thin", [0, 30, 90, 0], 1, thickness=1)
    assert corners(thin, slab) == [15, 40, 40, 45]
    assert corners(flat_series(tmp_path / "thick", [0, 30, 90], 5), slab) == [0, 30, 90]
    apart = flat_series(tmp_path / "apart", [0, 30, 90], 10, thickness=1)
    assert corners(apart, slab) == [0, 30, 90]


def test_neighbours_fill_three_channels(tmp_path):
    series = flat_series(tmp_path, [10, 20, 30, 40, 50], 2)
    assert corners(series, recipe({"op": "neighbours"}, GREY))[:2] == [[10, 10, 20], [10, 20, 30]]
    assert corners(series, recipe({"op": "neighbours", "distance": 4}, GREY))[2] == [10, 30, 50]


def test_neighbours_are_aligned_under_gantry_tilt(tmp_path):
    for number in range(3):  # A rod along the normal moves two rows a slice.
        hu = np.zeros((16, 8))
        hu[4 + 2 * number] = 200
        write_slice(tmp_path / str(number), hu, number, z=4 * number, tilt=30)
    _, middle, _ = prepare(only_series(tmp_path), recipe({"op": "neighbours"}, GREY))
    assert middle.image[:, 0].argmax(axis=0).tolist() == [6, 6, 6]


def test_a_narrowed_reader_gives_the_same_pixels(tmp_path):
    series = flat_series(tmp_path, range(0, 240, 20), 1, thickness=None)
    chosen = recipe({"op": "slab", "thickness": 3}, {"op": "neighbours", "distance": 2}, GREY)
    part = SeriesReader(series).narrowed([5], chosen)
    assert len(part.slices) == 7
    assert part.prepare(5, chosen).image[0, 0].tolist() == corners(series, chosen)[5]


def test_a_slice_that_cannot_be_read_spares_its_neighbours(tmp_path):
    series = flat_series(tmp_path, [10, 20, 30], 1, thickness=1)
    (tmp_path / "1").unlink()
    first, second, _ = prepare(series, recipe({"op": "slab", "thickness": 3}, GREY))
    assert first.image[0, 0] == 10
    assert isinstance(second, DnpyError)


def test_the_body_mask_removes_the_table_and_keeps_the_lungs(shared):
    slice = only_series(shared / "data/ct-lung").slices[32]
    hu = read_hu(slice)
    masked = BodyMask().apply(hu, None, slice.geometry.spacing)
    assert hu[480:].max() > 0
    assert masked[480:].max() == -1000
    np.testing.assert_array_equal(masked[200:400, 120:400], hu[200:400, 120:400])
    cut_open = hu[:, :360]  # The field of view ends in the left lung.
    masked = BodyMask().apply(cut_open, None, slice.geometry.spacing)
    np.testing.assert_array_equal(masked[200:400, 120:], cut_open[200:400, 120:])


def test_recipes_do_not_import_pydicom():
    code = "import sys, darknet_py.ct.recipe; sys.exit('pydicom' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
