"""Chooses a kernel and its tile sizes for every group and lone op."""

from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.dialects.func import FuncOp
from xdsl.pattern_rewriter import GreedyRewritePatternApplier, PatternRewriteWalker, RewritePattern

from ...dialects import Choice, KernelAttr, diagnostic
from ...dialects.control import ops_of
from ...dialects.signatures import entry_functions
from ...errors import CompileError
from ...passes.expand_quantized import ensure_expanded
from ...passes.remarks import remarks_wanted
from ..kernels import KERNELS
from ..memory.views import Views
from ..target import Target
from ..tuning.use_tuning import Tuned
from ..vendors.generic import FALLBACKS
from ..vendors.options import TargetedPass
from .passed_by import remark_on_rule_passed_by
from .rules import ApplyRule, Prefer
from .site import VIEW, Site, chosen_kernel, launching_ops
from .upgrade import upgraded


def checked_choice(site: Site) -> Choice:
    """The choice on the site's op, with the sizes that it leaves out. It may have been edited."""
    if (choice := chosen_kernel(site.op)) is None:
        problem = "has no kernel: run --legalize and --select-kernels first"
        if "kernel" in site.op.attributes:
            problem = "needs a #tflgpu.kernel<...> as its kernel"
        raise CompileError(diagnostic(site.op, problem))
    choice = upgraded(choice, site)
    kernel = KERNELS.get(choice.kernel)
    if choice == VIEW:
        problem = "its operands can't be written in place"
    elif kernel is None:
        problem = f"the kernels are {', '.join(sorted(KERNELS))}"
    elif not kernel.takes(site):
        problem = "it is for another kind of op"
    else:
        sizes = {**kernel.defaults(site), **dict(choice.sizes)}
        if not (problem := kernel.problem(site, sizes)):
            return Choice.of(choice.kernel, **sizes)
    raise CompileError(diagnostic(site.op, f"can't use kernel {choice.kernel}: {problem}"))


def is_selected(function: FuncOp) -> bool:
    """Whether every op has its kernel, and those marked as views are just the ones that can be."""
    marked = {op for op in ops_of(function) if chosen_kernel(op) == VIEW}
    return (
        all(map(chosen_kernel, launching_ops(function.body.block)))
        and marked == Views(function).ops
    )


def select_kernels(function: FuncOp, target: Target, tuned: Tuned) -> None:
    views = Views(function).ops
    for op in views:
        op.attributes["kernel"] = KernelAttr(VIEW)
    sites = {op: Site(op, target) for op in launching_ops(function.body.block) if op not in views}
    for op, site in list(sites.items()):
        if "kernel" in op.attributes:
            op.attributes["kernel"] = KernelAttr(checked_choice(site))
            del sites[op]
    chosen_by_rules = list(sites.values())
    patterns: list[RewritePattern] = [ApplyRule(tuned, "tuned", sites)]
    patterns += [ApplyRule(rule, target.name, sites) for rule in target.vendor.rules]
    patterns += [ApplyRule(rule, "generic", sites) for rule in FALLBACKS]
    # A plugin's kernel for an op of its own needs no rule.
    patterns += [ApplyRule(Prefer(name), "generic", sites) for name in KERNELS]
    applier = GreedyRewritePatternApplier(patterns, dce_enabled=False)
    PatternRewriteWalker(applier, apply_recursively=False).rewrite_region(function.body)
    for op in sites:
        raise CompileError(diagnostic(op, f"has no kernel that fits the {target.name} target"))
    if remarks_wanted():
        for site in chosen_by_rules:
            remark_on_rule_passed_by(site)


@dataclass(frozen=True)
class SelectKernelsPass(TargetedPass):
    """Put a `kernel` attribute on each group or lone op, by the target's rules."""

    name = "select-kernels"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        ensure_expanded(ctx, op)
        target = self.resolve(op)
        tuned = Tuned.taken_from(op)
        for function in entry_functions(op):
            select_kernels(function, target, tuned)
