"""No op can be added to the dialect without a meaning and a way to a kernel."""

from pathlib import Path

import pytest
from support.random_graphs import module_of
from xdsl.context import Context
from xdsl.ir import Block

from tflgpu import dialects as d
from tflgpu.api import load_module
from tflgpu.dialects.empty import EmptyOp
from tflgpu.dialects.layers import ProjectOp
from tflgpu.dialects.opencl import DispatchOp
from tflgpu.lowering import LowerToOpenCLPass
from tflgpu.reference.quantized.recipes import RECIPES
from tflgpu.reference.registry import MEANINGS

SAMPLES = sorted((Path(__file__).parents[1] / "filecheck" / "dialects").glob("graph_ops*.mlir"))
OPS = [op for path in SAMPLES for op in load_module(path).walk()]
EXAMPLES = {type(op): op for op in reversed(OPS)}
"""Each op's first, which is its plainest."""
ONLY_QUANTIZED = {d.RequantizeOp: {"quantize"}, d.StorageCastOp: {"copy"}}
"""What these expand to. Their meaning is a recipe."""
COMPUTING = [op for op in d.TFLGPU.operations if issubclass(op, d.GraphOp | d.RunsOnHost)]


def alone(example):
    """Its operands become arguments, but for the weights of an op that needs constant ones."""
    weights = [example.weights.owner] if isinstance(example, ProjectOp) else []
    given = [value for value in dict.fromkeys(example.operands) if value.owner not in weights]
    block = Block(arg_types=[value.type for value in given])
    copies = dict(zip(given, block.args, strict=True))
    block.add_ops([op.clone(copies) for op in (*weights, example)])
    op = block.last_op
    return module_of(block, op.results)


@pytest.mark.parametrize("op_type", COMPUTING, ids=lambda op: op.name)
def test_an_op_has_a_reference_and_a_lowering(op_type):
    assert op_type in (RECIPES if op_type in ONLY_QUANTIZED else MEANINGS)
    module = alone(EXAMPLES[op_type])
    LowerToOpenCLPass().apply(Context(), module)
    module.verify()
    covered = {
        name for op in module.walk() if isinstance(op, DispatchOp) for name in op.covers.data
    }
    # These compute nothing on the device, so all that is launched is a copy to the outputs.
    is_free = issubclass(op_type, d.Constant | d.ReshapeOp | d.RunsOnHost)
    expected = {"copy" if is_free else op_type.name.split(".")[1]}
    expected = set() if op_type is EmptyOp else expected
    expected = ONLY_QUANTIZED.get(op_type, expected)
    # An argument is the caller's, so an update goes into a copy.
    assert covered == (expected | {"copy"} if issubclass(op_type, d.UpdatesInPlace) else expected)
