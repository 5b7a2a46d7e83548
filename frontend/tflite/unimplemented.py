"""Finds what a file says that may change a result, and that no translator heeds.

Such an op or tensor is refused if the graph uses it. Each function gives the reason, or "".
"""

from ..schema import NEWEST_VERSIONS, TENSOR_TYPES, UNIONS, Table
from .model import QUANTIZED_TYPES

REFUSED_OPTIONS = {"FullyConnectedOptions": ("weights_format", "quant_spec")}
"""The options of supported ops that must keep their defaults."""

_OPTION_UNIONS = {"builtin_options": "BuiltinOptions", "builtin_options_2": "BuiltinOptions2"}


def _newer_field(*tables: Table | None) -> str:
    for table in filter(None, tables):
        if slots := table.unknown_slots():
            return f"sets field {slots[0]} of {table.kind}, which is newer than tflgpu's schema"
    return ""


def operator_gap(operator: Table, name: str, version: int, options: Table | None) -> str:
    newest = NEWEST_VERSIONS.get(name, version)
    if version > newest:
        return f"it is version {version} of the op, and the newest known is {newest}"
    for field, union in _OPTION_UNIONS.items():
        if (code := operator[f"{field}_type"]) not in UNIONS[union]:
            return f"its options are of type {code} of {union}, which is newer than tflgpu's schema"
    if options is not None:
        for field in REFUSED_OPTIONS.get(options.kind, ()):
            if len(options[field]) if options.fields[field].is_vector else options[field]:
                return f"its option {field} is not supported"
    newer = _newer_field(operator, options)
    return newer and f"it {newer}"


def tensor_gap(tensor: Table, quantization: Table | None, buffer: Table | None) -> str:
    details = None
    if quantization is not None and (code := quantization["details_type"]):
        kind = UNIONS["QuantizationDetails"].get(code, f"quantisation details of type {code}")
        details = quantization["details"]
        is_integer = TENSOR_TYPES.get(tensor["type"]) in QUANTIZED_TYPES
        if kind != "BlockwiseQuantization" or details is None or not is_integer:
            return f"has {kind}"
    return _newer_field(tensor, quantization, details, buffer)
