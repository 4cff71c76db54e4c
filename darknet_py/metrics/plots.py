"""Charts as SVG. Text stays text in them, so the viewer's fonts draw names in any script."""

import io
import warnings
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator

from darknet_py.metrics.anchors import AnchorFit
from darknet_py.metrics.evaluation import Evaluation, Figures
from darknet_py.wording import printable

MAX_NAMED_CLASSES = 20
"""Past this, a legend or a matrix cannot be read, and only the commonest classes are named."""
MAX_POINTS = 5000

_STYLE: dict[Any, Any] = {
    "svg.fonttype": "none",
    "svg.hashsalt": "dnpy",
    "text.parse_math": False,
    "text.usetex": False,
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "grid.color": "#e6e9ee",
    "legend.frameon": False,
    "legend.fontsize": 8,
}


@contextmanager
def chart(width: float = 6.4, height: float = 4.4) -> Iterator[Axes]:
    """Axes in our style. Call `picture` before the block ends."""
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        yield Figure((width, height)).add_subplot()


def picture(axes: Axes, format: str = "svg") -> bytes:
    content, figure = io.BytesIO(), axes.figure
    assert isinstance(figure, Figure)
    undated = {"Date": None} if format == "svg" else None
    figure.savefig(content, format=format, dpi=150, bbox_inches="tight", metadata=undated)
    return content.getvalue()


def label(name: str, most: int = 24) -> str:
    """A class's name, short enough for a chart and without what XML cannot hold."""
    text = printable(name, lambda _: "?")
    return text if len(text) <= most else f"{text[: most - 1]}…"


def precision_recall(evaluation: Evaluation) -> bytes:
    """The envelope of each class, with a dot at its break-even point."""
    with chart(5.2) as axes:
        axes.plot([0, 1], [0, 1], color="#b9c0cb", linewidth=0.8, linestyle=":")
        legend = []
        for class_id, colour in _colours(evaluation).items():
            curve = evaluation.curves[class_id]
            recall, precision = curve.precision_recall()
            xs, ys = [0, *recall], [precision.max(initial=0), *precision]
            (line,) = axes.step(xs, ys, where="pre", color=colour, linewidth=1.4)
            axes.plot(*[curve.break_even()] * 2, "o", color=colour, markersize=4)
            name = label(evaluation.names[class_id])
            legend.append((line, f"{name}  {evaluation.ap[class_id]:.1%}"))
        axes.set(xlim=(0, 1.01), ylim=(0, 1.01), xlabel="recall", ylabel="precision")
        return _with_legend(axes, legend, "AP")


def miss_rate(evaluation: Evaluation) -> bytes:
    """Against false boxes per image. The band is where the Caltech average is taken."""
    with chart(5.2) as axes:
        axes.axvspan(0.01, 1, color="#f1f4f8", zorder=0)
        legend = []
        for class_id, colour in _colours(evaluation).items():
            curve = evaluation.curves[class_id]
            false_rate, missed = curve.miss_rates()
            xs, ys = np.append(false_rate, 10).clip(0.001, 10), np.append(missed, missed[-1])
            (line,) = axes.step(xs, ys, where="post", color=colour, linewidth=1.4)
            name = label(evaluation.names[class_id])
            legend.append((line, f"{name}  {curve.log_average_miss_rate():.1%}"))
        axes.set(xscale="log", xlim=(0.001, 10), ylim=(-0.01, 1.01))
        axes.set(xlabel="false boxes per image", ylabel="miss rate")
        axes.xaxis.set_major_formatter("{x:g}")
        return _with_legend(axes, legend, "log-average")


def froc(figures: Figures) -> bytes:
    """Lesions found against false lesions per study, with a dot at each tabled rate."""
    rates, curve = figures["false_per_study"], figures["curve"]
    limits = rates[0] / 2, rates[-1] * 2
    false = np.clip([0, *(point["false_per_study"] for point in curve), np.inf], *limits)
    found = np.maximum.accumulate([0, *(point["sensitivity"] for point in curve), 0])
    with chart(5.2) as axes:
        (line,) = axes.step(false, found, where="post", linewidth=1.4)
        axes.plot(rates, figures["sensitivity"], "o", color=line.get_color(), markersize=4)
        axes.set(xscale="log", xlim=limits, ylim=(-0.01, 1.01))
        axes.set(xlabel="false lesions per study", ylabel="lesion sensitivity")
        axes.set_xticks(rates, [f"{rate:g}" for rate in rates])
        axes.minorticks_off()
        axes.grid()
        return picture(axes)


