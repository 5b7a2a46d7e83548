"""Times a language model: a prompt from an empty context, and then a token at a time."""

import importlib
import statistics
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any, Protocol

import numpy as np
from timing import CPU_THREADS, distance, median_milliseconds

from tflgpu.api import LanguageModel
from tflgpu.api.language.signatures import Signature, find_steps, read_signatures
from tflgpu.dialects.tensors import Array
from tflgpu.frontend.loading import read_file
from tflgpu.frontend.tflite.reader import read_model

PROMPT_LENGTH = 513
"""All but the last token fill whole calls of a prefill signature."""
_ANSWER_LENGTH = 100
_CHECKED_LENGTH = 5
_TOKENS: list[int] = np.random.default_rng(0).integers(3, 30_000, PROMPT_LENGTH).tolist()


class Runtime(Protocol):
    def reset(self) -> None: ...

    def feed(self, tokens: list[int], /) -> Array: ...


class LiteRt:
    """Drives the model's signatures on the CPU. They update one set of caches in place."""

    def __init__(self, path: Path) -> None:
        api: Any = importlib.import_module("ai_edge_litert.compiled_model")
        settings: Any = importlib.import_module("ai_edge_litert.options")
        cpu = settings.CpuOptions(num_threads=CPU_THREADS)
        options = settings.Options(api.HardwareAccelerator.CPU, cpu_options=cpu)
        self.model = model = api.CompiledModel.from_file(str(path), options=options)
        self.steps = find_steps(read_signatures(read_model(read_file(path))))
        self.position = 0
        decode = self.steps[0]
        caches = dict[str, Any]()
        for name, shape in decode.states.items():
            caches[name] = model.create_input_buffer_by_name(decode.name, name)
            caches[name].write(np.zeros(shape, np.float32))

        def buffers(create: Any, step: Signature, names: dict[str, Any]) -> dict[str, Any]:
            return {name: caches.get(name) or create(step.name, name) for name in names}

        make_input = model.create_input_buffer_by_name
        make_output = model.create_output_buffer_by_name
        self.inputs = {step.name: buffers(make_input, step, step.inputs) for step in self.steps}
        self.outputs = {step.name: buffers(make_output, step, step.outputs) for step in self.steps}

    def reset(self) -> None:
        self.position = 0

    def feed(self, tokens: list[int]) -> Array:
        decode = self.steps[0]
        while tokens:
            fitting = (step for step in self.steps if step.length < len(tokens))
            step = max(fitting, key=lambda step: step.length, default=decode)
            self._run(step, tokens[: step.length])
            tokens = tokens[step.length :]
        return self.outputs[decode.name]["logits"].read(decode.outputs["logits"][-1], np.float32)

    def _run(self, step: Signature, tokens: list[int]) -> None:
        inputs = self.inputs[step.name]
        positions = self.position + np.arange(len(tokens))
        inputs["tokens"].write(np.array([tokens], np.int32))
        inputs["input_pos"].write(positions.astype(np.int32))
        if "mask" in inputs:
            is_seen = np.arange(step.capacity) <= positions[:, None]
            inputs["mask"].write(np.where(is_seen, 0, -np.inf).astype(np.float32))
        self.model.run_by_name(step.name, inputs, self.outputs[step.name])
        self.position += len(tokens)


def _inductor(path: Path, packed: bool) -> Runtime:
    twin = importlib.import_module("workloads").LANGUAGE_MODELS[path.stem]
    return importlib.import_module("torch_language").Llama(twin, packed, PROMPT_LENGTH)


LANGUAGE_RUNTIMES: dict[str, Callable[[Path], Runtime]] = {
    "litert-cpu": LiteRt,
    "tflgpu-f32": partial(LanguageModel, precision="f32"),
    "tflgpu-f16": partial(LanguageModel, precision="f16"),
    "inductor-f16": partial(_inductor, packed=False),
    "inductor-packed-f16": partial(_inductor, packed=True),
}


def is_language_model(path: Path) -> bool:
    return any(each.name == "decode" for each in read_signatures(read_model(read_file(path))))


def measure_language(path: Path, name: str, seconds: float) -> Iterator[tuple[str, float, float]]:
    """What was timed, its milliseconds, and the error of the logits after a few tokens."""
    model = LANGUAGE_RUNTIMES[name](path)
    first = _TOKENS[:_CHECKED_LENGTH]
    error = distance(model.feed(first), LiteRt(path).feed(first))

    def prompt() -> None:
        model.reset()
        model.feed(_TOKENS)

    yield f"{path.stem} prompt", median_milliseconds(prompt, seconds), error
    stamps = [time.perf_counter()]
    for token in _TOKENS[:_ANSWER_LENGTH]:
        model.feed([token])
        stamps.append(time.perf_counter())
    yield f"{path.stem} token", 1000 * statistics.median(np.diff(stamps).tolist()), error
