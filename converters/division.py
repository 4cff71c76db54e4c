"""Giving each image its split and fold, by patient."""

import numpy as np

from converters.items import Item
from converters.ledger import Ledger
from converters.options import Options
from converters.splits import deal
from darknet_py.arrays import Doubles
from darknet_py.dataset.datafile import SPLITS

DEFAULT_SPLIT = 8, 1, 1


def divide(groups: list[list[Item]], classes: int, options: Options, ledger: Ledger) -> None:
    counts = np.array([_counts(group, classes) for group in groups])
    shares = options.split or ((1, 0, 0) if options.folds else DEFAULT_SPLIT)
    splits = [SPLITS[part] for part in deal(counts, shares, options.seed)]
    folds: dict[int, int] = {}
    folded = [index for index, split in enumerate(splits) if split != "test"]
    if options.folds and len(folded) < options.folds:
        outcome = f"there are {len(folded)}" if len(folded) > 1 else "there are none"
        ledger.warnings.append(f"too few patients for {options.folds} folds: {outcome}")
    if options.folds and len(folded) > 1:
        parts = deal(counts[folded], [1] * options.folds, options.seed)
        folds = {index: part + 1 for index, part in zip(folded, parts, strict=True)}
    if folds and not options.split:
        splits = ["valid" if folds[index] == 1 else "train" for index in folded]
    for index, group in enumerate(groups):
        for item in group:
            item.split, item.fold = splits[index], folds.get(index)
    if empty := [s for s, share in zip(SPLITS, shares, strict=True) if share and s not in splits]:
        ledger.warnings.append(
            f"too few patients ({len(groups)}) for every split: {' and '.join(empty)} "
            f"{'is' if len(empty) == 1 else 'are'} left empty, as a patient is never divided"
        )


def _counts(group: list[Item], classes: int) -> Doubles:
    class_ids = np.array([label.class_id for item in group for label in item.labels], int)
    return np.array([len(group), *np.bincount(class_ids, minlength=classes)], float)
