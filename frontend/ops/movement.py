"""Ops that rearrange, join and pad."""

import math

import numpy as np
from xdsl.ir import SSAValue

from ... import dialects as d
from ...dialects.tensors import require
from ..builder import Builder
from ..node import Node, wrap_axis
from .activation import activate
from .padding import image_size
from .registry import Kind, translates

_EXACT_FILL = 2**24
"""`tflgpu.pad` holds its fill as a float32."""


@translates("TRANSPOSE", inputs=2, kind=Kind.COPIES)
def transpose(node: Node, graph: Builder) -> SSAValue:
    """Any permutation."""
    rank = len(node.shape(0))
    order = [wrap_axis(axis, rank) for axis in node.integers(1, "permutation", rank)]
    return graph.transpose(node.input(0), order)


@translates("TILE", inputs=2, kind=Kind.COPIES)
def tile(node: Node, graph: Builder) -> SSAValue:
    """Along any axes."""
    return graph.add(d.TileOp(node.input(0), node.integers(1, "multiples")))


@translates("CONCATENATION", inputs=None, kind=Kind.RESCALES)
def concatenation(node: Node, graph: Builder) -> SSAValue:
    """Any axis. Inputs may be empty, or have different scales."""
    options = node.options("ConcatenationOptions")
    parts = [node.input(position) for position in node.positions]
    require(parts, "has no inputs")
    parts = [part for part in parts if 0 not in d.shape_of(part)] or parts
    if not node.shape(0):
        parts = [graph.reshape(part, (1,)) for part in parts]
    axis = wrap_axis(options.axis, len(d.shape_of(parts[0])))
    # One quantised part may still change its scale.
    result = graph.add(d.ConcatOp(parts, axis)) if node.is_integer else graph.concat(parts, axis)
    return activate(graph, result, options.fused_activation_function)


@translates("PACK", inputs=None, kind=Kind.COPIES)
def pack(node: Node, graph: Builder) -> SSAValue:
    """Any axis."""
    shape = node.shape(0)
    require(all(node.shape(i) == shape for i in node.positions), "its inputs differ in shape")
    axis = wrap_axis(node.options("PackOptions").axis, len(shape) + 1)
    widened = (*shape[:axis], 1, *shape[axis:])
    return graph.concat([graph.reshape(node.input(i), widened) for i in node.positions], axis)


def _amounts(node: Node, position: int, role: str, axes: int) -> tuple[list[int], list[int]]:
    """Before and after, from one row for each axis."""
    amounts = node.integers(position, role, 2 * axes)
    require(min(amounts, default=0) >= 0, f"its {role} must not be negative")
    return amounts[::2], amounts[1::2]


@translates("PAD", "PADV2", inputs=3, kind=Kind.COPIES)
def pad(node: Node, graph: Builder) -> SSAValue:
    """Any axes. The fill need not be constant."""
    x = node.input(0)
    before, after = _amounts(node, 1, "padding", len(node.shape(0)))
    if not node.has(2):
        return graph.pad(x, before, after)
    fill = graph.reshape(node.input(2), (1,) * len(before))
    require(d.dtype_of(fill) == d.dtype_of(x), "its fill and its input differ in type")
    known = d.constant_value(graph.requantize(fill, np.float32) if d.quantized_type_of(x) else fill)
    if known is not None and (known.dtype.kind == "f" or abs(known.item()) < _EXACT_FILL):
        return graph.add(d.PadOp(x, before, after, fill=float(known.item())))
    for axis, amounts in enumerate(zip(before, after, strict=True)):
        shape = d.shape_of(x)
        head, tail = (
            [graph.broadcast(fill, (*shape[:axis], n, *shape[axis + 1 :]))] if n else []
            for n in amounts
        )
        x = graph.concat([*head, x, *tail], axis)
    return x


@translates("MIRROR_PAD", inputs=2, kind=Kind.COPIES)
def mirror_pad(node: Node, graph: Builder) -> SSAValue:
    """REFLECT and SYMMETRIC, on any axes."""
    mode = node.options("MirrorPadOptions").mode
    require(mode in (0, 1), f"there is no mirror mode {mode}")
    before, after = _amounts(node, 1, "padding", len(node.shape(0)))
    return graph.add(d.PadOp(node.input(0), before, after, mode="symmetric" if mode else "reflect"))


