"""Tries each operator of a subgraph by itself, to learn which ones tflgpu runs."""

import contextlib
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from xdsl.ir import Operation
from xdsl.utils.exceptions import VerifyException

from ... import dialects as d
from ...dialects.tensors import Array, Shape, spec_of
from ...errors import ModelError
from ...plugins import load_plugins
from ..idioms.row_updates import row_updates
from ..importing.expansion import check_expansion
from ..importing.importer import Importer
from ..importing.ports import chosen_shapes
from ..importing.refusals import Refusals
from ..tflite.model import ABSENT, DTYPES, RESOURCE, Model, Operator, Tensor, Unsupported

_SIZED_BY_THEIR_INPUTS = (
    *("HASHTABLE_FIND", "HASHTABLE_LOOKUP", "HASHTABLE_SIZE", "LSH_PROJECTION"),
    *("CAST", "COMPLEX_ABS", "REAL", "IMAG", "EQUAL", "NOT_EQUAL", "ADD", "SUB", "MUL", "DIV"),
    *("GATHER", "GATHER_ND", "CONCATENATION", "PACK", "UNPACK", "SQUEEZE", "READ_VARIABLE"),
)
"""The values of their inputs don't decide the shapes of their results."""
_SIZED_BY_THEIR_DATA = ("UNIQUE", "WHERE", "SKIP_GRAM")


@dataclass
class Survey:
    """Operators go by their position, and tensors by their index."""

    refusals: dict[int, str] = field(default_factory=dict[int, str])
    shapes: dict[int, Shape] = field(default_factory=dict[int, Shape])
    flops: dict[int, float] = field(default_factory=dict[int, float])
    """Infinite for a loop, and for a layer of a size that the app has yet to choose."""
    folded: set[int] = field(default_factory=set[int])
    """Operators whose results are known at compile time."""
    from_shapes: set[int] = field(default_factory=set[int])
    """Those among them that depend on the shape of a tensor."""


def survey(
    model: Model,
    index: int,
    input_shapes: Sequence[Sequence[int]] | None,
    may_be_resized: bool,
) -> Survey:
    """With `may_be_resized`, the shapes of free inputs are only placeholders."""
    load_plugins()
    check_expansion(model, index)
    return _Surveyor(model, index, input_shapes, may_be_resized).run()


def read_by(operator: Operator) -> list[int]:
    return [index for index in operator.inputs if index != ABSENT]


def _is_free(tensor: Tensor) -> bool:
    return -1 in tensor.shape_signature


