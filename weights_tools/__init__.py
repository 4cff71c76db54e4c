"""Inspect, cut and transfer Darknet weights.

Tensors are a plain mapping from name to array, as `darknet_py.weights` reads and writes them.
"""

from weights_tools.cutting import first_layers
from weights_tools.inspection import inspect, statistics
from weights_tools.transferring import Outcome, Transfer, transfer

__all__ = ["Outcome", "Transfer", "first_layers", "inspect", "statistics", "transfer"]
