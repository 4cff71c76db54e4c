"""Scoring detections against a dataset's labels, and fitting anchors (docs/evaluate.md)."""

from darknet_py.metrics.evaluation import Evaluation, mean_average_precision
from darknet_py.metrics.protocol import MAP_THRESHOLD, Protocol

__all__ = ["MAP_THRESHOLD", "Evaluation", "Protocol", "mean_average_precision"]
