"""Decides who may call the server, and how much they may send."""

import ipaddress
import json
import secrets
from typing import Any, cast

from starlette.requests import ClientDisconnect, Request

from .errors import ApiError

MOST_BODY_BYTES = 4 << 20


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


def check_caller(request: Request, api_key: str | None) -> None:
    headers = request.headers
    # A browser adds these to what a page sends, and the page can't remove them.
    if "origin" in headers or headers.get("sec-fetch-site", "none") != "none":
        raise ApiError(403, "a web page may not call this server")
    if api_key is None:
        # A page can make its own name resolve to this machine, and then counts as the same site.
        host = headers.get("host", "")
        name = host[1:].partition("]")[0] if host.startswith("[") else host.partition(":")[0]
        if not is_loopback(name):
            raise ApiError(403, "without --api-key, the server answers only as localhost")
        return
    scheme, _, given = headers.get("authorization", "").partition(" ")
    is_right = secrets.compare_digest(given.encode("latin-1"), api_key.encode())
    if scheme.lower() != "bearer" or not is_right:
        raise ApiError(401, "the API key is missing or wrong", "invalid_api_key")


async def read_body(request: Request) -> dict[str, Any]:
    """Without the fields that are null."""
    if request.headers.get("content-type", "").partition(";")[0].lower() != "application/json":
        raise ApiError(415, "the Content-Type must be application/json")
    too_large = ApiError(413, f"the body is above {MOST_BODY_BYTES:,} bytes", "request_too_large")
    if int(request.headers.get("content-length", 0)) > MOST_BODY_BYTES:
        raise too_large
    data = bytearray()
    try:
        async for piece in request.stream():
            data += piece
            if len(data) > MOST_BODY_BYTES:
                raise too_large
        body = json.loads(data)
    except (ValueError, RecursionError, ClientDisconnect) as error:
        raise ApiError(400, f"the body is not JSON: {error}") from None
    if not isinstance(body, dict):
        raise ApiError(400, "the body must be a JSON object")
    return {key: value for key, value in cast(dict[str, Any], body).items() if value is not None}
