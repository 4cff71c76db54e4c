"""Portable models."""

from darknet_py.engines.onnx_writer import to_onnx
from darknet_py.files import StrPath, write_bytes
from darknet_py.graph.rewrites import for_inference
from darknet_py.model import DarknetModel
from darknet_py.network import Network


def export_onnx(
    model: DarknetModel, path: StrPath, raw: bool = False, dynamic: bool = False
) -> None:
    """Write `boxes` and `scores`, or with `raw`, the tensors entering the heads.

    `dynamic` frees the batch, and also the width and height if the network `runs_at_any_size`.
    """
    any_size = dynamic and runs_at_any_size(model.network)
    graph = for_inference(model.network.graph(not raw), model.tensors, fixed_size=not any_size)
    proto = to_onnx(graph, dynamic, any_size, model.card.to_metadata())
    write_bytes(path, proto.SerializeToString())


def runs_at_any_size(network: Network) -> bool:
    """Whether no op mentions the size, as those of connected, crop and reorg layers do."""
    (w, h, _), (across, down) = network.shape, network.multiple
    other = Network(network.cfg, (w + across, h + down))
    if any(fault.effect != "harmless" for fault in other.faults):
        return False
    ours, theirs = ([node.op for node in n.graph(True).nodes[1:]] for n in (network, other))
    return ours == theirs
