"""Checks the graph of one seed at every stage, and saves a shrunk copy of what fails."""

import faulthandler
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from support.tflite_builder import build

from .comparison import Setting, find_fault, inputs_for, shrink
from .generator import random_graph
from .programs import find_program_fault, random_program
from .transformers import find_transformer_fault, random_transformer

TARGETS = (None, "nvidia", "cpu", "generic", "adreno", "mali", "powervr", "apple", "amd", "intel")
PRECISIONS = ("f32", "f32", "f32", "f16", "f16", "f16-fast")
_HANG_SECONDS = 600


@dataclass(frozen=True)
class Campaign:
    folder: Path
    on_device: bool = False
    device: str | None = None
    targets: tuple = TARGETS
    precisions: tuple = PRECISIONS
    most_ops: int = 12
    scale: int = 1
    wide_share: float = 0.5
    """Of the graphs, those with values from 1e-6 to 1e6."""
    program_share: float = 0.15
    """Of the seeds, those that draw loops, branches, variables and recurrent layers instead."""
    transformer_share: float = 0.15
    """Of the seeds, those that draw packed weights, norms, attention and caches."""

    quantized_share: float = 0.2
    """Of the other seeds, those that draw only quantised ops, on which all must agree exactly."""

    def is_quantized(self, seed):
        return bool(np.random.default_rng([seed, 5]).random() < self.quantized_share)

    def is_transformer(self, seed):
        return bool(np.random.default_rng([seed, 4]).random() < self.transformer_share)

    def is_program(self, seed):
        return bool(np.random.default_rng([seed, 3]).random() < self.program_share)

    def is_wide(self, seed):
        is_plain = not (
            self.is_transformer(seed) or self.is_program(seed) or self.is_quantized(seed)
        )
        return is_plain and bool(np.random.default_rng([seed, 2]).random() < self.wide_share)

    def settings(self, seed):
        """Each graph meets the device once, with a target and precision that its seed picks."""
        rng = np.random.default_rng([seed, 1])
        target = self.targets[rng.integers(len(self.targets))]
        precision = self.precisions[rng.integers(len(self.precisions))]
        if self.is_wide(seed):
            stage = "device" if self.on_device else "lowering"
            yield Setting(stage, target, precision, self.device, wide=True)
            return
        yield from (Setting("litert"), Setting("passes"), Setting("passes", poison=seed))
        yield Setting("lowering", target, precision)
        if self.on_device:
            yield Setting("device", target, precision, self.device)
            yield Setting("device", target, precision, self.device, poison=seed)

    def check_or_exit(self, seed):
        """For a worker process, which a driver that hangs would otherwise keep for ever."""
        faulthandler.dump_traceback_later(_HANG_SECONDS, exit=True)
        try:
            return self.check(seed)
        finally:
            faulthandler.cancel_dump_traceback_later()

    def save(self, seed, setting, graph):
        self.folder.mkdir(parents=True, exist_ok=True)
        path = self.folder / f"{seed}-{setting}.tflite"
        path.write_bytes(build(graph))
        np.savez(path.with_suffix(".npz"), *inputs_for(graph, setting))
        return path

    def check_program(self, seed):
        """What fails is saved whole, since a part of it would have other state."""
        for setting in (s for s in self.settings(seed) if s.poison is None):
            graph = random_program(seed, for_litert=setting.stage == "litert")
            if fault := find_program_fault(graph, setting):
                return f"{self.save(seed, setting, graph)}: {fault}"
        return None

    def check_transformer(self, seed):
        """What fails is saved whole, and as MLIR, which holds every format of weights."""
        for setting in (s for s in self.settings(seed) if s.poison is None):
            graph = random_transformer(seed, for_litert=setting.stage == "litert")
            if fault := find_transformer_fault(graph, setting):
                self.folder.mkdir(parents=True, exist_ok=True)
                path = self.folder / f"{seed}-{setting}.mlir"
                path.write_text(str(graph.module))
                np.savez(path.with_suffix(".npz"), *graph.inputs)
                return f"{path}: {fault}"
        return None

    def check(self, seed):
        """A report of the seed's first fault, or None."""
        if self.is_transformer(seed):
            return self.check_transformer(seed)
        if self.is_program(seed):
            return self.check_program(seed)
        kinds = {"wide": self.is_wide(seed), "quantized": self.is_quantized(seed)}
        graph = random_graph(seed, self.most_ops, self.scale, **kinds)
        setting = next((s for s in self.settings(seed) if find_fault(graph, s)), None)
        if setting is None:
            return None
        graph = shrink(graph, lambda part: find_fault(part, setting))
        path = self.save(seed, setting, graph)
        return f"{path} ({', '.join(op.name for op in graph.ops)}): {find_fault(graph, setting)}"
