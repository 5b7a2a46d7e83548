"""A vendor's preferences: what to choose, where a device leaves a choice."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Protocol

from ..dialects import Choice
from .instructions import Instruction
from .selection.speed import Speed

PHONE_THREADS = 128
"""Phones report groups that only the lightest kernels reach: a Mali-T860 fails at 256."""


class SelectionRule(Protocol):
    """`selection/rules.py` has the usual ones."""

    def choose(self, site: Any, /) -> tuple[Choice, str] | None: ...


@dataclass(frozen=True)
class WinogradRule:
    """The least that a 3x3 convolution must have, to be computed in tiles of `tile` x `tile`."""

    tile: int
    inputs: int
    outputs: int
    tiles: int
    flops: int = 0
    in_halves: bool = False
    """Whether the rule is for the half precisions, or for f32."""
    most_bytes: int = 2**27
    """Of a transformed tensor. Every OpenCL device can allocate this much at once."""


@dataclass(frozen=True)
class Vendor:
    name: str
    rules: tuple[SelectionRule, ...] = ()
    """Tried in order, ahead of the generic ones."""
    keywords: tuple[str, ...] = ()
    """Words in a GPU's vendor or name that mean this target."""
    instructions: tuple[Instruction, ...] = ()
    """Its own. Each is used on the devices that have its feature."""
    blocks: str = "auto"
    storage: str = "auto"
    """These two are options, by which a user or the tuner overrules the vendor."""
    prefers_images: bool = False
    flush_interval: int = 0
    """Launches between flushes of the queue; zero for none."""
    threads: int = 64
    """The usual work-group size. A CPU has 1, and large work items."""
    safe_threads: int = 1024
    """The largest work group to choose unasked, even on a device that reports more."""
    joint_threads: int = 0
    """The group of a joint kernel, where one for each compute unit is known to run at once."""
    follows_cost_model: Callable[[Speed], bool] = lambda _: False
    """Whether, on such a device, the cost model picks layers' kernels and fuses them into blocks.
    Tensors then lie in buffers."""
    block_rivals: tuple[str, ...] = ("product_fma", "product_mma", "product_wgmma")
    """The kernels that a block must beat, to take in a large layer."""
    winograd: tuple[WinogradRule, ...] = ()
    """`use-winograd` follows the first that a layer meets."""
    fuses_separable: bool = False
    """Whether a depthwise layer shares a launch with the pointwise one after it."""
    follows_device_lanes: bool = False
    """Whether `lanes` is the width of the device's own vector registers."""
    unrolled_taps: int = 25
    """The largest depthwise window that is unrolled whole. A larger one loops over its rows."""
    rolls_sums: bool = False
    """Whether to forbid the driver to unroll a direct convolution's loops over taps and depth."""
    never_tunes_to: tuple[str, ...] = (
        "conv_cpu",
        "conv_thin_cpu",
        "separable_cpu",
        "project_prompt_cpu",
        "attention_token_cpu",
    )
    """Kernels made for another kind of device, which the tuner need not try."""
