import subprocess

import numpy as np
import pytest

from converters.phantom import write_study
from converters.voc import read_annotation
from darknet_py.ct.pixels import read_hu
from tests.ct.samples import only_series


def test_a_study_is_valid_dicom_and_a_function_of_its_seed(tmp_path, program):
    for folder, seed in (("a", 1), ("b", 1), ("c", 2)):
        write_study(tmp_path / folder, seed, slices=2, tilt=-13.3, uneven=True)
    a, b, c = ((tmp_path / folder / "0002.dcm").read_bytes() for folder in "abc")
    assert a == b != c
    done = subprocess.run([program("dciodvfy"), tmp_path / "a/0002.dcm"], capture_output=True)
    assert done.stderr.split() == [b"CTImage"]


@pytest.mark.parametrize("options", [{}, {"tilt": 15}, {"uneven": True, "reverse": True}])
def test_lesions_are_where_the_study_says(tmp_path, options):
    study = write_study(tmp_path, 3, lesions=2, **options)
    series = only_series(tmp_path)
    assert not series.has_gaps
    assert sorted(lesion.name for lesion in study.lesions) == ["cyst", "stone"]
    for lesion in study.lesions:
        corners = []
        for slice in series.slices:
            for box in read_annotation(slice.path.replace(".dcm", ".xml")).boxes:
                if box.name == lesion.name:
                    points = np.reshape(box.xyxy, (2, 2))
                    corners.extend(slice.geometry.to_patient(points))
                    x, y = points.mean(axis=0).astype(int)
                    assert abs(read_hu(slice)[y, x] - lesion.hu) < 60
        low, high = np.min(corners, axis=0), np.max(corners, axis=0)
        assert (abs((low + high) / 2 - lesion.center_mm) <= (2, 2, 3)).all()
        assert (abs(high - low - lesion.size_mm)[:2] <= 2).all()
