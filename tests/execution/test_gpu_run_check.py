"""`gpu-run --check` finds planted faults, and does not take rounding for one."""

import shlex
from pathlib import Path

import numpy as np
import pytest
from support import sample_files
from support.graphs import Graph

from tflgpu import dialects as d
from tflgpu.api import load_module
from tflgpu.lowering.codegen import expressions
from tflgpu.lowering.memory import keep_floats
from tflgpu.passes import OptimizePass, expand_quantized
from tflgpu.reference.rounding import mismatch, run_ops
from tflgpu.tools import gpu_run
from tflgpu.tools.checking import check

T = "tensor<1x8xf32>"
CHAIN = f"""func.func @main(%x: {T}) -> {T} {{
  %a = tflgpu.softmax %x : ({T}) -> {T} loc("first")
  %w = tflgpu.constant dense<0.5> : tensor<8x8xf32>
  %b = tflgpu.fully_connected %a, %w : ({T}, tensor<8x8xf32>) -> {T} loc("dense")
  %c = tflgpu.tanh %b : ({T}) -> {T} loc("dense/tanh")
  func.return %c : {T}
}}"""
ROWS = "tensor<2x8xf32>"
LARGE = f"""func.func @main(%x: {ROWS}) -> {ROWS} {{
  %a = tflgpu.neg %x : ({ROWS}) -> {ROWS} loc("huge")
  %w = tflgpu.constant dense<0.125> : tensor<8x8xf32>
  %b = tflgpu.fully_connected %a, %w : ({ROWS}, tensor<8x8xf32>) -> {ROWS}
  func.return %b : {ROWS}
}}"""
QUANTIZED = f"""func.func @main(%x: {T}) -> {T} {{
  %w = tflgpu.constant dense<{np.eye(8).tolist()}> : tensor<8x8xf32>
  %a = tflgpu.neg %x : ({T}) -> {T}
  %b = tflgpu.fully_connected %a, %w : ({T}, tensor<8x8xf32>) -> {T}
  %c = tflgpu.fake_quant %b scale 1.0 range [-128, 127] : ({T}) -> {T} loc("steps")
  func.return %c : {T}
}}"""

Q = "tensor<1x8x!tflgpu.quant<i16, 0.001:0>>"
INTEGERS = f"""func.func @main(%x: {Q}) -> {Q} {{
  %a = tflgpu.add %x, %x : ({Q}, {Q}) -> {Q}
  func.return %a : {Q}
}}"""


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)

    def run_line(line, status):
        found = gpu_run.main(shlex.split(line))
        printed = "".join(capsys.readouterr())
        assert found == status, printed
        return printed

    return run_line


def checking(text, x, options=""):
    Path("graph.mlir").write_text(text)
    np.save("x.npy", np.full(8, x))
    return f"graph.mlir --input x.npy --check --target cpu {options}"


@pytest.mark.parametrize("options", ["", "--target adreno --precision f16"])
def test_a_sound_model_passes(run, tmp_path, options):
    sample_files.write(tmp_path)
    assert "every kernel agrees" in run(f"model.tflite --check {options}", 0)
    assert not list(tmp_path.glob("*.repro.*"))


def test_a_planted_fault_is_named_and_reproduced(run, monkeypatch):
    with monkeypatch.context() as planted:
        planted.setitem(expressions.FLOAT_EXPRESSIONS, d.TanhOp, "tanh({a}) * 1.002f")
        printed = run(checking(CHAIN, 1, "--output y.npy"), 1)
        assert "kernel 1 (conv_cpu" in printed and "is the first that diverges" in printed
        assert "tensors: 'dense', 'dense/tanh'" in printed
        assert "relative error 0.002, with 8 of 8 values off" in printed
        assert "wrote graph.repro.mlir, which reproduces it" in printed
        assert "softmax" not in Path("graph.repro.mlir").read_text()
        assert not Path("y.npy").exists()
        command = next(line for line in printed.splitlines() if line.startswith("  gpu-run "))
        again = run(command.removeprefix("  gpu-run "), 1)
        assert "kernel 0 (conv_cpu" in again and "'dense/tanh'" in again
    assert "check passed" in run(command.removeprefix("  gpu-run "), 0)


