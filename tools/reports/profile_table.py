"""A profile as a table, with a row for each kernel."""

from collections import Counter
from typing import NamedTuple

from ...runtime.profiling.inspection import Profile
from ...runtime.programs.program import Program
from .wording import ops_text, result_name, table_text

HEADINGS = ("#", "us", "share", "GFLOP/s", "GB/s", "variant", "ops", "result", "tensor")
NUMERIC_COLUMNS = range(5)
_SHORTEST = 1e-3
"""A coarse timer may give zero microseconds."""


class KernelRow(NamedTuple):
    number: int
    microseconds: float
    share: float
    gflops: float
    gigabytes_per_second: float
    variant: str
    ops: str
    shape: str
    tensor: str

    def cells(self) -> list[str]:
        rates = (f"{rate:.1f}" if rate else "" for rate in self[3:5])
        return [
            str(self.number),
            f"{self.microseconds:.1f}",
            f"{self.share:.1%}",
            *rates,
            *self[5:],
        ]


def _repeats_text(launches: int) -> str:
    return "" if launches == 1 else f" ({launches} launches)"


def kernel_rows(program: Program, profile: Profile) -> list[KernelRow]:
    """In the order of launch. A kernel in a loop has the time of all its launches."""
    total = max(sum(profile.kernels), _SHORTEST)
    launches = Counter(profile.order)
    return [
        KernelRow(
            number,
            time,
            time / total,
            launches[number] * dispatch.flops / max(time, _SHORTEST) / 1000,
            launches[number] * dispatch.traffic / max(time, _SHORTEST) / 1000,
            dispatch.choice.replace(" = ", "=").replace(",", ""),
            ops_text(dispatch.covers) + _repeats_text(launches[number]),
            "x".join(map(str, dispatch.shape)),
            result_name(dispatch),
        )
        for number, (dispatch, time) in enumerate(
            zip(program.dispatches, profile.kernels, strict=True)
        )
    ]


def totals_text(profile: Profile) -> str:
    return (
        f"upload {profile.upload:,.1f} us, kernels {sum(profile.kernels):,.1f} us, "
        f"download {profile.download:,.1f} us; a whole call takes {profile.call:,.1f} us"
    )


def profile_text(program: Program, profile: Profile) -> str:
    rows = [HEADINGS, *(row.cells() for row in kernel_rows(program, profile))]
    return f"{table_text(rows, NUMERIC_COLUMNS)}\n{totals_text(profile)}"
