"""The programs that a tuner compares, whether it runs here or in exported C.

First come the *plans*, a model with other blocks or storage, whose whole calls are timed. Then
come the best plan's *rounds*, each of which tries one more candidate at every layer.
"""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import cached_property
from itertools import zip_longest

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp

from ... import dialects as d
from ...dialects.opencl import programs_of
from ...dialects.signatures import entry_functions
from ...lowering import CompilePass, SetTargetPass, UseTuningPass
from ...lowering.selection.site import Site, launched_sites
from ...lowering.tuning.file import BY_THE_RULES, Tuning
from ...lowering.tuning.subjects import layer_subject, model_subject
from ...lowering.tuning.use_tuning import asked_options, attach_tuning, plan_options
from ...passes.pipeline import run_pass
from ...runtime.profiling.variants import Layer, Round
from ...runtime.programs.program import Control, Program, Step, from_ir
from ..stages import configure, lower
from .candidates import candidates

_LAYER_TOLERANCE = {"f32": 1e-4, "f16": 5e-3, "f16-fast": 5e-3}
"""Sums in another order differ by their rounding."""


def _may_never_end(steps: tuple[Step, ...]) -> bool:
    controls = (step for step in steps if isinstance(step, Control))
    return any(c.kind == "while" or _may_never_end(c.first + c.second) for c in controls)


def _sites(module: ModuleOp) -> list[Site]:
    target = SetTargetPass().resolve(module)
    return [site for each in entry_functions(module) for site in launched_sites(each, target)]


def _layer(site: Site, choice: d.Choice) -> Layer:
    is_float = d.dtype_of(site.root).kind == "f"
    # A result that is rounded to steps may differ by one.
    has_steps = any(isinstance(op, d.FakeQuantOp) for op in site.members)
    tolerance = _LAYER_TOLERANCE["f16" if has_steps else site.target.precision]
    return Layer(layer_subject(site), str(choice), is_float, tolerance if is_float else 0.0)


class Graph:
    """A model up to the pass at which its plans part."""

    def __init__(self, module: ModuleOp, compiler: CompilePass, tuning: Tuning) -> None:
        """The module is changed."""
        self.compiler = replace(compiler, tuning=None)
        self.module = module
        passes = self.compiler.passes()
        place = [each.name for each in passes].index(UseTuningPass.name)
        self.passes_done = place + 1
        for each in passes[:place]:
            run_pass(each, Context(), module)
        self.asked = asked_options(module, compiler)
        self.target = attach_tuning(module, tuning, compiler)
        self.known = tuning.choices(self.target)
        self.subject = model_subject(module)

    def plans(self) -> Iterator["Plan"]:
        """The first is the one to beat. It is the only one if the model has been tuned before."""
        first = Plan(self, self.known.get(self.subject, BY_THE_RULES))
        yield first
        # On made-up inputs, a loop might never meet its condition.
        if self.subject in self.known or any(_may_never_end(p.steps) for p in first.programs):
            return
        forms = [first.form]
        for choice in first.other_choices():
            plan = Plan(self, choice)
            if plan.form not in forms:
                forms.append(plan.form)
                yield plan


class Plan:
    """A configured graph, with one choice of blocks and storage."""

    def __init__(self, graph: Graph, choice: str) -> None:
        self.choice = choice
        self._graph = graph
        self._module = graph.module.clone()
        SetTargetPass(**plan_options(choice) | graph.asked).resolve(self._module)
        self._pinned = configure(self._module, graph.compiler, start=graph.passes_done)
        self._sites = _sites(self._module)

    def _lowered(self, choices: Mapping[int, d.Choice]) -> list[Program]:
        """A program for each signature, with other kernels at the sites of these numbers."""
        module = self._module.clone()
        sites = _sites(module)
        for number, choice in choices.items():
            sites[number].op.attributes["kernel"] = d.KernelAttr(choice)
        lower(module, self._graph.compiler)
        return [from_ir(program) for program in programs_of(module)]

    @cached_property
    def programs(self) -> list[Program]:
        return self._lowered({})

    @property
    def form(self) -> object:
        """Equal for plans that come to the same."""
        return [(program.kernels, program.dispatches) for program in self.programs]

    def other_choices(self) -> list[str]:
        """With the blocks switched, the storage, or both. What the user has chosen stands."""
        target = SetTargetPass().resolve(self._module)
        blocks = ["auto"]
        if "blocks" not in self._graph.asked:
            blocks.insert(0, "off" if any(site.stages for site in self._sites) else "on")
        storage = ["images" if target.uses_images else "buffers"]
        if "storage" not in self._graph.asked and target.device.images and not target.is_serial:
            storage.insert(0, "buffers" if target.uses_images else "images")
        *others, _present = (f"blocks={b},storage={s}" for s in storage for b in blocks)
        return others

    @cached_property
    def untuned(self) -> dict[str, int]:
        """For each layer that has no result yet, the number of the first such site."""
        numbers: dict[str, int] = {}
        for number, site in enumerate(self._sites):
            subject = layer_subject(site)
            if subject not in self._graph.known and site.op not in self._pinned:
                numbers.setdefault(subject, number)
        return numbers

    @cached_property
    def _candidates(self) -> dict[int, list[d.Choice]]:
        return {number: candidates(self._sites[number]) for number in self.untuned.values()}

    @property
    def has_candidates(self) -> bool:
        return any(self._candidates.values())

    def rounds(self) -> Iterator[Round]:
        for turn in zip_longest(*self._candidates.values()):
            choices = {
                n: choice for n, choice in zip(self._candidates, turn, strict=True) if choice
            }
            # Only single launches are timed, so no joint kernel need be built.
            programs = [replace(program, joins=()) for program in self._lowered(choices)]
            layers = {n: _layer(self._sites[n], choice) for n, choice in choices.items()}
            yield Round(programs, layers)
