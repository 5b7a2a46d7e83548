"""How fast a device is, and the rates of the cost model that follow from that."""

from dataclasses import dataclass
from functools import cached_property
from operator import mul

from .cost import FACTORS, Work

_CLEARLY_FASTER = 2.5


@dataclass(frozen=True)
class Speed:
    """The figures of runtime/drivers/probe.py. Rates are those of one compute unit.

    The default rates of arithmetic and memory are an Adreno 530's, from the results that come with
    clpeak. The others are cautious guesses.
    """

    launch_us: int = 20
    instruction_ps: int = 6000
    latency_ns: int = 400
    float_gflops: int = 59
    half_gflops: int = 96
    memory_gbps: int = 4
    local_gbps: int = 32
    image_gbps: int = 32
    subgroup_size: int = 32
    """Threads that execute an instruction together."""

    @property
    def has_fast_local_memory(self) -> bool:
        """Whether staging data in it clearly beats reading images or buffers again."""
        return self.local_gbps >= _CLEARLY_FASTER * max(self.image_gbps, self.memory_gbps)

    @property
    def unit_times(self) -> Work:
        """The nanoseconds that the device needs for the nearest thing to each kind of work."""
        instruction = self.instruction_ps / 1000
        return Work(
            launches=self.latency_ns,
            code=instruction,
            barriers=instruction,
            memory_waits=self.latency_ns,
            misses=self.latency_ns,
            chain=instruction,
            issues=2 * self.subgroup_size / self.float_gflops,
            accesses=128 / self.local_gbps,
            bytes=1 / self.memory_gbps,
            results=1 / self.memory_gbps,
        )

    @cached_property
    def rates(self) -> dict[str, Work]:
        """Nanoseconds, for each kernel that has a cost model."""
        return {name: Work(*map(mul, each, self.unit_times)) for name, each in FACTORS.items()}
