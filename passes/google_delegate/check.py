"""Remarks on the ops that stay on the CPU."""

import io
import warnings
from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.dialects.func import FuncOp
from xdsl.passes import ModulePass
from xdsl.rewriter import Rewriter

from ... import dialects as d
from ...dialects.delegate import ModelOp
from ...dialects.signatures import entry_functions
from ...frontend.export import write_tflite
from ...frontend.tflite.model import Model, Operator, Subgraph
from ...frontend.tflite.reader import read_model
from ..remarks import remark, remarks_wanted
from .support import complaints


def _written(module: ModuleOp) -> Model:
    """The writer adds operators and chooses versions, so only the file tells the whole truth."""
    stream = io.BytesIO()
    module = module.clone()
    # Of a partitioned model only the parts count here, since the other ops have had their remarks.
    for source in [op for op in module.ops if isinstance(op, ModelOp)]:
        Rewriter.erase_op(source)
    with warnings.catch_warnings(action="ignore"):
        write_tflite(module, stream)
    return read_model(stream.getbuffer())


def _tensor_name(operator: Operator, subgraph: Subgraph) -> str:
    """Of the operators that one op became, only the last has a named result."""
    results = set(operator.outputs)
    for each in subgraph.operators:
        if each is operator or results.intersection(each.inputs):
            results.update(each.outputs)
            if name := next(filter(None, (subgraph.tensors[y].name for y in each.outputs)), ""):
                return name
    return ""


@dataclass(frozen=True)
class CheckForDelegatePass(ModulePass):
    """Remark on each op that Google's GPU runtime will leave to the CPU, or may get wrong."""

    name = "check-for-delegate"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        if not remarks_wanted() or not any(isinstance(each, FuncOp) for each in op.ops):
            return
        model = _written(op)
        for index, function in enumerate(entry_functions(op)):
            by_name = {d.tensor_name(each): each for each in function.walk()}
            for operator, message in complaints(model, index):
                name = _tensor_name(operator, model.subgraphs[index])
                if name in by_name:
                    remark(by_name[name], message)
                else:
                    remark(function, f"{message} (tensor {name!r})" if name else message)
