"""Runs all steps of a small counted loop in one work group, which is safe on any device."""

from collections.abc import Iterable
from functools import partial
from itertools import pairwise, starmap

import numpy as np

from .... import dialects as d
from ....dialects.control import RepeatOp, block_of
from ....dialects.fused import outer_operands
from ....dialects.kernel import local_array
from ....dialects.layout import bhwc_of, ceil_div, power_of_two, round_up
from ....dialects.target import Allocation
from ....dialects.tensors import Spec, spec_of
from ....errors import CompileError
from ...codegen.accessors import BufferAccessor
from ...codegen.ctext import STORED_TYPES, cl_file, vector
from ...codegen.prelude import Prelude
from ...selection.site import LOOP, Site
from ..base import Kernel, Launch, Sizes
from ..teams import TEAM_SIZES, largest_team
from . import stages

_BARRIER = "barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);"
_ALIGNMENT = 128
_WORK_OF_A_BARRIER = 2**13
_MOST_WORK = 2**27
"""Operations in one launch. A phone's work group takes about an eighth of a second for these, and
Panfrost ends a kernel after half a second."""
_MOST_WORK_ON_A_CPU = 2**30
"""It has no watchdog, but Ctrl-C waits for the kernel."""
_FOR_MY_ITEMS = """#define FOR_MY_ITEMS(item, count) \\
  _Pragma("unroll 1") for (uint item = get_local_id(0); item < (count); item += THREADS)
"""


class _Step:
    """Reads the loop's own variable as a tensor of one element."""

    def load(self, lanes: int) -> list[str]:
        return [f"return ({vector('int', lanes)})(loop_step{', 0' * (lanes - 1)});"]

    def store(self, lanes: int) -> list[str]:
        raise AssertionError("nothing writes the step")


def _loop(site: Site) -> RepeatOp:
    assert isinstance(site.op, RepeatOp)
    return site.op


def step_work(site: Site) -> int:
    """In operations, with the barriers."""
    return sum(stages.work(stage) + _WORK_OF_A_BARRIER for stage in site.stages)


def most_work(site: Site) -> int:
    return _MOST_WORK_ON_A_CPU if site.target.is_serial else _MOST_WORK


