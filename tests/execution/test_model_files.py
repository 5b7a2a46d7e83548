"""A model keeps what its file said, whatever becomes of the file."""

import gc
import os
import pickle

import numpy as np
import pytest
from support import scripts
from support.tflite_builder import build, constant, given, op, result
from xdsl.context import Context

from tflgpu.api import (
    Interpreter,
    ModelError,
    compile_model,
    load_module,
    pipeline,
)
from tflgpu.api.model import executable_of
from tflgpu.frontend import loading
from tflgpu.lowering import SetTargetPass

ROWS = np.int32([3, 599])


def lookup(value):
    """A table that goes to the device as the file has it."""
    table = constant(np.full((600, 512), value, np.int8), grid=(1.0, 0))
    return build(op("GATHER", table, given(ROWS), out=result(np.int8, grid=(1.0, 0))))


@pytest.fixture
def path(tmp_path):
    (tmp_path / "model.tflite").write_bytes(lookup(1))
    return tmp_path / "model.tflite"


def test_a_write_during_compiling_reaches_neither_the_model_nor_the_cache(
    path, empty_cache, monkeypatch
):
    parse = pipeline.parse_module

    def overwrite_and_parse(*arguments, **options):
        path.write_bytes(lookup(2))
        return parse(*arguments, **options)

    monkeypatch.setattr(pipeline, "parse_module", overwrite_and_parse)
    assert (compile_model(path)(ROWS)[0] == 1).all()
    assert (compile_model(lookup(1))(ROWS)[0] == 1).all()
    assert (compile_model(path)(ROWS)[0] == 2).all()


@pytest.mark.parametrize("later", [lookup(2), b""], ids=["overwritten", "truncated"])
def test_a_later_write_changes_nothing(path, empty_cache, later):
    module, interpreter, model = load_module(path), Interpreter(path), compile_model(path)
    path.write_bytes(later)
    for each in (model, pickle.loads(pickle.dumps(model)), compile_model(module)):
        assert (each(ROWS)[0] == 1).all()
    interpreter.allocate_tensors()
    interpreter.set_tensor(interpreter.get_input_details()[0]["index"], ROWS)
    interpreter.invoke()
    assert (interpreter.get_tensor(interpreter.get_output_details()[0]["index"]) == 1).all()


def test_weights_that_stay_as_the_file_has_them_are_not_cached_twice(path, empty_cache):
    compile_model(path)
    gc.collect()
    assert sum(entry.stat().st_size for entry in empty_cache.iterdir()) < path.stat().st_size / 2
    assert (compile_model(path)(ROWS)[0] == 1).all()


def test_a_small_view_does_not_keep_the_whole_file(path):
    path.write_bytes(lookup(5) + bytes(1 << 20))
    data = (blob.data for blob in executable_of(compile_model(path)).program.data)
    assert isinstance(max(data, key=len), bytes)


def test_a_buffer_of_the_callers_is_copied(empty_cache):
    content = bytearray(lookup(3))
    model = compile_model(memoryview(content).toreadonly())
    content[:] = lookup(4)
    assert (pickle.loads(pickle.dumps(model))(ROWS)[0] == 3).all()


def test_a_file_that_changes_while_it_is_read_is_refused(path, monkeypatch):
    allocate = np.empty

    def truncate_and_allocate(*arguments):
        os.truncate(path, 100_000)
        return allocate(*arguments)

    monkeypatch.setattr(loading.np, "empty", truncate_and_allocate)
    with pytest.raises(ModelError, match="changed while it was read"):
        load_module(path)


def test_a_huge_file_of_another_format_is_not_read(path):
    path.write_bytes(b"GGUF")
    os.truncate(path, 1 << 40)
    with pytest.raises(ModelError, match="a GGUF model"):
        load_module(path)


def choices(model):
    program = executable_of(model).program
    return program.target, program.precision


@pytest.mark.parametrize("form", ["module", "text"])
def test_a_target_that_mlir_carries_stands_unless_another_is_asked_for(empty_cache, form):
    module = load_module(scripts.NEGATE.encode())
    usual = choices(compile_model(module))
    SetTargetPass(target="amd", precision="f16", max_threads=2).apply(Context(), module)
    source = module if form == "module" else str(module).encode()
    model = compile_model(source)
    assert choices(model) == ("amd", "f16")
    assert max(each.threads[0] for each in executable_of(model).program.dispatches) <= 2
    assert choices(compile_model(source, precision="f32")) == ("amd", "f32")
    assert choices(compile_model(source, target="generic")) == ("generic", "f16")
    assert choices(compile_model(source, target=usual[0], precision="f32")) == usual
