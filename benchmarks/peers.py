"""What users would write around each other runtime, with its defaults.

    python -m benchmarks.peers PEER FOLDER SIDE IMAGES [--each]

FOLDER holds the model in every format. This prints the detections on a folder of IMAGES, or with
`--each`, the median seconds from an image's pixels to its detections. It also runs in the
environment of OpenCV 4, which has nothing but that and NumPy.
"""

import ctypes as c
import json
import statistics
import sys
import time
from pathlib import Path

import cv2
import numpy as np

THRESHOLD, OVERLAP = 0.25, 0.45
LIBDARKNET = Path("/usr/lib/darknet/libdarknet.so")


def onnxruntime(folder):
    from darknet_py.engines import runtimes

    session = runtimes.onnxruntime().InferenceSession(folder / "plain.onnx")
    return lambda blob: [output[0] for output in session.run(None, {"images": blob})]


def openvino(folder):
    from darknet_py.engines import runtimes

    compiled = runtimes.openvino().compile_model(folder / "plain.onnx", "CPU")
    return lambda blob: [output[0] for output in compiled(blob).to_tuple()]


def ncnn(folder):
    import ncnn

    net = ncnn.Net()
    net.load_param(str(folder / "plain.param"))
    net.load_model(str(folder / "plain.bin"))

    def run(blob):
        extractor = net.create_extractor()
        extractor.input("images", ncnn.Mat(blob[0]).clone())
        return [np.array(extractor.extract(name)[1]) for name in ("boxes", "scores")]

    return run


def opencv5(folder):
    net = cv2.dnn.readNetFromONNX(str(folder / "plain.onnx"))

    def run(blob):
        net.setInput(blob)
        return [output[0] for output in net.forward(["boxes", "scores"])]

    return run


def opencv4(folder):
    net = cv2.dnn.readNetFromDarknet(str(folder / "model.cfg"), str(folder / "model.weights"))
    heads = net.getUnconnectedOutLayersNames()

    def run(blob):
        net.setInput(blob)
        rows = np.concatenate(net.forward(heads))
        return rows[:, :4], rows[:, 5:]

    return run


def darknet(folder):
    """Debian's build, of pjreddie's fork. Decoding is left out, which flatters it a little."""
    lib = c.CDLL(str(LIBDARKNET))
    lib.load_network.restype = c.c_void_p
    files = bytes(folder / "darknet.cfg"), bytes(folder / "model.weights")
    net = c.c_void_p(lib.load_network(*files, 0))
    lib.set_batch_network(net, 1)

    def run(blob):
        lib.network_predict(net, blob.ctypes.data_as(c.POINTER(c.c_float)))
        return np.zeros((0, 4)), np.zeros((0, 1))

    return run


def script(run, side):
    def detect(image):
        boxes, scores = run(cv2.dnn.blobFromImage(image, 1 / 255, (side, side), swapRB=True))
        rows, classes = np.divmod(np.flatnonzero(scores > THRESHOLD), scores.shape[1])
        boxes, scores = boxes[rows], scores[rows, classes]
        boxes[:, :2] -= boxes[:, 2:] / 2
        kept = cv2.dnn.NMSBoxesBatched(boxes, scores, classes, THRESHOLD, OVERLAP)
        return [(int(classes[n]), float(scores[n]), boxes[n].tolist()) for n in kept]

    return detect


def dnpy(folder, engine):
    import darknet_py as dn

    model = dn.load(folder / "model.cfg", folder / "model.weights", engine)
    return lambda image: model.detect(cv2.cvtColor(image, cv2.COLOR_BGR2RGB))


PEERS = {peer.__name__: peer for peer in (onnxruntime, openvino, ncnn, opencv5, opencv4, darknet)}


def median_seconds(detect, paths):
    """Over about a second, and at least two images, after one to warm up."""
    detect(cv2.imread(paths[0]))
    times = []
    for path in paths:
        image, start = cv2.imread(path), time.perf_counter()
        detect(image)
        times.append(time.perf_counter() - start)
        if len(times) > 1 and sum(times) > 0.8:
            break
    return statistics.median(times)


def main(peer, folder, side, images, each=False):
    if peer in PEERS:
        detect = script(PEERS[peer](Path(folder)), int(side))
    else:
        detect = dnpy(Path(folder), peer.removeprefix("dnpy-"))
    paths = sorted(map(str, Path(images).iterdir()))
    if each:
        print(median_seconds(detect, paths))
    else:
        print(json.dumps({path: detect(cv2.imread(path)) for path in paths}))


if __name__ == "__main__":
    main(*sys.argv[1:])
