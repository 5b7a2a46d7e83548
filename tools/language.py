"""What the commands for language models share: their options, and loading one."""

import argparse
import sys
import time
from pathlib import Path

from ..api import LanguageModel
from ..api.language.files import starts_as_bundle
from ..runtime.drivers.devices import device_to_compile_for
from .common import UsageError
from .files.hub import local_model
from .gpu_run.options import add_device_arguments

MODEL_HELP = "a .litertlm, .task or .tflite file, or OWNER/NAME on Hugging Face"


def note(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


def add_loading_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--tokenizer",
        type=Path,
        metavar="PATH",
        help="a tokenizer.json, a SentencePiece model, or a folder with one; a .tflite needs it",
    )
    parser.add_argument(
        "--context",
        type=int,
        metavar="N",
        help="how many tokens the model holds, where its file leaves that open",
    )
    add_device_arguments(parser)


def load_language_model(name: str, arguments: argparse.Namespace) -> LanguageModel:
    path = local_model(name)
    if path.is_file() and not (arguments.tokenizer or starts_as_bundle(path)):
        raise UsageError(f"{name} is not a .litertlm or .task bundle, so it needs --tokenizer")
    start = time.perf_counter()
    note(f"device: {device_to_compile_for(arguments.device)}")
    model = LanguageModel(
        path,
        arguments.precision or "f32",
        arguments.target,
        arguments.device,
        arguments.tokenizer,
        progress=note,
        context=arguments.context,
    )
    note(f"ready after {time.perf_counter() - start:.2f} s, with room for {model.capacity} tokens")
    return model
