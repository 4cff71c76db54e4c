"""Darknet datasets: `.data`, names, image lists, labels and `dataset.json`. Imports no NumPy.

Each format has one parser, which hands its faults to a `report` function. The default raises at
the first error; lint passes one that collects them all.
"""

from darknet_py.dataset.labels import Label, read_labels, write_labels
from darknet_py.dataset.lists import read_list
from darknet_py.dataset.manifest import ImageInfo, Manifest, SeriesInfo
from darknet_py.dataset.names import read_names, write_names
from darknet_py.dataset.reader import Dataset, Sample
from darknet_py.dataset.writer import write_dataset

__all__ = [
    "Dataset",
    "ImageInfo",
    "Label",
    "Manifest",
    "Sample",
    "SeriesInfo",
    "read_labels",
    "read_list",
    "read_names",
    "write_dataset",
    "write_labels",
    "write_names",
]
