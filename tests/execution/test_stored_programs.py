"""Compile here, run there: a program as MLIR text, also after someone has edited it."""

import re
from io import StringIO

import numpy as np
import pytest
from support.graphs import Graph
from xdsl.context import Context
from xdsl.dialects.builtin import NameLoc, NoneAttr, StringAttr
from xdsl.printer import Printer

from tflgpu import dialects as d
from tflgpu.api import CompiledModel, CompileError, DeviceError, compile_model
from tflgpu.api.stages import lower
from tflgpu.dialects.interface import set_ports
from tflgpu.lowering import CompilePass

HOSTILE = '*/ } "größe" \\\n#error ${x} {y} %0 \0'


def layers():
    g = Graph()
    x = g.conv(g.input(2, 5, 7, 3), 6, (3, 3), kernel=d.Choice("conv_direct"))
    return g.returning(g(d.MaximumOp, g.conv(x, 5), g.constant([-np.inf, 0, 1234567.0, -0.0, 1])))


def compiled(g, **options):
    module, text = g.module.clone(), StringIO()
    CompilePass(**options).apply(Context(), module)
    Printer(text, print_debuginfo=True).print_op(module)
    return module, text.getvalue()


@pytest.mark.parametrize(("target", "precision"), [("generic", "f32"), ("mali", "f16")])
def test_printing_and_parsing_give_the_same_bits(tmp_path, target, precision):
    g = layers()
    module, text = compiled(g, target=target, precision=precision)
    (tmp_path / "model.mlir").write_text(text)
    (direct,) = CompiledModel(lower(module, CompilePass()), None)(*g.inputs)
    g.assert_right([direct], precision)
    for _cold_then_warm in range(2):
        assert compile_model(tmp_path / "model.mlir")(*g.inputs)[0].tobytes() == direct.tobytes()


def test_names_stay_text():
    plain, g = layers(), layers()
    function = d.main_function(g.module)
    for op in function.body.ops:
        op.location = NameLoc(StringAttr(HOSTILE), NoneAttr())
    set_ports(function, [d.Port(HOSTILE, 0)], [d.Port(HOSTILE, 1)])
    program = g.program(target="generic")
    assert program.kernels == plain.program(target="generic").kernels
    assert {dispatch.tensors for dispatch in program.dispatches} == {(HOSTILE,)}
    model = compile_model(compiled(g)[1].encode())
    assert (model.inputs[0].name, model.outputs[0].name) == (HOSTILE, HOSTILE)
    g.assert_right(model(*g.inputs))


def edited(pattern, replacement, **options):
    text, count = re.subn(pattern, replacement, compiled(layers(), **options)[1], count=1)
    assert count == 1
    return text.encode()


DISPATCH = r"(opencl.dispatch %\w+), (%\w+), (%\w+), (%\w+)(.*), !opencl.memory\)"


@pytest.mark.parametrize(
    ("pattern", "replacement", "message"),
    [
        (DISPATCH, r"\1, \2, \4\5)", "has 2 arguments, and its kernel takes 3"),
        (
            DISPATCH,
            r"\1, \3, \2, \4\5, !opencl.memory)",
            r"needs a buffer of \d+ bytes as argument",
        ),
        (
            DISPATCH,
            r"\1, \4, \3, \4\5, !opencl.memory)",
            r"needs a buffer of \d+ bytes as argument",
        ),
        (DISPATCH, r"\1, \2, \3, \2\5, !opencl.memory)", r"needs an image of \d+ bytes"),
        (DISPATCH, r"\1, \2, \4, \3\5, !opencl.memory)", "can't write to opencl.data"),
        (r'(bytes "0x)[0-9A-F]{8}', r"\1", r"needs a buffer of \d+ bytes"),
        (r"role input size \d+", "role input size 8", "must lie within"),
        (r"role input", "role outputs", "only one outputs buffer"),
        (r"version \d", "version 99", "needs a newer tflgpu"),
    ],
)
def test_wrong_arguments_get_a_located_error(pattern, replacement, message):
    with pytest.raises(CompileError, match=rf"<bytes>:\d+:\d+: error: .*{message}"):
        compile_model(edited(pattern, replacement, target="mali"))


def test_a_kernel_whose_source_disagrees_with_its_dispatch():
    text = edited(r'entry "\w+"(.*)body "(?:[^"\\]|\\.)*"', r'entry "other"\1')
    with pytest.raises(CompileError, match="needs a body to be joinable"):
        compile_model(text)
    with pytest.raises(CompileError, match="kernel 'other' does not define it"):
        compile_model(text.replace(b" joinable 1", b""))
    with pytest.raises(CompileError, match="takes 4 arguments, and a dispatch gives it 3"):
        compile_model(edited(r"parameters \[", 'parameters [["global int *", "extra"], '))


def test_a_failed_build_says_what_to_do():
    with pytest.raises(DeviceError, match=r"(?s)an error in its OpenCL C.*Line .*undeclared = 1"):
        compile_model(edited(r' body "', ' body "undeclared = 1;'))


@pytest.mark.parametrize(
    ("pattern", "replacement", "message"),
    [
        ('precision "f32"', 'precision "f32" needs ["telepathy"]', "telepathy"),
        (
            r'precision "f32"( local_bytes \d+)?',
            'precision "f32" local_bytes 999999999',
            "local_bytes 999999999",
        ),
        (r"threads \[\d+, 1, 1\]", "threads [99999, 1, 1]", "max_threads 99999"),
    ],
)
def test_needs_that_the_device_does_not_meet(pattern, replacement, message):
    with pytest.raises(DeviceError, match=f"lacks .*{message}.* Compile the model for this device"):
        compile_model(edited(pattern, replacement))
