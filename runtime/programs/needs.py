"""What a program asks of a device, for both runtimes."""

from .program import Memory, Program


def amounts_of(program: Program) -> dict[str, int]:
    """The least that a device must have of each, by the names of its features."""
    kernels = (*program.kernels, *(join.kernel for join in program.joins))
    # A device that can build such a kernel has more local memory than it reports.
    has_large_local = any(kernel.is_for_sm_90a for kernel in kernels)
    return {
        "local_bytes": 0 if has_large_local else program.local_bytes,
        "constant_bytes": program.constant_bytes,
        "max_threads": max((dispatch.threads[0] for dispatch in program.dispatches), default=0),
        "read_images": max((k.read_images for k in program.kernels), default=0),
        "image_size": max((side for each in program.memories for side in each.image), default=0),
    }


def is_half_image(memory: Memory) -> bool:
    return memory.size == 8 * memory.image[0] * memory.image[1]
