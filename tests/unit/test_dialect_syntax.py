"""Printing and parsing keep every op, name and constant; the verifier checks every op."""

import io
import re
from pathlib import Path

import numpy as np
import pytest
from support.random_graphs import module_of
from xdsl.dialects.builtin import NameLoc, NoneAttr, StringAttr, TensorType
from xdsl.ir import Block
from xdsl.printer import Printer

from tflgpu import dialects as d
from tflgpu.dialects import verification
from tflgpu.dialects.tensors import ELEMENT_TYPES
from tflgpu.dialects.verification import verify_module
from tflgpu.errors import CompileError
from tflgpu.frontend.mlir.text import parse_mlir

SAMPLES = Path(__file__).parents[1] / "filecheck" / "dialects"


def printed(module, **options):
    stream = io.StringIO()
    Printer(stream=stream, **options).print_op(module)
    return stream.getvalue()


def reparsed(module, **options):
    return parse_mlir(printed(module, **options).encode(), "printed.mlir")


def module_with(op):
    return module_of(Block([op]), op.results)


def first_op(module):
    return d.main_function(module).body.block.first_op


def sample_ops(pattern):
    modules = [parse_mlir(path.read_bytes(), path.name) for path in SAMPLES.glob(pattern)]
    return [op for module in modules for op in module.walk()]


@pytest.mark.parametrize(
    ("pattern", "dialect"), [("graph_ops*.mlir", d.TFLGPU), ("program_ops*.mlir", d.OPENCL)]
)
def test_every_op_has_a_sample(pattern, dialect):
    assert {type(op) for op in sample_ops(pattern)} >= set(dialect.operations)


@pytest.mark.parametrize("path", sorted(SAMPLES.glob("*_ops*.mlir")), ids=lambda path: path.name)
def test_every_op_round_trips(path):
    text = path.read_text()
    module = parse_mlir(text.encode(), path.name)
    written = re.sub(r"(?m)^ *//.*", "", text).split()
    assert printed(module).split() == ["builtin.module", "{", *written, "}"]
    assert reparsed(module, print_generic_format=True).is_structurally_equivalent(module)


def test_every_graph_op_refuses_a_wrong_result_type():
    for op in [op for op in sample_ops("graph_ops*.mlir") if isinstance(op, d.GraphOp)]:
        shape, dtype = d.shape_of(op.result), d.dtype_of(op.result)
        wrong = op.create(
            operands=op.operands,
            properties=op.properties,
            result_types=[
                TensorType(ELEMENT_TYPES[dtype], [*shape[:-1], 11]),
                *op.result_types[1:],
            ],
        )
        with pytest.raises(CompileError, match=f"'{op.name}'"):
            wrong.verify()
        wrong.drop_all_references()


def awkward_values(dtype):
    if dtype.kind != "f":
        low, high = (0, 1) if dtype.kind == "b" else (np.iinfo(dtype).min, np.iinfo(dtype).max)
        return np.array([low, high, 0, 1], dtype)
    limits = np.finfo(dtype)
    large = 1234567.0 if dtype == np.float32 else 1234.0
    return np.array([0.0, -0.0, -np.inf, large, limits.max, limits.smallest_subnormal], dtype)


@pytest.mark.parametrize("dtype", ELEMENT_TYPES, ids=str)
@pytest.mark.parametrize("generic", [False, True])
def test_constants_keep_every_bit(dtype, generic):
    awkward = awkward_values(dtype)
    arrays = [awkward, awkward[:2], *(np.full((2, 3), value) for value in awkward), awkward[1]]
    if dtype.kind != "b":
        noise = np.frombuffer(np.random.default_rng(0).bytes(400 * dtype.itemsize), dtype)
        arrays += [noise, *noise.reshape(-1, 4, 5)]
    if dtype.kind == "f":
        nans = np.array([np.nan, -np.nan], dtype)
        arrays += [nans, nans[1], (nans.view(f"u{dtype.itemsize}") + 1).view(dtype)]
    for array in arrays:
        module = reparsed(module_with(d.ConstantOp(array)), print_generic_format=generic)
        found = first_op(module).array
        assert (found.shape, found.dtype, found.tobytes()) == (array.shape, dtype, array.tobytes())


@pytest.mark.parametrize("name", ["model/conv_1;add", 'a "b" \\ \n', "größe/图"])
def test_tensor_names_survive_as_locations(name):
    op = d.ConstantOp(1.0, np.float32)
    op.location = NameLoc(StringAttr(name), NoneAttr())
    assert d.tensor_name(first_op(reparsed(module_with(op), print_debuginfo=True))) == name


def test_built_module_must_define_before_use():
    constant = d.ConstantOp(np.arange(10_000), np.float32)
    relu = d.ReluOp(constant.result)
    with pytest.raises(CompileError, match=r"^error: 'tflgpu.relu' uses operand 0 before its def"):
        verify_module(module_of(Block([relu, constant]), relu.results))


def test_values_of_a_group_are_not_visible_after_it():
    constant = d.ConstantOp(1.0, np.float32)
    inner = d.ReluOp(constant.result)
    with pytest.raises(CompileError, match="before its definition"):
        verify_module(module_of(Block([constant, d.FusedOp([inner])]), inner.results))


def test_errors_hold_no_weights():
    module = module_with(d.ConstantOp(np.arange(100_000), np.float32))
    text = printed(module).replace("-> tensor<100000xf32>", "-> tensor<1xf32>")
    for bad in (text, text.replace('">', '" oops>'), text.replace('">', ">")):
        with pytest.raises(CompileError, match=r"^big.mlir:\d+:\d+: error: ") as caught:
            parse_mlir(bad.encode(), "big.mlir")
        assert len(str(caught.value)) < 600


def test_op_count_is_limited(monkeypatch):
    monkeypatch.setattr(verification, "MAX_OPS", 3)
    with pytest.raises(CompileError, match="has 4 ops; the limit is 3"):
        verify_module(module_with(d.ConstantOp(1.0, np.float32)))


def test_damaged_text_is_parsed_or_gets_a_located_error():
    rng = np.random.default_rng(0)
    module = parse_mlir((SAMPLES / "graph_ops.mlir").read_bytes(), "ops.mlir")
    texts = [(SAMPLES / "program_ops.mlir").read_text()]
    texts += [printed(f, print_generic_format=g) for f in list(module.ops)[1:] for g in (0, 1)]
    refused = 0
    for attempt in range(300):
        tokens = re.findall(r"\w+|\s+|.", texts[attempt % len(texts)])
        tokens[rng.integers(len(tokens))] = tokens[rng.integers(len(tokens))]
        try:
            parse_mlir("".join(tokens).encode(), "bad.mlir")
        except CompileError as error:
            assert re.match(r"bad.mlir:\d+:\d+: error: .*\n.*\n *\^$", str(error))
            refused += 1
    assert refused > 200
