import subprocess
import sys
import warnings

import numpy as np
import pytest

import darknet_py as dn
from tests.reference.cases import CASES, recording

CFG = CASES[0].with_stem("yolo-two-heads")
WEIGHTS = CFG.with_suffix(".weights")

TYPICAL_SCRIPT = """
import sys
import cv2
import numpy as np

net = cv2.dnn.readNetFromDarknet(sys.argv[1], sys.argv[2])
net.setPreferableBackend(cv2.dnn.DNN_BACKEND_OPENCV)
net.setPreferableTarget(cv2.dnn.DNN_TARGET_CPU)
layers = net.getLayerNames()
wanted = [layers[i - 1] for i in net.getUnconnectedOutLayers()]

image = cv2.imread(sys.argv[3])
height, width = image.shape[:2]
net.setInput(cv2.dnn.blobFromImage(image, 1 / 255, (320, 320), swapRB=True, crop=False))
boxes, scores, classes = [], [], []
for row in np.vstack(net.forward(wanted)):
    best = int(np.argmax(row[5:]))
    if row[5 + best] > 0.5:
        x, y, w, h = row[:4] * [width, height, width, height]
        boxes.append([int(x - w / 2), int(y - h / 2), int(w), int(h)])
        scores.append(float(row[5 + best]))
        classes.append(best)
assert net.getPerfProfile()[0] / cv2.getTickFrequency() > 0
print(sorted(classes[i] for i in cv2.dnn.NMSBoxes(boxes, scores, 0.5, 0.4)))
"""


def rows(net):
    net.setInput(recording(CFG)[0])
    return np.vstack(net.forward(net.getUnconnectedOutLayersNames()))


def test_a_typical_script_needs_only_its_loading_line_changed(shared):
    script = TYPICAL_SCRIPT.replace("net = cv2.dnn.", "import darknet_py as dn; net = dn.dnn.")
    model = shared / "data/models/yolo-fastest-1.1/yolo-fastest-1.1"
    files = [f"{model}.cfg", f"{model}.weights", shared / "data/photos/dog.png"]
    done = subprocess.run([sys.executable, "-c", script, *files], capture_output=True, text=True)
    bicycle, car, dog = 1, 2, 16
    assert done.stdout.strip() == str([bicycle, car, dog]), done.stderr


def test_rows_are_darknets_with_low_scores_zeroed():
    expected, found = recording(CFG)[2], rows(dn.dnn.readNetFromDarknet(CFG, WEIGHTS))
    scores = expected[:, 4:]
    assert (scores > 0.2).any()
    assert (scores < 0.2).any()
    np.testing.assert_allclose(found[:, :4], expected[:, :4], rtol=1e-4, atol=1e-4)
    np.testing.assert_allclose(found[:, 5:], np.where(scores > 0.2, scores, 0), atol=1e-4)


def test_every_way_of_loading_gives_the_same_net():
    cfg, weights = CFG.read_bytes(), np.fromfile(WEIGHTS, np.uint8)
    nets = [
        dn.dnn.readNetFromDarknet(cfg, weights),
        dn.dnn.readNetFromDarknet(bufferCfg=bytearray(cfg), bufferModel=weights.tobytes()),
        dn.dnn.readNet(str(WEIGHTS), str(CFG)),
        dn.dnn.readNet(CFG, WEIGHTS),
        dn.dnn.readNet(model=WEIGHTS, config=CFG, framework="Darknet"),
        dn.dnn.readNet("darknet", weights, cfg),
    ]
    expected = rows(dn.dnn.readNetFromDarknet(str(CFG), str(WEIGHTS)))
    for net in nets:
        np.testing.assert_allclose(rows(net), expected, atol=1e-5)


def test_opencvs_own_thresh_key_is_honoured_without_a_warning():
    cfg = CFG.read_bytes().replace(b"[yolo]", b"[yolo]\nthresh=0")
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        assert (rows(dn.dnn.readNetFromDarknet(cfg, WEIGHTS.read_bytes()))[:, 5:] > 0).all()


def test_misuse_is_explained():
    net = dn.dnn.readNetFromDarknet(CFG)
    with pytest.raises(dn.DnpyError, match="setInput"):
        net.forward()
    with pytest.raises(dn.DnpyError, match="without its weights"):
        rows(net)
    with pytest.raises(dn.DnpyError, match="yolo_3, yolo_8"):
        net.forward("yolo_82")
    with pytest.raises(dn.DnpyError, match="input size is not set"):
        dn.dnn.DetectionModel(net).detect(np.zeros((8, 8, 3), np.uint8))


def test_detection_model_turns_off_a_regions_own_nms():
    cfg = CASES[0].with_stem("region")
    net = dn.dnn.readNet(cfg.with_suffix(".weights"), cfg, None)
    net.setInput(np.zeros(dn.Network.read(cfg).image.shape))
    suppressed = np.count_nonzero(net.forward(None)[:, 5:])
    dn.dnn.DetectionModel(net)
    scores = net.forward()[:, 5:]
    assert suppressed < np.count_nonzero(scores) == scores.size


def test_weights_without_their_cfg():
    with pytest.raises(dn.DnpyError, match="need their cfg"):
        dn.dnn.readNet(CASES[0].with_suffix(".weights"))
