"""The `gpu-opt` command line, and `load_module` behind it."""

import io
import os
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

import numpy as np
import pytest
from support.tflite_builder import build, given, op, result
from xdsl.universe import XDSL_UNIVERSE

from tflgpu import passes
from tflgpu.dialects.opencl import InputOp, KernelOp
from tflgpu.errors import ModelError
from tflgpu.frontend.loading import load_module
from tflgpu.tools.gpu_opt import main
from tflgpu.tools.gpu_opt.passes import description, options
from tflgpu.tools.plugin import PASSES, UNIVERSE

EXAMPLE = Path(__file__).parents[2] / "examples" / "pad_and_pool.mlir"
TEXT = EXAMPLE.read_text()
BAD = TEXT.replace("window [8, 8]", "window [9, 9]")
WEIGHTS = f"""func.func @main() -> tensor<100xi32> {{
  %w = tflgpu.constant dense<{np.arange(100).tolist()}> : tensor<100xi32>
  func.return %w : tensor<100xi32>
}}"""


@pytest.fixture
def gpu_opt(capsys, monkeypatch):
    """Runs the tool, checks its status, and gives its standard output and error."""

    def run(*arguments, stdin="", status=0):
        data = stdin if isinstance(stdin, bytes) else stdin.encode()
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(data)))
        found = main([str(argument) for argument in arguments])
        captured = capsys.readouterr()
        assert found == status, captured.err
        return captured

    return run


def passes_run(stderr):
    return [line.removeprefix("// IR after ") for line in stderr.split("\n") if "IR after" in line]


def test_flags_and_pipelines_run_in_the_order_given(gpu_opt):
    flags = ["--pool-to-mean", "-p", "cse,merge-padding{into=pool}", EXAMPLE, "--dce", "-pdce"]
    out, err = gpu_opt(*flags, "--print-between-passes")
    assert passes_run(err) == [
        "pool-to-mean",
        "deduplicate",
        'merge-padding{into="pool"}',
        "remove-dead-code",
        "remove-dead-code",
    ]
    assert "tflgpu.mean" in out
    assert "tflgpu.pad" in out


def test_standard_input_and_output_file(gpu_opt, tmp_path):
    output = tmp_path / "out put.mlir"
    assert gpu_opt("--optimize", "-o", output, stdin=TEXT).out == ""
    assert output.read_text() == gpu_opt("--optimize", EXAMPLE).out


def test_output_may_not_be_the_input(gpu_opt, tmp_path):
    file, link = tmp_path / "model.mlir", tmp_path / "link.mlir"
    file.write_text(TEXT)
    link.symlink_to(file)
    assert "would replace the input" in gpu_opt("--optimize", file, "-o", link, status=1).err
    assert file.read_text() == TEXT


def test_output_may_be_a_link_or_a_device(gpu_opt, tmp_path):
    file, link = tmp_path / "model.mlir", tmp_path / "link.mlir"
    file.write_text(TEXT)
    file.chmod(0o640)
    link.symlink_to(file)
    gpu_opt("--optimize", EXAMPLE, "-o", link)
    assert link.is_symlink()
    assert "tflgpu.mean" in file.read_text()
    assert file.stat().st_mode & 0o777 == 0o640
    gpu_opt(EXAMPLE, "-o", os.devnull)
    assert Path(os.devnull).is_char_device()


def test_failure_leaves_the_output_file(gpu_opt, tmp_path):
    output = tmp_path / "out.mlir"
    output.write_text("precious")
    gpu_opt("--split-input-file", "-o", output, stdin=f"{TEXT}// -----\n{BAD}", status=1)
    assert output.read_text() == "precious"
    assert list(tmp_path.iterdir()) == [output]


