"""A stand-in for the Darknet support of OpenCV 4's `cv2.dnn`, which OpenCV 5 dropped.

Any name that is not defined here, such as `blobFromImage` or `NMSBoxes`, is `cv2.dnn`'s own.
"""

from typing import Any

import cv2

from darknet_py.dnn.detection_model import DetectionModel
from darknet_py.dnn.net import Net, readNet, readNetFromDarknet

__all__ = ["DetectionModel", "Net", "readNet", "readNetFromDarknet"]


def __getattr__(name: str) -> Any:
    if name.startswith("_"):
        raise AttributeError(name)
    return getattr(cv2.dnn, name)
