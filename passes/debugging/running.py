"""Runs passes under watch. `gpu-opt`'s options for debugging are this function's arguments."""

import os
import tempfile
import warnings
from bisect import bisect_left
from collections.abc import Callable, Collection, Sequence
from pathlib import Path

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass

from ...dialects.opencl import find_program
from ...dialects.tensors import Array
from ...dialects.verification import verify_module
from ...errors import CompileError, PassError
from ...frontend.mlir.text import make_context
from ..remarks import collect_remarks
from .report import PassReport
from .reproducer import Run
from .results import Baseline
from .watching import Watcher

Observer = Callable[[ModulePass, ModuleOp], object]


class _ResultChangedError(PassError):
    """The IR is valid, but computes something else."""


def run_passes(
    module: ModuleOp,
    passes: Sequence[ModulePass],
    *,
    disable: Collection[str] = (),
    rewrite_limit: int | None = None,
    check: bool = False,
    inputs: Sequence[Array] | None = None,
    after_pass: Observer | None = None,
    after_change: Observer | None = None,
    reproducer: str | os.PathLike[str] | None = None,
    context: Context | None = None,
) -> PassReport:
    """Change the module by the passes, and verify it after each, inside pipelines too.

    `disable` names passes to skip, and `rewrite_limit` allows only so many rewrites. `check` runs
    the reference after each pass, on `inputs` or on seeded ones. `after_pass` and `after_change`
    are called with a pass and the module.

    A pass that fails, never settles, leaves invalid IR or changes a result raises `PassError`. The
    module as that pass got it is written to `reproducer`, by default in a temporary folder.
    """
    if rewrite_limit is not None and rewrite_limit < 0:
        raise CompileError(f"the limit on rewrites can't be negative, as {rewrite_limit} is")
    disable = [disable] if isinstance(disable, str) else list(disable)
    verify_module(module)
    run = Run(module.clone(), passes, context or make_context(), disable, rewrite_limit)
    baseline = Baseline(module, inputs) if check or inputs is not None else None

    def after(each: ModulePass, is_changed: bool) -> None:
        if after_pass:
            after_pass(each, module)
        if after_change and is_changed:
            after_change(each, module)
        if baseline and is_changed and not find_program(module):
            watcher.report.checked += 1
            if change := baseline.change_in(module):
                raise _ResultChangedError(each.name, f"changed {change}")

    watcher = Watcher(module, disable, rewrite_limit, after)
    try:
        run.on(module, watcher)
    except PassError as error:
        with collect_remarks(False):
            _explain(error, run, watcher, baseline, reproducer)
        raise
    for name in sorted(set(disable) - watcher.skipped):
        warnings.warn(f"no pass called {name!r} came up, so none was disabled", stacklevel=2)
    return watcher.report


def _explain(
    error: PassError,
    run: Run,
    watcher: Watcher,
    baseline: Baseline | None,
    path: str | os.PathLike[str] | None,
) -> None:
    """Add the reproducer to the error, and the rewrite that changed a result."""
    alone = run.before(step := watcher.running[-1])
    inputs = None
    if baseline and isinstance(error, _ResultChangedError):
        inputs = baseline.inputs
        own = watcher.rewrites - step.rewrites_before
        if (count := _first_wrong_rewrite(alone, own, baseline)) is not None:
            error.rewrite = step.rewrites_before + count
            error.details.append(watcher.report.rewrites[error.rewrite - 1])
    path = Path(path or Path(tempfile.mkdtemp(prefix="tflgpu-"), "repro.mlir"))
    try:
        command = alone.save(path, inputs)
    except OSError as problem:
        error.details.append(f"can't write the reproducer {path}: {problem.strerror}")
    else:
        error.reproducer = path
        error.details.append(f"wrote {path}, which this runs:\n  {command}")


def _first_wrong_rewrite(run: Run, rewrites: int, baseline: Baseline) -> int | None:
    """By bisection, counting from 1. None if the pass does its harm outside of its rewrites."""

    def is_wrong(limit: int) -> bool:
        return baseline.change_in(run.limited_to(limit)) is not None

    return bisect_left(range(rewrites), True, key=is_wrong) or None
