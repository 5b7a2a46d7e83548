"""Intel's matrix instruction, of `cl_intel_subgroup_matrix_multiply_accumulate`."""

from .. import Instruction, Tile


def _dpas(lanes: int) -> Instruction:
    """A device runs it only in sub-groups of its smallest size."""
    tile = Tile(
        rows=lanes,
        columns=8,
        pieces=2,
        operands=("half",),
        run=4,
        padding=(1, 1),
        sizes={
            "rows": (lanes, 2 * lanes, 4 * lanes),
            "columns": (8, 16, 32),
            "row_units": (1, 2, 4, 8, 16),
            "column_units": (1, 2, 4, 8),
        },
        issue_slots=8,
        cycles=2,
        loads=(2, 2),
        lines_a_load=2,
    )
    return Instruction(
        "dpas",
        "intel",
        f"dpas{lanes}",
        version=lanes,
        lanes=lanes,
        exchanged_vectors=2,
        uses_subgroups=True,
        requires_lanes=True,
        tile=tile,
    )


DPAS8 = _dpas(8)
DPAS16 = _dpas(16)
INSTRUCTIONS = (DPAS8, DPAS16)
