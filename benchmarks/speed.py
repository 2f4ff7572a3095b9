"""Time longdoc: beside its peers, through each interface from a cold start, and in its parts. See docs/speed.md."""

import argparse
import json
import tempfile
from functools import partial
from pathlib import Path

import auto
import interfaces
import parts
import peers
import shipping
import torch

from longdoc.encoder.hardware import default_device, device_name, matmul_rate, native_precisions

CELLS = {
    **{name: partial(peers.race, setting) for name, setting in peers.SETTINGS.items()},
    **{name: partial(interfaces.from_cold, setting) for name, setting in interfaces.SETTINGS.items()},
    **parts.CELLS,
    **shipping.CELLS,
    **auto.CELLS,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cells", nargs="*", default=list(CELLS), help=f"by default all: {', '.join(CELLS)}")
    parser.add_argument("--rounds", type=int, default=3, help="of each race with the peers")
    parser.add_argument("--seed", type=int, default=1, help="chooses the documents")
    parser.add_argument("--output", type=Path, help="a JSON file for the figures")
    parser.add_argument("--keep", type=Path, help="a folder in which trained models are kept for the next time")
    options = parser.parse_args()
    if unknown := set(options.cells) - set(CELLS):
        parser.error(f"There is no cell called {unknown.pop()}. Choose from {', '.join(CELLS)}.")
    device = default_device()
    figures: dict = {"machine": {"device": device_name(device), "precision": native_precisions(device)[0]}}
    if device.type == "cpu":
        rate = max(matmul_rate(figures["machine"]["precision"]) for _ in range(5))
        figures["machine"] |= {"threads": torch.get_num_threads(), "matmul GFLOP/s": round(rate / 1e9)}
    show("machine", figures["machine"])
    for name in options.cells:
        with tempfile.TemporaryDirectory() as scratch:
            figures[name] = CELLS[name](options, Path(scratch))
        show(name, figures[name])
        if options.output:
            options.output.write_text(json.dumps(figures, indent=1) + "\n")


def show(name: str, figures: dict) -> None:
    print(name, *(f"  {key:<52}{value}" for key, value in figures.items()), sep="\n", flush=True)


if __name__ == "__main__":
    main()
