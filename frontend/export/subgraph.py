"""Lays out a block of operators as a subgraph's tables of tensors and operators."""

from collections.abc import Collection, Hashable, Sequence
from dataclasses import replace

import numpy as np
from xdsl.ir import Block, SSAValue

from ... import dialects as d
from ...dialects.model_file import ModelFile
from ..schema.packing import Fields
from ..tflite.model import ABSENT, Grid, Quantization
from .conversion import grid_of, results_of
from .operator import DECLARATION, SETUP, OperatorOp
from .storage import (
    Stored,
    as_read_by,
    integer_form,
    plain,
    scales_of,
    stored_form,
    type_name,
    without_blocks,
)
from .tables import TYPE_CODES, SharedTables, options_fields
from .versions import Use, version_for

_LOOP_BODY = "while_body"
_WEIGHTS = 1
"""Their place among the inputs of every layer, and of a lookup."""


def _grid_fields(grid: Grid | None) -> Fields:
    if grid is None:
        return {}
    return {"quantization": {"scale": [grid.scale], "zero_point": [grid.zero_point]}}


def _scale_fields(found: Quantization) -> Fields:
    return {
        "scale": found.scales,
        "zero_point": found.zero_points,
        "quantized_dimension": found.axis,
    }


class Subgraph:
    def __init__(self, tables: SharedTables, file: ModelFile) -> None:
        self.tables = tables
        self.file = file
        self.tensors: list[Fields] = []
        self.operators: list[Fields] = []
        self.indices: dict[Hashable, int] = {}

    def fields(
        self, block: Block, name: str, inputs: Sequence[d.Port] = (), outputs: Sequence[d.Port] = ()
    ) -> Fields:
        """Only the subgraph of a signature has ports."""
        arguments = [self.define(argument) for argument in block.args]
        for index, port in zip(arguments, inputs, strict=False):
            self.tensors[index] |= {"name": port.name} | _grid_fields(grid_of(port))
        for op in block.ops:
            if isinstance(op, OperatorOp):
                self.write(op)
        if outputs or inputs:
            owners = dict(zip(arguments, inputs, strict=True))
            pairs = zip(results_of(block), outputs, strict=True)
            results = [self.output(value, port, owners) for value, port in pairs]
            self.drop_repeated_names(owners)
        else:
            results = self.inner_results(results_of(block), arguments, name == _LOOP_BODY)
            self.drop_repeated_names(())
        tables = {"tensors": self.tensors, "operators": self.operators}
        return {"name": name, "inputs": arguments, "outputs": results, **tables}

    def output(self, value: SSAValue, port: d.Port, owners: dict[int, d.Port]) -> int:
        """A tensor has one name, so a value that has two is copied. So is a constant."""
        index = self.index(value)
        if owners.get(index, port).name != port.name or d.is_constant(value):
            index = self.copy(index)
        owners[index] = port
        self.tensors[index]["name"] = port.name
        return index

    def inner_results(
        self, values: Sequence[SSAValue], arguments: list[int], is_loop: bool
    ) -> list[int]:
        """LiteRT shares their memory with the caller's tensors, so each needs a tensor of its own.

        What a loop leaves as it is may stay in its argument. A constant must stay, since LiteRT
        would compute its copy ahead, and then free that twice.
        """
        results: list[int] = []
        for position, value in enumerate(values):
            index = self.index(value)
            stays = d.is_constant(value) or (is_loop and arguments[position] == index)
            is_taken = index in results or index in arguments
            results.append(self.copy(index) if is_taken and not stays else index)
        return results

    def copy(self, source: int) -> int:
        index = self.tensor(**self.tensors[source] | {"buffer": 0})
        self.reshape(source, index)
        return index

    def drop_repeated_names(self, ports: Collection[int]) -> None:
        """Of the tensors that one op became, the last is its result."""
        taken = {self.tensors[index].get("name") for index in ports}
        for index, tensor in reversed(list(enumerate(self.tensors))):
            if index not in ports and tensor.get("name") in taken:
                tensor["name"] = None
            taken.add(tensor.get("name"))

    def tensor(self, **fields: object) -> int:
        self.tensors.append({"has_rank": not fields["shape"], **fields})
        return len(self.tensors) - 1

    def define(self, value: SSAValue) -> int:
        type_ = TYPE_CODES[type_name(d.dtype_of(value))]
        element = d.quantized_type_of(value)
        quantization = element and _scale_fields(scales_of(element))
        self.indices[value] = self.tensor(
            shape=d.shape_of(value), type=type_, quantization=quantization
        )
        return self.indices[value]

    def operator(
        self,
        code: str,
        inputs: list[int],
        outputs: list[int],
        options: Fields | None = None,
        custom_options: bytes | None = None,
    ) -> None:
        read = [None if index == ABSENT else self.tensors[index] for index in inputs]
        written = [self.tensors[index] for index in outputs]
        version = version_for(code, Use(read, written, options or {}))
        self.operators.append(
            {
                "opcode_index": self.tables.code(code, custom_options is not None, version),
                "inputs": inputs,
                "outputs": outputs,
                "custom_options": custom_options or None,
                **options_fields(code, options or {}),
            }
        )

    def write(self, op: OperatorOp) -> None:
        options = dict(op.options)
        inputs = [self.input(op, position, x) for position, x in enumerate(op.inputs)]
        for option, region in zip(op.subgraph_options, op.regions, strict=True):
            name = f"{op.code.lower()}_{option.partition('_')[0]}"
            self.tables.subgraphs.append(
                Subgraph(self.tables, self.file).fields(region.block, name)
            )
            options[option] = len(self.tables.subgraphs) - 1
        if op.code == "CALL_ONCE":
            self.tables.setup = options.setdefault(SETUP, self.tables.setup)
        outputs = [self.define(result) for result in op.results]
        for index in outputs[:1]:
            first = {"name": d.tensor_name(op) or None} | _grid_fields(op.grid)
            self.tensors[index] |= first | op.tensor
        if op.code == "RESHAPE":
            self.reshape(inputs[0], outputs[0])
        elif op.code != DECLARATION:
            self.operator(op.code, inputs, outputs, options, op.custom_options)

    def input(self, op: OperatorOp, position: int, value: SSAValue | None) -> int:
        if value is None:
            return ABSENT
        if op.bias_quantization and position == len(op.inputs) - 1:
            return self.bias(value, op.bias_quantization)
        return self.weights(op, value) if position == _WEIGHTS else self.index(value)

    def bias(self, value: SSAValue, quantization: Quantization) -> int:
        if isinstance(constant := value.owner, d.Constant):
            stored = replace(plain(constant.array), quantization=quantization)
            return self.constant(stored, d.tensor_name(constant))
        index = self.copy(self.index(value))
        self.tensors[index]["quantization"] = _scale_fields(quantization)
        return index

    def reshape(self, source: int, result: int) -> None:
        """A scalar's shape would be a tensor with no data, which LiteRT takes for no constant."""
        if shape := self.tensors[result]["shape"]:
            sizes = self.constant(plain(np.array(shape, np.int32)))
            self.operator("RESHAPE", [source, sizes], [result])
        else:
            self.operator("RESHAPE", [source], [result], {"new_shape": []})

    def index(self, value: SSAValue, stored: Stored | None = None) -> int:
        """A constant gets its tensor at its first use, after the ops that widen it."""
        if value not in self.indices:
            constant = value.owner
            assert isinstance(constant, d.Constant)
            stored = stored or stored_form(constant, self.file)
            index = self.constant(without_blocks(stored), d.tensor_name(constant))
            if stored.sparsity:
                index = self.widened("DENSIFY", index, stored.type)
            wanted = type_name(d.dtype_of(value))
            if stored.type != wanted and not d.quantized_type_of(value):
                index = self.widened("DEQUANTIZE", index, wanted)
            if stored.block:
                rows = index
                index = self.tensor(**self.tensors[index] | {"shape": stored.shape})
                self.reshape(rows, index)
            self.indices[value] = index
        return self.indices[value]

    def widened(self, code: str, source: int, type_: str) -> int:
        if (key := (code, source)) not in self.indices:
            shape = self.tensors[source]["shape"]
            self.indices[key] = self.tensor(shape=shape, type=TYPE_CODES[type_])
            self.operator(code, [source], [self.indices[key]])
        return self.indices[key]

    def weights(self, op: OperatorOp, value: SSAValue) -> int:
        """Only a lookup and a dynamic-range layer read quantised weights without a DEQUANTIZE."""
        if not isinstance(constant := value.owner, d.Constant):
            return self.index(value)
        scale_axis = 3 if op.code == "DEPTHWISE_CONV_2D" else 0
        if op.is_dynamic_range:
            stored = integer_form(constant, scale_axis)
        else:
            stored = stored_form(constant, self.file, scale_axis)
        reads_integers = op.is_dynamic_range or op.code == "EMBEDDING_LOOKUP"
        if reads_integers and stored and (packed := as_read_by(op, stored)):
            return self.constant(packed, d.tensor_name(constant))
        return self.index(value, stored)

    def constant(self, stored: Stored, name: str | None = None) -> int:
        found = stored.quantization
        scales = found and (found.scales.tobytes(), found.zero_points.tobytes(), found.axis)
        key = stored if stored.sparsity else (stored.type, stored.shape, stored.data, scales)
        if key not in self.indices:
            self.indices[key] = self.tensor(
                name=name or None,
                shape=stored.shape,
                type=TYPE_CODES[stored.type],
                buffer=self.tables.buffer(stored.data),
                quantization=found and self.quantization(stored, found),
                sparsity=stored.sparsity,
            )
        return self.indices[key]

    def quantization(self, stored: Stored, found: Quantization) -> Fields:
        if not stored.block:
            return _scale_fields(found)
        tensor = self.constant(plain(found.scales.reshape(*stored.shape[:-1], -1)))
        details = {"scales": tensor, "zero_points": ABSENT, "block_size": stored.block}
        return {"details": ("BlockwiseQuantization", details)}
