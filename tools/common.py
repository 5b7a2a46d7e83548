"""What the command lines share: how they fail, write files and name a model's inputs."""

import argparse
import atexit
import gc
import io
import os
import re
import sys
import warnings
from collections.abc import Callable, Hashable, Iterable
from pathlib import Path
from typing import NoReturn

from ..api.garbage import OBJECTS_BETWEEN_COLLECTIONS
from ..errors import TflgpuError

_INTERRUPTED = 130
_PIPE_CLOSED = 141


class UsageError(TflgpuError):
    """The command line is wrong."""


class ArgumentParser(argparse.ArgumentParser):
    """Takes no abbreviations, which a later option would break, and fails like any other error."""

    def __init__(self, prog: str, description: str, usage: str | None = None) -> None:
        super().__init__(prog, usage, description, allow_abbrev=False)

    def error(self, message: str) -> NoReturn:
        raise UsageError(f"{message} (see {self.prog} --help)")


def run_tool(name: str, tool: Callable[[], int | None]) -> int:
    """Run `tool` and give the exit status. A failure or a warning is one line on standard error."""

    def show_note(message: Warning | str, *_place: object, **_more: object) -> None:
        print(f"{name}: note: {message}", file=sys.stderr)

    gc.set_threshold(OBJECTS_BETWEEN_COLLECTIONS)
    atexit.register(gc.freeze)  # Spares the last collection.
    stdout = sys.stdout
    if isinstance(stdout, io.TextIOWrapper):
        stdout.reconfigure(errors="backslashreplace")  # Names may be beyond the locale.
    try:
        with warnings.catch_warnings():
            warnings.showwarning = show_note
            status = tool()
        sys.stdout.flush()
        return status or 0
    except BrokenPipeError:
        # Python flushes once more on exit, which must not fail again.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return _PIPE_CLOSED
    except KeyboardInterrupt:
        print(f"{name}: interrupted; run the command again to finish", file=sys.stderr)
        return _INTERRUPTED
    except TflgpuError as error:
        message = str(error)
    except OSError as error:
        message = f"{error.filename}: {error.strerror}" if error.filename else str(error)
    except MemoryError:
        message = "out of memory; free some, or try a smaller model or input shape"
    print(error_line(name, message), file=sys.stderr)
    return 1


def error_line(tool: str, message: str) -> str:
    """`file:line:col: error: ...` as it is, and anything else as `tool: error: ...`."""
    if re.match(r".*:\d+:\d+: error: ", message):
        return message
    return f"{tool}: error: {message.removeprefix('error: ')}"


def file_identity(path: Path) -> Hashable | None:
    """Equal for all names of a file, links too. None for a pipe or a device, which lose nothing."""
    if not path.exists():
        return os.path.normcase(os.path.realpath(path))
    return (path.stat().st_dev, path.stat().st_ino) if path.is_file() else None


def check_outputs(outputs: Iterable[Path | None], inputs: Iterable[Path | None]) -> None:
    """Raise `UsageError` if an output would replace an input, or another output."""
    taken = {file_identity(path): f"the input {path}" for path in filter(None, inputs)}
    for path in filter(None, outputs):
        if (identity := file_identity(path)) and identity in taken:
            raise UsageError(f"writing {path} would replace {taken[identity]}; choose another name")
        taken[identity] = f"the output {path}"


def reproducer_path(model: Path, others: Iterable[Path]) -> Path:
    """In the current folder. Neither it nor the .npz beside it is the model or one of `others`."""
    path = Path(f"{model.stem}.repro.mlir")
    taken = set(map(file_identity, [model, *others]))
    while taken & {file_identity(path), file_identity(path.with_suffix(".npz"))}:
        path = path.with_suffix(".repro.mlir")
    return path


def parse_shape(text: str) -> tuple[int, ...]:
    """`1,224,224,3` or `1x224x224x3`. Nothing at all is a scalar's shape."""
    sizes = re.split(r"[,x]", inner) if (inner := text.strip("[]() ")) else []
    if not all(re.fullmatch(r"\s*[1-9][0-9]{0,17}\s*", size) for size in sizes):
        raise argparse.ArgumentTypeError(f"expected positive sizes as in 1,224,224,3, not {text!r}")
    return tuple(map(int, sizes))


def add_model_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the options whose values go to `load_module`: `input_shapes` and `signature`."""
    parser.add_argument(
        "--input-shape",
        dest="input_shapes",
        action="append",
        type=parse_shape,
        metavar="SHAPE",
        help="a .tflite input's shape, as in 1,224,224,3; give one per input, in order",
    )
    parser.add_argument(
        "--signature", metavar="NAME", help="the signature to use, of a .tflite that has several"
    )
