"""The command line of `gpu-run`."""

import argparse
import math
from collections.abc import Iterator, Sequence
from pathlib import Path

from ...api.tuning import DEFAULT_SECONDS
from ...frontend.mlir.companions import model_path
from ...lowering.target import PRECISIONS
from ...lowering.vendors import TARGETS
from ...plugins import load_plugins
from ..common import ArgumentParser, add_model_arguments
from ..files.input_files import is_picture
from ..files.output_files import SUFFIXES
from ..files.pictures import Range
from ..files.scaling import Channels

_TAKE_NEGATIVES = ("--input-range", "--output-range", "--mean", "--std")
_CROP_FLAGS = ("--center-crop", "--centre-crop")
_BARE_VALUES = {"--tune": DEFAULT_SECONDS} | dict.fromkeys(_CROP_FLAGS, 1.0)


def _range(text: str) -> Range:
    try:
        black, white = map(float, text.split(","))
    except ValueError:
        black = white = 0
    if black == white or not math.isfinite(black - white):
        raise argparse.ArgumentTypeError(f"expected two different numbers as in -1,1, not {text!r}")
    return black, white


def _channels(text: str) -> Channels:
    try:
        values = tuple(map(float, text.strip("[]() ").split(",")))
    except ValueError:
        values = (math.nan,)
    if not all(map(math.isfinite, values)):
        raise argparse.ArgumentTypeError(f"expected a number, or one a channel, not {text!r}")
    return values


def _deviations(text: str) -> Channels:
    if min(values := _channels(text)) <= 0:
        raise argparse.ArgumentTypeError(f"a deviation is above 0, and {text!r} is not")
    return values


def share(text: str) -> float:
    if not 0 < float(text) <= 1:
        raise argparse.ArgumentTypeError(f"expected above 0 and at most 1, not {text!r}")
    return float(text)


def seconds(text: str) -> float:
    if not 0 <= float(text) < math.inf:
        raise ValueError(text)
    return float(text)


def add_device_arguments(parser: argparse.ArgumentParser) -> None:
    load_plugins()  # They may add targets.
    add = parser.add_argument
    add("--device", help="an index or part of a name; by default the best GPU, else the CPU")
    add(
        "--target",
        metavar="NAME[,OPTION=VALUE...]",
        help=f"whose kernels to use: {', '.join(TARGETS)}; by default the device's vendor's",
    )
    add("--precision", choices=PRECISIONS, help="by default f32")


