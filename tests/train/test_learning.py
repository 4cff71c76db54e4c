import ctypes as c
import json

import numpy as np
import pytest

import darknet_py as dn
from darknet_py.cfg.edit import change
from darknet_py.dataset import Dataset
from darknet_py.detect.images import read_image
from darknet_py.detect.resize import to_input
from darknet_py.train import Settings, train
from tests.libdarknet import Darknet


def small_detector(head="", net="", filters=21):
    """Down to stride 4, in layers that every fork has."""
    layers = [
        f"[convolutional] batch_normalize=1 filters={n} size=3 stride={s} pad=1 activation=leaky"
        for n, s in ((8, 2), (16, 2), (16, 1), (16, 1), (16, 1))
    ]
    words = (
        f"[net] width=160 height=160 channels=1 {net or 'batch=8'} {' '.join(layers)} "
        f"[convolutional] filters={filters} activation=linear [yolo] classes=2 {head}"
    )
    return dn.Cfg("\n".join(words.split()) + "\n")


@pytest.fixture(scope="module")
def trained(phantom_set, tmp_path_factory):
    folder = tmp_path_factory.mktemp("trained")
    small_detector("num=1 anchors=11,11", filters=7).write(folder / "net.cfg")
    history = train(phantom_set, folder / "net.cfg", folder, Settings("fast", 400, batch=8))
    return folder, history


def test_the_phantom_is_learnt_and_eval_agrees(trained, phantom_set, dnpy):
    folder, history = trained
    assert history.maps[-1] >= 0.9
    model = folder / "model.cfg", "-w", folder / "best.weights"
    figures = json.loads(dnpy("eval", phantom_set, *model, "--json", "--resamples", 0).stdout)
    assert figures["map"] == pytest.approx(max(history.maps), abs=1e-3)


class Detection(c.Structure):
    _fields_ = (
        ("box", c.c_float * 4),
        ("classes", c.c_int),
        ("scores", c.POINTER(c.c_float)),
        ("mask", c.c_void_p),
        ("objectness", c.c_float),
        ("sort_class", c.c_int),
    )


def test_darknet_finds_the_same_boxes(trained, phantom_set):
    files = trained[0] / "model.cfg", trained[0] / "best.weights"
    darknet, model, found = Darknet(*files), dn.load(*files, "numpy"), 0
    darknet.lib.get_network_boxes.restype = c.POINTER(Detection)
    for sample in Dataset.read(phantom_set).samples("valid")[::4]:
        x = to_input(read_image(sample.image), model.card.shape, "stretch")
        count, everything = c.c_int(), c.c_float(-1)
        darknet.predict(x, 1)
        arguments = 160, 160, everything, everything, None, 1, c.byref(count)
        rows = darknet.lib.get_network_boxes(darknet.net, *arguments)[: count.value]
        theirs = np.array([[*row.box, *row.scores[:2]] for row in rows])
        ours = np.concatenate(model.decode(x[None]), axis=2)[0]
        np.testing.assert_allclose(theirs, ours, atol=0.03)
        found += (ours[:, 4:] > 0.25).sum()
    assert found


@pytest.mark.slow
def test_yolov4_tinys_own_settings_learn_the_phantom(phantom_set, tmp_path):
    cfg = small_detector(
        "num=3 anchors=6,6,10,10,15,15 jitter=.3 scale_x_y=1.05 cls_normalizer=1.0 "
        "iou_normalizer=0.07 iou_loss=ciou ignore_thresh=.7 truth_thresh=1 random=0 resize=1.5 "
        "nms_kind=greedynms beta_nms=0.6",
        "batch=8 momentum=0.9 decay=0.0005 saturation=1.5 exposure=1.5 hue=.1 "
        "learning_rate=0.00261 burn_in=100 max_batches=1500 policy=steps steps=1200,1350 "
        "scales=.1,.1",
    )
    cfg.write(tmp_path / "net.cfg")
    assert train(phantom_set, tmp_path / "net.cfg", tmp_path).maps[-1] >= 0.9


def test_ct_nano_is_small():
    network = dn.Network.read("ct-nano")
    assert network.total_bflops <= 1
    assert network.weights_bytes <= 3_000_000
    assert not dn.Network(change(network.cfg, classes=3, size=(384, 320))).faults
