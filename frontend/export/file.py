"""Puts a module's signatures, weights and metadata together as one file."""

import io
import warnings
import zipfile
import zlib
from collections.abc import Sequence
from itertools import accumulate
from typing import BinaryIO

from xdsl.dialects.builtin import ModuleOp
from xdsl.dialects.func import FuncOp

from ... import dialects as d
from ...dialects.attributes import Bytes
from ...dialects.delegate import ModelOp, PartOp
from ...dialects.interface import input_ports, output_ports
from ...dialects.model_file import ModelFile, SignatureNames, model_file
from ...dialects.opencl import find_program
from ...dialects.signatures import entry_functions, signature_of
from ...dialects.verification import verify_signature
from ...errors import CompileError
from ...plugins import load_plugins
from ..schema.packing import ALIGNMENT, Fields, pack
from ..tflite.model import Model
from ..tflite.reader import read_model
from .conversion import convert
from .splicing import WrittenPart, fields_of, spliced
from .state import declare_state
from .subgraph import Subgraph
from .tables import SharedTables

LARGEST_FLATBUFFER = 2**31 - 2**16
_SCHEMA_VERSION = 3


def write_tflite(module: ModuleOp, stream: BinaryIO) -> None:
    """Write a verified graph, which this uses up. Raises `CompileError` before it writes a byte."""
    load_plugins()
    if program := find_program(module):
        problem = "can't be written as TFLite: it is compiled, and no longer holds the graph"
        raise CompileError(d.diagnostic(program, problem))
    file = model_file(module)
    functions = _functions(module)
    tables = SharedTables()
    members = _members(file.archive)
    source = next((op for op in module.ops if isinstance(op, ModelOp)), None)
    if source is None:
        signatures = _write_whole(functions, file, tables)
    else:
        signatures = _write_parts(module, read_model(source.file.data), file, tables)
    metadata = [{"name": name, "buffer": tables.buffer(data)} for name, data in file.metadata]
    model: Fields = {
        "version": _SCHEMA_VERSION,
        "description": file.description or None,
        "operator_codes": tables.operator_codes(),
        "subgraphs": tables.subgraphs,
        "signature_defs": signatures or None,
        "metadata": metadata or None,
    }
    _warn_of_losses(functions, file)
    _write(model, list(tables.buffers), stream)
    if members is not None:
        with zipfile.ZipFile(stream, "w") as archive:
            for member, data in members:
                archive.writestr(member, data)


def _functions(module: ModuleOp) -> list[FuncOp]:
    """A partitioned model may have no part at all."""
    is_untouched = any(isinstance(op, ModelOp) for op in module.ops) and not any(
        isinstance(op, PartOp) for op in module.ops
    )
    return [] if is_untouched else entry_functions(module)


def _subgraph(function: FuncOp, file: ModelFile, tables: SharedTables) -> Fields:
    verify_signature(function)
    convert(function, file)
    block = function.body.block
    return Subgraph(tables, file).fields(block, function.sym_name.data, *_ports(function))


def _write_whole(
    functions: Sequence[FuncOp], file: ModelFile, tables: SharedTables
) -> list[Fields]:
    """Fill the tables with a subgraph for each function. Gives the signatures."""
    declare_state(functions, file)
    tables.subgraphs += [{} for _ in functions]
    for index, function in enumerate(functions):
        tables.subgraphs[index] = _subgraph(function, file, tables)
    return _signatures(functions, tables.subgraphs, file)


def _write_parts(
    module: ModuleOp, model: Model, file: ModelFile, tables: SharedTables
) -> list[Fields]:
    """Fill the tables with the model's subgraphs, with the parts in them. Gives the signatures."""
    functions = {signature_of(function): function for function in _functions(module)}
    tables.subgraphs += [{} for _ in model.subgraphs]
    for index in range(len(model.subgraphs)):
        parts: list[WrittenPart] = []
        for part in module.ops:
            if isinstance(part, PartOp) and part.subgraph.data == index:
                function = functions[part.signature.data]
                ports = [*input_ports(function), *output_ports(function)]
                parts.append(
                    WrittenPart(part.operators.data, _subgraph(function, file, tables), ports)
                )
        tables.subgraphs[index] = spliced(model, index, parts, tables)
    return list(map(fields_of, model.table["signature_defs"]))


