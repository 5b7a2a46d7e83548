"""What the cost model counts of a product."""

from .... import dialects as d
from ....dialects.layout import ceil_div
from ...selection.cost import MOST_JOINED_FLOPS, Work
from ...selection.site import Site
from ..conv.gemm import finished_tensors
from .tiling import Tiling

_MOST_JOINED_SCALAR_FLOPS = 80_000_000
"""Scalar products need many groups on a compute unit, and a joint kernel has one."""
_JOINED_REGISTERS = 128
"""What a thread of a joint kernel has. With more, products would spill or wait for each other."""
_RESERVED_LOCAL_BYTES = 1024
"""What the driver takes for each work group."""
_REUSED_TAPS = 3
"""With the taps innermost, a pixel is read this often while it is in the first-level cache."""

# Instructions of one thread.
_STEP = 10
_COPY_INPUT = 10
_READ_INPUT_VECTOR = 20
_MOVE_PIECE = 3
_CONVERT_PIECE = 18
_READ_TENSOR_WEIGHT = 6
_WRITE_PARTIAL_SUM = 20
_ADD_SPLIT = 5
_STORE = 30
_FUSED_OP = 8
_COSTLY_OP = 80


def is_short(tiling: Tiling) -> bool:
    """Whether it is better as a step of a joint kernel than as a launch."""
    is_scalar = tiling.of.instruction.lanes == 1
    most_flops = _MOST_JOINED_SCALAR_FLOPS if is_scalar else MOST_JOINED_FLOPS
    return tiling.of.site.flops <= most_flops and tiling.registers <= _JOINED_REGISTERS


def _finishing_instructions(site: Site) -> int:
    return _STORE + sum(
        _COSTLY_OP if isinstance(op, d.Costly) else _FUSED_OP for op in site.members
    )


def _multiplying(tiling: Tiling) -> tuple[float, float]:
    """For one step: a thread's instructions, and the cycles of the matrix units or local memory."""
    of = tiling.of
    tile = of.tile
    down = tiling.rows // tiling.tile_rows
    across = tiling.columns // tile.columns
    if of.has_offsets:
        across += 1
    rounds = tiling.pieces // tile.pieces * (3 if of.splits_floats else 1)
    input_loads, weight_loads = tile.loads
    loads = down * input_loads + across * weight_loads
    instructions = rounds * (down * across * tile.issue_slots + loads) // tiling.splits
    cycles = tile.cycles * tiling.rows / tile.rows * across
    if tile.is_async:
        lines = (tiling.rows + tiling.columns) * tile.pieces / 8
        cycles = max(cycles, lines)
    else:
        subgroups = of.instruction.lanes / of.site.target.device.subgroup_size
        cycles += loads * tile.lines_a_load * subgroups
    return instructions, rounds * tiling.row_units * tiling.column_units * cycles


def _weight_instructions(tiling: Tiling) -> int:
    """Of a thread in one step, beyond moving the pieces."""
    of = tiling.of
    pieces = ceil_div(tiling.group_columns * tiling.pieces, tiling.threads)
    if of.weights == "tensor":
        return pieces * of.piece_values * _READ_TENSOR_WEIGHT
    is_converted = of.weight_bits * of.piece_values < 128
    return pieces * _CONVERT_PIECE if is_converted and not tiling.copies_weights else 0


def work_of(tiling: Tiling) -> Work:
    of = tiling.of
    site = of.site
    device = site.target.device
    threads = tiling.threads
    stages = tiling.stages
    steps = stages * tiling.steps
    is_in_parts = tiling.parts > 1
    ring_slots, side_slots = tiling.step_slots()

    reading = _COPY_INPUT if of.may_copy_inputs else _READ_INPUT_VECTOR * of.piece_values // 4
    fetching = reading * tiling.input_passes + _weight_instructions(tiling)
    moving = _MOVE_PIECE * ceil_div(ring_slots, threads)
    moving += _CONVERT_PIECE * ceil_div(side_slots, threads)
    multiplying, cycles = _multiplying(tiling)
    step = _STEP + fetching + moving + multiplying
    finishing = _WRITE_PARTIAL_SUM if is_in_parts else site.derived(_finishing_instructions)
    finishing += _ADD_SPLIT * tiling.splits
    collecting = 2 * tiling.lane_sums
    totalling = stages * collecting if of.keeps_totals else 0
    chain = steps * step + collecting + totalling + tiling.vectors * finishing

    if of.may_copy_inputs:
        memory_waits = stages / (tiling.buffers - 1)
    else:
        memory_waits = steps if of.tile.is_async else stages
    element_bytes = site.element_bytes
    reused = min(of.gemm.taps, _REUSED_TAPS) if tiling.has_taps_innermost else 1
    input_bytes = tiling.group_rows * element_bytes / reused
    weight_bytes = tiling.group_columns * of.weight_bits / 8
    tensors = finished_tensors(site)
    result_bytes = element_bytes * tensors / of.matrices / tiling.parts + (8 if is_in_parts else 0)
    epilogue_reads = 1 if is_in_parts else ceil_div(tiling.vectors, tiling.batch) * (tensors - 1)

    resident = min(
        device.registers // (threads * tiling.registers),
        device.unit_local_bytes // (tiling.local_bytes + _RESERVED_LOCAL_BYTES),
    )
    groups = tiling.phase_tiles * of.gemm.phases * tiling.parts
    return Work(
        launches=2 if is_in_parts else 1,
        code=tiling.steps * (step + fetching) + collecting + tiling.batch * finishing,
        barriers=stages if tiling.stores_directly else stages + 2,
        memory_waits=memory_waits,
        misses=2 + epilogue_reads,
        chain=chain,
        issues=chain * threads / device.subgroup_size,
        accesses=steps * (cycles + (ring_slots + 2 * side_slots) / 8),
        bytes=steps * tiling.step_values * (input_bytes + weight_bytes),
        results=tiling.group_rows * tiling.group_columns * result_bytes,
    ).under(site.target.load(groups, threads, resident, is_short(tiling)))