class _Surveyor(Importer):
    def __init__(
        self,
        model: Model,
        index: int,
        input_shapes: Sequence[Sequence[int]] | None,
        may_be_resized: bool,
    ) -> None:
        super().__init__(model)
        self.index = index
        self.source = model.subgraphs[index]
        self.values = self.scope(index)
        self.found = Survey()
        self.unsized: set[int] = set()
        """The tensors whose shapes are not known until the model runs."""
        self.producers = {y: i for i, op in enumerate(self.source.operators) for y in op.outputs}
        self.input_shapes = chosen_shapes(self.source, input_shapes)
        inputs = [self.source.tensors[i] for i in self.source.inputs]
        self.is_resized = self.input_shapes != [tensor.shape for tensor in inputs]
        self.has_free_inputs = any(map(_is_free, inputs))
        self.marks_free_sizes = any(map(_is_free, self.source.tensors))
        self.has_placeholders = may_be_resized and any(
            -1 in tensor.shape_signature[1:] for tensor in inputs
        )
        """A free batch is stored as 1, which is a real size. A free height of 1 is not."""

    def run(self) -> Survey:
        for index, shape in zip(self.source.inputs, self.input_shapes, strict=True):
            self.assume(index, shape)
        updates = row_updates(self.source)
        slices = {position for pair in updates.values() for position in pair}
        for position, operator in enumerate(self.source.operators):
            if position in slices:
                continue
            joined = updates.get(position, ())
            if reason := self.attempt(position, joined):
                for each in (*joined, position):
                    self.found.refusals[each] = reason
                    self.assume_results(self.source.operators[each])
            else:
                self.note_results(position, operator)
        return self.found

    def initial_values(self) -> Mapping[str, Array]:
        values = super().initial_values()
        if self.refusals:
            self.initial = None  # Or the next op to ask would get zeros.
        return values

    def attempt(self, position: int, slices: Sequence[int]) -> str | None:
        """Translate an operator, with the slices that it joins. Gives the reason if that fails."""
        operator = self.source.operators[position]
        sliced = [self.source.operators[each] for each in slices]
        for index in (index for each in (*sliced, operator) for index in read_by(each)):
            if index in self.unsized:
                name = self.source.tensors[index].name
                return f"the size of its input {name!r} is only known at run time"
        self.refusals = Refusals()
        self.callers = [self.index]
        earlier = self.graph.block.last_op
        try:
            if sliced:
                self.concatenate(operator, sliced, self.values)
            else:
                self.translate(operator, self.values)
        except Unsupported as reason:
            return self.refusals.first or str(reason)
        except (VerifyException, ModelError) as problem:
            if self.refusals or not self.has_placeholders:
                return self.refusals.first or str(problem)
            # It will be compiled for real sizes, which a window fits into.
            self.assume_results(operator)
            self.found.flops[position] = math.inf
            return None
        self.found.flops[position] = self.flops_after(earlier)
        return self.refusals.first

    def flops_after(self, earlier: Operation | None) -> float:
        total = 0
        op = earlier.next_op if earlier else self.graph.block.first_op
        while op:
            is_layer = isinstance(op, d.ContractionOp)
            if op.regions or (is_layer and self.has_placeholders):
                return math.inf
            if isinstance(op, d.GraphOp) and not isinstance(op, d.Constant | d.ReshapeOp):
                total += op.flops or spec_of(op.result).size
            op = op.next_op
        return total

    def note_results(self, position: int, operator: Operator) -> None:
        tensors = self.source.tensors
        data = [index for index in operator.outputs if tensors[index].type != RESOURCE]
        for index in data:
            self.found.shapes[index] = self.values.shape(index)
        if not operator.outputs or operator.subgraphs or not all(map(self.is_known, data)):
            return
        self.found.folded.add(position)
        for index in read_by(operator):
            if self.producers.get(index) in self.found.from_shapes or not self.is_known(index):
                self.found.from_shapes.add(position)

    def is_known(self, index: int) -> bool:
        if self.source.tensors[index].type == RESOURCE or self.values.constant(index):
            return True
        return self.values.array(index) is not None or d.is_constant(self.values.value(index))

    def assume(self, index: int, shape: Shape) -> None:
        """Take a tensor as given. If its type is foreign, each op that reads it says so."""
        self.found.shapes[index] = shape
        tensor = self.source.tensors[index]
        if tensor.type in DTYPES:
            with contextlib.suppress(VerifyException, Unsupported):
                self.values.define(index, self.argument(tensor, shape))

    def assume_results(self, operator: Operator) -> None:
        for index in operator.outputs:
            tensor = self.source.tensors[index]
            if self.has_stored_size(tensor, operator):
                self.assume(index, tensor.shape)
            else:
                self.unsized.add(index)

    def has_stored_size(self, result: Tensor, operator: Operator) -> bool:
        """Whether an op that LiteRT runs will give the shape that the file states."""
        if self.marks_free_sizes and not _is_free(result):
            return True
        inputs = read_by(operator)
        if self.is_resized or self.unsized.intersection(inputs):
            return False
        if _is_free(result) and not self.has_free_inputs:
            return False
        if operator.is_custom or operator.name in _SIZED_BY_THEIR_INPUTS:
            return True
        # An op takes a shape or a count as integers.
        tensors = (self.source.tensors[index] for index in inputs)
        has_counts = any(x.type in ("INT32", "INT64") and x.data is None for x in tensors)
        return not (has_counts or operator.subgraphs or operator.name in _SIZED_BY_THEIR_DATA)