def confusion_matrix(evaluation: Evaluation) -> bytes:
    """Counts, shaded by their share of the row."""
    named = _named_classes(evaluation)
    names = [label(evaluation.names[class_id]) for class_id in named]
    names += ["(other classes)"] * (len(named) < len(evaluation.names))
    place = {class_id: index for index, class_id in enumerate(named)} | {None: len(names)}
    cells: Counter[tuple[int, int]] = Counter()
    for cell in evaluation.figures["confusion"]:
        row, column = (place.get(cell[key], len(named)) for key in ("labelled", "found"))
        cells[row, column] += cell["count"]
    shares = np.zeros((len(names) + 1,) * 2)
    for index, count in cells.items():
        shares[index] = count
    shares /= shares.sum(axis=1, keepdims=True).clip(1)

    side = 2.2 + 0.25 * len(shares)
    with chart(side, side) as axes:
        axes.pcolormesh(shares, cmap="Blues", vmin=-0.03, vmax=1.1, edgecolor="white", lw=0.5)
        for (row, column), count in cells.items():
            colour = "white" if shares[row, column] > 0.55 else "black"
            axes.text(
                column + 0.5,
                row + 0.5,
                str(count),
                ha="center",
                va="center",
                color=colour,
                size=7.5,
            )
        ticks = np.arange(len(shares)) + 0.5
        axes.set_xticks(
            ticks, [*names, "(missed)"], rotation=45, ha="right", rotation_mode="anchor"
        )
        axes.set_yticks(ticks, [*names, "(background)"])
        axes.set(xlabel="found as", ylabel="labelled as", ylim=(len(shares), 0))
        axes.spines[:].set_visible(False)
        axes.tick_params(length=0)
        return picture(axes)


def anchors(fit: AnchorFit, format: str = "svg") -> bytes:
    """The labels' sizes, coloured by their nearest anchor: the old anchors beside the new."""
    step = -(-len(fit.sizes) // MAX_POINTS)
    with chart(9.6) as frame:
        frame.set_axis_off()
        left = frame.inset_axes((0, 0, 0.47, 1))
        right = frame.inset_axes((0.53, 0, 0.47, 1), sharex=left, sharey=left)
        for axes, title, choice in ((left, "old", fit.old), (right, "new", fit.new)):
            colours = matplotlib.colormaps["tab10"](choice.nearest[::step] % 10)
            (width, height), (x, y) = fit.sizes[::step].T, choice.anchors.T
            axes.scatter(width, height, s=7, c=colours, lw=0)
            axes.scatter(x, y, s=70, c="black", marker="X", edgecolor="white")
            axes.set(xscale="log", yscale="log", xlabel="width in input pixels")
            axes.set_title(f"{title} anchors: mean IoU {choice.mean_iou:.1%}")
            for axis in (axes.xaxis, axes.yaxis):
                axis.set_major_locator(LogLocator(subs=(1, 2, 5)))
                axis.set_major_formatter("{x:g}")
                axis.set_minor_formatter("")
            axes.grid()
        left.set_ylabel("height in input pixels")
        return picture(frame, format)


def _named_classes(evaluation: Evaluation) -> list[int]:
    commonest = np.argsort(-evaluation.truths.counts, kind="stable")[:MAX_NAMED_CLASSES]
    return sorted(commonest.tolist())


def _colours(evaluation: Evaluation) -> dict[int, Any]:
    """For the named classes that have truths: ten strong colours, then their pale partners."""
    palette = matplotlib.colormaps["tab20"]
    drawn = [index for index in _named_classes(evaluation) if evaluation.curves[index].truths]
    return {class_id: palette(2 * n % 20 + n // 10) for n, class_id in enumerate(drawn)}


def _with_legend(axes: Axes, entries: Sequence[tuple[Any, str]], title: str) -> bytes:
    axes.grid()
    if entries:
        lines, names = zip(*entries, strict=True)
        axes.legend(lines, names, title=title, loc="upper left", bbox_to_anchor=(1.01, 1.02))
    return picture(axes)
