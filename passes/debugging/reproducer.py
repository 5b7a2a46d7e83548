"""Cuts a failure out of a pipeline: the module as the failing pass got it, and a command."""

import shlex
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass

from ...atomic import atomic_output
from ...dialects.tensors import Array
from ...errors import TflgpuError
from ...frontend.mlir.printing import Style, write_mlir
from ..pipeline import run_pass
from .watching import Step, Watcher


@dataclass(frozen=True)
class Run:
    """All that it takes to run passes again. That spares a copy of the module before each."""

    module: ModuleOp
    passes: Sequence[ModulePass]
    context: Context
    disable: Collection[str]
    rewrite_limit: int | None

    def before(self, step: Step) -> "Run":
        """The run of that pass alone."""
        module = self.module.clone()
        with suppress(_ReachedError):
            self.on(module, _Replay(module, self, step))
        left = None if self.rewrite_limit is None else self.rewrite_limit - step.rewrites_before
        return Run(module, [step.of], self.context, self.disable, left)

    def on(self, module: ModuleOp, watcher: Watcher) -> None:
        with watcher.active():
            for each in self.passes:
                run_pass(each, self.context, module)

    def limited_to(self, rewrites: int) -> ModuleOp:
        """The result of the first rewrites alone."""
        module = self.module.clone()
        self.on(module, Watcher(module, self.disable, rewrites))
        return module

    def save(self, path: Path, checked_inputs: Sequence[Array] | None) -> str:
        """Gives the command that runs it, which is also the file's first line."""
        words = ["gpu-opt", f"--passes={','.join(map(str, self.passes))}"]
        words += [f"--disable={name}" for name in self.disable]
        if self.rewrite_limit is not None:
            words.append(f"--rewrite-limit={self.rewrite_limit}")
        if self.context.allow_unregistered:
            words.append("--allow-unregistered-dialect")
        if checked_inputs is not None:
            words += ["--check-passes", f"--input={path.with_suffix('.npz')}"]
            with atomic_output(path.with_suffix(".npz")) as draft:
                np.savez(draft, *checked_inputs)
        command = shlex.join([*words, "--elide-constants", _as_argument(path)])
        with atomic_output(path) as draft, draft.open("w", encoding="utf-8") as file:
            file.writelines(f"// {line}\n" for line in command.splitlines())
            write_mlir(self.module, file, Style(debuginfo=True))
        return command


def _as_argument(path: Path) -> str:
    return f"./{path}" if str(path).startswith("-") else str(path)


class _ReachedError(TflgpuError):
    """Ends a replay."""


class _Replay(Watcher):
    def __init__(self, module: ModuleOp, run: Run, last: Step) -> None:
        super().__init__(module, run.disable, run.rewrite_limit)
        self._last = last

    def apply(self, each: ModulePass, ctx: Context, module: ModuleOp) -> None:
        if self.steps == self._last.number:
            raise _ReachedError
        super().apply(each, ctx, module)
