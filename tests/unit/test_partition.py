"""What `gpu-opt --partition` shows, which is all that a delegate in C knows."""

import pytest
from support import hybrid_models

from tflgpu.api import load_module
from tflgpu.dialects import opencl
from tflgpu.dialects.delegate import CpuOp, PartOp, SubgraphOp
from tflgpu.tools.gpu_opt import main


def partitioned(tmp_path, model, *flags):
    (source := tmp_path / "model.tflite").write_bytes(model)
    assert main([*flags, str(source), "-o", str(tmp_path / "parts.mlir")]) == 0
    return load_module(tmp_path / "parts.mlir")


def test_compiled_parts_name_their_operators_and_tensors(tmp_path, capsys):
    model, *_ = hybrid_models.shared_weights()
    flags = "--partition=min_flops=0", "--compile=target=mali", "--remarks"
    module = partitioned(tmp_path, model, *flags)
    (subgraph,) = (op for op in module.ops if isinstance(op, SubgraphOp))
    assert (subgraph.operators.data, subgraph.tensors.data) == (5, 7)
    parts = [op for op in module.ops if isinstance(op, PartOp)]
    assert [(op.operators.data, op.unwritten.data) for op in parts] == [((0, 1), (1,)), ((4,), ())]
    assert [op.operator.data for op in module.ops if isinstance(op, CpuOp)] == [2, 3]
    ports = {
        program.signature.data: [
            op.port.data.index
            for op in program.walk()
            if isinstance(op, opencl.InputOp | opencl.OutputOp)
        ]
        for program in opencl.programs_of(module)
    }
    assert ports == {"part0": [2, 3], "part1": [5, 6]}
    assert "op 2 (CAST, tensor 't4') stays on the CPU" in capsys.readouterr().err


def test_after_a_resize_the_stored_shapes_behind_a_cpu_op_are_not_trusted(tmp_path):
    model, *_ = hybrid_models.doubles_in_the_middle()
    module = partitioned(tmp_path, model, "--partition=min_flops=0", "--input-shape", "3,4")
    assert [op.operator.data for op in module.ops if isinstance(op, CpuOp)] == [1, 2, 3]
    assert "tensor<3x4xf32>" in str(module)


@pytest.mark.parametrize("flags", [["--optimize", "--partition"], ["--partition", "--partition"]])
def test_it_must_come_first(tmp_path, capsys, flags):
    (source := tmp_path / "model.tflite").write_bytes(hybrid_models.recurrent()[0])
    assert main([*flags, str(source)]) == 1
    assert "partition must be the first pass" in capsys.readouterr().err