def test_a_fault_in_a_block_is_named_and_reproduced(run, monkeypatch):
    g = Graph()
    g.returning(g.dense(g(d.TanhOp, g.dense(g.input(1, 8), 8)), 8)).as_block()
    line = checking(str(g.module), 1, "--target generic")
    assert "check passed" in run(line, 0)
    monkeypatch.setitem(expressions.FLOAT_EXPRESSIONS, d.TanhOp, "tanh({a}) * 1.01f")
    printed = run(line, 1)
    assert "kernel 0 (block" in printed and "which reproduces it" in printed


def test_a_fault_in_a_pass_is_told_from_one_in_a_kernel(run, monkeypatch):
    def drop_tanh(_self, _context, module):
        for tanh in [op for op in module.walk() if isinstance(op, d.TanhOp)]:
            tanh.result.replace_all_uses_with(tanh.input)
            tanh.detach()
            tanh.erase()

    monkeypatch.setattr(OptimizePass, "apply", drop_tanh)
    printed = run(checking(CHAIN, 1), 1)
    assert "every kernel agrees" in printed and "the passes changed output 'output_0'" in printed


def test_one_step_off_in_a_quantised_output_fails(run, monkeypatch):
    line = checking(INTEGERS, 12.0)
    assert "equal" in run(line, 0)
    monkeypatch.setattr(expand_quantized, "short_sum", lambda op, terms: terms[0] + terms[1] + 1)
    assert "a quantised output must have the reference's bits" in run(line, 1)


def test_outputs_that_change_between_runs_fail(run, monkeypatch):
    judge = check.Checker.check
    monkeypatch.setattr(
        check.Checker, "check", lambda self, xs, ys: judge(self, xs, [np.nextafter(ys[0], 9)])
    )
    assert "a race" in run(checking(CHAIN, 1), 1)


@pytest.mark.usefixtures("without_blocks")
def test_the_check_follows_a_repair(run):
    line = checking(LARGE, 1e5, "--precision f16 --target generic")
    np.save("x.npy", np.full((2, 8), 1e5, np.float32))
    printed = run(line, 0)
    assert "tensor 'huge' is too large" in printed
    assert "every kernel agrees" in printed and "check passed" in printed


@pytest.mark.usefixtures("without_blocks")
def test_a_step_that_rounding_flips_is_no_fault(run, monkeypatch):
    monkeypatch.setattr(keep_floats, "keep_floats", lambda *_: None)
    # Half precision stores 2.5001 as 2.5, which then rounds to the even 2.
    printed = run(checking(QUANTIZED, -2.5001, "--precision f16 --target generic"), 0)
    assert ": 2 2 2" in printed and "amplifies differences in rounding" in printed
    assert "first past the limit at 'steps'" in printed


class TestMismatch:
    """Of one fake_quant after a sum, on values of which one lies at a tie."""

    @pytest.fixture
    def judge(self):
        function = d.main_function(load_module(QUANTIZED.encode()))
        *ops, end = function.body.ops
        given = {function.args[0]: -np.float32([[2.5, 1, 2, 3, 4, 5, 6, 7]])}

        def rerun(*disturb):
            return run_ops(ops, given, *disturb)[end.operands[0]]

        return lambda error: mismatch(rerun() + np.float32(error), rerun(), rerun, "f32")

    def test_the_tie_may_go_either_way(self, judge):
        assert judge([1, 0, 0, 0, 0, 0, 0, 0]) is None

    def test_one_step_off_everywhere_is_a_fault(self, judge):
        assert judge(1).count == 7

    @pytest.mark.parametrize("error", [4, np.nan, np.inf])
    def test_one_wrong_element_is_a_fault(self, judge, error):
        assert judge([0, 0, 0, error, 0, 0, 0, 0]).worst == (0, 3)


def test_large_integers_must_be_exact():
    expected = np.array([2**60])
    assert mismatch(expected + 1, expected, lambda _: expected, "f16").count == 1
