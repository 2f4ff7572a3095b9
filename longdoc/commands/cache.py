"""`longdoc cache`."""

from argparse import Namespace

from longdoc.commands import Verbs, add_verb


def add(verbs: Verbs) -> None:
    parser = add_verb(verbs, "cache", _cache, "locate or empty the cache, which holds your texts")
    parser.add_argument("what", choices=["path", "clear"], help="path prints its folder, and clear empties it")


def _cache(options: Namespace) -> None:
    from longdoc.storage import cache_root, clear_cache

    if options.what == "clear":
        clear_cache()
    print(f"Removed longdoc's files from {cache_root()}" if options.what == "clear" else cache_root())
