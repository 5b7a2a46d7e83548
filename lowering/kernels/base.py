"""What the Python partner of every kernel provides."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from itertools import product
from types import UnionType
from typing import ClassVar

from ...dialects.kernel import LocalArray
from ...dialects.kernel import local_array as local_array
from ...dialects.layout import ceil_div
from ..codegen.ctext import cl_file
from ..codegen.kernel_text import Launch as Launch
from ..codegen.prelude import Prelude
from ..selection.cost import Work
from ..selection.site import Site
from .teams import include_teams

Sizes = Mapping[str, int]

GROUP_SIZES = (1, 16, 32, 64, 128, 256)
SWITCH = (0, 1)


def groups_for(items: int, threads: int) -> tuple[int, int, int]:
    return ceil_div(items, threads), 1, 1


def has_wide_vectors(site: Site, sizes: Sizes) -> bool:
    return sizes.get("lanes", 4) * site.lane_bytes > 32


class Kernel(ABC):
    name: str
    SIZES: ClassVar[Mapping[str, Sequence[int]]]
    """The values that each tile size may take."""
    ANCHOR: ClassVar[type | UnionType]
    """The ops that it `takes`."""
    STORE_LANES: ClassVar[int | None] = None
    """The channels that it stores at a time, if that is not its size `lanes`."""
    MOST_ANCHORS: ClassVar[int] = 1
    IS_OUTLINED: ClassVar[bool] = False
    """Whether it asks PoCL to build it as a function, where its groups are one thread. See
    `Target.has_wide_functions`."""
    TAKES_INTEGERS: ClassVar[bool] = False
    """Whether it can run a layer of integers."""
    HAS_LARGE_LOCAL: bool = False
    """Whether it may take more local memory than OpenCL offers, where the device has more."""
    TAKES_INNER_NORMS: ClassVar[bool] = False
    """Whether it calls `emit_inner_norms`."""
    HAS_TEAMS: ClassVar[bool] = False
    """Whether its text needs teams.cl, which `launch` then includes, and the local `parts`."""

    def takes(self, site: Site) -> bool:
        """Whether the site holds the kind of op that this kernel is for."""
        return isinstance(site.anchor, self.ANCHOR)

    def defaults(self, site: Site) -> Sizes:
        """The target's usual threads, and the first value of any other size."""
        threads = group_size_for(site)
        return {name: threads if name == "threads" else n[0] for name, n in self.SIZES.items()}

    @abstractmethod
    def emit(self, site: Site, sizes: Sizes, code: Prelude) -> Launch:
        """Put what the .cl file needs into the prelude, and give the grid."""

    def launch(
        self, site: Site, sizes: Sizes, code: Prelude, groups: int, phases: int = 1, file: str = ""
    ) -> Launch:
        """Of the .cl file of the kernel's module, or another `file` beside it.

        It sees `THREADS`, the result's shape as `DST_B` to `DST_C`, and each size in capitals.
        """
        threads = self.threads(sizes)
        code.define_missing(THREADS=threads, **site.bhwc.defines("DST"))
        code.define_missing(**{name.upper(): size for name, size in sizes.items()})
        if self.HAS_TEAMS:
            include_teams(code, threads)
        # A plugin's subclass has no file here.
        emitters = (each.__module__ for each in type(self).__mro__ if "emit" in vars(each))
        module = next(name for name in emitters if name.startswith("tflgpu."))
        *_, folder, stem = module.split(".")
        text = cl_file(f"kernels/{folder}/{file or stem}")
        return Launch(text, (groups, 1, phases), threads, None, self.local_arrays(site, sizes))

    def declines(self, site: Site, sizes: Sizes) -> str | None:
        """Why the kernel can't run this site with these sizes, if it can't."""
        return None

    def threads(self, sizes: Sizes) -> int:
        return sizes.get("threads", 1)

    def local_arrays(self, site: Site, sizes: Sizes) -> Sequence[LocalArray]:
        """What its body finds in local memory, once `emit` has put them in the launch."""
        return [local_array("float", "parts", self.threads(sizes))] if self.HAS_TEAMS else []

    def local_bytes(self, site: Site, sizes: Sizes) -> int:
        return sum(array.nbytes for array in self.local_arrays(site, sizes))

    def store_lanes(self, site: Site, sizes: Sizes) -> int:
        return self.STORE_LANES or sizes.get("lanes", 4)

    def work(self, site: Site, sizes: Sizes) -> Work | None:
        """What the cost model counts, for the kernels that have rates in it."""
        return None

    def microseconds(self, site: Site, sizes: Sizes) -> float:
        work = self.work(site, sizes)
        rates = site.target.device.rates.get(self.name)
        return math.inf if work is None or rates is None else work.microseconds(rates)

    def all_sizes(self) -> Iterable[Sizes]:
        return (dict(zip(self.SIZES, v, strict=True)) for v in product(*self.SIZES.values()))

    def candidates(self, site: Site) -> Iterable[Sizes]:
        """The sizes worth trying. They need not all fit."""
        return self.all_sizes()

    def problem(self, site: Site, sizes: Sizes) -> str | None:
        """`declines`, with the checks that apply to every kernel."""
        for name, size in sizes.items():
            if name not in self.SIZES:
                return f"it has no size '{name}', only {', '.join(self.SIZES)}"
            if size not in (allowed := self.SIZES[name]):
                listed = f"from 1 to {allowed[-1]}" if isinstance(allowed, range) else list(allowed)
                return f"{name} must be {listed}, not {size}"
        target = site.target
        if site.multiplies_integers and not self.TAKES_INTEGERS:
            return "it multiplies only floats"
        if len(site.anchors) > self.MOST_ANCHORS:
            return f"its group has {len(site.anchors)} anchors"
        if site.inner_norms and not self.TAKES_INNER_NORMS:
            return "it can't compute a norm as it reads"
        if self.threads(sizes) > (most := target.device.max_threads):
            return f"{self.threads(sizes)} threads are more than a work group's {most}"
        if sizes.get("lanes", 4) > 4 and target.uses_images:
            return "images are read four lanes at a time"
        is_outlined = self.IS_OUTLINED and self.threads(sizes) == 1
        may_be_wide = target.device.wide_vectors or (is_outlined and target.has_wide_functions)
        if not may_be_wide and has_wide_vectors(site, sizes):
            return "the device's compiler gets vectors of more than 32 bytes wrong"
        if reason := self.declines(site, sizes):
            return reason
        room = target.large_local_bytes if self.HAS_LARGE_LOCAL else target.device.local_bytes
        if (needed := self.local_bytes(site, sizes)) > room:
            return f"it needs {needed} bytes of local memory, and there are {room}"
        return None


def lanes_for(site: Site, is_outlined: bool = False, channels: int | None = None) -> int:
    """The target's vector width, or less where `channels`, or the result's, leave most empty."""
    may_be_wide = site.target.device.wide_vectors or (is_outlined and site.lane_bytes == 4)
    floats = min(site.target.device.lanes, 16 if may_be_wide else 8)
    channels = channels or site.bhwc.channels
    lanes = max(4, 4 * floats // site.lane_bytes)
    while lanes > 4 and channels <= lanes // 2:
        lanes //= 2
    return lanes


def group_size_for(site: Site) -> int:
    return largest_of(GROUP_SIZES, site.target.group_size)


def largest_of(sizes: Sequence[int], limit: float) -> int:
    """The largest within the limit, or else the first."""
    return max((n for n in sizes if n <= limit), default=sizes[0])
