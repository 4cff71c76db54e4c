"""Recipes: the versioned list of steps that turns HU into a network's input."""

import json
import re
import tomllib
from collections.abc import Iterator, Mapping
from dataclasses import MISSING, Field, asdict, dataclass, fields
from itertools import islice
from pathlib import Path
from typing import Any, TypeVar

from darknet_py.arrays import Floats, Pixels
from darknet_py.ct.geometry import Geometry, Transform, Vector
from darknet_py.ct.steps import (
    MAX_SIDE,
    STEPS,
    Array,
    BodyMask,
    Framing,
    Neighbours,
    Scaling,
    Slab,
    Step,
    Window,
)
from darknet_py.errors import DnpyError
from darknet_py.files import MIB, StrPath, read_text
from darknet_py.wording import suggestion

VERSION = 1
MAX_STEPS = 32
SHIPPED = {path.stem: path for path in sorted(Path(__file__).with_name("recipes").glob("*.toml"))}

S = TypeVar("S", bound=Step)


@dataclass(frozen=True)
class Recipe:
    """Steps in the order they run. Two recipes that differ only in name are equal in `steps`."""

    name: str
    steps: tuple[Step, ...]

    @classmethod
    def window(cls, low: float, high: float) -> "Recipe":
        """One window in HU, which keeps the slice's size."""
        steps = [{"op": "window", "hu": [low, high]}]
        name = f"window {low:g}:{high:g}"
        return cls.from_dict({"version": VERSION, "name": name, "steps": steps})

    @classmethod
    def from_toml(cls, text: str, source: StrPath | None = None) -> "Recipe":
        try:
            document = tomllib.loads(text)
        except (ValueError, RecursionError) as error:
            raise DnpyError(f"is not a TOML recipe: {error}", source) from None
        headers = re.finditer(r"^[ \t]*\[\[", text, re.MULTILINE)
        lines = [text.count("\n", 0, h.start()) + 1 for h in islice(headers, MAX_STEPS)]
        return cls._read(document, source, lines)

    @classmethod
    def from_dict(cls, document: Mapping[str, Any], source: StrPath | None = None) -> "Recipe":
        return cls._read(document, source, [])

    @classmethod
    def _read(cls, document: Mapping[str, Any], file: StrPath | None, lines: list[int]) -> "Recipe":
        steps: list[Step] = []
        line = None
        try:
            for index, table in enumerate(_step_tables(document)):
                line = lines[index] if index < len(lines) else None
                steps.append(_read_step(table))
                _check_order(steps)
        except DnpyError as error:
            raise DnpyError(error.message, file, line, error.help) from None
        if not any(isinstance(step, Window) for step in steps):
            fix = 'add a step with op = "window" and hu = [LOW, HIGH]'
            raise DnpyError("the recipe has no window", file, help=fix)
        return cls(str(document.get("name", "custom")), tuple(steps))

    def to_dict(self) -> dict[str, Any]:
        """Plain JSON data, with every default spelt out."""
        steps = [
            {"op": step.op} | {k: _plain(v) for k, v in asdict(step).items() if v is not None}
            for step in self.steps
        ]
        return {"version": VERSION, "name": self.name, "steps": steps}

    def to_toml(self) -> str:
        def table(values: Mapping[str, Any]) -> str:
            # JSON's numbers, lists and printable strings are also TOML's.
            return "".join(
                f"{k} = {json.dumps(v, ensure_ascii=False)}\n" for k, v in values.items()
            )

        document = self.to_dict()
        steps = document.pop("steps")
        return "\n[[steps]]\n".join(map(table, [document, *steps]))

    @property
    def channels(self) -> int:
        window = self.find(Window)
        return 3 if self.find(Neighbours) or (window and len(window.hu) == 3) else 1

    def find(self, kind: type[S]) -> S | None:
        return next((step for step in self.steps if isinstance(step, kind)), None)

    def for_labelling(self) -> "Recipe":
        """The steps that move no pixel: a box drawn on the result is a box on the slice."""
        moving = (Scaling, Framing, Neighbours)
        return Recipe(self.name, tuple(s for s in self.steps if not isinstance(s, moving)))

    def transform(self, geometry: Geometry) -> Transform:
        """How boxes move between a slice and its prepared image."""
        *_, (_, last, _) = self._layout(geometry)
        return last

    def apply(self, hu: Floats, geometry: Geometry) -> Pixels:
        """Run the steps in the plane. Those across slices are `ct.prepare`'s."""
        pixels: Array = hu
        for step, after, spacing in self._layout(geometry):
            pixels = step.apply(pixels, after, spacing)
        return pixels

    def _layout(self, geometry: Geometry) -> Iterator[tuple[Step, Transform, Vector | None]]:
        transform, mm = Transform(geometry.width, geometry.height), geometry.spacing
        for step in self.steps:
            spacing = (mm[0] / transform.scale_x, mm[1] / transform.scale_y) if mm else None
            transform = step.place(transform, spacing)
            if max(transform.width, transform.height) > MAX_SIDE:
                raise DnpyError(f"the recipe would make it larger than {MAX_SIDE} pixels a side")
            yield step, transform, spacing


