"""A part of a subgraph, and its graph."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from xdsl.dialects.builtin import ModuleOp

from ... import dialects as d
from ...dialects.attributes import Int
from ...dialects.interface import set_ports
from ...dialects.tensors import Shape
from ...plugins import load_plugins
from ..importing.importer import Importer
from ..importing.ports import named_ports
from ..importing.variables import tensors_of
from ..tflite.model import Model


@dataclass(frozen=True)
class Part:
    """What LiteRT hands over as one node. Operators go by position, and tensors by index.

    A variable tensor, such as an LSTM's state, is both an input and an output. It so stays with
    LiteRT, which may reset it between calls.
    """

    subgraph: int
    operators: tuple[int, ...]
    computed: tuple[int, ...]
    """The operators, and those outside that give them constants."""
    inputs: tuple[int, ...]
    input_shapes: tuple[Shape, ...]
    outputs: tuple[int, ...]
    unwritten: tuple[int, ...]
    """Constants that it gives to other parts, which compute them again."""


def cut_out(model: Model, part: Part) -> tuple[Model, int]:
    """The model with the part as one more subgraph, and that one's index."""
    whole = model.subgraphs[part.subgraph]
    operators = [whole.operators[position] for position in part.computed]
    subgraph = replace(whole, operators=operators, inputs=part.inputs, outputs=part.outputs)
    return replace(model, subgraphs=(*model.subgraphs, subgraph)), len(model.subgraphs)


def import_part(
    model: Model, part: Part, input_shapes: Sequence[Sequence[int]] | None = None
) -> ModuleOp:
    """Raises `ModelError` if the part can't be computed at those shapes."""
    load_plugins()
    model, index = cut_out(model, part)
    subgraph = model.subgraphs[index]
    importer = Importer(model)
    scope = importer.scope(index)
    for tensor, shape in zip(part.inputs, input_shapes or part.input_shapes, strict=True):
        with importer.reporting(f"input {subgraph.tensors[tensor].name!r}"):
            scope.define(tensor, importer.argument(subgraph.tensors[tensor], tuple(shape)))
    importer.translate_subgraph(index, scope)
    if importer.refusals:
        raise importer.refusals.error()
    results = [scope.stored(tensor) for tensor in part.outputs]
    variables = importer.variables
    for id in [id for id in variables.assigned if id.startswith(tensors_of(index))]:
        del variables.assigned[id]
    variables.write_back()
    function = importer.function(results)
    function.attributes["tflgpu.source_ops"] = Int(len(part.operators))
    ports: list[list[d.Port]] = [
        named_ports(subgraph, indices, {}) for indices in (part.inputs, part.outputs)
    ]
    set_ports(function, *ports)
    return ModuleOp([function])
