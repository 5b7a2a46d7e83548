"""AMD's matrix instructions and products of bytes, which clang's built-ins reach."""

from dataclasses import replace

from .. import Instruction, Tile

_WAVE = 32
_TILE = Tile(
    rows=16,
    columns=16,
    pieces=2,
    operands=("half",),
    run=4,
    padding=(1, 1),
    issue_slots=16,
    cycles=8,
    loads=(1, 1),
    lines_a_load=4,
)

WMMA11 = Instruction(
    "wmma",
    "amd",
    "wmma11",
    version=11,
    lanes=_WAVE,
    exchanged_vectors=2,
    tile=replace(_TILE, column_bits=(3, 0, 1, 2), issue_slots=32, cycles=16, loads=(2, 2)),
)
WMMA12 = Instruction(
    "wmma", "amd", "wmma12", version=12, lanes=_WAVE, exchanged_vectors=2, tile=_TILE
)
INSTRUCTIONS = (
    WMMA11,
    WMMA12,
    Instruction("dot", "amd", "sudot4", version=11),
    Instruction("dot", "amd", "sdot4", version=9),
)
