"""Layers written down in order, which name each other by handle and never by number."""

from collections.abc import Iterable
from dataclasses import dataclass
from decimal import Decimal
from typing import NamedTuple

from darknet_py.errors import DnpyError


@dataclass(frozen=True)
class Handle:
    """The result of a layer. Position -1 is whatever comes ahead of the stack."""

    stack: "Stack"
    position: int


Value = str | float | Handle | Iterable["Value"] | None
"""What a key may be set to. A sequence is joined by commas, and `None` leaves the key out."""


class Draft(NamedTuple):
    """A section that is not in a file yet."""

    name: str
    values: dict[str, str]

    def __str__(self) -> str:
        entries = (f"{key}={value}\n" for key, value in self.values.items())
        return f"[{self.name}]\n{''.join(entries)}"


class Stack:
    """Each method takes the handle of its input, adds a layer, and gives that layer's handle.

    Darknet feeds a layer from the one before, so any other input costs a `[route]`, which is
    added for you.
    """

    def __init__(self) -> None:
        self.drafts: list[Draft] = []
        self.input = Handle(self, -1)
        self.rereads_input = False

    def layer(self, name: str, x: Handle, /, **keys: Value) -> Handle:
        """Any section, by its Darknet name. Write `from_` for the key `from`."""
        if x != Handle(self, len(self.drafts) - 1):
            self.route(x)
        return self._add(name, keys)

    def conv(
        self,
        x: Handle,
        filters: int,
        size: int = 1,
        stride: int = 1,
        *,
        activation: str = "leaky",
        batch_normalize: bool = True,
        groups: int = 1,
        dilation: int = 1,
    ) -> Handle:
        """Padded, so that with an odd size only the stride shrinks the image."""
        return self.layer(
            "convolutional",
            x,
            batch_normalize=batch_normalize or None,
            filters=filters,
            groups=groups if groups != 1 else None,
            size=size,
            dilation=dilation if dilation != 1 else None,
            stride=stride,
            pad=1,
            activation=activation,
        )

    def maxpool(self, x: Handle, size: int = 2, stride: int = 2) -> Handle:
        return self.layer("maxpool", x, size=size, stride=stride)

    def upsample(self, x: Handle, stride: int = 2) -> Handle:
        return self.layer("upsample", x, stride=stride)

    def route(
        self, *sources: Handle, groups: int | None = None, group_id: int | None = None
    ) -> Handle:
        """The sources' channels side by side, or those of one group from each."""
        if not all(isinstance(source, Handle) for source in sources):
            raise DnpyError("name each layer by its handle, which the call that adds it returns")
        return self._add("route", {"layers": sources, "groups": groups, "group_id": group_id})

    def shortcut(self, x: Handle, other: Handle, activation: str = "linear") -> Handle:
        """The sum, in the shape of `x`."""
        return self.layer("shortcut", x, from_=other, activation=activation)

    def scale_channels(self, x: Handle, factors: Handle) -> Handle:
        """Each channel of `x` times its factor, from a 1×1 image of as many channels."""
        return self.layer("scale_channels", factors, from_=x)

    def _add(self, name: str, keys: dict[str, Value]) -> Handle:
        self.drafts.append(self._draft(name, keys))
        return Handle(self, len(self.drafts) - 1)

    def _draft(self, name: str, keys: dict[str, Value]) -> Draft:
        given = {key.rstrip("_"): value for key, value in keys.items() if value is not None}
        return Draft(name, {key: self._spell(value) for key, value in given.items()})

    def _spell(self, value: Value) -> str:
        if isinstance(value, Handle):
            if value.stack is not self:
                raise DnpyError("this handle names a layer of another network")
            self.rereads_input |= value == self.input
            return str(self._reference(value.position))
        if isinstance(value, str):
            if "\n" in value or "\r" in value:
                raise DnpyError(f"the value {value!r} does not fit on one line")
            return value
        if isinstance(value, Iterable):
            items = [self._spell(item) for item in value]
            return (", " if any("," in item for item in items) else ",").join(items)
        if isinstance(value, float):  # hank-ai's fork cannot read an exponent.
            return f"{Decimal(str(value)):f}"
        return str(int(value) if isinstance(value, bool) else value)

    def _reference(self, position: int) -> int:
        return position - len(self.drafts)
