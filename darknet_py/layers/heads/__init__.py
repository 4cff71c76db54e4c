"""The layers that turn a tensor into boxes."""

from darknet_py.layers.heads.base import Anchored, Head
from darknet_py.layers.heads.early import Detection, Region
from darknet_py.layers.heads.yolo import GaussianYolo, Masked, Yolo

__all__ = ["Anchored", "Detection", "GaussianYolo", "Head", "Masked", "Region", "Yolo"]
