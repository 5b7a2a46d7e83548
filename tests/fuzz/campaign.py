"""Checks the graph of one seed at every stage, and saves a shrunk copy of what fails."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from support.tflite_builder import build

from .comparison import Setting, find_fault, inputs_for, shrink
from .generator import random_graph

TARGETS = (None, "nvidia", "cpu", "generic", "adreno", "mali", "powervr", "apple", "amd", "intel")


@dataclass(frozen=True)
class Campaign:
    folder: Path
    on_device: bool = False
    device: str | None = None
    targets: tuple = TARGETS
    most_ops: int = 12

    def settings(self, seed):
        """Each graph meets the device once, with a target and precision that its seed picks."""
        yield from (Setting("litert"), Setting("passes"), Setting("passes", poison=seed))
        if self.on_device:
            rng = np.random.default_rng([seed, 1])
            target = self.targets[rng.integers(len(self.targets))]
            precision = "f16" if rng.random() < 0.35 else "f32"
            yield Setting("device", target, precision, self.device)
            yield Setting("device", target, precision, self.device, poison=seed)

    def check(self, seed):
        """A report of the seed's first fault, or None."""
        graph = random_graph(seed, self.most_ops)
        setting = next((s for s in self.settings(seed) if find_fault(graph, s)), None)
        if setting is None:
            return None
        graph = shrink(graph, lambda part: find_fault(part, setting))
        self.folder.mkdir(parents=True, exist_ok=True)
        path = self.folder / f"{seed}-{setting}.tflite"
        path.write_bytes(build(graph))
        np.savez(path.with_suffix(".npz"), *inputs_for(graph, setting))
        return f"{path} ({', '.join(op.name for op in graph.ops)}): {find_fault(graph, setting)}"
