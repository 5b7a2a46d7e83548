"""NVIDIA's instructions, which inline PTX reaches."""

from .. import Instruction, Tile

_WARP = 32
_WGMMA_FORMS = {
    "float": ("k8.f32.tf32.tf32", ", 1, 1"),
    "half": ("k16.f32.f16.f16", ", 1, 1, 0, 0"),
    "char": ("k32.s32.s8.s8", ""),
}
"""With the options that say: negate no operand, and transpose none."""


def _wgmma_spelling(rows: int, operand: str) -> dict[str, object]:
    """PTX names each register of the sums."""
    count = rows // 2
    depth_and_types, options = _WGMMA_FORMS[operand]
    register = "r" if operand == "char" else "f"
    return {
        "shape": f"m64n{rows}{depth_and_types}",
        "registers": ", ".join(f"%{i}" for i in range(count)),
        "operands": f"%{count}, %{count + 1}, p{options}",
        "adds": count + 2,
        "sums": ", ".join(f'"+{register}"((sums)[{i}])' for i in range(count)),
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
        operands=("half", "char"),
        run=4,
        column_bits=(0, 2, 3, 1),
        padding=(1, 1),
        sizes={"buffers": (2, 3, 4)},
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
        operands=("float", "half", "char"),
        run=2,
        column_bits=(1, 2, 3, 0),
        is_async=True,
        spelling=_wgmma_spelling,
        sizes={
            "rows": (8, 16, 24, 32, 40, 48, 56, 64, 80, 96, 104, 112, 128, 160, 200, 224, 256),
            "columns": (64,),
            "row_units": (1, 2),
            "pieces": (8,),
            "steps": (1, 2, 3, 4),
            "buffers": (2, 3, 4, 6, 8),
        },
        issue_slots=8,
        cycles=4,
    ),
)
INSTRUCTIONS = (
    Instruction("async_copy", "nvidia", "ptx"),
    Instruction("bit_fields", "nvidia", "ptx"),
    Instruction("dot", "nvidia", "ptx"),
    Instruction("fast_math", "nvidia", "ptx"),
    Instruction("grid_barrier", "nvidia", "ptx", lanes=_WARP, named_barriers=15),
    Instruction("half_pairs", "nvidia", "ptx"),
    Instruction("halves", "nvidia", "ptx"),
    Instruction("large_local", "nvidia", "hopper", local_bytes=224 * 1024),
    Instruction("prefetch", "nvidia", "ptx"),
    Instruction("shuffle", "nvidia", "ptx", lanes=_WARP, exchanged_vectors=1),
    Instruction("wide_product", "nvidia", "ptx"),
    MMA,
    WGMMA,
)
