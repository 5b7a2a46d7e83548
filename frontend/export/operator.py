"""A TFLite operator as an op, so that a graph can turn into them one op at a time."""

from collections.abc import Sequence

from xdsl.ir import Attribute, Block, Operation, OpTraits, Region, SSAValue

from ..schema.packing import Fields
from ..tflite.model import Grid, Quantization


class OperatorOp(Operation):
    """It exists only in the writer's copy of a module, and so has no syntax."""

    name = "tflite.operator"
    traits = OpTraits(lambda: ())

    def __init__(
        self,
        code: str,
        inputs: Sequence[SSAValue | None],
        result_types: Sequence[Attribute],
        options: Fields | None = None,
        subgraphs: dict[str, Block] | None = None,
    ) -> None:
        """Each of `subgraphs` goes by the option that names it, and ends in a `func.return`."""
        super().__init__(
            operands=[x for x in inputs if x is not None],
            result_types=result_types,
            regions=[Region(block) for block in (subgraphs or {}).values()],
        )
        self.code = code
        self.options = options or {}
        self.subgraph_options = tuple(subgraphs or ())
        self._is_given = [x is not None for x in inputs]
        self.custom_options: bytes | None = None
        """A custom op has them, even if they are empty."""
        self.is_dynamic_range = False
        """Whether it reads quantised weights itself, and rounds its input to suit them."""
        self.grid: Grid | None = None
        """Of its result, if that has no quantised type."""
        self.bias_quantization: Quantization | None = None
        """Of its last input, which the graph holds as plain integers."""
        self.tensor: Fields = {}
        """What else the schema must say of its result."""

    @property
    def inputs(self) -> list[SSAValue | None]:
        operands = iter(self.operands)
        return [next(operands) if is_given else None for is_given in self._is_given]


SETUP = "init_subgraph_index"
"""The option of CALL_ONCE."""
DECLARATION = ""
"""The code of an op that only stands for a tensor, and is not written."""


def made_by(value: SSAValue, *codes: str) -> OperatorOp | None:
    owner = value.owner
    return owner if isinstance(owner, OperatorOp) and owner.code in codes else None
