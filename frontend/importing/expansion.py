"""How many ops a subgraph stands for, counted before any is translated."""

from ...dialects.interface import MAX_OPS
from ...errors import ModelError
from ..tflite.model import Model

DEEPEST_CALL = 16


def check_op_count(count: int) -> None:
    if count > MAX_OPS:
        raise ModelError(f"the subgraphs expand past the limit of {MAX_OPS:,} ops")


def check_expansion(model: Model, entry: int) -> None:
    """Cycles, deep nesting and missing subgraphs count as nothing: the importer names those."""
    counts: dict[int, int] = {}

    def count(index: int, depth: int) -> int:
        if depth > DEEPEST_CALL or not 0 <= index < len(model.subgraphs):
            return 0
        if index not in counts:
            counts[index] = 0
            operators = model.subgraphs[index].operators
            called = (each for operator in operators for each in operator.subgraphs)
            counts[index] = len(operators) + sum(count(each, depth + 1) for each in called)
        return counts[index]

    check_op_count(count(entry, 0))
