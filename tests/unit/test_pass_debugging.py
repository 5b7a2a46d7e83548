"""Seeing into pipelines: times, dumps, limits, checks and reproducers; and plugins' passes."""

import shlex
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest
from support.tflite_builder import build, given, op
from xdsl.passes import ModulePass
from xdsl.pattern_rewriter import RewritePattern, op_type_rewrite_pattern

from tflgpu import dialects as d
from tflgpu.api import CompileError, Interpreter, PassError, compile_model, load_module, run_passes
from tflgpu.lowering import CompilePass
from tflgpu.passes import OptimizePass, pipeline
from tflgpu.passes.merge_padding import MergePaddingPass
from tflgpu.passes.rewriting import PatternPass, replace
from tflgpu.tools import gpu_opt

EXAMPLE = Path(__file__).parents[2] / "examples" / "pad_and_pool.mlir"
T = "tensor<4xf32>"
CHAIN = f"""func.func @main(%x: {T}) -> {T} {{
  %a = tflgpu.copy %x : ({T}) -> {T}
  %b = tflgpu.exp %a : ({T}) -> {T}
  %c = tflgpu.abs %b : ({T}) -> {T} loc("harmless")
  %d = tflgpu.log %c : ({T}) -> {T}
  %e = tflgpu.abs %d : ({T}) -> {T} loc("harmful")
  %f = tflgpu.abs %e : ({T}) -> {T}
  func.return %f : {T}
}}"""


class AbsToRelu(RewritePattern):
    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: d.AbsOp, rewriter, /):
        replace(rewriter, op, d.ReluOp(op.input))


class ReluToAbs(RewritePattern):
    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: d.ReluOp, rewriter, /):
        replace(rewriter, op, d.AbsOp(op.input))


class Raises(RewritePattern):
    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: d.LogOp, rewriter, /):
        raise KeyError("oops")


class Mistypes(RewritePattern):
    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: d.LogOp, rewriter, /):
        replace(rewriter, op, d.ReshapeOp(op.input, [2, 2]))


@dataclass(frozen=True)
class WrongPass(PatternPass):
    name = "wrong"

    def patterns(self):
        return [AbsToRelu()]


@dataclass(frozen=True)
class UndoPass(PatternPass):
    name = "undo"

    def patterns(self):
        return [ReluToAbs()]


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    Path("chain.mlir").write_text(CHAIN)

    def run_line(line, status=0):
        found = gpu_opt.main(shlex.split(line))
        captured = capsys.readouterr()
        assert found == status, captured.err
        return captured

    yield run_line
    pipeline.INSERTIONS.clear()


@pytest.fixture
def plant(monkeypatch):
    def into_merge_padding(*patterns):
        monkeypatch.setattr(MergePaddingPass, "patterns", lambda _: list(patterns))

    return into_merge_padding


def dumped(text):
    return [line.split()[3] for line in text.splitlines() if line.startswith("// IR after")]


def test_every_option_sees_into_pipelines(run):
    times = run(f"--compile --time-passes {EXAMPLE}").err
    for line in ("ms  compile", "ms    optimize", "ms      merge-padding", "ms      emit-opencl"):
        assert line in times
    assert {"sink-reshapes", "plan-memory"} < {
        *dumped(run("--compile --print-between-passes chain.mlir").err)
    }
    changes = run(f"--optimize --print-after-change {EXAMPLE}").err
    assert dumped(changes)[:2] == ["pool-to-mean", "merge-padding"]
    assert "sink-reshapes" not in changes
    counts = [
        line.split() for line in run(f"--optimize --count-rewrites {EXAMPLE}").err.splitlines()
    ]
    assert ["1", "pool-to-mean", "PoolToMean"] in counts


