"""What happens around every request: its id, log line and metrics, and the check of API keys."""

import hashlib
import hmac
import random
import re
import time
from collections.abc import Sequence

from pydantic import SecretStr
from starlette.datastructures import Headers
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from modelpick.server.problems import problem
from modelpick.server.runtime import metrics
from modelpick.server.runtime.logs import LOGGER, REQUEST_ID

PROBES = ("/health", "/ready")
_PLAIN_ID = re.compile(rb"[A-Za-z0-9._-]{1,64}")


class Observed:
    def __init__(self, app: ASGIApp) -> None:
        self.app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self.app(scope, receive, send)
            return
        offered = next((value for name, value in scope["headers"] if name == b"x-request-id"), b"")
        request_id = offered if _PLAIN_ID.fullmatch(offered) else b"%032x" % random.getrandbits(128)
        REQUEST_ID.set(request_id.decode())
        start, status = time.monotonic(), 500

        async def send_with_id(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
                message["headers"] = [*message["headers"], (b"x-request-id", request_id)]
            await send(message)

        metrics.IN_FLIGHT.inc()
        try:
            await self.app(scope, receive, send_with_id)
        finally:
            metrics.IN_FLIGHT.dec()
            route, seconds = getattr(scope.get("route"), "path", "other"), time.monotonic() - start
            metrics.record(route, status, seconds)
            fields = {"request_id": REQUEST_ID.get(), "route": route, "status": status, "ms": round(1000 * seconds, 2)}
            (LOGGER.debug if route in PROBES else LOGGER.info)("request", extra={"fields": fields})


class RequireKey:
    def __init__(self, app: ASGIApp, keys: Sequence[SecretStr]) -> None:
        self.app = app
        # Digests have one length, so the comparison does not even reveal a key's.
        self._digests = [hashlib.sha256(key.get_secret_value().encode()).digest() for key in keys]

    def _admits(self, headers: Headers) -> bool:
        scheme, _, token = headers.get("authorization", "").partition(" ")
        offered = headers.get("x-api-key", token.strip() if scheme.lower() == "bearer" else "")
        digest = hashlib.sha256(offered.encode("latin-1")).digest()
        return sum(hmac.compare_digest(digest, known) for known in self._digests) > 0

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http" or scope["path"] in PROBES or self._admits(Headers(scope=scope)):
            await self.app(scope, receive, send)
            return
        detail = "Send a valid API key as 'Authorization: Bearer <key>' or 'X-API-Key: <key>'."
        await problem(401, detail, headers={"WWW-Authenticate": "Bearer"})(scope, receive, send)
