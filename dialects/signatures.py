"""The functions that a module offers to callers: one, or one for each signature of its model."""

from xdsl.dialects.builtin import ModuleOp
from xdsl.dialects.func import FuncOp

from ..errors import CompileError
from .attributes import Text
from .base import diagnostic
from .interface import main_function
from .opencl import find_program

SIGNATURE = "tflgpu.signature"
SHARES_WEIGHTS = "tflgpu.shares_weights"
"""On a function whose kernels should not repack weights, since other signatures use them too."""

_USUAL_NAMES = {
    "token_ids": "tokens",
    "positions": "input_pos",
    "attn_mask": "mask",
    "attn_mask_local": "local_mask",
    "local_attn_mask": "local_mask",
}


def usual_name(name: str) -> str:
    """Of a language model's input, which converters name in several ways."""
    return _USUAL_NAMES.get(name, name)


def signature_of(function: FuncOp) -> str:
    name = function.attributes.get(SIGNATURE)
    return name.data if isinstance(name, Text) else ""


def entry_functions(module: ModuleOp) -> list[FuncOp]:
    """Those that are marked as a signature; if none is, the main function."""
    functions = [op for op in module.ops if isinstance(op, FuncOp) and op.body.blocks]
    if not functions and (program := find_program(module)):
        problem = "is already lowered: this pass takes a graph, so run it on the model instead"
        raise CompileError(diagnostic(program, problem))
    return [f for f in functions if SIGNATURE in f.attributes] or [main_function(module)]
