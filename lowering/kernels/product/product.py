"""The matrix product as a kernel, once for each instruction that it can multiply with."""

from collections.abc import Iterable
from functools import partial

import numpy as np

from .... import dialects as d
from ....dialects.kernel import LocalArray, local_array
from ....submodules import import_submodules
from ...codegen.ctext import cl_file, float_literal, register_type
from ...codegen.prelude import Prelude
from ...instructions import FMA, Instruction
from ...selection.cost import Work
from ...selection.site import Site
from ..base import Kernel, Launch, Sizes, groups_for
from ..bytes import use_dots, word_of
from .operands import Operands, operands_of
from .search import modest_tiling, tilings
from .tiling import Tiling
from .weights import emit_weights
from .work import is_short, work_of

_USUAL_SIZES = {
    "rows": (16, 32, 64),
    "columns": (16, 32, 64),
    "row_units": (1, 2, 4, 8),
    "column_units": (1, 2, 4),
    "splits": (1, 2, 4),
    "pieces": (2, 4, 8),
    "steps": (1, 2, 4),
    "buffers": (2,),
    "parts": (1, 2, 3, 4, 6, 8, 9, 12, 16),
}
_SIZE_NAMES = {"rows": "UNIT_ROWS", "columns": "UNIT_COLUMNS"}


def _emit_instruction(tiling: Tiling, code: Prelude) -> None:
    of = tiling.of
    tile = of.tile
    role = of.instruction.role
    if of.instruction.feature:
        code.use(role, tile.spelling(tiling.rows, of.type) if tile.spelling else None)
    elif of.bytes:
        use_dots(code, 4)
    code.include(cl_file(f"instructions/tiles/{role}"))
    if of.splits_floats:
        code.include(cl_file("kernels/split_floats"))
    code.define(
        LANES=of.instruction.lanes,
        TILE_ROWS=tiling.tile_rows,
        TILE_COLUMNS=tile.columns,
        TILE_PIECES=tile.pieces,
        RUN=tile.run,
        RUN_TYPE=f"Total{tile.run}",
        INPUT_PADDING=tile.padding[0],
        WEIGHT_PADDING=tile.padding[1],
        ASYNC_PRODUCTS=tile.is_async,
        HALF_OPERANDS=of.are_halves,
        BYTES=of.bytes is not None,
        TOTAL=of.total_type,
        HAS_OFFSETS=of.has_offsets,
        SPLITS_FLOATS=of.splits_floats,
        KEEPS_TOTALS=of.keeps_totals,
    )


def _emit_rows(tiling: Tiling, code: Prelude) -> None:
    of = tiling.of
    source = code.buffer(of.gemm.input)
    is_in_pieces = (
        source is not None
        and of.input_step is None
        and (of.bytes is not None or source.element == of.type)
        and source.is_aligned(of.piece_values)
        and of.gemm.depth % of.piece_values == 0
    )
    if source and is_in_pieces:
        code.define(INPUT_ADDRESS=f"({source.address})")
    elif of.bytes:
        code.define(input=of.bytes.reader(code))
    elif of.input_step:
        value = f"{code.clean_reader(of.gemm.input, 4)}(p, c)"
        steps = f"return rint({value} * {float_literal(1 / of.input_step)});"
        code.define(input=code.function("steps", "float4", [steps]))
    else:
        read = code.half_reader if of.are_halves else code.clean_reader
        code.define(input=read(of.gemm.input, 4))
    is_flipped = of.bytes is not None and of.bytes.input_shift != 0
    code.define(COPIES_INPUTS=is_in_pieces and of.has_async_copies and not is_flipped)
    if of.bytes:
        of.bytes.define_constants(code)
        if (zero := of.bytes.op.zero_points.data[0]) and of.gemm.is_padded:
            piece = code.arguments.data(np.full(4, word_of(zero), np.int32))
            code.define(PADDING_ADDRESS=f"(global const void *){piece}")
    code.define(TAPS_INNERMOST=tiling.has_taps_innermost)
    code.include(cl_file("kernels/product/rows"))


def _emit_main_loop(tiling: Tiling, entry: str, finished_type: str, code: Prelude) -> Launch:
    of = tiling.of
    code.computes_half = of.sums_halves
    code.is_joinable = is_short(tiling)
    ring_slots, side_slots = tiling.step_slots()
    code.define(
        **{_SIZE_NAMES.get(name, name.upper()): size for name, size in tiling.sizes.items()},
        COLUMN_TILES=tiling.column_tiles,
        PHASE_TILES=tiling.phase_tiles,
        PHASE="(PHASES > 1 ? (uint)get_group_id(0) / PHASE_TILES : 0)",
        INPUT_SLOTS=tiling.input_slots,
        RING_SLOTS=ring_slots,
        SIDE_SLOTS=side_slots,
        FIRST_SIDE_SLOT=tiling.first_side_slot,
        MATRICES=of.matrices,
        STORES_DIRECTLY=tiling.stores_directly,
        BATCH=tiling.batch,
        FINISHED=finished_type,
    )
    vector = "(float8)(totals[0], totals[1])" if of.matrices == 2 else "totals[0]"
    code.define(**{"SUM_VECTOR(totals)": vector})
    of.gemm.emit(of.site, code)
    code.use("async_copy")
    code.use("settle")
    code.include(cl_file("kernels/product/layout"))
    _emit_instruction(tiling, code)
    _emit_rows(tiling, code)
    emit_weights(tiling, code)
    code.include(cl_file("kernels/product/staging"))
    code.include(cl_file("kernels/product/result"))
    groups = (tiling.phase_tiles * of.gemm.phases, tiling.parts, 1)
    text = cl_file("kernels/product/product")
    return Launch(text, groups, tiling.threads, entry, _arrays(tiling))


