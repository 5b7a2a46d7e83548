"""`gpu-reduce`: shrinks a model while a command still fails on it."""

import argparse
import math
import tempfile
import warnings
from collections.abc import Sequence
from pathlib import Path

from xdsl.dialects.builtin import ModuleOp

from ...api import load_module, save_model
from ...atomic import check_writable
from ...dialects.base import name_of
from ...errors import CompileError
from ...frontend.importing.signatures import keep_signature
from ...passes.debugging import reduce_module
from ...passes.debugging.reducing import check_reducible
from ..common import ArgumentParser, UsageError, add_model_arguments, check_outputs
from ..reports.wording import counted, ops_text, printable
from .command import PLACEHOLDER, Outcome, run_command

_SUFFIXES = (".mlir", ".tflite")
_NOT_RUNNABLE = (126, 127)
"""What a shell exits with for a command that it can't find or start."""
_LEAST_PATIENCE = 60
_PATIENCE_FACTOR = 10
_IDENTITY = (
    b"func.func @main(%x: tensor<1xf32>) -> tensor<1xf32> { func.return %x : tensor<1xf32> }"
)


def seconds(text: str) -> float:
    if not 0 < float(text) < math.inf:
        raise ValueError(text)
    return float(text)


def _parse_arguments(argv: Sequence[str]) -> argparse.Namespace:
    parser = ArgumentParser(
        "gpu-reduce",
        "Shrink a model while a command still fails on it in the same way.",
        "gpu-reduce MODEL --test COMMAND [options]",
    )
    add = parser.add_argument
    add("model", type=Path, metavar="MODEL", help="a .tflite, or MLIR text of a graph")
    add("--test", required=True, metavar="COMMAND", help="for a shell, with {} for the file")
    add(
        "-o",
        "--output",
        type=Path,
        metavar="FILE",
        help="a .mlir or a .tflite, which COMMAND then gets too; by default MODEL.reduced.mlir",
    )
    add("--expect", default="", metavar="TEXT", help="count only a failure that prints this")
    add(
        "--timeout",
        type=seconds,
        metavar="SECONDS",
        help="end COMMAND after this long; if the whole model runs into it, reduce that hang",
    )
    add_model_arguments(parser)
    arguments = parser.parse_args(argv)
    arguments.output = arguments.output or Path(f"{arguments.model.stem}.reduced.mlir")
    if PLACEHOLDER not in arguments.test:
        parser.error("--test needs {} where the file goes, as in 'gpu-run {} --check'")
    if arguments.output.suffix.lower() not in _SUFFIXES:
        parser.error(f"the output must end in {' or '.join(_SUFFIXES)}")
    return arguments


def _op_names(module: ModuleOp) -> list[str]:
    ops = (
        op for op in module.walk() if op.name not in ("builtin.module", "func.func", "func.return")
    )
    return [name_of(op).removeprefix("tflgpu.") for op in ops]


class _Test:
    """Tells whether a part fails as the whole model did, and keeps the last that does."""

    def __init__(self, module: ModuleOp, arguments: argparse.Namespace, folder: Path) -> None:
        self._arguments = arguments
        self._candidate = folder / f"candidate{arguments.output.suffix}"
        self._timeout = arguments.timeout
        self.runs = 0
        self._first = self._run(module)
        self._check_first()
        self._timeout = self._timeout or max(
            _LEAST_PATIENCE, _PATIENCE_FACTOR * self._first.seconds
        )
        if self._is_same_failure(self._run(load_module(_IDENTITY))):
            warnings.warn(
                "the command fails on a model with no ops too, so the result may mean nothing; "
                "name the failure with --expect",
                stacklevel=1,
            )

    def _run(self, module: ModuleOp) -> Outcome:
        save_model(module, self._candidate)
        self.runs += 1
        return run_command(self._arguments.test, self._candidate, self._timeout)

    def _check_first(self) -> None:
        first = self._first
        if first.status == 0:
            raise UsageError(
                f"the command must fail on the whole model, but it succeeds{first.tail}"
            )
        if first.status in _NOT_RUNNABLE:
            raise UsageError(f"the shell can't run the command{first.tail}")
        if self._arguments.expect not in first.printed:
            raise UsageError(f"the command does not print {self._arguments.expect!r}{first.tail}")
        how = "runs out of time" if first.status is None else f"fails with status {first.status}"
        print(f"the command {how}{first.tail}", flush=True)

    def _is_same_failure(self, outcome: Outcome) -> bool:
        return outcome.status == self._first.status and self._arguments.expect in outcome.printed

    def __call__(self, part: ModuleOp) -> bool:
        try:
            outcome = self._run(part)
        except CompileError:
            return False  # Not every part is valid, or can be written as a .tflite.
        if not self._is_same_failure(outcome):
            return False
        # At once, so that an interrupted run leaves its best.
        save_model(part, self._arguments.output)
        print(f"run {self.runs}: it fails with {counted(len(_op_names(part)), 'op')}", flush=True)
        return True


def run(argv: Sequence[str]) -> int:
    arguments = _parse_arguments(argv)
    check_outputs([arguments.output], [arguments.model])
    check_writable(arguments.output)
    module = load_module(arguments.model, arguments.input_shapes, arguments.signature)
    keep_signature(module, None)
    check_reducible(module)
    with tempfile.TemporaryDirectory(prefix="gpu-reduce-") as folder:
        test = _Test(module, arguments, Path(folder))
        reduced = reduce_module(module, test)
    save_model(reduced, arguments.output)
    names = _op_names(reduced)
    print(
        f"wrote {arguments.output}: {len(names):,} of {counted(len(_op_names(module)), 'op')} "
        f"({printable(ops_text(names))}), after {counted(test.runs, 'run')}"
    )
    return 0
