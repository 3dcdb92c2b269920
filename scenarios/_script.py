"""The command line that every scenario shares."""

import argparse
from pathlib import Path

DATA = Path(__file__).parent / "data"


def arguments(description):
    """`quick`, and `out`: an existing folder for the scenario's files."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--quick", action="store_true", help="a small run of a second or two")
    parser.add_argument("--out", type=Path, default=Path("out"), help="folder for plots and files")
    options = parser.parse_args()
    options.out.mkdir(parents=True, exist_ok=True)
    return options
