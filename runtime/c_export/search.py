"""A tuner's candidates as the tables that search.h describes."""

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from importlib.metadata import version

from ...dialects.layout import Bhwc
from ..profiling.variants import CALL_TOLERANCE, Round, element_bytes, site_launches
from ..programs.program import Program
from .syntax import Definitions, string, struct
from .weights import MemoryTable


@dataclass(frozen=True)
class PlanToTry:
    choice: str
    programs: Sequence[Program]
    layers: Sequence[str]
    """The subjects that get a result if this plan wins."""
    rounds: Sequence[Round]


@dataclass(frozen=True)
class KnownTuning:
    """The tuning file that an export was made from, which the tuner in C writes again."""

    device: str = ""
    driver: str = ""
    checksum: int = 0
    options: Mapping[str, int | bool] = field(default_factory=dict[str, int | bool])
    result_lines: Sequence[str] = ()


@dataclass(frozen=True)
class Search:
    target: str
    model: str | None
    """The model's subject, unless its plan is known already."""
    by_the_rules: str
    plans: Sequence[PlanToTry]
    known: KnownTuning

    def variants(self) -> list[Sequence[Program]]:
        """The rows of `TARGETS`. An ordinary run takes the first."""
        return [
            programs
            for plan in self.plans
            for programs in (plan.programs, *(each.programs for each in plan.rounds))
        ]


def _json(value: object) -> str:
    return string(json.dumps(value))


def _sites(programs: Sequence[Program]) -> Iterator[str]:
    places = MemoryTable(programs).places
    for number, program in enumerate(programs):
        for launches in site_launches(program):
            last = program.dispatches[launches[-1]]
            first, pitch, _ = last.window
            yield struct(
                program=number,
                first_dispatch=launches.start,
                end_dispatch=launches.stop,
                memory=places[number][last.arguments[-1]],
                first=first,
                pitch=pitch,
                element_bytes=element_bytes(program.memories[last.arguments[-1]], last.window),
                **Bhwc.of_shape(last.shape)._asdict(),
            )


class _Tables:
    def __init__(self) -> None:
        self.definitions = Definitions()
        self._variants = 0

    def _array(self, element: str, name: str, rows: Sequence[str]) -> str:
        return self.definitions.array(element, f"{name}_{len(self.definitions.text)}", rows)

    def _next_variant(self, programs: Sequence[Program]) -> str:
        """They must come in the order of `Search.variants`."""
        self._variants += 1
        sites = self._array("struct site", "SITES", [*_sites(programs)])
        return struct(tables=f"&TARGETS[{self._variants - 1}]", sites=sites)

    def _round(self, round_: Round, layers: Sequence[str]) -> str:
        candidates = [
            struct(
                site=site,
                layer=layers.index(layer.subject),
                choice=_json(layer.choice),
                is_float=layer.is_float,
                tolerance=repr(layer.tolerance),
            )
            for site, layer in sorted(round_.layers.items())
        ]
        return struct(
            variant=self._next_variant(round_.programs),
            candidate_count=len(candidates),
            candidates=self._array("struct candidate", "CANDIDATES", candidates),
        )

    def plan(self, plan: PlanToTry) -> str:
        variant = self._next_variant(plan.programs)
        rounds = [self._round(each, plan.layers) for each in plan.rounds]
        return struct(
            choice=_json(plan.choice),
            variant=variant,
            layer_count=len(plan.layers),
            layers=self._array("const char *", "LAYERS", [*map(_json, plan.layers)]),
            round_count=len(rounds),
            rounds=self._array("struct round", "ROUNDS", rounds),
        )


def search_of(search: Search | None) -> str:
    """The C that defines `SEARCH`."""
    tables = _Tables()
    members: dict[str, str | int] = {"version": _json(version("tflgpu"))}
    if search:
        plans = [tables.plan(plan) for plan in search.plans]
        known = search.known
        members |= {
            "target": _json(search.target),
            "by_the_rules": _json(search.by_the_rules),
            "model": _json(search.model) if search.model else "NULL",
            "call_tolerance": repr(CALL_TOLERANCE[search.plans[0].programs[0].precision]),
            "plan_count": len(plans),
            "plans": tables.definitions.array("struct plan_to_try", "PLANS", plans),
            "options": _json(dict(known.options)),
            "results": string(",".join(f"\n    {line}" for line in known.result_lines)),
        }
        if known.checksum:
            members |= {
                "device": string(known.device),
                "driver": string(known.driver),
                "checksum": f"{known.checksum:#010x}u",
            }
    row = f"static const struct search SEARCH = {struct(**members)};\n"
    return "\n".join([*tables.definitions.text, row])
