"""The options that describe a target, and their record in the module."""

from abc import ABC
from dataclasses import dataclass, fields
from typing import Any
from weakref import WeakKeyDictionary

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp, StringAttr
from xdsl.passes import ModulePass

from ...dialects.target import TargetAttr
from ...errors import CompileError
from ...plugins import load_plugins
from ..selection.speed import Speed
from ..target import PRECISIONS, Target
from . import TARGETS

_KEY = "tflgpu.target"
_OLD_PRECISION_KEY = "tflgpu.precision"
_WARP = 32
_WORDS = {
    "target": TARGETS,
    "precision": PRECISIONS,
    "blocks": ("on", "off", "auto"),
    "storage": ("images", "buffers", "auto"),
}


@dataclass(frozen=True)
class TargetedPass(ModulePass, ABC):
    target: str | None = None
    """adreno, mali, powervr, apple, amd, intel, nvidia, cpu or generic (the default)."""
    precision: str | None = None
    """f32 (the default), f16 or f16-fast."""
    images: bool | None = None
    """Whether the device has 2-D images."""
    half: bool | None = None
    """Whether it has half arithmetic."""
    ptx: bool | None = None
    """Whether it takes inline PTX for compute capability 8.0."""
    wide_vectors: bool | None = None
    """Whether its compiler gets vectors of more than 32 bytes right."""
    lanes: int | None = None
    """Floats in a vector register of a CPU: 4, 8 or 16."""
    compute_units: int | None = None
    """Its number of compute units."""
    max_threads: int | None = None
    """Its largest work group."""
    local_bytes: int | None = None
    """Its local memory."""
    constant_bytes: int | None = None
    """Its largest constant buffer."""
    image_size: int | None = None
    """Its largest image width and height."""
    read_images: int | None = None
    """The most images that one of its kernels may read."""
    subgroups: bool | None = None
    """Whether it has sub-group functions."""
    subgroup_size: int | None = None
    """Threads that execute an instruction together. It steers tile sizes, and no result."""
    shuffles: bool | None = None
    """Whether it has sub-group shuffles, by Khronos's extension or by Intel's."""
    wmma11: bool | None = None
    """Whether it has the matrix instruction of AMD's gfx11."""
    wmma12: bool | None = None
    """Whether it has that of gfx12."""
    dpas8: bool | None = None
    """Whether it has Intel's matrix instruction, in sub-groups of 8."""
    dpas16: bool | None = None
    """Whether it has that in sub-groups of 16."""
    hopper: bool | None = None
    """Whether it takes inline PTX for compute capability 9.0 and no other, as an H100 does."""
    avx2: bool | None = None
    """Whether it is a CPU that takes inline assembly for AVX2."""
    vnni: bool | None = None
    """The same for AVX-512's products of bytes."""
    khr_dot: bool | None = None
    """Whether it has the product of four bytes of `cl_khr_integer_dot_product`."""
    arm_dot: bool | None = None
    """Whether it has Arm's."""
    qcom_dot: bool | None = None
    """Whether it has Qualcomm's."""
    sdot4: bool | None = None
    """Whether it has that of AMD's gfx9 and gfx10."""
    sudot4: bool | None = None
    """Whether it has that of gfx11 and gfx12."""
    emulate: bool | None = None
    """Whether to spell the vendor's instructions in plain C, so that any device can test them."""
    launch_us: int | None = None
    """The time of a launch, in a full queue. The probe measures this and the following."""
    instruction_ps: int | None = None
    """The time of an instruction that waits for the one before."""
    latency_ns: int | None = None
    """The same for a read of global memory."""
    float_gflops: int | None = None
    """One compute unit's arithmetic in floats."""
    half_gflops: int | None = None
    """The same in halves."""
    memory_gbps: int | None = None
    """One compute unit's share of the reads of 16 MB of global memory."""
    local_gbps: int | None = None
    """One compute unit's reads of local memory."""
    image_gbps: int | None = None
    """One compute unit's reads of a cached image."""
    blocks: str | None = None
    """on, off or auto (the default): whether the cost model fuses layers into blocks."""
    storage: str | None = None
    """images, buffers or auto (the default): where tensors between layers lie."""

    def options(self) -> dict[str, Any]:
        """The shared options that were given."""
        values = {field.name: getattr(self, field.name) for field in fields(TargetedPass)}
        return {name: value for name, value in values.items() if value is not None}

    def resolve(self, module: ModuleOp) -> Target:
        """The module's target with these options changed, which the module then carries.

        Naming another vendor starts from that one's typical device, in the same precision.
        """
        load_plugins()
        recorded = _recorded(module)
        given = self.options()
        if given.get("target", recorded["target"]) != recorded["target"]:
            recorded = {"precision": recorded["precision"]}
        target = _described(recorded | given)
        described = target.settings()
        if (last := _last_targets.get(module)) and last.settings() == described:
            target = last
        _last_targets[module] = target
        settings = [(name, described[name]) for name in _OPTIONS[1:]]
        module.attributes[_KEY] = TargetAttr((("target", target.name), *settings))
        module.attributes.pop(_OLD_PRECISION_KEY, None)
        return target