def _emit_in_parts(tiling: Tiling, entry: str, code: Prelude) -> Launch:
    """One launch leaves each part's sums in memory, and a second one adds them up."""
    site = tiling.of.site
    gemm = tiling.of.gemm
    vectors = gemm.rows * site.bhwc.slices()
    lanes = 4 * tiling.of.matrices
    sums = f"{tiling.of.total_type}{lanes}"
    scratch = code.arguments.scratch(np.float32, tiling.parts * vectors * lanes)
    code.launch_first(partial(_emit_main_loop, tiling, entry, sums), PARTIAL=scratch)
    is_long = vectors > 512 * site.target.device.compute_units
    threads = min(512 if is_long else 128, site.target.largest_group)
    code.define(**site.bhwc.defines("DST"), ROWS=gemm.rows, OUTPUTS=gemm.outputs)
    code.define(PARTS=tiling.parts, SUM_TYPE=sums, store=code.store(site, 4))
    body = cl_file("kernels/product/combine")
    return Launch(body, groups_for(vectors, threads), threads, "product_combine")


def _arrays(tiling: Tiling) -> list[LocalArray]:
    return [local_array("uint4", "memory", tiling.local_bytes // 16)]


class Product(Kernel):
    """`rows` and `columns` are those of one unit. layout.cl explains the other sizes."""

    MOST_ANCHORS = 2
    TAKES_INTEGERS = True

    def __init__(self, instruction: Instruction) -> None:
        assert instruction.tile is not None
        self.instruction = instruction
        self.name = f"product_{instruction.role}{instruction.version or ''}"
        self.SIZES = {**_USUAL_SIZES, **instruction.tile.sizes}  # pyright: ignore[reportAttributeAccessIssue]
        self.HAS_LARGE_LOCAL = instruction.lanes > 1

    def _find_operands(self, site: Site) -> Operands | None:
        return operands_of(site, self.instruction)

    def _operands(self, site: Site) -> Operands:
        operands = site.derived(self._find_operands)
        assert operands is not None
        return operands

    def _tiling(self, site: Site, sizes: Sizes) -> Tiling:
        return Tiling(self._operands(site), **sizes)

    def takes(self, site: Site) -> bool:
        operands = site.derived(self._find_operands)
        return operands is not None and operands.matrices == len(site.anchors)

    def defaults(self, site: Site) -> Sizes:
        return modest_tiling(self._operands(site), self.SIZES).sizes

    def candidates(self, site: Site) -> Iterable[Sizes]:
        if self._refusal(site):
            return []
        found = [tiling.sizes for tiling in tilings(self._operands(site), self.SIZES)]
        return found or [self.defaults(site)]

    def threads(self, sizes: Sizes) -> int:
        return self.instruction.lanes * sizes["row_units"] * sizes["column_units"] * sizes["splits"]

    def _refusal(self, site: Site) -> str | None:
        """Whatever the sizes."""
        of = self._operands(site)
        role = self.instruction.role
        if self.instruction.feature and site.target.instruction(role) != self.instruction:
            return f"the device lacks the feature {self.instruction.feature}"
        if of.stored and of.stored.norm:
            return "it can't compute a norm"
        if of.type not in of.tile.operands or (of.splits_floats and of.unpacks):
            return f"{role} can't multiply this layer's {of.type}s"
        if of.has_offsets and of.tile.is_async:
            return f"{role} can't take weights with a zero point"
        return None

    def declines(self, site: Site, sizes: Sizes) -> str | None:
        return self._refusal(site) or self._tiling(site, sizes).misfit()

    def local_arrays(self, site: Site, sizes: Sizes) -> list[LocalArray]:
        return _arrays(self._tiling(site, sizes))

    def work(self, site: Site, sizes: Sizes) -> Work:
        return work_of(self._tiling(site, sizes))

    def emit(self, site: Site, sizes: Sizes, code: Prelude) -> Launch:
        tiling = self._tiling(site, sizes)
        code.computes_half = tiling.of.sums_halves
        if tiling.of.bytes:
            tiling.of.bytes.prepare_store(code, 4)
        if tiling.parts > 1:
            return _emit_in_parts(tiling, self.name, code)
        code.define(finish=code.finisher(site, 4), write=code.writer(site, 4))
        return _emit_main_loop(tiling, self.name, register_type(d.dtype_of(site.root), 4), code)


PRODUCTS = [
    Product(instruction)
    for vendor in import_submodules("tflgpu.lowering.instructions")
    for instruction in getattr(vendor, "INSTRUCTIONS", ())
    if instruction.tile
] + [Product(FMA)]
