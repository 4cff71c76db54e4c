import pytest

from darknet_py.metrics import Evaluation
from tests.metrics.scenes import as_coco, pycocotools_figures, random_scenes


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    "scene",
    [
        pytest.param({"images": 30, "classes": 4}, id="plain"),
        pytest.param({"images": 30, "classes": 3, "ignored": 0.3}, id="crowds"),
        pytest.param({"images": 30, "classes": 2, "decimals": 1}, id="equal scores"),
        pytest.param({"images": 4, "classes": 1, "truths": 30, "boxes": 260}, id="over 100"),
        pytest.param({"images": 5, "classes": 40}, id="classes without truths"),
    ],
)
def test_agrees_with_pycocotools(seed, scene):
    samples, detections = random_scenes(seed, **scene)
    expected = pycocotools_figures(*as_coco(samples, detections, scene["classes"]))
    ours = Evaluation(samples, detections, [""] * scene["classes"]).coco_figures()
    assert expected["ap"] > 0.01
    assert ours == pytest.approx(expected, abs=1e-9)
