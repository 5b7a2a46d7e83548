"""Each graph op, written as TFLite and run by LiteRT, against its meaning."""

import itertools

import numpy as np
import pytest
from ai_edge_litert.interpreter import Interpreter
from support import control_cases, recurrent_cases, tflite_cases, tflite_composed_cases
from support import tflite_builder as tflite
from support.graphs import Graph
from support.round_trip import assert_comes_back, operators, rewritten, written
from support.tflite_control import calls_in_litert
from support.tflite_runners import OpResolverType, assert_same, run_litert, run_reference
from support.transformer_graphs import decoder
from xdsl.context import Context
from xdsl.irdl import irdl_op_definition
from xdsl.traits import IsTerminator
from xdsl.utils.exceptions import VerifyException

from tflgpu import dialects as d
from tflgpu.api import CompileError, load_module
from tflgpu.dialects import bitwise
from tflgpu.dialects.ranking import TopKOp
from tflgpu.dialects.scatter import ScatterOp
from tflgpu.dialects.tensors import ELEMENT_TYPES
from tflgpu.frontend.export import WRITERS, writes
from tflgpu.lowering import CompilePass

CASES = {**tflite_cases.CASES}
for _name, _cases in tflite_composed_cases.CASES.items():
    CASES[_name] = [*CASES.get(_name, []), *_cases]


def test_every_op_is_written_or_refused_by_name():
    own = [op for op in d.TFLGPU.operations if not op.has_trait(IsTerminator)]
    assert [op.name for op in own if op not in WRITERS and not issubclass(op, d.Constant)] == []


@pytest.mark.parametrize("name", CASES)
def test_what_is_imported_comes_back(name):
    for graph in map(tflite.Graph, CASES[name]):
        model, shapes = tflite.build(graph), [x.shape for x in graph.values]
        try:
            again = rewritten(model, shapes)
        except CompileError as error:
            assert "not for" in str(error)
            continue
        is_custom = any(node.custom_options for node in graph.ops)
        found = run_litert(again, graph.values, *[OpResolverType.AUTO] * is_custom)
        assert_same(found, run_reference(model, graph.values), steps=bool(graph.outputs[0].grid))


@pytest.mark.parametrize("name", control_cases.CASES)
def test_loops_branches_and_variables(name):
    graph = control_cases.graph_of(name)
    model, calls = tflite.build(graph), control_cases.calls_for(graph)
    assert_same(calls_in_litert(rewritten(model), calls), calls_in_litert(model, calls))


def test_an_app_still_resets_its_lstm():
    weights = recurrent_cases.Weights(np.random.default_rng(1), "float")
    graph = tflite.Graph(recurrent_cases.lstm(weights, weights.input(2, 4, 3)))

    def calls(model):
        interpreter = Interpreter(model_content=model)
        interpreter.allocate_tensors()
        for turn in range(4):
            if turn == 2:
                interpreter.reset_all_variables()
            interpreter.set_tensor(interpreter.get_input_details()[0]["index"], graph.values[0])
            interpreter.invoke()
            yield interpreter.get_tensor(interpreter.get_output_details()[0]["index"])

    expected = list(calls(model := tflite.build(graph)))
    assert not np.allclose(expected[1], expected[2])
    assert_same(list(calls(rewritten(model))), expected)


def test_a_while_whose_test_computes_for_its_body():
    module = load_module(b"""
    func.func @main(%x: tensor<f32>, %limit: tensor<f32>) -> tensor<f32> {
      %y = scf.while (%a = %x) : (tensor<f32>) -> tensor<f32> {
        %twice = tflgpu.add %a, %a : (tensor<f32>, tensor<f32>) -> tensor<f32>
        %less = tflgpu.less %twice, %limit : (tensor<f32>, tensor<f32>) -> tensor<i1>
        %go = tensor.extract %less[] : tensor<i1>
        scf.condition(%go) %twice : tensor<f32>
      } do {
      ^bb0(%b: tensor<f32>):
        %next = tflgpu.add %b, %x : (tensor<f32>, tensor<f32>) -> tensor<f32>
        scf.yield %next : tensor<f32>
      }
      func.return %y : tensor<f32>
    }""")
    assert run_litert(written(module), [np.float32(1), np.float32(20)]) == [30]


