"""Writes a partitioned model: its own file, with each part's operators in place of the old ones."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from ... import dialects as d
from ...dialects.attributes import Bytes
from ...errors import CompileError
from ..partitioning.grouping import turns
from ..schema import UNIONS, Table, Tables
from ..schema.packing import Fields
from ..tflite.model import ABSENT, Model
from .tables import SharedTables

_LOOSE_ENDS = ("large_custom_options_offset", "large_custom_options_size", "debug_metadata_index")
"""They point into parts of the old file that are not copied."""


class WrittenPart(NamedTuple):
    operators: tuple[int, ...]
    """Those that it replaces."""
    subgraph: Fields
    ports: Sequence[d.Port]
    """Its inputs, and then its outputs."""


def fields_of(table: Table) -> Fields:
    """All that the table states, as `pack` takes it."""
    if table.unknown_slots():
        raise CompileError(
            f"error: the model has a {table.kind} that is newer than tflgpu's schema"
        )
    stated = (name for name in table.fields if name in table and name not in _LOOSE_ENDS)
    return {name: _copied(table, name) for name in stated}


def _copied(table: Table, name: str) -> Any:
    value = table[name]
    if table.fields[name].type in UNIONS:
        if value is None:
            raise CompileError(f"error: the model has {name} that are newer than tflgpu's schema")
        return value.kind, fields_of(value)
    if isinstance(value, Table):
        return fields_of(value)
    if isinstance(value, Tables):
        return list(map(fields_of, value))
    return bytes(value) if table.fields[name].type == "string" else value


def spliced(model: Model, index: int, parts: Sequence[WrittenPart], tables: SharedTables) -> Fields:
    """One of the model's subgraphs. Its tensors keep their indices, and so its signature holds."""
    source = model.subgraphs[index]
    subgraph = fields_of(model.table["subgraphs"][index])
    tensors: list[Fields] = subgraph.setdefault("tensors", [])
    part_at = {part.operators[0]: part for part in parts}
    replaced = {position for part in parts for position in part.operators}
    kept = set(range(len(source.operators))) - replaced
    operators: list[Fields] = []
    for turn in turns(source, kept):
        if turn[0] in kept:
            operators += [_kept_operator(model, index, position, tables) for position in turn]
        else:
            operators += _moved_in(part_at[turn[0]], tensors)
    used = {x for operator in operators for x in operator.get("inputs", ())} | {*source.outputs}
    used |= {x for tensor in used - {ABSENT} for x in _block_tensors(tensors[tensor]).values()}
    for number, tensor in enumerate(source.tensors):
        if tensor.data is not None and number in used:
            tensors[number]["buffer"] = tables.buffer(Bytes.of(tensor.data))
        elif tensor.data is not None:
            tensors[number] = {"shape": [0]}
        else:
            tensors[number]["buffer"] = 0
    return subgraph | {"operators": operators}


def _kept_operator(model: Model, index: int, position: int, tables: SharedTables) -> Fields:
    operator = model.subgraphs[index].operators[position]
    table: Table = model.table["subgraphs"][index]["operators"][position]
    if operator.name.startswith("builtin "):
        raise CompileError(f"error: the model's {operator.name} is newer than tflgpu's schema")
    version: int = model.table["operator_codes"][table["opcode_index"]]["version"]
    return fields_of(table) | {
        "opcode_index": tables.code(operator.name, operator.is_custom, version),
        "custom_options": operator.custom_options if operator.custom_options.size else None,
    }


def _block_tensors(tensor: Fields) -> dict[str, int]:
    """Those that hold its scales and zero points, if it is quantised by blocks."""
    quantization: Fields = tensor.get("quantization") or {}
    if not (details := quantization.get("details")):
        return {}
    indices = {name: details[1].get(name, 0) for name in ("scales", "zero_points")}
    return {name: index for name, index in indices.items() if index != ABSENT}


def _moved_in(part: WrittenPart, tensors: list[Fields]) -> list[Fields]:
    """Add the part's tensors to the subgraph's. Gives its operators, which then name those."""
    own = part.subgraph
    ports = zip((*own["inputs"], *own["outputs"]), part.ports, strict=True)
    numbers = {ABSENT: ABSENT} | {index: port.index for index, port in ports}
    inner = [index for index in range(len(own["tensors"])) if index not in numbers]
    numbers |= {index: len(tensors) + place for place, index in enumerate(inner)}
    for index in (*own["inputs"], *own["outputs"]):
        tensors[numbers[index]] |= {
            "shape": own["tensors"][index]["shape"],
            "shape_signature": None,
        }
    for tensor in (own["tensors"][index] for index in inner):
        for name, index in _block_tensors(tensor).items():
            tensor["quantization"]["details"][1][name] = numbers[index]
        tensors.append(tensor)
    return [_renumbered(operator, numbers) for operator in own["operators"]]


def _renumbered(operator: Fields, numbers: Mapping[int, int]) -> Fields:
    return operator | {role: [numbers[x] for x in operator[role]] for role in ("inputs", "outputs")}
