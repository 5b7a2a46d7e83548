"""A partitioned module as the tables that delegate/plan.h describes."""

from collections.abc import Sequence

from xdsl.dialects.builtin import ModuleOp

from ...dialects.delegate import PartOp, SubgraphOp
from ...errors import CompileError
from ...frontend.partitioning.identity import OPTION_BYTES, RUNTIME_TYPES
from ..programs.program import Program
from .syntax import Definitions, array, braces, struct


def _indices(values: Sequence[int]) -> str:
    return braces([len(values), array("int", values)])


def _subgraph(op: SubgraphOp, parts: Sequence[PartOp]) -> str:
    own = (part for part in parts if part.subgraph.data == op.index.data)
    return struct(
        index=op.index.data,
        operator_count=op.operators.data,
        tensor_count=op.tensors.data,
        checksum=f"{op.checksum.data:#010x}u",
        claimed=_indices([operator for part in own for operator in part.operators.data]),
    )


def _part(op: PartOp, programs: Sequence[Program]) -> str:
    signatures = [program.signature for program in programs]
    if op.signature.data not in signatures:
        raise CompileError(f"the module has no program for the part {op.signature.data!r}")
    signature = signatures.index(op.signature.data)
    program = programs[signature]
    return struct(
        subgraph=op.subgraph.data,
        signature=signature,
        operators=_indices(op.operators.data),
        inputs=_indices([tensor.port.index for tensor in program.inputs]),
        outputs=_indices([tensor.port.index for tensor in program.outputs]),
        unwritten=_indices(op.unwritten.data),
        output_types=array("int", [RUNTIME_TYPES[y.element.upper()] for y in program.outputs]),
    )


def plan_of(module: ModuleOp, programs: Sequence[Program]) -> str:
    """The C that defines `SUBGRAPHS`, `PARTS` and `OPTION_SIZES`."""
    subgraphs = [op for op in module.ops if isinstance(op, SubgraphOp)]
    parts = [op for op in module.ops if isinstance(op, PartOp)]
    if not (subgraphs and parts):
        raise CompileError(
            "a delegate is written from a .tflite model, or from a module that --partition made"
        )
    definitions = Definitions()
    definitions.array("struct subgraph", "SUBGRAPHS", [_subgraph(op, parts) for op in subgraphs])
    definitions.array("struct part", "PARTS", [_part(op, programs) for op in parts])
    definitions.array("struct option_size", "OPTION_SIZES", [*map(braces, OPTION_BYTES.items())])
    return "\n".join(definitions.text)
