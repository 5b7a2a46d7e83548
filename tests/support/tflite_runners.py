"""Runs a .tflite file's bytes in LiteRT, in the NumPy reference or on the device."""

import numpy as np
from ai_edge_litert.interpreter import Interpreter, OpResolverType

from tflgpu import api, reference
from tflgpu.frontend import import_tflite

PLAIN = OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES


def resolver_for(graph):
    """Of LiteRT's kernels for quantised ops, only the reference ones are the same everywhere."""
    is_quantized = any(y.grid for node in graph.ops for y in node.outputs)
    return OpResolverType.BUILTIN_REF if is_quantized else PLAIN


def run_litert(model, inputs, resolver=PLAIN):
    interpreter = Interpreter(model_content=model, experimental_op_resolver_type=resolver)
    details = interpreter.get_input_details()
    for detail, x in zip(details, inputs, strict=True):
        if tuple(detail["shape"]) != x.shape:
            interpreter.resize_tensor_input(detail["index"], x.shape)
    interpreter.allocate_tensors()
    for detail, x in zip(details, inputs, strict=True):
        interpreter.set_tensor(detail["index"], x)
    interpreter.invoke()
    return [
        np.asarray(interpreter.get_tensor(d["index"])) for d in interpreter.get_output_details()
    ]


def run_reference(model, inputs):
    module = import_tflite(model, [x.shape for x in inputs])
    module.verify()
    return reference.run(module, inputs)


def run_device(model, inputs, **options):
    return api.compile_model(model, input_shapes=[x.shape for x in inputs], **options)(*inputs)


def assert_same(found, expected, steps=0):
    """Floats agree to their rounding. Integers are equal, or within `steps` if quantised."""
    assert [(y.shape, y.dtype) for y in found] == [(y.shape, y.dtype) for y in expected]
    for y, wanted in zip(found, expected, strict=True):
        if wanted.dtype.kind == "f":
            tolerance = 2e-3 if wanted.dtype == np.float16 else 2e-5
            peak = np.abs(wanted[np.isfinite(wanted)]).max(initial=0)
            np.testing.assert_allclose(y, wanted, rtol=tolerance, atol=tolerance * min(peak, 10))
        elif steps and wanted.itemsize == 1 and wanted.dtype.kind in "iu":
            np.testing.assert_allclose(y.astype(int), wanted.astype(int), rtol=0, atol=steps)
        else:
            np.testing.assert_array_equal(y, wanted)
