"""Times each kernel's candidates on the user's own device, and remembers the winners."""

import json
import math
import time
from collections.abc import Container, Iterator, Mapping
from itertools import islice, zip_longest

import numpy as np
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation

from ..dialects import Choice, KernelAttr, dtype_of, main_function
from ..dialects.fused import updated_operands
from ..dialects.tensors import Array
from ..lowering import CompilePass
from ..lowering.kernels import KERNELS
from ..lowering.selection.rules import ranked
from ..lowering.selection.site import Site, chosen_kernel, is_one_kernel, launched_sites
from ..runtime import cache
from ..runtime.drivers.devices import Device
from ..runtime.execution.executable import Executable
from ..runtime.profiling.trials import try_variant
from ..runtime.programs.program import Program
from .stages import lower

DEFAULT_SECONDS = 60.0
_MOST_CANDIDATES = 48
"""A round takes a second or more of compiling, so the default time reaches no further."""
_WORTH_CHANGING = 0.97
"""Timings are noisy, so a candidate must beat the rule's choice by a margin."""


def _nearby(site: Site, name: str, current: Choice) -> Iterator[Choice]:
    """A kernel's sizes that fit, those most like the present ones first."""
    kernel = KERNELS[name]
    start = dict(current.sizes) if name == current.kernel else kernel.defaults(site)

    def distance(sizes: Mapping[str, int]) -> float:
        return sum(abs(math.log2((n + 0.5) / (start[k] + 0.5))) for k, n in sizes.items())

    options = sorted(kernel.candidates(site), key=distance)
    return (Choice.of(name, **sizes) for sizes in options if not kernel.problem(site, sizes))


def _of_kernel(site: Site, name: str, current: Choice) -> Iterator[Choice]:
    # `map` can compute some layers, but only as a last resort.
    is_hopeless = name == "map" or name in site.target.vendor.never_tunes_to
    if not KERNELS[name].takes(site) or (name != current.kernel and is_hopeless):
        return iter(())
    if name in site.target.device.rates:
        return (choice for _, choice in ranked(site, [name]))
    return _nearby(site, name, current)


def candidates(site: Site) -> list[Choice]:
    """Other choices for a site, the most promising first, taking turns among the kernels."""
    current = chosen_kernel(site.op)
    # Another layout of runtime weights would change the memory plan under the running program,
    # and a trial compares one whole result.
    is_partial = len(site.op.results) > 1 or updated_operands(site.op) or is_one_kernel(site.op)
    if current is None or site.has_runtime_weights or is_partial:
        return []
    streams = [_of_kernel(site, name, current) for name in KERNELS]
    in_turn = (c for turn in zip_longest(*streams) for c in turn if c and c != current)
    return list(islice(in_turn, _MOST_CANDIDATES))


def sample_inputs(program: Program) -> list[Array]:
    rng = np.random.default_rng(0)
    ranges = {"f": 1, "b": 2, "u": 256}
    return [
        np.asarray(rng.random(t.shape) * ranges.get(t.dtype.kind, 100))
        .astype(np.uint8 if t.dtype.kind == "b" else t.dtype)
        .view(t.dtype)
        for t in program.inputs
    ]


class Trials:
    """A configured graph on the device, on which other choices can be measured."""

    def __init__(self, module: ModuleOp, compiler: CompilePass, device: Device) -> None:
        self.sites = launched_sites(main_function(module), compiler.resolve(module))
        self._module, self._compiler = module, compiler
        self._base = Executable(lower(module.clone(), compiler), device)
        self._inputs = sample_inputs(self._base.program)
        dispatches = self._base.program.dispatches
        computing = [index for index, dispatch in enumerate(dispatches) if dispatch.window]
        self._site_at = dict(zip(computing, self.sites, strict=True))
        floats = {i: dtype_of(site.root).kind == "f" for i, site in self._site_at.items()}
        self._floats = [floats.get(index, True) for index in range(len(dispatches))]

    def measure(self, choices: Mapping[Site, Choice]) -> dict[Site, tuple[float, float]]:
        """The microseconds of the present choice and of the new one, where their results agree."""
        variant, target = self._module.clone(), self._compiler.resolve(self._module)
        for site, twin in zip(
            self.sites, launched_sites(main_function(variant), target), strict=True
        ):
            if site in choices:
                twin.op.attributes["kernel"] = KernelAttr(choices[site])
        program = lower(variant, self._compiler)
        times = try_variant(self._base, program, self._inputs, self._floats)
        return {self._site_at[index]: pair for index, pair in times.items()}


def _signature(site: Site) -> object:
    """Equal for sites that make the same kernel, in whichever model they stand."""
    return chosen_kernel(site.op), [
        (op.name, [str(t) for t in (*op.operand_types, op.result.type)], op.properties)
        for op in site.members
        if op.operands
    ]


def _search(trials: Trials, sites: list[Site], seconds: float) -> dict[Site, Choice]:
    """In rounds, each of which tries one more candidate at every site."""
    deadline = time.monotonic() + seconds
    best: dict[Site, tuple[float, Choice]] = {}
    for turn in zip_longest(*map(candidates, sites)):
        if time.monotonic() > deadline:
            break
        choices = {site: choice for site, choice in zip(sites, turn, strict=True) if choice}
        for site, (present, found) in trials.measure(choices).items():
            if found < present * (best[site][0] if site in best else _WORTH_CHANGING):
                best[site] = (found / present, choices[site])
    return {site: choice for site, (_, choice) in best.items()}


def tune_kernels(
    module: ModuleOp,
    compiler: CompilePass,
    device: Device,
    seconds: float,
    pinned: Container[Operation] = (),
) -> None:
    """Search for `seconds`, if any; then put every remembered winner into the configured graph."""
    sites = launched_sites(main_function(module), compiler.resolve(module))
    sites = [site for site in sites if site.op not in pinned]
    keys = {
        site.op: cache.key("tuned", device.identity, compiler, _signature(site)) for site in sites
    }
    winners: dict[str, Choice] = {}
    for key in set(keys.values()):
        if stored := cache.load(key):
            name, sizes = json.loads(stored)
            winners[key] = Choice.of(name, **sizes)
    if seconds and not all(key in winners for key in keys.values()):
        trials = Trials(module, compiler, device)
        untuned = {
            keys[site.op]: site
            for site in trials.sites
            if site.op in keys and keys[site.op] not in winners
        }
        found = _search(trials, list(untuned.values()), seconds)
        for key, site in untuned.items():
            if choice := found.get(site) or chosen_kernel(site.op):
                winners[key] = choice
                cache.store(key, json.dumps([choice.kernel, dict(choice.sizes)]).encode())
    for site in sites:
        choice = winners.get(keys[site.op])
        kernel = choice and KERNELS.get(choice.kernel)
        if choice and kernel and kernel.takes(site):
            sizes = {**kernel.defaults(site), **dict(choice.sizes)}
            if not kernel.problem(site, sizes):
                site.op.attributes["kernel"] = KernelAttr(Choice.of(choice.kernel, **sizes))
