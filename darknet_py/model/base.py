"""What every model can do, wherever it came from."""

import hashlib
import os
import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from typing import TypeVar

import numpy as np
from numpy.typing import ArrayLike

from darknet_py.arrays import Floats, Pixels
from darknet_py.card import Card
from darknet_py.cpu import cores
from darknet_py.ct.recipe import Recipe
from darknet_py.detect.detections import Detections
from darknet_py.detect.images import read_image
from darknet_py.detect.nms import Nms
from darknet_py.detect.postprocess import Postprocess
from darknet_py.detect.resize import Fit, to_image_boxes, to_planes
from darknet_py.detect.rules import Rules
from darknet_py.engines import Runner
from darknet_py.engines.base import Settings
from darknet_py.errors import DnpyError
from darknet_py.files import MIB, StrPath
from darknet_py.model.parallel import ordered_map, team_size
from darknet_py.network import Size

T = TypeVar("T")
R = TypeVar("R")

OTHER_SIZES = 4
"""How many input sizes, besides its own, a model stays compiled for."""

Image = StrPath | Pixels
"""A file, or a uint8 array: H×W if grey, H×W×3 if RGB."""


class Model(ABC):
    """A network with its weights. Several threads may use it at once."""

    def __init__(self, card: Card, source: str, precision: str, threads: int | None) -> None:
        if threads is not None and threads < 1:
            raise DnpyError(f"cannot run on {threads} threads")
        self.card, self.source, self.precision, self.threads = card, source, precision, threads
        self._runners: dict[tuple[int, Settings], Runner] = {}
        self._other_sizes: dict[Size, Model] = {}
        self._compiling = threading.Lock()
        _keep_freed_memory()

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
    def digest(self) -> str:
        """Hex that changes with anything that could change the results, the engine aside."""
        total = hashlib.sha256(repr((self.card.to_metadata(), self.precision)).encode())
        for part in self._content():
            total.update(part)
        return total.hexdigest()

    @property
    @abstractmethod
    def is_detector(self) -> bool: ...

    @property
    @abstractmethod
    def engine(self) -> str:
        """The engine that runs it. For `auto`, the one that was chosen."""

    @abstractmethod
    def resized(self, size: Size) -> "Model":
        """The same model at another input size."""

    @abstractmethod
    def _content(self) -> Iterator[bytes]:
        """The layers and their weights."""

    @abstractmethod
    def _compile(self, channels: int, settings: Settings) -> Runner:
        """`channels` is the model's own, or 1 if it `_has_grey_form`."""

    @abstractmethod
    def _decoded(self, outputs: list[Floats], floor: float | None) -> tuple[Floats, Floats]:
        """Boxes and scores from the engine's outputs. Those up to `floor` may be left out."""

    @property
    def _has_grey_form(self) -> bool:
        return False

    def forward(self, x: ArrayLike) -> list[Floats]:
        """From N×C×H×W to the tensor entering each head, or with no head, the last layer's."""
        model, images = self._sized_for(x)
        return model._run(images)

    def decode(self, x: ArrayLike) -> tuple[Floats, Floats]:
        """From N×C×H×W to every candidate's box (N×M×4, centred fractions) and class scores."""
        self._require_boxes()
        model, images = self._sized_for(x)
        return model._decoded(model._run(images), None)

    def outputs(self, image: Image, fit: Fit | None = None) -> list[Floats]:
        """What the engine gives for one image, fitted to the input, as a batch of one."""
        planes = to_planes(as_pixels(image), self.card.shape, fit or self.card.fit)
        if len(planes) < self.card.shape.c and not self._has_grey_form:
            planes = planes.repeat(self.card.shape.c, 0)
        return self._run(planes[None])

    def candidates(self, image: Image, floor: float) -> Detections:
        """Every (box, class) that scores over `floor`, before NMS."""
        self._require_boxes()
        pixels, card = as_pixels(image), self.card
        size = pixels.shape[1], pixels.shape[0]
        boxes, scores = self._decoded(self.outputs(pixels), floor)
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
        """The results, in order, of work that uses this model, done with one item on each core.

        `work` must be safe to call from several threads. Items are taken as they are needed.
        """
        return ordered_map(work, items, self.threads or cores())

    def classify(self, image: Image) -> Floats:
        """The score of each class."""
        if not self.is_detector:
            scores = self.outputs(image, "crop")[0].ravel()
            if len(scores) == len(self.names):
                return scores
        raise DnpyError("is not a classifier", self.source, help="for a detector, use detect")

    def _require_boxes(self) -> None:
        if not self.is_detector:
            raise DnpyError("gives no boxes", self.source, help="for a classifier, use classify")

    def _sized_for(self, x: ArrayLike) -> tuple["Model", Floats]:
        images, channels = np.ascontiguousarray(x, np.float32), self.card.shape.c
        if images.ndim != 4 or images.shape[1] != channels or not images.size:
            raise DnpyError(
                f"the input has the shape {images.shape}; expected (N, {channels}, H, W)"
            )
        size = images.shape[3], images.shape[2]
        if size == self.size:
            return self, images
        with self._compiling:
            model = self._other_sizes.pop(size, None) or self.resized(size)
            recent = [*self._other_sizes.items(), (size, model)]
            self._other_sizes = dict(recent[-OTHER_SIZES:])
        return model, images

    def _run(self, images: Floats) -> list[Floats]:
        key = images.shape[1], self._settings()
        with self._compiling:
            if key not in self._runners:
                self._runners[key] = self._compile(*key)
        return self._runners[key](images)

    def _settings(self) -> Settings:
        """Within `map`, each image gets one core; otherwise it gets them all."""
        if team_size() > 1:
            return Settings(1, team_size(), self.precision)
        # Runtimes count the machine's cores, even where this process is confined to a few.
        confined = cores() if cores() != os.cpu_count() else 0
        return Settings(self.threads or confined, 1, self.precision)


def _keep_freed_memory() -> None:
    """Stop glibc from returning each image's arrays to the system, to be faulted in again.

    It keeps blocks up to the largest that it has seen freed, within 32 MiB (see man mallopt).
    """
    np.empty(31 * MIB, np.uint8)


def as_pixels(image: Image) -> Pixels:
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