def test_bad_ir_shows_its_place_and_line(gpu_opt):
    out, err = gpu_opt(stdin=BAD, status=1)
    assert out == ""
    assert err.splitlines() == [
        "<stdin>:9:3: error: 'tflgpu.average_pool2d' a window of [9, 9] does not fit in the "
        "padded input, [8, 8]",
        "  %pooled = tflgpu.average_pool2d %features window [9, 9]",
        "  ^",
    ]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--merge"], "unrecognized arguments: --merge"),
        (["-p", "merge-pading"], "did you mean 'merge-padding'?"),
        (["-p", "merge-padding{"], "can't read the passes"),
        (["--pass-pipeline=builtin.module(cse"], "parentheses"),
        (["--pass-pipeline=scf.for(cse)"], "not on scf.for"),
        (["--verify-diagnostics=some"], "--verify-diagnostics"),
        (["--merge-padding=onto=conv"], "has no option 'onto'; it takes into"),
        (["--merge-padding=into=cnov"], "not into 'cnov'"),
        (["--merge-padding=into=3"], "bad option in merge-padding{into=3}"),
        (["--compile=target=voodoo"], "voodoo"),
        (["-t", "opencl"], "needs a compiled module"),
        (["--input-shape", "1,x"], "expected positive sizes"),
        (["--input-shape", "1x9x9x3"], "fixed at [[1, 8, 8, 3]]"),
        (["--signature", "serve"], "only a .tflite model has signatures"),
        (["missing.mlir"], "can't read missing.mlir: No such file"),
        (["-o", "missing/out.mlir"], "missing/out.mlir: No such file"),
    ],
)
def test_mistakes_get_one_line(gpu_opt, arguments, message):
    out, err = gpu_opt(*arguments, stdin=TEXT, status=1)
    assert (out, err.count("\n")) == ("", 1)
    assert err.startswith("gpu-opt: error: ")
    assert message in err


@pytest.mark.parametrize("text", ["", "// nothing\n", '"', "\x7f", "^0:", "#a = " + "[" * 5000])
def test_text_that_is_no_module(gpu_opt, text):
    assert gpu_opt(stdin=text, status=1).err.startswith("<stdin>:1:")


@pytest.mark.parametrize(
    "data",
    [
        TEXT.replace("\n", "\r\n").encode(),
        TEXT.replace("\n", "\r").encode(),
        TEXT.encode("utf-8-sig"),
        f"// größe 图\n{TEXT}".encode(),
        f"// größe\n{TEXT}".encode("latin-1"),
    ],
    ids=["crlf", "cr", "bom", "utf-8", "latin-1"],
)
def test_files_as_people_save_them(gpu_opt, tmp_path, data):
    path = tmp_path / "My Model.MLIR"
    path.write_bytes(data)
    assert gpu_opt(path).out == gpu_opt(EXAMPLE).out


def test_split_parts_keep_their_line_numbers(gpu_opt):
    text = f"{TEXT}// -----\r\n{BAD}// -----\n{TEXT}"
    out = gpu_opt("--split-input-file", "--verify-diagnostics", stdin=text).out
    first, second, third = out.split("// -----\n")
    assert first == third == gpu_opt(EXAMPLE).out
    assert second.startswith(f"<stdin>:{len(TEXT.splitlines()) + 10}:3: error: ")


@pytest.mark.parametrize(
    ("text", "expectation", "status"),
    [
        (BAD, "@+9 {{not fit}}", 0),
        (BAD, "@+8 {{not fit}}", 1),
        (BAD, "@+9 {{x!}}", 1),
        (TEXT, "@+9 {{not fit}}", 1),
    ],
    ids=["met", "other line", "other text", "no error"],
)
def test_expected_errors(gpu_opt, text, expectation, status):
    text = f"// expected-error {expectation}\n{text}"
    err = gpu_opt("--verify-diagnostics", stdin=text, status=status).err
    assert ("expected the error" in err) == bool(status)


@pytest.mark.parametrize(
    ("text", "status"),
    [(TEXT, 0), (BAD, 1), (f"// expected-error @+9 {{{{not fit}}}}\n{BAD}", 0)],
    ids=["no error", "unexpected", "expected"],
)
def test_only_all_fails_on_an_unexpected_error(gpu_opt, tmp_path, text, status):
    (path := tmp_path / "in.mlir").write_text(text)
    gpu_opt("--verify-diagnostics", path)
    err = gpu_opt("--verify-diagnostics=all", path, status=status).err
    assert err.startswith(f"{path}:9:3: error: unexpected error: ") == bool(status)


