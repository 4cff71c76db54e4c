"""From the tensors that enter the heads to boxes and scores, by running the heads' ops in NumPy.

Unlike an engine, this can leave out the candidates that cannot pass a threshold: nearly all.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from darknet_py.arrays import Floats
from darknet_py.graph import ops
from darknet_py.graph.evaluate import compute_priors, evaluate
from darknet_py.graph.nodes import Graph, Node
from darknet_py.graph.rewrites import slice_first
from darknet_py.layers.heads import Detection, Head


class Decoder:
    def __init__(self, heads: Sequence[Head]) -> None:
        self._heads = [_HeadDecoder(head) for head in heads]

    def __call__(self, outputs: Sequence[Floats], floor: float | None) -> tuple[Floats, Floats]:
        """N×M×4 boxes and N×M×classes scores, less some that score at most `floor`."""
        parts = [head(x, floor) for head, x in zip(self._heads, outputs, strict=True)]
        boxes, scores = (np.concatenate(pieces, 1) for pieces in zip(*parts, strict=True))
        return boxes, scores


class _HeadDecoder:
    def __init__(self, head: Head) -> None:
        rows, priors = head.rows(), head.priors()
        # Laying out only moves values, so done on their positions it tells where each one is.
        positions: Any = np.arange(head.x.size).reshape(head.x.shape)
        self.places: Any = evaluate(Graph(head.x, {"rows": rows}), positions)[0][0]
        self.objectness_places = self.places[:, head.fields - 1, None].copy()
        self.priors = compute_priors(priors)
        # Darknet itself drops candidates by objectness, in every head but YOLOv1's.
        self.is_gated = not isinstance(head, Detection)
        given = Node(ops.Input(rows.shape))
        objectness = head.decode(given, priors).objectness
        self.gate = Graph(given, {"objectness": objectness}).rewritten(slice_first)

        # A graph has one input, so each row is followed by its priors.
        _, count, width = rows.shape
        table = Node(ops.Input((1, count, width + priors.shape[2])))
        boxes, _, scores = head.decode(
            table.slice(2, 0, width), table.slice(2, width, table.shape[2])
        )
        self.decode = Graph(table, {"boxes": boxes, "scores": scores})

    def __call__(self, x: Floats, floor: float | None) -> list[Floats]:
        values, places, priors = x.reshape(len(x), -1), self.places, self.priors
        if floor is not None and self.is_gated:
            column = values.take(self.objectness_places, 1)
            (objectness,) = evaluate(self.gate, np.broadcast_to(column, (len(x), *places.shape)))
            kept = np.flatnonzero((objectness > floor).any(0))
            if not len(kept):
                widths = (node.shape[2] for node in self.decode.outputs.values())
                return [np.empty((len(x), 0, width), np.float32) for width in widths]
            places, priors = places[kept], priors[:, kept]
        table = np.concatenate([values.take(places, 1), priors.repeat(len(x), 0)], 2)
        return evaluate(self.decode, table)
