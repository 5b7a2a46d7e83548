"""`gpu-generate`: answers go to standard output, and everything else to standard error."""

import argparse
import sys
import time
from collections.abc import Iterator, Sequence

from ...api import ContextFullError, InputError, LanguageModel
from ...frontend.loading import read_file
from ...frontend.tflite.bundle import is_bundle
from ...runtime.drivers.devices import device_to_compile_for
from ..common import UsageError, error_line
from ..gpu_run.driver import print_devices
from .options import parse_arguments
from .standard_input import is_typed, read_lines

_RESET = "/reset"
_HELP = f"""Type a message, or:
  {_RESET}  start a new chat
  /help   show this
  Ctrl-C  stop an answer
  Ctrl-D  leave"""


def run(argv: Sequence[str]) -> int:
    arguments = parse_arguments(argv)
    if arguments.list_devices:
        print_devices()
        return 0
    if not is_bundle(read_file(arguments.model)) and not arguments.tokenizer:
        raise UsageError(f"{arguments.model} is not a .litertlm bundle, so it needs --tokenizer")
    if arguments.prompt is None:
        messages = _typed_messages() if is_typed() else read_lines()
        return _chat(_load(arguments), messages, arguments)
    prompt = "".join(read_lines()) if arguments.prompt == "-" else arguments.prompt
    _answer(_load(arguments), prompt, arguments)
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
    answer = model.generate(prompt, system=arguments.system, **arguments.options)
    try:
        for text, is_thought in answer.parts():
            print(text, end="", file=sys.stderr if is_thought else sys.stdout, flush=True)
    finally:
        print(flush=True)
        made = model.statistics
        prompt_speed = _speed(made.prompt_tokens, made.prompt_rate)
        _note(f"prompt: {prompt_speed}; answer: {_speed(made.answer_tokens, made.answer_rate)}")


def _speed(count: int, rate: float) -> str:
    tokens = "1 token" if count == 1 else f"{count} tokens"
    return f"{tokens}, {rate:.1f} tokens/s" if rate else tokens


def _chat(model: LanguageModel, messages: Iterator[str], arguments: argparse.Namespace) -> int:
    """A message that fails leaves the chat open, and makes the exit status 1."""
    status = 0
    for message in map(str.strip, messages):
        try:
            if message == _RESET:
                model.reset()
            elif message == "/help":
                _note(_HELP)
            elif message:
                _answer(model, message, arguments)
        except InputError as error:
            hint = f" (type {_RESET})" if isinstance(error, ContextFullError) else ""
            _note(error_line("gpu-generate", f"{error}{hint}"))
            status = 1
        except KeyboardInterrupt:
            if not is_typed():
                raise
    return status


def _typed_messages() -> Iterator[str]:
    _note(_HELP)
    print("> ", end="", file=sys.stderr, flush=True)
    for line in read_lines():
        yield line
        print("> ", end="", file=sys.stderr, flush=True)
    _note("")
