"""Inputs are found by either of their names, and never by a guess."""

import numpy as np
import pytest
from support.tflite_builder import build, given, model_table, op, pack

from tflgpu import dialects as d
from tflgpu.api import load_module
from tflgpu.dialects.interface import input_ports, output_ports
from tflgpu.errors import InputError
from tflgpu.runtime.programs.program import Tensor
from tflgpu.tools.files.input_files import InputReader


def tensors(*names):
    ports = (d.Port(name, 0, signature_name=alias) for name, alias in names)
    return [Tensor((), "float32", port, 0) for port in ports]


PAIR = tensors(("serving_a:0", "a"), ("serving_b:0", "b"))


@pytest.fixture
def read(tmp_path):
    def through_files(*contents, inputs=PAIR):
        paths = [tmp_path / f"{index}.npz" for index in range(len(contents))]
        for path, arrays in zip(paths, contents, strict=True):
            np.savez(path, **arrays)
        return [x.item() for x in InputReader(inputs).read(paths)]

    return through_files


@pytest.mark.parametrize(
    "keys", [("b", "a"), ("serving_b:0", "serving_a:0"), ("b", "serving_a:0"), ("arr_1", "arr_0")]
)
def test_the_stored_order_does_not_count(read, keys):
    assert read(dict(zip(keys, (1, 5), strict=True))) == [5, 1]


@pytest.mark.parametrize("keys", [("q", "p"), ("a", "p"), ("a", "serving_a:0"), ("arr_1", "arr_2")])
def test_other_keys_are_refused_with_the_right_ones(read, keys):
    with pytest.raises(InputError, match=r"'serving_a:0' float32 \[\] or 'a' in the signature"):
        read(dict.fromkeys(keys, 1))


def test_a_name_of_two_inputs_is_refused(read):
    with pytest.raises(InputError, match="'a' fits 2 tensors"):
        read({"a": 5, "b": 1}, inputs=tensors(("a", "b"), ("b", "a")))


def test_a_file_for_each_input_may_not_name_another(read):
    assert read({"a": 5}, {"anything": 1}) == [5, 1]
    with pytest.raises(InputError, match="holds 'b', but stands in the place of 'serving_a:0'"):
        read({"b": 1}, {"a": 5})


def test_ports_carry_the_names_of_the_chosen_signature_through_text():
    y = op("NEG", given(np.int8([1]), (0.5, 3)))
    table = model_table([y, y], [y, y], signatures=["first", "second"])
    table.signatureDefs[1].subgraphIndex = 0
    table.signatureDefs[1].inputs[0].name = 'o"ther'
    for signature, name in [(None, "x0"), ("second", 'o"ther')]:
        text = str(load_module(pack(table), signature=signature))
        function = d.main_function(load_module(text.encode()))
        assert input_ports(function) == [d.Port("t0", 0, 0.5, 3, name)]
        assert [port.signature_name for port in output_ports(function)] == ["y0", "y1"]
    assert "signature" not in str(load_module(build(y)))
