"""What a model does about a tensor that did not fit in halves or in Winograd's form."""

from collections.abc import Collection, Sequence
from contextlib import AbstractContextManager, nullcontext

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass

from ..dialects import main_function
from ..dialects.opencl import WINOGRAD_SITE
from ..dialects.target import computes_floats
from ..errors import PrecisionError
from ..lowering import SelectKernelsPass, SetTargetPass, UseWinogradPass
from ..lowering.memory.keep_floats import keep_floats, numbered_ops
from ..passes.session import Session
from ..runtime.execution.flags import Alarm
from ..runtime.programs.program import Program

_PRECISE_ROUNDS = 2
"""An overflow hides those after it, and each round is a compilation. After this many in one call,
the rest of the model keeps floats as well."""


def sites_to_repair(program: Program, alarms: Sequence[Alarm], rounds: int) -> tuple[int, ...]:
    """With those that already are. `rounds` have gone before in this call."""
    assert program.flags
    if alarms[0].site == WINOGRAD_SITE and WINOGRAD_SITE not in (program.repaired or ()):
        # Direct convolutions number the groups otherwise, so any other site must be found again.
        return (WINOGRAD_SITE,)
    # An overflow of halves reaches later convolutions as an infinity, through no fault of theirs.
    sites = {alarm.site for alarm in alarms} - {WINOGRAD_SITE}
    if rounds >= _PRECISE_ROUNDS:
        sites.update(site for site in program.flags.sites if site > alarms[0].site)
    return tuple(sorted(sites.union(program.repaired or ())))


class _WithoutWinograd(Session):
    def is_enabled(self, each: ModulePass) -> bool:
        return not isinstance(each, UseWinogradPass)


def passes_for(sites: Collection[int]) -> AbstractContextManager[None]:
    """Compile inside this. An outlier goes on from layer to layer, so all become direct."""
    return _WithoutWinograd().active() if WINOGRAD_SITE in sites else nullcontext()


def repair(module: ModuleOp, sites: Collection[int]) -> None:
    """Make these sites of a configured graph keep floats, and choose kernels for what changes."""
    if set(sites) == {WINOGRAD_SITE}:
        return
    ops = numbered_ops(function := main_function(module))
    in_halves = [op for op in ops if not computes_floats(op)]
    outgrown = [op for number, op in enumerate(ops) if number in sites]
    keep_floats(function, SetTargetPass().resolve(module), outgrown)
    for op in filter(computes_floats, in_halves):
        op.attributes.pop("kernel", None)
    SelectKernelsPass().apply(Context(), module)


def repaired(alarm: Alarm) -> str:
    """The message for a call that was made again."""
    return f"{alarm}, so the model now {_remedy(alarm)}, and ran again"


def _remedy(alarm: Alarm) -> str:
    return "convolves directly" if alarm.site == WINOGRAD_SITE else "keeps it in floats"


def unrepaired(alarms: Sequence[Alarm], is_repaired_now: bool) -> str:
    """The message for a call that can't be made again. It is an error if anything overflowed."""
    first = next((alarm for alarm in alarms if alarm.overflows), alarms[0])
    if is_repaired_now:
        advice = (
            "the call has already changed the model's state. The model now "
            f"{_remedy(first)}: reset it and start again"
        )
    elif first.site == WINOGRAD_SITE:
        advice = "this program can't be made to convolve directly. Use --disable=use-winograd"
    else:
        advice = "this program can't be made to keep it in floats. Use the f32 precision"
    message = f"{first}, and {advice}"
    if first.overflows:
        raise PrecisionError(message)
    return message
