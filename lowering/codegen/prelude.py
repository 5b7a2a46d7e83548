"""The generated head of a kernel. To reading and storing, it adds packed weights and further
launches."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np
from xdsl.ir import SSAValue

from ... import dialects as d
from ...dialects.layout import bhwc_of, ceil_div
from ...dialects.scaled_data import scaled_data
from ...dialects.target import Allocation
from ...dialects.tensors import Array, DType, spec_of
from ...errors import CompileError
from ..selection.site import Site
from .accessors import BufferAccessor, dense
from .arguments import Arguments
from .ctext import cl_file, pointer_to
from .kernel_text import Launch
from .storing import Storing

Packer = Callable[[Array], Array]
"""Rearranges weights into a kernel's layout. It may only move them and add zeros."""

MAX_RUNTIME_WEIGHTS = 2**26
"""Their packing is described by a table with as many elements."""


class Prelude(Storing):
    def __init__(self, site: Site, arguments: Arguments) -> None:
        super().__init__(site, arguments)
        self.earlier: list[tuple[Prelude, Launch]] = []
        self.is_joinable = True
        """A kernel whose launch is better left alone clears this."""

    def launch_first(self, emit: Callable[[Prelude], Launch], **handed: Allocation) -> None:
        """Run another launch ahead of this one. `emit` fills a prelude of its own.

        It writes the scratch memory that is `handed` to this one, and both see it by that name.
        """
        code = Prelude(self.site, self.arguments.for_another_launch())
        for name, scratch in handed.items():
            code.define(**{name: code.arguments.writes(scratch)})
            self.define(**{name: self.arguments.reads(scratch)})
        launch = emit(code)
        self.earlier += [*code.earlier, (code, launch)]

    def packed(self, weights: SSAValue, pack: Packer, half: bool, space: str) -> BufferAccessor:
        """The weights in a kernel's layout, as one long row."""
        dtype = np.dtype(np.float16 if half else np.float32)
        if space == "global" and (scaled := self._scaled(weights, pack, dtype)):
            return scaled
        if (array := d.constant_value(weights)) is not None:
            with np.errstate(over="ignore"):
                return self.constant_row(pack(array.astype(dtype, copy=False)), space)
        return self._repacked(weights, pack, dtype)

    def _scaled(self, weights: SSAValue, pack: Packer, dtype: DType) -> BufferAccessor | None:
        """Quantised weights keep their bits in the program, and are floats only on the device."""
        table = d.quantized_constant(weights)
        if not table or table.block_zero_points is not None:
            return None
        if not np.isfinite(table.block_scales).all():
            return None
        integers = pack(table.integers)
        numbers = np.arange(1, table.blocks + 1, dtype=np.min_scalar_type(table.blocks))
        blocks = pack(numbers.repeat(table.block.data).reshape(d.shape_of(weights)))
        data = scaled_data(integers, table.bits.data, blocks, table.block_scales, dtype)
        if len(data.data) >= integers.size * dtype.itemsize:
            return None
        return dense(pointer_to(dtype, self.arguments.shared_data(data)), (integers.size,), dtype)

    def constant_row(self, array: Array, space: str = "global") -> BufferAccessor:
        return dense(self.arguments.data(array, space), (array.size,), array.dtype, space)

    def _repacked(self, weights: SSAValue, pack: Packer, dtype: DType) -> BufferAccessor:
        """Weights that are not constant get their layout from a launch of their own."""
        spec = spec_of(weights)
        if spec.size > MAX_RUNTIME_WEIGHTS:
            raise CompileError(
                f"weights of shape {list(spec.shape)} that are not constant are above the "
                f"limit of {MAX_RUNTIME_WEIGHTS:,} elements"
            )
        # For each packed element, one more than its index in the weights; 0 for a zero.
        sources = pack(np.arange(1, spec.size + 1, dtype=np.int32).reshape(spec.shape))
        scratch = self.arguments.scratch(dtype, sources.size)
        threads = min(64, self.target.device.max_threads)

        def repack(code: Prelude) -> Launch:
            code.define(COUNT=sources.size, TO_HALF=dtype == np.float16)
            read = code.half_reader if dtype == np.float16 else code.reader
            code.define(input=read(weights, 1), sources=code.arguments.data(sources))
            code.define(**bhwc_of(weights).defines("SRC"), REPACKED=code.arguments.writes(scratch))
            groups = (ceil_div(sources.size, threads), 1, 1)
            return Launch(cl_file("codegen/repack"), groups, threads, "repack")

        self.launch_first(repack)
        return dense(self.arguments.reads(scratch), (sources.size,), dtype)

    def weights(self, value: SSAValue, pack: Packer, lanes: int, space: str = "global") -> str:
        """A macro from an index to that vector of the packed weights."""
        return self.indexed(self.packed(value, pack, self.target.halves_layers, space), lanes)

    def indexed(self, packed: BufferAccessor, lanes: int) -> str:
        name = self.fresh_name("weights")
        read = packed.read(f"{packed.pointer} + (i) * {lanes}", lanes)
        self.include(f"#define {name}(i) ({read})\n")
        return name
