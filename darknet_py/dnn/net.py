"""`cv2.dnn.Net`, as it behaves for a Darknet model."""

import os
from collections.abc import Sequence
from functools import lru_cache, partial
from typing import Any, overload

import cv2
import numpy as np
from numpy.typing import ArrayLike, NDArray

from darknet_py import weights
from darknet_py.arrays import Doubles, Floats
from darknet_py.cfg.document import Cfg
from darknet_py.cfg.options import Float, Options
from darknet_py.dnn.names import Part, parts
from darknet_py.engines import Runner, choice
from darknet_py.errors import DnpyError
from darknet_py.files import StrPath
from darknet_py.graph.nodes import Graph, Node, concat
from darknet_py.graph.rewrites import for_inference
from darknet_py.layers.base import Layer
from darknet_py.layers.convolution import Connected
from darknet_py.layers.heads import Head
from darknet_py.network import Network, Size

Source = StrPath | bytes | bytearray | memoryview | NDArray[np.uint8]
"""A path, or a file's content."""


class _YoloCut(Options):
    """Keys of a head that only OpenCV reads at inference."""

    thresh = Float(0.2)
    nms_threshold = Float(0)


class _RegionCut(_YoloCut):
    thresh = Float(0.001)
    nms_threshold = Float(0.4)


class Net:
    def __init__(self, network: Network, tensors: weights.Tensors | None) -> None:
        self._network, self._tensors = network, tensors
        self._parts = parts(network)
        self._ids = {part.name: number for number, part in enumerate(self._parts, 1)}
        self._blob: Floats | None = None
        self._ticks = 0
        self._suppresses = True
        self._runner = lru_cache(maxsize=4)(self._compile)

    def empty(self) -> bool:
        return False

    def getLayerNames(self) -> tuple[str, ...]:
        return tuple(part.name for part in self._parts)

    def getLayerId(self, layer: str) -> int:
        """Counted from 1, or -1 for an unknown name."""
        return self._ids.get(layer, -1)

    def getLayer(self, layerId: int | str) -> Part:
        number = self.getLayerId(layerId) if isinstance(layerId, str) else layerId
        if not 1 <= number <= len(self._parts):
            help = f"the outputs are {', '.join(self.getUnconnectedOutLayersNames())}"
            raise DnpyError(f"has no layer {layerId!r}", self._network.cfg.source, help=help)
        return self._parts[number - 1]

    def getUnconnectedOutLayers(self) -> NDArray[np.int32]:
        read = {source.index for layer in self._network.layers for source in layer.sources}
        last = {part.layer: number for number, part in enumerate(self._parts, 1)}
        return np.array([number for index, number in last.items() if index not in read], np.int32)

    def getUnconnectedOutLayersNames(self) -> tuple[str, ...]:
        return tuple(self.getLayer(number).name for number in self.getUnconnectedOutLayers())

    def setPreferableBackend(self, backendId: int) -> None:
        """Accepted and ignored, as are the target and Winograd: dnpy picks its own engine."""

    def setPreferableTarget(self, targetId: int) -> None: ...

    def enableWinograd(self, useWinograd: bool) -> None: ...

    def getPerfProfile(self) -> tuple[int, Doubles]:
        """The ticks of the last `forward`. Layers are not timed apart, so theirs are all 0."""
        return self._ticks, np.zeros(len(self._parts))

    def disable_nms(self) -> None:
        """Stop the heads' own NMS, as OpenCV does to a net that is given to `DetectionModel`."""
        self._suppresses = False

    def setInput(
        self, blob: ArrayLike, name: str = "", scalefactor: float = 1.0, mean: ArrayLike = 0
    ) -> None:
        images, channels = np.array(blob, np.float32), self._network.shape.c
        if images.ndim != 4 or images.shape[1] != channels or not images.size:
            raise DnpyError(
                f"the blob has the shape {images.shape}; expected (N, {channels}, H, W)"
            )
        if np.any(mean) or scalefactor != 1:
            # As a cv::Scalar does, a single number stands for the first channel alone.
            images -= np.append(mean, [0] * channels)[:channels, None, None]
            images *= scalefactor
        self._blob = images

    @overload
    def forward(self, outputName: str | None = "") -> Floats: ...
    @overload
    def forward(
        self, outputName: list[str] | tuple[str, ...] = (), *, outBlobNames: Sequence[str] = ()
    ) -> tuple[Floats, ...]: ...
    def forward(
        self, outputName: str | Sequence[str] | None = "", *, outBlobNames: Sequence[str] = ()
    ) -> Floats | tuple[Floats, ...]:
        """One layer's output, by default the last one's, or a tuple for a sequence of names."""
        wanted = outBlobNames or ("" if outputName is None else outputName)
        if isinstance(wanted, str):
            return self._outputs([wanted or self._parts[-1].name])[0]
        return self._outputs(wanted)

    def _outputs(self, names: Sequence[str]) -> tuple[Floats, ...]:
        if self._blob is None:
            raise DnpyError("there is no input", help="call setInput before forward")
        start = cv2.getTickCount()
        layers = [self._network.layers[self.getLayer(name).layer] for name in names]
        size = self._blob.shape[3], self._blob.shape[2]
        outputs = self._runner(size, tuple(layer.index for layer in layers))(self._blob)
        laid_out = tuple(map(partial(_lay_out, nms=self._suppresses), layers, outputs))
        self._ticks = cv2.getTickCount() - start
        return laid_out

    def _compile(self, size: Size, indices: tuple[int, ...]) -> Runner:
        if self._tensors is None:
            raise DnpyError("was read without its weights", self._network.cfg.source)
        network = self._network.resized(size)
        outputs = {f"output{n}": _node(network.layers[index]) for n, index in enumerate(indices)}
        graph = for_inference(Graph(network.image, outputs), self._tensors)
        return choice.compile(graph)


