"""A network with its weights, ready to run: from a cfg, or from an ONNX file that we exported."""

import os
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import TypeVar

import numpy as np
from numpy.typing import ArrayLike

from darknet_py import engines, weights
from darknet_py.arrays import Floats, Pixels
from darknet_py.card import Card, class_names
from darknet_py.cfg.document import Cfg
from darknet_py.ct.recipe import Recipe
from darknet_py.detect.detections import Detections
from darknet_py.detect.images import read_image
from darknet_py.detect.nms import Nms
from darknet_py.detect.postprocess import Postprocess
from darknet_py.detect.resize import to_image_boxes, to_input
from darknet_py.detect.rules import Rules
from darknet_py.engines import Runner
from darknet_py.errors import DnpyError
from darknet_py.files import MIB, StrPath, read_bytes
from darknet_py.graph.rewrites import for_inference
from darknet_py.network import Network, Size

T = TypeVar("T")
R = TypeVar("R")

Image = StrPath | Pixels
"""A file, or a uint8 array: H×W if grey, H×W×3 if RGB."""


class Model(ABC):
    def __init__(self, card: Card, source: str) -> None:
        self.card, self.source = card, source

    @property
    def names(self) -> tuple[str, ...]:
        return self.card.names

    @property
    def size(self) -> Size:
        return self.card.shape[:2]

    @property
    def nms(self) -> Nms:
        return self.card.nms

    @property
    def recipe(self) -> Recipe | None:
        return self.card.recipe

    @property
    @abstractmethod
    def is_detector(self) -> bool: ...

    @abstractmethod
    def resized(self, size: Size) -> "Model":
        """The same model at another input size."""

    @abstractmethod
    def _runner(self, size: Size, decoded: bool) -> Runner: ...

    def forward(self, x: ArrayLike) -> list[Floats]:
        """From N×C×H×W to the tensor entering each head, or with no head, the last layer's."""
        return self._run(x, decoded=False)

    def decode(self, x: ArrayLike) -> tuple[Floats, Floats]:
        """From N×C×H×W to every candidate's box (N×M×4, centred fractions) and class scores."""
        if not self.is_detector:
            raise DnpyError("gives no boxes", self.source, help="for a classifier, use classify")
        boxes, scores = self._run(x, decoded=True)
        return boxes, scores

    def candidates(self, image: Image, floor: float) -> Detections:
        """Every (box, class) that scores over `floor`, before NMS."""
        pixels, card = _pixels(image), self.card
        size = pixels.shape[1], pixels.shape[0]
        boxes, scores = self.decode(to_input(pixels, card.shape, card.fit)[None])
        boxes = to_image_boxes(boxes[0], size, card.shape, card.fit)
        return Detections.from_scores(boxes, scores[0], floor, size)

    def postprocess(
        self, thresh: float = 0.25, nms: Nms | str | None = None, rules: Rules | None = None
    ) -> Postprocess:
        """`nms` is the cfg's own unless given, whole or by its kind."""
        chosen = replace(self.nms, kind=nms) if isinstance(nms, str) else nms or self.nms
        return Postprocess(thresh, chosen, rules)

    def detect(
        self,
        image: Image,
        thresh: float = 0.25,
        nms: Nms | str | None = None,
        rules: Rules | None = None,
    ) -> Detections:
        """The objects on an image, best first, in its own pixels."""
        post = self.postprocess(thresh, nms, rules)
        return post(self.candidates(image, post.floor))

    def stream(
        self,
        images: Iterable[Image],
        thresh: float = 0.25,
        nms: Nms | str | None = None,
        rules: Rules | None = None,
    ) -> Iterator[Detections]:
        """`detect` on many images, in their order."""
        return self.map(lambda image: self.detect(image, thresh, nms, rules), images)

    def map(self, work: Callable[[T], R], items: Iterable[T]) -> Iterator[R]:
        """The results, in order, of work that uses this model. It may run on several threads."""
        return map(work, items)

    def classify(self, image: Image) -> Floats:
        """The score of each class."""
        if self.is_detector or not self.names:
            raise DnpyError("is not a classifier", self.source, help="for a detector, use detect")
        return self.forward(to_input(_pixels(image), self.card.shape, "crop")[None])[0].ravel()

    def _run(self, x: ArrayLike, decoded: bool) -> list[Floats]:
        images, channels = np.ascontiguousarray(x, np.float32), self.card.shape.c
        if images.ndim != 4 or images.shape[1] != channels or not images.size:
            raise DnpyError(
                f"the input has the shape {images.shape}; expected (N, {channels}, H, W)"
            )
        return self._runner((images.shape[3], images.shape[2]), decoded)(images)


