"""The product on AMD's and Intel's matrix instructions. Other devices run them emulated."""

import pytest
from support import products
from support.graphs import Graph
from support.layers import projection
from support.products import tiled

from tflgpu.errors import CompileError
from tflgpu.runtime.drivers.devices import select_device

TARGETS = {"wmma11": "amd", "wmma12": "amd", "dpas8": "intel", "dpas16": "intel"}
TILES = {"wmma11": (16, 16), "wmma12": (16, 16), "dpas8": (8, 8), "dpas16": (16, 8)}


def kernel_for(feature, down=1, across=1, splits=1):
    """Of few instructions, since PoCL is slow to build the emulation's barriers."""
    rows, columns = TILES[feature]
    return tiled(feature, down * rows, across * columns, 2, 2 // splits, splits, 2 * splits)


def options_for(feature):
    device = select_device()
    if not (device.features[feature] or device.is_cpu):
        pytest.skip("the emulation needs a CPU's local memory")
    return {"target": TARGETS[feature], feature: True, "emulate": not device.features[feature]}


def check_layer(layer, feature, **sizes):
    g = Graph()
    g.returning(layer(g, kernel_for(feature, **sizes))).check("f16", **options_for(feature))


@pytest.mark.parametrize("feature", TARGETS)
def test_a_convolution(feature):
    check_layer(products.ragged, feature)


@pytest.mark.slow
@pytest.mark.parametrize("feature", TARGETS)
def test_two_tensors_with_split_sums(feature):
    check_layer(products.batched, feature, down=2, splits=2)


@pytest.mark.slow
@pytest.mark.parametrize("feature", TARGETS)
def test_a_gated_pair_of_stored_weights(feature):
    kernel = kernel_for(feature, across=2)
    g = projection(21, 192, 43, gated=True, kernel=kernel, bits=4, block=32)
    g.check("f16", **options_for(feature))


@pytest.mark.parametrize(
    ("precision", "options", "reason"),
    [
        ("f16", {"target": "amd", "wmma12": True}, "lacks the feature wmma11"),
        ("f16", {"target": "intel", "wmma11": True}, "lacks the feature wmma11"),
        ("f32", {"target": "amd", "wmma11": True}, "wmma .* floats"),
    ],
)
def test_where_an_instruction_is_declined(precision, options, reason):
    g = Graph()
    g.returning(products.ragged(g, kernel_for("wmma11")))
    with pytest.raises(CompileError, match=reason):
        g.program(precision, **{"wmma11": False} | options)