def _small(graph, shape, dtype):
    """Positive, so that no division or root fails, and no integer overflows."""
    values = graph.rng.integers(1, 5, shape) % (2 if dtype == np.bool_ else 5)
    return graph.given(values.astype(dtype))


def _elementwise(op_type):
    if issubclass(op_type, d.UnaryOp):
        return lambda g, x: g(op_type, x(2, 3))
    return lambda g, x: g(op_type, x(2, 1, 3), x(4, 1))


def _reduction(op_type):
    return lambda g, x: g(d.ReshapeOp, g(op_type, x(2, 3, 2), [1]), [2, 2])


def _scatter(combine):
    indices = np.int32([2, -1, 0, 2, 7])
    return lambda g, x: g(ScatterOp, x(4, 2), g.given(indices), x(5, 2), combine)


_OWN = d.TFLGPU.operations
BINARY = [op for op in _OWN if issubclass(op, d.BinaryOp)]
TYPED = {
    **{op.name: _elementwise(op) for op in _OWN if issubclass(op, d.UnaryOp | d.BinaryOp)},
    **{op.name: _reduction(op) for op in _OWN if issubclass(op, d.ReductionOp)},
    **{f"scatter {how}": _scatter(how) for how in ("replace", "add", "mul", "maximum", "minimum")},
    "select": lambda g, x: g(d.SelectOp, g.input(2, 1, dtype=bool), x(3), x(2, 3)),
    "reshape": lambda g, x: g(d.ReshapeOp, x(1, 1), []),
    "broadcast": lambda g, x: g(d.BroadcastOp, x(3), [2, 3]),
    "transpose": lambda g, x: g(d.TransposeOp, x(2, 3), [1, 0]),
    "tile": lambda g, x: g(d.TileOp, x(2, 3), [2, 1]),
    "concat": lambda g, x: g(d.ConcatOp, [x(2, 3), x(1, 3)], 0),
    "slice": lambda g, x: g(d.SliceOp, x(4, 3), [1, 1], [2, 2]),
    "backward slice": lambda g, x: g(d.SliceOp, x(5, 3), [4, 2], [3, 2], [-2, -1]),
    "pad": lambda g, x: g(d.PadOp, x(2, 3), [1, 0], [0, 2], fill=1),
    "mirror": lambda g, x: g(d.PadOp, x(2, 3), [1, 0], [0, 2], mode="reflect"),
    "gather": lambda g, x: g(d.GatherOp, x(2, 3), g.given(np.uint8([2, 0])), 1),
    "gather outside": lambda g, x: g(d.GatherOp, x(2, 3), g.constant([3, 1, -1], np.int32), 1),
    "update": lambda g, x: g(d.UpdateSliceOp, x(4, 3), x(2, 1), g.given(np.int8([9, 1]))),
    "resize": lambda g, x: g(d.ResizeOp, x(1, 3, 2, 2), [5, 3], "nearest", "half_pixel"),
    "cumsum": lambda g, x: g(d.CumSumOp, x(2, 3), 1),
    "top k": lambda g, x: g(TopKOp, x(2, 5), 3),
    "dequantize": lambda g, x: g(d.DequantizeOp, x(5), 0.5, 3),
    **{f"cast to {to}": lambda g, x, to=to: g(d.CastOp, x(5), to) for to in ELEMENT_TYPES},
}


