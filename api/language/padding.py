"""How a prefill learns which of its tokens are padding, which no ring or recurrence may take in."""

from dataclasses import dataclass

from ...frontend.tflite.model import Operator
from ...frontend.tflite.weights import stored_array
from .signatures import Kind, Signature

_PASSING_ON = ("RESHAPE", "SLICE", "STRIDED_SLICE", "CAST", "EXPAND_DIMS", "SQUEEZE")


@dataclass(frozen=True)
class Padding:
    is_allowed: bool = True
    token: int | None = None
    """What the graph takes for padding, wherever in a call it stands."""
    stops_positions: bool = False
    """Whether the graph looks for where the positions stop rising."""


def padding_of(signature: Signature) -> Padding:
    """It is read from the graph: a bundle's metadata may name another token, or none."""
    kinds = {name: signature.kind(name) for name in signature.states}
    if all(kind is Kind.CACHE for kind in kinds.values()):
        return Padding()  # The mask hides it, until later tokens overwrite it.
    token = _pad_token(signature)
    rises = _comparisons(signature, "input_pos", ("GREATER", "LESS"))
    stops_positions = any(is_of_itself for _, is_of_itself in rises)
    is_spotted = token is not None or stops_positions
    if Kind.RECURRENCE not in kinds.values():
        is_spotted = is_spotted or "param_tensor" in signature.inputs
    # Of a call that is longer than a ring, the last tokens are written, padding or not.
    rings = (signature.positions_in(name) for name, kind in kinds.items() if kind is Kind.RING)
    fits_rings = all(signature.length <= slots for slots in rings)
    return Padding(is_spotted and fits_rings, token, stops_positions)


def _pad_token(signature: Signature) -> int | None:
    for op, _ in _comparisons(signature, "tokens", ("NOT_EQUAL", "EQUAL")):
        for tensor in (signature.subgraph.tensors[index] for index in op.inputs):
            if tensor.data is not None and len(values := set(stored_array(tensor).flat)) == 1:
                return int(values.pop())
    return None


def _comparisons(
    signature: Signature, name: str, op_names: tuple[str, ...]
) -> list[tuple[Operator, bool]]:
    """The ops that compare a part of an input; and whether it is with another part of it."""
    parts = {signature.tensors[name]} if name in signature.tensors else set[int]()
    found: list[tuple[Operator, bool]] = []
    for op in signature.subgraph.operators:
        if op.name in _PASSING_ON and parts.intersection(op.inputs[:1]):
            parts.update(op.outputs)
        elif op.name in op_names and parts.intersection(op.inputs):
            found.append((op, parts.issuperset(op.inputs)))
    return found
