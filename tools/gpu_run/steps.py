"""The steps that a run on one set of inputs shares with a run on a folder."""

import argparse
from collections.abc import Sequence
from pathlib import Path

from ...api import CompiledModel, compile_model, load_module
from ...api.model import executable_of
from ...api.tuning import tuning_path
from ...dialects.opencl import find_program
from ...runtime.programs.program import Tensor
from ..common import UsageError
from ..files.input_files import InputReader, is_picture, uses_signature_names
from ..files.interface import read_interface
from ..files.labels import Classes, given_classes, packed_classes
from ..files.output_files import by_signature
from ..files.scaling import PictureOptions
from ..reports.wording import tensor_text


def compile_as_asked(path: Path, arguments: argparse.Namespace) -> CompiledModel:
    """By the options of `add_compiler_arguments`, none of which may go unheeded."""
    tunes = arguments.tune or tuning_path(arguments.target, arguments.tuning)
    if tunes and find_program(load_module(path, arguments.input_shapes, arguments.signature)):
        flag = "--tune" if arguments.tune else "--tuning"
        raise UsageError(f"{path} is already compiled, so {flag} can't change its kernels")
    options = {name: getattr(arguments, name) for name in ("target", "precision")}
    given = {name: value for name, value in options.items() if value}
    model = compile_model(
        path,
        device=arguments.device,
        input_shapes=arguments.input_shapes,
        signature=arguments.signature,
        tune=arguments.tune,
        tuning=arguments.tuning,
        **given,
    )
    for name, value in given.items():
        if (own := getattr(executable_of(model).program, name)) != value.split(",")[0].strip():
            raise UsageError(f"{path} is already compiled, for {name} {own!r} and not {value!r}")
    return model


def input_reader(arguments: argparse.Namespace) -> InputReader:
    interface = read_interface(arguments.model, arguments.input_shapes, arguments.signature)
    options = PictureOptions(arguments.input_range, arguments.mean, arguments.std, arguments.crop)
    return InputReader(interface.inputs, options, interface.metadata)


def print_scaling(reader: InputReader, paths: Sequence[Path]) -> None:
    for position, path in enumerate(paths):
        if is_picture(path):
            print(f"input {tensor_text(reader.tensors[position])}: {reader.scaling(position)}")


def named_outputs(
    model: CompiledModel, inputs: Sequence[Path], kind: str | None
) -> Sequence[Tensor]:
    kind = kind or ("signature" if uses_signature_names(inputs, model.inputs) else "tensor")
    return by_signature(model.outputs) if kind == "signature" else model.outputs


def classes_of(
    labels: Sequence[str] | None, reader: InputReader | None, outputs: Sequence[Tensor]
) -> list[Classes]:
    if labels:
        return [given_classes(labels, outputs)]
    return list(packed_classes(reader.metadata, outputs)) if reader and reader.metadata else []
