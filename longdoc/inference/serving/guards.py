"""What is checked before a request's body is read: its key, its size, and whether there is room for it."""

import asyncio
import secrets
from dataclasses import dataclass

from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

UPLOAD_SECONDS = 60  # a stalled client would otherwise keep its place in the queue, and delay a shutdown


@dataclass(frozen=True)
class Limits:
    key: str | None
    body_bytes: int
    requests: int  # held at once, from their first byte to their answer


class Guards:
    """Only POST requests do work. The others are for the pages and the health check, which need no key."""

    def __init__(self, app: ASGIApp, limits: Limits) -> None:
        self._app, self._limits, self._held = app, limits, 0
        self._too_large = f"The body is too large: the limit is {limits.body_bytes:,} bytes."

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope.get("method") != "POST":
            return await self._app(scope, receive, send)
        if refusal := self._refusal(Headers(scope=scope)):
            return await refusal(scope, receive, send)
        self._held += 1
        try:
            await self._app(scope, self._bounded(receive), send)
        finally:
            self._held -= 1

    def _refusal(self, headers: Headers) -> JSONResponse | None:
        limits, (scheme, _, key) = self._limits, headers.get("authorization", "").partition(" ")
        given = key.encode("latin-1") if scheme.lower() == "bearer" else b""
        if limits.key and not secrets.compare_digest(given, limits.key.encode()):
            detail = "Send the server's key in the header Authorization: Bearer KEY."
            return JSONResponse({"detail": detail}, 401, {"WWW-Authenticate": "Bearer"})
        if int(headers.get("content-length", 0)) > limits.body_bytes:
            return JSONResponse({"detail": self._too_large}, 413)
        if self._held >= limits.requests:
            return JSONResponse({"detail": "The queue is full. Try again shortly."}, 503, {"Retry-After": "1"})
        return None

    def _bounded(self, receive: Receive) -> Receive:
        """A chunked body states no length."""
        size, deadline = 0, asyncio.get_running_loop().time() + UPLOAD_SECONDS

        async def bounded() -> Message:
            nonlocal size
            try:
                async with asyncio.timeout_at(deadline):
                    message = await receive()
            except TimeoutError:
                raise HTTPException(408, f"The body did not arrive within {UPLOAD_SECONDS} seconds.") from None
            if (size := size + len(message.get("body", b""))) > self._limits.body_bytes:
                raise HTTPException(413, self._too_large)
            return message

        return bounded
