import json

import numpy as np
import pytest

from darknet_py.detect.boxes import shape_iou
from darknet_py.detect.images import write_image
from darknet_py.metrics.anchors import k_means

CLUSTERS = [(8, 16), (24, 12), (32, 64), (96, 80)]
OLD = "50,50, 60,60, 70,70, 80,80"
CFG = f"""[net]
width=128
height=128
channels=3
[convolutional]
filters=12
stride=16
activation=linear
[yolo]
mask=2,3
anchors = {OLD}
num=4
classes=1
[route]
layers=-2
[upsample]
# The fine head.
[yolo]
mask=0,1
anchors = {OLD}
num=4
classes=1
"""


@pytest.fixture
def anchors(dnpy, tmp_path):
    """Run the command on five boxes around each cluster, on an image twice as wide as high."""
    write_image(tmp_path / "a.png", np.zeros((8, 16), np.uint8))
    sizes = [np.array(size) * (1 + 0.01 * step) / 128 for size in CLUSTERS for step in range(-2, 3)]
    (tmp_path / "a.txt").write_text("".join(f"0 .5 .5 {w} {h}\n" for w, h in sizes))
    (tmp_path / "train.txt").write_text("a.png")
    (tmp_path / "obj.data").write_text("classes=1\ntrain=train.txt")

    def run(cfg, *options, status=0):
        (tmp_path / "net.cfg").write_text(cfg, newline="")
        return dnpy("anchors", tmp_path / "obj.data", tmp_path / "net.cfg", *options, status=status)

    return run


def test_planted_clusters_are_found_and_only_the_anchors_change(anchors, tmp_path):
    crlf = CFG.replace("\n", "\r\n")
    report = json.loads(anchors(crlf, "--json", "-o", tmp_path / "new.cfg").stdout)
    assert (report["old"]["targets"], report["new"]["targets"]) == ([5, 15], [10, 10])
    assert report["old"]["mean_iou"] < 0.5 < 0.97 < report["new"]["mean_iou"]
    expected = crlf.replace(OLD, "8,16, 24,12, 32,64, 96,80")
    assert (tmp_path / "new.cfg").read_bytes().decode() == expected


def test_anchors_listed_largest_first_stay_so(anchors):
    result = anchors(CFG.replace(OLD, "80,80, 70,70, 60,60, 50,50"))
    assert "anchors = 96,80, 32,64, 24,12, 8,16" in result.stdout


def test_another_size_is_written_with_its_anchors(anchors, tmp_path):
    anchors(CFG, "--size", "256x128", "-o", tmp_path / "new.cfg")
    expected = CFG.replace(OLD, "16,16, 48,12, 64,64, 192,80").replace("width=128", "width=256")
    assert (tmp_path / "new.cfg").read_text() == expected


def test_the_cfg_is_written_over_only_when_asked(anchors, tmp_path):
    anchors(CFG, "-o", tmp_path / "net.cfg", status=1)
    assert (tmp_path / "net.cfg").read_text() == CFG
    anchors(CFG, "--in-place")
    assert OLD not in (tmp_path / "net.cfg").read_text()


def test_letterboxing_is_followed(anchors):
    result = anchors(CFG.replace("channels=3", "channels=3\nletter_box=1"))
    assert "anchors = 8,8, 24,6, 32,32, 96,40" in result.stdout


def test_region_anchors_are_in_cells(anchors):
    cfg = CFG.partition("[yolo]")[0].replace("filters=12", "filters=24")
    result = anchors(cfg + "[region]\nanchors=1,1,2,2,3,3,4,4\nnum=4\nclasses=1")
    assert "anchors = 0.5,1, 1.5,0.75, 2,4, 6,5" in result.stdout


def test_anchors_that_fit_no_better_are_not_written(anchors, tmp_path):
    fitted = CFG.replace(OLD, "8,16,24,12,32,64,96,80")
    assert "no better" in anchors(fitted, "-o", tmp_path / "new.cfg").stderr
    assert (tmp_path / "new.cfg").read_text() == fitted


def test_an_anchor_in_no_mask_is_reported(anchors):
    assert (
        "5 of the boxes would not be trained" in anchors(CFG.replace("mask=0,1", "mask=1,2")).stderr
    )


@pytest.mark.parametrize(("suffix", "start"), [(".png", b"\x89PNG"), (".svg", b"<?xml")])
def test_plot(anchors, tmp_path, suffix, start):
    anchors(CFG, "--plot", tmp_path / f"fit{suffix}")
    assert (tmp_path / f"fit{suffix}").read_bytes().startswith(start)


def test_refusals(anchors, tmp_path):
    assert "net.cfg:20" in anchors(CFG.replace("50,50", "5,5", 1), status=1).stderr
    assert "no head" in anchors(CFG.partition("[yolo]")[0], status=1).stderr
    assert "overwritten" in anchors(CFG, "--plot", tmp_path / "a.png", status=1).stderr
    (tmp_path / "a.txt").write_text("")
    assert "too few" in anchors(CFG, status=1).stderr


def test_k_means_is_seeded_and_no_sample_of_boxes_fits_better():
    rng = np.random.default_rng(0)
    sizes = rng.lognormal(3, 0.6, (300, 2))
    centres = k_means(sizes, 6, seed=3)
    np.testing.assert_array_equal(centres, k_means(sizes, 6, seed=3))

    def fit(anchors):
        return shape_iou(sizes[:, None], anchors).max(axis=1).mean()

    assert all(fit(rng.choice(sizes, 6)) < fit(centres) for _ in range(50))


@pytest.mark.parametrize("name", ["obj.data", "train.txt", "a.txt"])
def test_no_file_of_the_dataset_is_written_over(anchors, tmp_path, name):
    before = (tmp_path / name).read_text()
    assert "overwritten" in anchors(CFG, "-o", tmp_path / name, status=1).stderr
    assert (tmp_path / name).read_text() == before
