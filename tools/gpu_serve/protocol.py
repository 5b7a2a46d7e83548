"""Translates between OpenAI's requests and answers, and a `LanguageModel`."""

import base64
import secrets
import time
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

from ...api import ContextFullError, LanguageModel, ModelError
from ...api.language.answer import Answer
from ...api.language.sampling import Options, TokenChoice
from .errors import ApiError
from .turns import Event

_NUMBER = int | float
_CHAT_FIELDS: dict[str, Any] = {
    "messages": list,
    "stream": bool,
    "stream_options": dict,
    "max_tokens": int,
    "max_completion_tokens": int,
    "temperature": _NUMBER,
    "top_p": _NUMBER,
    "top_k": int,
    "seed": int,
    "repetition_penalty": _NUMBER,
    "stop": (str, list),
    "logprobs": bool,
    "top_logprobs": int,
    "response_format": dict,
    "chat_template_kwargs": dict,
    "reasoning_effort": str,
}
_EMBEDDING_FIELDS: dict[str, Any] = {
    "input": (str, list),
    "dimensions": int,
    "encoding_format": str,
}
_LABELS = ("model", "user", "metadata", "safety_identifier", "prompt_cache_key")
"""They don't change an answer."""
_IDLE_VALUES: dict[str, list[Any]] = {
    "n": [1],
    "frequency_penalty": [0],
    "presence_penalty": [0],
    "logit_bias": [{}],
    "tools": [[]],
    "tool_choice": ["none", "auto"],
    "parallel_tool_calls": [True, False],
    "modalities": [["text"]],
    "store": [False],
}
"""Options that tflgpu lacks, and the values that clients send to mean that they are off."""
_MOST_STOP_CHARACTERS = 1000
_MOST_TOP_LOGPROBS = 20
_MOST_INPUTS = 2048
_LEAST_LOGPROB = -9999.0
"""OpenAI's stand-in for minus infinity, which JSON lacks."""


def _check_fields(body: Mapping[str, Any], known: Mapping[str, Any]) -> None:
    for name, value in body.items():
        if name in known:
            is_bool = isinstance(value, bool)
            if not isinstance(value, known[name]) or is_bool != (known[name] is bool):
                raise ApiError(400, f"{name!r} has the wrong type", "invalid_type", name)
        elif name not in _LABELS and value not in _IDLE_VALUES.get(name, ()):
            raise _unsupported(name)


def _unsupported(name: str, advice: str = "") -> ApiError:
    return ApiError(400, f"{name!r} is not supported{advice}", "unsupported_parameter", name)


def _json_schema(response_format: Mapping[str, Any]) -> Any:
    match response_format:
        case {"type": "text"}:
            return None
        case {"type": "json_object"}:
            return {"type": "object"}
        case {"type": "json_schema", "json_schema": {"schema": {**schema}}}:
            return schema
        case _:
            raise _unsupported("response_format", ", but as text, json_object or json_schema")


def chat_options(body: Mapping[str, Any], model: LanguageModel) -> dict[str, Any]:
    """For `LanguageModel.chat`. What a request leaves open is as the model's files suggest."""
    _check_fields(body, _CHAT_FIELDS)
    same = ("max_tokens", "temperature", "top_p", "top_k", "repetition_penalty", "stop")
    options = model.sampling | {name: body[name] for name in same if name in body}
    options["json_schema"] = _json_schema(body.get("response_format", {"type": "text"}))
    options["template_variables"] = body.get("chat_template_kwargs")
    if "max_completion_tokens" in body:
        options["max_tokens"] = body["max_completion_tokens"]
    if "seed" in body:
        options["seed"] = body["seed"] % 2**64
    if "reasoning_effort" in body:
        if body["reasoning_effort"] != "none":
            raise _unsupported("reasoning_effort", ", but as 'none'")
        options["enable_thinking"] = False
    if body.get("top_logprobs", 0) > (_MOST_TOP_LOGPROBS if body.get("logprobs") else 0):
        message = f"top_logprobs needs logprobs, and can be at most {_MOST_TOP_LOGPROBS}"
        raise ApiError(400, message, param="top_logprobs")
    if body.get("logprobs"):
        options["logprobs"] = body.get("top_logprobs", 0)
    if len("".join(Options(**options).stops())) > _MOST_STOP_CHARACTERS:
        raise ApiError(400, f"the stops may have {_MOST_STOP_CHARACTERS} characters", param="stop")
    return options


