"""What a model is compiled for: a vendor's preferences, on one device, in one precision."""

from dataclasses import fields
from functools import cached_property
from typing import Any

from ..dialects.layout import ceil_div
from .device import Device
from .instructions import Instruction, Role, khronos
from .selection.cost import MOST_JOINED_WAVES, Load
from .vendor import SelectionRule, Vendor

PRECISIONS = ("f32", "f16", "f16-fast")
_FACTS = {field.name for field in fields(Device)}


class Target:
    def __init__(
        self,
        name: str,
        rules: tuple[SelectionRule, ...] = (),
        *,
        precision: str = "f32",
        **settings: Any,
    ) -> None:
        """Each setting is a field of `Vendor` or of `Device`."""
        facts = {key: value for key, value in settings.items() if key in _FACTS}
        preferences = {key: value for key, value in settings.items() if key not in _FACTS}
        self.vendor = Vendor(name, rules, **preferences)
        self.device = Device(**facts)
        self.precision = precision

    def __repr__(self) -> str:
        return f"Target({self.vendor}, {self.device}, {self.precision!r})"

    def settings(self) -> dict[str, Any]:
        facts = {name: getattr(self.device, name) for name in _FACTS}
        return {**vars(self.vendor), **facts, "precision": self.precision}

    def changed(self, **settings: Any) -> "Target":
        return Target(**self.settings() | settings)

    @property
    def name(self) -> str:
        return self.vendor.name

    def instruction(self, role: Role) -> Instruction | None:
        """The vendor's own for this role, or else OpenCL's, if the device has it."""
        known = self.vendor.instructions + khronos.instructions(self.device.subgroup_size)
        fitting = (each for each in known if each.role == role)
        return next((each for each in fitting if self.device.has(each.feature)), None)

    @property
    def follows_cost_model(self) -> bool:
        is_asked = self.vendor.blocks == "on" and not self.is_serial
        return is_asked or self.vendor.follows_cost_model(self.device)

    @property
    def forms_blocks(self) -> bool:
        can_form = self.follows_cost_model or self.vendor.fuses_separable
        return can_form and self.vendor.blocks != "off"

    @property
    def uses_images(self) -> bool:
        if self.vendor.storage != "auto":
            return self.vendor.storage == "images" and self.device.images
        return self.vendor.prefers_images and self.device.images and not self.follows_cost_model

    @cached_property
    def joins(self) -> bool:
        has_barrier = self.instruction("grid_barrier") is not None and not self.device.emulate
        return has_barrier and 0 < self.vendor.joint_threads <= self.device.max_threads

    def load(self, groups: int, threads: int, resident: int, is_short: bool) -> Load:
        """Of a kernel that alone has so many groups `resident`. A short one may be joined."""
        share = ceil_div(groups, self.device.compute_units)
        side_by_side = self.vendor.joint_threads // threads
        if is_short and share <= MOST_JOINED_WAVES * side_by_side and self.joins:
            return Load(share, min(resident, side_by_side), is_joined=True)
        return Load(share, resident, is_joined=False)

    @property
    def large_local_bytes(self) -> int:
        """The local memory of a kernel that may ask for more than OpenCL offers."""
        large = self.instruction("large_local")
        return large.local_bytes if large else self.device.local_bytes

    @property
    def is_serial(self) -> bool:
        return self.vendor.threads == 1

    @property
    def has_wide_functions(self) -> bool:
        """Whether sixteen lanes are only for the kernels that PoCL builds as functions."""
        return self.device.lanes == 16 and not self.device.wide_vectors

    @property
    def stores_half(self) -> bool:
        return self.precision != "f32"

    @property
    def halves_layers(self) -> bool:
        """Their tensors and repacked weights. A CPU would convert each element at every use."""
        return self.stores_half and not self.is_serial

    @property
    def computes_half(self) -> bool:
        return self.precision == "f16-fast" and self.device.half

    @property
    def largest_group(self) -> int:
        return min(self.vendor.safe_threads, self.device.max_threads)

    @property
    def group_size(self) -> int:
        return min(self.vendor.threads, self.device.max_threads)
