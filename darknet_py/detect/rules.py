"""Context rules: scale a class's score by what else is found on the image (docs/rules.md)."""

import re
import tomllib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from darknet_py import shipped
from darknet_py.arrays import Bools
from darknet_py.detect.boxes import holds_centre
from darknet_py.detect.detections import Detections
from darknet_py.detect.rows import PAIRS_AT_ONCE
from darknet_py.errors import DnpyError
from darknet_py.files import MIB, StrPath, read_text
from darknet_py.wording import suggestion

VERSION = 1
PRESENCE = 0.25
MAX_FACTOR = 1000

_FILE_KEYS = ("version", "presence", "rule")
_CLASS_KEYS = ("classes", "found", "missing", "inside")
_RULE_KEYS = ("name", "factor", *_CLASS_KEYS)


@dataclass(frozen=True)
class Rule:
    """Multiply the scores of `classes` by `factor` where every condition holds."""

    name: str
    factor: float
    classes: frozenset[int]
    found: frozenset[int] = frozenset()
    """All of these classes are on the image."""
    missing: frozenset[int] = frozenset()
    """None of these is."""
    inside: frozenset[int] = frozenset()
    """The box's centre lies in another box, of any of these."""

    def matches(self, detections: Detections, context: Detections) -> Bools:
        """The rows that the rule applies to, given the boxes that count as found."""
        seen = set(context.class_id.tolist())
        if not self.found <= seen or self.missing & seen:
            return np.zeros(len(detections), bool)
        rows = _among(detections, self.classes)
        if self.inside:
            rows[rows] = _enclosed(detections[rows], context[_among(context, self.inside)])
        return rows


@dataclass(frozen=True)
class Rules:
    """Rules in order: the first that matches a box decides its factor."""

    rules: tuple[Rule, ...]
    presence: float = PRESENCE
    """A class is found when one of its boxes scores above this, before any rule."""

    @classmethod
    def read(cls, path: StrPath, names: Sequence[str]) -> "Rules":
        """A rule file, or a shipped one by its bare name, for a model whose classes are `names`."""
        return _RuleFile(shipped.find(path, ".rules.toml"), names).rules()

    def floor(self, threshold: float) -> float:
        """The score that a box must exceed to count as found, or to be raised past `threshold`."""
        return min(self.presence, threshold / max([1, *(rule.factor for rule in self.rules)]))

    def __call__(self, detections: Detections) -> Detections:
        """The same rows with their scores scaled, and capped at 1."""
        raw = detections.raw_score
        context = detections[raw > self.presence]
        score, names = raw.copy(), np.full(len(raw), "", object)
        for rule in reversed(self.rules):
            rows = rule.matches(detections, context)
            score[rows] = np.minimum(raw[rows].astype(np.float64) * rule.factor, 1)
            names[rows] = rule.name
        names[score == raw] = ""
        return Detections(
            detections.xyxy, score, detections.class_id, detections.image_size, raw, names
        )


def _among(detections: Detections, classes: frozenset[int]) -> Bools:
    return np.asarray((detections.class_id[:, None] == list(classes)).any(axis=1))


def _enclosed(inners: Detections, outers: Detections) -> Bools:
    """Which of `inners` have their centre in one of `outers` other than themselves."""
    enclosed = np.zeros(len(inners), bool)
    step = max(1, PAIRS_AT_ONCE // max(len(inners), 1))
    for start in range(0, len(outers), step):
        rows, some = np.flatnonzero(~enclosed), outers[start : start + step]
        outer, inner = np.nonzero(holds_centre(some.xyxy[:, None], inners.xyxy[rows]))
        inner = rows[inner]
        elsewhere = (some.xyxy[outer] != inners.xyxy[inner]).any(axis=1)
        enclosed[inner[elsewhere | (some.class_id[outer] != inners.class_id[inner])]] = True
    return enclosed


class _RuleFile:
    """Checks a rule file, and names the line of each fault."""

    def __init__(self, path: StrPath, names: Sequence[str]) -> None:
        self.path, self.names = path, names
        self.text = read_text(path, MIB)
        self.table = 0
        """The table being read: 0 for the top of the file, then each [[rule]] from 1."""

    def rules(self) -> Rules:
        try:
            document = tomllib.loads(self.text)
        except (ValueError, RecursionError) as error:
            place = re.search(r"at line (\d+)", str(error))
            line = int(place[1]) if place else None
            help = 'a line looks like `factor = 0.6` or `found = ["liver", "gall"]`'
            raise DnpyError(f"is not valid TOML: {error}", self.path, line, help) from error
        self.check_keys(document, _FILE_KEYS)
        if (version := document.get("version")) != VERSION:
            message = "has no version" if version is None else f"has the version {version!r}"
            raise self.error("version", message, f"start the file with `version = {VERSION}`")
        presence = self.number(document.get("presence", PRESENCE), "presence", 1)
        tables = document.get("rule")
        if not (tables and isinstance(tables, list) and all(isinstance(t, dict) for t in tables)):
            raise self.error("rule", "has no rules", "start each rule with the line [[rule]]")
        return Rules(tuple(map(self.rule, tables)), presence)

    def rule(self, table: dict[str, Any]) -> Rule:
        self.table += 1
        self.check_keys(table, _RULE_KEYS)
        for key in ("classes", "factor"):
            if table.get(key, []) == []:
                raise self.error(key, f"the rule has no {key}", "give both classes and factor")
        ids = {key: self.class_ids(table.get(key, []), key) for key in _CLASS_KEYS}
        if both := ids["missing"] & ids["found"]:
            message = f"{self.names[min(both)]!r} cannot be both found and missing"
            raise self.error("missing", message, "take it out of one list")
        if ids["inside"] and ids["inside"] <= ids["missing"]:
            message = f"no box can be inside {self.names[min(ids['inside'])]!r} while it is missing"
            raise self.error("missing", message, "take it out of one list")
        name = str(table.get("name") or f"rule {self.table}")
        return Rule(name, self.number(table["factor"], "factor", MAX_FACTOR), **ids)

    def check_keys(self, table: dict[str, Any], known: Sequence[str]) -> None:
        for key in table:
            if key not in known:
                raise self.error(key, f"unknown key {key!r}", suggestion(key, known))

    def number(self, value: object, key: str, most: float) -> float:
        if isinstance(value, bool) or not isinstance(value, int | float) or not 0 <= value <= most:
            help = f"give a number from 0 to {most}, without quotes"
            raise self.error(key, f"{key} is {value!r}", help)
        return float(value)

    def class_ids(self, value: object, key: str) -> frozenset[int]:
        wanted = [str(name).strip() for name in (value if isinstance(value, list) else [value])]
        for name in wanted:
            if name not in self.names:
                message = f"the model has no class {name!r}"
                raise self.error(key, message, suggestion(name, self.names))
        return frozenset(index for index, name in enumerate(self.names) if name in wanted)

    def error(self, key: str, message: str, help: str) -> DnpyError:
        """An error at the key's line in the current table, or else at the table's first."""
        table, line = 0, None
        for number, text in enumerate(self.text.split("\n"), 1):
            header = bool(re.match(r"\s*\[\[\s*rule\s*]]", text))
            table += header
            if table == self.table and (
                header or re.match(rf"[\s[]*{re.escape(key)}\s*[]=]", text)
            ):
                line = number
        return DnpyError(message, self.path, line, help)
