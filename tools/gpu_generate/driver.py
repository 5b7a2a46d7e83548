"""`gpu-generate`: answers go to standard output, and everything else to standard error."""

import argparse
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress

from ...api import ContextFullError, InputError, LanguageModel
from ...frontend.loading import read_file
from ...frontend.tflite.bundle import is_bundle
from ...runtime.drivers.devices import device_to_compile_for
from ..common import UsageError, error_line
from ..gpu_run.driver import print_devices
from .options import parse_arguments

_RESET = "/reset"


def run(argv: Sequence[str]) -> int:
    arguments = parse_arguments(argv)
    if arguments.list_devices:
        print_devices()
        return 0
    if not is_bundle(read_file(arguments.model)) and not arguments.tokenizer:
        raise UsageError(f"{arguments.model} is not a .litertlm bundle, so it needs --tokenizer")
    model = _load(arguments)
    if arguments.prompt is None:
        return _chat(model, arguments)
    _answer(model, sys.stdin.read() if arguments.prompt == "-" else arguments.prompt, arguments)
    return 0


def _note(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


def _load(arguments: argparse.Namespace) -> LanguageModel:
    start = time.perf_counter()
    _note(f"device: {device_to_compile_for(arguments.device)}")
    model = LanguageModel(
        arguments.model,
        arguments.precision or "f32",
        arguments.target,
        arguments.device,
        arguments.tokenizer,
        progress=_note,
    )
    _note(f"ready after {time.perf_counter() - start:.2f} s, with room for {model.capacity} tokens")
    return model


def _answer(model: LanguageModel, prompt: str, arguments: argparse.Namespace) -> None:
    names = ("max_tokens", "temperature", "top_k", "top_p", "seed", "system", "stop")
    pieces = model.generate(prompt, **{name: getattr(arguments, name) for name in names})
    try:
        for piece in pieces:
            print(piece, end="", flush=True)
    finally:
        print(flush=True)
        made = model.statistics
        prompt_speed = _speed(made.prompt_tokens, made.prompt_rate)
        _note(f"prompt: {prompt_speed}; answer: {_speed(made.answer_tokens, made.answer_rate)}")


def _speed(count: int, rate: float) -> str:
    return f"{count} token{'s' * (count != 1)}" + (f", {rate:.1f} tokens/s" if rate else "")


def _chat(model: LanguageModel, arguments: argparse.Namespace) -> int:
    """A message that fails leaves the chat open, and makes the exit status 1."""
    status = 0
    for message in _messages():
        try:
            if message == _RESET:
                model.reset()
            elif message:
                _answer(model, message, arguments)
        except InputError as error:
            hint = f" (type {_RESET})" * isinstance(error, ContextFullError)
            _note(error_line("gpu-generate", f"{error}{hint}"))
            status = 1
        except KeyboardInterrupt:
            if not sys.stdin.isatty():
                raise
    return status


def _messages() -> Iterator[str]:
    if not sys.stdin.isatty():
        yield from map(str.strip, sys.stdin)
        return
    _note(f"Type a message. {_RESET} starts a new chat, Ctrl-C stops an answer, Ctrl-D leaves.")
    with suppress(EOFError):
        while True:
            print("> ", end="", file=sys.stderr, flush=True)
            yield input().strip()
    _note("")