def load_recipe(name_or_path: StrPath) -> Recipe:
    """A recipe file, or a shipped recipe by name."""
    path = Path(name_or_path)
    if not path.is_file():
        if str(name_or_path).strip().lower() not in SHIPPED:
            fix = f"give a recipe file or one of: {', '.join(SHIPPED)}"
            raise DnpyError("no such recipe", name_or_path, help=fix)
        path = SHIPPED[str(name_or_path).strip().lower()]
    return Recipe.from_toml(read_text(path, MIB), path)


def missing_recipe(path: StrPath) -> DnpyError:
    """The error for DICOM input that comes with no recipe, which is never guessed."""
    fix = f"give --recipe with one of {', '.join(SHIPPED)} or a file, or --window LO:HI"
    return DnpyError("DICOM needs a recipe to turn HU into grey levels", path, help=fix)


def _plain(value: object) -> object:
    return [_plain(item) for item in value] if isinstance(value, tuple) else value


def _unknown(what: str, word: object, known: list[str]) -> DnpyError:
    return DnpyError(f"unknown {what} {word!r}", help=suggestion(str(word), known))


def _step_tables(document: Mapping[str, Any]) -> list[dict[str, Any]]:
    known = ["version", "name", "steps"]
    for key in document:
        if key not in known:
            raise _unknown("key", key, known)
    if document.get("version") != VERSION:
        raise DnpyError(
            f"the recipe's version is {document.get('version', 'missing')!r}",
            help=f"this dnpy reads recipes that begin with `version = {VERSION}`",
        )
    if not str(document.get("name", "")).isprintable():
        raise DnpyError("the recipe's name must be one line of text")
    tables = document.get("steps")
    if not isinstance(tables, list) or not all(isinstance(table, dict) for table in tables):
        raise DnpyError("the recipe has no list of steps", help="begin each step with [[steps]]")
    if len(tables) > MAX_STEPS:
        raise DnpyError(f"the recipe has more than {MAX_STEPS} steps")
    return tables


def _read_step(table: dict[str, Any]) -> Step:
    kind = STEPS.get(str(table.get("op")).strip().lower())
    if kind is None:
        raise _unknown("op", table.get("op", ""), list(STEPS))
    keys = {key.name: key for key in fields(kind)}
    for name in table:
        if name != "op" and name not in keys:
            raise _unknown(f"{kind.op} key", name, list(keys))
    for name, key in keys.items():
        if name not in table and key.default is MISSING:
            raise DnpyError(f"the {kind.op} step needs `{name}`")
    return kind(**{name: _read_value(keys[name], table[name]) for name in keys if name in table})


def _read_value(key: Field[Any], value: Any) -> object:
    low, high = key.metadata["range"]

    def number(item: Any) -> float:
        if type(item) not in (int, float) or not low <= item <= high:
            raise DnpyError(f"`{key.name}` takes numbers from {low} to {high}, not {item!r}")
        return float(item)

    def pair(items: Any, form: str) -> tuple[float, float]:
        if not isinstance(items, list) or len(items) != 2:
            raise DnpyError(f"`{key.name}` must be {form}, not {value!r}")
        return number(items[0]), number(items[1])

    if key.name == "size":
        size = pair(value if isinstance(value, list) else [value] * 2, "SIDE or [WIDTH, HEIGHT]")
        if not all(side.is_integer() for side in size):
            raise DnpyError(f"`size` takes whole pixels, not {value!r}")
        return tuple(map(int, size))
    if key.name == "hu":
        nested = isinstance(value, list) and len(value) in (1, 3)
        windows = [pair(w, "[LOW, HIGH], or three of them") for w in (value if nested else [value])]
        if any(top - bottom < 0.1 for bottom, top in windows):
            fix = "level L and width W are L − W/2 and L + W/2"
            raise DnpyError("a window's lower end must lie below its upper end", help=fix)
        return tuple(windows)
    return number(value)


def _check_order(steps: list[Step]) -> None:
    """Whether the last step may follow the others."""
    *earlier, step = steps
    kinds = {type(other) for other in earlier}
    if isinstance(step, Slab | Neighbours | Window) and type(step) in kinds:
        raise DnpyError(f"a recipe has only one {step.op} step")
    if isinstance(step, Slab | Neighbours) and kinds - {Slab, Neighbours}:
        raise DnpyError(f"{step.op} reads other slices", help="move it before the other steps")
    if isinstance(step, BodyMask) and Window in kinds:
        raise DnpyError("body_mask needs HU", help="move it before the window")
    if isinstance(step, Window) and len(step.hu) == 3 and Neighbours in kinds:
        raise DnpyError("three channels hold three windows or a slice's neighbours, not both")
