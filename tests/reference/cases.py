"""The recorded networks, which every engine must match."""

from pathlib import Path

import numpy as np
import pytest

CASES = sorted((Path(__file__).parent / "layers").glob("*.cfg"))

each_case = pytest.mark.parametrize("cfg", CASES, ids=lambda path: path.stem)


def recording(cfg):
    """The input as a batch of one, the outputs, and the decoded rows if there is a head."""
    arrays = np.load(cfg.with_suffix(".npz"))
    outputs = [arrays[name] for name in sorted(arrays) if name.startswith("output")]
    rows = arrays.get("boxes")
    if cfg.stem == "detection":
        # This head alone gives pixels, even when asked for fractions (get_detection_detections).
        _, height, width = arrays["input"].shape
        rows[:, :4] /= width, height, width, height
    return arrays["input"][None], outputs, rows


def assert_close(actual, expected, tolerance=1e-4):
    """Within a share of the expected tensor's largest value."""
    atol = tolerance * np.abs(expected).max()
    np.testing.assert_allclose(np.reshape(actual, expected.shape), expected, rtol=0, atol=atol)


def assert_outputs(actual, expected):
    for ours, theirs in zip(actual, expected, strict=True):
        assert ours.dtype == np.float32
        assert_close(ours, theirs)


def assert_rows(boxes, scores, rows):
    assert_close(boxes, rows[:, :4])
    assert_close(scores, rows[:, 4:])
