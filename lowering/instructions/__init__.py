"""What a vendor's hardware does beyond OpenCL C, as data.

A kernel asks for a role. `VENDOR/ROLE.cl` spells it for one vendor, and `plain/ROLE.cl` does the
same in plain C: as the fallback on other devices, or as an emulation that lets any device test it.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

from ...dialects.kernel import local_array

Role = Literal[
    "async_copy",
    "bit_fields",
    "dot",
    "fast_math",
    "fma",
    "grid_barrier",
    "half_pairs",
    "halves",
    "large_local",
    "mma",
    "wmma",
    "dpas",
    "prefetch",
    "settle",
    "short_dot",
    "shuffle",
    "wgmma",
    "wide_product",
]


@dataclass(frozen=True)
class Tile:
    """The matrix product that one instruction adds to its sums. `tiles/ROLE.cl` says which lane
    holds which element, and how its operands are loaded.

    Depth is counted in pieces: 16 bytes of one row of an operand.
    """

    rows: int
    columns: int
    pieces: int
    operands: tuple[str, ...]
    """The types that it multiplies."""
    run: int
    """Neighbouring columns among a lane's sums."""
    column_bits: tuple[int, ...] = ()
    """Where each bit of a row of weights goes in its column, so that a lane's sums form runs."""
    padding: tuple[int, int] = (0, 0)
    """Rows of the inputs, and of the weights, after which a spare piece keeps them off each other's
    banks of local memory. With none, a row's eight pieces are permuted instead."""
    sums_in_operand_type: bool = False
    is_async: bool = False
    """Whether it reads local memory while the threads go on. It then takes any multiple of `rows`
    at once."""
    spelling: Callable[[int, str], Mapping[str, object]] | None = None
    """The `$placeholders` of its file, for so many rows of an operand type."""
    sizes: Mapping[str, Sequence[int]] = field(default_factory=dict[str, Sequence[int]], hash=False)
    """Those that its product may take, where they differ from the usual ones."""

    issue_slots: int = 1
    """For the cost model: the ordinary instructions that it holds up."""
    cycles: float = 0
    """Those for which it keeps a compute unit's matrix units busy."""
    loads: tuple[int, int] = (0, 0)
    """Of 16 bytes a lane, for the inputs and for the weights."""
    lines_a_load: int = 0
    """Of 128 bytes, that local memory gives a sub-group for each."""


@dataclass(frozen=True)
class Instruction:
    role: Role
    vendor: str = "plain"
    feature: str = ""
    """What a device must have."""
    version: int = 0
    """Where its files spell several generations, they see this as `ROLE_VERSION`."""
    lanes: int = 1
    """Threads that execute it together."""
    exchanged_vectors: int = 0
    """That its emulation passes from each lane to the others, through local memory."""
    uses_subgroups: bool = False
    """Whether its lanes are those of an OpenCL sub-group."""
    requires_lanes: bool = False
    """Whether a kernel must ask Intel's compiler for sub-groups of just that size."""
    local_bytes: int = 0
    """What it lets a kernel have."""
    named_barriers: int = 0
    """The parts of a work group that it can hold up apart."""
    tile: Tile | None = None
    unsigned_input: bool = False
    """Whether a `dot` takes the bytes of its input as unsigned. Those of weights are signed."""


FMA = Instruction(
    "fma",
    tile=Tile(
        rows=1,
        columns=4,
        pieces=1,
        operands=("float", "half", "char"),
        run=4,
        padding=(1, 4),
        sums_in_operand_type=True,
        sizes={
            "rows": (1, 2, 4, 8),
            "columns": (4, 8, 12),
            "row_units": (1, 2, 4, 8, 16, 32, 64),
            "column_units": (1, 2, 4, 8, 16),
            "splits": (1, 2, 4, 8),
            "pieces": (1, 2, 4, 8),
            "buffers": (2, 3),
        },
        issue_slots=16,
        loads=(1, 4),
        lines_a_load=2,
    ),
)
"""Scalar multiply-adds, which every device has."""

PREFETCH_SINK = local_array("uint", "sink", 32)
"""What a kernel must declare for the role `prefetch`."""