class DarknetModel(Model):
    def __init__(
        self, network: Network, tensors: Mapping[str, Floats], card: Card, engine: str
    ) -> None:
        super().__init__(card, network.cfg.source)
        self.network, self.tensors, self.engine = network, tensors, engine
        self._runners: dict[tuple[Size, bool], Runner] = {}

    @property
    def is_detector(self) -> bool:
        return bool(self.network.heads)

    def resized(self, size: Size) -> "DarknetModel":
        network = self.network.resized(size)
        if network.stored != self.network.stored:
            raise DnpyError("has weights that fit only its own input size", self.source)
        card = replace(self.card, shape=network.shape)
        return DarknetModel(network, self.tensors, card, self.engine)

    def _runner(self, size: Size, decoded: bool) -> Runner:
        if (size, decoded) not in self._runners:
            network = (self if size == self.size else self.resized(size)).network
            graph = for_inference(network.graph(decoded), self.tensors)
            self._runners[size, decoded] = engines.compile(graph, self.engine)
        return self._runners[size, decoded]


class ExportedModel(Model):
    def __init__(self, path: StrPath) -> None:
        from darknet_py.engines import onnx

        data = read_bytes(path, 2048 * MIB)
        try:
            session = onnx.session(data)
        except Exception as error:  # ONNX Runtime's errors share no base class.
            raise DnpyError(f"is not a usable ONNX model: {error}", path) from error
        card = Card.from_metadata(session.get_modelmeta().custom_metadata_map, path)
        super().__init__(card, str(path))
        self._run_batch = onnx.runner(session)
        self._decoded = [output.name for output in session.get_outputs()] == ["boxes", "scores"]
        self._any_size = isinstance(session.get_inputs()[0].shape[2], str)

    @property
    def is_detector(self) -> bool:
        return self._decoded

    def resized(self, size: Size) -> "ExportedModel":
        from copy import copy

        self._runner(size, self._decoded)
        model = copy(self)
        model.card = replace(self.card, shape=self.card.shape._replace(w=size[0], h=size[1]))
        return model

    def _runner(self, size: Size, decoded: bool) -> Runner:
        if decoded != self._decoded:
            raise DnpyError("gives only boxes", self.source, help="export it with --raw")
        if size != self.size and not self._any_size:
            message = f"takes only {self.card.shape}"
            raise DnpyError(message, self.source, help="export it with --dynamic or --size")
        return lambda images: [
            np.concatenate(parts)
            for parts in zip(*(self._run_batch(image[None]) for image in images), strict=True)
        ]


def load(
    model: Cfg | StrPath,
    weights: StrPath | Mapping[str, Floats] | None = None,
    engine: str = engines.DEFAULT,
    *,
    names: StrPath | None = None,
    size: Size | None = None,
) -> Model:
    """Load a cfg with its weights (a file, or tensors by name), or an exported `.onnx` alone."""
    if isinstance(model, Cfg) or Path(model).suffix.lower() != ".onnx":
        return load_darknet(model, weights, engine, names=names, size=size)
    if weights is not None:
        raise DnpyError("holds its own weights", model, help="leave out -w")
    if engine != "onnxruntime":
        raise DnpyError(f"cannot run on {engine}", model, help="give the cfg and its weights")
    exported = ExportedModel(model)
    if names:
        listed = class_names(names, len(exported.names))
        exported.card = replace(exported.card, names=listed, files=(Path(names),))
    return exported.resized(size) if size else exported


def load_darknet(
    cfg: Cfg | StrPath,
    source: StrPath | Mapping[str, Floats] | None,
    engine: str = engines.DEFAULT,
    *,
    names: StrPath | None = None,
    size: Size | None = None,
) -> DarknetModel:
    network = Network.read(cfg, size)
    network.check()
    if source is None and network.stored:
        help = "give them with -w; `dnpy weights init` makes random ones"
        raise DnpyError("needs its weights", network.cfg.source, help=help)
    if isinstance(source, str | os.PathLike):
        tensors, card = weights.read(source, network), Card.find(network, source, names)
    else:
        tensors = {
            stored.name: values for stored, values in weights.in_order(network, source or {})
        }
        card = Card.find(network, None, names)
    return DarknetModel(network, tensors, card, engine)


def _pixels(image: Image) -> Pixels:
    if isinstance(image, str | os.PathLike):
        return read_image(image)
    pixels = np.asarray(image)
    if pixels.shape[2:] == (1,):
        pixels = pixels[..., 0]
    if (
        pixels.dtype != np.uint8
        or pixels.ndim < 2
        or pixels.shape[2:] not in ((), (3,))
        or not pixels.size
    ):
        raise DnpyError(f"the image is {pixels.dtype} {pixels.shape}; expected uint8 H×W or H×W×3")
    return pixels
