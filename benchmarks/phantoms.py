"""Datasets of phantoms, for the scripts that train on them."""

import tempfile
from pathlib import Path

import numpy as np

from converters import phantom
from converters.convert import convert
from converters.options import Options
from darknet_py.ct.recipe import load_recipe
from darknet_py.dataset import Dataset, Label, Manifest, write_dataset, write_labels
from darknet_py.detect.images import write_image
from darknet_py.train.examples import Affine, Images, warp

PATCH_SHARE = 0.3
"""Of a slice's width."""


def phantom_dataset(folder: Path, patients: int, slices: int = 32, **options: object) -> Path:
    """Its `.data` file. The seeds count from 0, far from those that the demo and tests scan."""
    phantom.write_archive(folder / "archive", patients, slices=slices)
    chosen = Options(load_recipe(phantom.RECIPE), phantom.CLASSES, **options)
    convert([folder / "archive"], folder / "data", chosen, force=True)
    return folder / "data" / "obj.data"


def lesion_patches(folder: Path, side: int, patients: int = 16) -> None:
    """A dataset of squares cut around lesions, small enough for any network to learn on a CPU.

    A quarter of the patients are kept for validation.
    """
    lists: dict[str, list[str]] = {"train": [], "valid": []}
    rng = np.random.default_rng(0)
    with tempfile.TemporaryDirectory() as scratch:
        dataset = Dataset.read(phantom_dataset(Path(scratch), patients, split=(3, 1, 0)))
        for split, paths in lists.items():
            images = Images([sample for sample in dataset.samples(split) if sample.labels], 1)
            for number in range(len(images)):
                source = images[number]
                scale = side / (PATCH_SHARE * source.size[0])
                x, y = rng.choice(source.boxes)[:4].reshape(2, 2).mean(0)
                move = Affine(xx=scale, yy=scale).taking((x, y), side * rng.uniform(0.25, 0.75, 2))
                image, boxes = warp(source, move, (side, side), visible=0.3)
                paths.append(f"{split}/{number}.png")
                write_image(folder / paths[-1], image)
                labels = [Label.from_xyxy(int(box[4]), box[:4], side, side) for box in boxes]
                write_labels((folder / paths[-1]).with_suffix(".txt"), labels)
    write_dataset(folder, dataset.names, lists, Manifest())
