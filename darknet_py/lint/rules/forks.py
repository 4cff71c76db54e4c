"""How each fork reads a cfg."""

import re
from collections.abc import Iterator

from darknet_py.cfg.document import Entry
from darknet_py.cfg.options import Flag, Float, Int, Options
from darknet_py.errors import Finding
from darknet_py.layers.base import Layer
from darknet_py.layers.convolution import Convolutional
from darknet_py.layers.heads import Region, Yolo
from darknet_py.layers.merging import Shortcut
from darknet_py.layers.net import Net
from darknet_py.layers.pointwise import BatchNorm
from darknet_py.lint.rule import OWNERS, Upstream, line_edit
from darknet_py.network import Network
from darknet_py.wording import quoted

REFERENCE = "alexeyab"
"""The fork that a cfg is held against when none is named."""

_CHANGE_THE_OUTPUT = {
    *("antialiasing", "cbn", "coordconv", "dilation", "share_index", "stride_x", "stride_y"),
    *("alpha", "beta", "weights_type", "group_id", "groups"),
    *("extra", "flatten", "maxpool_depth", "hidden", "numload"),
    *("background", "new_coords", "scale_x_y"),
}
"""Of the keys that some fork ignores: for convolutions, merges, other layers, and heads."""

# These are prefixes, so that `normalize_channels` stands for its three forms.
_CONVOLUTION_ONLY = ("swish", "mish", "hard_mish", "normalize_channels")
_NOT_IN_PJREDDIE = (*_CONVOLUTION_ONLY, "gelu", "relu6", "revleaky")
_IN_NO_FORK = ("hard_sigmoid", "hard_swish")

_POLICY_OF_KEY = {
    "step": ("step", "sigmoid"),
    "scale": ("step",),
    "gamma": ("exp", "sigmoid"),
    **dict.fromkeys(("steps", "scales", "seq_scales"), ("steps", "sgdr")),
}


def _owner(fork: str | None) -> str:
    return f"{OWNERS[fork or REFERENCE]} fork"


def _sections(network: Network, fork: str | None) -> list[Options]:
    """Those that the fork has. The others are reported whole."""
    return [network.net, *(x for x in network.layers if (fork or REFERENCE) in x.forks)]


class ForkBlocks(Upstream):
    """The cfg holds blocks, which only dnpy reads. This is said only if a fork is named.

    ```diff
     $ dnpy lint --fork alexeyab net.cfg
    --- net.cfg
    -[fire]
    -squeeze=16
    +[convolutional]
    +filters=16
    ```
    """

    @classmethod
    def check(cls, network: Network, fork: str | None) -> Iterator[Finding]:
        for block in network.blocks[:1] if fork else ():
            message = f"no fork reads blocks such as [{block.name}]"
            help = "give Darknet the plain cfg that `dnpy cfg expand` writes"
            yield cls.on(fork, network.cfg.source, block.section.line, message, help)


class ForkLayer(Upstream):
    """The fork does not have this kind of layer.

    ```diff
     $ dnpy lint --fork pjreddie net.cfg
    --- net.cfg
    -[local_avgpool]
    +[maxpool]
     size=3
    ```
    """

    @classmethod
    def check(cls, network: Network, fork: str | None) -> Iterator[Finding]:
        for layer in network.layers:
            if (fork or REFERENCE) not in layer.forks and layer.section.name in layer.names:
                message = f"{_owner(fork)} has no [{layer.kind}] layer"
                help = f"replace it, or use {' or '.join(map(_owner, layer.forks))}"
                yield cls.on(fork, network.cfg.source, layer.section.line, message, help)


