"""Builds small graphs together with their inputs, and holds the device to the reference."""

import math
import warnings
from dataclasses import replace
from functools import cached_property
from pathlib import Path

import numpy as np
import pytest
from support.random_graphs import module_of
from xdsl.context import Context
from xdsl.ir import Block

from tflgpu import dialects as d
from tflgpu import reference
from tflgpu.api import CompiledModel, PrecisionWarning
from tflgpu.api.pipeline import compiler_for
from tflgpu.api.stages import lower
from tflgpu.lowering import CompilePass, FuseElementwisePass
from tflgpu.lowering.fusion.grouping import FormGroups
from tflgpu.lowering.selection.site import needs_kernel
from tflgpu.runtime.drivers.devices import select_device

SHARED = Path(__file__).parents[3] / "shared"
needs_shared = pytest.mark.skipif(not SHARED.is_dir(), reason="the folder ../shared is absent")

TOLERANCES = {"f32": 2e-5, "f16": 4e-3, "f16-fast": 2e-2}
"""Of an output's largest finite magnitude."""


def require_feature(name):
    if not select_device().features[name]:
        pytest.skip(f"the device lacks the feature '{name}'")


def with_instructions(feature="ptx"):
    """Options under which NVIDIA's instructions run: on the hardware, or else emulated."""
    device = select_device()
    features = {"target": "nvidia", "ptx": True, "hopper": feature == "hopper"}
    if device.features[feature]:
        return features
    if not device.is_cpu:
        pytest.skip("the emulation needs a CPU's local memory")
    return features | {"emulate": True}


class Graph:
    """`graph(d.AddOp, x, y, kernel=Choice.of("map"))` adds an op and gives its result."""

    def __init__(self, seed=0):
        self.rng = np.random.default_rng(seed)
        self.block, self.inputs, self.outputs, self.pinned = Block(), [], [], []

    def __call__(self, op_type, *arguments, kernel=None, **keywords):
        op = op_type(*arguments, **keywords)
        self.block.add_op(op)
        if kernel:
            self.pin(op, kernel)
        return op.results[0]

    def pin(self, op, choice):
        op.attributes["kernel"] = d.KernelAttr(choice)
        self.pinned.append(choice)

    def random(self, shape, dtype=np.float32):
        dtype = np.dtype(dtype)
        if dtype.kind == "f":
            return np.asarray(self.rng.normal(size=shape), dtype)
        if dtype.kind == "b":
            return np.asarray(self.rng.random(shape) < 0.5)
        limits = np.iinfo(dtype)
        return np.asarray(self.rng.integers(limits.min, limits.max, shape, dtype, endpoint=True))

    def given(self, array):
        self.inputs.append(np.asarray(array))
        type_ = d.tensor_type(self.inputs[-1].shape, self.inputs[-1].dtype)
        return self.block.insert_arg(type_, len(self.block.args))

    def input(self, *shape, dtype=np.float32):
        return self.given(self.random(shape, dtype))

    def constant(self, array, dtype=np.float32):
        return self(d.ConstantOp, array, dtype)

    def stored(self, x):
        """As a tensor in the arena, which may be halves or an image, where an input is neither."""
        return self(d.NegOp, x, kernel=d.Choice.of("map", lanes=4))

    def layer(self, op_type, x, shape, *, runtime=False, **keywords):
        """An op with random weights of that shape, and a bias."""
        is_depthwise = op_type is d.DepthwiseConv2DOp
        fan_in = math.prod(shape[:-1] if is_depthwise else shape[1:])
        values = self.random(shape) / np.float32(math.sqrt(fan_in))
        weights = self.given(values) if runtime else self.constant(values)
        bias = self.constant(self.random(shape[-1] if is_depthwise else shape[0]))
        return self(op_type, x, weights, bias, **keywords)

    def conv(self, x, outputs, window=(1, 1), groups=1, **keywords):
        shape = (outputs, *window, d.shape_of(x)[3] // groups)
        return self.layer(d.Conv2DOp, x, shape, **keywords)

    def depthwise(self, x, window=(3, 3), multiplier=1, **keywords):
        shape = (1, *window, d.shape_of(x)[3] * multiplier)
        return self.layer(d.DepthwiseConv2DOp, x, shape, **keywords)

    def tconv(self, x, outputs, window, strides=(2, 2), **keywords):
        shape = (outputs, *window, d.shape_of(x)[3])
        return self.layer(d.TransposeConv2DOp, x, shape, strides=strides, **keywords)

    def dense(self, x, outputs, **keywords):
        return self.layer(d.FullyConnectedOp, x, (outputs, d.shape_of(x)[-1]), **keywords)

    def returning(self, *outputs):
        self.outputs += outputs
        return self

    @cached_property
    def module(self):
        module = module_of(self.block, self.outputs)
        module.verify()
        return module

    def as_block(self, kernel="block", **tile):
        """Make the whole graph one block, with that tile."""
        FuseElementwisePass().apply(Context(), self.module)
        function = d.main_function(self.module)
        stages = [op for op in function.body.ops if needs_kernel(op)]
        FormGroups({stages[-1]: stages}, as_stages=True).apply_to(function)
        self.pin(function.get_return_op().operands[0].owner, d.Choice.of(kernel, **tile))
        return self

    def compiled(self, compiler: CompilePass):
        """The program, in which every pinned choice must have stood."""
        module = self.module.clone()
        compiler.apply(Context(), module)
        module.verify()
        program = lower(module, compiler)
        made = [set(dispatch.choice.split(", ")) for dispatch in program.dispatches]
        for choice in self.pinned:
            assert any(set(str(choice).split(", ")) <= parts for parts in made), choice
        return program

    def program(self, precision="f32", target=None, **features):
        """For the default device, with any of its features overridden."""
        if any(dict(choice.sizes).get("lanes") == 16 for choice in self.pinned):
            require_feature("wide_vectors")
        return self.compiled(replace(compiler_for(select_device(), target, precision), **features))

    def run(self, precision="f32", target=None, **features):
        return CompiledModel(self.program(precision, target, **features), None)(*self.inputs)

    def assert_right(self, found, precision="f32", exact=False):
        expected = reference.run(self.module, self.inputs)
        for index, (y, wanted) in enumerate(zip(found, expected, strict=True)):
            label = f"output {index}"
            assert (y.shape, y.dtype) == (wanted.shape, wanted.dtype), label
            if wanted.dtype.kind != "f" or exact:
                np.testing.assert_array_equal(y, wanted, err_msg=label)
                continue
            tolerance = max(TOLERANCES[precision], 2e-3 * (wanted.dtype == np.float16))
            peak = float(np.abs(wanted[np.isfinite(wanted)]).max(initial=0))
            np.testing.assert_allclose(y, wanted, rtol=0, atol=tolerance * peak, err_msg=label)

    def check(self, precision="f32", target=None, exact=False, **features):
        """Run on the default device and compare. Gives the program."""
        program = self.program(precision, target, **features)
        model = CompiledModel(program, None)
        # Whatever a kernel fails to write, or reads too early, is then NaN and not a lucky zero.
        with warnings.catch_warnings(action="ignore", category=PrecisionWarning):
            model(*(np.full_like(x, np.nan if x.dtype.kind == "f" else 1) for x in self.inputs))
        self.assert_right(model(*self.inputs), precision, exact)
        return program


def kernel_names(program):
    return [dispatch.choice.split(",")[0] for dispatch in program.dispatches]
