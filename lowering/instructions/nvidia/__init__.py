"""NVIDIA's instructions, which inline PTX reaches."""

from .. import Instruction, Tile

_WARP = 32


def _wgmma_spelling(rows: int, operand: str) -> dict[str, object]:
    """PTX names each register of the sums."""
    count = rows // 2
    is_half = operand == "half"
    no_transposes = ", 0, 0" if is_half else ""
    return {
        "shape": f"m64n{rows}" + ("k16.f32.f16.f16" if is_half else "k8.f32.tf32.tf32"),
        "registers": ", ".join(f"%{i}" for i in range(count)),
        "operands": f"%{count}, %{count + 1}, p, 1, 1{no_transposes}",
        "adds": count + 2,
        "sums": ", ".join(f'"+f"((sums)[{i}])' for i in range(count)),
    }


MMA = Instruction(
    "mma",
    "nvidia",
    "ptx",
    lanes=_WARP,
    exchanged_vectors=3,
    tile=Tile(
        rows=16,
        columns=16,
        pieces=2,
        operands=("half",),
        run=4,
        column_bits=(0, 2, 3, 1),
        padding=(1, 1),
        issue_slots=12,
        cycles=6,
        loads=(1, 1),
        lines_a_load=4,
    ),
)
WGMMA = Instruction(
    "wgmma",
    "nvidia",
    "hopper",
    lanes=4 * _WARP,
    tile=Tile(
        rows=8,
        columns=64,
        pieces=2,
        operands=("float", "half"),
        run=2,
        column_bits=(1, 2, 3, 0),
        is_async=True,
        spelling=_wgmma_spelling,
        issue_slots=8,
        cycles=4,
    ),
)
INSTRUCTIONS = (
    Instruction("async_copy", "nvidia", "ptx"),
    Instruction("bit_fields", "nvidia", "ptx"),
    Instruction("fast_math", "nvidia", "ptx"),
    Instruction("grid_barrier", "nvidia", "ptx", lanes=_WARP, named_barriers=15),
    Instruction("half_pairs", "nvidia", "ptx"),
    Instruction("halves", "nvidia", "ptx"),
    Instruction("large_local", "nvidia", "hopper", local_bytes=224 * 1024),
    Instruction("prefetch", "nvidia", "ptx"),
    Instruction("shuffle", "nvidia", "ptx", lanes=_WARP, exchanged_vectors=1),
    MMA,
    WGMMA,
)
