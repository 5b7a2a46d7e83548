"""Splits a model between a delegate and LiteRT's CPU."""

from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp, StringAttr, UnitAttr
from xdsl.dialects.func import FuncOp
from xdsl.ir import Operation
from xdsl.passes import ModulePass
from xdsl.rewriter import InsertPoint, Rewriter

from ..dialects import main_function
from ..dialects.attributes import Int, Ints, Text
from ..dialects.delegate import CpuOp, ModelOp, PartOp, SubgraphOp
from ..dialects.model_file import set_model_file
from ..dialects.signatures import SHARES_WEIGHTS, SIGNATURE
from ..errors import CompileError
from ..frontend.importing.file_notes import file_of
from ..frontend.partitioning import MIN_FLOPS, CpuOperator, Part, import_part, partition
from ..frontend.partitioning.identity import Identity
from ..frontend.tflite.model import Model
from ..frontend.tflite.reader import read_model
from .remarks import remark


def _subgraph_op(identity: Identity) -> SubgraphOp:
    properties = {
        "index": Int(identity.subgraph),
        "operators": Int(identity.operators),
        "tensors": Int(identity.tensors),
        "checksum": Int(identity.checksum),
    }
    return SubgraphOp.create(properties=properties)


def _part_op(part: Part, name: str) -> PartOp:
    properties = {
        "signature": Text(name),
        "subgraph": Int(part.subgraph),
        "operators": Ints(part.operators),
        "unwritten": Ints(part.unwritten),
    }
    return PartOp.create(properties=properties)


def _cpu_op(operator: CpuOperator) -> CpuOp:
    properties = {
        "subgraph": Int(operator.subgraph),
        "operator": Int(operator.position),
        "code": Text(operator.code),
        "tensor": Text(operator.tensor),
        "reason": Text(operator.reason),
    }
    return CpuOp.create(properties=properties)


def _function(model: Model, part: Part, name: str) -> FuncOp:
    function = main_function(import_part(model, part))
    function.detach()
    function.sym_name = StringAttr(name)
    function.attributes[SIGNATURE] = Text(name)
    if len(model.signatures) > 1:
        function.attributes[SHARES_WEIGHTS] = UnitAttr()
    return function


@dataclass(frozen=True)
class PartitionPass(ModulePass):
    """Split a .tflite model into the parts that a delegate takes, and the ops that stay on the CPU.

    It must be the first pass, since it reads the file's own operators. Each part becomes a function
    for the later passes, and ops of the `delegate` dialect say where it belongs.
    """

    name = "partition"

    min_flops: int = MIN_FLOPS
    """The work that pays for a part. The largest part of a subgraph needs none."""
    for_file: bool = False
    """Keep the file in the module, so that `-t tflite` writes it with the parts as they then are.
    Ops with state and detection's last op stay as they are."""

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        source = next((each for each in op.ops if isinstance(each, ModelOp)), None)
        if source is None or len(op.body.ops) > 1:
            raise CompileError("error: partition must be the first pass, on a .tflite model")
        model = read_model(source.file.data)
        plan = partition(model, source.input_shapes, self.min_flops, for_file=self.for_file)
        if not (plan.parts or self.for_file):
            raise CompileError(f"error: {plan}")
        for operator in plan.on_cpu:
            remark(source, str(operator))
        parts = {f"part{number}": part for number, part in enumerate(plan.parts)}
        ops: list[Operation] = [
            *map(_subgraph_op, plan.subgraphs),
            *(_part_op(part, name) for name, part in parts.items()),
            *map(_cpu_op, plan.on_cpu),
            *(_function(model, part, name) for name, part in parts.items()),
        ]
        Rewriter.insert_op(ops, InsertPoint.after(source))
        if self.for_file:
            set_model_file(op, file_of(model, 0, {}, source.input_shapes is not None))
        else:
            Rewriter.erase_op(source)
