"""The names under which a tuning file knows a layer and a model.

They follow from ops, shapes and types alone, so retraining a model keeps its tuning.
"""

import hashlib
from collections.abc import Iterable

from xdsl.dialects.builtin import ModuleOp
from xdsl.dialects.func import FuncOp
from xdsl.ir import SSAValue

from ... import dialects as d
from ...dialects.signatures import entry_functions
from ...dialects.tensors import spec_of
from ..selection.site import Site


def _described(value: SSAValue) -> str:
    shape, dtype = spec_of(value)
    if packed := d.quantized_constant(value):
        return f"{list(shape)} of {packed.bits.data} bits"
    return f"{list(shape)} {dtype.name}{' constant' if d.is_constant(value) else ''}"


def _digest(ops: Iterable[d.GraphOp], *more: object) -> str:
    lines = [
        " ".join([op.name, *map(_described, (*op.operands, *op.results))])
        for op in ops
        if not isinstance(op, d.Constant)
    ]
    return hashlib.sha256("\n".join([*lines, *map(str, more)]).encode()).hexdigest()[:16]


def layer_subject(site: Site) -> str:
    """Equal for sites that make the same kernel, in whichever model they stand."""
    main = (site.anchor or site.members[-1]).name.rpartition(".")[2]
    shape = "x".join(map(str, d.shape_of(site.root)))
    digest = _digest(site.members, len(site.stages), site.target.precision)
    return f"{'block' if site.stages else main} [{shape}] {digest}"


def _graph_ops(function: FuncOp) -> list[d.GraphOp]:
    return [op for op in function.walk() if isinstance(op, d.GraphOp)]


def model_subject(module: ModuleOp) -> str:
    """Of an optimised graph. A module has one plan, so its heaviest signature stands for it."""
    signatures = map(_graph_ops, entry_functions(module))
    heaviest = max(signatures, key=lambda ops: sum(op.flops for op in ops))
    return f"model {_digest(heaviest)}"
