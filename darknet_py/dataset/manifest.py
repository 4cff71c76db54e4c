"""`dataset.json`: what Darknet's own files have no place for."""

import json
import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from darknet_py.dataset.labels import Label
from darknet_py.errors import DnpyError
from darknet_py.files import MIB, StrPath, read_text, staged
from darknet_py.wording import quoted

FILE_NAME = "dataset.json"
VERSION = 1
MAX_BYTES = 1024 * MIB


class ImageInfo(NamedTuple):
    """What is known of one image. `patient`, `study` and `series` are pseudonyms."""

    patient: str | None = None
    study: str | None = None
    series: str | None = None
    geometry: dict[str, Any] | None = None
    """Where the image's pixels lie in the patient, as `darknet_py.ct` writes and reads it."""
    fold: int | None = None
    """From 1: the fold that validates on this image's patient."""
    difficult: tuple[Label, ...] = ()
    """Those boxes of the label file that were marked difficult."""
    augmented: bool = False
    """A turned or flipped copy, which is only ever trained on."""
    model_labelled: bool = False


class SeriesInfo(NamedTuple):
    slices: int
    """How many slices the source series has."""
    complete: bool
    """Whether all of them are in the dataset."""


@dataclass(frozen=True)
class Manifest:
    recipe: dict[str, Any] | None = None
    series: Mapping[str, SeriesInfo] = field(default_factory=dict)
    images: Mapping[str, ImageInfo] = field(default_factory=dict)
    """By path from the dataset's folder, with forward slashes."""

    @classmethod
    def beside(cls, data_path: StrPath) -> "Manifest":
        """The manifest in a `.data` file's folder; an empty one for a plain Darknet dataset."""
        path = Path(data_path).with_name(FILE_NAME)
        return cls.read(path) if path.is_file() else cls()

    @classmethod
    def read(cls, path: StrPath) -> "Manifest":
        help = "convert the dataset again, or remove the file to use it as a plain Darknet dataset"
        try:
            document = _typed(json.loads(read_text(path, MAX_BYTES)), dict, "the document")
            if (version := document.get("version")) != VERSION:
                raise ValueError(f"its version is {quoted(str(version))}, and dnpy reads {VERSION}")
            series = _typed(document.get("series", {}), dict, "series")
            images = _typed(document.get("images"), dict, "images")
            return cls(
                _optional(document, "recipe", dict),
                {name: _series(entry) for name, entry in series.items()},
                {name: _image(entry) for name, entry in images.items()},
            )
        except json.JSONDecodeError as error:
            raise DnpyError(f"is not JSON: {error.msg}", path, error.lineno, help) from error
        except (ValueError, OverflowError, RecursionError) as error:
            raise DnpyError(f"is not a dataset's manifest: {error}", path, help=help) from error

    @property
    def folds(self) -> int:
        return max((info.fold or 0 for info in self.images.values()), default=0)

    def info(self, image: str, written: str, folder: str) -> ImageInfo:
        """The entry of an image that a list gives as `written`, in the dataset at `folder`."""
        if not self.images:
            return _UNKNOWN
        return self.images.get(written) or self.images.get(_key(image, folder), _UNKNOWN)

    def write(self, path: StrPath) -> None:
        with staged(path) as temporary, open(temporary, "w", encoding="ascii", newline="") as file:
            file.writelines(self._pieces())

    def _pieces(self) -> Iterator[str]:
        """One line per series and per image, so that the file can be searched and compared."""
        encode = json.JSONEncoder(allow_nan=False).encode
        yield f'{{\n"version": {VERSION},\n"recipe": {encode(self.recipe)}'
        tables: dict[str, Mapping[str, SeriesInfo | ImageInfo]]
        tables = {"series": self.series, "images": self.images}
        for title, table in tables.items():
            yield f',\n"{title}": {{'
            for index, (name, info) in enumerate(table.items()):
                yield f"{',' if index else ''}\n {encode(name)}: {encode(_stated(info))}"
            yield "\n}"
        yield "\n}\n"


_UNKNOWN = ImageInfo()


def _key(image: str, folder: str) -> str:
    path, base = Path(os.path.abspath(image)), os.path.abspath(folder)
    return path.relative_to(base).as_posix() if path.is_relative_to(base) else image


def _stated(info: SeriesInfo | ImageInfo) -> dict[str, Any]:
    defaults = info._field_defaults
    return {key: value for key, value in info._asdict().items() if value != defaults.get(key)}


def _typed(value: Any, kind: type, name: str) -> Any:
    if type(value) is not kind:
        raise ValueError(f"{name} is {quoted(json.dumps(value))}, not of type {kind.__name__}")
    return value


def _optional(entry: dict[str, Any], key: str, kind: type) -> Any:
    value = entry.get(key)
    return None if value is None else _typed(value, kind, key)


def _series(entry: Any) -> SeriesInfo:
    _typed(entry, dict, "a series")
    return SeriesInfo(
        _typed(entry.get("slices"), int, "slices"), _typed(entry.get("complete"), bool, "complete")
    )


def _image(entry: Any) -> ImageInfo:
    _typed(entry, dict, "an image")
    return ImageInfo(
        _optional(entry, "patient", str),
        _optional(entry, "study", str),
        _optional(entry, "series", str),
        _optional(entry, "geometry", dict),
        _optional(entry, "fold", int),
        tuple(map(_label, _optional(entry, "difficult", list) or ())),
        bool(_optional(entry, "augmented", bool)),
        bool(_optional(entry, "model_labelled", bool)),
    )


def _label(row: Any) -> Label:
    if [type(value) in (int, float) for value in _typed(row, list, "a box")] != [True] * 5:
        raise ValueError(f"a box is {quoted(json.dumps(row))}, not five numbers")
    return Label(_typed(row[0], int, "a box's class"), *map(float, row[1:]))
