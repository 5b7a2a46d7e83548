"""The session that skips, limits, times and verifies passes."""

import time
from collections.abc import Callable, Collection
from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation
from xdsl.passes import ModulePass

from ..pipeline import Pipeline, snapshot, verify_after
from ..remarks import remark, remarks_wanted
from ..session import Session, op_text
from .pins import pinned_ops, rewritten_without_pins
from .report import PassRecord, PassReport


@dataclass(frozen=True)
class Step:
    """One run of a pass."""

    number: int
    """Among all the runs, those of pipelines too."""
    of: ModulePass
    rewrites_before: int


AfterPass = Callable[[ModulePass, bool], None]
"""Gets a pass that is no pipeline, and whether it changed the module."""


class Watcher(Session):
    def __init__(
        self,
        module: ModuleOp,
        disable: Collection[str],
        rewrite_limit: int | None,
        after_pass: AfterPass = lambda _pass, _is_changed: None,
    ) -> None:
        super().__init__()
        self.report = PassReport()
        self.skipped: set[str] = set()
        self.running: list[Step] = []
        """The outermost first. After a failure, the last is the pass that failed."""
        self.steps = 0
        self._disable = disable
        self._rewrite_limit = rewrite_limit
        self._after_pass = after_pass
        self._records: list[PassRecord] = []
        self._pinned = set(pinned_ops(module)) if remarks_wanted() else set[Operation]()
        self._seconds_in_passes = 0.0

    def is_enabled(self, each: ModulePass) -> bool:
        if each.name in self._disable:
            self.skipped.add(each.name)
        return each.name not in self._disable

    def may_rewrite(self) -> bool:
        return self._rewrite_limit is None or self.rewrites < self._rewrite_limit

    def count_rewrite(self, pattern: str, op: Operation) -> None:
        super().count_rewrite(pattern, op)
        self._records[-1].rewrites[pattern] += 1
        self.report.rewrites.append(
            f"rewrite {self.rewrites} is {pattern} of {self._records[-1].name}, on {op_text(op)}"
        )

    def apply(self, each: ModulePass, ctx: Context, module: ModuleOp) -> None:
        self.running.append(Step(self.steps, each, self.rewrites))
        self.steps += 1
        ops = _count_ops(module)
        record = self._record_of(each, ops)
        self._records.append(record)
        seconds = self._seconds_in_passes
        if isinstance(each, Pipeline):
            super().apply(each, ctx, module)
        else:
            self._apply_one(each, ctx, module)
        record.runs += 1
        record.seconds += self._seconds_in_passes - seconds
        record.ops_added += _count_ops(module) - ops
        self._records.pop()
        self.running.pop()

    def _record_of(self, each: ModulePass, ops: int) -> PassRecord:
        record = PassRecord(each.name, ops)
        if self._records:
            # A pipeline that repeats runs the same object again.
            return self._records[-1].inner.setdefault(id(each), record)
        self.report.passes.append(record)
        return record

    def _apply_one(self, each: ModulePass, ctx: Context, module: ModuleOp) -> None:
        pinned = self._pinned and rewritten_without_pins(each, ctx, module, self._pinned)
        blocks = {op: op.parent for op in pinned}
        before = snapshot(module)
        start = time.perf_counter()
        super().apply(each, ctx, module)
        self._seconds_in_passes += time.perf_counter() - start
        for op, block in blocks.items():
            if op.parent is block:
                remark(op, f"has its kernel pinned, which keeps {each.name} from rewriting it")
        if is_changed := snapshot(module) != before:
            verify_after(each, module)
        self._after_pass(each, is_changed)


def _count_ops(module: ModuleOp) -> int:
    return sum(op.dialect_name() not in ("builtin", "func") for op in module.walk())
