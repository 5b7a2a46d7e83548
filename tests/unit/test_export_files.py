"""What a written .tflite keeps of its source, and how `gpu-opt` and `save_model` write it."""

import io
import zipfile

import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter
from support.round_trip import operators, rewritten, written
from support.tflite_builder import Graph, build, given, model_table, op, pack, result
from support.tflite_data import Data
from support.tflite_runners import assert_same, run_litert

from tflgpu import reference
from tflgpu.api import CompileError, ModelError, compile_model, load_module, save_model
from tflgpu.frontend.export import file as export_file
from tflgpu.frontend.tflite.reader import read_model
from tflgpu.tools.gpu_opt import main

data = Data(seed=0)
WEIGHTS = data.weights(64, 64)
LABELS = "chat\nchâteau\n".encode()


def dense(rows):
    return Graph(op("TANH", op("FULLY_CONNECTED", data.floats(rows, 64), WEIGHTS)))


def two_signatures():
    return build(dense(1), dense(3), signatures=["decode", "pre fill/8"])


def with_metadata():
    graph = Graph(op("SUB", data.floats(2), data.floats(2)))
    table = model_table(graph, signatures=["serve"])
    table.description = 'a "model"'
    table.signatureDefs[0].inputs.reverse()
    table.metadata = []
    for name, content in [("TFLITE_METADATA", b"\0\1\xff"), ("OfflineMemoryAllocation", b"1")]:
        table.metadata.append(schema.MetadataT(name=name, buffer=len(table.buffers)))
        table.buffers.append(schema.BufferT(data=np.frombuffer(content, np.uint8)))
    (stream := io.BytesIO()).write(pack(table))
    with zipfile.ZipFile(stream, "w") as archive:
        archive.writestr("labels.txt", LABELS)
    return stream.getvalue()


def interface(model):
    interpreter = Interpreter(model_content=model)
    details = interpreter.get_input_details() + interpreter.get_output_details()
    ports = [(x["name"], x["dtype"], x["quantization"]) for x in details]
    signatures = read_model(model).signatures.items()
    return ports, [(key, [*each.inputs], [*each.outputs]) for key, each in signatures]


@pytest.fixture
def gpu_opt(tmp_path, monkeypatch, capsysbinary):
    monkeypatch.chdir(tmp_path)

    def run(*arguments, status=0):
        assert main(list(arguments)) == status
        return capsysbinary.readouterr()

    return run


def test_names_signature_and_metadata_survive_a_hand_edit(gpu_opt, tmp_path):
    (tmp_path / "in.tflite").write_bytes(model := with_metadata())
    text = gpu_opt("in.tflite").out
    (tmp_path / "edited.mlir").write_bytes(text.replace(b"tflgpu.sub", b"tflgpu.mul"))
    assert gpu_opt("edited.mlir", "-o", "out.tflite").err == b""
    again = (tmp_path / "out.tflite").read_bytes()
    assert interface(again) == interface(model)
    assert run_litert(again, [np.float32([2, 3])] * 2)[0].tolist() == [4, 9]
    table = schema.ModelT.InitFromPackedBuf(again)
    assert table.description == b'a "model"'
    metadata = {entry.name: bytes(table.buffers[entry.buffer].data) for entry in table.metadata}
    assert metadata == {b"TFLITE_METADATA": b"\0\1\xff"}
    with zipfile.ZipFile(io.BytesIO(again)) as archive:
        assert archive.read("labels.txt") == LABELS
        # Android's readers take the directory's offset as it stands.
        assert int.from_bytes(again[-6:-2], "little") == archive.start_dir
    assert gpu_opt("edited.mlir", "-t", "tflite").out == again
    assert b"archive elided" in gpu_opt("in.tflite", "--elide-constants").out


def test_all_signatures_come_back_and_share_their_weights(gpu_opt, tmp_path):
    (tmp_path / "in.tflite").write_bytes(model := two_signatures())
    gpu_opt("--optimize", "in.tflite", "-o", "out.tflite")
    gpu_opt("--all-signatures", "in.tflite", "-o", "all.mlir")
    for again in (tmp_path / "out.tflite").read_bytes(), gpu_opt("all.mlir", "-t", "tflite").out:
        assert interface(again) == interface(model)
        assert len(again) < 1.5 * WEIGHTS.nbytes
        x = data.weights(3, 64)
        found = Interpreter(model_content=again).get_signature_runner("pre fill/8")(x0=x)
        assert_same([found["y0"]], [np.tanh(x @ WEIGHTS.T)])
    for source in ("in.tflite", "all.mlir"):
        one = gpu_opt(source, "--signature", "pre fill/8", "-t", "tflite")
        assert (list(read_model(one.out).signatures), one.err) == (["pre fill/8"], b"")


