"""Small detectors, written with spaces for line ends."""

from darknet_py import Cfg, Network


def text(net="", first="", second="", head="", normalize=1, size=48):
    """The given keys come first in their sections, and so win."""
    conv = f"batch_normalize={normalize} filters=8 size=3 stride=2 pad=1 activation=leaky"
    sections = [
        f"[net] {net} width={size} height={size} channels=1 batch=4 max_batches=6",
        f"[convolutional] {first} {conv}",
        f"[convolutional] {second} {conv}",
        "[convolutional] filters=14 activation=linear",
        f"[yolo] {head} classes=2 num=2 anchors=2,2,4,4",
    ]
    lines = []
    for section in sections:
        entries = {}
        for word in section.split():
            entries.setdefault(word.partition("=")[0], word)
        lines += entries.values()
    return "\n".join(lines) + "\n"


def network(**keys):
    return Network.read(Cfg(text(**keys)))


def write(folder, **keys):
    (folder / "net.cfg").write_text(text(**keys))
    return folder / "net.cfg"
