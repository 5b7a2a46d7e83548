"""Cuts one kernel out of a model, with the very inputs on which it went wrong."""

from pathlib import Path

import numpy as np
from xdsl.dialects.builtin import ModuleOp
from xdsl.dialects.func import FuncOp, ReturnOp
from xdsl.ir import Block, Operation, Region, SSAValue

from ...atomic import atomic_output
from ...dialects import Constant
from ...dialects.tensors import Array
from ...frontend.mlir.printing import Style, write_mlir
from .check import Divergence


def extract(culprit: Divergence) -> tuple[ModuleOp, list[Array]]:
    """A graph of the culprit and its weights, whose choice of kernel stands; and its inputs."""
    weights = [v.owner for v in culprit.operands if isinstance(v.owner, Constant)]
    inputs = [v for v in culprit.operands if not isinstance(v.owner, Constant)]
    block = Block(arg_types=[value.type for value in inputs])
    copies: dict[SSAValue, SSAValue] = dict(zip(inputs, block.args, strict=True))
    originals: list[Operation] = [*weights, culprit.op]
    block.add_ops([op.clone(copies) for op in originals])
    results = [copies[result] for result in culprit.op.results]
    block.add_op(ReturnOp(*results))
    function = FuncOp("main", (block.arg_types, culprit.op.result_types), Region(block))
    return ModuleOp([function]), [culprit.operands[value] for value in inputs]


def save(module: ModuleOp, inputs: list[Array], path: Path) -> Path:
    """Write the graph to `path`, and the inputs to the file that is returned."""
    inputs_path = path.with_suffix(".npz")
    with atomic_output(path) as text_path, atomic_output(inputs_path) as arrays_path:
        with text_path.open("w", encoding="utf-8") as file:
            write_mlir(module, file, Style(debuginfo=True))
        np.savez(arrays_path, *inputs)
    return inputs_path
