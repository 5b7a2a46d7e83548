"""The recurrence of a gated delta network, as litert-torch exports it for Qwen 3.5."""

from ...dialects.linear_attention import GatedDeltaOp
from ..builder import Builder
from ..importing.scope import Value
from ..node import Node
from .registry import translates


@translates("gated_delta_update", inputs=6, custom=True)
def gated_delta_update(node: Node, graph: Builder) -> list[Value]:
    """Any number of tokens. Neighbouring heads of values may share a head of keys."""
    query, key, value, beta, gate, state = map(node.input, range(6))
    beta = graph.reshape(beta, (*node.shape(3), 1))
    gate = graph.reshape(gate, (*node.shape(4), 1))
    graph.append(op := GatedDeltaOp(query, key, value, beta, gate, state))
    return list(op.results)