def add_compiler_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the options whose values go to `compile_model`."""
    add_device_arguments(parser)
    parser.add_argument(
        "--tune",
        nargs="?",
        type=seconds,
        const=DEFAULT_SECONDS,
        default=0.0,
        metavar="SECONDS",
        help="time other kernels, blocks and storage on the device, by default for "
        f"{DEFAULT_SECONDS:.0f} s, and remember the winners",
    )
    parser.add_argument(
        "--tuning",
        type=Path,
        metavar="FILE",
        help="follow this tuning file; --tune makes it, or adds to it",
    )
    add_model_arguments(parser)


def unambiguous(argv: Sequence[str]) -> Iterator[str]:
    """argparse would take `-1,1` for an option, and a model after `--tune` for its seconds."""
    for before, word, after in zip(["", *argv], argv, [*argv[1:], ""], strict=False):
        if word in _TAKE_NEGATIVES:
            yield f"{word}={after}"
        elif word in _BARE_VALUES and Path(after).is_file():
            yield f"{word}={_BARE_VALUES[word]}"
        elif before not in _TAKE_NEGATIVES:
            yield word


def parse_arguments(argv: Sequence[str]) -> argparse.Namespace:
    parser = ArgumentParser(
        "gpu-run", "Run a model on an OpenCL device.", "gpu-run MODEL [options]"
    )
    add = parser.add_argument
    add("model", nargs="?", type=Path, metavar="MODEL", help="a .tflite, a .litertlm or a .mlir")
    add("--list-devices", action="store_true", help="list the OpenCL devices and stop")
    add(
        "-i",
        "--input",
        action="append",
        type=Path,
        default=[],
        metavar="FILE",
        help="a .npy or a picture for each input, or one .npz; or a folder of them; "
        "by default random values",
    )
    add(
        "-o",
        "--output",
        action="append",
        type=Path,
        default=[],
        metavar="FILE",
        help="a .npz for all outputs, a .npy for an only one, or a .png for an image-shaped one; "
        "or a folder, for a folder of inputs",
    )
    add(
        "--output-names",
        choices=("tensor", "signature"),
        help="which names the outputs go by; by default those of the same kind as an input .npz's",
    )
    for flag, summary in {
        "--input-range": "the values that a picture's black and white become",
        "--output-range": "the values that become black and white in a .png",
    }.items():
        add(flag, type=_range, metavar="BLACK,WHITE", help=summary)
    add("--mean", type=_channels, metavar="R,G,B", help="subtract this from a picture's channels")
    add("--std", type=_deviations, metavar="R,G,B", help="then divide them by this")
    add(
        *_CROP_FLAGS,
        dest="crop",
        nargs="?",
        type=share,
        const=1.0,
        metavar="SHARE",
        help="cut a picture to the input's proportions, and keep this share of each side",
    )
    add(
        "--labels",
        type=Path,
        metavar="FILE",
        help="print the top five, by a file of one a line; by default by the model's own labels",
    )
    add(
        "--output-format",
        choices=[suffix.removeprefix(".") for suffix in SUFFIXES],
        help="of the files in an output folder; by default npz",
    )
    add("--dask", metavar="ADDRESS", help="spread a folder over this Dask scheduler's workers")
    add_compiler_arguments(parser)
    add("--no-timing", action="store_true", help="call the model once, and print no time")
    add("--check", action="store_true", help="compare with NumPy, and name the first wrong kernel")
    add("--profile", action="store_true", help="print the time of each kernel")
    add("--trace", type=Path, metavar="FILE", help="write a trace for Perfetto or Chrome")
    add("--report", type=Path, metavar="FILE", help="write the graph, times and kernels as HTML")
    arguments = parser.parse_args(list(unambiguous(argv)))
    arguments.model = arguments.model and Path(model_path(arguments.model))
    if not arguments.model and not arguments.list_devices:
        parser.error("name a .tflite or .mlir file")
    folders = [path for path in arguments.input if path.is_dir()]
    if len(folders) > 1:
        parser.error(
            "only one --input may be a folder; for several inputs, fill it with .npz files"
        )
    arguments.folder = next(iter(folders), None)
    (_check_for_folder if folders else _check_for_files)(parser, arguments)
    return arguments


def _check_for_folder(parser: ArgumentParser, arguments: argparse.Namespace) -> None:
    for flag in ("check", "profile", "trace", "report"):
        if getattr(arguments, flag):
            parser.error(f"--{flag} takes one set of inputs, and {arguments.folder} is a folder")
    if arguments.dask and arguments.tuning:
        parser.error("a tuning file is for one device, so --dask takes none; use --tune")
    if len(arguments.output) != 1:
        parser.error(f"{arguments.folder} is a folder, so name one folder for the results with -o")
    (results,) = arguments.output
    if not results.is_dir() and (results.exists() or results.suffix.lower() in SUFFIXES):
        parser.error(f"the results of a folder go into a folder, and {results} names a file")
    if results.exists() and results.samefile(arguments.folder):
        parser.error("the results need a folder of their own, or they would be taken for inputs")


def _check_for_files(parser: ArgumentParser, arguments: argparse.Namespace) -> None:
    for path in arguments.input:
        path.stat()  # A mistyped folder would else be blamed on the other options.
    for flag, value in {
        "--dask": arguments.dask,
        "--output-format": arguments.output_format,
    }.items():
        if value:
            parser.error(f"{flag} is for a folder, and no --input is one")
    for path in arguments.output:
        if path.suffix.lower() not in SUFFIXES:
            parser.error(f"the output {str(path)!r} must end in one of {', '.join(SUFFIXES)}")
    for_pictures = {
        "--input-range": arguments.input_range,
        "--mean": arguments.mean,
        "--std": arguments.std,
        "--center-crop": arguments.crop,
    }
    for flag, value in for_pictures.items():
        if value and not any(map(is_picture, arguments.input)):
            parser.error(f"{flag} is for pictures, and no --input is one")
