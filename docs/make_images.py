"""Draws the pictures of the docs: python docs/make_images.py [FOLDER]"""

import sys
from pathlib import Path

from gradcli.cli.main import main

ROOT = Path(__file__).resolve().parent.parent
PICTURES = {
    "add_multiply": [],
    "neuron": ["--no-fuse"],
    "staged_quotient": [],
    "relu_three_layer": [],
}


def make_images(folder: Path) -> None:
    folder.mkdir(exist_ok=True)
    for name, options in PICTURES.items():
        source, picture = ROOT / "samples" / f"{name}.grad", folder / f"{name}.svg"
        try:
            main(["draw", str(source), *options, "--output", str(picture)])
        except SystemExit as ending:
            if ending.code:
                raise


if __name__ == "__main__":
    make_images(Path(sys.argv[1]) if sys.argv[1:] else ROOT / "docs" / "images")
