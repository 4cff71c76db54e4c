import json
import random

import numpy as np
import pytest

from darknet_py.ct.archive import Archive
from darknet_py.ct.geometry import Geometry, Placement, Transform
from darknet_py.ct.keyfile import key_path, read_key, write_key
from darknet_py.errors import DnpyError
from tests.ct.samples import only_series, tissue, write_slice


def test_order_comes_from_position_whatever_the_numbers_say(tmp_path):
    for index, (z, instance) in enumerate([(7, 1), (-3, 1), (20, None), (2.5, 9)]):
        write_slice(tmp_path / str(index), number=index, z=z, tilt=20, InstanceNumber=instance)
    expected = np.array([-3, 2.5, 7, 20]) * np.cos(np.radians(20))
    np.testing.assert_allclose(only_series(tmp_path).depths, expected, atol=1e-6)


def test_pixels_map_to_the_patient_and_back(tmp_path):
    write_slice(tmp_path / "a", z=10, tilt=30, PixelSpacing=[2, 0.5])  # Rows are 2 mm apart.
    geometry = only_series(tmp_path).slices[0].geometry
    point = geometry.to_patient([4.5, 3.5])
    np.testing.assert_allclose(point, [2, 6 * np.cos(np.radians(30)), 7], atol=1e-6)
    np.testing.assert_allclose(geometry.to_image(point + geometry.normal), [4.5, 3.5], atol=1e-6)


def test_one_uid_with_several_grids_or_phases_is_several_series(tmp_path):
    for number in range(6):
        write_slice(
            tmp_path / f"{number}", None, number, z=number % 3, AcquisitionNumber=number // 3
        )
    write_slice(tmp_path / "coronal", None, 7, ImageOrientationPatient=[1, 0, 0, 0, 0, -1])
    write_slice(tmp_path / "small", tissue(8, 8), 8)
    series = Archive.read([tmp_path]).series
    numbers = sorted([slice.number for slice in one.slices] for one in series)
    assert numbers == [[0, 1, 2], [3, 4, 5], [7], [8]]
    assert len({one.name for one in series}) == 4
    assert len({one.patient for one in series}) == 1


def test_slices_with_no_position_go_by_number(tmp_path):
    for name, number in zip("abc", (2, 3, 1), strict=True):
        write_slice(tmp_path / name, number=number, ImagePositionPatient=None)
    series = only_series(tmp_path)
    assert ([slice.number for slice in series.slices], series.depths) == ([1, 2, 3], None)


@pytest.mark.parametrize(
    ("places", "missing"),
    [({1: 0, 2: 5, 3: 10, 4: 15}, False), ({1: 0, 2: 2, 3: 9}, False), ({1: 0, 2: 5, 4: 15}, True)],
)
def test_missing_slices_are_told_from_uneven_gaps(tmp_path, places, missing):
    for number, z in places.items():
        write_slice(tmp_path / str(number), number=number, z=z)
    assert only_series(tmp_path).has_gaps == missing


def test_pseudonyms_depend_on_the_pixels_and_not_on_paths_or_order(tmp_path):
    def names(folder, seed):
        paths = [tmp_path / folder / f"{folder}{number}" for number in range(4)]
        for number, path in enumerate(paths):
            write_slice(path, tissue(seed=seed + number), number)
        random.Random(folder).shuffle(paths)
        (series,) = Archive.read(paths).series
        return {series.patient, series.study, series.name, series.labelling_stem(0)[-14:]}

    assert names("a", 0) == names("b", 0)
    assert names("a", 0).isdisjoint(names("c", 10))  # The same headers, to the byte.


def test_one_image_under_two_ids_gets_two_names(tmp_path):
    write_slice(tmp_path / "a")
    write_slice(tmp_path / "b", PatientID="other")
    assert len({series.stem(0) for series in Archive.read([tmp_path]).series}) == 2


def test_a_placement_survives_json():
    placement = Placement(3, Geometry(4, 5, (1, 2), None, (1, 0, 0, 0, 1, 0)), Transform(8, 9, 2))
    values = json.loads(json.dumps(placement.to_dict()))
    assert Placement.from_dict(values) == placement
    with pytest.raises(DnpyError):
        Placement.from_dict(values | {"spacing": [1]})


def test_the_key_never_replaces_another_file(tmp_path):
    write_key(tmp_path / "out", {"a": "b"})
    assert read_key(tmp_path / "out")["sources"] == {"a": "b"}
    key_path(tmp_path / "out").write_text("[1]")
    with pytest.raises(DnpyError, match="in the way"):
        read_key(tmp_path / "out")
