"""Turns a site and its chosen kernel into launches: a kernel's record, arguments and a grid."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from xdsl.ir import Attribute, SSAValue

from ... import dialects as d
from ...dialects.attributes import Int, Ints, Text, Texts
from ...dialects.fused import outer_operands
from ...dialects.kernel import KernelRecord, Parameter
from ...dialects.target import Allocation, Storage
from ...dialects.tensors import spec_of
from ...submodules import import_submodules
from ..kernels import KERNELS
from ..kernels.base import has_wide_vectors
from ..selection.select_kernels import checked_choice
from ..selection.site import Site
from .arguments import Arguments, Data, Pool
from .ctext import register_type
from .kernel_text import Launch
from .prelude import Prelude
from .watches import Watch

import_submodules("tflgpu.lowering.codegen.readers")  # They fill `READERS`.

_MOST_VARIANTS = 4
"""Kernels that differ only in their offsets. Constants are a little faster; each build is slow."""
_MOST_SCALARS = 64
"""With the most pointers that a group has, they still fit in 1024 bytes of arguments."""


@dataclass
class Emitted:
    kernel: KernelRecord
    memories: list[Allocation | Data]
    offsets: tuple[int, ...]
    watches: list[Watch]
    local_bytes: int
    constant_bytes: int
    keywords: dict[str, Attribute]
    """Of its `opencl.dispatch`, but for the scalars."""


def _finish(code: Prelude, launch: Launch, choice: d.Choice, local_bytes: int) -> Emitted:
    """`local_bytes` are what a kernel with no `KERNEL_BODY` says that it declares."""
    code.define(HALF_ARITHMETIC=code.computes_half)
    if code.computes_half:
        code.needs.add("half")
    kernel = code.record(launch, launch.entry or choice.kernel, code.is_joinable)
    arguments = code.arguments
    return Emitted(
        kernel=kernel,
        memories=[m.packed() if isinstance(m, Pool) else m for m, _ in arguments.memories],
        offsets=tuple(arguments.offsets),
        watches=arguments.watches,
        local_bytes=kernel.local_bytes if kernel.body else local_bytes,
        constant_bytes=arguments.pools["constant"].nbytes,
        keywords={
            "groups": Ints(launch.groups),
            "threads": Ints((launch.threads, 1, 1)),
            "writes": Int(len(arguments.written)),
            "choice": Text(str(choice)),
        },
    )


def _report(site: Site, last: Emitted, storage: Mapping[SSAValue, Storage]) -> dict[str, Attribute]:
    """What a site's last launch says of the whole site."""
    (_, *window), *others = [
        (last.memories.index(at.allocation), at.offset, at.pitch, at.allocation.dtype.itemsize)
        for at in (storage[result] for result in site.op.results)
    ]
    tensors = [value for value in (*outer_operands(site.op), *site.op.results) if value in storage]
    moved = sum(spec_of(each).size * storage[each].allocation.dtype.itemsize for each in tensors)
    constants = sum(len(memory.data) for memory in last.memories if isinstance(memory, Data))
    return {
        "covers": Texts(tuple(op.name.split(".")[1] for op in site.members)),
        "tensors": Texts(tuple(dict.fromkeys(filter(None, map(d.tensor_name, site.members))))),
        "shape": Ints(d.shape_of(site.op.results[0])),
        "window": Ints.of(window),
        "other_results": Ints.of(number for place in others for number in place),
        "flops": Int(site.flops),
        "traffic": Int(moved + constants),
    }


def emit(site: Site, storage: Mapping[SSAValue, Storage], numbers: Iterator[int]) -> list[Emitted]:
    """The site's launches in order. `numbers` are free for its scratch memory."""
    choice = checked_choice(site)
    kernel = KERNELS[choice.kernel]
    sizes = dict(choice.sizes)
    code = Prelude(site, Arguments(storage, site.op.results[0], numbers))
    launch = kernel.emit(site, sizes, code)
    local_bytes = kernel.local_bytes(site, sizes)
    # Reports find every result among the last launch's arguments, whichever launch writes it.
    for result in site.op.results:
        code.arguments.writes(storage[result].allocation)
    values = (value for op in site.members for value in (*op.operands, *op.results))
    if any(register_type(d.dtype_of(value)) == "long" for value in values):
        code.needs.add("int64")
    if kernel.IS_OUTLINED and launch.threads == 1 and site.target.has_wide_functions:
        code.needs.add("wide_functions")
    elif has_wide_vectors(site, sizes):
        code.needs.add("wide_vectors")
    earlier = [
        _finish(prelude, each, d.Choice(each.entry or choice.kernel), local_bytes)
        for prelude, each in code.earlier
    ]
    last = _finish(code, launch, choice, local_bytes)
    last.keywords |= _report(site, last, storage)
    return [*earlier, last]


def settle_offsets(launches: Sequence[Emitted]) -> None:
    """Equal steps, as in an unrolled loop, share a kernel that takes its offsets as arguments.
    In any other kernel they become constants."""
    variants = defaultdict[KernelRecord, set[tuple[int, ...]]](set)
    for launch in launches:
        variants[launch.kernel].add(launch.offsets)
    for launch in launches:
        kernel = launch.kernel
        names = [f"OFFSET_{index}" for index in range(len(launch.offsets))]
        if len(variants[kernel]) <= _MOST_VARIANTS or len(names) > _MOST_SCALARS:
            defines = "".join(map("#define {} {}\n".format, names, launch.offsets))
            macros = (*kernel.macros, *names) if kernel.joinable else ()
            kernel = replace(kernel, helpers=defines + kernel.helpers, macros=macros)
            launch.offsets = ()
            names = []
        if launch.watches:
            names.append("flags_at")
        parameters = (*kernel.parameters, *(Parameter("int", name) for name in names))
        launch.kernel = replace(kernel, parameters=parameters)
