"""All rules, in the manual's order."""

from darknet_py.lint.rule import Rule
from darknet_py.lint.rules import (
    datafile,
    forks,
    heads,
    labels,
    lists,
    settings,
    structure,
    syntax,
    text,
    training,
    weights,
)

GROUPS: dict[str, list[type[Rule]]] = {
    (module.__doc__ or "").removesuffix("."): [
        rule
        for rule in vars(module).values()
        if isinstance(rule, type) and issubclass(rule, Rule) and rule.__module__ == module.__name__
    ]
    for module in (
        text,
        syntax,
        structure,
        heads,
        settings,
        forks,
        datafile,
        lists,
        labels,
        training,
        weights,
    )
}
"""By the first line of each module's docstring."""

RULES = {rule.code: rule for rules in GROUPS.values() for rule in rules}
