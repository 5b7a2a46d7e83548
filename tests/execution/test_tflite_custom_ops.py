"""The custom ops that need more than one op, or another oracle than LiteRT, to test."""

import struct

import numpy as np
import pytest
from flatbuffers import flexbuffers
from support.tflite_builder import Graph, build, constant, given, op, result
from support.tflite_data import Data
from support.tflite_runners import (
    OpResolverType,
    assert_same,
    run_device,
    run_litert,
    run_reference,
)

both = pytest.mark.parametrize("run", [run_reference, run_device])


def pool_options(size, stride, padding=1):
    return struct.pack("<10i", padding, stride, stride, size, size, 0, 0, 0, 0, 0)


@both
def test_unpooling_puts_maxima_back_as_litert_does(run):
    options, x = pool_options(2, 2, padding=2), Data(0).floats(1, 6, 10, 5)
    pooled = [result(shape=(1, 3, 5, 5))] * 2
    values, indices = op("MaxPoolingWithArgmax2D", x, custom_options=options, out=pooled)
    back = op("MaxUnpooling2D", values, indices, custom_options=options, out=result(shape=x.shape))
    model = build([values, back])
    assert_same(run(model, [x.value]), run_litert(model, [x.value], OpResolverType.AUTO))


def test_pooling_indices_count_within_the_window():
    x = np.float32([[1, 9, 2, 2], [3, 4, 2, 1], [0, 0, 5, 6], [7, 0, 7, 8]]).reshape(1, 4, 4, 1)
    pooled = op(
        "MaxPoolingWithArgmax2D", given(x), custom_options=pool_options(2, 2), out=[result()] * 2
    )
    values, indices = run_reference(build(pooled), [x])
    assert (values.ravel().tolist(), indices.ravel().tolist()) == ([9, 2, 7, 8], [1, 0, 2, 3])


def test_unpooling_takes_mediapipes_indices_and_drops_those_outside_the_window():
    values = np.float32([5, 6, 7]).reshape(1, 1, 3, 1)
    indices = np.float32([3.1, 4.1, 0.1]).reshape(1, 1, 3, 1)
    model = build(op("MaxUnpooling2D", given(values), indices, custom_options=pool_options(2, 2)))
    (found,) = run_reference(model, [values])
    assert found[0, ..., 0].tolist() == [[0, 0, 0, 0, 7, 0], [0, 5, 0, 0, 0, 0]]


@both
def test_resampler_interpolates_and_is_zero_outside(run):
    """LiteRT's Python package has no kernel for it."""
    image = np.float32([[1, 2], [3, 4]]).reshape(1, 2, 2, 1)
    warp = np.float32([[1, 0], [0.5, 0.5], [0, 0.25], [-0.5, 1], [5, 5]]).reshape(1, 1, 5, 2)
    (found,) = run(build(op("Resampler", given(image), given(warp))), [image, warp])
    np.testing.assert_allclose(found, np.reshape([2, 2.5, 1.5, 1.5, 0], (1, 1, 5, 1)), rtol=1e-6)


def detector(quantized=False, declared=None, **changes):
    data, count = Data(1), 60
    options = {
        "max_detections": 8,
        "max_classes_per_detection": 1,
        "num_classes": 3,
        "nms_score_threshold": 0.3,
        "nms_iou_threshold": 0.4,
        "y_scale": 10.0,
        "x_scale": 8.0,
        "h_scale": 5.0,
        "w_scale": 4.0,
        **changes,
    }
    anchors = data.weights(count, 4, low=0.2, high=0.8)
    boxes, scores = data.floats(1, count, 6), data.floats(1, count, 4, low=0, high=1)
    if quantized:
        boxes = data.quantized(1, count, 4, grid=(0.02, 128), dtype=np.uint8)
        distinct = data.rng.permutation(256)[: count * 4].astype(np.uint8)
        scores = given(distinct.reshape(1, count, 4), (1 / 256, 0))
        anchors = constant((anchors * 255).astype(np.uint8), (1 / 255, 0))
    return op(
        "TFLite_Detection_PostProcess",
        *(boxes, scores, anchors),
        custom_options=bytes(flexbuffers.Dumps(options)),
        out=[declared or result()] * 4,
    )


@pytest.mark.parametrize(
    ("run", "changes"),
    [
        (run_device, {}),
        (run_device, {"use_regular_nms": True, "quantized": True}),
        (run_reference, {}),
        (run_reference, {"max_detections": 70, "nms_score_threshold": 0.0}),
        (run_reference, {"max_detections": 20, "use_regular_nms": True, "detections_per_class": 2}),
        (run_reference, {"quantized": True}),
        (run_reference, {"quantized": True, "declared": result(np.uint8, (1 / 256, 0))}),
        (run_reference, {"detections_per_class": 0}),
        (run_reference, {"num_classes": 4}),
        (run_reference, {"max_classes_per_detection": 2}),
        (run_reference, {"nms_score_threshold": 0.98}),
        (run_reference, {"use_regular_nms": True, "detections_per_class": 2}),
        (run_reference, {"use_regular_nms": True}),
    ],
)
def test_detection_matches_litert(run, changes):
    graph = Graph(detector(**changes))
    model = build(graph)
    found, expected = run(model, graph.values), run_litert(model, graph.values)
    assert [y.shape for y in found] == [y.shape for y in expected]
    assert found[3] == expected[3] > 0
    # LiteRT leaves the slots past its count unwritten.
    slots = int(expected[3][0]) * changes.get("max_classes_per_detection", 1)
    assert not any(y[:, slots:].any() for y in found[:3])
    assert_same([y[:, :slots] for y in found[:3]], [y[:, :slots] for y in expected[:3]])


def test_an_op_may_read_detections():
    graph = Graph(op("NEG", detector()[2]))
    model = build(graph)
    assert_same(run_reference(model, graph.values), run_litert(model, graph.values))
