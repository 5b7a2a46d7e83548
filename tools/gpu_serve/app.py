"""The server's routes."""

import json
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from typing import Any

from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response, StreamingResponse
from starlette.routing import Route

from ...api import LanguageModel
from ...errors import TflgpuError
from .errors import ApiError, json_response
from .guard import check_caller, read_body
from .protocol import chat_events, chat_options, embedding_events
from .turns import Event, Turns

Endpoint = Callable[[Request], Awaitable[Response]]


def make_app(models: Mapping[str, LanguageModel], api_key: str | None, queue: int) -> Starlette:
    turns = Turns(queue)
    card = {"object": "model", "created": int(time.time()), "owned_by": "tflgpu"}

    def chosen(body: Mapping[str, Any], embeds: bool) -> str:
        """Where only one model can do the job, it answers to any name."""
        able = [name for name, model in models.items() if model.only_embeds == embeds]
        if not able:
            raise ApiError(400, f"no model here can {'embed' if embeds else 'chat'}", param="model")
        if len(able) > 1 and body.get("model") not in able:
            raise ApiError(404, f"the models are {', '.join(able)}", "model_not_found", "model")
        return able[0] if len(able) == 1 else body["model"]

    async def list_models(_request: Request) -> Response:
        return json_response({"object": "list", "data": [card | {"id": name} for name in models]})

    async def show_model(request: Request) -> Response:
        if (name := request.path_params["name"]) not in models:
            raise ApiError(404, f"the models are {', '.join(models)}", "model_not_found")
        return json_response(card | {"id": name})

    async def chat(request: Request) -> Response:
        body = await read_body(request)
        name = chosen(body, embeds=False)
        options = chat_options(body, models[name])
        events = turns.run(chat_events(name, models[name], body, options), request)
        if not body.get("stream"):
            return await _whole(events)
        # Until the first event, a refusal can still have its own status.
        stream = _server_sent(await anext(events), events)
        return StreamingResponse(stream, media_type="text/event-stream")

    async def embed(request: Request) -> Response:
        body = await read_body(request)
        name = chosen(body, embeds=True)
        return await _whole(turns.run(embedding_events(name, models[name], body), request))

    def route(path: str, method: str, endpoint: Endpoint) -> Route:
        async def guarded(request: Request) -> Response:
            check_caller(request, api_key)
            return await endpoint(request)

        return Route(path, guarded, methods=[method])

    routes = [
        route("/v1/models", "GET", list_models),
        route("/v1/models/{name:path}", "GET", show_model),
        route("/v1/chat/completions", "POST", chat),
        route("/v1/embeddings", "POST", embed),
    ]
    failures = (ApiError, HTTPException, TflgpuError, Exception)
    return Starlette(routes=routes, exception_handlers=dict.fromkeys(failures, _refuse))


async def _refuse(_request: Request, error: Exception) -> Response:
    return ApiError.of(error).response()


async def _whole(events: AsyncIterator[Event]) -> Response:
    (answer,) = [event async for event in events]
    return json_response(answer)


async def _server_sent(first: Event, events: AsyncIterator[Event]) -> AsyncIterator[str]:
    yield f"data: {json.dumps(first)}\n\n"
    try:
        async for event in events:
            yield f"data: {json.dumps(event)}\n\n"
    except (ApiError, TflgpuError) as error:
        yield f"data: {json.dumps(ApiError.of(error).body)}\n\n"
    yield "data: [DONE]\n\n"