@pytest.mark.parametrize(
    "pipeline",
    [
        "cse,merge-padding{into=pool,add},dce",
        "builtin.module(cse,func.func(merge-padding{into=pool,add}),dce)",
        " builtin.module( any(cse, merge-padding{into=pool,add}),\n func.func(), func.func(dce) ) ",
    ],
)
def test_pass_pipeline(gpu_opt, pipeline):
    err = gpu_opt(f"--pass-pipeline={pipeline}", "--print-between-passes", EXAMPLE).err
    assert passes_run(err) == [
        "deduplicate",
        'merge-padding{into="pool","add"}',
        "remove-dead-code",
    ]


def test_version(capsys):
    with pytest.raises(SystemExit, match="0"):
        main(["--version"])
    assert capsys.readouterr().out.startswith(f"gpu-opt {version('tflgpu')} ")


@pytest.mark.parametrize("line", ["%a = tflgpu.relu %x\n", '%a = "b.c"() ', "  opencl.output %x\n"])
def test_text_past_the_op_limit_is_refused_before_it_is_parsed(gpu_opt, line):
    assert "above the limit of 200,000 ops" in gpu_opt(stdin=line * 200_001, status=1).err


def test_comments_do_not_count_as_ops(gpu_opt):
    assert gpu_opt(stdin="// %a = b.c\n" * 200_001 + TEXT).out == gpu_opt(EXAMPLE).out


def test_calls_that_double_at_each_level_are_refused(gpu_opt):
    levels = [
        f"func.func @f{i}() {{ call @f{i + 1}() : () -> () call @f{i + 1}() : () -> () return }}"
        for i in range(40)
    ]
    last = 'func.func @f40() { "test.op"() : () -> () return }'
    err = gpu_opt("--convert-to-tflgpu", stdin="\n".join([*levels, last]), status=1).err
    assert "'func.call' expands past the limit" in err


@pytest.mark.parametrize("flags", [[], ["--print-op-generic"], ["--elide-constants"]])
def test_a_foreign_constant_keeps_the_sign_of_zero(gpu_opt, flags):
    text = gpu_opt(*flags, stdin="%c = arith.constant dense<[0.0, -0.0]> : tensor<2xf32>").out
    assert "dense<[0.0, -0.0]>" in gpu_opt("--convert-to-tflgpu", stdin=text).out


def test_elide_constants(gpu_opt):
    assert 'dense<"0x00000000010000' in gpu_opt(stdin=WEIGHTS).out
    assert "dense<elided>" in gpu_opt("--elide-constants", stdin=WEIGHTS).out


def test_times_and_remarks_go_to_standard_error(gpu_opt):
    text = TEXT.replace("after [0, 1, 1, 0]", "after [0, 1, 1, 0] fill 2.0")
    out, err = gpu_opt("--optimize", "--time-passes", "--remarks", stdin=text)
    remark, timing, *_ = err.splitlines()
    assert remark.startswith("<stdin>:5:3: remark: 'tflgpu.pad' is not merged")
    assert timing.split()[1:] == ["ms", "optimize", "4", "->", "4", "ops"]
    assert (out, "") == gpu_opt("--optimize", stdin=text)


def test_dot_frames_groups_and_keeps_names_as_text(gpu_opt):
    text = r"""func.func @main(%x: tensor<3xf32>) -> tensor<3xf32> {
      %c = tflgpu.constant dense<2.0> : tensor<f32>
      %y = tflgpu.fused attributes {kernel = #tflgpu.kernel<mine>} {
        %a = tflgpu.mul %x, %c : (tensor<3xf32>, tensor<f32>) -> tensor<3xf32> loc("\"];\\N&lt;\n")
        tflgpu.yield %a : tensor<3xf32>
      } : tensor<3xf32>
      func.return %y : tensor<3xf32>
    }"""
    lines = [line.strip() for line in gpu_opt("-t", "dot", stdin=text).out.splitlines()]
    start = lines.index("subgraph cluster1 {")
    assert lines[start + 1].startswith('graph [label="mine"')
    assert lines[start + 2] == r'op1 [label="mul\n\"];\\N&amp;lt; \nconstant f32\n3xf32"];'
    assert lines[-3:] == ["input0 -> op1;", "op1 -> output0;", "}"]


