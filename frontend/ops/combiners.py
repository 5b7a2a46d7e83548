"""How a window or a scatter combines two elements, which StableHLO says with a subgraph."""

from ... import dialects as d
from ..node import Node
from ..tflite.model import Unsupported

COMBINERS: dict[str, tuple[type[d.BinaryOp], type[d.ReductionOp]]] = {
    "add": (d.AddOp, d.SumOp),
    "mul": (d.MulOp, d.ProductOp),
    "maximum": (d.MaximumOp, d.ReduceMaxOp),
    "minimum": (d.MinimumOp, d.ReduceMinOp),
}
ON_BOOLEANS = {"add": "maximum", "mul": "minimum", "any": "maximum", "all": "minimum"}

_BY_OPERATOR = {
    **dict.fromkeys(["ADD", "STABLEHLO_ADD"], "add"),
    **dict.fromkeys(["MUL", "STABLEHLO_MULTIPLY"], "mul"),
    **dict.fromkeys(["MAXIMUM", "STABLEHLO_MAXIMUM"], "maximum"),
    **dict.fromkeys(["MINIMUM", "STABLEHLO_MINIMUM"], "minimum"),
    **dict.fromkeys(["LOGICAL_AND", "STABLEHLO_AND"], "all"),
    **dict.fromkeys(["LOGICAL_OR", "STABLEHLO_OR"], "any"),
}


def for_input(node: Node, combiner: str) -> str:
    """The key of `COMBINERS` that has this effect on the type of the op's first input."""
    if node.tensor(0).type == "BOOL":
        return ON_BOOLEANS.get(combiner, combiner)
    if combiner in ("any", "all"):
        raise Unsupported("it combines by a logical op, which is supported only on booleans")
    return combiner


def of_body(node: Node, index: int) -> str:
    """A key of `COMBINERS`, or `replace` for a subgraph that returns its second input."""
    body = node.subgraphs.subgraph(index)
    if not body.operators and body.outputs == body.inputs[1:]:
        return "replace"
    if len(body.operators) == 1:
        only = body.operators[0]
        options = only.options
        activation = "fused_activation_function"
        if (
            only.name in _BY_OPERATOR
            and not (only.is_custom or only.gap)
            and (sorted(only.inputs), only.outputs) == (sorted(body.inputs), body.outputs)
            and not (options and activation in options.fields and options[activation])
        ):
            return for_input(node, _BY_OPERATOR[only.name])
    raise Unsupported("its body must be one sum, product, maximum, minimum or logical op")
