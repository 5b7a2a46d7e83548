"""`gpu-reduce`, and the shrinker behind it."""

import shlex
from pathlib import Path

import numpy as np
import pytest
from support.random_graphs import random_graph
from support.tflite_builder import build, given, op

from tflgpu.api import load_module, reduce_module
from tflgpu.dialects.verification import verify_module
from tflgpu.passes.debugging.reducing import shrink
from tflgpu.tools import gpu_opt, gpu_reduce


def names(module):
    return [each.name.removeprefix("tflgpu.") for each in module.walk()][2:-1]


def test_two_culprits_among_a_thousand_take_few_tries():
    tries = []

    def fails(items):
        tries.append(items)
        return {123, 789} <= {*items}

    assert shrink(range(1000), fails) == [123, 789]
    assert len(tries) < 50


@pytest.mark.parametrize("seed", range(4))
def test_every_part_is_valid_and_the_last_is_the_culprit(seed):
    module = random_graph(seed)
    before = str(module)
    culprit = [name for name in names(module) if name != "constant"][1]

    def fails(part):
        verify_module(part)
        return culprit in names(part)

    assert names(reduce_module(module, fails)) == [culprit]
    assert str(module) == before


def test_it_steps_into_a_branch_in_a_loop():
    t, flag = "tensor<3xf32>", "tensor<i1>"
    module = load_module(
        f"""func.func @main(%x: {t}, %f: {flag}) -> {t} {{
      %s = tflgpu.read_state id "s" : () -> {t}
      %y = scf.while (%a = %s) : ({t}) -> {t} {{
        %go = tensor.extract %f[] : {flag}
        scf.condition(%go) %a : {t}
      }} do {{
      ^bb0(%b: {t}):
        %n = tflgpu.logical_not %f : ({flag}) -> {flag}
        %c = tensor.extract %n[] : {flag}
        %r = scf.if %c -> ({t}) {{
          %e = tflgpu.exp %b : ({t}) -> {t}
          %m = tflgpu.mul %e, %x : ({t}, {t}) -> {t}
          scf.yield %m : {t}
        }} else {{
          scf.yield %b : {t}
        }}
        scf.yield %r : {t}
      }}
      tflgpu.write_state %s, %y : ({t}, {t}) -> ()
      func.return %y : {t}
    }}""".encode()
    )
    for wanted, expected in [("mul", ["mul"]), ("write_state", ["read_state", "write_state"])]:

        def fails(part, wanted=wanted):
            verify_module(part)
            return wanted in names(part)

        assert names(reduce_module(module, fails)) == expected


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    x = given(np.zeros((1, 3), np.float32))
    for name in ("EXP", "NEG", "TANH", "SIN", "ABS", "COS", "SQRT"):
        x = op("ADD", op(name, x), np.float32([1, 2, 3]))
    Path("my model.tflite").write_bytes(build(x))

    def run_line(line, status=0, model="my model.tflite"):
        found = gpu_reduce.main([model, *shlex.split(line)])
        printed = "".join(capsys.readouterr())
        assert found == status, printed
        return printed

    return run_line


def test_a_command_s_failure_is_kept(run):
    assert "1 of 21 ops (tanh)" in run("--test '! grep -q tanh {}'")
    assert names(load_module("my model.reduced.mlir")) == ["tanh"]


@pytest.mark.parametrize(
    "options",
    [
        "--test 'grep -q sin {} && exit 3; exit 1'",
        "--test 'grep -o sin {}; false' --expect sin",
        "--test 'grep -q sin {} && sleep 60' --timeout 0.3",
    ],
    ids=["status", "text", "hang"],
)
def test_another_kind_of_failure_does_not_count(run, options):
    assert "no ops too" not in run(f"{options} -o small.mlir")
    assert names(load_module("small.mlir")) == ["sin"]


def test_the_command_gets_a_model_if_the_output_is_one(run):
    assert "no ops too" in run("--test '! grep -q TFL3 {}' -o small.tflite")
    assert len(names(load_module("small.tflite"))) == 1


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--test 'true {}'", "must fail on the whole model"),
        ("--test 'no-such-tool {}'", "the shell can't run the command"),
        ("--test false", "needs {}"),
        ("--test 'false {}' --expect oops", "does not print 'oops'"),
        ("--test 'false {}' -o 'my model.tflite'", "would replace the input"),
    ],
)
def test_mistakes_are_named(run, options, message):
    assert message in run(options, 1)
    assert [path.name for path in Path().iterdir()] == ["my model.tflite"]


def test_a_program_is_refused(run):
    gpu_opt.main(["--compile", "my model.tflite", "-o", "p.mlir"])
    assert "reduce its graph instead" in run("--test 'false {}'", 1, "p.mlir")
