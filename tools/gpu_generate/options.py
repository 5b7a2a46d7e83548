"""The command line of `gpu-generate`."""

import argparse
import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ...api.language.sampling import Options, check_count
from ..common import ArgumentParser
from ..language import MODEL_HELP, add_loading_arguments


def parse_arguments(argv: Sequence[str]) -> argparse.Namespace:
    parser = ArgumentParser(
        "gpu-generate",
        "Run a language model on an OpenCL device. With no --prompt, chat with it.",
        "gpu-generate MODEL [options]",
    )
    add = parser.add_argument
    add("model", nargs="?", metavar="MODEL", help=MODEL_HELP)
    add("--prompt", metavar="TEXT", help="answer this and stop; - reads it from standard input")
    add("--system", metavar="TEXT", help="the chat's system message")
    add("--max-tokens", type=int, metavar="N", help="end each answer after this many tokens")
    add("--stop", action="append", default=[], metavar="TEXT", help="end each answer before this")
    add("--temperature", type=float, default=0.0, metavar="T", help="by default 0, the likeliest")
    add("--top-k", type=int, metavar="K", help="draw from the K likeliest tokens")
    add("--top-p", type=float, default=1.0, metavar="P", help="draw from the likeliest share P")
    add("--seed", type=int, metavar="N", help="make the draws repeatable")
    add(
        "--repetition-penalty",
        type=float,
        default=1.0,
        metavar="R",
        help="above 1, makes the tokens of the context less likely",
    )
    add("--json-schema", type=Path, metavar="FILE", help="hold each answer to this JSON schema")
    add(
        "--thinking",
        action=argparse.BooleanOptionalAction,
        help="set the template's enable_thinking; thoughts go to standard error",
    )
    add(
        "--template-variable",
        action="append",
        default=[],
        type=_variable,
        metavar="NAME=VALUE",
        help="for the chat template; the value is JSON, or else text",
    )
    add_loading_arguments(parser)
    add("--list-devices", action="store_true", help="list the OpenCL devices and stop")
    arguments = parser.parse_args(argv)
    if not arguments.model and not arguments.list_devices:
        parser.error("name a .litertlm or .tflite file")
    # A mistyped value should fail before the compiling, not after.
    check_count("--max-tokens", arguments.max_tokens, 1)
    names = ("max_tokens", "temperature", "top_k", "top_p", "seed", "repetition_penalty", "stop")
    options = {name: getattr(arguments, name) for name in names}
    options["enable_thinking"] = arguments.thinking
    options["template_variables"] = dict(arguments.template_variable)
    if arguments.json_schema:
        try:
            options["json_schema"] = json.loads(arguments.json_schema.read_bytes())
        except ValueError as error:
            parser.error(f"{arguments.json_schema} is not JSON: {error}")
    Options(**options).stops()
    arguments.options = options
    return arguments


def _variable(text: str) -> tuple[str, Any]:
    name, equals, value = text.partition("=")
    if not (equals and name.isidentifier()):
        raise argparse.ArgumentTypeError(f"expected NAME=VALUE, not {text!r}")
    try:
        return name, json.loads({"True": "true", "False": "false"}.get(value, value))
    except ValueError:
        return name, value
