"""`longdoc audit`."""

from argparse import Namespace
from pathlib import Path

from longdoc.commands import Verbs, add_verb, reading
from longdoc.commands.printing import print_result
from longdoc.process import import_from


def add(verbs: Verbs) -> None:
    parser = add_verb(verbs, "audit", _audit, "what to know about a corpus before training")
    parser.add_argument("source", help="a table, a folder, or the name of a data set such as ecthr")
    parser.add_argument(
        "overrides", nargs="*", metavar="KEY=VALUE", help="as for run, such as encoder=minilm; or further files"
    )
    parser.add_argument("-cd", "--config-dir", type=Path, action="append", default=[], help="your own config groups")
    parser.add_argument("--json", action="store_true", help="print JSON")
    reading.add_options(parser, training=True)


def _audit(options: Namespace) -> None:
    from dataclasses import asdict

    from longdoc.config.composer import Composer
    from longdoc.config.settings import Job
    from longdoc.data.audit import audit, format_audit
    from longdoc.data.loading import load_corpus
    from longdoc.encoder.loading import token_counter

    import_from(options.config_dir)
    composer, dataset = Composer(options.config_dir), reading.given(options)
    if options.source in composer.options("dataset"):
        overrides = [f"dataset={options.source}", *options.overrides]
    else:
        words = [options.source, *options.overrides]
        overrides = [word for word in words if "=" in word and not Path(word).exists()]
        if paths := [word for word in words if word not in overrides]:
            overrides, dataset["path"] = ["dataset=files", *overrides], paths
    settings = composer.grid(overrides, sweeping=False)[0].settings
    job = Job.checked(settings | {"dataset": settings["dataset"] | dataset, "output": ""})
    corpus = load_corpus(job.dataset, train=job.scale.train, validation=job.scale.validation, test=job.scale.test)
    encoder = job.with_encoder(corpus.task.language, composer.encoders()).encoder.name
    found = audit(corpus, token_counter(encoder))
    print_result(asdict(found), format_audit(found), options.json)
