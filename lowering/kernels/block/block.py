"""One launch for several layers, or for one layer whose sums must be split to fill the GPU."""

from collections.abc import Iterable
from textwrap import indent

import numpy as np

from .... import dialects as d
from ....dialects.kernel import local_array
from ....dialects.layout import bhwc_of, ceil_div
from ....dialects.tensors import Array
from ...codegen.accessors import TileAccessor
from ...codegen.ctext import cl_file, float_literal, instantiate
from ...codegen.prelude import Prelude
from ...codegen.readers.windows import window_sizes
from ...instructions import PREFETCH_SINK
from ...selection.cost import Work
from ...selection.site import Site
from ..base import Kernel, Launch, Sizes
from ..bytes import byte_layer, use_dots
from ..conv.gemm import gemm_of
from ..depthwise.depthwise import emit_strip
from ..map.map import map_statement
from ..packing import padded, panels
from ..reduce.reduce import reduced_count
from .block_plan import BlockPlan, Planned, Tile, can_be_stage, origin_of, tiles_for
from .prefetch import Weights, prefetches
from .stages import reduced_extents


def _plan(site: Site, sizes: Sizes) -> BlockPlan | None:
    stages = site.stages or [site]
    plan = BlockPlan(stages[-1], Tile(**sizes))
    return plan if all(map(plan.prepend, reversed(stages))) else None


def _fragments(tiles: Array, columns: int, weight_bytes: int) -> Array:
    """From [channel tile, depth, channels] to the order in which a warp's lanes read them.

    Column `g` of half `h` of a block is channel `g // 2 * 4 + h * 2 + g % 2`, so that a lane's four
    sums are one vector. A lane reads 16 bytes at a time, at most. Bytes come as words.
    """
    tiles = padded(tiles, 1, 1, 16 * columns)
    elements = 1 if weight_bytes == 1 else 4
    steps = tiles.shape[1] // (4 * elements)
    blocks = tiles.reshape(len(tiles), steps, 4, elements, -1, columns, 4, 2, 2)
    return np.einsum("nstegjqhr->ngsj" + ("hqrte" if weight_bytes == 4 else "qrthe"), blocks)


def _packed_weights(planned: Planned, code: Prelude) -> Weights:
    gemm = gemm_of(planned.site)
    width = 4 * planned.slices
    columns = planned.schedule.columns
    vectors = (4 if columns else 1) * planned.schedule.padded_steps
    if planned.site.multiplies_integers:
        layer = byte_layer(planned.site)
        words = panels(layer.words(), 1, width, vectors)[0]
        return layer.weights(code, _fragments(words, columns, 1) if columns else words, 4)

    def pack(weights: Array) -> Array:
        """[channel tile, 4 inputs, step, channels], but for the tensor cores."""
        tiles = panels(gemm.arrange(weights), 4, width, 4 * vectors)[0]
        if columns:
            return _fragments(tiles, columns, 2 if code.target.stores_half else 4)
        return tiles.reshape(len(tiles), -1, 4, width).swapaxes(1, 2)

    packed = code.packed(gemm.weights, pack, code.target.stores_half, "global")
    return packed, code.indexed(packed, 4)


def _convolution(planned: Planned, weights: Weights, code: Prelude) -> dict[str, object]:
    site = planned.site
    gemm = gemm_of(site)
    packed, read_weights = weights
    has_bytes = site.multiplies_integers
    values: dict[str, object] = {
        **window_sizes(gemm.input, gemm.window, gemm.strides, gemm.pads, gemm.dilations),
        "padded": any(gemm.pads),
        "depth": ceil_div(gemm.depth, 4),
        "weights": read_weights,
        "bytes": has_bytes,
        "vector": "int" if has_bytes else "float4",
    }
    if planned.schedule.columns:
        numbers = "bytes" if has_bytes else "floats"
        code.use("mma")
        code.define(HALF_WEIGHTS=code.target.stores_half)
        code.include(cl_file("kernels/split_floats"))
        code.include(cl_file(f"kernels/block/blocks_of_{numbers}"))
        values |= {
            "multiply": f"multiply_{numbers}",
            "weights": packed.pointer,
            "fragment": "uint2" if has_bytes else "uint4",
            "fragments": 2 if packed.dtype == np.float32 else 1,
        }
    if has_bytes:
        layer = byte_layer(site)
        layer.prepare_store(code, 4)
        use_dots(code, 4)
        return values | {"input": layer.reader(code), **layer.constants}
    read = code.clean_reader(gemm.input, 4)
    return values | {"input": read, "padding_word": 0, "input_flip": 0, "weights_zero": 0}


