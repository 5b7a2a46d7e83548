"""Decides where each tensor lives and in which type, and writes that onto its op."""

from dataclasses import dataclass, replace

import numpy as np
from xdsl.context import Context
from xdsl.dialects.builtin import ArrayAttr, ModuleOp
from xdsl.dialects.func import FuncOp
from xdsl.ir import Operation, SSAValue
from xdsl.utils.hints import isa

from ... import dialects as d
from ...dialects.control import Control, Loop, RepeatOp, bodies, ops_of
from ...dialects.fused import outer_operands
from ...dialects.layout import bhwc_of
from ...dialects.signatures import entry_functions
from ...dialects.target import Allocation, Storage, StorageAttr, stores_floats
from ...dialects.tensors import spec_of
from ...errors import CompileError
from ..codegen.accessors import image_size
from ..kernels import KERNELS
from ..selection.select_kernels import checked_choice, is_selected
from ..selection.site import Site, launched_sites, needs_kernel
from ..target import Target
from ..vendors.options import TargetedPass
from .half_range import LARGEST
from .legalize import legalize
from .views import Views, joins_rows

_OF_ARGUMENTS = "tflgpu.storage"


def _is_narrow(op: d.ReadStateOp) -> bool:
    start = np.abs(op.initial_array) if op.initial.data else np.zeros(1)
    return bool(op.narrow.data) and not (np.isfinite(start) & (start > LARGEST)).any()


def _can_write_image(site: Site) -> bool:
    choice = checked_choice(site)
    target = site.target
    shape, dtype = spec_of(site.root)
    return (
        target.uses_images
        and (len(shape), dtype, len(site.op.results)) == (4, np.float32, 1)
        and max(image_size(site.bhwc)) <= target.device.image_size
        and KERNELS[choice.kernel].store_lanes(site, dict(choice.sizes)) == 4
    )


class _Assignment:
    def __init__(self, function: FuncOp, target: Target) -> None:
        self.function = function
        self.target = target
        self.views = Views(function)
        self.storage: dict[SSAValue, Storage] = {}
        shared = {*self.views.origin.values(), *self.views.handed}
        sites = launched_sites(function, target)
        self.images = {site.op.results[0] for site in sites if _can_write_image(site)} - shared
        for site in sites:
            read = [value for value in outer_operands(site.op) if value in self.images]
            self.images -= set(read[target.device.read_images :])

    def allocate(self, value: SSAValue, role: str, may_halve: bool = False) -> None:
        spec = spec_of(value)
        halved = may_halve and self.target.halves_layers and spec.dtype == np.float32
        dtype = np.dtype(np.float16) if halved else spec.dtype
        allocation = Allocation(role, len(self.storage), dtype, spec.size)
        self.storage[value] = Storage(allocation, 0, bhwc_of(value).channels)

    def place(self, value: SSAValue) -> None:
        views = self.views
        if value in self.storage:
            return
        if value in views.inside:
            concat, offset = views.inside[value]
            self.place(concat.result)
            whole = self.storage[concat.result]
            pitch = bhwc_of(value).channels if joins_rows(concat) else whole.pitch
            self.storage[value] = Storage(whole.allocation, whole.offset + offset, pitch)
        elif value in views.handed:
            self.share(value, views.original(views.handed[value]))
        elif value in views.leaving:
            self.allocate(value, "outputs")
        else:
            self.allocate(value, "image" if value in self.images else "arena", may_halve=True)

    def share(self, value: SSAValue, original: SSAValue) -> None:
        if original not in self.storage:
            self.place(original)
        self.storage[value] = replace(self.storage[original], pitch=bhwc_of(value).channels)

    def run(self) -> dict[SSAValue, Storage]:
        ops = ops_of(self.function)
        for argument in self.function.args:
            self.allocate(argument, "input")
        for op in ops:
            if isinstance(op, d.ReadStateOp):
                self.allocate(op.result, "state", may_halve=_is_narrow(op))
            elif isinstance(op, RepeatOp):
                self.allocate(op.step, "arena")
        computed = [
            v for op in ops if needs_kernel(op) or isinstance(op, Control) for v in op.results
        ]
        for value in reversed(computed):
            if value not in self.views.origin:
                self.place(value)
        for value, original in self.views.origin.items():
            self.share(value, original)
        in_floats = {
            self.storage[value].allocation: d.dtype_of(value)
            for value in computed
            if stores_floats(value.owner) or isinstance(value.owner, Loop)
            if self.storage[value].allocation.role != "state"
        }
        return {
            value: replace(at, allocation=replace(at.allocation, dtype=in_floats[at.allocation]))
            if at.allocation in in_floats
            else at
            for value, at in self.storage.items()
        }


def _holders(function: FuncOp) -> list[tuple[Operation, str, tuple[SSAValue, ...]]]:
    """Each op that records storage, the attribute's name, and the values that it is for."""
    holders: list[tuple[Operation, str, tuple[SSAValue, ...]]] = [
        (function, _OF_ARGUMENTS, function.args)
    ]
    for op in ops_of(function):
        if needs_kernel(op) or isinstance(op, d.ReadStateOp | Control):
            arguments = (argument for body in bodies(op) for argument in body.block.args)
            holders.append((op, "storage", (*op.results, *arguments)))
    return holders


def assigned_storage(function: FuncOp) -> dict[SSAValue, Storage]:
    """What `assign-storage` wrote into the function."""
    storage: dict[SSAValue, Storage] = {}
    for op, key, values in _holders(function):
        found = op.attributes.get(key)
        if not isa(found, ArrayAttr[StorageAttr]) or len(found) != len(values):
            raise CompileError(d.diagnostic(op, "has no storage: run --assign-storage first"))
        for value, at in zip(values, (attribute.data for attribute in found), strict=True):
            bhwc = bhwc_of(value)
            dtype = d.dtype_of(value)
            end = at.offset + (bhwc.rows - 1) * at.pitch + bhwc.channels
            holds = at.allocation.dtype == dtype or {at.allocation.dtype.kind, dtype.kind} == {"f"}
            if (
                at.offset < 0
                or at.pitch < bhwc.channels
                or end > at.allocation.elements
                or not holds
            ):
                raise CompileError(d.diagnostic(op, "does not fit its storage"))
            storage[value] = at
    return storage


@dataclass(frozen=True)
class AssignStoragePass(TargetedPass):
    """Put each tensor in a buffer, an image or a view of another, in floats or in halves."""

    name = "assign-storage"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        target = self.resolve(op)
        for function in entry_functions(op):
            legalize(function)
            if not is_selected(function):
                problem = "has ops with no kernel: run --legalize and --select-kernels first"
                raise CompileError(d.diagnostic(function, problem))
            storage = _Assignment(function, target).run()
            for holder, key, values in _holders(function):
                holder.attributes[key] = ArrayAttr(StorageAttr(storage[value]) for value in values)
