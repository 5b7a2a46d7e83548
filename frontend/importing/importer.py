"""Translates a model's operators, in order, into one function of the graph dialect."""

import contextlib
from collections.abc import Generator, Mapping, Sequence

from xdsl.dialects.builtin import ModuleOp
from xdsl.dialects.func import FuncOp, ReturnOp
from xdsl.ir import Region, SSAValue
from xdsl.utils.exceptions import VerifyException

from ... import dialects as d
from ...dialects.attributes import Int
from ...dialects.interface import set_ports
from ...dialects.tensors import Array, Shape, require
from ...errors import ModelError
from ...plugins import load_plugins
from ...reference import run
from ..builder import Builder
from ..idioms.lost_transpose import KEYS, loses_transpose, transposed_in_place
from ..idioms.row_updates import joined, row_updates, update_row
from ..node import Node
from ..ops import COMPOSITE, Kind, find_translator
from ..ops.registry import Translator
from ..ops.variables import initialisers
from ..tflite.model import (
    ABSENT,
    DTYPES,
    RESOURCE,
    Model,
    ModelParts,
    Operator,
    Source,
    Subgraph,
    Tensor,
    Unsupported,
    UnsupportedTensor,
)
from ..tflite.reader import read_model
from .expansion import DEEPEST_CALL, check_expansion, check_op_count
from .file_notes import note_file
from .ports import check_port, chosen_shapes, named_ports, signature_for
from .quantization import quantized_type
from .refusals import Refusals
from .resizing import import_resized
from .scope import Operand, Scope
from .variables import Handle, Variables

_ROW_UPDATE = Translator(update_row, Kind.COPIES, None, takes_complex=False)


def import_tflite(
    source: Source | ModelParts,
    input_shapes: Sequence[Sequence[int]] | None = None,
    signature: str | None = None,
) -> ModuleOp:
    """The graph of a .tflite file's first subgraph, or of one signature.

    `input_shapes` replaces the stored shapes, in input order. Raises `ModelError` for a damaged
    file, and `UnsupportedModelError` with every op that tflgpu lacks.
    """
    model = read_model(source)
    module = import_subgraph(model, model.entry(signature), input_shapes, signature)
    note_file(module, model, model.entry(signature), signature, input_shapes is not None)
    return module


def import_subgraph(
    model: Model,
    index: int,
    input_shapes: Sequence[Sequence[int]] | None = None,
    signature: str | None = None,
) -> ModuleOp:
    """The ports get the names that `signature` gives them, or else the subgraph's first one."""
    load_plugins()
    check_expansion(model, index)
    module = import_resized(
        model.subgraphs[index], input_shapes, lambda shapes: Importer(model).module(index, shapes)
    )
    named = signature_for(model, index, signature)
    subgraph = model.subgraphs[index]
    inputs = named_ports(subgraph, subgraph.inputs, named.inputs)
    set_ports(
        d.main_function(module), inputs, named_ports(subgraph, subgraph.outputs, named.outputs)
    )
    return module


