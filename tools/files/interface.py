"""What a model file says of its inputs, read without compiling it."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import SSAValue

from ...dialects import Port, main_function
from ...dialects.interface import input_ports
from ...dialects.model_file import ModelFile, model_file
from ...dialects.opencl import InputOp, find_program
from ...dialects.tensors import spec_of
from ...dialects.verification import verify_signature
from ...frontend.importing.file_notes import with_attachments
from ...frontend.importing.ports import chosen_shapes, named_ports, signature_for
from ...frontend.importing.signatures import keep_signature
from ...frontend.loading import InputShapes, is_text, parse_module, read_file
from ...frontend.tflite.metadata import Metadata
from ...frontend.tflite.model import DTYPES
from ...frontend.tflite.reader import read_model
from ...runtime.programs.program import Tensor


@dataclass(frozen=True)
class Interface:
    inputs: Sequence[Tensor]
    metadata: Metadata


def read_interface(path: Path, shapes: InputShapes | None, signature: str | None) -> Interface:
    data = read_file(path)
    if not is_text(data, str(path)) and (found := _of_tflite(data, shapes, signature)):
        return found
    module = parse_module(data, str(path), shapes, signature)
    keep_signature(module, None)
    return module_interface(module)


def module_interface(module: ModuleOp) -> Interface:
    """Of a graph or of a program."""
    return Interface(_inputs(module), Metadata(model_file(module), 0))


def _inputs(module: ModuleOp) -> list[Tensor]:
    if program := find_program(module):
        return [
            _tensor(op.result, op.port.data) for op in program.walk() if isinstance(op, InputOp)
        ]
    verify_signature(function := main_function(module))
    return list(map(_tensor, function.args, input_ports(function)))


def _tensor(value: SSAValue, port: Port) -> Tensor:
    shape, dtype = spec_of(value)
    return Tensor(shape, dtype.name, port, source=0)


def _of_tflite(
    data: memoryview, shapes: InputShapes | None, signature: str | None
) -> Interface | None:
    """Without importing the graph, which a cached program spares. None if only that can tell."""
    model = read_model(data)
    index = model.entry(signature)
    subgraph = model.subgraphs[index]
    types = [subgraph.tensors[each].type for each in subgraph.inputs]
    if not DTYPES.keys() >= set(types):
        return None
    ports = named_ports(subgraph, subgraph.inputs, signature_for(model, index, signature).inputs)
    inputs = [
        Tensor(shape, DTYPES[type_].name, port, source=0)
        for shape, type_, port in zip(chosen_shapes(subgraph, shapes), types, ports, strict=True)
    ]
    return Interface(inputs, Metadata(with_attachments(ModelFile(), model), index))
