"""What a model does about a tensor that did not fit in halves: keep it in floats, and say so."""

from collections.abc import Collection, Sequence

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp

from ..dialects import main_function
from ..dialects.target import computes_floats
from ..errors import PrecisionError
from ..lowering import SelectKernelsPass, SetTargetPass
from ..lowering.memory.keep_floats import keep_floats, numbered_ops
from ..runtime.execution.flags import Alarm
from ..runtime.programs.program import Program

_PRECISE_ROUNDS = 2
"""An overflow hides those after it, and each round is a compilation. After this many in one call,
the rest of the model keeps floats as well."""


def sites_to_repair(program: Program, alarms: Sequence[Alarm], rounds: int) -> tuple[int, ...]:
    """With those that already are. `rounds` have gone before in this call."""
    assert program.flags
    sites = {alarm.site for alarm in alarms}
    if rounds >= _PRECISE_ROUNDS:
        sites.update(site for site in program.flags.sites if site > alarms[0].site)
    return tuple(sorted(sites.union(program.repaired or ())))


def repair(module: ModuleOp, sites: Collection[int]) -> None:
    """Make these sites of a configured graph keep floats, and choose kernels for what changes."""
    ops = numbered_ops(function := main_function(module))
    in_halves = [op for op in ops if not computes_floats(op)]
    outgrown = [op for number, op in enumerate(ops) if number in sites]
    keep_floats(function, SetTargetPass().resolve(module), outgrown)
    for op in filter(computes_floats, in_halves):
        op.attributes.pop("kernel", None)
    SelectKernelsPass().apply(Context(), module)


def unrepaired(alarms: Sequence[Alarm], is_repaired_now: bool) -> str:
    """The message for a call that can't be made again. It is an error if anything overflowed."""
    first = next((alarm for alarm in alarms if alarm.overflows), alarms[0])
    message = f"{first}, " + (
        "and the call has already changed the model's state. The model now keeps that tensor in "
        "floats: reset it and start again"
        if is_repaired_now
        else "and this program can't be made to keep it in floats. Use the f32 precision"
    )
    if first.overflows:
        raise PrecisionError(message)
    return message
