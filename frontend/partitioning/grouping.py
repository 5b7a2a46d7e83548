"""Foresees the nodes that LiteRT makes of the operators that a delegate claims.

A delegate can't choose them. LiteRT runs every operator of one side that is ready, then those of
the other side, and so on by turns (`graph_info.cc`).
"""

import heapq
from collections import defaultdict
from collections.abc import Container, Iterator

from ..tflite.model import RESOURCE, Operator, Subgraph
from .survey import read_by


def _may_have_effects(operator: Operator, subgraph: Subgraph) -> bool:
    indices = (*read_by(operator), *operator.outputs)
    has_resource = any(subgraph.tensors[index].type == RESOURCE for index in indices)
    return has_resource or operator.name in ("IF", "WHILE", "CALL_ONCE")


def _predecessors(subgraph: Subgraph) -> list[set[int]]:
    """For each operator, those that make its inputs. Ops with effects also keep their order."""
    producers = {y: position for position, op in enumerate(subgraph.operators) for y in op.outputs}
    found: list[set[int]] = []
    last_effect = None
    for position, operator in enumerate(subgraph.operators):
        found.append({producers[x] for x in operator.inputs if x in producers})
        if _may_have_effects(operator, subgraph):
            if last_effect is not None:
                found[position].add(last_effect)
            last_effect = position
    return found


def delegate_nodes(subgraph: Subgraph, on_cpu: Container[int]) -> list[tuple[int, ...]]:
    """The positions of each node's operators."""
    return [turn for turn in turns(subgraph, on_cpu) if turn[0] not in on_cpu]


def turns(subgraph: Subgraph, on_cpu: Container[int]) -> Iterator[tuple[int, ...]]:
    """The operators that each side runs before the other's turn comes."""
    awaited = _predecessors(subgraph)
    successors = defaultdict[int, list[int]](list)
    for position, earlier in enumerate(awaited):
        for each in earlier:
            successors[each].append(position)
    ready = [position for position, earlier in enumerate(awaited) if not earlier]
    while ready:
        is_cpu_turn = ready[0] in on_cpu
        taken: list[int] = []
        postponed: list[int] = []
        while ready:
            position = heapq.heappop(ready)
            if (position in on_cpu) != is_cpu_turn:
                heapq.heappush(postponed, position)
                continue
            taken.append(position)
            for later in successors[position]:
                awaited[later].remove(position)
                if not awaited[later]:
                    heapq.heappush(ready, later)
        yield tuple(sorted(taken))
        ready = postponed
