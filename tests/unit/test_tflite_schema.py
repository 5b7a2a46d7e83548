"""Our table of the schema and its reader, held to LiteRT's generated code and to its runtime."""

import inspect
import re
from pathlib import Path

import flatbuffers
import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as generated
from ai_edge_litert.interpreter import Interpreter
from support.tflite_builder import build, constant, given, model_table, op, pack, result
from support.tflite_runners import PLAIN, run_reference

from tflgpu.errors import UnsupportedModelError
from tflgpu.frontend import import_tflite, ops, schema
from tflgpu.frontend.tflite.reader import read_model
from tflgpu.frontend.tflite.unimplemented import REFUSED_OPTIONS

X = given(np.float32([[5, 7]]))

WITHOUT_EFFECT = {
    # The tensors' own shapes and types say the same.
    *("depth_multiplier", "num_splits", "values_count", "num", "quantized_bias_type"),
    *("in_data_type", "out_data_type", "output_type", "out_type", "idx_out_type"),
    "diagonal_recurrent_tensors",
    # How LiteRT's integer kernels round, or check, what we compute in floats.
    *("asymmetric_quantize_inputs", "pot_scale_int16", "validate_indices"),
    # Promises that would allow a shortcut.
    *("indices_are_sorted", "unique_indices"),
}


def members(enumeration):
    return {code: name for name, code in vars(enumeration).items() if name[0] != "_"}


def camel_case(name):
    return re.sub("_(.)", lambda found: found[1].upper(), name)


def test_the_enumerations_are_litert_s():
    assert members(generated.BuiltinOperator) == schema.OPERATORS
    assert members(generated.TensorType) == schema.TENSOR_TYPES
    assert {name: members(getattr(generated, name)) for name in schema.UNIONS} == schema.UNIONS


def filled(kind, rng):
    """One of LiteRT's objects, with every field that it has set to something unusual."""
    found, fields = getattr(generated, f"{kind}T")(), schema.TABLES[kind]
    assert set(vars(found)) == set(map(camel_case, fields))
    for name, field in fields.items():
        if field.type in schema.UNIONS:
            code = int(rng.integers(1, len(schema.UNIONS[field.type])))
            setattr(found, camel_case(f"{name}_type"), code)
            value = filled(schema.UNIONS[field.type][code], rng)
        elif field.type in schema.NUMBERS:
            dtype = np.dtype(schema.NUMBERS[field.type])
            # With the top bit set, a wrong width or sign shows.
            bits = np.full(3 * dtype.itemsize, rng.integers(129, 250), np.uint8)
            values = (bits != 0 if dtype.kind == "b" else bits.view(dtype)).tolist()
            value = values if field.is_vector else values[0]
        elif field.type == "string":
            value = name
        else:
            value = [filled(field.type, rng) for _ in range(2)]
            value = value if field.is_vector else value[0]
        setattr(found, camel_case(name), value)
    return found


def assert_reads_as(found, expected):
    if isinstance(found, schema.Table):
        assert not found.unknown_slots()
        for name in found.fields:
            assert_reads_as(found[name], getattr(expected, camel_case(name)))
    elif isinstance(found, schema.Tables):
        for pair in zip(found, expected or [], strict=True):
            assert_reads_as(*pair)
    elif isinstance(found, memoryview):
        assert found == (expected or "").encode()
    elif isinstance(found, np.ndarray):
        assert found.tolist() == (expected or [])
    else:
        assert found == expected


def test_every_field_of_every_table_reads_as_litert_wrote_it():
    rng = np.random.default_rng(0)
    assert set(schema.TABLES) == {
        name for name in vars(generated) if hasattr(generated, name + "T")
    }
    for kind in schema.TABLES:
        for written in (filled(kind, rng), getattr(generated, f"{kind}T")()):
            file = memoryview(pack(written))
            assert_reads_as(schema.Table(kind, file, int.from_bytes(file[:4], "little")), written)


