"""Seeded random graphs of `tflgpu` ops, dense in the patterns that passes look for.

Sizes are odd, batches may exceed 1, and intermediates are shared and returned. Every op is
continuous and keeps values moderate, so two correct evaluations differ by rounding only.
"""

import math

import numpy as np
from xdsl.dialects.builtin import ModuleOp, NameLoc, NoneAttr, StringAttr
from xdsl.dialects.func import FuncOp, ReturnOp
from xdsl.ir import Block, Region

from tflgpu import dialects as d


def module_of(block, outputs):
    """A module whose `main` is the block and returns the outputs."""
    block.add_op(ReturnOp(*outputs))
    signature = (block.arg_types, [value.type for value in outputs])
    return ModuleOp([FuncOp("main", signature, Region(block))])


def random_inputs(module, seed):
    rng = np.random.default_rng(seed)
    arguments = d.main_function(module).args
    return [rng.normal(size=d.shape_of(arg)).astype(d.dtype_of(arg)) for arg in arguments]


def random_graph(seed, steps=8):
    """A verified-by-construction f32 module. Each step adds one op or one short motif."""
    return _Builder(seed).build(steps)


class _Builder:
    LARGEST = 3000

    def __init__(self, seed):
        self.rng = np.random.default_rng(seed)
        self.block = Block()
        self.op_count = 0

    def build(self, steps):
        shape = [self.pick(1, 1, 2), self.pick(1, 3, 5, 6), self.pick(1, 4, 7), self.channels()]
        values = [self.argument(shape)]
        motifs = [getattr(self, name) for name in dir(self) if name.startswith("step_")]
        for _ in range(steps):
            x = values[-1] if self.chance(0.85) else self.pick(*values)
            if math.prod(d.shape_of(x)) > self.LARGEST:
                x = self.add(d.SliceOp(x, [0] * self.rank(x), [min(n, 3) for n in d.shape_of(x)]))
            values.append(self.pick(*motifs)(x))
        results = [op.result for op in self.block.ops if not isinstance(op, d.ConstantOp)]
        extra = [self.pick(*results) for _ in range(self.pick(0, 0, 1, 2))]
        return module_of(self.block, [values[-1], *extra])

    def pick(self, *options):
        return options[self.rng.integers(len(options))]

    def chance(self, probability):
        return self.rng.random() < probability

    def ints(self, highest, count, lowest=0):
        return [int(n) for n in self.rng.integers(lowest, highest + 1, count)]

    def channels(self):
        return self.pick(1, 2, 3, 4, 4, 6, 8)

    def rank(self, x):
        return len(d.shape_of(x))

    def add(self, op):
        op.location = NameLoc(StringAttr(f"t{self.op_count}"), NoneAttr())
        self.op_count += 1
        self.block.add_op(op)
        return op.result

    def argument(self, shape):
        return self.block.insert_arg(d.tensor_type(shape), len(self.block.args))

    def constant(self, values):
        return self.add(d.ConstantOp(values, np.float32))

    def factors(self, shape):
        """Away from zero, so that they may divide."""
        return self.constant(self.rng.uniform(0.5, 1.5, shape) * self.rng.choice([-1, 1], shape))

    def weights(self, shape, fan_in):
        if self.chance(0.1):
            return self.add(d.MulOp(self.argument(shape), self.constant(fan_in**-0.5)))
        return self.constant(self.rng.normal(size=shape) / math.sqrt(fan_in))

    def bias(self, channels):
        kind = self.pick("none", "constant", "constant", "constant", "runtime")
        if kind == "none":
            return None
        return self.factors([channels]) if kind == "constant" else self.argument([channels])

    def other_shape(self, x, rank):
        """A random shape with as many elements as `x`."""
        shape, left = [1] * rank, math.prod(d.shape_of(x))
        for axis in self.rng.permutation(rank)[:-1]:
            shape[axis] = self.pick(*[n for n in range(1, left + 1) if left % n == 0][:6])
            left //= shape[axis]
        shape[shape.index(1)] = left
        return shape

    def image(self, x):
        return x if self.rank(x) == 4 else self.add(d.ReshapeOp(x, self.other_shape(x, 4)))

    def window(self, x):
        return [min(n, k) for n, k in zip(d.shape_of(x)[1:3], self.ints(3, 2, 1), strict=True)]

    def maybe_pads(self, window):
        return [self.pick(0, k // 2) for k in window * 2] if self.chance(0.5) else [0] * 4

    def maybe_padded(self, x):
        if self.chance(0.4):
            return x
        before, after = [0, *self.ints(2, 2), 0], [0, *self.ints(2, 2), self.pick(0, 0, 0, 0, 1)]
        return self.add(d.PadOp(x, before, after, fill=self.pick(0, 0, 0, 0, 1.5)))

    def step_pad(self, x):
        mode = self.pick("constant", "reflect", "symmetric")
        before, after = ([self.pick(0, min(1, n - 1)) for n in d.shape_of(x)] for _ in range(2))
        return self.add(d.PadOp(x, before, after, mode=mode))

    def step_arithmetic(self, x):
        shape = d.shape_of(x)
        varied = [self.pick(1, n) for n in shape]
        constant = self.factors(self.pick((), (1,), shape[-1:], shape[-1:], varied))
        kind = self.pick(d.AddOp, d.SubOp, d.MulOp, d.DivOp)
        swap = kind is not d.DivOp and self.chance(0.3)
        return self.add(kind(constant, x) if swap else kind(x, constant))

    def around_layer(self, x, layer):
        for _ in range(self.pick(0, 1, 2)):
            x = self.step_arithmetic(x)
        x = layer(x)
        for _ in range(self.pick(0, 1, 2)):
            x = self.step_arithmetic(x)
        return x

    def convolution(self, x):
        x = self.maybe_padded(x)
        size, channels, window = d.shape_of(x)[1:3], d.shape_of(x)[3], self.window(x)
        dilations = [self.pick(1, 1 + (2 * k <= n)) for k, n in zip(window, size, strict=True)]
        if self.chance(0.4):
            kind, outputs, depth = d.DepthwiseConv2DOp, channels * self.pick(1, 1, 2, 3), 1
            shape = [1, *window, outputs]
        else:
            groups = self.pick(1, *[n for n in (1, 2, 3) if channels % n == 0])
            kind, outputs, depth = d.Conv2DOp, groups * self.channels(), channels // groups
            shape = [outputs, *window, depth]
        weights, bias = self.weights(shape, math.prod(window) * depth), self.bias(outputs)
        strides, pads = self.ints(2, 2, 1), self.maybe_pads(window)
        return self.add(kind(x, weights, bias, strides=strides, dilations=dilations, pads=pads))

    def step_convolution(self, x):
        return self.around_layer(self.image(x), self.convolution)

    def step_transposed_convolution(self, x):
        def layer(x):
            shape = [self.channels(), *self.ints(3, 2, 1), d.shape_of(x)[3]]
            weights, bias = self.weights(shape, math.prod(shape[1:])), self.bias(shape[0])
            return self.add(d.TransposeConv2DOp(x, weights, bias, strides=self.ints(2, 2, 1)))

        return self.around_layer(self.image(x), layer)

    def step_fully_connected(self, x):
        def layer(x):
            shape = [self.channels(), d.shape_of(x)[-1]]
            weights = self.weights(shape, shape[1])
            return self.add(d.FullyConnectedOp(x, weights, self.bias(shape[0])))

        return self.around_layer(x, layer)

    def step_pool(self, x):
        x = self.maybe_padded(self.image(x))
        kind, window = self.pick(d.MaxPool2DOp, d.AveragePool2DOp), self.window(x)
        pads, zero_pads = self.maybe_pads(window), self.maybe_pads(window)
        return self.add(kind(x, window, strides=self.ints(2, 2, 1), pads=pads, zero_pads=zero_pads))

    def step_squeeze_and_excite(self, x):
        x = self.image(x)
        _, height, width, channels = d.shape_of(x)
        pooled = self.add(d.AveragePool2DOp(x, [height, width]))
        weights = self.weights([channels, 1, 1, channels], channels)
        gate = self.add(d.SigmoidOp(self.add(d.Conv2DOp(pooled, weights, self.bias(channels)))))
        return self.add(d.MulOp(x, gate))

    def step_shortcut(self, x):
        *rest, channels = d.shape_of(x)
        extra = self.pick(1, 4, 5)
        if self.chance(0.5):
            padded = self.add(d.PadOp(x, [0] * self.rank(x), [*[0] * len(rest), extra]))
        else:
            padded = self.add(d.ConcatOp([x, self.constant(np.zeros([*rest, extra]))], len(rest)))
        wide = self.argument(self.pick([*rest, channels + extra], [*rest, channels + extra], [1]))
        return self.add(d.AddOp(*self.pick((wide, padded), (padded, wide))))

    def step_concat(self, x):
        shape, axis = list(d.shape_of(x)), int(self.rng.integers(self.rank(x)))
        shape[axis] = self.pick(1, 2)
        parts = [x]
        for _ in range(self.pick(0, 1, 2)):
            part = self.constant(np.zeros(shape)) if self.chance(0.7) else self.factors(shape)
            parts.insert(self.pick(0, len(parts)), part)
        return self.add(d.ConcatOp(parts, axis))

    def step_activation(self, x):
        kind = self.pick(d.ReluOp, d.TanhOp, d.AbsOp, d.CopyOp, d.HardSwishOp, "swish", "twice")
        if kind == "swish":
            return self.add(d.MulOp(x, self.add(d.SigmoidOp(x))))
        if kind == "twice":
            return self.add(d.AddOp(self.add(d.TanhOp(x)), self.add(d.TanhOp(x))))
        return self.add(kind(x))

    def step_reshape(self, x):
        shape = self.other_shape(x, self.pick(1, 2, 3, 4, 5))
        y = self.add(d.ReshapeOp(x, shape))
        if self.chance(0.2):
            other = self.add(d.ReshapeOp(self.argument(d.shape_of(x)), shape))
            return self.add(d.SubOp(y, other))
        return self.pick(self.step_arithmetic, self.step_activation, self.step_transpose)(y)

    def step_transpose(self, x):
        for _ in range(self.pick(1, 2)):
            x = self.add(d.TransposeOp(x, self.rng.permutation(self.rank(x))))
        return x

    def step_slice(self, x):
        for _ in range(self.pick(1, 2)):
            ranges = [
                range(n)[self.pick(0, 0, n // 3) :][:: self.pick(1, 1, 1, 2, -1, -2)]
                for n in d.shape_of(x)
            ]
            starts, steps = [r.start for r in ranges], [r.step for r in ranges]
            x = self.add(d.SliceOp(x, starts, [len(r) for r in ranges], steps))
        return x

    def step_reduce(self, x):
        axes = [axis for axis in range(self.rank(x)) if self.chance(0.3)] or [0]
        return self.add(self.pick(d.MeanOp, d.ReduceMaxOp, d.ReduceMinOp)(x, axes))

    def step_repeat(self, x):
        if self.chance(0.5):
            return self.add(d.TileOp(x, [self.pick(1, 1, 1, 2) for _ in d.shape_of(x)]))
        x = self.image(x)
        size = [n + self.pick(0, 0, 2) for n in d.shape_of(x)[1:3]]
        coordinates = self.pick("asymmetric", "align_corners", "half_pixel")
        return self.add(d.ResizeOp(x, size, self.pick("bilinear", "nearest"), coordinates))

    def step_constant_expression(self, x):
        channels = d.shape_of(x)[-1]
        column = self.add(d.SubOp(self.factors([channels, 1]), self.factors([])))
        row = self.add(d.ReshapeOp(self.add(d.TanhOp(column)), [channels]))
        return self.add(d.AddOp(x, row))
