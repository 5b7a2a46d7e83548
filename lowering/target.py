"""What the compiler knows of a device. It is plain data, so compiling needs no device."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Protocol

from ..dialects import Choice
from ..dialects.layout import ceil_div
from .selection.cost import H200_RATES, MOST_JOINED_WAVES, Load, Work

PRECISIONS = ("f32", "f16", "f16-fast")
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
class Target:
    """A vendor's preferences, and the limits of a cautious, typical device of theirs."""

    name: str
    rules: tuple[SelectionRule, ...] = ()
    """Tried in order, ahead of the generic ones."""
    keywords: tuple[str, ...] = ()
    """Words in a GPU's vendor or name that mean this target."""
    prefers_images: bool = False
    flush_interval: int = 0
    """Launches between flushes of the queue; zero for none."""
    threads: int = 64
    """The usual work-group size. A CPU has 1, and large work items."""
    launch_microseconds: float = 0.0
    """The host's time for one launch, which `fuse-blocks` weighs; zero forms no blocks."""

    precision: str = "f32"
    images: bool = True
    half: bool = False
    ptx: bool = False
    """Inline PTX of compute capability 8.0, tensor cores included."""
    wide_vectors: bool = True
    lanes: int = 4
    compute_units: int = 8
    max_threads: int = 256
    local_bytes: int = 16384
    constant_bytes: int = 65536
    image_size: int = 2048
    read_images: int = 16
    """The most image arguments that a kernel may read. One Adreno driver allows no more."""
    subgroups: bool = False

    rates: Mapping[str, Work] = field(default_factory=lambda: H200_RATES, hash=False)
    """For the kernels with a cost model. A vendor with no measurements borrows the only ones."""
    block_rivals: tuple[str, ...] = ("conv_tiled", "conv_mma", "conv_wgmma")
    """The kernels that a block must beat, to take in a large layer."""
    winograd: tuple[WinogradRule, ...] = ()
    """`use-winograd` follows the first that a layer meets."""
    fuses_separable: bool = False
    """Whether a depthwise layer shares a launch with the pointwise one after it."""
    follows_device_lanes: bool = False
    """Whether `lanes` is the width of the device's own vector registers."""
    unrolled_taps: int = 25
    """The largest depthwise window that is unrolled whole. A larger one loops over its rows."""
    keeps_half_denormals: bool = False
    """OpenCL lets a device turn halves below 0.00006 into zeros, and Adreno does."""
    rolls_sums: bool = False
    """Whether to forbid the driver to unroll a direct convolution's loops over taps and depth."""
    safe_threads: int = 1024
    """The largest work group to choose unasked, even on a device that reports more."""
    resident_threads: int = 0
    """The group of a joint kernel, where one for each compute unit is known to run at once."""
    pointers: int = 128
    """The most that one kernel may take as arguments. OpenCL promises 1024 bytes of them."""
    never_tunes_to: tuple[str, ...] = (
        "conv_cpu",
        "conv_thin_cpu",
        "separable_cpu",
        "attention_token_cpu",
    )
    """Kernels made for another kind of device, which the tuner need not try."""
    hopper: bool = False
    """Compute capability 9.0 exactly: warp-group products, and `LARGE_LOCAL` in a kernel."""
    estimates: dict[Any, Any] = field(default_factory=dict[Any, Any], init=False, compare=False)
    """Those of the cost model so far, by the form of the layer."""

    @property
    def joins(self) -> bool:
        return self.ptx and 0 < self.resident_threads <= self.max_threads

    def load(self, groups: int, threads: int, resident: int, is_short: bool) -> Load:
        """Of a kernel that alone has so many groups `resident`. A short one may be joined."""
        share, teams = ceil_div(groups, self.compute_units), self.resident_threads // threads
        if self.joins and is_short and share <= MOST_JOINED_WAVES * teams:
            return Load(share, min(resident, teams), True)
        return Load(share, resident, False)

    @property
    def large_local_bytes(self) -> int:
        """What `LARGE_LOCAL` can give."""
        return 224 * 1024 if self.hopper else self.local_bytes

    @property
    def is_serial(self) -> bool:
        return self.threads == 1

    @property
    def has_wide_functions(self) -> bool:
        """Whether sixteen lanes are only for the kernels that PoCL builds as functions."""
        return self.lanes == 16 and not self.wide_vectors

    @property
    def stores_half(self) -> bool:
        return self.precision != "f32"

    @property
    def halves_layers(self) -> bool:
        """Their tensors and repacked weights. A CPU would convert each element at every use."""
        return self.stores_half and not self.is_serial

    @property
    def computes_half(self) -> bool:
        return self.precision == "f16-fast" and self.half

    @property
    def largest_group(self) -> int:
        return min(self.safe_threads, self.max_threads)

    @property
    def group_size(self) -> int:
        return min(self.threads, self.max_threads)