def _shuffle(
    graph: Builder, x: SSAValue, split: list[int], order: list[int], shape: list[int]
) -> SSAValue:
    return graph.reshape(graph.transpose(graph.reshape(x, split), order), shape)


@translates("SPACE_TO_DEPTH", inputs=1, kind=Kind.COPIES)
def space_to_depth(node: Node, graph: Builder) -> SSAValue:
    """A transpose between two reshapes."""
    block = node.options("SpaceToDepthOptions").block_size
    size = image_size(node.shape(0))
    require(block > 0 and not any(n % block for n in size), f"blocks of {block} don't tile {size}")
    batch = node.shape(0)[0]
    channels = node.shape(0)[3]
    height = size[0] // block
    width = size[1] // block
    split = [batch * height, block, width, block * channels]
    shape = [batch, height, width, block * block * channels]
    return _shuffle(graph, node.input(0), split, [0, 2, 1, 3], shape)


@translates("DEPTH_TO_SPACE", inputs=1, kind=Kind.COPIES)
def depth_to_space(node: Node, graph: Builder) -> SSAValue:
    """A transpose between two reshapes."""
    block = node.options("DepthToSpaceOptions").block_size
    height, width = image_size(node.shape(0))
    batch = node.shape(0)[0]
    depth = node.shape(0)[3]
    require(block > 0 and depth % block**2 == 0, f"{depth} channels make no blocks of {block}")
    split = [batch * height, width, block, depth // block]
    shape = [batch, height * block, width * block, depth // block**2]
    return _shuffle(graph, node.input(0), split, [0, 2, 1, 3], shape)


def _blocks(node: Node) -> list[int]:
    blocks = node.integers(1, "block shape")
    require(
        0 < len(blocks) < len(node.shape(0)) and min(blocks) > 0,
        f"block shape {blocks[:8]} does not fit an input of shape {list(node.shape(0))}",
    )
    return blocks


@translates("SPACE_TO_BATCH_ND", inputs=3, kind=Kind.COPIES)
def space_to_batch(node: Node, graph: Builder) -> SSAValue:
    """A pad, then a transpose between two reshapes."""
    blocks = _blocks(node)
    count = len(blocks)
    batch, *rest = node.shape(0)
    before, after = _amounts(node, 2, "padding", count)
    tail = rest[count:]
    x = graph.pad(node.input(0), [0, *before, *[0] * len(tail)], [0, *after, *[0] * len(tail)])
    padded = list(zip(d.shape_of(x)[1:], blocks, strict=False))
    require(not any(n % block for n, block in padded), f"blocks of {blocks} don't tile its input")
    split = [batch, *(part for n, block in padded for part in (n // block, block)), math.prod(tail)]
    order = [*range(2, 2 * count + 1, 2), 0, *range(1, 2 * count + 2, 2)]
    shape = [batch * math.prod(blocks), *(n // block for n, block in padded), *tail]
    return _shuffle(graph, x, split, order, shape)


@translates("BATCH_TO_SPACE_ND", inputs=3, kind=Kind.COPIES)
def batch_to_space(node: Node, graph: Builder) -> SSAValue:
    """A transpose between two reshapes, then a slice."""
    blocks = _blocks(node)
    count = len(blocks)
    source, *rest = node.shape(0)
    batch, remainder = divmod(source, math.prod(blocks))
    require(not remainder, f"a batch of {source} makes no blocks of {blocks}")
    size = [n * block for n, block in zip(rest, blocks, strict=False)]
    tail = rest[count:]
    split = [*blocks, batch, *rest[:count], math.prod(tail)]
    order = [count, *(axis for i in range(count) for axis in (count + 1 + i, i)), 2 * count + 1]
    x = _shuffle(graph, node.input(0), split, order, [batch, *size, *tail])
    crops = zip(size, *_amounts(node, 2, "crops", count), strict=True)
    kept = [range(before, n - after) for n, before, after in crops]
    return graph.slice(x, [range(batch), *kept, *map(range, tail)])
