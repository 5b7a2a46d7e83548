"""The pipeline."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation
from xdsl.passes import ModulePass
from xdsl.pattern_rewriter import RewritePattern

from ... import dialects as d
from ...dialects.delegate import ModelOp
from ...dialects.model_file import model_file, set_model_file
from ...frontend.importing.file_notes import SPARSE
from ...frontend.tflite.overrides import DETECTION
from ..batch_loops import BatchLoopsPass
from ..control_flow import Rule, RulesPass
from ..convert_to_tflgpu import ConvertToTflgpuPass
from ..count_loops import CountLoopsPass
from ..deduplicate import DeduplicatePass
from ..fold_constants import FoldConstantsPass
from ..partition import PartitionPass
from ..pipeline import Pipeline, run_pass, run_to_fixed_point
from ..remarks import collect_remarks
from ..remove_no_ops import RemoveNoOpsPass
from ..rewriting import PatternPass
from ..simplify_control_flow import SimplifyControlFlowPass
from . import broadcasts, element_types, layers, missing_ops, ranks
from .check import CheckForDelegatePass
from .control import select_between_branches, unroll
from .faults import AvoidDelegateFaultsPass


@dataclass(frozen=True)
class FlattenControlFlowPass(RulesPass):
    """Unroll loops of a known count, and turn a branch into a choice between both sides' results.

    A loop stays if it would become more than 20,000 ops. A branch stays if LiteRT could fail on the
    side that is not taken, as in a gather or an integer division.
    """

    name = "flatten-control-flow"

    def rules(self) -> list[Rule]:
        return [unroll, select_between_branches]


def _moves_halves(op: Operation) -> bool:
    """Whether it would get a constant in halves, which the runtime does not widen for such ops."""
    if not isinstance(op, d.GatherOp | d.SelectOp | d.UpdateSliceOp):
        return False
    arrays = (x.owner.array for x in op.operands if isinstance(x.owner, d.ConstantOp))
    floats = (array for array in arrays if array.dtype == np.float32 and array.size > 1)
    with np.errstate(over="ignore"):
        return any(np.array_equal(array.astype(np.float16), array) for array in floats)


@dataclass(frozen=True)
class ExpandForDelegatePass(PatternPass):
    """Spell each op in ones that Google's GPU runtime takes, at rank 4 or less.

    Sparse weights become dense. Weight-only ones become floats, since the runtime can't dequantise
    them; those of dynamic-range layers and of lookups stay packed. Float16 weights become floats
    if a gather, a select or an update reads any.
    """

    name = "expand-for-delegate"

    def patterns(self) -> list[RewritePattern]:
        # First, since a chain of reshapes may hide a constant or a shape that needs nothing.
        tidying = [*RemoveNoOpsPass().patterns(), *FoldConstantsPass().patterns()]
        families = missing_ops, element_types, ranks, layers, broadcasts
        return [*tidying, *(pattern for family in families for pattern in family.patterns())]

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        with collect_remarks(False):
            super().apply(ctx, op)
        file = model_file(op)
        unwanted = {SPARSE, "INT2", "INT4", "INT8"}
        if any(map(_moves_halves, op.walk())):
            unwanted.add("FLOAT16")
        uses = tuple(use for use in file.uses if use not in unwanted)
        set_model_file(op, replace(file, uses=uses))


_ON_LOOPS = (
    SimplifyControlFlowPass(),
    CountLoopsPass(),
    BatchLoopsPass(),
    FlattenControlFlowPass(),
)


@dataclass(frozen=True)
class LegalizeForDelegatePass(Pipeline):
    """Rewrite a model so that Google's GPU runtime takes all that it can, and gets it right.

    It comes last, just before the model is written. `--remarks` names the ops that stay on the CPU.
    If it is the first pass, a model may have ops that tflgpu refuses, and those stay as they are.
    """

    name = "legalize-for-delegate"

    def own_passes(self) -> Sequence[ModulePass]:
        return (
            ConvertToTflgpuPass(),
            FoldConstantsPass(),
            *_ON_LOOPS,
            ExpandForDelegatePass(),
            DeduplicatePass(),
            AvoidDelegateFaultsPass(),
            CheckForDelegatePass(),
        )

    @staticmethod
    def needs_the_file(module: ModuleOp) -> bool:
        """Whether the model has ops that are better copied from its file than written anew."""
        has_state = any(isinstance(op, d.ReadStateOp) for op in module.walk())
        return has_state or DETECTION in model_file(module).uses

    def usual_place(self) -> str:
        return ExpandForDelegatePass.name

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        if any(isinstance(each, ModelOp) for each in op.ops) and len(op.body.ops) == 1:
            run_pass(PartitionPass(min_flops=0, for_file=True), ctx, op)
        first, *others = self.passes()
        expansion = others.index(ExpandForDelegatePass())
        run_pass(first, ctx, op)
        # What these decline has no bearing on the delegate.
        with collect_remarks(False):
            run_to_fixed_point(others[:expansion], ctx, op)
        for each in others[expansion:]:
            run_pass(each, ctx, op)
