"""Fits the factors in lowering/selection/cost.py to the GPU at hand.

    python bench/fit_rates.py measure samples.jsonl --seconds 120 MODEL...
    python bench/fit_rates.py fit samples.jsonl

`measure` runs the models again and again, with other blocks and tile sizes each time.
`fit` also gives the error on layers that it did not fit, which is what a new model will meet.
"""

import argparse
import json
import math
import multiprocessing
import os
import random
import time
from itertools import islice
from operator import mul
from pathlib import Path
from typing import Any

import numpy as np
from steps import step_times, with_clocks

from tflgpu.api import load_module
from tflgpu.api.pipeline import compiler_for
from tflgpu.api.stages import configure, lower
from tflgpu.dialects import Choice, KernelAttr, main_function
from tflgpu.dialects.tensors import Array
from tflgpu.lowering.kernels import KERNELS
from tflgpu.lowering.selection.cost import FACTORS, Work
from tflgpu.lowering.selection.rules import ranked
from tflgpu.lowering.selection.site import Site, chosen_kernel, launched_sites
from tflgpu.runtime.drivers.devices import select_device
from tflgpu.runtime.execution.executable import Executable

ROUNDS_FOR_EACH_FUSION = 2
FOLDS = 5
GRACE_SECONDS = 5
VARIANTS = ("nvidia", "nvidia,hopper=false", "nvidia,hopper=false,ptx=false")
"""Without its better instructions, a device also gives samples of the others."""


def plausible_choices(site: Site) -> list[list[Choice]]:
    """For each modelled kernel that is in the running, its best sizes."""
    present = chosen_kernel(site.op)
    if present is None or present.kernel not in FACTORS:
        return []
    lists = [options for name in FACTORS if (options := list(islice(ranked(site, [name]), 200)))]
    best = min((options[0][0] for options in lists), default=0)
    return [[choice for _, choice in options] for options in lists if options[0][0] < 2 * best]


def site_times(executable: Executable) -> list[float]:
    """Of each site's dispatches together. NaN for one that shares a step with another."""
    times = {
        index: microseconds if len(step) == 1 else math.nan
        for step, microseconds in step_times(executable)
        for index in step
    }
    totals = [0.0]
    for index, dispatch in enumerate(executable.program.dispatches):
        totals[-1] += times[index]
        if dispatch.covers:
            totals.append(0.0)
    return totals[:-1]


def measure(models: list[str], samples: Path, deadline: float, seed: int, gpu: Any) -> None:
    os.sched_setaffinity(0, [sorted(os.sched_getaffinity(0))[seed]])
    # Processes that share NVIDIA's cache wait for each other.
    os.environ["CUDA_CACHE_DISABLE"] = "1"
    rng = random.Random(seed + deadline)
    device = select_device()
    of_blocks = FACTORS["block"]
    while time.time() < deadline:
        path = rng.choice(models)
        precision = rng.choice(["f32", "f16"])
        # Other factors give other blocks, and other schedules within them.
        FACTORS["block"] = Work(*(factor * rng.lognormvariate(0, 0.4) for factor in of_blocks))
        module = load_module(path)
        compiler = compiler_for(device, rng.choice(VARIANTS), precision)
        configure(module, compiler)
        sites = launched_sites(main_function(module), compiler.resolve(module))
        options = [plausible_choices(site) for site in sites]
        for _ in range(ROUNDS_FOR_EACH_FUSION):
            if time.time() > deadline:
                return
            for site, lists in zip(sites, options, strict=True):
                for choices in rng.sample(lists, min(len(lists), 1)):
                    rank = int(len(choices) * rng.random() ** 2.5)
                    site.op.attributes["kernel"] = KernelAttr(choices[rank])
            executable = with_clocks(lower(module.clone(), compiler), device)
            with gpu:
                times = zip(sites, site_times(executable), strict=True)
                rows = [describe(site, us) for site, us in times if math.isfinite(us)]
                with samples.open("a") as file:
                    file.writelines(json.dumps(row) + "\n" for row in rows if row["work"])