@pytest.mark.parametrize("name", TYPED)
def test_every_element_type_is_right_or_refused(name):
    refused = set()
    for dtype in ELEMENT_TYPES:
        graph = Graph()
        try:
            graph.returning(TYPED[name](graph, lambda *shape: _small(graph, shape, dtype)))  # noqa: B023
        except VerifyException:
            continue
        try:
            assert_comes_back(graph)
        except CompileError as error:
            assert f"not for {dtype}" in str(error)
            refused.add(dtype.name)
    assert refused <= {"int64", "uint32"}


@pytest.mark.parametrize("op_type", BINARY, ids=lambda op_type: op_type.name)
def test_broadcasts_of_any_rank(op_type):
    dtype = {"f": np.float32, "i": np.int32, "b": np.bool_}[op_type.KINDS[0]]
    graph, full = Graph(), (2, 3, 2, 2, 3, 2, 2)
    for shape in [(), (2, 2), (3, 1, 1, 3, 2, 2), (2, 1, 2, 1, 3, 1, 2), full]:
        graph.returning(graph(op_type, _small(graph, shape, dtype), _small(graph, full, dtype)))
    assert_comes_back(graph)


def test_movement_and_products_of_any_rank():
    g = Graph()
    x = g.input(2, 3, 1, 2, 3, 2, 2, 3)
    g.returning(
        g(d.SliceOp, x, [0, 2, 0, 0, 1, 0, 1, 0], [2, 2, 1, 2, 2, 1, 1, 2], [1, -1, *[1] * 5, 2]),
        g(d.PadOp, x, [1, 0, 0, 0, 0, 0, 1, 0], [0, 0, 1, 0, 0, 0, 0, 2], fill=2),
        g(d.PadOp, x, [1, 0, 0, 0, 0, 0, 1, 0], [0, 0, 1, 0, 0, 0, 0, 2], mode="symmetric"),
        g(d.TransposeOp, x, [7, 5, 3, 1, 6, 4, 2, 0]),
        g(d.MatMulOp, x, g.input(3, 1, 3, 4)),
        g(d.SumOp, x, [0, 3, 6]),
        g(d.SoftmaxOp, x),
        g(d.ConcatOp, [x, x], 5),
        g(d.SelectOp, g.input(3, 1, 1, 3, 1, 2, 1, dtype=bool), x, g.input(3)),
        g.dense(x, 4),
    )
    assert_comes_back(g)


def test_shifts_by_any_count():
    g = Graph()
    x, counts = g.input(6, dtype=np.int32), g.given(np.int32([-1, 0, 5, 31, 32, 99]))
    assert_comes_back(
        g.returning(g(bitwise.ShiftLeftOp, x, counts), g(bitwise.ShiftRightOp, x, counts))
    )


@pytest.mark.parametrize("resolver", [OpResolverType.AUTO, None], ids=["xnnpack", "plain"])
@pytest.mark.parametrize("pads", [(0, 0, 0, 0), (0, 0, 1, 1), (1, 1, 0, 0), (2, 0, 1, 2)])
def test_windows_with_any_padding(pads, resolver):
    g = Graph()
    x, window = g.input(1, 6, 8, 4), {"strides": (2, 2), "pads": pads}
    g.returning(g.conv(x, 4, (3, 3), groups=2, **window), g.depthwise(x, multiplier=2, **window))
    for op_type in (d.MaxPool2DOp, d.AveragePool2DOp, d.ArgMaxPool2DOp):
        g.returning(g(op_type, x, (3, 3), **window), g(op_type, x, (3, 3), zero_pads=pads))
    places = g(d.ArgMaxPool2DOp, x, (3, 3), **window)
    g.returning(g(d.MaxUnpool2DOp, g.input(*d.shape_of(places)), places, (6, 8), (3, 3), **window))
    for extra in [(0, 0), (1, -1), (3, 0)]:
        g.returning(g.tconv(x, 3, (3, 3), pads=pads, output_padding=extra))
    assert_comes_back(g, *filter(None, [resolver]))


