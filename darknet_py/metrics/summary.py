"""A comparison's figures as tables of text, for the terminal, the page and the CSV files."""

from fractions import Fraction
from typing import NamedTuple

from darknet_py.metrics.comparison import headline
from darknet_py.metrics.evaluation import Figures

MAX_CLASS_COLUMNS = 6

_BOX_COLUMNS = {
    "precision": "precision",
    "recall": "recall",
    "f1": "F1",
    "mean_iou": "mean IoU",
}
_HEADLINE_COLUMNS = {
    "map": "mAP",
    "group_map": "group mAP",
    "coco_ap": "COCO AP",
    **_BOX_COLUMNS,
    "miss_rate": "miss rate",
}


class Table(NamedTuple):
    caption: str
    header: list[str]
    rows: list[list[str]]


def all_tables(figures: Figures) -> dict[str, Table]:
    tables = {"boxes": _boxes(figures), "images": _images(figures), "summary": _summary(figures)}
    if len(figures["comparison"]) > 1 or figures["folds"]:
        tables["comparison"] = comparison_table(figures)
    if "froc" in figures:
        tables["froc"] = _froc(figures)
    return tables


def percent(fraction: float | None) -> str:
    return "-" if fraction is None else f"{100 * fraction:.2f}"


def span(interval: tuple[float, float] | None) -> str:
    return "-" if interval is None else f"{100 * interval[0]:4.1f} to {100 * interval[1]:5.1f}"


def describe(figures: Figures) -> str:
    """The protocol, in one sentence."""
    protocol = figures["protocol"]
    parts = [f"{figures['images']:,} images", f"{figures['truths']:,} truths"]
    if figures["folds"]:
        parts[0] += f" pooled from {len(figures['folds']['each'])} folds"
    if protocol["size"]:
        parts.append(f"input {_size(protocol)}")
    if protocol["nms"]:
        nms = protocol["nms"]
        width = f"σ {nms['sigma']:g}" if nms["kind"] == "soft-gaussian" else f"{nms['threshold']:g}"
        parts.append(f"{_kind(protocol)} NMS at {width}")
    if protocol["rules"]:
        parts.append("context rules")
    area = f"{protocol['points']} recall points" if protocol["points"] else "the whole area"
    return f"{', '.join(parts)}. A hit needs IoU > {protocol['iou']:g}; AP is from {area}."


def _classes_and_all(figures: Figures) -> list[Figures]:
    overall = {"name": "all", "ap": figures["map"], "ap_interval": figures["map_interval"]}
    return [*figures["classes"], *[figures | overall] * (len(figures["classes"]) > 1)]


def _boxes(figures: Figures) -> Table:
    rows = [
        [
            row["name"],
            str(row["truths"]),
            percent(row["ap"]),
            span(row["ap_interval"]),
            *(str(row[key]) for key in ("tp", "fp", "fn")),
            *(percent(row[key]) for key in (*_BOX_COLUMNS, "break_even")),
            f"{row['best_threshold']:.9g}" if row["best_f1"] else "-",
        ]
        for row in _classes_and_all(figures)
    ]
    header = ["class", "truths", "AP", "95% interval", "TP", "FP", "FN", *_BOX_COLUMNS.values()]
    caption = (
        f"By box, in %. TP to mean IoU count the scores above {figures['protocol']['threshold']:g}."
    )
    return Table(caption, [*header, "break-even", "best thresh"], rows)


def _images(figures: Figures) -> Table:
    rates = ("sensitivity", "specificity", "accuracy")
    rows = [
        [
            row["name"],
            *(str(row["per_image"][key]) for key in ("tp", "fp", "fn", "tn")),
            *(percent(row["per_image"][key]) for key in rates),
            *(percent(row["log_average_miss_rate"][key]) for key in ("caltech", "per_image")),
        ]
        for row in _classes_and_all(figures)
    ]
    header = ["class", "TP", "FP", "FN", "TN", *rates, "LAMR Caltech", "LAMR per image"]
    caption = (
        "By image, in %: is the class found anywhere on it? (Boxes have no true negatives.)"
        " LAMR is the log-average miss rate."
    )
    return Table(caption, header, rows)


