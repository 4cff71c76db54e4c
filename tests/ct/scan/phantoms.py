"""Phantoms, the shipped model, and what counts as finding a lesion."""

import json

import numpy as np
import pydicom

from converters.phantom import write_study
from darknet_py.cli.demo import MODEL as FOLDER

MODEL = FOLDER / "phantom.cfg", "-w", FOLDER / "phantom.weights", "--engine", "onnxruntime"

SHAPES = {
    "plain": {},
    "tilted": {"tilt": 15},
    "uneven": {"uneven": True},
    "reversed": {"reverse": True},
    "all": {"tilt": -12, "uneven": True, "reverse": True},
}


def assert_matches(study, found):
    """Each lesion once, its centre within a voxel, and its size within a slice gap."""
    gap = np.diff([geometry.position[2] for geometry in study.geometries]).max()
    assert len(found) == len(study.lesions) > 0
    for truth in study.lesions:
        name, centre, size = min(found, key=lambda f: np.linalg.norm(np.subtract(f[1], truth[1])))
        assert name == truth.name
        assert (
            abs(np.subtract(centre, truth.center_mm)) <= (*study.geometries[0].spacing, gap)
        ).all()
        assert (abs(np.subtract(size, truth.size_mm)) <= gap).all()


def scanned(folder):
    return json.loads((folder / "lesions.json").read_text())["series"]


def small_study(folder, seed=9010, **options):
    """Few slices, for tests that need only some lesion."""
    return write_study(
        folder, seed, **{"slices": 12, "gap": 5, "lesions": 2, "labels": False} | options
    )


def edit_headers(folder, **values):
    for path in folder.glob("*.dcm"):
        dataset = pydicom.dcmread(path)
        for keyword, value in values.items():
            delattr(dataset, keyword) if value is None else setattr(dataset, keyword, value)
        dataset.save_as(path)
