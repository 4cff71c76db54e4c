"""Anchors for a dataset's boxes, by seeded k-means with 1 − IoU as the distance."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from darknet_py.arrays import Doubles, Ints
from darknet_py.cfg.document import Cfg
from darknet_py.cfg.splice import Setting, set_values
from darknet_py.dataset import Sample
from darknet_py.detect.boxes import shape_iou
from darknet_py.errors import DnpyError
from darknet_py.layers.heads import Anchored, Masked
from darknet_py.network import Network

STARTS = 20
MAX_ROUNDS = 100
MAX_TRIAL_BOXES = 4000
"""The starts are tried on a sample of this many boxes; only the best goes on with all of them."""


class Choice(NamedTuple):
    """A set of anchors, in input pixels, and how the boxes fall on it."""

    anchors: Doubles
    nearest: Ints
    """For each box, the anchor that fits it best."""
    mean_iou: float
    targets: list[int]
    """For each head, the boxes that it would be trained on."""
    untrained: int
    """The boxes that no head takes, because no mask has their anchor."""


@dataclass(frozen=True)
class AnchorFit:
    network: Network
    heads: list[Anchored]
    sizes: Doubles
    """N×2: the boxes' widths and heights in input pixels."""
    old: Choice
    new: Choice
    values: str
    """The new anchors, as the value of a cfg's `anchors`."""

    @property
    def better(self) -> bool:
        return self.new.mean_iou > self.old.mean_iou + 1e-9

    def cfg(self) -> Cfg:
        """The cfg with the better anchors, and with the input size that they were fitted at."""
        net, (width, height, _) = self.network.net, self.network.shape
        settings = [
            Setting(head.section, "anchors", self.values) for head in self.heads if self.better
        ]
        if (width, height) != (net.width, net.height):
            settings += [
                Setting(net.section, "width", width),
                Setting(net.section, "height", height),
            ]
        return set_values(self.network.cfg, settings)


def fit_anchors(network: Network, samples: Sequence[Sample], seed: int = 0) -> AnchorFit:
    """As many anchors as the cfg has. They keep its order by area, and so its masks' meaning."""
    heads = _anchored_heads(network)
    sizes = _box_sizes(network, samples)
    # [region] counts in cells, and [yolo] in pixels, which Darknet writes as whole numbers.
    in_cells = not isinstance(heads[0], Masked)
    unit = np.divide(network.shape[:2], heads[0].in_shape[:2]) if in_cells else np.ones(2)
    old = np.array(heads[0].anchor_sizes)
    if (distinct := len(np.unique(sizes, axis=0))) < len(old):
        raise DnpyError(
            f"the labels have {distinct} different box sizes, too few to fit {len(old)} anchors",
            help="label more images, or keep the cfg's anchors",
        )
    digits = 4 if in_cells else 0
    fitted = (k_means(sizes, len(old), seed) / unit).round(digits).clip(10.0**-digits)
    new = np.empty_like(fitted)
    new[old.prod(axis=1).argsort(kind="stable")] = fitted[fitted.prod(axis=1).argsort()]
    values = ", ".join(f"{width:g},{height:g}" for width, height in new)
    before, after = (assess(anchors * unit, sizes, heads) for anchors in (old, new))
    return AnchorFit(network, heads, sizes, before, after, values)


def k_means(sizes: Doubles, count: int, seed: int = 0) -> Doubles:
    """The best of several starts. Centres are medians, which fit by IoU better than means do."""
    rng = np.random.default_rng(seed)
    trial = rng.permutation(sizes)[:MAX_TRIAL_BOXES]
    tried = [_settle(trial, _spread(trial, count, rng)) for _ in range(STARTS)]
    best = max(tried, key=lambda centres: _fits(trial, centres).max(axis=0).mean())
    return _settle(sizes, best)


def _fits(sizes: Doubles, anchors: Doubles) -> Doubles:
    """Anchors × boxes."""
    return shape_iou(anchors[:, None], np.asfortranarray(sizes))


def _spread(sizes: Doubles, count: int, rng: np.random.Generator) -> Doubles:
    """k-means++: a box is the likelier to be the next centre, the worse it is fitted so far."""
    centres, fit = [], np.zeros(len(sizes))
    for _ in range(count):
        weight = (1 - fit) ** 2 + 1e-30
        centres.append(sizes[rng.choice(len(sizes), p=weight / weight.sum())])
        fit = np.maximum(fit, shape_iou(sizes, centres[-1]))
    return np.array(centres)


def _settle(sizes: Doubles, centres: Doubles) -> Doubles:
    for _ in range(MAX_ROUNDS):
        nearest, moved = _fits(sizes, centres).argmax(axis=0), centres.copy()
        for index in np.flatnonzero(np.bincount(nearest)):
            moved[index] = np.median(sizes.compress(nearest == index, axis=0), axis=0)
        if np.allclose(moved, centres, rtol=1e-3):
            break
        centres = moved
    return centres


def assess(anchors: Doubles, sizes: Doubles, heads: Sequence[Anchored]) -> Choice:
    """A head takes a box if it has its nearest anchor, or one that fits above its iou_thresh."""
    fits = _fits(sizes, anchors)
    nearest = fits.argmax(axis=0)
    taken = np.ones((len(heads), len(sizes)), bool)
    for row, head in zip(taken, heads, strict=True):
        if isinstance(head, Masked):
            mask = list(head.masked)
            row[:] = np.isin(nearest, mask) | (fits[mask] > head.iou_thresh).any(axis=0)
    mean_iou, untrained = float(fits.max(axis=0).mean()), int((~taken.any(axis=0)).sum())
    return Choice(anchors, nearest, mean_iou, taken.sum(axis=1).tolist(), untrained)


def _anchored_heads(network: Network) -> list[Anchored]:
    source = network.cfg.source
    heads = [head for head in network.heads if isinstance(head, Anchored)]
    if not heads:
        raise DnpyError("has no head with anchors", source, help="give a detector's cfg")
    for head in heads:
        for fault in head.faults:
            if fault.code == "mask-beyond-anchors":
                raise fault.finding(source).error()
        if head.anchor_sizes != heads[0].anchor_sizes:
            raise DnpyError(
                f"this head's anchors differ from those on line {heads[0].line_of('anchors')}",
                source,
                head.line_of("anchors"),
                "list all the anchors in every head, and let each `mask` choose among them",
            )
    return heads


def _box_sizes(network: Network, samples: Sequence[Sample]) -> Doubles:
    """As the network sees them. Darknet's own calc_anchors overlooks letterboxing."""
    sizes: list[tuple[float, float]] = []
    whole, letter_box = network.shape[:2], network.net.letter_box
    for sample in samples:
        w, h = _letterboxed(sample, network) if letter_box and sample.labels else whole
        sizes += [(label.width * w, label.height * h) for label in sample.labels]
    return np.array(sizes).reshape(-1, 2)


def _letterboxed(sample: Sample, network: Network) -> tuple[int, int]:
    from darknet_py.detect.images import read_image
    from darknet_py.detect.resize import inner_size

    height, width = read_image(sample.image).shape[:2]
    return inner_size((width, height), network.shape, "letterbox")
