"""All rules, in the manual's order. Each module's docstring is the title of its group."""

from collections.abc import Iterator
from functools import cache
from importlib import import_module

from darknet_py.lint.rule import Rule

_CFG_MODULES = ("text", "syntax", "structure", "heads", "settings", "forks")
_MODULES = (*_CFG_MODULES, "datafile", "lists", "labels", "training", "weights")


def groups() -> Iterator[tuple[str, list[type[Rule]]]]:
    for name in _MODULES:
        module = import_module(f"darknet_py.lint.rules.{name}")
        classes = (member for member in vars(module).values() if isinstance(member, type))
        rules = [x for x in classes if issubclass(x, Rule) and x.__module__ == module.__name__]
        yield (module.__doc__ or "").removesuffix("."), rules


@cache
def rule_for(code: str) -> type[Rule]:
    """Imports no more than it must, so a cfg's finding does not load the rules of datasets."""
    return next(rule for _, rules in groups() for rule in rules if rule.code == code)
