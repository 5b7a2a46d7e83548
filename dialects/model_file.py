"""What a .tflite file holds beside its graph. A module carries it, to be written back."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import NamedTuple

from xdsl.dialects.builtin import ModuleOp
from xdsl.irdl import irdl_attr_definition
from xdsl.parser import AttrParser

from .attributes import BareAttr, Bytes, Int, Texts, parse_text, quote

MODEL_FILE = "tflgpu.file"


class SignatureNames(NamedTuple):
    """In the signature's own order, by which LiteRT's C and C++ interfaces number them."""

    key: str
    inputs: tuple[str, ...]
    outputs: tuple[str, ...]


@dataclass(frozen=True)
class ModelFile:
    description: str = ""
    signatures: tuple[SignatureNames, ...] = ()
    free: tuple[str, ...] = ()
    """The inputs that an app could resize, and whose shapes nobody chose."""
    uses: tuple[str, ...] = ()
    """The forms of weights and the custom ops that the file has, and so its app can run."""
    float_weights: int = 0
    """In a file with quantised weights, the size of the largest that a layer has as floats."""
    metadata: tuple[tuple[str, Bytes], ...] = ()
    archive: Bytes | None = None
    """The zip archive that follows the flatbuffer, with such files as labels."""


def _parse_entry(word: str, parser: AttrParser, file: ModelFile) -> ModelFile:
    match word:
        case "description":
            return replace(file, description=parse_text(parser))
        case "signature":
            names = parse_text(parser), Texts.parse_bare(parser), Texts.parse_bare(parser)
            return replace(file, signatures=(*file.signatures, SignatureNames(*names)))
        case "free" | "uses":
            return replace(file, **{word: Texts.parse_bare(parser)})
        case "float_weights":
            return replace(file, float_weights=Int.parse_bare(parser))
        case "metadata":
            entry = parse_text(parser), Bytes(Bytes.parse_bare(parser))
            return replace(file, metadata=(*file.metadata, entry))
        case "archive":
            return replace(file, archive=Bytes(Bytes.parse_bare(parser)))
        case _:
            known = "description, signature, free, uses, float_weights, metadata or archive"
            parser.raise_error(f"expected {known}")


@irdl_attr_definition
class ModelFileAttr(BareAttr[ModelFile]):
    """`#tflgpu.file<signature "key" ["x"] ["y"] uses ["FLOAT16"] metadata "name" "0x31">`."""

    name = MODEL_FILE

    @classmethod
    def parse_bare(cls, parser: AttrParser) -> ModelFile:
        file = ModelFile()
        while word := parser.parse_optional_identifier():
            file = _parse_entry(word, parser, file)
        return file

    def bare(self, elide: bool = False) -> str:
        def data(value: Bytes) -> str:
            return "elided" if elide else value.bare()

        file = self.data
        entries = [
            file.description and f"description {quote(file.description)}",
            *(
                f"signature {quote(key)} {Texts(inputs).bare()} {Texts(outputs).bare()}"
                for key, inputs, outputs in file.signatures
            ),
            file.free and f"free {Texts(file.free).bare()}",
            file.uses and f"uses {Texts(file.uses).bare()}",
            file.float_weights and f"float_weights {file.float_weights}",
            *(f"metadata {quote(name)} {data(value)}" for name, value in file.metadata),
            file.archive and f"archive {data(file.archive)}",
        ]
        return " ".join(str(entry) for entry in entries if entry)


def model_file(module: ModuleOp) -> ModelFile:
    found = module.attributes.get(MODEL_FILE)
    return found.data if isinstance(found, ModelFileAttr) else ModelFile()


def set_model_file(module: ModuleOp, file: ModelFile) -> None:
    module.attributes.pop(MODEL_FILE, None)
    if file != ModelFile():
        module.attributes[MODEL_FILE] = ModelFileAttr(file)
