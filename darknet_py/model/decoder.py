"""From the tensors that enter the heads to boxes and scores, by running the heads' ops in NumPy.

Unlike an engine, this can leave out the candidates that cannot pass a threshold: nearly all.
"""

from collections.abc import Sequence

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
        self.lay_out = Graph(head.x, {"rows": rows})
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
        (rows,), priors = evaluate(self.lay_out, x), self.priors
        if floor is not None and self.is_gated:
            (objectness,) = evaluate(self.gate, rows)
            kept = np.flatnonzero((objectness > floor).any(0))
            if not len(kept):
                return [rows[:, :0, : node.shape[2]] for node in self.decode.outputs.values()]
            rows, priors = rows[:, kept], priors[:, kept]
        return evaluate(self.decode, np.concatenate([rows, priors.repeat(len(rows), 0)], 2))