def test_a_signature_is_picked_from_text():
    text = str(load_module(two_signatures(), all_signatures=True)).encode()
    x = data.weights(3, 64)
    module = load_module(text, signature="pre fill/8")
    assert_same(reference.run(module, [x]), [np.tanh(x @ WEIGHTS.T)])
    with pytest.raises(ModelError, match="no signature 'other'; it has 'decode', 'pre fill/8'"):
        load_module(text, signature="other")


def test_a_signature_is_picked_from_a_module_and_from_stored_programs(gpu_opt, tmp_path):
    (tmp_path / "in.tflite").write_bytes(two_signatures())
    gpu_opt("--all-signatures", "--compile=target=generic", "in.tflite", "-o", "both.mlir")
    for source in ("both.mlir", load_module("in.tflite", all_signatures=True)):
        for signature, rows in [(None, 1), ("pre fill/8", 3)]:
            model, x = compile_model(source, target="generic", signature=signature), WEIGHTS[:rows]
            assert_same(model(x), [np.tanh(x @ WEIGHTS.T)])


def test_what_the_import_left_out_is_said(tmp_path):
    with pytest.warns(UserWarning, match="lacks the model's signature 'pre fill/8'"):
        save_model(load_module(two_signatures()), tmp_path / "out.tflite")
    free = build(op("NEG", given(np.float32([1]), shape_signature=[-1])))
    with pytest.warns(UserWarning, match=r"can't be resized: it fixes 't0' at \[1\]"):
        written(load_module(free))
    assert read_model(rewritten(free, [[5]])).subgraphs[0].tensors[0].shape == (5,)


def test_save_model_takes_other_dialects_and_any_value_as_an_output(tmp_path):
    module = load_module(b"""
    func.func @main(%x: tensor<f32>) -> (tensor<f32>, tensor<f32>, tensor<f32>, tensor<f32>) {
      %c = tflgpu.constant dense<7.0> : tensor<f32>
      %y = math.absf %x : tensor<f32>
      func.return %x, %c, %y, %y : tensor<f32>, tensor<f32>, tensor<f32>, tensor<f32>
    }""")
    text = str(module)
    save_model(module, path := tmp_path / "out.tflite")
    assert str(module) == text
    assert run_litert(path.read_bytes(), [np.float32(-2)]) == [-2, 7, 2, 2]
    names = [name for name, *_ in interface(path.read_bytes())[0]]
    assert names == ["x", "output_0", "output_1", "output_2", "output_3"]


def test_quantised_inputs_and_outputs_keep_their_scales():
    x = data.quantized(6, dtype=np.uint8, grid=(0.03, 120))
    y = op("QUANTIZE", op("SIN", op("DEQUANTIZE", x, out=result())), out=result(np.int8, (0.01, 3)))
    again = rewritten(model := build(y))
    assert (interface(again), operators(again)) == (interface(model), operators(model))
    assert_same(run_litert(again, [x.value]), run_litert(model, [x.value]))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--compile"], b"it is compiled, and no longer holds the graph"),
        ([], b"'tflgpu.div' can't be written as TFLite: LiteRT has it only for float32, int32"),
        (["--all-signatures", "--signature", "x"], b"exclude each other"),
    ],
)
def test_a_refusal_is_one_line_and_leaves_the_file(gpu_opt, tmp_path, arguments, message):
    (tmp_path / "in.mlir").write_text("""func.func @main(%x: tensor<2xi64>) -> tensor<2xi64> {
      %y = tflgpu.div %x, %x : (tensor<2xi64>, tensor<2xi64>) -> tensor<2xi64>
      func.return %y : tensor<2xi64>
    }""")
    (tmp_path / "out.tflite").write_bytes(b"before")
    error = gpu_opt("in.mlir", *arguments, "-o", "out.tflite", status=1).err
    assert message in error and error.count(b"\n") == 1
    with pytest.raises(CompileError):
        save_model(load_module("in.mlir"), "out.tflite")
    assert (tmp_path / "out.tflite").read_bytes() == b"before"
    assert sorted(path.name for path in tmp_path.iterdir()) == ["in.mlir", "out.tflite"]


@pytest.mark.parametrize("limit", [2**31, WEIGHTS.nbytes])
def test_buffers_are_aligned_and_follow_a_flatbuffer_that_cannot_hold_them(monkeypatch, limit):
    monkeypatch.setattr(export_file, "LARGEST_FLATBUFFER", limit)
    again = rewritten(model := build(graph := dense(2)))
    _, buffer = read_model(again).table["buffers"]
    assert (buffer["offset"] > 0) == (limit == WEIGHTS.nbytes)
    assert again.index(WEIGHTS.tobytes()) % 16 == 0
    assert_same(run_litert(again, graph.values), run_litert(model, graph.values))