def launch_count(site: Site) -> int:
    """A kernel can't be interrupted, so a long loop takes several."""
    steps_at_once = max(most_work(site) // max(step_work(site), 1), 1)
    return ceil_div(_loop(site).count.data, steps_at_once)


def _local_offsets(
    site: Site, threads: int, tensors: Iterable[Spec | Allocation]
) -> tuple[list[int | None], int]:
    """Where each tensor goes in local memory, while there is room, and the bytes used."""
    scratch = max((stages.scratch_bytes(stage, threads) for stage in site.stages), default=0)
    used = round_up(scratch, _ALIGNMENT)
    offsets: list[int | None] = []
    for tensor in tensors:
        end = used + round_up(tensor.nbytes, _ALIGNMENT)
        fits = tensor.dtype != np.float16 and end <= site.target.device.local_bytes - _ALIGNMENT
        offsets.append(used if fits else None)
        used = end if fits else used
    return offsets, used


def most_pointers(site: Site) -> int:
    """A bound on its kernel's buffers, for before the tensors have their storage."""
    loop = _loop(site)
    read = {value for op in loop.body.ops for value in outer_operands(op)}
    outside = [value for value in read if block_of(value) is not loop.body.block]
    # A packed table has a buffer of its own, and all other constants share one.
    buffers = 1 + sum(1 for v in outside if d.quantized_constant(v) or not d.is_constant(v))
    results = (spec_of(value) for stage in site.stages for value in stage.op.results)
    offsets, _ = _local_offsets(site, site.target.largest_group, results)
    # `legalize` may give each carried tensor a copy.
    return buffers + 2 * len(loop.results) + offsets.count(None)


def _keep_local(site: Site, threads: int, code: Prelude) -> int:
    """Put what lives for one step in local memory, while there is room. Gives the bytes used."""
    loop = _loop(site)
    storage = code.arguments.storage
    inside = {v: storage[v] for op in loop.body.ops for v in op.results if v in storage}
    outside = (*loop.body.block.args, *outer_operands(loop))
    outer = {storage[v].allocation for v in outside if v in storage}
    own = dict.fromkeys(at.allocation for at in inside.values() if at.allocation not in outer)
    offsets, used = _local_offsets(site, threads, own)
    offset_of = dict(zip(own, offsets, strict=True))
    for value, at in {loop.step: storage[loop.step], **inside}.items():
        dtype = at.allocation.dtype
        if (offset := offset_of.get(at.allocation)) is not None:
            pointer = f"((local {STORED_TYPES[dtype.name]} *)(tiles + {offset // 16}))"
            accessor = BufferAccessor(pointer, bhwc_of(value), dtype, at.offset, at.pitch, "local")
            code.tiles[value] = accessor
        elif at.allocation == storage[loop.step].allocation:
            code.tiles[value] = _Step()
    return used


class LoopKernel(Kernel):
    name = LOOP
    SIZES = {"threads": TEAM_SIZES}

    def takes(self, site: Site) -> bool:
        return isinstance(site.op, RepeatOp)

    def defaults(self, site: Site) -> Sizes:
        most = 1 if site.target.is_serial else site.target.largest_group
        wanted = max((stages.items(s) * stages.splits(s, most) for s in site.stages), default=1)
        return {"threads": largest_team(site, power_of_two(wanted))}

    def declines(self, site: Site, sizes: Sizes) -> str | None:
        *ops, _ = _loop(site).body.ops
        if not all(isinstance(op, d.GraphOp | d.FusedOp) for op in ops):
            return "it holds a loop or a branch"
        other = next((stage for stage in site.stages if not stages.can_be_stage(stage)), None)
        return other and f"one work group has no code for its {(other.anchor or other.op).name}"

    def emit(self, site: Site, sizes: Sizes, code: Prelude) -> Launch:
        launches = launch_count(site)
        ends = [_loop(site).count.data * n // launches for n in range(launches + 1)]
        *earlier, last = starmap(range, pairwise(ends))
        for steps in earlier:
            code.launch_first(partial(self._emit_steps, site, sizes["threads"], steps))
        return self._emit_steps(site, sizes["threads"], last, code)

    def _emit_steps(self, site: Site, threads: int, steps: range, code: Prelude) -> Launch:
        # Its one group may run for longer than the others of a joint kernel would wait.
        code.is_joinable = False
        code.add_context("local float4 *", "tiles")
        code.add_context("int", "loop_step")
        code.include(_FOR_MY_ITEMS)
        local_bytes = _keep_local(site, threads, code)
        written = (value for stage in site.stages for value in stage.op.results)
        for value in (*site.op.results, *(value for value in written if value not in code.tiles)):
            code.arguments.shares(code.arguments.storage[value].allocation)
        calls: list[str] = []
        for stage in site.stages:
            with code.working_on(stage):
                calls += stages.emit_stage(stage, threads, code)
        barrier = _BARRIER if threads > 1 else ""
        lines = "".join(f"\\\n  {name}(CONTEXT); {barrier} " for name in calls)
        code.define(THREADS=threads, STAGES=lines.rstrip())
        code.define(FIRST_STEP=code.arguments.offset(steps.start))
        code.define(END_STEP=code.arguments.offset(steps.stop))
        if (count := len(code.arguments.memories)) > site.target.device.pointers:
            problem = f"has {count} buffers, and one kernel may take {site.target.device.pointers}"
            raise CompileError(d.diagnostic(site.op, problem))
        arrays = [local_array("uint16", "memory", max(local_bytes // 64, 1))]
        return Launch(cl_file("kernels/loop/loop"), (1, 1, 1), threads, self.name, arrays)
