"""`gpu-serve`: loads the models, and runs the server until it is interrupted."""

import argparse
import os
import socket
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from ...extras import import_extra
from ..common import ArgumentParser, UsageError
from ..language import MODEL_HELP, add_loading_arguments, load_language_model, note

_KEY_VARIABLE = "TFLGPU_API_KEY"
_SECONDS_TO_FINISH = 2
"""For the answers that are under way at Ctrl-C."""


def _parse_arguments(argv: Sequence[str]) -> argparse.Namespace:
    parser = ArgumentParser(
        "gpu-serve", "Answer OpenAI's API with language models.", "gpu-serve MODEL... [options]"
    )
    add = parser.add_argument
    add("models", nargs="+", metavar="MODEL", help=MODEL_HELP)
    add("--host", default="127.0.0.1", help="by default 127.0.0.1; any other needs --api-key")
    add("--port", type=int, default=8080, help="by default 8080; 0 takes a free one")
    add(
        "--api-key",
        default=os.environ.get(_KEY_VARIABLE),
        metavar="KEY",
        help=f"what clients must send; by default ${_KEY_VARIABLE}",
    )
    add("--queue", type=int, default=32, metavar="N", help="requests that may wait; by default 32")
    add_loading_arguments(parser)
    arguments = parser.parse_args(argv)
    if not 0 <= arguments.port < 2**16:
        parser.error("--port must be from 0 to 65535")
    if arguments.queue < 0:
        parser.error("--queue must be at least 0")
    if arguments.api_key is not None and not arguments.api_key.strip():
        parser.error("the API key is empty")
    return arguments


def _name_of(model: str) -> str:
    return Path(model).stem if Path(model).exists() else model


def run(argv: Sequence[str]) -> int:
    arguments = _parse_arguments(argv)
    uvicorn = import_extra("uvicorn", "serve")
    import_extra("starlette", "serve")
    from .app import make_app
    from .guard import is_loopback

    host = arguments.host
    if not is_loopback(host) and arguments.api_key is None:
        raise UsageError(f"other machines can reach {host!r}, so it needs --api-key")
    if len(set(map(_name_of, arguments.models))) < len(arguments.models):
        raise UsageError("two models have the same name")
    is_ipv6 = ":" in host
    # A port that is taken should fail before the compiling, not after.
    family = socket.AF_INET6 if is_ipv6 else socket.AF_INET
    with socket.create_server((host, arguments.port), family=family) as listener:
        models = {_name_of(name): load_language_model(name, arguments) for name in arguments.models}
        app = make_app(models, arguments.api_key, arguments.queue)
        address = f"[{host}]" if is_ipv6 else host
        note(f"serving {', '.join(models)} at http://{address}:{listener.getsockname()[1]}/v1")
        settings = {"log_level": "warning", "timeout_graceful_shutdown": _SECONDS_TO_FINISH}
        with suppress(KeyboardInterrupt):  # That is how a server ends.
            uvicorn.Server(uvicorn.Config(app, **settings)).run([listener])
    return 0
