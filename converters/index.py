"""The lists and dataset.json of a plan whose images are written."""

from collections import Counter
from collections.abc import Iterator, Mapping
from pathlib import Path

from converters.items import Item
from converters.plan import Plan, layout
from darknet_py.ct.geometry import Placement
from darknet_py.dataset import ImageInfo, Manifest, SeriesInfo, write_dataset
from darknet_py.dataset.datafile import SPLITS


def write_index(plan: Plan, folder: Path) -> None:
    lists: dict[str, list[str]] = {split: [] for split in SPLITS}
    for item in plan.samples:
        lists[str(item.split)] += plan.paths(item) if item.split == "train" else [item.path]
    series = {item.series.name: item.series for item in plan.samples if item.series}
    written = Counter(item.series.name for item in plan.samples if item.series)
    infos = {
        name: SeriesInfo(len(one.slices), written[name] == len(one.slices) and not one.has_gaps)
        for name, one in series.items()
    }
    recipe = plan.options.recipe.to_dict() if series and plan.options.recipe else None
    write_dataset(folder, plan.names, lists, Manifest(recipe, infos, _Images(plan)))


class _Images(Mapping[str, ImageInfo]):
    """Entries are made as they are written: together they would outweigh the rest of the plan."""

    def __init__(self, plan: Plan) -> None:
        self._plan = plan
        self._items = {path: item for item in plan.samples for path in plan.paths(item)}

    def __len__(self) -> int:
        return len(self._items)

    def __iter__(self) -> Iterator[str]:
        return iter(self._items)

    def __getitem__(self, path: str) -> ImageInfo:
        item = self._items[path]
        pairs = zip(item.labels, item.boxes, strict=True)
        info = ImageInfo(
            patient=item.patient,
            study=item.series.study if item.series else None,
            series=item.series.name if item.series else None,
            fold=item.fold,
            difficult=tuple(label for label, box in pairs if box.difficult),
            model_labelled=item.model_labelled,
        )
        if path == item.path:
            return info._replace(geometry=self._geometry(item))
        turn = next(turn for turn in self._plan.turns(item) if turn.path(item.path) == path)
        return info._replace(augmented=True, difficult=tuple(map(turn.label, info.difficult)))

    def _geometry(self, item: Item) -> dict[str, object] | None:
        if not item.series:
            return None
        _, transform = layout(item, self._plan.options.recipe)
        return Placement(item.number, item.slice.geometry, transform).to_dict()
