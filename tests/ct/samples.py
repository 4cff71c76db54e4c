"""Small DICOM and XML files for tests."""

import math

import numpy as np

from converters.phantom import ct_dataset
from darknet_py.ct.archive import Archive
from darknet_py.ct.geometry import Geometry

AXIAL = (1, 0, 0, 0, 1, 0)


def tissue(height=48, width=64, seed=0):
    return np.random.default_rng(seed).integers(20, 60, (height, width))


def write_slice(
    path, hu=None, number=1, patient="Doe", z=None, spacing=(1, 1), thickness=5, tilt=0, **tags
):
    """A CT slice, by default 5 mm further on for each number. A tag given as None is removed."""
    hu = tissue(seed=number) if hu is None else hu
    orientation = (1, 0, 0, 0, math.cos(math.radians(tilt)), -math.sin(math.radians(tilt)))
    position = (0, 0, 5 * number if z is None else z)
    geometry = Geometry(hu.shape[1], hu.shape[0], spacing, position, orientation, thickness)
    dataset = ct_dataset(hu, geometry, number, patient)
    dataset.PatientID, dataset.PatientName = f"ID-{patient}", f"{patient}^Jane"
    for keyword, value in tags.items():
        if value is None:
            dataset.pop(keyword, None)
        else:
            setattr(dataset, keyword, value)
    path.parent.mkdir(parents=True, exist_ok=True)
    dataset.save_as(path, enforce_file_format=True)
    return dataset


def write_xml(path, *boxes, size=(64, 48), extra=""):
    """Boxes are (name, xmin, ymin, xmax, ymax), one to a line from line 2."""
    objects = "".join(
        "\n<object><name>{}</name>{extra}<bndbox><xmin>{}</xmin><ymin>{}</ymin>"
        "<xmax>{}</xmax><ymax>{}</ymax></bndbox></object>".format(*box, extra=extra)
        for box in boxes
    )
    sizes = "<size><width>{}</width><height>{}</height></size>".format(*size) if size else ""
    path.parent.mkdir(parents=True, exist_ok=True)
    text = f"<annotation><filename>stale.png</filename>{sizes}{objects}</annotation>"
    path.write_text(text, encoding="utf-8")


def only_series(path):
    (series,) = Archive.read([path]).series
    return series