class Importer:
    def __init__(self, model: Model) -> None:
        self.model = model
        self.graph = Builder()
        self.variables = Variables(self.graph, self.initial_values)
        self.initial: dict[str, Array] | None = None
        self.refusals = Refusals()
        self.callers: list[int] = []
        self.translated = 0

    def module(self, entry: int, input_shapes: Sequence[Sequence[int]] | None) -> ModuleOp:
        subgraph = self.model.subgraphs[entry]
        scope = self.scope(entry)
        for index, shape in zip(
            subgraph.inputs, chosen_shapes(subgraph, input_shapes), strict=True
        ):
            with self.reporting(f"input {subgraph.tensors[index].name!r}"):
                check_port(scope, index)
                if subgraph.tensors[index].is_variable:
                    raise UnsupportedTensor(subgraph.tensors[index], "is a variable too")
                scope.define(index, self.argument(subgraph.tensors[index], shape))
        self.translate_subgraph(entry, scope)
        results: list[SSAValue] = []
        for index in subgraph.outputs:
            with self.reporting(f"output {subgraph.tensors[index].name!r}"):
                check_port(scope, index)
                self.graph.name_results(subgraph.tensors[index].name)
                results.append(scope.typed(index))
        if self.refusals:
            raise self.refusals.error()
        if not results and not self.variables.assigned:
            raise ModelError("the model has no outputs")
        self.variables.write_back()
        function = self.function(results)
        function.attributes["tflgpu.source_ops"] = Int(len(subgraph.operators))
        return ModuleOp([function])

    def argument(self, tensor: Tensor, shape: Shape) -> SSAValue:
        self.graph.name_results(tensor.name)
        is_quantized = tensor.grid and 0 not in shape
        type_ = d.tensor_type(
            shape, quantized_type(tensor) if is_quantized else DTYPES[tensor.type]
        )
        return self.graph.outermost.insert_arg(type_, len(self.graph.outermost.args))

    def function(self, results: list[SSAValue]) -> FuncOp:
        block = self.graph.block
        block.add_op(ReturnOp(*results))
        self.graph.remove_dead_ops()
        return FuncOp("main", (block.arg_types, [x.type for x in results]), Region(block))

    @contextlib.contextmanager
    def reporting(self, place: str, op: str = "") -> Generator[None]:
        """Collect what is unsupported, and stop at what is invalid."""
        try:
            yield
        except Unsupported as reason:
            self.refusals.add(place, op, reason)
        except VerifyException as problem:
            # After a refusal the shapes are guesses, so they prove nothing about the file.
            if not self.refusals:
                raise ModelError(f"{place}: {problem}") from None

    def translate_subgraph(self, index: int, scope: Scope) -> None:
        within = f" of subgraph {index}" if self.callers else ""
        self.callers.append(index)
        operators = self.subgraph(index).operators
        updates = row_updates(self.subgraph(index))
        deferred = {position for slices in updates.values() for position in slices}
        for position, operator in enumerate(operators):
            self.translated += 1
            check_op_count(self.translated)  # A loop's body may be translated several times.
            name = repr(operator.name) if operator.is_custom else operator.name
            with self.reporting(f"op {position}{within} ({name})", name):
                try:
                    if position in updates:
                        self.concatenate(operator, [operators[i] for i in updates[position]], scope)
                    elif position not in deferred:
                        self.translate(operator, scope)
                except Unsupported:
                    self.stand_in(operator, scope)
                    raise
        self.callers.pop()

    def concatenate(self, operator: Operator, slices: list[Operator], scope: Scope) -> None:
        """Two slices of one tensor, with something between them."""
        bounds = [index for each in slices for index in each.inputs[1:] if index != ABSENT]
        if all(d.is_constant(scope.value(index)) for index in bounds):
            for each in (*slices, operator):
                self.translate(each, scope)
        else:
            self.translate(joined(operator, *slices), scope, _ROW_UPDATE)

    def stand_in(self, operator: Operator, scope: Scope) -> None:
        """Give a refused op's results their stored shapes, so that later ops get checked too."""
        for index in operator.outputs:
            if (tensor := scope.tensors[index]).type == RESOURCE:
                scope.define(index, Handle(tensor.name))
            elif tensor.type in DTYPES:
                with contextlib.suppress(VerifyException, Unsupported):
                    scope.define(index, self.argument(tensor, tensor.shape))

    def translate(self, operator: Operator, scope: Scope, given: Translator | None = None) -> None:
        is_composite = operator.name == COMPOSITE and not operator.is_custom
        translator = None if is_composite else given or find_translator(operator)
        if operator.gap:
            raise Unsupported(operator.gap)
        for index in (*operator.inputs, *operator.outputs):
            if index != ABSENT:
                scope.check_supported(index)
        node = Node(operator, scope, self)
        if translator is None:
            return self.inline(node, scope)
        translator.check_operands(node)
        self.graph.name_results(node.outputs[0].name if node.outputs else "")
        found = translator.apply(node, self.graph)
        results = found if isinstance(found, list) else [found]
        require(
            len(results) == len(node.outputs),
            f"lists {len(node.outputs)} outputs, but gives {len(results)}",
        )
        for index, tensor, result in zip(operator.outputs, node.outputs, results, strict=True):
            self.graph.name_results(tensor.name)
            scope.define(index, result)

    def subgraph(self, index: int) -> Subgraph:
        require(0 <= index < len(self.model.subgraphs), f"there is no subgraph {index}")
        return self.model.subgraphs[index]

    def scope(self, index: int) -> Scope:
        return Scope(self.graph, self.variables, self.subgraph(index), index)

    def call(self, index: int, arguments: Sequence[Operand | SSAValue]) -> list[Operand]:
        body = self.subgraph(index)
        inner = self.scope(index)
        require(
            index not in self.callers and len(self.callers) <= DEEPEST_CALL,
            f"its subgraphs form a cycle, or nest deeper than {DEEPEST_CALL}",
        )
        require(
            len(body.inputs) == len(arguments),
            f"its inputs and outputs don't match those of subgraph {index}",
        )
        for source, target in zip(arguments, body.inputs, strict=True):
            is_tensor = isinstance(source, Operand)
            inner.define(target, source.passed(inner.tensors[target]) if is_tensor else source)
            inner.check_supported(target)
        self.translate_subgraph(index, inner)
        for output in body.outputs:
            inner.check_supported(output)
        return [Operand(inner, output) for output in body.outputs]

    def inline(self, node: Node, outer: Scope) -> None:
        """A composite op means what its decomposition computes, but for one converter's fault."""
        options = node.options("StableHLOCompositeOptions")
        targets = node.operator.outputs
        index: int = options.decomposition_subgraph_index
        require(
            targets and len(self.subgraph(index).outputs) == len(targets),
            f"its inputs and outputs don't match those of subgraph {index}",
        )
        arguments: list[Operand | SSAValue] = [*node.operands]
        if loses_transpose(options.name, self.subgraph(index)):
            arguments[KEYS] = transposed_in_place(self.graph, node.stored(KEYS))
        for source, target in zip(self.call(index, arguments), targets, strict=True):
            outer.define(target, source.passed(outer.tensors[target]))

    def initial_values(self) -> Mapping[str, Array]:
        """All signatures agree on these, since they come from the CALL_ONCE ops of them all."""
        if self.initial is None:
            self.initial = {}
            once = Importer(self.model)
            once.initial = self.initial
            once.refusals = self.refusals
            for index in initialisers(self.model):
                check_expansion(self.model, index)
                once.call(index, [])
            once.variables.write_back()
            if not self.refusals:
                run(ModuleOp([once.function([])]), [], state=self.initial)
        return self.initial
