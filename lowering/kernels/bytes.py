"""What every kernel needs to multiply a layer of bytes, four to a word.

A layer sums `(x - input zero) * (w - weights zero)`, while an instruction multiplies stored bytes.
So a kernel sums `x * w`, with the input's zero point for its padding. It takes off `x * weights
zero`, summed in the same way, if the weights have a zero point. The bias corrects for the rest.
"""

from functools import cached_property

import numpy as np

from ... import dialects as d
from ...dialects.tensors import Array
from ..codegen.accessors import BufferAccessor, TileAccessor
from ..codegen.ctext import literal, vector
from ..codegen.prelude import Prelude
from ..selection.site import Site
from ..target import Target
from .conv.gemm import any_gemm
from .packing import padded

_TOP_BIT = 128
_NIBBLES = range(-8, 8)


def word_of(byte: int) -> int:
    """Four times the same."""
    return int(np.full(4, byte % 256, np.uint8).view(np.int32)[0])


def _takes_unsigned(target: Target) -> bool:
    dot = target.instruction("dot")
    return dot is not None and dot.unsigned_input


class ByteLayer:
    def __init__(self, site: Site) -> None:
        self.op = op = site.anchor_as(d.WeightedOp)
        self._gemm = any_gemm(site)
        """None for a depthwise layer, which has words of its own."""
        self.input_zero, stored_zero = op.zero_points.data
        self.weights_zero = stored_zero - (_TOP_BIT if d.dtype_of(op.weights) == np.uint8 else 0)
        """On the device, weights are signed."""
        is_unsigned = d.dtype_of(op.input) == np.uint8
        self.input_shift = _TOP_BIT * (_takes_unsigned(site.target) - is_unsigned)
        """What flipping its top bit adds to each input, for an instruction of the other sign."""

    @cached_property
    def centred(self) -> Array:
        """The weights less their zero point, as [phases, taps, depth, outputs]."""
        weights = d.constant_value(self.op.weights)
        assert weights is not None
        centred = weights.astype(np.int16) - self.op.zero_points.data[1]
        return self._gemm.arrange(centred) if self._gemm else centred

    @cached_property
    def has_nibbles(self) -> bool:
        """Whether two words of weights share one. Each is then read as 16 times its value."""
        fits = self.centred.min() in _NIBBLES and self.centred.max() in _NIBBLES
        return fits and self._gemm is not None and not self.weights_zero

    @property
    def constants(self) -> dict[str, str]:
        repeated = {
            "padding_word": self.input_zero,
            "input_flip": self.input_shift,
            "weights_zero": self.weights_zero,
        }
        return {
            name: f"({literal(word_of(n), np.dtype(np.int32))})" for name, n in repeated.items()
        }

    def words(self) -> Array:
        """[phases, taps, depth / 4, outputs], for a packer to rearrange. Zeros are neutral here."""
        stored = padded(self.centred, 1, 1, 4, 1) + np.int16(self.weights_zero)
        phases, taps, _, outputs = stored.shape
        fours = stored.astype(np.int8).reshape(phases, taps, -1, 4, outputs).swapaxes(3, 4)
        return np.ascontiguousarray(fours).view(np.int32)[..., 0] ^ word_of(self.weights_zero)

    def weights(
        self, code: Prelude, packed: Array, lanes: int, space: str = "global"
    ) -> tuple[BufferAccessor, str]:
        """Store the rearranged `words`. Gives them, and a macro from an index to that vector."""
        words = packed.reshape(-1, lanes) ^ word_of(self.weights_zero)
        if self.has_nibbles:
            pairs = padded(words, 2, 1) & word_of(0x0F)
            words = pairs[::2] | pairs[1::2] << 4
        accessor = code.constant_row(words, space)
        read = code.indexed(accessor, lanes)
        if not self.has_nibbles:
            return accessor, read
        name = code.fresh_name("nibbles")
        shifted = f"{read}((i) >> 1) << (int)((i) & 1 ? 0 : 4)"
        code.include(f"#define {name}(i) ({shifted} & {word_of(0xF0)})\n")
        return accessor, name

    def reader(self, code: Prelude) -> str:
        """The function that gives four channels of the input as a word."""
        source = code.source(self.op.input)
        if isinstance(source, TileAccessor):
            word = source.word
        elif isinstance(source, BufferAccessor) and holds_words(source):
            word = f"*({source.space} const int *)({source.address})"
        else:
            word = f"as_int(convert_uchar4({code.reader(self.op.input, 4)}(p, c)))"
        return code.function("word", "int", [f"return {word};"])

    def define_constants(self, code: Prelude) -> None:
        code.define(**{name.upper(): word for name, word in self.constants.items()})

    def emit(self, code: Prelude, lanes: int) -> None:
        """For a kernel of one layer: `add_dots`, the `constants`, and the corrections."""
        use_dots(code, lanes)
        self.define_constants(code)
        self.prepare_store(code, lanes)

    def prepare_store(self, code: Prelude, lanes: int, flips: bool = True) -> None:
        """Have the store of the site correct the sums. Call it ahead of `store` or `finisher`.

        A kernel that widens its input before it multiplies need not flip it.
        """
        input_zero = self.input_zero + (self.input_shift if flips else 0)
        # A transposed convolution has a row for each phase.
        channels = d.shape_of(self.op.result)[-1]
        corrections = -input_zero * self.centred.sum((1, 2), np.int64).reshape(-1, channels)
        form = "({sums} >> 4)" if self.has_nibbles else "{sums}"
        if (bias := d.constant_value(self.op.bias)) is not None:
            corrections = corrections + bias
        elif self.op.bias is not None:
            form += f" + {code.broadcast(self.op.bias, self.op.result, lanes)}"
        table = padded(corrections.astype(np.int32), 1, lanes)
        place = "c"
        if isinstance(self.op, d.TransposeConv2DOp):
            down, across = self.op.strides.data
            place = f"(p.y % {down} * {across} + p.x % {across}) * {table.shape[1]} + c"
        row = f"*(global const {vector('int', lanes)} *)({code.arguments.data(table)} + {place})"
        code.completions[self.op] = f"{form} + {row}"


def holds_words(source: BufferAccessor) -> bool:
    return source.is_aligned(4) and source.bhwc.channels % 4 == 0


def byte_layer(site: Site) -> ByteLayer:
    return site.derived(ByteLayer)


def use_dots(code: Prelude, lanes: int) -> None:
    """Define `add_dots`, for so many words of weights at once."""
    code.define(WORDS=vector("int", lanes), WORD_LANES=lanes)
    code.define(UNSIGNED_INPUT=_takes_unsigned(code.target))
    code.define(**{"EACH_WORD(f)": ", ".join(f"f(s{lane:x})" for lane in range(lanes))})
    code.use("dot")