def test_a_disabled_pass_is_skipped(run):
    assert "tflgpu.pad" not in run(f"--optimize {EXAMPLE}").out
    out = run(f"--optimize --disable=merge-padding,cse {EXAMPLE}").out
    assert "tflgpu.pad" in out and "tflgpu.mean" in out
    assert "tflgpu.copy" in run("--optimize --disable=remove-no-ops chain.mlir").out
    assert "did you mean 'merge-padding'" in run("--disable=merge-pading chain.mlir", 1).err
    assert "no pass called 'legalize'" in run("--optimize --disable=legalize chain.mlir").err


def test_each_step_of_the_limit_allows_one_more_rewrite(run, plant):
    plant(AbsToRelu())
    found = [run(f"--optimize --rewrite-limit={limit} chain.mlir") for limit in range(6)]
    assert [each.out.count("relu") for each in found] == [0, 0, 1, 2, 3, 3]
    assert (
        "rewrite 2 is AbsToRelu of merge-padding, on 'tflgpu.abs' (tensor 'harmless')"
        in found[2].err
    )
    assert "ended after 4 rewrites" in found[5].err


def test_a_limit_still_gives_a_program_that_is_right(run):
    x = np.random.default_rng(0).random((1, 8, 8, 3), np.float32)
    run(f"--compile=target=cpu --rewrite-limit=0 {EXAMPLE} -o plain.mlir")
    np.testing.assert_allclose(compile_model("plain.mlir")(x), compile_model(EXAMPLE)(x), rtol=1e-5)


def test_a_wrong_pattern_is_named_bisected_and_reproduced(run, plant):
    assert "no pass changed a result" in run("--compile --check-passes chain.mlir").err
    plant(AbsToRelu())
    first, rewrite, _, command = run("--compile --check-passes chain.mlir", 1).err.splitlines()
    assert "merge-padding changed output 0" in first
    assert rewrite == "rewrite 3 is AbsToRelu of merge-padding, on 'tflgpu.abs' (tensor 'harmful')"
    assert "tflgpu.copy" not in Path("chain.repro.mlir").read_text()
    assert "merge-padding changed output 0" in run(command.split(None, 1)[1], 1).err
    run("--optimize --check-passes --rewrite-limit=2 chain.mlir")
    run("--optimize --check-passes --rewrite-limit=3 chain.mlir", 1)
    np.save("positive.npy", np.float32([1, 2, 3, 4]))
    run("--optimize --check-passes --input positive.npy chain.mlir")


@pytest.mark.parametrize(
    ("patterns", "message"),
    [
        (
            [Raises()],
            "merge-padding failed in Raises, on 'tflgpu.log': KeyError: 'oops' (test_pass",
        ),
        ([Mistypes()], "merge-padding left invalid IR: chain.mlir:"),
        ([AbsToRelu(), ReluToAbs()], "merge-padding never settles"),
    ],
)
def test_a_failure_names_the_pass_and_leaves_a_reproducer(run, plant, patterns, message):
    plant(*patterns)
    lines = run("--compile chain.mlir -o out.mlir", 1).err.splitlines()
    assert message in lines[0] and not Path("out.mlir").exists()
    assert Path("chain.repro.mlir").read_text().startswith(f"// {lines[-1].strip()}\n")
    assert message.partition(":")[0] in run(lines[-1].split(None, 1)[1], 1).err


def test_passes_that_undo_each_other_are_named(run):
    OptimizePass.insert(WrongPass())
    OptimizePass.insert(UndoPass())
    assert "optimize never settles: every round is changed by wrong and undo" in (
        run("--optimize chain.mlir", 1).err
    )


def test_from_python(run):
    seen, module = [], load_module(EXAMPLE)
    report = run_passes(
        module,
        [OptimizePass()],
        disable=["pool-to-mean"],
        check=True,
        after_change=lambda each, _: seen.append(each.name),
    )
    assert seen == ["merge-padding"] and report.checked == len(report.rewrites) == 1
    with pytest.raises(PassError, match="wrong changed output 0") as raised:
        run_passes(load_module("chain.mlir"), [WrongPass()], check=True, reproducer="r.mlir")
    assert (raised.value.pass_name, raised.value.rewrite) == ("wrong", 2)
    assert load_module(raised.value.reproducer).is_structurally_equivalent(
        load_module("chain.mlir")
    )


