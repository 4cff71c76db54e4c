from pathlib import Path

import click

from darknet_py.cfg.zoo.catalogue import files


@click.command()
@click.argument("folder", type=click.Path(file_okay=False, path_type=Path))
def main(folder: Path) -> None:
    """Write the shipped cfgs into FOLDER, and their block sources into FOLDER/blocks."""
    for name, cfg in files():
        cfg.write(folder / name)


if __name__ == "__main__":
    main()
