"""A dataset of phantoms, for the scripts that train on one."""

from pathlib import Path

from converters import phantom
from converters.convert import convert
from converters.options import Options
from darknet_py.ct.recipe import load_recipe


def phantom_dataset(folder: Path, patients: int, slices: int = 32, **options: object) -> Path:
    """Its `.data` file. The seeds count from 0, far from those that the demo and tests scan."""
    phantom.write_archive(folder / "archive", patients, slices=slices)
    chosen = Options(load_recipe(phantom.RECIPE), phantom.CLASSES, **options)
    convert([folder / "archive"], folder / "data", chosen, force=True)
    return folder / "data" / "obj.data"
