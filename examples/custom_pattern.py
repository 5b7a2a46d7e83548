"""Builds a pipeline with a rewrite of its own, then compiles the result and runs it.

The rewrite turns `maximum(x, 0)` into `relu(x)`. Run it with `python examples/custom_pattern.py`.
"""

from dataclasses import dataclass

import numpy as np
from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass, PassPipeline
from xdsl.pattern_rewriter import (
    PatternRewriter,
    PatternRewriteWalker,
    RewritePattern,
    op_type_rewrite_pattern,
)

from tflgpu.api import compile_model, load_module
from tflgpu.dialects import MaximumOp, ReluOp, constant_value
from tflgpu.passes import MergePaddingPass, OptimizePass

# `load_module` takes the path of a .tflite file just as well.
MODEL = b"""
func.func @main(%x: tensor<1x2x2x1xf32>) -> tensor<1x3x3x1xf32> {
  %weights = tflgpu.constant dense<1.0> : tensor<1x2x2x1xf32>
  %zero = tflgpu.constant dense<0.0> : tensor<f32>
  %padded = tflgpu.pad %x before [0, 1, 1, 0] after [0, 1, 1, 0]
      : (tensor<1x2x2x1xf32>) -> tensor<1x4x4x1xf32>
  %sums = tflgpu.conv2d %padded, %weights
      : (tensor<1x4x4x1xf32>, tensor<1x2x2x1xf32>) -> tensor<1x3x3x1xf32>
  %y = tflgpu.maximum %sums, %zero : (tensor<1x3x3x1xf32>, tensor<f32>) -> tensor<1x3x3x1xf32>
  func.return %y : tensor<1x3x3x1xf32>
}
"""


class MaximumToRelu(RewritePattern):
    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: MaximumOp, rewriter: PatternRewriter, /) -> None:
        floor = constant_value(op.rhs)
        if floor is None or floor.dtype.kind != "f" or floor.any():
            return
        if op.lhs.type != op.result.type:
            return  # The constant widens the tensor, which a relu would not do.
        relu = ReluOp(op.lhs)
        relu.location = op.location  # Keeps the tensor's name for errors and profiles.
        rewriter.replace(op, relu)


@dataclass(frozen=True)
class MaximumToReluPass(ModulePass):
    name = "maximum-to-relu"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        PatternRewriteWalker(MaximumToRelu()).rewrite_module(op)


def main() -> None:
    module = load_module(MODEL)
    pipeline = PassPipeline((MergePaddingPass(into=("conv",)), MaximumToReluPass(), OptimizePass()))
    pipeline.apply(Context(), module)
    print(module)

    model = compile_model(module)
    (result,) = model(np.array([1, -2, 3, 4], np.float32).reshape(1, 2, 2, 1))
    print(result.reshape(3, 3).tolist())


if __name__ == "__main__":
    main()