def test_every_graph_pass_is_in_the_table():
    for name in passes.__all__:
        assert PASSES[getattr(passes, name).name]() is getattr(passes, name)


def test_help_explains_every_pass_and_option(capsys):
    with pytest.raises(SystemExit, match="0"):
        main(["--help"])
    text = capsys.readouterr().out
    for name, load in PASSES.items():
        assert load().name == name
        assert f"  --{name}" in text
        for summary in (description(load())[0], *(option.summary for option in options(load()))):
            assert summary.endswith(".")
            assert summary in text
    assert "Default: conv,depthwise,pool,add." in text


def test_names_are_not_xdsls():
    assert UNIVERSE.all_passes.keys().isdisjoint(XDSL_UNIVERSE.all_passes)
    assert UNIVERSE.all_dialects.keys().isdisjoint(XDSL_UNIVERSE.all_dialects)


def test_interrupt_ends_with_a_sentence(gpu_opt, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr(passes.OptimizePass, "apply", interrupt)
    assert gpu_opt("--optimize", EXAMPLE, status=130).err.startswith("gpu-opt: interrupted")


def test_closed_pipe_is_silent():
    reader, writer = os.pipe()
    os.close(reader)
    command = [sys.executable, "-m", "tflgpu.tools.gpu_opt", EXAMPLE]
    result = subprocess.run(command, stdout=writer, stderr=subprocess.PIPE, check=False)
    os.close(writer)
    assert (result.returncode, result.stderr) == (141, b"")


def test_plugin_imports_no_numpy_and_the_tool_no_pyopencl():
    script = f"""
import sys, tflgpu.tools.plugin
assert "numpy" not in sys.modules
from tflgpu.tools.gpu_opt import main
assert main(["--compile=target=generic", {str(EXAMPLE)!r}]) == 0
assert "pyopencl" not in sys.modules
"""
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, check=False)
    assert result.returncode == 0, result.stderr


@pytest.mark.parametrize(
    "spelling",
    [
        ["--compile=target=mali,precision=f16"],
        ["--compile=target=mali precision=f16"],
        ["--compile", "target=mali", "precision=f16"],
        ["-p", "compile{target=mali,precision=f16}"],
    ],
)
def test_spellings_of_options(gpu_opt, spelling):
    assert 'target "mali" precision "f16"' in gpu_opt(*spelling, EXAMPLE).out


def test_compiled_module_reads_back(gpu_opt):
    compiled = gpu_opt("--compile=target=generic", EXAMPLE).out
    assert gpu_opt("--input-shape=1,8,8,3", stdin=compiled).out == compiled
    sources = gpu_opt("-t", "opencl", stdin=compiled).out
    kernels = [x for x in load_module(compiled.encode()).walk() if isinstance(x, KernelOp)]
    assert kernels
    assert all(kernel.record.source in sources for kernel in kernels)
    assert "this is a program" in gpu_opt("-t", "dot", stdin=compiled, status=1).err


def test_load_module_takes_paths_and_bytes(tmp_path):
    module = load_module(EXAMPLE)
    for source in (str(EXAMPLE), TEXT.encode()):
        assert load_module(source, [(1, 8, 8, 3)]).is_structurally_equivalent(module)
    with pytest.raises(ModelError, match="Is a directory"):
        load_module(tmp_path)
    (tmp_path / "a.TFLITE").write_text(TEXT)
    with pytest.raises(ModelError, match="not a TFLite model"):
        load_module(tmp_path / "a.TFLITE")


