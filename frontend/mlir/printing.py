"""Writes MLIR text that keeps every bit of every constant."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TextIO

import numpy as np
from xdsl.dialects.builtin import AnyFloat, DenseIntOrFPElementsAttr, ModuleOp
from xdsl.ir import Attribute
from xdsl.printer import Printer
from xdsl.utils.hints import isa

from ...atomic import atomic_output
from ...dialects.attributes import Bytes
from ...dialects.constant import ElidingPrinter
from ...dialects.external import Store
from ...dialects.model_file import ModelFileAttr
from ...dialects.resources import resources, set_resources
from .weights import WeightWriter


@dataclass(frozen=True)
class Style:
    elide_constants: bool = False
    debuginfo: bool = False
    generic: bool = False


def save_mlir(module: ModuleOp, path: Path, style: Style, external_weights: bool = False) -> None:
    """Whole or not at all."""
    weights = WeightWriter(path) if external_weights else None
    with atomic_output(path) as draft:
        with draft.open("w", encoding="utf-8") as file:
            write_mlir(module, file, style, weights)
        if weights:
            weights.save()


def write_mlir(
    module: ModuleOp, stream: TextIO, style: Style, weights: WeightWriter | None = None
) -> None:
    with (weights or Store()).active():
        _write(module, stream, style)


def _write(module: ModuleOp, stream: TextIO, style: Style) -> None:
    kind = _ShortPrinter if style.elide_constants else _ExactPrinter
    printer = kind(stream, print_debuginfo=style.debuginfo, print_generic_format=style.generic)
    # MLIR keeps resources in a section after the module.
    blobs = resources(module)
    set_resources(module, {})
    try:
        printer.print_op(module)
    finally:
        set_resources(module, blobs)
    stream.write("\n")
    if blobs and not style.elide_constants:
        printer.print_resources(blobs)


def _mixes_zeros(dense: DenseIntOrFPElementsAttr[AnyFloat]) -> bool:
    size = dense.get_element_type().compile_time_size
    elements = np.frombuffer(dense.data.data, np.uint8).reshape(-1, size)
    signs = elements[:, -1]
    return bool(signs.any() and not (signs.all() or (signs & 0x7F).any() or elements[:, :-1].any()))


class _ExactPrinter(Printer):
    """xDSL takes `dense<[0.0, -0.0]>` for one repeated value."""

    def print_attribute(self, attribute: Attribute) -> None:
        if isa(attribute, DenseIntOrFPElementsAttr[AnyFloat]) and _mixes_zeros(attribute):
            self.print_string(f"dense<{Bytes(attribute.data.data).bare()}> : ")
            attribute = attribute.type
        super().print_attribute(attribute)

    def print_resource_handle(self, dialect: str, handle: str) -> None:
        self.print_identifier_or_string_literal(handle)

    def print_resources(self, blobs: Mapping[str, Bytes]) -> None:
        self.print_string("\n{-#\n  dialect_resources: {\n    builtin: {")
        for index, (name, blob) in enumerate(blobs.items()):
            self.print_string(",\n      " if index else "\n      ")
            self.print_identifier_or_string_literal(name)
            self.print_string(f": {blob.bare()}")
        self.print_string("\n    }\n  }\n#-}\n")


class _ShortPrinter(_ExactPrinter, ElidingPrinter):
    def print_attribute(self, attribute: Attribute) -> None:
        if isinstance(attribute, ModelFileAttr):
            self.print_string(f"#{attribute.name}<{attribute.bare(elide=True)}>")
        else:
            super().print_attribute(attribute)
