"""Passes that are lists of passes, into which a plugin can put its own."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import count

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass

from ..dialects.verification import verify_module
from ..errors import CompileError, PassError
from ..plugins import load_plugins, watch_tables
from .remarks import collect_remarks, pass_on, remarks_wanted
from .session import PatternError, current_session

_MOST_IDLE_ROUNDS = 20
"""Rounds that change a module and leave it no smaller than it has been. Models take one or two."""


@dataclass(frozen=True)
class Insertion:
    new: ModulePass
    neighbour: str
    is_before: bool


INSERTIONS: dict[str, tuple[Insertion, ...]] = {}
"""By the pipeline's name."""
watch_tables(INSERTIONS)


@dataclass(frozen=True)
class Pipeline(ModulePass, ABC):
    """Runs its passes in order, each through the session, which may time, print or skip it."""

    @abstractmethod
    def own_passes(self) -> Sequence[ModulePass]: ...

    def usual_place(self) -> str:
        """The pass after which an inserted one goes, unless it asks for another place."""
        return self.own_passes()[-1].name

    def is_needed(self, each: ModulePass, module: ModuleOp) -> bool:
        """Asked just before the pass would run."""
        return True

    @classmethod
    def insert(
        cls, new: ModulePass, *, before: str | None = None, after: str | None = None
    ) -> None:
        """From now on, run `new` in this pipeline, next to the pass of that name."""
        if before and after:
            raise CompileError(f"put {new.name} before one pass or after one, not both")
        neighbour = before or after or cls().usual_place()
        names = [each.name for each in cls()._with_insertions()]
        if neighbour not in names:
            raise CompileError(f"{cls.name} has no pass {neighbour!r}; it has {', '.join(names)}")
        insertion = Insertion(new, neighbour, is_before=bool(before))
        INSERTIONS[cls.name] = (*INSERTIONS.get(cls.name, ()), insertion)

    def passes(self) -> tuple[ModulePass, ...]:
        """Its own, and those that plugins have put in."""
        load_plugins()
        return self._with_insertions()

    def _with_insertions(self) -> tuple[ModulePass, ...]:
        passes = list(self.own_passes())
        for insertion in INSERTIONS.get(self.name, ()):
            place = [each.name for each in passes].index(insertion.neighbour)
            if not insertion.is_before:
                # Those that follow the same pass run in the order of their insertion.
                place += 1
                while place < len(passes) and _is_inserted(passes[place]):
                    place += 1
            passes.insert(place, insertion.new)
        return tuple(passes)

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        for each in self.passes():
            if self.is_needed(each, op):
                run_pass(each, ctx, op)


def _is_inserted(each: ModulePass) -> bool:
    return any(each is insertion.new for added in INSERTIONS.values() for insertion in added)


def snapshot(module: ModuleOp) -> list[object]:
    """Equal to a later one unless the module changes. It copies no data, so it is quick."""
    return [
        (op, op.parent, *op.operands, *op.result_types, dict(op.properties), dict(op.attributes))
        for op in module.walk()
    ]


def verify_after(each: ModulePass, module: ModuleOp) -> None:
    try:
        verify_module(module)
    except CompileError as error:
        raise PassError(each.name, f"left invalid IR: {error}") from None


def run_pass(each: ModulePass, ctx: Context, module: ModuleOp) -> bool:
    """Run it, unless it is disabled. Says whether it rewrote anything."""
    session = current_session()
    if not session.is_enabled(each):
        return False
    if not _is_inserted(each):
        rewrites = session.rewrites
        session.apply(each, ctx, module)
        return session.rewrites > rewrites
    # A plugin's pass need not count its rewrites, and has not been through our tests.
    before = snapshot(module)
    session.apply(each, ctx, module)
    if is_changed := snapshot(module) != before:
        verify_after(each, module)
    return is_changed


def run_to_fixed_point(passes: Sequence[ModulePass], ctx: Context, module: ModuleOp) -> None:
    """Run the passes in turn, until each has had the module as it finally is."""
    # A pass may decline an op and take it in a later round, so only its last remarks are true.
    last_remarks: dict[int, list[str]] = {}
    progress = _Progress()
    settled = 0
    with current_session().active():
        for turn in count():
            position = turn % len(passes)
            if settled == len(passes):
                break
            if position == 0 and turn:
                progress.end_round(module)
            with collect_remarks(remarks_wanted()) as last_remarks[position]:
                is_changed = run_pass(passes[position], ctx, module)
            if is_changed:
                progress.changers.append(passes[position].name)
                # Ours leave nothing for themselves to do, but a plugin's may.
                settled = 0 if _is_inserted(passes[position]) else 1
            else:
                settled += 1
    pass_on(remark for remarks in last_remarks.values() for remark in remarks)


class _Progress:
    """Tells passes that are still at work from those that undo each other."""

    def __init__(self) -> None:
        self.changers: list[str] = []
        self._fewest_ops = math.inf
        self._idle_rounds = 0

    def end_round(self, module: ModuleOp) -> None:
        ops = sum(1 for _ in module.walk())
        self._idle_rounds = 0 if ops < self._fewest_ops else self._idle_rounds + 1
        self._fewest_ops = min(self._fewest_ops, ops)
        if self._idle_rounds > _MOST_IDLE_ROUNDS:
            raise PatternError(
                f"never settles: every round is changed by {' and '.join(self.changers)}"
            )
        self.changers.clear()
