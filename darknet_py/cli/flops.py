import click

from darknet_py import summary
from darknet_py.cli import output
from darknet_py.cli.options import TYPED_PATH, format_option, json_option, size_option
from darknet_py.network import Network


@click.command("flops")
@click.argument("cfgs", metavar="CFG...", nargs=-1, required=True, type=TYPED_PATH)
@size_option
@format_option
@json_option
def command(
    cfgs: tuple[str, ...], size: tuple[int, int] | None, format: str, as_json: bool
) -> None:
    """Count the layers, BFLOPs, parameters and bytes of CFG, or compare several.

    CFG is a file, or the name of a shipped one such as yolov3-tiny-fire.
    """
    networks = [Network.read(cfg, size) for cfg in cfgs]
    for network in networks:
        network.warn()
    if as_json:
        documents = [summary.to_dict(network) for network in networks]
        output.show_json(documents if len(documents) > 1 else documents[0])
    elif len(networks) > 1:
        output.show(summary.comparison(networks, format))
    else:
        output.show(summary.table(networks[0], format))
        if format == "text":
            output.show("\n".join(["", *summary.totals(networks[0])]))
