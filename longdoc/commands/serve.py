"""`longdoc serve`."""

import os
from argparse import Namespace
from importlib.util import find_spec

from longdoc.commands import Verbs, add_verb, model
from longdoc.errors import LongdocError


def add(verbs: Verbs) -> None:
    parser = add_verb(verbs, "serve", _serve, "label documents over HTTP, and in a page for a browser")
    model.add_options(parser)
    parser.add_argument(
        "--host",
        default="127.0.0.1",
        help="the address to listen on; one that other machines can reach needs LONGDOC_API_KEY (default: 127.0.0.1)",
    )
    parser.add_argument("--port", type=int, default=8000, help="the port, or 0 for any free one (default: 8000)")
    parser.add_argument("--max-body", type=float, default=10, metavar="MB", help="refuse larger requests (default: 10)")
    parser.add_argument(
        "--queue", type=int, default=64, metavar="N", help="answer 503 once N requests are waiting (default: 64)"
    )


def _serve(options: Namespace) -> None:
    if not all(map(find_spec, ("fastapi", "fastapi_offline", "uvicorn"))):
        raise LongdocError("The server is an extra. Install longdoc[serve]: in a checkout, pip install '.[serve]'.")
    from longdoc.inference.serving.guards import Limits
    from longdoc.inference.serving.server import listen, serve

    if not (0 < options.max_body < 1000 and options.queue > 0 and options.batch_size > 0):
        raise LongdocError("--queue and --batch-size must be at least 1, and --max-body between 0 and 1,000.")
    limits = Limits(os.environ.get("LONGDOC_API_KEY") or None, int(options.max_body * 1e6), options.queue)
    with listen(options.host, options.port, limits) as listener:
        serve(model.load(options), listener, limits, options.batch_size)
