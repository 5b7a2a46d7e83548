"""What PoCL reaches on x86 CPUs through inline assembly."""

from .. import Instruction

INSTRUCTIONS = (
    Instruction("dot", "x86", "vnni", version=512, unsigned_input=True),
    Instruction("dot", "x86", "avx2", version=2),
    Instruction("short_dot", "x86", "vnni"),
    Instruction("grid_barrier", "x86", "avx2"),
)
