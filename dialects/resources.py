"""The blobs behind `dense_resource<name>`. The module holds them, so that they go where it goes."""

from collections.abc import Iterable, Iterator, Mapping

from xdsl.dialects.builtin import ArrayAttr, DenseResourceAttr, DictionaryAttr, ModuleOp
from xdsl.ir import Attribute, ParametrizedAttribute
from xdsl.utils.hints import isa

from .attributes import Bytes

RESOURCES = "tflgpu.resources"
ALIGNMENT_BYTES = 4
"""A blob starts with the alignment that its data needs."""


def resources(module: ModuleOp) -> dict[str, Bytes]:
    found = module.attributes.get(RESOURCES)
    entries = found.data.items() if isinstance(found, DictionaryAttr) else ()
    return {name: blob for name, blob in entries if isinstance(blob, Bytes)}


def set_resources(module: ModuleOp, blobs: Mapping[str, Bytes]) -> None:
    module.attributes.pop(RESOURCES, None)
    if blobs:
        module.attributes[RESOURCES] = DictionaryAttr(blobs)


def drop_unused_resources(module: ModuleOp) -> None:
    if blobs := resources(module):
        attributes = (
            a for op in module.walk() for a in (*op.properties.values(), *op.attributes.values())
        )
        used = {name for attribute in attributes for name in _handles(attribute)}
        set_resources(module, {name: blob for name, blob in blobs.items() if name in used})


def _handles(attribute: Attribute) -> Iterator[str]:
    inner: Iterable[Attribute] = ()
    if isinstance(attribute, DenseResourceAttr):
        yield attribute.resource_handle.data
    elif isinstance(attribute, DictionaryAttr):
        inner = attribute.data.values()
    elif isa(attribute, ArrayAttr):
        inner = attribute.data
    elif isinstance(attribute, ParametrizedAttribute):
        inner = attribute.parameters
    for each in inner:
        yield from _handles(each)