def _ports(function: FuncOp) -> tuple[list[d.Port], list[d.Port]]:
    return input_ports(function), output_ports(function)


def _signatures(
    functions: Sequence[FuncOp], subgraphs: Sequence[Fields], file: ModelFile
) -> list[Fields]:
    noted = {names.key: names for names in file.signatures}
    found: dict[str, Fields] = {}
    for index, function in enumerate(functions):
        if not (key := signature_of(function)):
            continue
        if key in found:
            raise CompileError(d.diagnostic(function, f"repeats the signature {key!r}"))
        names = noted.get(key, SignatureNames(key, (), ()))
        inputs, outputs = _ports(function)
        found[key] = {
            "signature_key": key,
            "subgraph_index": index,
            "inputs": _tensor_map(inputs, subgraphs[index]["inputs"], names.inputs),
            "outputs": _tensor_map(outputs, subgraphs[index]["outputs"], names.outputs),
        }
    return [found[key] for key in dict.fromkeys([*noted, *found]) if key in found]


def _tensor_map(ports: list[d.Port], tensors: list[int], order: Sequence[str]) -> list[Fields]:
    """A port that was added by hand goes by its tensor's name."""
    named = {port.signature_name or port.name: i for port, i in zip(ports, tensors, strict=True)}
    names = (name for name in dict.fromkeys([*order, *named]) if name in named)
    return [{"name": name, "tensor_index": named[name]} for name in names]


def _warn_of_losses(functions: Sequence[FuncOp], file: ModelFile) -> None:
    written = set(map(signature_of, functions))
    if missing := [repr(names.key) for names in file.signatures if names.key not in written]:
        warnings.warn(
            f"the module lacks the model's signature {', '.join(missing)}; to keep them all, "
            "load the model with --all-signatures or all_signatures=True",
            stacklevel=4,
        )
    inputs = (pair for f in functions for pair in zip(input_ports(f), f.args, strict=True))
    if fixed := [f"{p.name!r} at {list(d.shape_of(x))}" for p, x in inputs if p.name in file.free]:
        warnings.warn(
            f"the written model can't be resized: it fixes {', '.join(fixed)}; "
            "to choose the shapes, load the model with --input-shape or input_shapes",
            stacklevel=4,
        )


def _members(archive: Bytes | None) -> list[tuple[zipfile.ZipInfo, bytes]] | None:
    """An archive's offsets count from the start of the model, so it can't be copied as it is."""
    if archive is None:
        return None
    try:
        with zipfile.ZipFile(io.BytesIO(archive.data)) as source:
            return [(member, source.read(member)) for member in source.infolist()]
    except (zipfile.BadZipFile, zlib.error, RuntimeError, ValueError, EOFError) as error:
        raise CompileError(f"error: the model's archive of files is unreadable: {error}") from None


def _padded(size: int) -> int:
    return size + -size % ALIGNMENT


def _write(model: Fields, buffers: list[Bytes], stream: BinaryIO) -> None:
    """Data that a flatbuffer's 32-bit offsets can't reach follows it."""
    sizes = [len(buffer.data) for buffer in buffers]

    def pointing_from(start: int) -> memoryview:
        places = zip(accumulate(map(_padded, sizes), initial=start), sizes, strict=False)
        entries = [{"offset": offset, "size": size} if size else {} for offset, size in places]
        return pack(model | {"buffers": entries})

    # No offset changes the flatbuffer's size, unless it is zero and so left out.
    start = _padded(len(pointing_from(ALIGNMENT)))
    if (total := start + sum(_padded(size) + ALIGNMENT for size in sizes)) <= LARGEST_FLATBUFFER:
        inside = [{"data": buffer.data or None} for buffer in buffers]
        stream.write(pack(model | {"buffers": inside}, total))
        return
    for part in (pointing_from(start), *(buffer.data for buffer in buffers)):
        stream.write(part)
        stream.write(bytes(-len(part) % ALIGNMENT))
