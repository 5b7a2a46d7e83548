"""Puts LiteRT behind `LanguageModel`, so that tests of the host's side build no kernels."""

from types import SimpleNamespace

import numpy as np
from ai_edge_litert.interpreter import Interpreter
from support.tflite_runners import PLAIN

from tflgpu.api.language import loader, planner
from tflgpu.dialects.signatures import usual_name
from tflgpu.errors import DeviceError


class State(dict):
    reset = dict.clear

    def snapshot(self, names):
        return {name: self.get(name) for name in names}

    restore = dict.update


class Signature:
    """What `compile_signature` gives."""

    device = "LiteRT"
    queue = SimpleNamespace(finish=lambda: None)

    def __init__(self, parts, name, carried, state, calls):
        assert parts.weights is None and parts.lengths is None
        interpreter = Interpreter(
            model_content=bytes(parts.file), experimental_op_resolver_type=PLAIN
        )
        self.runner, self.name = interpreter.get_signature_runner(name), name
        self.carried, self.state, self.calls = carried, state, calls
        self.details = self.runner.get_input_details()
        self.inputs = self._ports(self.details)
        self.outputs = self._ports(self.runner.get_output_details())
        masks = (port for port in self.inputs if usual_name(port.name) == "mask")
        self.mask = next((port for port in masks if carried and port.shape[-2] > 1), None)
        if self.mask:
            self.mask.shape, self.mask.dtype = (*self.mask.shape[:-1], 1), np.dtype(np.int32)

    def _ports(self, details):
        return [
            SimpleNamespace(
                name=name,
                shape=tuple(detail["shape"]),
                dtype=np.dtype(detail["dtype"]),
                port=SimpleNamespace(signature_name=name),
            )
            for name, detail in details.items()
            if name not in self.carried
        ]

    def __call__(self, *arrays):
        self.calls.append(self.name)
        inputs = {port.name: array for port, array in zip(self.inputs, arrays, strict=True)}
        if self.mask:
            detail = self.details[self.mask.name]
            is_shown = np.arange(detail["shape"][-1]) <= inputs[self.mask.name]
            added = np.where(is_shown, np.float32(0), -np.inf)
            inputs[self.mask.name] = is_shown if detail["dtype"] is np.bool_ else added
        for name in self.carried:
            detail, held = self.details[name], self.state.get(name)
            inputs[name] = np.zeros(detail["shape"], detail["dtype"]) if held is None else held
        outputs = self.runner(**inputs)
        self.state.update({name: outputs[output] for name, output in self.carried.items()})
        return [outputs[port.name] for port in self.outputs]


def install(monkeypatch):
    """Gives the list that the name of each called signature is added to."""
    calls = []

    def start_signature(source, name, *, carried, state, chunks, **_options):
        if chunks > 1:
            raise DeviceError("LiteRT runs only the file's own signatures")
        return lambda: Signature(source, name, carried, state, calls)

    monkeypatch.setattr(loader, "start_signature", start_signature)
    monkeypatch.setattr(loader, "State", State)
    monkeypatch.setattr(planner, "time_calls", lambda lengths, _run: [8 + n for n in lengths])
    return calls
