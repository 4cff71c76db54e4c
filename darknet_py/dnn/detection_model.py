"""`cv2.dnn.DetectionModel`, as it behaves for a Darknet model."""

from collections.abc import Sequence
from typing import Any, Self

import cv2
import numpy as np
from numpy.typing import NDArray

from darknet_py.arrays import Floats, Pixels
from darknet_py.dnn.net import Net, readNet
from darknet_py.errors import DnpyError
from darknet_py.files import StrPath

Scalar = float | Sequence[float]


class DetectionModel:
    def __init__(
        self, model: Net | StrPath = "", config: StrPath = "", *, network: Net | None = None
    ) -> None:
        self._net: Net = network or (model if isinstance(model, Net) else readNet(model, config))
        self._net.disable_nms()
        self._outputs = self._net.getUnconnectedOutLayersNames()
        self._across_classes = False
        self.setInputParams()

    def setInputParams(
        self,
        scale: float = 1.0,
        size: Sequence[int] = (),
        mean: Scalar = 0,
        swapRB: bool = False,
        crop: bool = False,
    ) -> None:
        self._blob: dict[str, Any] = {}
        self._set(scalefactor=scale, size=size, mean=mean, swapRB=swapRB, crop=crop)

    def _set(self, **values: Any) -> Self:
        self._blob |= values
        return self

    def setInputSize(
        self, size: Any = None, height: int | None = None, width: int | None = None
    ) -> Self:
        """As `setInputSize((width, height))` or `setInputSize(width, height)`."""
        return self._set(size=size if height is None else (width or size, height))

    def setInputScale(self, scale: Scalar) -> Self:
        return self._set(scalefactor=scale)

    def setInputMean(self, mean: Scalar) -> Self:
        return self._set(mean=mean)

    def setInputSwapRB(self, swapRB: bool) -> Self:
        return self._set(swapRB=swapRB)

    def setInputCrop(self, crop: bool) -> Self:
        return self._set(crop=crop)

    def setOutputNames(self, outNames: Sequence[str]) -> Self:
        self._outputs = tuple(outNames)
        return self

    def setNmsAcrossClasses(self, value: bool) -> Self:
        self._across_classes = value
        return self

    def getNmsAcrossClasses(self) -> bool:
        return self._across_classes

    def setPreferableBackend(self, backendId: int) -> Self:
        return self

    def setPreferableTarget(self, targetId: int) -> Self:
        return self

    def enableWinograd(self, useWinograd: bool) -> Self:
        return self

    def predict(self, frame: Pixels) -> tuple[Floats, ...]:
        if not len(self._blob["size"]):
            raise DnpyError("the input size is not set", help="call setInputSize or setInputParams")
        # A scale may be one per channel, which blobFromImage does not take.
        scale = np.resize(np.float32(self._blob["scalefactor"]), 3)[:, None, None]
        unscaled: dict[str, Any] = self._blob | {"scalefactor": 1}
        blob = cv2.dnn.blobFromImage(frame, **unscaled)
        self._net.setInput(blob * scale[: blob.shape[1]])
        return self._net.forward(self._outputs)

    def detect(
        self, frame: Pixels, confThreshold: float = 0.5, nmsThreshold: float = 0.0
    ) -> tuple[Any, Any, Any]:
        """Class ids, scores and whole-pixel boxes (left, top, width, height); or three `()`."""
        rows = np.concatenate(self.predict(frame))
        rows = rows[rows[:, 5:].max(axis=1) >= np.float32(confThreshold)]
        classes, scores = rows[:, 5:].argmax(axis=1).astype(np.int32), rows[:, 5:].max(axis=1)
        boxes = _pixel_boxes(rows[:, :4], frame.shape[1], frame.shape[0])
        kept = np.arange(len(rows))
        if nmsThreshold:
            groups = np.zeros_like(classes) if self._across_classes else classes
            members = (np.flatnonzero(groups == group) for group in np.unique(groups))
            kept = np.array(
                [
                    own[n]
                    for own in members
                    for n in cv2.dnn.NMSBoxes(
                        boxes[own].tolist(), scores[own].tolist(), confThreshold, nmsThreshold
                    )
                ]
            )
        return (classes[kept], scores[kept], boxes[kept]) if len(kept) else ((), (), ())


def _pixel_boxes(centred: Floats, width: int, height: int) -> NDArray[np.int32]:
    """Truncated and pushed into the frame at the same steps as OpenCV's, to land on its pixels."""
    frame = np.array([width, height], np.int32)
    pixels = (centred * np.tile(frame, 2).astype(np.float32)).clip(-1e9, 1e9).astype(np.int32)
    corner = (pixels[:, :2] - pixels[:, 2:] // 2).clip(0, frame - 1)
    return np.hstack([corner, pixels[:, 2:].clip(1, frame - corner)])
