"""Changes a model as the file describes it, before it is imported."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache
from typing import Any

from .model import Model, Subgraph


def with_subgraphs(model: Model, change: Callable[[Subgraph], Subgraph]) -> Model:
    """Each is changed at its first use: a signature needs only part of a file."""

    @cache
    def changed(index: int) -> Subgraph:
        return change(model.subgraphs[index])

    return replace(model, subgraphs=_Subgraphs(len(model.subgraphs), changed))


class _Subgraphs(Sequence[Subgraph]):
    def __init__(self, count: int, make: Callable[[int], Subgraph]) -> None:
        self._count = count
        self._make = make

    def __len__(self) -> int:
        return self._count

    def __getitem__(self, index: Any) -> Any:
        return self._make(index)
