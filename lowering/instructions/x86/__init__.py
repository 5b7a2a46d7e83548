"""The products of bytes that x86 CPUs have, which PoCL reaches through inline assembly."""

from .. import Instruction

INSTRUCTIONS = (
    Instruction("dot", "x86", "vnni", version=512, unsigned_input=True),
    Instruction("dot", "x86", "avx2", version=2),
)
