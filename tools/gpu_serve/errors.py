"""Failures, in OpenAI's form."""

import json
from typing import Any

from starlette.exceptions import HTTPException
from starlette.responses import Response

from ...api import ContextFullError, InputError, UnsupportedModelError
from ...errors import TflgpuError


class ApiError(Exception):
    def __init__(
        self, status: int, message: str, code: str | None = None, param: str | None = None
    ) -> None:
        super().__init__(message)
        self.status = status
        kind = "invalid_request_error" if status < 500 else "server_error"
        self.body = {"error": {"message": message, "type": kind, "param": param, "code": code}}

    @staticmethod
    def of(error: Exception) -> "ApiError":
        if isinstance(error, ApiError):
            return error
        if isinstance(error, HTTPException):
            return ApiError(error.status_code, error.detail)
        if isinstance(error, ContextFullError):
            return ApiError(400, str(error), "context_length_exceeded")
        if isinstance(error, InputError | UnsupportedModelError):
            return ApiError(400, str(error))
        return ApiError(500, str(error) if isinstance(error, TflgpuError) else "internal error")

    def response(self) -> Response:
        return json_response(self.body, self.status)


def json_response(body: Any, status: int = 200) -> Response:
    """In ASCII, since a message may quote a request's invalid Unicode."""
    return Response(json.dumps(body), status, media_type="application/json")
