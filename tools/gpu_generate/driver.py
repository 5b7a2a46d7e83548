"""`gpu-generate`: answers go to standard output, and everything else to standard error."""

import argparse
import sys
from collections.abc import Iterator, Sequence

from ...api import ContextFullError, InputError, LanguageModel
from ..common import error_line
from ..gpu_run.driver import print_devices
from ..language import load_language_model, note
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
    if arguments.prompt is None:
        messages = _typed_messages() if is_typed() else read_lines()
        return _chat(load_language_model(arguments.model, arguments), messages, arguments)
    prompt = "".join(read_lines()) if arguments.prompt == "-" else arguments.prompt
    _answer(load_language_model(arguments.model, arguments), prompt, arguments)
    return 0


def _answer(model: LanguageModel, prompt: str, arguments: argparse.Namespace) -> None:
    answer = model.generate(prompt, system=arguments.system, **arguments.options)
    try:
        for text, is_thought in answer.parts():
            print(text, end="", file=sys.stderr if is_thought else sys.stdout, flush=True)
    finally:
        print(flush=True)
        made = model.statistics
        prompt_speed = _speed(made.prompt_tokens, made.prompt_rate)
        note(f"prompt: {prompt_speed}; answer: {_speed(made.answer_tokens, made.answer_rate)}")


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
                note(_HELP)
            elif message:
                _answer(model, message, arguments)
        except InputError as error:
            hint = f" (type {_RESET})" if isinstance(error, ContextFullError) else ""
            note(error_line("gpu-generate", f"{error}{hint}"))
            status = 1
        except KeyboardInterrupt:
            if not is_typed():
                raise
    return status


def _typed_messages() -> Iterator[str]:
    note(_HELP)
    print("> ", end="", file=sys.stderr, flush=True)
    for line in read_lines():
        yield line
        print("> ", end="", file=sys.stderr, flush=True)
    note("")
