"""A model from a cfg and its weights."""

import os
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import cached_property

from darknet_py import engines, weights
from darknet_py.arrays import Floats
from darknet_py.card import Card
from darknet_py.cfg.document import Cfg
from darknet_py.engines import Runner, choice
from darknet_py.engines.base import Settings
from darknet_py.errors import DnpyError
from darknet_py.files import StrPath
from darknet_py.graph.nodes import Graph
from darknet_py.graph.rewrites import for_grey, for_inference
from darknet_py.model.base import Model
from darknet_py.model.decoder import Decoder
from darknet_py.network import Network, Size

GREY_SHARE = 0.01
"""How much of the work must be on the input itself, for a grey form to be worth compiling."""


class DarknetModel(Model):
    def __init__(
        self,
        network: Network,
        tensors: Mapping[str, Floats],
        card: Card,
        engine: str = engines.DEFAULT,
        precision: str = "float32",
        threads: int | None = None,
    ) -> None:
        super().__init__(card, network.cfg.source, precision, threads)
        self.network, self.tensors = network, tensors
        self._engine = choice.for_graph(self._graph, engine, precision)

    @property
    def engine(self) -> str:
        return self._engine

    @property
    def is_detector(self) -> bool:
        return bool(self.network.heads)

    def resized(self, size: Size) -> "DarknetModel":
        network = self.network.resized(size)
        card = replace(self.card, shape=network.shape)
        return DarknetModel(network, self.tensors, card, self.engine, self.precision, self.threads)

    @cached_property
    def _graph(self) -> Graph:
        return for_inference(self.network.graph(), self.tensors)

    @cached_property
    def _decoder(self) -> Decoder:
        self.network.graph(decoded=True)  # Refuses heads whose boxes cannot be pooled.
        return Decoder(self.network.heads)

    @cached_property
    def _has_grey_form(self) -> bool:
        image = self._graph.input
        return choice.share_of_work(self._graph, lambda conv: image in conv.inputs) >= GREY_SHARE

    def _content(self) -> Iterator[bytes]:
        yield str(self.network.cfg).encode("utf-8", "surrogateescape")
        yield from (self.tensors[stored.name].tobytes() for stored in self.network.stored)

    def _compile(self, channels: int, settings: Settings) -> Runner:
        graph = self._graph if channels == self.card.shape.c else for_grey(self._graph)
        return choice.compile(graph, self.engine, settings)

    def _decoded(self, outputs: list[Floats], floor: float | None) -> tuple[Floats, Floats]:
        return self._decoder(outputs, floor)


def load_darknet(
    cfg: Cfg | StrPath,
    source: StrPath | Mapping[str, Floats] | None,
    engine: str = engines.DEFAULT,
    *,
    names: StrPath | None = None,
    size: Size | None = None,
    precision: str = "float32",
    threads: int | None = None,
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
    return DarknetModel(network, tensors, card, engine, precision, threads)
