"""The rewrite patterns that vendors build their kernel choices from."""

import heapq
import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from operator import attrgetter
from typing import NamedTuple
from weakref import WeakKeyDictionary

from xdsl.ir import Operation, SSAValue
from xdsl.pattern_rewriter import PatternRewriter, RewritePattern

from ...dialects import Choice, Constant, KernelAttr, is_constant, quantized_constant
from ...passes.remarks import remark
from ..kernels import KERNELS
from ..kernels.base import Kernel, Sizes
from ..target import Target
from ..vendor import SelectionRule
from .site import Site

Condition = Callable[[Site], bool]


class _Option(NamedTuple):
    microseconds: float
    kernel: Kernel
    sizes: Sizes


_time_of = attrgetter("microseconds")
_estimates = WeakKeyDictionary[Target, dict[object, dict[Kernel, list[_Option]]]]()
"""The cost model's answers so far, by the form of the layer. They last as long as their target."""


def always(_site: Site) -> bool:
    return True


def constant_weights(site: Site) -> bool:
    return not site.has_runtime_weights


def runtime_weights(site: Site) -> bool:
    return site.has_runtime_weights


class Rule(ABC):
    @abstractmethod
    def choose(self, site: Site) -> tuple[Choice, str] | None:
        """A kernel that can run the site, and why; or None, to let the next rule try."""


@dataclass(frozen=True)
class Prefer(Rule):
    """One kernel, wherever it fits. Sizes left out take the kernel's defaults."""

    kernel: str
    sizes: Mapping[str, int] | Callable[[Site], Mapping[str, int]] = field(
        default_factory=dict[str, int]
    )
    when: Condition = always

    def choose(self, site: Site) -> tuple[Choice, str] | None:
        kernel = KERNELS[self.kernel]
        if not kernel.takes(site) or not self.when(site):
            return None
        own = self.sizes(site) if callable(self.sizes) else self.sizes
        sizes = {**kernel.defaults(site), **own}
        if problem := kernel.problem(site, sizes):
            remark(site.op, f"{self.kernel} declined: {problem}")
            return None
        return Choice.of(self.kernel, **sizes), "it is the first that fits"


def _form(site: Site) -> tuple[object, ...]:
    """All that an estimate depends on. Most models repeat a few layers many times."""

    makers: dict[object, int] = {op: index for index, op in enumerate(site.members)}

    def described(value: SSAValue) -> object:
        packed = quantized_constant(value)
        return value.type, makers.get(value.owner), is_constant(value), packed and packed.bits

    ops = (
        (op.name, *op.result_types, *op.properties.values(), *map(described, op.operands))
        for op in site.members
        if not isinstance(op, Constant)
    )
    return site.target.precision, len(site.stages), *ops


def ranked(site: Site, kernels: Sequence[str]) -> Iterator[tuple[float, Choice]]:
    """The choices that fit, with their estimated microseconds, the quickest first."""
    takers = [KERNELS[name] for name in kernels if KERNELS[name].takes(site)]
    if not takers:
        return
    known = _estimates.setdefault(site.target, {}).setdefault(site.derived(_form), {})
    for kernel in takers:
        if kernel not in known:
            candidates = kernel.candidates(site)
            options = (_Option(kernel.microseconds(site, s), kernel, s) for s in candidates)
            known[kernel] = sorted(options, key=_time_of)
    for microseconds, kernel, sizes in heapq.merge(*(known[k] for k in takers), key=_time_of):
        if math.isfinite(microseconds) and not kernel.problem(site, sizes):
            yield microseconds, Choice.of(kernel.name, **sizes)


@dataclass(frozen=True)
class Quickest(Rule):
    """The kernel and sizes with the lowest estimated time."""

    kernels: Sequence[str]
    when: Condition = always

    def choose(self, site: Site) -> tuple[Choice, str] | None:
        for microseconds, choice in ranked(site, self.kernels) if self.when(site) else ():
            return choice, f"its estimate, {microseconds:.1f} us, is the lowest"
        return None


@dataclass
class ApplyRule(RewritePattern):
    """Writes a rule's choice onto the ops that have none yet."""

    rule: SelectionRule
    vendor: str
    open_sites: dict[Operation, Site]

    def match_and_rewrite(self, op: Operation, rewriter: PatternRewriter, /) -> None:
        if op in self.open_sites and (found := self.rule.choose(self.open_sites[op])):
            del self.open_sites[op]
            op.attributes["kernel"] = KernelAttr(found[0])
            rewriter.notify_op_modified(op)
            remark(op, f"chose {found[0]} by the {self.vendor} rules: {found[1]}")
