"""Where a kernel of LiteRT makes a tensor something other than the file declares."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from .model import ABSENT, RESOURCE, Operator, Subgraph, Tensor

DETECTION = "TFLite_Detection_PostProcess"
BASIC_KERNEL = 1
BASIC_LSTM_STATES = (1, 4)
"""The inputs that a basic LSTM overwrites, with its output and its cell."""

OVERRIDING_OPS = {DETECTION, "LSTM", "VAR_HANDLE"}
_RESULT_TYPES = {DETECTION: "FLOAT32", "VAR_HANDLE": RESOURCE}


def overwritten_by(operators: Iterable[Operator]) -> Iterator[int]:
    for operator in operators:
        options = operator.options
        if options and options.kind == "LSTMOptions" and options["kernel_type"] == BASIC_KERNEL:
            for position, index in enumerate(operator.inputs):
                if position in BASIC_LSTM_STATES and index != ABSENT:
                    yield index


def overwritten_inputs(subgraph: Subgraph) -> list[int]:
    """The inputs that hold a new value after a call."""
    return sorted(set(overwritten_by(subgraph.operators)) & set(subgraph.inputs))


def overridden_tensors(subgraph: Subgraph) -> Sequence[Tensor]:
    tensors = list(subgraph.tensors)
    given = set(subgraph.inputs)
    for operator in subgraph.operators:
        given.update(operator.outputs)
        if operator.name in _RESULT_TYPES:
            for index in operator.outputs:
                tensors[index] = replace(tensors[index], type=_RESULT_TYPES[operator.name])
    # A state that nothing else writes lasts from call to call, marked as a variable or not.
    for index in set(overwritten_by(subgraph.operators)) - given:
        if tensors[index].data is None:
            tensors[index] = replace(tensors[index], is_variable=True)
    return tensors