class ForkKey(Upstream):
    """The fork does not read this key, though another does.

    AlexeyAB's and pjreddie's forks ignore it: an error where that changes the network's output,
    and a warning where it changes only training. hank-ai's stops at any key that it does not use,
    even `steps` under another policy.

    ```diff
     $ dnpy lint --fork pjreddie net.cfg
    --- net.cfg
     [convolutional]
     filters=8
     [route]
     layers=-1
    -groups=2
    -group_id=1
    ```
    """

    @classmethod
    def check(cls, network: Network, fork: str | None) -> Iterator[Finding]:
        file, name = network.cfg.source, fork or REFERENCE
        for section in _sections(network, fork):
            keys = [key for key in section.given if name not in section.options[key].forks]
            if fork == "hank-ai":
                for key in keys + cls._idle(section):
                    message = f"{_owner(fork)} does not use {key} here, and stops at it"
                    yield cls.on(fork, file, section.line_of(key), message, "remove it")
                continue
            for key in section.changed(keys):
                matters = key in _CHANGE_THE_OUTPUT
                effect = ", and so computes another network" * matters
                help = f"use {_owner(next(iter(section.options[key].forks)))}, or do without it"
                message = f"{_owner(fork)} ignores {key}{effect}"
                yield cls.on(fork if matters else None, file, section.line_of(key), message, help)

    @staticmethod
    def _idle(section: Options) -> list[str]:
        if not isinstance(section, Net):
            return []
        idle = [key for key, policies in _POLICY_OF_KEY.items() if section.policy not in policies]
        idle += [] if section.adam else ["B1", "B2", "eps"]
        return [key for key in idle if key in section.given]


class ForkActivation(Upstream):
    """The fork replaces this activation with ReLU, or computes zeros for it in this layer.

    pjreddie's lacks mish, swish, relu6 and gelu. The others have mish and swish only in
    convolutions and shortcuts. AlexeyAB's has relu6 only on a GPU, which is a warning.

    ```diff
     $ dnpy lint --fork pjreddie net.cfg
    --- net.cfg
     [convolutional]
    -activation=mish
    +activation=leaky
    ```
    """

    @classmethod
    def check(cls, network: Network, fork: str | None) -> Iterator[Finding]:
        file, owner = network.cfg.source, _owner(fork)
        relu6_lines = []
        for layer in _sections(network, fork):
            name, line = getattr(layer, "activation", "linear"), layer.line_of("activation")
            if name in _IN_NO_FORK or (fork == "pjreddie" and name.startswith(_NOT_IN_PJREDDIE)):
                effect = "stops at it" if fork == "hank-ai" else "uses relu in its place"
                message = f"{owner} has no {name}, and {effect}"
                yield cls.on(fork, file, line, message, "train with one that it has, such as leaky")
            elif name.startswith(_CONVOLUTION_ONLY) and not cls._works(layer, name):
                message = f"{owner} computes zeros for {name} in [{layer.section.name}]"
                yield cls.on(fork, file, line, message, "apply it in a convolution")
            elif name == "relu6" and fork != "hank-ai":
                relu6_lines.append(line)
        for line in relu6_lines[:1]:
            message = f"{owner} computes zeros for relu6 on a CPU, here and in any later layer"
            yield cls.on(None, file, line, message, "run it on a GPU, or with dnpy")

    @staticmethod
    def _works(layer: Options, name: str) -> bool:
        in_shortcut = isinstance(layer, Shortcut) and name in ("swish", "mish")
        return in_shortcut or isinstance(layer, Convolutional)


