"""Writes modules and models back as .tflite files, and looks into those."""

import io
import warnings

from xdsl.context import Context

from tflgpu import reference
from tflgpu.api import load_module
from tflgpu.frontend.export import write_tflite
from tflgpu.frontend.tflite.reader import read_model
from tflgpu.passes import OptimizePass

from .tflite_runners import PLAIN, assert_same, run_litert


def written(module):
    write_tflite(module.clone(), stream := io.BytesIO())
    return stream.getvalue()


def rewritten(model, input_shapes=None, optimize=True):
    module = load_module(model, input_shapes, all_signatures=True)
    if optimize:
        OptimizePass().apply(Context(), module)
    with warnings.catch_warnings(action="error"):
        return written(module)


def operators(model):
    return [op.name for subgraph in read_model(model).subgraphs for op in subgraph.operators]


def assert_comes_back(graph, resolver=PLAIN):
    """Gives the written model, once LiteRT's results on it have matched the reference."""
    model = written(graph.module)
    assert_same(
        run_litert(model, graph.inputs, resolver), reference.run(graph.module, graph.inputs)
    )
    return model