@pytest.mark.parametrize(
    ("pads", "expected"), [((0, 0, 1, 1), ["CONV_2D"]), ((1, 1, 0, 0), ["PAD", "CONV_2D"])]
)
def test_only_padding_that_is_not_same_becomes_a_pad_and_activations_fuse(pads, expected):
    g = Graph()
    y = g.conv(g.input(1, 6, 6, 2), 3, (3, 3), strides=(2, 2), pads=pads)
    assert operators(assert_comes_back(g.returning(g(d.ClampOp, y, 0, 6)))) == expected


def test_norms_and_ropes():
    g = Graph()
    x, scale = g.input(2, 3, 2, 8), g.input(8)
    g.returning(g(d.RmsNormOp, x, scale, 0.1), g(d.LayerNormOp, x, scale, g.input(8), 0.1))
    for depth, interleaved in itertools.product((4, 8), (0, 1)):
        tables = g.input(1, 3, 1, depth), g.input(1, 3, 1, depth)
        g.returning(g(d.RopeOp, x, *tables, interleaved))
    assert_comes_back(g)


@pytest.mark.parametrize("axes", ["bthd", "bhtd", "bhdt", "dtbh"])
def test_attention_in_any_layout(axes):
    g, shape = Graph(), [{"b": 2, "t": 5, "h": 2, "d": 8}[axis] for axis in axes]
    operands = g.input(2, 3, 4, 8), g.input(*shape), g.input(*shape)
    for mask in (None, g.input(1, 4, 3, 5), g.given(np.tri(3, 5, dtype=bool)[None, None])):
        options = {
            "scale": 0.3,
            "softcap": 2 * (mask is None),
            "key_axes": axes,
            "value_axes": axes,
        }
        g.returning(g(d.AttentionOp, *operands, mask, **options))
    assert_comes_back(g)


def test_attention_that_selects():
    g, shown = Graph(), np.tri(3, 5, dtype=bool)[None, None]
    keys = g.random((1, 5, 2, 8))
    keys[:, -1] = np.nan
    operands = g.input(1, 3, 2, 8), g.given(keys), g.input(1, 5, 2, 8)
    floats = g.given(np.where(shown, 1, -np.inf).astype(np.float32))
    g.returning(g(d.AttentionOp, *operands, g.given(shown), scale=0.3, fill=-1))
    assert_comes_back(g.returning(g(d.AttentionOp, *operands, floats, scale=0.3, selects=True)))


def test_a_configured_graph_is_written_as_its_members():
    graph = decoder()
    for each in CompilePass(target="nvidia").passes()[:-1]:
        each.apply(Context(), graph.module)
    assert any(isinstance(op, d.FusedOp) for op in graph.module.walk())
    assert_comes_back(graph)


@pytest.mark.parametrize("per_class", [0, 2])
def test_the_suppression_of_stored_graphs(per_class):
    g = Graph()
    corner = g.rng.uniform(0, 1, (1, 12, 2))
    boxes = g.given(np.float32(np.concatenate([corner, corner + 0.4], 2)))
    scores = g.given(np.float32(g.rng.random((1, 12, 3))))
    g.block.add_op(op := d.SuppressOp(boxes, scores, d.Suppression(3, 1, per_class, 0.2, 0.3)))
    assert_comes_back(g.returning(*op.results))


@irdl_op_definition
class HypotOp(d.BinaryOp):
    name = "mine.hypot"


def test_a_plugin_writes_its_own_op(monkeypatch):
    g = Graph()
    g.returning(g(HypotOp, g.given(np.float16([3, 5])), g.given(np.float16([4, 12]))))
    with pytest.raises(CompileError, match=r"'mine.hypot' can't be written as TFLite: no writer"):
        written(g.module)
    monkeypatch.setitem(WRITERS, HypotOp, None)

    @writes(HypotOp)
    def _(op, out):
        return out.builtin("SQRT", out.add(d.AddOp(*(out.add(d.SquareOp(x)) for x in op.operands))))

    assert run_litert(written(g.module), g.inputs)[0].tolist() == [5, 13]
