"""One launch for several layers, or for one layer whose sums must be split to fill the GPU."""

from collections.abc import Iterable

import numpy as np

from .... import dialects as d
from ....dialects.kernel import local_array
from ....dialects.layout import bhwc_of, ceil_div
from ....dialects.tensors import Array
from ...codegen.accessors import BufferAccessor, TileAccessor
from ...codegen.ctext import cl_file, float_literal, instantiate
from ...codegen.prelude import Prelude
from ...codegen.readers.windows import convolution_sizes, window_sizes
from ...instructions import PREFETCH_SINK
from ...selection.cost import Work
from ...selection.site import Site
from ..base import Kernel, Launch, Sizes
from ..bytes import byte_layer, use_dots
from ..conv.gemm import gemm_of
from ..depthwise.depthwise import emit_strip
from ..packing import padded, panels
from ..reduce.reduce import reduced_count
from .block_plan import BlockPlan, Planned, Tile, can_be_stage, origin_of, tiles_for
from .footprints import Span
from .prefetch import emit_prefetches
from .schedules import batches, is_rolled, own_pixels
from .stages import reduced_extents

_BARRIER = "barrier(CLK_LOCAL_MEM_FENCE);"


def _plan(site: Site, sizes: Sizes) -> BlockPlan | None:
    stages = site.stages or [site]
    plan = BlockPlan(stages[-1], Tile(**sizes))
    return plan if all(map(plan.prepend, reversed(stages))) else None


def _overhangs(span: Span, tiles: int, size: int) -> bool:
    return span.start < 0 or (tiles - 1) * span.step + span.start + span.extent > size


def _batches(planned: Planned) -> tuple[int, int]:
    rows, splits, _, columns = planned.schedule
    return batches(planned.stage, planned.pixels, rows, splits, columns)


