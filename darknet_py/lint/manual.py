"""The manual's list of rules, from their docstrings.

`python -m darknet_py.lint.manual docs/lint.md` rewrites that page from the marker down.
"""

import inspect
import sys

from darknet_py.files import read_text, write_text
from darknet_py.lint.catalogue import groups
from darknet_py.lint.rule import Rule, Upstream

MARKER = "<!-- The rest is written by `python -m darknet_py.lint.manual docs/lint.md`. -->\n"


def updated(page: str) -> str:
    parts = [page.partition(MARKER)[0] + MARKER]
    for title, rules in groups():
        rows = (f"| [{x.code}](#{x.code}) | {_level(x)} | {_fixed(x)} |" for x in rules)
        table = "\n".join(["| Rule | Level | `--fix` |", "|---|---|---|", *rows])
        parts.append(f"## {title}\n\n{table}\n")
        parts.extend(f"### {rule.code}\n\n{inspect.getdoc(rule)}\n" for rule in rules)
    return "\n".join(parts)


def _level(rule: type[Rule]) -> str:
    return "by fork" if issubclass(rule, Upstream) else rule.severity


def _fixed(rule: type[Rule]) -> str:
    return "yes" if rule.has_fix() else "–"


if __name__ == "__main__":
    write_text(sys.argv[1], updated(read_text(sys.argv[1])))
