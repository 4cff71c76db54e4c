"""`--recipe` and `--window`, for every command that reads DICOM."""

import functools
import re
from collections.abc import Callable
from typing import Any

import click

from darknet_py.errors import DnpyError


def recipe_options(command: Callable[..., None]) -> Callable[..., None]:
    """Add both options. The command receives one argument, `recipe`: a `Recipe` or None."""

    @click.option(
        "--recipe",
        metavar="NAME|FILE",
        help="How CT slices become images: spine, bone, lung, abdomen, or a recipe file.",
    )
    @click.option("--window", metavar="LO:HI", help="A recipe of one window, in HU.")
    @functools.wraps(command)
    def with_recipe(*args: Any, recipe: str | None, window: str | None, **kwargs: Any) -> None:
        if recipe is None and window is None:
            return command(*args, recipe=None, **kwargs)
        if recipe is not None and window is not None:
            raise click.UsageError("give --recipe or --window, not both")
        from darknet_py.ct.recipe import Recipe, load_recipe

        if recipe is not None:
            return command(*args, recipe=load_recipe(recipe), **kwargs)
        try:
            chosen = Recipe.window(*_bounds(window or ""))
        except DnpyError as error:
            raise click.BadParameter(str(error), param_hint="--window") from None
        return command(*args, recipe=chosen, **kwargs)

    return with_recipe


def _bounds(text: str) -> tuple[float, float]:
    number = r"\s*([-+]?\d+(?:\.\d*)?)\s*"
    match = re.fullmatch(f"{number}:{number}", text.replace("−", "-"))
    if not match:
        raise DnpyError(f"{text!r} is not two HU values, such as -160:240")
    return float(match[1]), float(match[2])
