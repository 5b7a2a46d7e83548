"""Resource variables. They live on the device, and all signatures share them."""

from xdsl.ir import SSAValue

from ...dialects.tensors import Spec, spec_of
from ..builder import Builder
from ..importing.scope import Value
from ..importing.variables import Handle
from ..node import Node, options_of
from ..tflite.model import Model, Operator, Unsupported
from .registry import Kind, translates


def _named(operator: Operator) -> Handle:
    options = options_of(operator, "VarHandleOptions")
    container, name = (
        bytes(text).decode(errors="backslashreplace")
        for text in (options.container, options.shared_name)
    )
    return Handle(f"variable {name!r}" + (f" of {container!r}" if container else ""))


def _variable(node: Node) -> str:
    """Older converters give a variable's number in place of a handle."""
    if node.tensor(0).type != "INT32":
        return node.handle(0).id
    (number,) = node.integers(0, "variable's number", 1)
    # LiteRT numbers the named variables from 0, as it meets them in the file.
    operators = (op for subgraph in node.subgraphs.model.subgraphs for op in subgraph.operators)
    named = list(dict.fromkeys(_named(op) for op in operators if op.name == "VAR_HANDLE"))
    return named[number].id if 0 <= number < len(named) else f"variable {number}"


@translates("VAR_HANDLE", inputs=0, kind=Kind.PASSES)
def var_handle(node: Node, _graph: Builder) -> Handle:
    """Handles of one container and name mean one variable. A constant int32 is a handle too."""
    return _named(node.operator)


@translates("READ_VARIABLE", inputs=1, kind=Kind.PASSES)
def read_variable(node: Node, _graph: Builder) -> SSAValue:
    """One that nothing has assigned yet reads as zeros."""
    id = _variable(node)
    node.variables.declare(id, Spec(node.outputs[0].shape, node.result_dtype))
    return node.variables.read(id)


@translates("ASSIGN_VARIABLE", inputs=2, kind=Kind.PASSES, has_effect=True)
def assign_variable(node: Node, _graph: Builder) -> list[Value]:
    """In loops and branches too. A variable keeps its shape and element type."""
    if node.tensor(1).type == "COMPLEX64":
        raise Unsupported("a variable can't hold COMPLEX64")
    id = _variable(node)
    value = node.stored(1)
    node.variables.declare(id, spec_of(value))
    node.variables.assign(id, value)
    return []


def initialisers(model: Model) -> list[int]:
    """The subgraphs that the CALL_ONCE ops of any signature run."""
    entries = dict.fromkeys([0, *(signature.subgraph for signature in model.signatures.values())])
    ops = (op for index in entries for op in model.subgraphs[index].operators)
    calls = (op for op in ops if op.name == "CALL_ONCE" and not op.is_custom)
    return list(
        dict.fromkeys(options_of(op, "CallOnceOptions").init_subgraph_index for op in calls)
    )


@translates("CALL_ONCE", inputs=0, kind=Kind.PASSES, has_effect=True)
def call_once(node: Node, _graph: Builder) -> list[Value]:
    """Runs at import. What it assigns becomes the variables' first values."""
    node.subgraphs.initial_values()
    return []
