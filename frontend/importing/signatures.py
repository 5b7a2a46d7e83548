"""Modules of several signatures: the import of them all, and the choice of one."""

import re
from collections.abc import Sequence
from dataclasses import replace

from xdsl.dialects.builtin import ModuleOp, StringAttr, UnitAttr
from xdsl.dialects.func import FuncOp
from xdsl.rewriter import Rewriter

from ...dialects import main_function
from ...dialects.attributes import Text
from ...dialects.model_file import model_file, set_model_file
from ...dialects.opencl import ProgramOp, programs_of
from ...dialects.signatures import SHARES_WEIGHTS, SIGNATURE, signature_of
from ...errors import ModelError
from ..tflite.model import Source
from ..tflite.reader import read_model
from .file_notes import note_file
from .importer import import_subgraph


def import_signatures(
    source: Source, input_shapes: Sequence[Sequence[int]] | None = None
) -> ModuleOp:
    """A function for each signature. `@main` is the first subgraph, which gets `input_shapes`."""
    model = read_model(source)
    module = import_subgraph(model, 0, input_shapes)
    note_file(module, model, 0, None, input_shapes is not None)
    functions = [main_function(module)]
    file = model_file(module)
    others = [
        key for key in model.signatures if Text(key) != functions[0].attributes.get(SIGNATURE)
    ]
    for key in others:
        part = import_subgraph(model, model.entry(key), None, key)
        note_file(part, model, model.entry(key), key, False)
        noted = model_file(part)
        function = main_function(part)
        free = {*file.free, *noted.free}
        uses = {*file.uses, *noted.uses}
        file = replace(file, free=tuple(sorted(free)), uses=tuple(sorted(uses)))
        file = replace(file, float_weights=max(file.float_weights, noted.float_weights))
        function.detach()
        function.sym_name = StringAttr(_symbol(key, functions))
        module.body.block.add_op(function)
        functions.append(function)
    for function in functions if others else ():
        function.attributes.setdefault(SIGNATURE, Text(""))
        function.attributes[SHARES_WEIGHTS] = UnitAttr()
    set_model_file(module, file)
    return module


def _symbol(key: str, earlier: list[FuncOp]) -> str:
    name = re.sub(r"\W|^(?=\d)|^$", "_", key, flags=re.ASCII)
    while any(function.sym_name.data == name for function in earlier):
        name += "_"
    return name


def keep_signature(module: ModuleOp, signature: str | None, name: str = "the module") -> None:
    """Erase the functions or programs of all other signatures. None means the first."""
    marked = [op for op in module.ops if isinstance(op, FuncOp) and SIGNATURE in op.attributes]
    entries = programs_of(module) or marked
    keys = [op.signature.data if isinstance(op, ProgramOp) else signature_of(op) for op in entries]
    if signature is not None and signature not in keys:
        if not any(keys):
            raise ModelError(f"{name} names no signature; only a .tflite model has signatures")
        known = ", ".join(map(repr, filter(None, keys)))
        raise ModelError(f"{name} has no signature {signature!r}; it has {known}")
    if len(entries) < 2:
        return
    position = 0 if signature is None else keys.index(signature)
    kept = entries[position]
    for other in entries:
        if other is not kept:
            Rewriter.erase_op(other)
    if isinstance(kept, FuncOp):
        kept.sym_name = StringAttr("main")
        kept.attributes.pop(SHARES_WEIGHTS, None)
    file = model_file(module)
    own = tuple(names for names in file.signatures if names.key == keys[position])
    set_model_file(module, replace(file, signatures=own))
