"""Weights in a safetensors file beside the text; and other forms of MLIR's input."""

import pickle
import shlex
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy
from support.tflite_builder import build, given, op

from tflgpu.api import CompileError, ModelError, compile_model, load_module, save_model
from tflgpu.tools import gpu_opt

X = np.float32([np.arange(16)])
W = np.random.default_rng(0).standard_normal((8, 16), np.float32)


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    Path("m.tflite").write_bytes(build(op("FULLY_CONNECTED", given(X), W, None)))

    def run_line(line, status=0):
        found = gpu_opt.main(shlex.split(line))
        captured = capsys.readouterr()
        assert found == status, captured.err
        return captured.out + captured.err

    return run_line


@pytest.mark.parametrize(
    "flags", ["", "--print-op-generic", "--optimize --fuse-elementwise", "--compile=target=cpu"]
)
def test_every_stage_reads_back_the_same_from_another_folder(run, flags):
    Path("a").mkdir()
    run(f"{flags} --external-weights m.tflite -o 'a/grün \"1\".mlir'")
    moved = Path("a").rename("b") / 'grün "1".mlir'
    assert W.tobytes()[:4].hex().upper() not in moved.read_text()
    run(f"{flags} m.tflite -o inline.mlir")
    assert run(shlex.quote(str(moved))) == run("inline.mlir")
    np.testing.assert_allclose(compile_model(moved)(X)[0], X @ W.T, rtol=1e-4)


def test_packed_weights_state_and_resources_go_outside_too(run):
    data = bytes(range(256)).hex() * 2
    Path("in.mlir").write_text(f"""func.func @main() -> (tensor<512xf32>, tensor<127xf32>) {{
      %q = tflgpu.quantized_constant bits 8 block 512 scales "0x0000803F" value "0x{data}"
          : () -> tensor<512xf32>
      %s = tflgpu.read_state id "s" initial "0x{data}" : () -> tensor<128xf32>
      %r = arith.constant dense_resource<r> : tensor<127xf32>
      func.return %q, %r : tensor<512xf32>, tensor<127xf32>
    }}
    {{-# dialect_resources: {{ builtin: {{ r: "0x{data}" }} }} #-}}""")
    run("--external-weights in.mlir -o out.mlir")
    assert Path("out.mlir").read_text().count("external") == 3
    assert len(safetensors.numpy.load_file("out.safetensors")) == 1
    assert run("out.mlir") == run("in.mlir")


def test_any_reader_of_safetensors_gets_the_arrays(run):
    save_model(load_module("m.tflite"), "m.mlir", external_weights=True)
    (stored,) = safetensors.numpy.load_file("m.safetensors").values()
    np.testing.assert_array_equal(stored, W, strict=True)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda path, data: path.unlink(), "are missing"),
        (lambda path, data: path.write_bytes(data[:-1] + b"\1"), "have changed"),
        (lambda path, data: path.write_bytes(data[:-9]), "can't read the weights"),
        (lambda path, data: safetensors.numpy.save_file({"w": W}, path), "holds other weights"),
        (lambda path, data: path.write_bytes(data.replace(b'":"1"', b'":"2"')), "a newer tflgpu"),
    ],
)
def test_missing_or_changed_weights_are_named_even_after_a_cached_run(run, spoil, message):
    run("--external-weights m.tflite -o m.mlir")
    model = compile_model("m.mlir")
    spoil(path := Path("m.safetensors"), path.read_bytes())
    with pytest.raises(CompileError, match=rf"m\.mlir:3:\d+: error: .*{message}"):
        compile_model("m.mlir")
    np.testing.assert_allclose(pickle.loads(pickle.dumps(model))(X)[0], X @ W.T, rtol=1e-4)


def test_weights_are_read_only_from_beside_the_text(run):
    run("--external-weights m.tflite -o m.mlir")
    Path("sub").mkdir()
    Path("sub/m.mlir").write_text(Path("m.mlir").read_text().replace('"m.safe', '"../m.safe'))
    assert "named without a folder" in run("sub/m.mlir", 1)
    Path("sub/link.mlir").symlink_to("../m.mlir")
    assert run("sub/link.mlir") == run("m.mlir")


def test_no_weights_are_lost_to_an_output(run):
    run("--external-weights m.tflite -o m.mlir")
    run("--external-weights m.tflite -o m.mlir")
    Path("m.mlir").rename("old.mlir")
    safetensors.numpy.save_file({"w": W}, "mine.safetensors")
    before = {path: path.read_bytes() for path in Path().iterdir()}
    assert "would replace the input" in run("--compile --external-weights old.mlir -o m.mlir", 1)
    assert "tflgpu did not write" in run("--external-weights m.tflite -o mine.mlir", 1)
    assert "name that file with -o" in run("--external-weights m.tflite", 1)
    run("--compile=target=none --external-weights m.tflite -o m.mlir", 1)
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_save_model_writes_no_bundle(run):
    with pytest.raises(CompileError, match="a LiteRT-LM bundle"):
        save_model(load_module("m.tflite"), "m.litertlm")


LOCATED = """#loc1 = loc("m.py":1:2)
module {
  func.func @main(%x: tensor<3xf32> loc(#loc1)) -> tensor<3xf32> {
    %y = tflgpu.exp %x : (tensor<3xf32>) -> tensor<3xf32> loc(#loc3)
    return %y : tensor<3xf32> loc(#loc)
  } loc(#loc)
} loc(#loc)
#loc = loc(unknown)
#loc2 = loc("m.py":7:3 to :9)
#loc3 = loc("grown"(#loc2))
"""


def test_locations_may_be_defined_after_their_use():
    (exp,) = (each for each in load_module(LOCATED.encode()).walk() if each.name == "tflgpu.exp")
    assert str(exp.location) == 'loc("grown"("m.py":7:3))'
    with pytest.raises(CompileError, match="4:63: error: the location #loc4 is not defined"):
        load_module(LOCATED.replace("loc(#loc3)", "loc(#loc4)").encode())
    with pytest.raises(CompileError, match="too deep"):
        load_module(LOCATED.replace("(#loc2)", "(#loc3)").encode())


def test_bytecode_is_named(tmp_path):
    (path := tmp_path / "m.mlir").write_bytes(b"ML\xefR\x0dMLIR19\0")
    with pytest.raises(ModelError, match="MLIR bytecode"):
        load_module(path)


def test_an_unregistered_op_goes_by_its_own_name(run):
    generic = LOCATED.replace("tflgpu.exp %x", '"mine.exp"(%x)')
    Path("generic.mlir").write_text(generic)
    Path("custom.mlir").write_text(LOCATED.replace("tflgpu.exp", "mine.exp"))
    allow = "--allow-unregistered-dialect"
    assert "'mine.exp' can't be lowered" in run(f"{allow} --compile generic.mlir", 1)
    assert 'label="mine.exp' in run(f"{allow} -t dot generic.mlir")
    assert 'needs the generic syntax: "mine.exp"' in run(f"{allow} custom.mlir", 1)
