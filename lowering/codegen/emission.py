"""Turns a site and its chosen kernel into launches: a kernel's record, arguments and a grid."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from xdsl.ir import SSAValue

from ...dialects import Choice, dtype_of
from ...dialects.kernel import KernelRecord, Parameter
from ...dialects.target import Allocation, Storage
from ...submodules import import_submodules
from ..kernels import KERNELS
from ..kernels.base import has_wide_vectors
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


@dataclass(frozen=True)
class Emitted:
    site: Site
    choice: Choice
    """For any launch but a site's last, only the name of its kernel function."""
    is_last: bool
    kernel: KernelRecord
    arguments: list[Allocation | Data]
    writes: int
    scalars: tuple[int, ...]
    """Its offsets."""
    watches: tuple[Watch, ...]
    groups: tuple[int, int, int]
    local_bytes: int
    constant_bytes: int


def _finish(code: Prelude, launch: Launch, choice: Choice, is_last: bool, local: int) -> Emitted:
    """`local` is the local memory that a kernel with no `KERNEL_BODY` says it declares."""
    code.define(HALF_ARITHMETIC=code.computes_half)
    if code.computes_half:
        code.needs.add("half")
    kernel = code.record(launch, launch.entry or choice.kernel, code.is_joinable)
    memories = [argument.memory for argument in code.arguments.memories]
    constants = (a.memory for a in code.arguments.memories if a.parameter.type.startswith("const"))
    return Emitted(
        site=code.site,
        choice=choice,
        is_last=is_last,
        kernel=kernel,
        arguments=[m.packed() if isinstance(m, Pool) else m for m in memories],
        writes=len(code.arguments.written),
        scalars=tuple(code.arguments.offsets),
        watches=tuple(code.arguments.watches),
        groups=launch.groups,
        local_bytes=kernel.local_bytes if kernel.body else local,
        constant_bytes=sum(pool.nbytes for pool in constants if isinstance(pool, Pool)),
    )


def _has_long_values(site: Site) -> bool:
    values = (value for op in site.members for value in (*op.operands, *op.results))
    return any(register_type(dtype_of(value)) == "long" for value in values)


def emit(
    site: Site, choice: Choice, storage: Mapping[SSAValue, Storage], numbers: Iterator[int]
) -> Iterator[Emitted]:
    """The site's launches in order. `numbers` are free for its scratch memory."""
    kernel = KERNELS[choice.kernel]
    sizes = dict(choice.sizes)
    code = Prelude(site, Arguments(storage, site.op.results[0], numbers))
    launch = kernel.emit(site, sizes, code)
    local = kernel.local_bytes(site, sizes)
    # Reports find every result among the last launch's arguments, whichever launch writes it.
    for result in site.op.results:
        code.arguments.writes(storage[result].allocation)
    if _has_long_values(site):
        code.needs.add("int64")
    if kernel.IS_OUTLINED and site.target.has_wide_functions:
        code.needs.add("wide_functions")
    elif has_wide_vectors(site, sizes):
        code.needs.add("wide_vectors")
    for prelude, earlier in code.earlier:
        yield _finish(prelude, earlier, Choice(earlier.entry or choice.kernel), False, local)
    yield _finish(code, launch, choice, True, local)


def _settled(launch: Emitted, takes_offsets: bool) -> Emitted:
    kernel = launch.kernel
    names = [f"OFFSET_{index}" for index in range(len(launch.scalars))]
    if takes_offsets:
        integers = names
    else:
        integers = []
        defines = "".join(map("#define {} {}\n".format, names, launch.scalars))
        macros = (*kernel.macros, *names) if kernel.joinable else ()
        kernel = replace(kernel, helpers=defines + kernel.helpers, macros=macros)
        launch = replace(launch, scalars=())
    if launch.watches:
        integers.append("flags_at")
    parameters = (*kernel.parameters, *(Parameter("int", name) for name in integers))
    return replace(launch, kernel=replace(kernel, parameters=parameters))


def settle_offsets(launches: Sequence[Emitted]) -> list[Emitted]:
    """Equal steps, as in an unrolled loop, share a kernel that takes its offsets as arguments."""
    variants = defaultdict[KernelRecord, set[tuple[int, ...]]](set)
    for launch in launches:
        variants[launch.kernel].add(launch.scalars)

    def takes_offsets(launch: Emitted) -> bool:
        has_many_variants = len(variants[launch.kernel]) > _MOST_VARIANTS
        return has_many_variants and len(launch.scalars) <= _MOST_SCALARS

    return [_settled(launch, takes_offsets(launch)) for launch in launches]
