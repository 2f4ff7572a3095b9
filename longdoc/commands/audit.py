"""`longdoc audit`."""

from argparse import Namespace

from longdoc.commands import Verbs, add_verb, reading
from longdoc.commands.printing import print_result
from longdoc.process import import_from
from longdoc.run import add_config_dir


def add(verbs: Verbs) -> None:
    parser = add_verb(verbs, "audit", _audit, "check labelled documents for duplicates and shortcuts")
    parser.add_argument("source", help="a table, a folder, or the name of a data set such as ecthr")
    parser.add_argument(
        "overrides", nargs="*", metavar="KEY=VALUE", help="more files, or settings such as encoder=minilm"
    )
    add_config_dir(parser)
    parser.add_argument("--json", action="store_true", help="print the result as JSON")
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
        paths, overrides = reading.paths_and_overrides([options.source, *options.overrides])
        if paths:
            overrides, dataset["path"] = ["dataset=files", *overrides], paths
    settings = composer.grid(overrides, sweeping=False)[0].settings
    job = Job.checked(settings | {"dataset": settings["dataset"] | dataset, "output": ""})
    corpus = load_corpus(job.dataset, train=job.scale.train, validation=job.scale.validation, test=job.scale.test)
    encoder = job.with_encoder(corpus.task.language, composer.encoders()).encoder.name
    found = audit(corpus, token_counter(encoder))
    print_result(asdict(found), format_audit(found), options.json)