class ForkSyntax(Upstream):
    """The fork misreads how this line is written.

    hank-ai's takes `;key=value` for a key, and has no exponents in numbers. pjreddie's counts the
    commas in a list's comment.

    ```diff
     $ dnpy lint --fork hank-ai net.cfg
    --- net.cfg
     [net]
    -;batch=1
    -learning_rate=1e-3
    +#batch=1
    +learning_rate=0.001
    ```
    """

    @classmethod
    def check(cls, network: Network, fork: str | None) -> Iterator[Finding]:
        file = network.cfg.source
        if fork == "hank-ai":
            for number, line in enumerate(network.cfg.lines, 1):
                if re.match(r"\s*;[^#=\s]*\s*=\s*[^#\s]", line):
                    message = "hank-ai's fork takes this comment for a key, and stops at it"
                    yield cls.on(fork, file, number, message, "start it with #")
        for section in _sections(network, fork):
            faulty = {fault.line for fault in section.faults}
            for entry in section.given.values():
                if entry.line not in faulty and (fault := cls._fault(section, entry, fork)):
                    yield cls.on(fork, file, entry.line, *fault)

    @staticmethod
    def _fault(section: Options, entry: Entry, fork: str | None) -> tuple[str, str] | None:
        value, _, comment = entry.value.partition("#")
        if fork == "pjreddie" and entry.key in ("mask", "anchors", "steps") and "," in comment:
            message = f"pjreddie's fork counts the comment's commas as values of {entry.key}"
            return message, "move it to a line of its own"
        option = section.options[entry.key]
        scalar = isinstance(option, Int | Float | Flag)
        if fork == "hank-ai" and re.search("[eE+]" if scalar else r"\d[eE][-+]?\d", value):
            return f"hank-ai's fork cannot read {quoted(value)}", "write plain decimals"
        return None

    @staticmethod
    @line_edit
    def edit(line: str) -> str:
        return re.sub(r"^(\s*);", r"\1#", line)


class ForkMeaning(Upstream):
    """The fork has this layer or setting, but refuses it here or computes it differently.

    Only pjreddie's adds tensors of unequal size in a shortcut. It also stores `[batchnorm]` without
    a bias, squashes the classes of a `[region]` that has no softmax, and has no `policy=sgdr`.
    AlexeyAB's refuses shortcut weights that are not normalised, and hank-ai's a detector whose
    size is not a multiple of 32.

    ```diff
     $ dnpy lint --fork alexeyab net.cfg
    --- net.cfg
     [convolutional]
     [convolutional]
    -stride=2
     [shortcut]
     from=0
    ```
    """

    @classmethod
    def check(cls, network: Network, fork: str | None) -> Iterator[Finding]:
        if not network.complete:
            return
        file, net, owner = network.cfg.source, network.net, _owner(fork)
        for layer in network.layers:
            if fault := cls._fault(layer, fork or REFERENCE):
                key, effect, help = fault
                yield cls.on(fork, file, layer.line_of(key), f"{owner} {effect}", help)
        if fork == "pjreddie" and net.policy == "sgdr":
            message = f"{owner} has no policy=sgdr, and keeps the rate constant"
            yield cls.on(None, file, net.line_of("policy"), message, "use steps or poly")
        if fork == "hank-ai" and isinstance(network.layers[-1], Yolo | Region):
            for key, side in (("width", net.width), ("height", net.height)):
                if side % 32:
                    message = f"{owner} stops at a {key} that is not a multiple of 32"
                    yield cls.on(
                        fork, file, net.line_of(key), message, f"use {-(-side // 32) * 32}"
                    )

    @staticmethod
    def _fault(layer: Layer, fork: str) -> tuple[str, str, str] | None:
        """The key to blame, what the fork does, and the help."""
        if fork == "pjreddie":
            if isinstance(layer, BatchNorm):
                help = "use batch_normalize=1 in the convolution"
                return (
                    "",
                    "stores this layer without its bias, which shifts all later weights",
                    help,
                )
            if isinstance(layer, Region) and not layer.softmax and not layer.tree:
                return "softmax", "applies a logistic to these classes", "write softmax=1"
            if isinstance(layer, Shortcut) and len(layer.from_) > 1:
                return "from", "adds only the first of these layers", "use one shortcut for each"
        elif isinstance(layer, Shortcut):
            if len({source.out_shape[:2] for source in layer.sources}) > 1:
                sizes = " and ".join(str(source.out_shape) for source in layer.sources)
                return "from", f"cannot add {sizes}", "use pjreddie's fork, or pool the larger one"
            weighted, normalised = layer.weights_type, layer.weights_normalization
            if fork == "alexeyab" and weighted != "none" and normalised == "none":
                help = "add weights_normalization=relu or softmax"
                return "weights_type", "stops at shortcut weights that are not normalised", help
        return None