def test_tflite_input_with_a_signature_and_a_shape(gpu_opt, tmp_path):
    first, second = (op(name, given(np.zeros((1, 3), np.float32))) for name in ("NEG", "ABS"))
    model, path = build(first, second, signatures=["neg", "abs"]), tmp_path / "a model.TFLITE"
    path.write_bytes(model)
    flags = ["--signature", "abs", "--input-shape", "5x3", "--print-debuginfo"]
    out = gpu_opt(*flags, path).out
    assert "tflgpu.abs" in out
    assert '-> tensor<5x3xf32> loc("t1")' in out
    assert gpu_opt(*flags, stdin=model).out == out
    assert "takes MLIR text" in gpu_opt("--split-input-file", path, status=1).err


@pytest.mark.parametrize(
    "name", [b'*/ "; \\\n#error \0 %0 ${x} {y}', "../größe".encode(), b"\xff\xfe no UTF-8"]
)
def test_a_models_names_stay_text_down_to_the_program(gpu_opt, name):
    def model(name):
        x = given(np.zeros((2, 3), np.float32), name=name)
        return build(op("TANH", x, out=result(name=name + b"!")))

    plain, hostile = (gpu_opt("--compile", "-t", "opencl", stdin=model(n)) for n in (b"x", name))
    assert hostile.out == plain.out
    text = gpu_opt("--compile", "--print-debuginfo", stdin=model(name)).out
    assert gpu_opt("--print-debuginfo", stdin=text).out.count("\n") == text.count("\n")
    (port,) = (o.port.data for o in load_module(text.encode()).walk() if isinstance(o, InputOp))
    assert port.name == name.decode(errors="replace")


RESOURCES = """func.func @main() -> (tensor<2xf32>, tensor<2xi1>) {
  %w = arith.constant dense_resource<w> : tensor<2xf32>
  %b = arith.constant dense_resource<"a b"> : tensor<2xi1>
  func.return %w, %b : tensor<2xf32>, tensor<2xi1>
}
{-# dialect_resources: { builtin: { w: "0x040000000000803F000000C0", "a b": "0x010000000001" } } #-}
"""


@pytest.mark.parametrize("flags", [[], ["--optimize"], ["--print-op-generic"]])
def test_resources_survive_and_become_constants(gpu_opt, flags):
    text = gpu_opt(*flags, stdin=RESOURCES).out
    assert 'w: "0x040000000000803F000000C0"' in text
    converted = gpu_opt("--convert-to-tflgpu", stdin=text).out
    assert "dense<[1.0, -2.0]>" in converted and "dense<[false, true]>" in converted
    assert "resource" not in converted


def test_two_modules_keep_their_own_resources():
    first, second = (load_module(RESOURCES.replace("C0", top).encode()) for top in ("C0", "40"))
    for module, value in ((first.clone(), "-2.0"), (second, "2.0")):
        passes.ConvertToTflgpuPass().apply(None, module)
        assert f"dense<[1.0, {value}]>" in str(module)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [("{ w:", "{ v:", "no data for its resource 'w'"), ("000000C0", "", "it has 4 bytes")],
)
def test_a_resource_that_does_not_fit_stays(gpu_opt, old, new, message):
    out, err = gpu_opt("--convert-to-tflgpu", "--remarks", stdin=RESOURCES.replace(old, new))
    assert "dense_resource<w>" in out and message in err


@pytest.mark.parametrize(
    "flags",
    ["-o out.litertlm", "-t tflite -o out.LITERTLM", "-o out.onnx", "-t mlir -o out.tflite"],
)
def test_an_output_is_what_its_name_says(gpu_opt, tmp_path, monkeypatch, flags):
    monkeypatch.chdir(tmp_path)
    assert "write" in gpu_opt(*flags.split(), EXAMPLE, status=1).err
    assert not list(tmp_path.iterdir())
    gpu_opt(EXAMPLE, "-o", "graph.dot")
    assert Path("graph.dot").read_text().startswith("digraph")