def describe(site: Site, microseconds: float) -> dict[str, Any]:
    choice = chosen_kernel(site.op)
    assert choice is not None
    work = KERNELS[choice.kernel].work(site, dict(choice.sizes))
    return {
        "kernel": choice.kernel,
        "sizes": dict(choice.sizes),
        "precision": site.target.precision,
        "ops": [[op.name, *map(str, (*op.operand_types, op.result.type))] for op in site.members],
        "work": work and list(map(mul, work, site.target.device.unit_times)),
        "microseconds": microseconds,
    }


def _shares(rows: list[dict[str, Any]]) -> Array:
    """Times the rates, each row is the estimate over the measurement."""
    work = np.array([row["work"] for row in rows], float)
    return work / np.array([1000 * row["microseconds"] for row in rows])[:, None]


def fit(rows: list[dict[str, Any]]) -> Work:
    """The non-negative rates with the least relative error."""
    shares = _shares(rows)
    totals = shares.sum(axis=0)
    products = shares.T @ shares
    rates = 1 / np.maximum(shares.mean(axis=0), 1e-12) / len(Work._fields)
    for _ in range(20_000):
        rates *= totals / np.maximum(products @ rates, 1e-30)
    return Work(*(float(f"{rate:.3g}") for rate in rates))


def damped(fitted: Work, present: Work) -> Work:
    """The samples are of choices that the present rates favour, and say little of the others."""
    pairs = zip(fitted, present, strict=True)
    return Work(*(float(f"{0.7 * new + 0.3 * old:.3g}") for new, old in pairs))


def errors(rows: list[dict[str, Any]], rates: Work) -> list[float]:
    return np.abs(_shares(rows) @ rates - 1).tolist()


def unseen_errors(rows: list[dict[str, Any]]) -> list[float]:
    """Of each sample, by rates that were fitted to no sample of its layer."""
    layers = sorted({str(row["ops"]) for row in rows})
    random.Random(0).shuffle(layers)
    found = list[float]()
    for fold in range(min(FOLDS, len(layers)) if len(layers) > 1 else 0):
        unseen = set(layers[fold::FOLDS])
        rates = fit([row for row in rows if str(row["ops"]) not in unseen])
        found += errors([row for row in rows if str(row["ops"]) in unseen], rates)
    return found


def summary(found: list[float]) -> str:
    if not found:
        return "unknown, with only one layer"
    median, worse = np.percentile(found, [50, 90])
    return f"{median:.0%} at the median, {worse:.0%} at the 90th percentile"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("action", choices=["measure", "fit"])
    parser.add_argument("samples", type=Path)
    parser.add_argument("models", nargs="*")
    parser.add_argument("--seconds", type=float, default=120)
    args = parser.parse_intermixed_args()
    if args.action == "measure":
        context = multiprocessing.get_context("spawn")
        deadline = time.time() + args.seconds
        common = (args.models, args.samples, deadline)
        gpu = context.Lock()
        cores = range(len(os.sched_getaffinity(0)))
        workers = [context.Process(target=measure, args=(*common, core, gpu)) for core in cores]
        for worker in workers:
            worker.start()
        for worker in workers:
            worker.join(max(deadline + GRACE_SECONDS - time.time(), 0))
        # Those that are still compiling have no sample to give, but must not stop while they time.
        with gpu:
            for worker in workers:
                worker.terminate()
    rows = [json.loads(line) for line in args.samples.read_text().splitlines()]
    for name in FACTORS:
        if own := [row for row in rows if row["kernel"] == name]:
            rates = fit(own)
            print(f'"{name}": {damped(rates, FACTORS[name])},  # {len(own)} samples')
            print(f"# error of the present factors: {summary(errors(own, FACTORS[name]))}")
            print(f"# error on the fitted layers: {summary(errors(own, rates))}")
            print(f"# error on other layers: {summary(unseen_errors(own))}")


if __name__ == "__main__":
    main()