def test_the_newest_versions_are_litert_s():
    def is_known(name, version):
        model = model_table(op(name, X))
        model.operatorCodes[0].version = version
        try:
            Interpreter(model_content=pack(model), experimental_op_resolver_type=PLAIN)
        except ValueError as problem:
            return "Didn't find op" not in str(problem)
        return True

    for name in schema.NEWEST_VERSIONS.keys() & {name for name, _ in ops.TRANSLATORS}:
        newest = schema.NEWEST_VERSIONS[name]
        assert is_known(name, newest) and not is_known(name, newest + 1), name


def test_every_option_of_a_supported_op_is_read_or_refused_or_has_no_effect():
    stems = {name.replace("_", "").lower() + "options" for name, _ in ops.TRANSLATORS}
    sources = [path.read_text() for path in Path(inspect.getfile(ops)).parent.glob("*.py")]
    for kind, fields in schema.TABLES.items():
        naming = "".join(source for source in sources if f'"{kind}"' in source)
        if naming or kind.lower() in stems:
            read = set(re.findall(r"\.(\w+)", naming or "".join(sources)))
            assert set(fields) <= read | WITHOUT_EFFECT | set(REFUSED_OPTIONS.get(kind, ())), kind


@pytest.mark.parametrize("cleared", ["builtinCode", "deprecatedBuiltinCode"])
def test_either_field_alone_names_an_op(cleared):
    model = model_table(op("SUB", X, np.float32([1, 2])))
    setattr(model.operatorCodes[0], cleared, 0)
    assert run_reference(pack(model), [X.value])[0].tolist() == [[4, 5]]


def test_metadata_and_descriptions_stay_reachable():
    model = model_table(op("NEG", X))
    model.description, model.metadata = "by hand", [generated.MetadataT("labels", 0)]
    table = read_model(pack(model)).table
    assert (table["description"], table["metadata"][0]["name"]) == (b"by hand", b"labels")


def refusal(model):
    with pytest.raises(UnsupportedModelError) as caught:
        import_tflite(model)
    return str(caught.value)


@pytest.mark.parametrize(
    ("place", "field", "value", "cause"),
    [
        ("options", "quantSpec", [1, 2], "its option quant_spec is not supported"),
        ("options", "weightsFormat", 1, "its option weights_format is not supported"),
        ("code", "version", 99, "version 99 of the op, and the newest known is 17"),
        ("code", "builtinCode", 900, "(builtin 900): this builtin op is newer than"),
        ("op", "builtinOptionsType", 250, "type 250 of BuiltinOptions"),
        ("weights", "externalBuffer", 1, "'t1' keeps its data in an external buffer"),
        ("weights", "type", 21, "element type FLOAT8_E4M3FN"),
        ("weights", "type", 90, "element type type 90"),
        ("quantization", "detailsType", 1, "has CustomQuantization"),
        ("quantization", "detailsType", 3, "has MultiAxisQuantization"),
        ("quantization", "detailsType", 9, "has quantisation details of type 9"),
    ],
)
def test_what_is_not_implemented_is_refused_by_name(place, field, value, cause):
    weights = constant(np.int8([[1, 2]]), (0.5, 0))
    model = model_table(op("FULLY_CONNECTED", X, weights, keep_num_dims=True))
    graph = model.subgraphs[0]
    places = {
        "code": model.operatorCodes[0],
        "op": graph.operators[0],
        "options": graph.operators[0].builtinOptions,
        "weights": graph.tensors[1],
        "quantization": graph.tensors[1].quantization,
    }
    setattr(places[place], field, value)
    assert cause in refusal(pack(model))


@pytest.mark.parametrize("kind", ["AddOptions", "Operator", "Tensor", "Buffer"])
def test_a_field_from_a_newer_schema_is_refused(kind, monkeypatch):
    slot = len(schema.TABLES[kind])

    def start_longer(builder: flatbuffers.Builder):
        builder.StartObject(slot + 1)
        builder.PrependInt32Slot(slot, 1, 0)

    monkeypatch.setattr(generated, f"{kind}Start", start_longer)
    model = build(op("ADD", X, 1.0, out=result(), fused_activation_function=1))
    assert f"sets field {slot} of {kind}" in refusal(model)
