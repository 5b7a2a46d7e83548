"""Has a prefill compute its causal mask, which would be megabytes for the host to fill and send."""

import numpy as np
from xdsl.builder import Builder, ImplicitBuilder
from xdsl.dialects.func import FuncOp
from xdsl.rewriter import InsertPoint

from .. import dialects as d
from ..dialects.interface import input_ports
from ..dialects.signatures import usual_name
from ..dialects.tensors import spec_of


def compute_causal_mask(function: FuncOp) -> None:
    """The input `mask` becomes one int32 for each of its rows: the last position that it shows."""
    block = function.body.block
    for mask, port in zip(tuple(block.args), input_ports(function), strict=True):
        shape, dtype = spec_of(mask)
        if usual_name(port.signature_name) != "mask" or shape[-2] == 1:
            continue
        last_shown = block.insert_arg(d.tensor_type((*shape[:-1], 1), np.int32), mask.index)
        with ImplicitBuilder(Builder(InsertPoint.at_start(block))):
            positions = d.ConstantOp(np.arange(shape[-1]), np.int32).result
            computed = d.LessEqualOp(positions, last_shown).result
            if dtype.kind != "b":
                shown = d.ConstantOp(np.zeros(()), dtype).result
                hidden = d.ConstantOp(np.array(-np.inf), dtype).result
                computed = d.SelectOp(computed, shown, hidden).result
        mask.replace_all_uses_with(computed)
        block.erase_arg(mask)
    function.update_function_type()