def _fragments(tiles: Array, columns: int, is_half: bool) -> Array:
    """From [channel tile, depth, channels] to the order in which a warp's lanes read them.

    Column `g` of half `h` of a block is channel `g // 2 * 4 + h * 2 + g % 2`, so that a lane's four
    sums are one vector. A lane reads 16 bytes at a time.
    """
    tiles = padded(tiles, 1, 1, 16 * columns)
    blocks = tiles.reshape(len(tiles), tiles.shape[1] // 16, 4, 4, -1, columns, 4, 2, 2)
    return np.einsum("nstegjqhr->ngsj" + ("qrthe" if is_half else "hqrte"), blocks)


def _byte_fragments(tiles: Array, columns: int) -> Array:
    """The same from words. A lane reads two of them, one for each half."""
    tiles = padded(tiles, 1, 1, 16 * columns)
    blocks = tiles.reshape(len(tiles), tiles.shape[1] // 4, 4, -1, columns, 4, 2, 2)
    return np.einsum("nstgjqhr->ngsjqrth", blocks)


def _packed_weights(planned: Planned, code: Prelude) -> tuple[BufferAccessor, str]:
    """With a macro from an index to that vector."""
    gemm = gemm_of(planned.site)
    width = 4 * planned.slices
    columns = planned.schedule.columns
    vectors = (4 if columns else 1) * _batches(planned)[1]
    if planned.site.multiplies_integers:
        layer = byte_layer(planned.site)
        words = panels(layer.words(), 1, width, vectors)[0]
        return layer.weights(code, _byte_fragments(words, columns) if columns else words, 4)

    def pack(weights: Array) -> Array:
        """[channel tile, 4 inputs, step, channels], but for the tensor cores."""
        tiles = panels(gemm.arrange(weights), 4, width, 4 * vectors)[0]
        if columns:
            return _fragments(tiles, columns, code.target.stores_half)
        return tiles.reshape(len(tiles), -1, 4, width).swapaxes(1, 2)

    packed = code.packed(gemm.weights, pack, code.target.stores_half, "global")
    return packed, code.indexed(packed, 4)


def _operands(site: Site, code: Prelude) -> dict[str, object]:
    """What differs between a convolution of floats and one of bytes."""
    if not site.multiplies_integers:
        read = code.clean_reader(gemm_of(site).input, 4)
        return {"input": read, "vector": "float4", "padding_word": 0, "bytes": False}
    layer = byte_layer(site)
    layer.prepare_store(code, 4)
    use_dots(code, 4)
    return {"input": layer.reader(code), "vector": "int", "bytes": True, **layer.constants}


def _convolution(planned: Planned, code: Prelude) -> dict[str, object]:
    op, gemm = planned.site.anchor, gemm_of(planned.site)
    is_conv = isinstance(op, d.Conv2DOp)
    window = convolution_sizes(op) if is_conv else window_sizes(gemm.input, (1, 1), (1, 1), (0, 0))
    return {
        **window,
        "padded": any(gemm.pads),
        "depth": ceil_div(gemm.depth, 4),
        **dict(zip(("batch_steps", "padded_steps"), _batches(planned), strict=True)),
        "columns": planned.schedule.columns,
        "own_pixels": own_pixels(planned.schedule.rows, planned.pixels),
        "input_flip": 0,
        "weights_zero": 0,
        **_operands(planned.site, code),
        "store": code.store(planned.site, 4),
    }


def _reduction(planned: Planned, code: Prelude) -> dict[str, object]:
    op = planned.site.anchor
    assert isinstance(op, d.ReductionOp)
    return {
        **dict(zip(("height", "width", "depth"), reduced_extents(op), strict=True)),
        "reduces_channels": bhwc_of(op.input).channels != planned.site.bhwc.channels,
        "scale": float_literal(1 / reduced_count(op) if isinstance(op, d.MeanOp) else 1),
        "input": code.clean_reader(op.input, 4),
        "store": code.store(planned.site, 4),
    }


def _depthwise(planned: Planned, code: Prelude) -> dict[str, object]:
    columns = planned.schedule.rows
    return {"strip": emit_strip(planned.site, columns, 4, code, is_rolled(planned.stage, columns))}


def _map(planned: Planned, code: Prelude) -> dict[str, object]:
    return {"compute": code.reader(planned.site.root, 4), "store": code.writer(planned.site, 4)}


_PLACEHOLDERS = {"conv": _convolution, "reduce": _reduction, "depthwise": _depthwise, "map": _map}


def _emit_stage(
    plan: BlockPlan, planned: Planned, scratch: int, weights: str | None, code: Prelude
) -> list[str]:
    """Define the stage's functions, and return the calls."""
    bhwc, footprint, kind = planned.site.bhwc, planned.footprint, planned.stage.kind
    (down, across, _), name = plan.tile.counts(plan.bhwc), code.fresh_name(f"{kind}_stage")
    numbers = "bytes" if planned.site.multiplies_integers else "floats"
    if is_mma := planned.schedule.columns > 0:
        code.use("mma")
        code.define(HALF_WEIGHTS=code.target.stores_half)
        code.include(cl_file("kernels/split_floats"))
        code.include(cl_file(f"kernels/block/blocks_of_{numbers}"))
    values = {
        **dict(
            zip(
                ("top", "left", "first_channel"),
                origin_of(planned.footprint, planned.slices),
                strict=True,
            )
        ),
        "batch": "TILE.b" if bhwc.batch > 1 else 0,
        "region_width": footprint.x.extent,
        "overhangs": _overhangs(footprint.y, down, bhwc.height)
        or _overhangs(footprint.x, across, bhwc.width),
        "output_height": bhwc.height,
        "output_width": bhwc.width,
        "channels": bhwc.channels,
        "pixels": planned.pixels,
        "slices": planned.slices,
        "steps": planned.stage.steps,
        "rows": planned.schedule.rows,
        "splits": planned.schedule.splits,
        "scratch": scratch,
        "weights": weights,
        "numbers": numbers,
        "sum": "int" if numbers == "bytes" else "float",
        **_PLACEHOLDERS[kind](planned, code),
    }
    parts = ["window", "mma" if is_mma else kind] if kind == "conv" else [kind]
    calls = [f"{name}(CONTEXT);"]
    if planned.schedule.splits > 1:
        parts.append("combine")
        calls.append(f"{name}_combine(CONTEXT);")
    for part in ("region", *parts):
        code.include(instantiate(f"kernels/block/stage_{part}", name=name, **values))
    return calls


class BlockKernel(Kernel):
    """Its sizes are the tile of the result that a work group computes."""

    name = "block"
    TAKES_INTEGERS = True
    SIZES = {
        "height": range(1, 257),
        "width": range(1, 257),
        "slices": range(1, 4097),
        "threads": range(1, 1025),
    }

    def takes(self, site: Site) -> bool:
        return all(map(can_be_stage, site.stages or [site]))

    def defaults(self, site: Site) -> Sizes:
        threads = min(64, site.target.device.max_threads)
        return {
            "height": 1,
            "width": 1,
            "slices": min(site.bhwc.slices(), 4096),
            "threads": threads,
        }

    def candidates(self, site: Site) -> Iterable[Sizes]:
        tiles = tiles_for(site.bhwc, site.target.device.compute_units, site.target.largest_group)
        return (tile._asdict() for tile in tiles)

    def declines(self, site: Site, sizes: Sizes) -> str | None:
        plan = _plan(site, sizes)
        return None if plan and plan.fits() else "its stages can't be kept in local memory"

    def local_bytes(self, site: Site, sizes: Sizes) -> int:
        plan = _plan(site, sizes)
        return 16 * plan.local_layout()[1] + PREFETCH_SINK.nbytes if plan else 0

    def work(self, site: Site, sizes: Sizes) -> Work | None:
        plan = _plan(site, sizes)
        return plan.work if plan else None

    def emit(self, site: Site, sizes: Sizes, code: Prelude) -> Launch:
        plan = _plan(site, sizes)
        assert plan is not None
        (offsets, total), calls = plan.local_layout(), list[str]()
        code.add_context("local float4 *", "tiles")
        code.include(cl_file("kernels/block/block"))
        convolutions = [planned for planned in plan.stages[::-1] if planned.stage.kind == "conv"]
        weights: dict[Planned, BufferAccessor] = {}
        reads: dict[Planned, str] = {}
        for planned in convolutions:
            weights[planned], read = _packed_weights(planned, code)
            reads[planned] = weights[planned].pointer if planned.schedule.columns else read
        after_weights = code.arguments.data_bytes()
        for index, planned in reversed(list(enumerate(plan.stages))):
            if index:
                code.tiles[planned.site.op.results[0]] = TileAccessor(
                    planned.site.bhwc.channels,
                    offsets[2 * index],
                    origin_of(planned.footprint, planned.slices),
                    planned.footprint.x.extent,
                    planned.pitch,
                    d.dtype_of(planned.site.root),
                )
            calls += _emit_stage(plan, planned, offsets[2 * index + 1], reads.get(planned), code)
        down, across, shares = plan.tile.counts(plan.bhwc)
        emit_prefetches(plan, weights, range(after_weights, code.arguments.data_bytes()), code)
        code.define(TILES_Y=down, TILES_X=across, CHANNEL_TILES=shares, THREADS=plan.tile.threads)
        code.define(STAGES="\\\n  " + f" {_BARRIER} \\\n  ".join(calls))
        groups = (plan.tile.groups(plan.bhwc), 1, 1)
        arrays = [local_array("float4", "tiles", total), PREFETCH_SINK]
        return Launch(cl_file("kernels/block/block_entry"), groups, plan.tile.threads, None, arrays)
