"""Asks a `dnn` module, ours or OpenCV 4's, the same questions. Needs only NumPy and OpenCV."""

import pickle
import sys

import cv2
import numpy as np


def answers(dnn, cfg, weights, photo, sizes):
    net = dnn.readNetFromDarknet(cfg, weights)
    names = net.getUnconnectedOutLayersNames()
    found = {
        "layers": net.getLayerNames(),
        "types": [net.getLayer(name).type for name in net.getLayerNames()],
        "ids": net.getUnconnectedOutLayers().tolist(),
        "names": names,
        "outputs": [],
        "detections": [],
    }
    if not photo:
        net.setInput(np.load(cfg.replace(".cfg", ".npz"))["input"][None], "", 2.0, (0.1, 0.2))
        return found | {"outputs": [net.forward()]}
    image = cv2.imread(photo)
    for batch, *size in sizes:
        # Nearest neighbour gives the same pixels in every version of OpenCV.
        small = cv2.resize(image, size, interpolation=cv2.INTER_NEAREST)
        net.setInput(cv2.dnn.blobFromImages([small, small[::-1]][:batch], 1 / 255, swapRB=True))
        found["outputs"] += net.forward(names)
        if "yolo" in names[0]:
            model = dnn.DetectionModel(net)
            model.setInputParams(1 / 255, size, swapRB=True)
            found["detections"] += [
                model.detect(small, *cuts) for cuts in ((), (0.3, 0.4), (1, 0.4))
            ]
            found["detections"].append(model.setNmsAcrossClasses(True).detect(small, 0.3, 0.4))
    return found


if __name__ == "__main__":
    results = [answers(cv2.dnn, *question) for question in pickle.load(sys.stdin.buffer)]
    pickle.dump(results, sys.stdout.buffer)
