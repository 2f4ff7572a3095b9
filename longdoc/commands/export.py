"""`longdoc export`."""

from argparse import Namespace
from pathlib import Path

from longdoc.commands import Verbs, add_verb


def add(verbs: Verbs) -> None:
    parser = add_verb(verbs, "export", _export, "write a model as a standalone folder, or for the transformers library")
    parser.add_argument("run", type=Path, help="a run folder, or its model folder")
    parser.add_argument("folder", type=Path, help="a new folder")
    parser.add_argument(
        "--format",
        choices=["transformers", "runtime"],
        default="transformers",
        help="transformers (default): the encoder, for that library; runtime: the whole model, with a predict.py",
    )


def _export(options: Namespace) -> None:
    if options.format == "runtime":
        from longdoc.inference.standalone import export_runtime as export
    else:
        from longdoc.inference.export import export_encoder as export

    remark = export(options.run, options.folder)
    print(f"Wrote {options.folder}. {remark}")
