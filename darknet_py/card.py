"""What goes with a network's tensors: class names, how images are prepared, and the kind of NMS."""

import json
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self, cast, get_args

from darknet_py.ct.recipe import Recipe, load_recipe
from darknet_py.dataset import read_names
from darknet_py.detect.nms import Nms
from darknet_py.detect.resize import Fit
from darknet_py.errors import DnpyError
from darknet_py.files import StrPath
from darknet_py.layers.base import Shape
from darknet_py.layers.heads import Masked
from darknet_py.network import Network

FORMAT_VERSION = 1


@dataclass(frozen=True)
class Card:
    shape: Shape
    names: tuple[str, ...]
    fit: Fit
    nms: Nms = field(default_factory=Nms)
    recipe: Recipe | None = None
    files: tuple[Path, ...] = ()
    """Where the names and the recipe were read from."""

    @classmethod
    def find(cls, network: Network, weights: StrPath | None, names: StrPath | None = None) -> Self:
        """Names and recipe are looked for by the stem of the weights, then of the cfg."""
        owners = [Path(path) for path in (weights, network.cfg.source) if path]
        count = _class_count(network)
        names_file = Path(names) if names else _find_names(owners, count)
        recipe_file = next(_beside(owners, ".recipe.toml"), None)
        last = network.heads[-1] if network.heads else None
        return cls(
            network.shape,
            class_names(names_file, count),
            "letterbox" if network.net.letter_box else "stretch" if last else "crop",
            Nms(last.nms_kind, beta=last.beta_nms) if isinstance(last, Masked) else Nms(),
            load_recipe(recipe_file) if recipe_file else None,
            tuple(path for path in (names_file, recipe_file) if path),
        )

    def to_metadata(self) -> dict[str, str]:
        return {
            "dnpy_format": str(FORMAT_VERSION),
            "input_shape": json.dumps(self.shape),
            "names": json.dumps(self.names),
            "resize": self.fit,
            "nms_kind": self.nms.kind,
            "beta_nms": str(self.nms.beta),
        } | ({"recipe": self.recipe.to_toml()} if self.recipe else {})

    @classmethod
    def from_metadata(cls, metadata: Mapping[str, str], source: StrPath) -> Self:
        version = metadata.get("dnpy_format")
        if version is None:
            raise DnpyError("was not exported by dnpy", source, help="use `dnpy export`")
        if version != str(FORMAT_VERSION):
            raise DnpyError(f"has format {version!r}, which is new", source, help="upgrade dnpy")
        try:
            if metadata["resize"] not in get_args(Fit):
                raise ValueError("unknown resize")
            return cls(
                Shape(*map(int, json.loads(metadata["input_shape"]))),
                tuple(map(str, json.loads(metadata["names"]))),
                cast(Fit, metadata["resize"]),
                Nms(metadata["nms_kind"], beta=float(metadata["beta_nms"])),
                Recipe.from_toml(metadata["recipe"], str(source)) if "recipe" in metadata else None,
            )
        except (KeyError, TypeError, ValueError) as error:
            message = f"has damaged metadata ({error})"
            raise DnpyError(message, source, help="export it again") from error


def class_names(path: StrPath | None, count: int) -> tuple[str, ...]:
    """The first names of a file, or with no file, numbers."""
    if path is None:
        return tuple(map(str, range(count)))
    names = read_names(path)
    if len(names) < count:
        message = f"has {len(names)} names, but the model has {count} classes"
        raise DnpyError(message, path, help="give the model's own names with --names")
    return tuple(names[:count])


def _class_count(network: Network) -> int:
    if network.heads:
        return network.heads[0].classes
    w, h, channels = network.layers[-1].out_shape
    return channels if w == h == 1 else 0


def _beside(owners: list[Path], suffix: str) -> Iterator[Path]:
    paths = (owner.with_name(owner.stem + suffix) for owner in owners)
    return (path for path in paths if path.is_file())


def _find_names(owners: list[Path], count: int) -> Path | None:
    for path in _beside(owners, ".names"):
        if (found := len(read_names(path))) != count:
            message = f"has {found} names, but the model has {count} classes"
            raise DnpyError(message, path, help="correct it, or give --names")
        return path
    for owner in owners:
        # Not hidden ones: on a shared drive, macOS leaves a ._obj.names beside obj.names.
        pattern = "[!.]*.[nN][aA][mM][eE][sS]"
        paths = list(owner.parent.glob(pattern)) if owner.is_file() else []
        if len(paths) > 1:  # Some are other weights' own, as `weights transfer` leaves them.
            paths = [path for path in paths if not path.with_suffix(".weights").exists()]
        with suppress(DnpyError):  # It may belong to something else entirely.
            if len(paths) == 1 and len(read_names(paths[0])) == count:
                return paths[0]
    return None
