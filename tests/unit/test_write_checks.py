"""The script that writes a FileCheck test's CHECK lines."""

import subprocess
import sysconfig
from pathlib import Path

from tflgpu.tools import gpu_opt, write_checks

FLAGS = ["--remove-no-ops", "--split-input-file", "--verify-diagnostics"]
T = "tensor<2x2xf32>"
TEST = f"""// RUN: gpu-opt {" ".join(FLAGS)} %s \\
// RUN:   | filecheck %s

// CHECK: stale
func.func @first(%x: {T}) -> {T} {{
  %c = tflgpu.constant dense<[[1.0, 2.0], [3.0, 4.0]]> {{my.note = "RUN: no {{{{%x"}} : {T}
  %y = tflgpu.copy %x : ({T}) -> {T}
  %0 = tflgpu.sub %y, %c : ({T}, {T}) -> {T}
  func.return %0 : {T}
}}

func.func @second(%x: {T}) -> {T} {{
  func.return %x : {T}
}}

// -----

func.func @bad(%x: {T}) -> tensor<3xf32> {{
  // expected-error @+1 {{{{result must be}}}}
  %y = tflgpu.copy %x : ({T}) -> tensor<3xf32>
  func.return %y : tensor<3xf32>
}}
"""


def test_the_checks_pass_on_the_output_and_fail_on_another(tmp_path, capsys):
    (test := tmp_path / "my test.mlir").write_text(TEST)
    assert write_checks.main([str(test)]) == 0
    written = test.read_text()
    assert "stale" not in written and written.count("RUN:") == TEST.count("RUN:")
    assert written.index("%0 = tflgpu.sub") < written.index("CHECK-LABEL: func.func @second(")
    capsys.readouterr()
    assert gpu_opt.main([*FLAGS, str(test)]) == 0
    output = capsys.readouterr().out

    def passes(text):
        command = [Path(sysconfig.get_path("scripts"), "filecheck"), test]
        return not subprocess.run(command, input=text.encode(), capture_output=True).returncode

    assert passes(output) and passes(output.replace("%c", "%renamed"))
    assert not passes(output.replace("sub %x, %c", "sub %c, %x"))


def test_a_failing_command_leaves_the_test(tmp_path, capsys):
    (test := tmp_path / "t.mlir").write_text(text := "// RUN: false | filecheck %s\n// CHECK: a\n")
    assert write_checks.main([str(test)]) == 1
    assert test.read_text() == text and "false failed" in capsys.readouterr().err
