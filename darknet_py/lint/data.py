"""The files of datasets, whole or one by one, and how they fit the cfgs given with them."""

from collections.abc import Mapping, Sequence

from darknet_py.dataset.manifest import Manifest
from darknet_py.dataset.names import read_names
from darknet_py.errors import DnpyError
from darknet_py.lint.context import Context
from darknet_py.lint.fingerprints import pixel_fingerprint
from darknet_py.lint.inputs import Kind
from darknet_py.lint.rules.labels import check_labels
from darknet_py.lint.rules.lists import BadImage
from darknet_py.lint.rules.training import check_with_boxes, check_with_names
from darknet_py.lint.survey import check_dataset, check_list, check_names_text
from darknet_py.network import Network


def check_data_files(
    files: Mapping[Kind, Sequence[str]], networks: Sequence[Network], context: Context
) -> None:
    names: dict[str, list[str]] = {}
    for file in files.get("names", ()):
        with context.reading(file):
            names[file] = read_names(file, context.report)
            check_names_text(file, context)
    for file in files.get("data", ()):
        with context.reading(file):
            names[file], train = check_dataset(file, context, with_sizes=bool(networks))
            for network in networks:
                context.report_all(check_with_boxes(network, train, context.fork))
    for network in networks:
        for file, listed in names.items():
            context.report_all(check_with_names(network, listed, file, context.fork))

    heads = (head for network in networks for head in network.heads)
    classes = max(map(len, names.values()), default=0) or next((h.classes for h in heads), None)
    for file in files.get("list", ()):
        with context.reading(file):
            check_list(file, classes, context)
    for file in files.get("labels", ()):
        with context.reading(file):
            check_labels(file, classes, context.fork, context.report)
    for file in files.get("manifest", ()):
        with context.reading(file):
            Manifest.read(file)
    for file in files.get("image", ()):
        try:
            pixel_fingerprint(file)
        except DnpyError as error:
            context.report(BadImage.at(file, None, error.message, error.help or "replace it"))
