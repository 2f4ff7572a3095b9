"""Listen, and run the application until a signal comes."""

import ipaddress
import logging
import socket

import uvicorn

from longdoc.errors import LongdocError
from longdoc.inference.classifier import Classifier
from longdoc.inference.serving.app import application
from longdoc.inference.serving.guards import Limits

logger = logging.getLogger(__name__)


def listen(host: str, port: int, limits: Limits) -> socket.socket:
    if not (limits.key or _is_loopback(host)):
        raise LongdocError(
            f"Other machines could reach --host {host}, so it needs a key. Set LONGDOC_API_KEY to a long random text."
        )
    try:
        return socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except (OSError, OverflowError) as error:
        raise LongdocError(f"Cannot listen on {host}, port {port}: {error}") from error


def _is_loopback(host: str) -> bool:
    try:
        return host == "localhost" or ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False


def serve(classifier: Classifier, listener: socket.socket, limits: Limits, batch_size: int) -> None:
    """On SIGTERM or Ctrl-C it takes no more requests, and answers those that it holds."""
    classifier.predict(["The first request should not wait for the model to load."])
    logging.getLogger("longdoc.data").setLevel(logging.ERROR)  # the readers' notices can quote a document
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # else each answer waits 40 ms for its body
    host, port = listener.getsockname()[:2]
    host = f"[{host}]" if ":" in host else host
    app = application(classifier, limits, batch_size, host)
    logger.info("Serving on http://%s:%d", host, port)
    # An access log would hold any text that a client puts in an address.
    config = uvicorn.Config(app, log_level="warning", access_log=False, ws="none", server_header=False)
    uvicorn.Server(config).run([listener])
