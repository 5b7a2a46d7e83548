"""Convolutions and pools over NHWC tensors.

Pairs are [height, width]. Pads are [top, left, bottom, right].
"""

import math
from abc import ABC
from collections.abc import Sequence
from typing import cast

import numpy as np
from xdsl.ir import SSAValue
from xdsl.irdl import irdl_op_definition, operand_def, prop_def

from .attributes import Ints
from .base import GraphOp, common_dtype
from .linear import WeightedOp, check_bias
from .tensors import MAX_ELEMENTS, Shape, Spec, require, shape_of, spec_of, tensor_type
from .traits import EVERYWHERE, Access, KeepsScale, Reach, Reads, Windowed

ONES = Ints((1, 1))
NO_PADS = Ints((0, 0, 0, 0))
MAX_STEP = 2**15


def nhwc(value: SSAValue, role: str = "input") -> Shape:
    shape = shape_of(value)
    require(len(shape) == 4, f"{role} must have rank 4, not {len(shape)}")
    return shape


def _check(name: str, values: Ints, count: int, lowest: int) -> Shape:
    require(len(values.data) == count, f"expected {count} {name}, got {len(values.data)}")
    require(
        all(lowest <= n <= MAX_STEP for n in values.data),
        f"{name} {values.bare()} must be from {lowest} to {MAX_STEP}",
    )
    return values.data


