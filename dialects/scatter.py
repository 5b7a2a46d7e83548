"""Writing to rows that the data names."""

from xdsl.ir import SSAValue
from xdsl.irdl import irdl_op_definition, operand_def, prop_def

from .attributes import Word
from .base import GraphOp, common_dtype
from .tensors import Spec, require, shape_of, spec_of
from .traits import Accumulates, Anchor, KeepsScale, Reads

_KINDS = {"replace": "fiub", "add": "fiu", "mul": "fiu", "maximum": "fiub", "minimum": "fiub"}


@irdl_op_definition
class ScatterOp(GraphOp, Anchor, Accumulates, KeepsScale):
    """Combines row `i` of the updates into row `indices[i]` of a matrix, for each `i` in turn.

    `combine` is `replace`, `add`, `mul`, `maximum` or `minimum`. An index out of range does
    nothing.
    """

    name = "tflgpu.scatter"

    input = operand_def()
    indices = operand_def()
    updates = operand_def()
    combine = prop_def(Word)

    def __init__(self, input: SSAValue, indices: SSAValue, updates: SSAValue, combine: str) -> None:
        super().__init__([input, indices, updates], combine=Word(combine))

    def infer(self) -> Spec:
        shape, indices, updates = map(shape_of, self.operands)
        combine = self.combine.data
        require(combine in _KINDS, f"combine must be one of {', '.join(_KINDS)}, not '{combine}'")
        require(
            (len(shape), len(indices)) == (2, 1) and updates == (indices[0], shape[1]),
            f"takes shapes [R, C], [N] and [N, C], not {list(shape)}, {list(indices)} "
            f"and {list(updates)}",
        )
        common_dtype(self.indices, kinds="iu")
        return Spec(shape, common_dtype(self.input, self.updates, kinds=_KINDS[combine]))

    def reads(self, operand: SSAValue) -> Reads:
        return Reads(spec_of(operand).size)