def _node(layer: Layer) -> Node:
    return concat(layer.decoded, 2) if isinstance(layer, Head) else layer.node


def _lay_out(layer: Layer, output: Floats, nms: bool) -> Floats:
    if isinstance(layer, Head):
        cut = (_RegionCut if layer.kind == "region" else _YoloCut)(layer.section)
        scores = output[..., 5:]
        scores[scores <= cut.thresh] = 0
        for rows in output if nms and cut.nms_threshold > 0 else ():
            _suppress(rows, cut.nms_threshold)
        return output[0] if len(output) == 1 else output
    while layer.kind in ("softmax", "dropout", "cost") and layer.previous:
        layer = layer.previous
    return output.reshape(len(output), -1) if isinstance(layer, Connected) else output


def _suppress(rows: Floats, threshold: float) -> None:
    boxes = np.hstack([rows[:, :2] - rows[:, 2:4] / 2, rows[:, 2:4]])
    for scores in rows[:, 5:].T:
        if len(candidates := scores.nonzero()[0]) > 1:
            kept = cv2.dnn.NMSBoxes(
                boxes[candidates].tolist(), scores[candidates].tolist(), 0, threshold
            )
            scores[np.delete(candidates, kept)] = 0


def readNetFromDarknet(
    cfgFile: Source = "",
    darknetModel: Source | None = "",
    *,
    bufferCfg: Source | None = None,
    bufferModel: Source | None = None,
) -> Net:
    cfg = cfgFile if bufferCfg is None else bufferCfg
    model = darknetModel if bufferModel is None else bufferModel
    if isinstance(cfg, str) and not cfg:
        raise DnpyError("Darknet weights need their cfg", help="give both files")
    network = Network.read(
        cfg if isinstance(cfg, str | os.PathLike) else Cfg.from_bytes(bytes(cfg))
    )
    for head in network.heads:
        ours = {entry.line for entry in _YoloCut(head.section).given.values()}
        head.faults = [fault for fault in head.faults if fault.line not in ours]
    network.check()
    if model is None or isinstance(model, str | os.PathLike):
        return Net(network, weights.read(model, network) if model else None)
    return Net(network, weights.from_bytes(bytes(model), network))


def readNet(*args: Any, **kwargs: Any) -> Any:
    """As `readNet(model, config, framework)` or `readNet(framework, bufferModel, bufferConfig)`.

    The two paths may come in either order. What is not Darknet is left to OpenCV.
    """
    from_buffers = "bufferModel" in kwargs or any(
        not isinstance(arg, str | os.PathLike | None) for arg in args
    )
    order = (
        ("framework", "bufferModel", "bufferConfig")
        if from_buffers
        else ("model", "config", "framework")
    )
    named = dict(zip(order, args, strict=False)) | kwargs
    given = {key: value for key, value in named.items() if value is not None}
    darknet = given.get("framework", "").lower() == "darknet"
    if from_buffers and darknet:
        return readNetFromDarknet(given.get("bufferConfig", b""), given["bufferModel"])
    paths = [os.fspath(given.get(key, "")) for key in ("model", "config")]
    suffixes = [os.path.splitext(path)[1].lower() for path in paths]
    if from_buffers or not (darknet or {".cfg", ".weights"} & set(suffixes)):
        return cv2.dnn.readNet(*args, **kwargs)
    model, cfg = paths[::-1] if suffixes[0] == ".cfg" or suffixes[1] == ".weights" else paths
    return readNetFromDarknet(cfg, model)
