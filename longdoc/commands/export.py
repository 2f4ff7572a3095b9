"""`longdoc export`."""

from argparse import Namespace
from pathlib import Path

from longdoc.commands import Verbs, add_verb


def add(verbs: Verbs) -> None:
    parser = add_verb(verbs, "export", _export, "write a model's encoder as a folder that transformers loads")
    parser.add_argument("run", type=Path, help="a run folder, or its model folder")
    parser.add_argument("folder", type=Path, help="a new folder")


def _export(options: Namespace) -> None:
    from longdoc.inference.export import export_encoder

    remark = export_encoder(options.run, options.folder)
    print(f"Wrote {options.folder}. {remark}")