def _reduction(site: Site, code: Prelude) -> dict[str, object]:
    op = site.anchor_as(d.ReductionOp)
    return {
        **dict(zip(("height", "width", "depth"), reduced_extents(op), strict=True)),
        "reduces_channels": bhwc_of(op.input).channels != site.bhwc.channels,
        "scale": float_literal(1 / reduced_count(op) if isinstance(op, d.MeanOp) else 1),
        "input": code.clean_reader(op.input, 4),
    }


def _emit_stage(
    plan: BlockPlan, planned: Planned, scratch: int, weights: Weights | None, code: Prelude
) -> list[str]:
    """Define the stage's functions, and give their names. A barrier must part them."""
    site, stage, footprint, slices, schedule = planned
    bhwc = site.bhwc
    down, across, _ = plan.tile.counts(plan.bhwc)
    name = code.fresh_name(f"{stage.kind}_stage")
    values: dict[str, object] = {
        **bhwc.defines("DST"),
        **schedule._asdict(),
        **dict(zip(("top", "left", "first_channel"), origin_of(footprint, slices), strict=True)),
        "batch": "TILE.b" if bhwc.batch > 1 else 0,
        "region_width": footprint.x.extent,
        "overhangs": footprint.y.overhangs(down, bhwc.height)
        or footprint.x.overhangs(across, bhwc.width),
        "pixels": footprint.pixels,
        "slices": slices,
        "steps": stage.steps,
        "scratch": scratch,
        "sum": "int" if site.multiplies_integers else "float",
        "is_strip": stage.kind == "depthwise",
    }

    def text(part: str, **changes: object) -> str:
        return instantiate(f"kernels/block/stage_{part}", name=name, **values | changes)

    def each(statements: str, function: str = name, **changes: object) -> str:
        return text("each", function=function, statements=indent(statements, "    "), **changes)

    code.include(text("region"))
    if weights:
        values |= _convolution(planned, weights, code) | {"store": code.store(site, 4)}
        code.include(text("window") + text("mma" if schedule.columns else "conv"))
    elif stage.kind == "reduce":
        values |= _reduction(site, code) | {"store": code.store(site, 4)}
        code.include(each(text("reduce")))
    elif stage.kind == "depthwise":
        strip = emit_strip(site, schedule.rows, 4, code, schedule.is_rolled)
        code.include(each(f"{strip}(CONTEXT, p, c, true);\n"))
    else:
        code.include(each(f"{map_statement(site, 4, code)};\n"))
    if schedule.splits == 1:
        return [name]
    code.include(each(text("combine"), f"{name}_combine", rows=1, splits=1))
    return [name, f"{name}_combine"]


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
        return Tile(1, 1, min(site.bhwc.slices(), self.SIZES["slices"][-1]), threads)._asdict()

    def candidates(self, site: Site) -> Iterable[Sizes]:
        tiles = tiles_for(site.bhwc, site.target.device.compute_units, site.target.largest_group)
        return (tile._asdict() for tile in tiles)

    def declines(self, site: Site, sizes: Sizes) -> str | None:
        plan = _plan(site, sizes)
        return None if plan and plan.fits() else "its stages can't be kept in local memory"

    def work(self, site: Site, sizes: Sizes) -> Work | None:
        plan = _plan(site, sizes)
        return plan.work if plan else None

    def emit(self, site: Site, sizes: Sizes, code: Prelude) -> Launch:
        plan = _plan(site, sizes)
        assert plan is not None
        offsets, total = plan.local_layout()
        down, across, shares = plan.tile.counts(plan.bhwc)
        code.define(TILES_Y=down, TILES_X=across, CHANNEL_TILES=shares, THREADS=plan.tile.threads)
        code.add_context("local float4 *", "tiles")
        code.include(cl_file("kernels/block/block"))
        convolutions = (planned for planned in plan.stages[::-1] if planned.stage.kind == "conv")
        weights = {planned: _packed_weights(planned, code) for planned in convolutions}
        after_weights = code.arguments.data_bytes()
        calls: list[str] = []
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
            calls += _emit_stage(plan, planned, offsets[2 * index + 1], weights.get(planned), code)
        statements = [" barrier(CLK_LOCAL_MEM_FENCE);\n  ".join(f"{n}(CONTEXT);" for n in calls)]
        others = range(after_weights, code.arguments.data_bytes())
        if first := list(prefetches(plan, weights, others, code)):
            statements = [*first, *statements, "AWAIT_PREFETCHES;"]
        body = "\n  ".join(["KERNEL_BODY {", *statements]) + "\n}\n"
        arrays = [local_array("float4", "tiles", total), PREFETCH_SINK]
        return Launch(body, (plan.tile.groups(plan.bhwc), 1, 1), plan.tile.threads, None, arrays)
