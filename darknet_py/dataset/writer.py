"""The files that turn a folder of images and labels into a dataset for every fork."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from darknet_py.dataset.datafile import SPLITS
from darknet_py.dataset.manifest import FILE_NAME, Manifest
from darknet_py.dataset.names import write_names
from darknet_py.dataset.paths import is_portable
from darknet_py.errors import DnpyError
from darknet_py.files import StrPath, write_text
from darknet_py.wording import quoted


def write_dataset(
    folder: StrPath,
    names: Sequence[str],
    splits: Mapping[str, Sequence[str]],
    manifest: Manifest,
) -> Path:
    """Write all but the images and labels, and return the path of `obj.data`.

    `splits` gives the images of "train", "valid" and "test" by their keys in `manifest.images`.
    `obj.data` comes last, so a folder that has it is complete.
    """
    folder = Path(folder)
    for image in (image for images in splits.values() for image in images):
        if not is_portable(image):
            raise DnpyError(
                f"some forks would not find the label of {quoted(image)}",
                folder,
                help="use .png or .jpg, in a path without `images`, `JPEGImages` or `raw`",
            )
    write_names(folder / "obj.names", names)
    manifest.write(folder / FILE_NAME)
    (folder / "backup").mkdir(exist_ok=True)
    for split in SPLITS:
        _write_list(folder / f"{split}.txt", splits.get(split, ()))
    for fold in range(1, manifest.folds + 1):
        _write_fold(folder, fold, len(names), manifest)
    _write_data(folder / "obj.data", len(names), "", "backup")
    return folder / "obj.data"


def _write_fold(folder: Path, fold: int, classes: int, manifest: Manifest) -> None:
    images = manifest.images.items()
    train = (image for image, info in images if info.fold not in (None, fold))
    valid = (image for image, info in images if info.fold == fold and not info.augmented)
    _write_list(folder / f"fold{fold}-train.txt", train)
    _write_list(folder / f"fold{fold}-valid.txt", valid)
    # Darknet names checkpoints after the cfg, so folds with one backup folder overwrite each other.
    backup = f"backup/fold{fold}"
    (folder / backup).mkdir(exist_ok=True)
    _write_data(folder / f"fold{fold}.data", classes, f"fold{fold}-", backup)


def _write_list(path: Path, images: Iterable[str]) -> None:
    write_text(path, "".join(f"{image}\n" for image in images))


def _write_data(path: Path, classes: int, prefix: str, backup: str) -> None:
    entries = {
        "classes": classes,
        "train": f"{prefix}train.txt",
        "valid": f"{prefix}valid.txt",
        "test": "test.txt",
        "names": "obj.names",
        "backup": backup,
    }
    write_text(path, "".join(f"{key}={value}\n" for key, value in entries.items()))
