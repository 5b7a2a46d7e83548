"""What the ops mean on quantised tensors: LiteRT's reference kernels, spelled in integer ops.

Each op has one recipe. On constants it gives the op's values, and on other tensors the ops that
`expand-quantized` puts in its place.
"""

from collections.abc import Sequence

import numpy as np
from xdsl.ir import Operation

from ... import dialects as d
from ...dialects.tensors import Array
from ...submodules import import_submodules
from .recipes import RECIPES, on_stored_integers
from .terms import Steps, Term

import_submodules(__name__)  # They fill `RECIPES`.


def expand(op: d.GraphOp, operands: Sequence[Term]) -> list[Term]:
    """The stored integers of an op's results, from those of its operands."""
    with np.errstate(all="ignore"):
        found = RECIPES.get(type(op), on_stored_integers)(op, *operands)
    return [found] if isinstance(found, Term) else found


def evaluate_quantized(op: Operation, operands: Sequence[Array]) -> list[Array]:
    assert isinstance(op, d.GraphOp)
    steps = Steps(folds_all=True)
    return [term.array for term in expand(op, list(map(steps.constant, operands)))]


__all__ = ["Steps", "Term", "evaluate_quantized", "expand"]
