"""A small detector with every usual kind of link, and the ways in which users save one."""

from darknet_py.cfg.document import Cfg


def conv(filters, size=1, more="batch_normalize=1\nactivation=leaky"):
    return f"[convolutional]\nfilters={filters}\nsize={size}\npad=1\n{more}"


def yolo(mask):
    return f"[yolo]\nmask = {mask}\nanchors = 4,4, 8,8, 12,12, 20,20\nclasses=3 # pets\nnum=4"


DETECTOR = "\n\n".join(
    [
        "# A detector\n[net]\nwidth=32\nheight=32\nchannels=3",
        conv(8, 3),  # 0
        "[maxpool]\nsize=2\nstride=2",
        conv(12, 3),  # 2
        "[route]\nlayers=-1\ngroups=2\ngroup_id=1",
        conv(12),  # 4
        "[shortcut]\nfrom=-3",
        "# Downsample\n[maxpool]\nsize=2\nstride=2",
        conv(16, 3),  # 7
        conv(16, 3, "groups=16\nbatch_normalize=1\nactivation=leaky"),
        conv(16, 1, "activation=linear"),  # 9
        yolo("2,3"),
        "[route]\nlayers = -4",  # 11
        "[upsample]\nstride=2",
        "[route]\nlayers = -1, 5",  # 13
        conv(10, 3),
        conv(16, 1, "activation=linear"),  # 15
        yolo("0,1") + "\n#random=1\n",
    ]
)

SAVED = {
    "plain": DETECTOR.encode(),
    "crlf": DETECTOR.replace("\n", "\r\n").encode(),
    "bom": DETECTOR.encode("utf-8-sig"),
    "no final newline": DETECTOR.rstrip().encode(),
    "no blank lines": DETECTOR.replace("\n\n", "\n").encode(),
    "tabs": DETECTOR.replace("\n", " \n\t").replace("=", "\t= ").encode(),
    "latin-1": DETECTOR.replace("A detector", "Détecteur").encode("latin-1"),
    "duplicates": DETECTOR.replace("from=-3", "from=-3\nfrom=-1").encode(),
}


def detector():
    return Cfg(DETECTOR, "net.cfg")