_OPTIONS = [field.name for field in fields(TargetedPass)]
_last_targets = WeakKeyDictionary[ModuleOp, Target]()
"""A module's passes share one object while they can, and with it the cost model's estimates."""


def named_options(text: str) -> dict[str, Any]:
    """Those of a target's name with options after it, as in `nvidia,ptx=false`."""
    name, *settings = (part.strip() for part in text.split(","))
    options: dict[str, Any] = {"target": name}
    words = {"true": True, "false": False}
    for setting in settings:
        key, is_set, value = (part.strip() for part in setting.partition("="))
        key = key.replace("-", "_")
        if not is_set or key not in _OPTIONS[1:]:
            listed = ", ".join(option.replace("_", "-") for option in _OPTIONS[1:])
            raise CompileError(f"a target's option is NAME=VALUE, not {setting!r}. It has {listed}")
        options[key] = int(value) if value.isdecimal() else words.get(value, value)
    return options


def carried_options(module: ModuleOp) -> dict[str, Any]:
    """The module's target and precision, and each setting that is not that vendor's typical one.

    Empty if no pass has written a target into it.
    """
    if not module.attributes.keys() & {_KEY, _OLD_PRECISION_KEY}:
        return {}
    load_plugins()
    recorded = _recorded(module)
    typical = _recorded_for(recorded["target"])
    changed = {name: value for name, value in recorded.items() if value != typical.get(name)}
    return changed | {"target": recorded["target"], "precision": recorded["precision"]}


def _recorded_for(vendor: str) -> dict[str, Any]:
    SetTargetPass(target=vendor).resolve(empty := ModuleOp([]))
    return _recorded(empty)


def _recorded(module: ModuleOp) -> dict[str, Any]:
    options: dict[str, Any] = {"target": "generic", "precision": "f32"}
    # Release 0.1 wrote the two names as strings.
    for name, key in (("target", _KEY), ("precision", _OLD_PRECISION_KEY)):
        match module.attributes.get(key):
            case TargetAttr(data=settings):
                options.update(settings)
            case StringAttr(data=text):
                options[name] = text
            case None:
                pass
            case other:
                raise CompileError(f"{key} must be a #tflgpu.target<...>, not {other}")
    return options


def _described(options: dict[str, Any]) -> Target:
    for name, allowed in _WORDS.items():
        if name in options and options[name] not in allowed:
            listed = ", ".join(allowed)
            raise CompileError(f"unknown {name} {options[name]!r}: choose from {listed}")
    typical = TARGETS[options.pop("target")]
    for name, value in options.items():
        if name not in _OPTIONS:
            raise CompileError(f"a target has no {name!r}, only {', '.join(_OPTIONS[1:])}")
        if isinstance(value, str) != isinstance(typical.settings()[name], str):
            raise CompileError(f"a target's {name} can't be {value!r}")
    target = typical.changed(**options)
    device = target.device
    if device.lanes not in (4, 8, 16) or min(device.compute_units, device.max_threads) < 1:
        raise CompileError("lanes must be 4, 8 or 16, and compute-units and max-threads positive")
    if slow := next((f.name for f in fields(Speed) if getattr(device, f.name) < 1), None):
        raise CompileError(f"a target's {slow} must be positive")
    if device.subgroup_size.bit_count() != 1 or (device.ptx and device.subgroup_size != _WARP):
        raise CompileError(f"subgroup-size must be a power of two, and {_WARP} with ptx")
    return target


@dataclass(frozen=True)
class SetTargetPass(TargetedPass):
    """Write the vendor, the precision and the device's limits into the module.

    Every pass that takes these options does the same, and the passes after it need none.
    """

    name = "set-target"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        self.resolve(op)
