"""The candidates of a model, for exported C to time on a device that has no Python."""

import zlib
from itertools import islice
from pathlib import Path

from xdsl.dialects.builtin import ModuleOp

from ...errors import CompileError
from ...lowering import CompilePass
from ...lowering.tuning.file import BY_THE_RULES, Tuning, other_version, own_version
from ...lowering.tuning.use_tuning import read_checked
from ...runtime.c_export.search import KnownTuning, PlanToTry, Search
from .variants import Graph


def candidates_to_export(module: ModuleOp, compiler: CompilePass, rounds: int) -> Search:
    """For what the compiler's tuning file, if it has one, lacks. The module is used up."""
    tuning = Tuning(own_version(), device="", driver="", options={})
    known = KnownTuning()
    if compiler.tuning is not None:
        tuning = read_checked(compiler.tuning)
        if difference := other_version(tuning):
            raise CompileError(f"{compiler.tuning} {difference}. Probe into another file")
        checksum = zlib.crc32(Path(compiler.tuning).expanduser().read_bytes())
        lines = tuning.result_lines()
        known = KnownTuning(tuning.device, tuning.driver, checksum, tuning.options, lines)
    graph = Graph(module, compiler, tuning)
    plans = [
        PlanToTry(plan.choice, plan.programs, [*plan.untuned], [*islice(plan.rounds(), rounds)])
        for plan in graph.plans()
    ]
    model = None if graph.subject in graph.known else graph.subject
    return Search(graph.target, model, BY_THE_RULES, plans, known)