def test_a_change_of_state_alone_is_found(run):
    text = f"""func.func @main(%x: {T}) -> {T} {{
      %s = tflgpu.read_state id "s" : () -> {T}
      %a = tflgpu.abs %x : ({T}) -> {T}
      tflgpu.write_state %s, %a : ({T}, {T}) -> ()
      func.return %s : {T}
    }}"""
    with pytest.raises(PassError, match="changed the state 's'"):
        run_passes(load_module(text.encode()), [WrongPass()], check=True, reproducer="r.mlir")


@pytest.mark.parametrize(
    ("into", "place"),
    [(OptimizePass, {}), (CompilePass, {}), (CompilePass, {"before": "fuse-elementwise"})],
)
def test_an_inserted_pass_reaches_every_way_in(run, into, place):
    x = np.float32([-1, 2, -3, 4])
    np.testing.assert_allclose(compile_model("chain.mlir")(x)[0], abs(x), rtol=1e-5)
    into.insert(WrongPass(), **place)
    assert "wrong" in run("--compile --time-passes chain.mlir").err
    np.testing.assert_allclose(compile_model("chain.mlir")(x)[0], [0, 2, 0, 4], rtol=1e-5)
    (interpreter := Interpreter(model_content=build(op("ABS", given(x))))).allocate_tensors()
    interpreter.set_tensor(0, x)
    interpreter.invoke()
    np.testing.assert_allclose(interpreter.get_tensor(1), [0, 2, 0, 4], rtol=1e-5)


def test_an_inserted_pass_needs_a_neighbour_that_exists(run):
    with pytest.raises(CompileError, match="optimize has no pass 'legalize'; it has raise-"):
        OptimizePass.insert(WrongPass(), after="legalize")


def test_compile_model_names_a_plugin_s_pass_that_breaks_the_ir(run, monkeypatch):
    class Breaks(ModulePass):
        name = "breaks"

        def apply(self, ctx, op):
            d.main_function(op).body.block.first_op.attributes["nonsense"] = (
                op.body.block.first_op.sym_name
            )

    monkeypatch.setattr("tempfile.tempdir", str(Path.cwd()))
    CompilePass.insert(dataclass(frozen=True)(Breaks)())
    with pytest.raises(PassError, match="breaks left invalid IR") as raised:
        compile_model("chain.mlir")
    assert "tflgpu.exp" in raised.value.reproducer.read_text()


def test_a_remark_says_what_a_pinned_kernel_blocks(run):
    pinned = CHAIN.replace("%x :", "%x {kernel = #tflgpu.kernel<map>} :")
    Path("pinned.mlir").write_text(pinned)
    out, err = run("--optimize --remarks pinned.mlir")
    assert (
        "pinned.mlir:2:3: remark: 'tflgpu.copy' has its kernel pinned, which keeps remove-no" in err
    )
    assert "tflgpu.copy" in out and err.count("remove-no-ops") == 1
    assert "pinned" not in run("--compile --remarks chain.mlir").err


def test_a_remark_names_the_rule_that_a_quantised_layer_passes_by(run):
    packed = (
        f'quantized_constant bits 8 block 256 scales "0x0000803F" value "0x{"01" * 256}" : () ->'
    )
    for weights, count in ((packed, 1), ("constant dense<1.0> :", 0)):
        x, w = "tensor<64x16xf32>", "tensor<16x16xf32>"
        Path("layer.mlir").write_text(f"""func.func @main(%x: {x}) -> {x} {{
          %w = tflgpu.{weights} {w}
          %y = tflgpu.fully_connected %x, %w : ({x}, {w}) -> {x}
          func.return %y : {x}
        }}""")
        remarks = run("--compile=target=mali --remarks layer.mlir").err
        assert remarks.count("passes by the mali rule that would give it conv_direct") == count
    assert "chose conv_direct" in remarks