def _summary(figures: Figures) -> Table:
    protocol, coco, free = figures["protocol"], figures["coco"], figures["lesion_free"]

    def interval(key: str) -> str:
        units = f"{protocol['units']:,} {protocol['resampled']}"
        return (
            f"95% interval {' '.join(span(figures[key]).split())} over {units}"
            if figures[key]
            else ""
        )

    rows = [["mAP", percent(figures["map"]), interval("map_interval")]]
    if protocol["group"]:
        name = f"mAP of {', '.join(protocol['group'])}"
        rows.append([name, percent(figures["group_map"]), interval("group_map_interval")])
    others = ", ".join(f"{key.upper()} {percent(coco[key])}" for key in ("ap50", "ap75", "ar100"))
    rows.append(["COCO AP at 0.50:0.95", percent(coco["ap"]), others])
    best = f"at threshold {figures['best_threshold']:.9g}" if figures["best_f1"] else ""
    rows.append(["best F1", percent(figures["best_f1"]), best])
    if free["images"]:
        count = str(free["with_false_box"])
        rows.append(["lesion-free images with a false box", count, f"of {free['images']:,}"])
    if figures["ms_per_image"] is not None:
        rows.append(["ms per image", f"{figures['ms_per_image']:.1f}", "from file to boxes"])
    return Table(describe(figures), ["figure", "value", "detail"], rows)


def comparison_table(figures: Figures) -> Table:
    classes = figures["classes"] if 1 < len(figures["classes"]) <= MAX_CLASS_COLUMNS else []
    columns = {f"ap/{index}": f"AP {row['name']}" for index, row in enumerate(classes)}
    columns |= {key: name for key, name in _HEADLINE_COLUMNS.items() if key in headline(figures)}
    header = ["size", "NMS", "rules", *columns.values(), "lesion-free flagged", "ms"]
    rows = []
    for row in figures["comparison"]:
        protocol, folds, free = row["protocol"], row["folds"], row["lesion_free"]
        values = folds["mean"] if folds else headline(row)
        rows.append(
            [
                _size(protocol),
                _kind(protocol),
                "yes" if protocol["rules"] else "no",
                *(
                    percent(values[key]) + (f" ± {percent(folds['std'][key])}" if folds else "")
                    for key in columns
                ),
                f"{free['with_false_box']} of {free['images']}" if free["images"] else "-",
                "-" if row["ms_per_image"] is None else f"{row['ms_per_image']:.1f}",
            ]
        )
    caption = "Settings compared, in %."
    if figures["folds"]:
        caption += f" Mean ± standard deviation over {len(figures['folds']['each'])} folds."
    return Table(caption, header, rows)


def _froc(figures: Figures) -> Table:
    def row(setting: Figures) -> list[str]:
        protocol, froc = setting["protocol"], setting["froc"]
        shares = map(percent, [*froc["sensitivity"], froc["mean"]])
        return [_size(protocol), _kind(protocol), "yes" if protocol["rules"] else "no", *shares]

    main = figures["froc"]
    rates = [str(Fraction(rate)) for rate in main["false_per_study"]]
    caption = (
        "FROC: lesions found, in %, at so many false lesions per study."
        f" Lesions: {main['lesions']:,}. Studies: {main['studies']:,}."
    )
    header = ["size", "NMS", "rules", *rates, "mean"]
    return Table(caption, header, list(map(row, figures["comparison"])))


def _size(protocol: Figures) -> str:
    return "{}x{}".format(*protocol["size"]) if protocol["size"] else "-"


def _kind(protocol: Figures) -> str:
    """Darknet's "default" would read as the cfg's own kind, which it need not be."""
    return (
        str(protocol["nms"]["kind"]).replace("default", "hard") if protocol["nms"] else "as saved"
    )