def _positions(size: Shape, window: Shape, strides: Ints, pads: Shape) -> Shape:
    """How many places a window takes along the height and the width."""
    steps = _check("strides", strides, 2, 1)
    padded = [size[i] + pads[i] + pads[i + 2] for i in range(2)]
    require(
        all(k <= n <= MAX_ELEMENTS for k, n in zip(window, padded, strict=True)),
        f"a window of {list(window)} does not fit in the padded input, {padded}",
    )
    return tuple((padded[i] - window[i]) // steps[i] + 1 for i in range(2))


def _sliding(window: Shape, strides: Shape, pads: Shape, same_channel: bool) -> Access:
    y, x = (
        Reach(strides[i], pads[i], window[i]) if pads[i + 2] < window[i] else EVERYWHERE
        for i in range(2)
    )
    return Access(y, x, same_channel, same_batch=True)


class ConvolutionOp(WeightedOp, ABC):
    """A convolution whose padding is zeros. The weights need not be constant."""

    strides = prop_def(Ints, default_value=ONES)
    dilations = prop_def(Ints, default_value=ONES)
    pads = prop_def(Ints, default_value=NO_PADS)

    def __init__(
        self,
        input: SSAValue,
        weights: SSAValue,
        bias: SSAValue | None = None,
        *,
        strides: Sequence[int] = ONES.data,
        dilations: Sequence[int] = ONES.data,
        pads: Sequence[int] = NO_PADS.data,
    ) -> None:
        super().__init__(
            [input, weights, bias],
            strides=Ints.of(strides),
            dilations=Ints.of(dilations),
            pads=Ints.of(pads),
        )

    @property
    def window(self) -> Shape:
        return nhwc(self.weights, "weights")[1:3]

    @property
    def dilated_window(self) -> Shape:
        dilations = _check("dilations", self.dilations, 2, 1)
        return tuple((k - 1) * d + 1 for k, d in zip(self.window, dilations, strict=True))

    @property
    def keeps_channels_apart(self) -> bool:
        return False

    def access(self, index: int) -> Access:
        geometry = self.dilated_window, self.strides.data, self.pads.data
        return _sliding(*geometry, self.keeps_channels_apart) if index == 0 else Access()

    def result_with(self, channels: int) -> Spec:
        check_bias(self.bias, channels)
        reach = self.dilated_window
        source = nhwc(self.input)
        size = _positions(source[1:3], reach, self.strides, _check("pads", self.pads, 4, 0))
        return Spec((source[0], *size, channels), self.result_dtype())


@irdl_op_definition
class Conv2DOp(ConvolutionOp):
    """Convolution with OHWI weights. An input with `g` times I channels makes `g` groups."""

    name = "tflgpu.conv2d"

    @property
    def groups(self) -> int:
        return shape_of(self.input)[3] // shape_of(self.weights)[3]

    def infer(self) -> Spec:
        channels = nhwc(self.input)[3]
        outputs, _, _, depth = nhwc(self.weights, "weights")
        require(
            channels % depth == 0 and outputs % self.groups == 0,
            f"weights from {depth} to {outputs} channels don't fit an input with {channels}",
        )
        return self.result_with(outputs)


@irdl_op_definition
class DepthwiseConv2DOp(ConvolutionOp):
    """Convolution by channel, with 1HWO weights. Output `o` reads input `o / multiplier`."""

    name = "tflgpu.depthwise_conv2d"

    @property
    def outputs_axis(self) -> int:
        return 3

    @property
    def multiplier(self) -> int:
        return shape_of(self.weights)[3] // shape_of(self.input)[3]

    @property
    def keeps_channels_apart(self) -> bool:
        return self.multiplier == 1

    @property
    def flops(self) -> int:
        return 2 * spec_of(self.result).size * math.prod(self.window)

    def infer(self) -> Spec:
        channels = nhwc(self.input)[3]
        weights = nhwc(self.weights, "weights")
        require(
            weights[0] == 1 and weights[3] % channels == 0,
            f"weights must be [1, H, W, a multiple of {channels}], not {list(weights)}",
        )
        return self.result_with(weights[3])


@irdl_op_definition
class TransposeConv2DOp(WeightedOp):
    """Pixel `i` and tap `k` of OHWI weights add into output `i * stride + k - pad`.

    The size is `(n - 1) * stride + kernel - both pads + output_padding`; the last may be negative.
    """

    name = "tflgpu.transpose_conv2d"

    strides = prop_def(Ints, default_value=ONES)
    pads = prop_def(Ints, default_value=NO_PADS)
    output_padding = prop_def(Ints, default_value=Ints((0, 0)))

    def __init__(
        self,
        input: SSAValue,
        weights: SSAValue,
        bias: SSAValue | None = None,
        *,
        strides: Sequence[int] = ONES.data,
        pads: Sequence[int] = NO_PADS.data,
        output_padding: Sequence[int] = (0, 0),
    ) -> None:
        super().__init__(
            [input, weights, bias],
            strides=Ints.of(strides),
            pads=Ints.of(pads),
            output_padding=Ints.of(output_padding),
        )

    @property
    def window(self) -> Shape:
        return nhwc(self.weights, "weights")[1:3]

    @property
    def flops(self) -> int:
        return 2 * math.prod(shape_of(self.input)[:3]) * spec_of(self.weights).size

    def infer(self) -> Spec:
        source = nhwc(self.input)
        weights = nhwc(self.weights, "weights")
        require(
            source[3] == weights[3],
            f"weights for {weights[3]} channels don't fit an input with {source[3]}",
        )
        check_bias(self.bias, weights[0])
        strides = _check("strides", self.strides, 2, 1)
        pads = _check("pads", self.pads, 4, 0)
        extra = _check("output_padding", self.output_padding, 2, -MAX_STEP)
        size = [
            (source[i + 1] - 1) * strides[i] + weights[i + 1] - pads[i] - pads[i + 2] + extra[i]
            for i in range(2)
        ]
        return Spec((source[0], *size, weights[0]), self.result_dtype())


class _FixedWindowOp(GraphOp, Windowed, ABC):
    @property
    def taps(self) -> int:
        return math.prod(cast(Ints, self.properties["window"]).data)

    def reads(self, operand: SSAValue) -> Reads:
        """In a loop over the window, which counts as two places since it may be unrolled."""
        return Reads(self.taps * spec_of(self.result).size, places=2)


class PoolOp(_FixedWindowOp, ABC):
    """`zero_pads` surround the input and count as zeros. `pads`, around those, are ignored."""

    input = operand_def()
    window = prop_def(Ints)
    strides = prop_def(Ints, default_value=ONES)
    pads = prop_def(Ints, default_value=NO_PADS)
    zero_pads = prop_def(Ints, default_value=NO_PADS)

    def __init__(
        self,
        input: SSAValue,
        window: Sequence[int],
        *,
        strides: Sequence[int] = ONES.data,
        pads: Sequence[int] = NO_PADS.data,
        zero_pads: Sequence[int] = NO_PADS.data,
    ) -> None:
        super().__init__(
            [input],
            window=Ints.of(window),
            strides=Ints.of(strides),
            pads=Ints.of(pads),
            zero_pads=Ints.of(zero_pads),
        )

    @property
    def is_global(self) -> bool:
        return self.window.data == shape_of(self.input)[1:3] and not any(self.all_pads)

    @property
    def all_pads(self) -> Shape:
        return tuple(a + b for a, b in zip(self.pads.data, self.zero_pads.data, strict=True))

    @property
    def flops(self) -> int:
        return spec_of(self.result).size * self.taps

    def access(self, index: int) -> Access:
        return _sliding(self.window.data, self.strides.data, self.all_pads, same_channel=True)

    def infer(self) -> Spec:
        source = nhwc(self.input)
        window = _check("window sizes", self.window, 2, 1)
        _check("pads", self.pads, 4, 0)
        _check("zero_pads", self.zero_pads, 4, 0)
        size = _positions(source[1:3], window, self.strides, self.all_pads)
        dtype = common_dtype(self.input, kinds="fiu")
        require(dtype.kind == "f" or dtype.itemsize <= 2, f"does not take {dtype} operands")
        return Spec((source[0], *size, source[3]), dtype)


@irdl_op_definition
class MaxPool2DOp(PoolOp, KeepsScale):
    """The maximum of each window. `zero_pads` count as zeros; `pads`, around them, are ignored."""

    name = "tflgpu.max_pool2d"


@irdl_op_definition
class AveragePool2DOp(PoolOp, KeepsScale):
    """The mean of each window. `zero_pads` count as zeros; `pads`, around them, are ignored.

    Integers round to the nearest, with ties going away from zero.
    """

    name = "tflgpu.average_pool2d"


@irdl_op_definition
class ArgMaxPool2DOp(PoolOp):
    """Where in its window `max_pool2d` finds its first maximum: `y * window width + x`, as i32."""

    name = "tflgpu.argmax_pool2d"

    def infer(self) -> Spec:
        common_dtype(self.input, kinds="f")
        return Spec(super().infer().shape, np.dtype(np.int32))


@irdl_op_definition
class MaxUnpool2DOp(_FixedWindowOp):
    """Puts each value where its `argmax_pool2d` index points, and zeros elsewhere.

    Values that land on one place add up. An index outside the window drops its value.
    """

    name = "tflgpu.max_unpool2d"

    input = operand_def()
    indices = operand_def()
    window = prop_def(Ints)
    strides = prop_def(Ints, default_value=ONES)
    pads = prop_def(Ints, default_value=NO_PADS)

    def __init__(
        self,
        input: SSAValue,
        indices: SSAValue,
        size: Sequence[int],
        window: Sequence[int],
        *,
        strides: Sequence[int] = ONES.data,
        pads: Sequence[int] = NO_PADS.data,
    ) -> None:
        super().__init__(
            [input, indices],
            tensor_type((1, *size, 1)),
            window=Ints.of(window),
            strides=Ints.of(strides),
            pads=Ints.of(pads),
        )

    def infer(self) -> Spec:
        source = nhwc(self.input)
        require(
            spec_of(self.indices) == (source, np.int32), "indices must be i32, shaped as the input"
        )
        _check("window sizes", self.window, 2, 1)
        _check("strides", self.strides, 2, 1)
        _check("pads", self.pads, 4, 0)
        size = nhwc(self.result, "result")[1:3]
        return Spec((source[0], *size, source[3]), common_dtype(self.input, kinds="f"))
