import os
import pickle
import subprocess
from pathlib import Path

import numpy as np
import pytest

import darknet_py as dn
from tests.conftest import need
from tests.dnn import probe
from tests.reference.cases import CASES


@pytest.fixture(scope="module")
def opencv4():
    python = os.environ.get("DNPY_OPENCV4", Path(__file__).parents[2] / "build/opencv4/bin/python")
    need(os.path.exists(python), "no environment with OpenCV 4; run `make opencv4`")

    def ask(*question):
        command = [python, "-I", probe.__file__]
        done = subprocess.run(command, input=pickle.dumps([question]), capture_output=True)
        assert done.returncode == 0, done.stderr.decode()
        return pickle.loads(done.stdout)[0]

    return ask


def compare(ours, theirs):
    for key in ("layers", "types", "ids", "names"):
        assert ours[key] == theirs[key]
    for a, b in zip(ours["outputs"], theirs["outputs"], strict=True):
        assert (a.shape, a.dtype) == (b.shape, b.dtype)
        at_cut = (np.minimum(a, b) == 0) & (np.abs(np.maximum(a, b) - 0.2) < 5e-3)
        assert np.abs(a - b)[~at_cut].max() < 5e-3
    for a, b in zip(ours["detections"], theirs["detections"], strict=True):
        for x, y, tolerance in zip(a, b, (0, 5e-3, 1), strict=True):
            assert (type(x), getattr(x, "dtype", None)) == (type(y), getattr(y, "dtype", None))
            np.testing.assert_allclose(x, y, atol=tolerance, rtol=0)


@pytest.mark.parametrize(
    ("model", "photo", "sizes"),
    [
        ("yolo-fastest-1.1", "dog", [(1, 320, 320), (2, 416, 288)]),
        ("mobilenetv2-yolov3-nano-voc", "horses", [(1, 320, 320), (2, 224, 352)]),
        # OpenCV 4 cannot run this one's channel attention on a batch.
        ("yoloface-500k-v2", "person", [(1, 352, 288), (1, 320, 320)]),
        ("tiny-darknet-imagenet", "eagle", [(1, 224, 224), (2, 256, 192)]),
    ],
)
def test_real_models(shared, opencv4, model, photo, sizes):
    folder = shared / "data/models" / model
    files = [str(next(folder.glob(pattern))) for pattern in ("*.cfg", "*.weights")]
    question = (*files, str(shared / f"data/photos/{photo}.png"), sizes)
    compare(probe.answers(dn.dnn, *question), opencv4(*question))


@pytest.mark.parametrize(
    "name",
    ["region", "yolo-new-coords", "yolo-scale-x-y", "reorg", "sam", "shortcut"],
)
def test_layers(opencv4, name):
    cfg = CASES[0].with_stem(name)
    question = (str(cfg), str(cfg.with_suffix(".weights")), None, None)
    compare(probe.answers(dn.dnn, *question), opencv4(*question))
