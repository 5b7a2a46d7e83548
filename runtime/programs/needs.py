"""What a program asks of a device, for both runtimes."""

from .program import Memory, Program

_IMAGE_INPUT = "read_only image2d_t"


def amounts_of(program: Program) -> dict[str, int]:
    """The least that a device must have of each, by the names of its features."""
    return {
        # Such a device has more than it reports.
        "local_bytes": 0 if "hopper" in program.needs else program.local_bytes,
        "constant_bytes": program.constant_bytes,
        "max_threads": max((dispatch.threads[0] for dispatch in program.dispatches), default=0),
        "read_images": max((k.source.count(_IMAGE_INPUT) for k in program.kernels), default=0),
        "image_size": max((side for each in program.memories for side in each.image), default=0),
    }


def is_half_image(memory: Memory) -> bool:
    return memory.size == 8 * memory.image[0] * memory.image[1]
