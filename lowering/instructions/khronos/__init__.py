"""What OpenCL's own extensions offer, to every target whose device has them."""

from functools import cache

from .. import Instruction

_MOST_PLANNED_LANES = 32
"""A smaller work group than `lanes` gets no shuffles, and an Adreno's sub-groups reach 128."""


@cache
def instructions(subgroup_size: int) -> tuple[Instruction, ...]:
    """The size is only for planning. A driver picks one for each kernel, which asks for it."""
    shuffle = Instruction(
        "shuffle",
        "khronos",
        "shuffles",
        lanes=min(subgroup_size, _MOST_PLANNED_LANES),
        exchanged_vectors=1,
        uses_subgroups=True,
    )
    return shuffle, Instruction("dot", "khronos", "khr_dot")
