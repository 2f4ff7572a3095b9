"""The server's routes. No request can name a path or an address for it to read, and no text is logged."""

import asyncio
import logging
import math
import tempfile
import traceback
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any

from fastapi import Depends, FastAPI, HTTPException, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import FileResponse, JSONResponse
from fastapi.security import HTTPBearer
from fastapi_offline import FastAPIOffline
from pydantic import BaseModel, ConfigDict, Field
from starlette.exceptions import HTTPException as StarletteHTTPException
from starlette.middleware.trustedhost import TrustedHostMiddleware
from starlette.requests import ClientDisconnect

from longdoc.data.readers.document_files import TEXT_EXTRACTORS
from longdoc.data.readers.files import File, parsing
from longdoc.data.text import checked_text
from longdoc.errors import LongdocError, TooLarge
from longdoc.inference.classifier import Classifier
from longdoc.inference.serving.batcher import Batcher
from longdoc.inference.serving.guards import Guards, Limits
from longdoc.results.evaluation import drift_warning

logger = logging.getLogger(__name__)

MOST_TEXTS = 1000
_PAGE = Path(__file__).parent / "page"
_POLICY = {"Content-Security-Policy": "default-src 'self'; img-src data:; frame-ancestors 'none'"}
_REFUSALS: dict[int | str, dict[str, Any]] = {
    401: {"description": "The key is missing or wrong."},
    413: {"description": "The body is past the limit."},
    503: {"description": "The queue is full."},
}


class Texts(BaseModel):
    model_config = ConfigDict(extra="forbid")

    texts: Annotated[list[str], Field(max_length=MOST_TEXTS, fail_fast=True, examples=[["A long text."]])]


class Unlabelled(Texts):
    count: Annotated[int, Field(ge=1, le=MOST_TEXTS, description="How many to choose.")] = 50


class Documents(Texts):
    evidence: Annotated[int, Field(ge=0, le=100, description="Passages for each predicted label.")] = 0
    accuracy: Annotated[
        float | None, Field(gt=0, le=0.9999, description="With it, each row says if it is `accepted`.", examples=[None])
    ] = None


class Rows(BaseModel):
    rows: Annotated[list[dict[str, Any]], Field(description="With the fields that `longdoc predict` writes.")]


class Predictions(Rows):
    notices: Annotated[
        list[str], Field(description="What `accuracy` promises, and whether many rows are unfamiliar.")
    ] = []


def application(classifier: Classifier, limits: Limits, batch_size: int, host: str) -> FastAPI:
    silent = dict.fromkeys(("tracing", "metrics", "logs", "auto_configure"), False)
    app = FastAPIOffline(
        title="longdoc", redoc_url=None, swagger_ui_parameters={"validatorUrl": None}, telemetry=silent
    )
    app.add_middleware(Guards, limits=limits)
    if not limits.key:  # else a web page could reach it, under a name of its own that resolves to this machine
        app.add_middleware(TrustedHostMiddleware, allowed_hosts=["localhost", "127.0.0.1", host])
    batcher, reader = Batcher(classifier, batch_size), ThreadPoolExecutor(1)  # PDFium takes one thread at a time
    work: dict[str, Any] = {"responses": _REFUSALS, "dependencies": [Depends(HTTPBearer())] * bool(limits.key)}

    @app.post("/predict", response_model=Predictions, **work)
    async def predict(documents: Documents) -> JSONResponse:
        """Label texts. A row's id is its text's position."""
        # The classifier remembers a rule for each accuracy, so they must be few.
        accuracy = documents.accuracy and math.ceil(round(documents.accuracy * 1e4, 6)) / 1e4
        with _answering():
            rows = await batcher.predict(documents.texts, evidence=documents.evidence, accuracy=accuracy)
        flags = [row["unfamiliar"] for row in rows if "unfamiliar" in row]
        notices = [str(classifier.acceptance(accuracy))] if accuracy else []
        notices += filter(None, [drift_warning(sum(flags), len(flags))])
        return JSONResponse({"rows": rows} | ({"notices": notices} if notices else {}))

    @app.post("/suggest", response_model=Rows, **work)
    async def suggest(unlabelled: Unlabelled) -> JSONResponse:
        """Choose the texts that are most worth labelling, the most useful first. A row's id is its text's position."""
        with _answering():
            rows = await batcher.in_turn(lambda: classifier.suggest(unlabelled.texts, unlabelled.count))
        return JSONResponse({"rows": rows})

    @app.post("/review", response_model=Rows, **work)  # a POST, so that the key guards the training documents' ids
    async def review() -> JSONResponse:
        """List the training labels that are likely wrong, the most doubtful first."""
        with _answering():
            return JSONResponse({"rows": await batcher.in_turn(classifier.review)})

    @app.post("/text", **work)
    async def text(kind: str, request: Request) -> dict[str, str]:
        """The text of a document's file, whose bytes are the body. `kind` is its suffix, such as pdf or docx."""
        if (suffix := f".{kind.lower()}") not in TEXT_EXTRACTORS:
            raise HTTPException(422, f"This kind of file cannot be read. Give one of {', '.join(TEXT_EXTRACTORS)}.")
        with _answering():
            return {"text": await asyncio.wrap_future(reader.submit(_text_of, await request.body(), suffix))}

    @app.get("/health")
    async def health() -> dict[str, Any]:
        return {"status": "ok", "needs_key": bool(limits.key)}

    @app.exception_handler(RequestValidationError)
    async def invalid(_: Request, error: RequestValidationError) -> JSONResponse:
        """The usual answer would repeat the input, which may be megabytes long."""
        faults = [f"{ascii(list(one['loc']))[:80]}: {one['msg']}." for one in error.errors()[:5]]
        return JSONResponse({"detail": " ".join(faults)}, 422)

    for route, name in {"/": "index.html", "/page.js": "page.js", "/page.css": "page.css"}.items():
        app.router.add_route(route, _serving(_PAGE / name), include_in_schema=False)
    return app


def _serving(path: Path) -> Any:
    return lambda _: FileResponse(path, headers=_POLICY)


@contextmanager
def _answering() -> Iterator[None]:
    try:
        yield
    except (StarletteHTTPException, ClientDisconnect) as error:
        raise HTTPException(getattr(error, "status_code", 400), getattr(error, "detail", None)) from None
    except LongdocError as error:
        raise HTTPException(413 if isinstance(error, TooLarge) else 422, str(error)) from None
    except Exception as error:  # its message could quote a document
        logger.error("A request failed with %s:\n%s", type(error), "".join(traceback.format_tb(error.__traceback__)))
        raise HTTPException(500, "The model failed on this request.") from None


def _text_of(content: bytes, suffix: str) -> str:
    kind, extract = TEXT_EXTRACTORS[suffix]
    with tempfile.TemporaryDirectory() as folder, parsing("The file", kind):
        (path := Path(folder, f"document{suffix}")).write_bytes(content)
        return checked_text(extract(File(path.name, "The file", path, path), None), "The file")