def chat_events(
    name: str, model: LanguageModel, body: Mapping[str, Any], options: Mapping[str, Any]
) -> Iterator[Event | None]:
    """The chunks of a stream, or else the whole completion. None marks a token with neither."""
    try:
        answer = model.chat(body.get("messages", []), **options)
    except ModelError as error:  # As a rule, the template has refused these messages.
        raise ApiError(400, str(error), param="messages") from None
    head = {"id": f"chatcmpl-{secrets.token_hex(12)}", "created": int(time.time()), "model": name}
    is_streamed = body.get("stream", False)
    chunk = head | {"object": "chat.completion.chunk"}
    sent = 0

    def choice(**fields: Any) -> dict[str, Any]:
        nonlocal sent
        content = [_logprobs(model, each) for each in answer.logprobs[sent:]]
        sent = len(answer.logprobs)
        logprobs = {"content": content} if "logprobs" in options else None
        return {"choices": [{"index": 0, "logprobs": logprobs, "finish_reason": None, **fields}]}

    if is_streamed:
        yield chunk | choice(delta={"role": "assistant", "content": ""})
    with suppress(ContextFullError):  # The answer then ends for its length.
        for parts in answer.steps:
            for text, is_thought in parts if is_streamed else ():
                yield chunk | choice(delta={"reasoning_content" if is_thought else "content": text})
            yield None
    if is_streamed:
        yield chunk | choice(delta={}, finish_reason=answer.finish_reason)
        if body.get("stream_options", {}).get("include_usage"):
            yield chunk | {"choices": [], "usage": _usage(answer)}
        return
    message = {"role": "assistant", "content": answer.text}
    if answer.thoughts:
        message["reasoning_content"] = answer.thoughts
    whole = choice(message=message, finish_reason=answer.finish_reason)
    yield head | whole | {"object": "chat.completion", "usage": _usage(answer)}


def _logprobs(model: LanguageModel, choice: TokenChoice) -> dict[str, Any]:
    def entry(token: int, logprob: float) -> dict[str, Any]:
        data = model.token_bytes(token)
        text = data.decode(errors="replace")
        return {"token": text, "logprob": max(logprob, _LEAST_LOGPROB), "bytes": list(data)}

    likeliest = [entry(*each) for each in choice.likeliest.items()]
    return entry(choice.token, choice.logprob) | {"top_logprobs": likeliest}


def _usage(answer: Answer) -> dict[str, Any]:
    made = answer.statistics
    prompt = made.cached_tokens + made.prompt_tokens
    return {
        "prompt_tokens": prompt,
        "completion_tokens": made.answer_tokens,
        "total_tokens": prompt + made.answer_tokens,
        "prompt_tokens_details": {"cached_tokens": made.cached_tokens},
    }


def embedding_events(
    name: str, model: LanguageModel, body: Mapping[str, Any]
) -> Iterator[Event | None]:
    """None for each text, and then the answer."""
    _check_fields(body, _EMBEDDING_FIELDS)
    given = body.get("input", [])
    texts: list[Any] = [given] if isinstance(given, str) else given
    if not 0 < len(texts) <= _MOST_INPUTS or not all(isinstance(each, str) for each in texts):
        raise ApiError(400, f"input must be 1 to {_MOST_INPUTS} texts, not tokens", param="input")
    if (encoding := body.get("encoding_format", "float")) not in ("float", "base64"):
        raise _unsupported("encoding_format", ", but as float or base64")
    data: list[Event] = []
    tokens = 0
    for index, text in enumerate(texts):
        vector = model.embed(text, body.get("dimensions")).astype("<f4")
        tokens += model.statistics.prompt_tokens
        value = vector.tolist() if encoding == "float" else base64.b64encode(vector.data).decode()
        data.append({"object": "embedding", "index": index, "embedding": value})
        yield None
    usage = {"prompt_tokens": tokens, "total_tokens": tokens}
    yield {"object": "list", "model": name, "data": data, "usage": usage}
