"""The command line of `gpu-bench`: its own options, and those of TFLite's `benchmark_model`."""

import argparse
import sys
from collections.abc import Iterator, Sequence
from itertools import chain
from pathlib import Path
from typing import Any

from ..common import ArgumentParser, parse_shape
from ..gpu_run.options import add_compiler_arguments, seconds, unambiguous
from .language import add_language_arguments

_IGNORED = (
    "--gpu_backend",
    "--gpu_inference_for_sustained_speed",
    "--gpu_experimental_enable_quant",
    "--delegate_serialize_token",
    "--max_delegated_partitions",
    "--use_xnnpack",
    "--require_full_delegation",
    "--no_cpu",
    "--verbose",
)
"""These steer how the delegate shares a model with the CPU. tflgpu always runs all of it."""

_SWITCHES = {
    ("--use_gpu",): "false picks a CPU device; by default the best device runs",
    ("--gpu_precision_loss_allowed",): "true means --precision f16",
    ("--dry_run",): "compile and load, but don't run",
    ("--enable_op_profiling", "--profile"): "add the time of each kernel",
    ("--report_peak_memory_footprint",): "add the process's peak memory",
}


def boolean(text: str) -> bool:
    return bool(("false", "0", "true", "1").index(text.lower()) // 2)


def _with_values(argv: Sequence[str]) -> Iterator[str]:
    """argparse would take a model after a bare switch for the switch's value."""
    switches = {*_IGNORED, *chain.from_iterable(_SWITCHES)}
    for word, after in zip(argv, [*argv[1:], ""], strict=False):
        yield f"{word}=true" if word in switches and Path(after).suffix else word


def count(text: str) -> int:
    if int(text) < 0:
        raise ValueError(text)
    return int(text)


def _shapes(text: str) -> list[tuple[int, ...]]:
    return [parse_shape(shape) for shape in text.split(":")]


def _add_benchmark_model_flags(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("flags of benchmark_model").add_argument
    duration: dict[str, Any] = {"type": seconds, "metavar": "SECONDS"}
    add("--graph", "--model", type=Path, metavar="FILE", help="the model")
    add("--signature_to_run_for", dest="signature", metavar="NAME", help="as --signature")
    for flags, summary in _SWITCHES.items():
        add(*flags, nargs="?", const=True, type=boolean, metavar="BOOL", help=summary)
    add("--num_runs", type=count, default=50, metavar="N", help="timed calls; by default 50")
    add("--min_secs", **duration, default=0.0, help="go on past --num_runs for this long")
    add("--max_secs", **duration, default=150.0, help="stop early after this; by default 150")
    add("--warmup_runs", type=count, default=1, metavar="N", help="calls after the first one")
    add("--warmup_min_secs", **duration, default=0.0, help="warm up for at least this long")
    add("--run_delay", type=float, default=0.0, metavar="SECONDS", help="a pause between calls")
    add("--num_threads", type=int, default=-1, metavar="N", help="for --compare; by default all")
    add("--input_layer", metavar="A,B", help="names of inputs, in the order of the shapes")
    add("--input_layer_shape", type=_shapes, metavar="1,30:1,10", help="their shapes")
    add("--input_layer_value_range", metavar="A,0,9:B,1,2", help="limits for random inputs")
    add("--input_layer_value_files", metavar="A:FILE,B:FILE", help="inputs, as raw bytes")
    add("--profiling_output_csv_file", type=Path, metavar="FILE", help="write those times as CSV")
    add("--delegate_serialize_dir", metavar="FOLDER", help="keep the cache here")
    add("--result_json", type=Path, metavar="FILE", help="also write the results as JSON")
    for flag in _IGNORED:
        add(flag, nargs="?", const="true", help=argparse.SUPPRESS)


def parse_arguments(argv: Sequence[str]) -> argparse.Namespace:
    parser = ArgumentParser(
        "gpu-bench", "Time a model on an OpenCL device.", "gpu-bench MODEL [options]"
    )
    add = parser.add_argument
    add("file", nargs="?", type=Path, metavar="MODEL", help="a .tflite, a bundle or a .mlir")
    add("--json", action="store_true", help="print JSON in place of text")
    add("--compare", action="store_true", help="time LiteRT on the CPU as well")
    add_compiler_arguments(parser)
    add_language_arguments(parser)
    _add_benchmark_model_flags(parser)
    arguments = parser.parse_args(list(_with_values(list(unambiguous(argv)))))
    if bool(arguments.file) == bool(arguments.graph):
        parser.error("name one model, as MODEL or with --graph")
    if arguments.input_shapes and arguments.input_layer_shape:
        parser.error("--input-shape and --input_layer_shape exclude each other")
    if not arguments.num_runs:
        parser.error("--num_runs must be at least 1")
    arguments.graph = arguments.graph or arguments.file
    if arguments.gpu_precision_loss_allowed is not None:
        arguments.precision = arguments.precision or (
            "f16" if arguments.gpu_precision_loss_allowed else "f32"
        )
    if ignored := [flag for flag in _IGNORED if getattr(arguments, flag[2:]) is not None]:
        print(f"gpu-bench: note: without effect here: {', '.join(ignored)}", file=sys.stderr)
    return arguments
