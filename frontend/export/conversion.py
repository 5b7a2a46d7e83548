"""Turns a function's ops into TFLite operators, in place."""

from collections.abc import Iterator, Sequence

import numpy as np
from xdsl.dialects.func import FuncOp, ReturnOp
from xdsl.dialects.tensor import ExtractOp
from xdsl.ir import Block, Operation, SSAValue
from xdsl.rewriter import InsertPoint, Rewriter
from xdsl.utils.exceptions import VerifyException

from ... import dialects as d
from ...dialects.interface import input_ports, output_ports
from ...dialects.model_file import ModelFile
from ...dialects.tensors import DType
from ...errors import CompileError
from ..tflite.model import Grid, Unsupported
from .operator import OperatorOp, made_by
from .sharing import copy_shared_operands
from .writer import WRITERS, Writer

ACTIVATION = "fused_activation_function"
_ACTIVATIONS = {"RELU": 1, "RELU_N1_TO_1": 2, "RELU6": 3}


def grid_of(port: d.Port) -> Grid | None:
    return Grid(port.scale, port.zero_point) if port.scale else None


def convert(function: FuncOp, file: ModelFile) -> None:
    """Leaves operators, constants and the return. Raises `CompileError` for what TFLite lacks."""
    block = function.body.block
    for op in list(function.walk()):
        # A TFLite condition is the tensor itself.
        if isinstance(op, ExtractOp) and not op.indices:
            op.result.replace_all_uses_with(op.tensor)
    _label_ports(function, file)
    _convert(block, file)
    ports = zip(block.args, input_ports(function), strict=True)
    _tidy(block, {x: grid_of(port) for x, port in ports if not d.quantized_type_of(x)})
    copy_shared_operands(block)


def _label_ports(function: FuncOp, file: ModelFile) -> None:
    """A port's scale may belong to plain integers, while LiteRT's kernels would heed it."""
    block = function.body.block
    end = function.body.block.last_op
    assert end is not None
    for argument, port in zip(block.args, input_ports(function), strict=True):
        if port.scale and not d.quantized_type_of(argument):
            out = Writer(function, file)
            uses = list(argument.uses)
            plain = out.on_grid(argument, None)
            for use in uses:
                use.operation.operands[use.index] = plain
            Rewriter.inline_block(out.block, InsertPoint.at_start(block))
    out = Writer(end, file)
    for position, port in enumerate(output_ports(function)):
        if port.scale and not d.quantized_type_of(end.operands[position]):
            end.operands[position] = out.on_grid(end.operands[position], grid_of(port))
    Rewriter.inline_block(out.block, InsertPoint.before(end))


def _backward(block: Block) -> Iterator[Operation]:
    """The ops that are needed, last first, with those put in an op's place. Erases the rest."""
    later = block.last_op
    while later and (op := later.prev_op):
        if op.results and not any(result.first_use for result in op.results) and _is_pure(op):
            Rewriter.erase_op(op)
            continue
        yield op
        if op.parent:
            later = op


def _is_pure(op: Operation) -> bool:
    return isinstance(op, OperatorOp | ExtractOp) or op.dialect_name() in ("tflgpu", "arith")


def _convert(block: Block, file: ModelFile) -> None:
    """Backward, so that a writer may take in its operands' producers, which then go unused."""
    for op in _backward(block):
        if isinstance(op, OperatorOp):
            for region in op.regions:
                _convert(region.block, file)
        elif not isinstance(op, d.Constant):
            out = Writer(op, file)
            try:
                found = _write(op, out)
            except (Unsupported, VerifyException) as reason:
                problem = f"can't be written as TFLite: {reason}"
                raise CompileError(d.diagnostic(op, problem)) from None
            out.replace([found] if isinstance(found, SSAValue) else found)


def _write(op: Operation, out: Writer) -> SSAValue | Sequence[SSAValue]:
    if type(op) not in WRITERS:
        raise Unsupported("no writer is registered for it")
    write, types = WRITERS[type(op)]
    if types is None or d.is_quantized(op) or all(d.dtype_of(x).name in types for x in op.operands):
        return write(op, out)
    operands = [out.cast(x, _wider(d.dtype_of(x), types)) for x in op.operands]
    wide = op.create(operands=operands, result_types=op.result_types, properties=op.properties)
    if not isinstance(wide, d.GraphOp):
        raise Unsupported(f"LiteRT has it only for {', '.join(types)}")
    for result, spec in zip(wide.results, wide.infer_all(), strict=True):
        Rewriter.replace_value_with_new_type(result, d.tensor_type(*spec))
    out.append(wide)
    return list(map(out.cast, wide.results, map(d.dtype_of, op.results)))


def _wider(dtype: DType, types: Sequence[str]) -> DType:
    if dtype.name in types:
        return dtype
    for name in ("float32",) if dtype.kind == "f" else ("int32", "int64"):
        if name in types and np.can_cast(dtype, name):
            return np.dtype(name)
    raise Unsupported(f"LiteRT has it only for {', '.join(types)}, not for {dtype}")


def _tidy(block: Block, grids: dict[SSAValue, Grid | None]) -> None:
    """Joins reshapes, drops transposes that undo each other, and fuses activations."""
    for op in _backward(block):
        if not isinstance(op, OperatorOp):
            continue
        for region in op.regions:
            _tidy(region.block, grids)
        if op.code == "RESHAPE":
            _skip_reshapes(op, grids)
        elif op.code == "TRANSPOSE":
            _skip_inverse(op)
        elif op.code in _ACTIVATIONS and (source := op.operands[0]).has_one_use():
            layer = source.owner
            takes_one = isinstance(layer, OperatorOp) and layer.options.get(ACTIVATION) == 0
            if isinstance(layer, OperatorOp) and takes_one and source.type == op.results[0].type:
                layer.options[ACTIVATION] = _ACTIVATIONS[op.code]
                layer.location = op.location
                Rewriter.replace_op(op, [], [source])


def _skip_reshapes(op: OperatorOp, grids: dict[SSAValue, Grid | None]) -> None:
    while earlier := made_by(op.operands[0], "RESHAPE"):
        op.operands[0] = earlier.operands[0]
    source = op.operands[0]
    grid = source.owner.grid if isinstance(source.owner, OperatorOp) else grids.get(source)
    if (source.type, grid) == (op.results[0].type, op.grid):
        Rewriter.replace_op(op, [], [source])


def _skip_inverse(op: OperatorOp) -> None:
    if earlier := made_by(op.operands[0], "TRANSPOSE"):
        first, second = (d.constant_value(each.operands[1]) for each in (earlier, op))
        if first is not None and np.array_equal(np.argsort(first), np.asarray(second)):
            Rewriter.replace_op(op, [], [earlier.operands[0]])


def results_of(block: Block) -> Sequence[SSAValue]:
    assert isinstance(block.last_op, ReturnOp)
    return block.last_op.operands
