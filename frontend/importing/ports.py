"""The shapes, names and types of a model's inputs and outputs."""

from collections import defaultdict
from collections.abc import Sequence
from operator import index as as_index

from ... import dialects as d
from ...dialects.tensors import Shape
from ...errors import InputError
from ..tflite.model import PACKED_BITS, RESOURCE, Model, Signature, Subgraph, Unsupported
from .scope import Scope


def chosen_shapes(subgraph: Subgraph, given: Sequence[Sequence[int]] | None) -> list[Shape]:
    if given is None:
        return [subgraph.tensors[index].shape for index in subgraph.inputs]
    try:
        shapes = [tuple(map(as_index, shape)) for shape in given]
    except TypeError:
        raise InputError("input_shapes must be a list with one shape for each input") from None
    if len(shapes) != len(subgraph.inputs):
        names = [subgraph.tensors[index].name for index in subgraph.inputs]
        raise InputError(f"got {len(shapes)} input shapes for the model's inputs, {names}")
    return shapes


def signature_for(model: Model, subgraph: int, key: str | None) -> Signature:
    """The one called `key`, or else the subgraph's first one. It is empty if there is none."""
    fitting = (each for name, each in model.signatures.items() if key in (None, name))
    return next((s for s in fitting if s.subgraph == subgraph), Signature(subgraph, {}, {}))


def named_ports(subgraph: Subgraph, indices: Sequence[int], names: dict[str, int]) -> list[d.Port]:
    # A tensor that is returned twice has two names in the signature.
    unused = defaultdict[int, list[str]](list)
    for name, index in reversed(names.items()):
        unused[index].append(name)

    def port(index: int) -> d.Port:
        tensor = subgraph.tensors[index]
        name = unused[index].pop() if unused[index] else ""
        return d.Port(tensor.name, index, *(tensor.grid or (0.0, 0)), signature_name=name)

    return list(map(port, indices))


def check_port(scope: Scope, index: int) -> None:
    scope.check_supported(index)
    tensor = scope.tensors[index]
    if tensor.type in ("COMPLEX64", RESOURCE, *PACKED_BITS):
        raise Unsupported(f"{tensor.type} tensors can only be used inside the model")
