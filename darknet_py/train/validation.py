"""Scoring weights during a run, through the same code as `dnpy eval`."""

from collections.abc import Sequence

import torch

from darknet_py.card import Card
from darknet_py.dataset import Sample
from darknet_py.engines import Runner
from darknet_py.engines import torch as torch_engine
from darknet_py.engines.base import Settings
from darknet_py.graph.rewrites import for_grey
from darknet_py.metrics import MAP_THRESHOLD, mean_average_precision
from darknet_py.model import DarknetModel
from darknet_py.network import Network
from darknet_py.weights import Tensors


class _TorchModel(DarknetModel):
    """The other engines may have no way to the GPU that is training."""

    device: torch.device

    def _compile(self, channels: int, settings: Settings) -> Runner:
        graph = self._graph if channels == self.card.shape.c else for_grey(self._graph)
        return torch_engine.compile(graph, self.device)


def validation_map(
    network: Network, tensors: Tensors, card: Card, samples: Sequence[Sample], device: torch.device
) -> float:
    # New weights are compiled each time, which ONNX Runtime does soonest.
    if device.type == "cpu":
        model = DarknetModel(network, tensors, card, "onnxruntime")
    else:
        model = _TorchModel(network, tensors, card, "numpy")
        model.device = device
    found = list(model.stream((sample.image for sample in samples), MAP_THRESHOLD))
    return mean_average_precision(samples, found, network.heads[0].classes)
