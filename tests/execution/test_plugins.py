"""Packages that extend tflgpu, and what the cache makes of them and of parts registered by hand."""

import dataclasses
import shutil
import struct
import tomllib
from pathlib import Path

import numpy as np
import pytest
from support import scripts
from support.random_graphs import module_of
from support.tflite_builder import build, given, op
from xdsl.ir import Block
from xdsl.irdl import irdl_op_definition, prop_def

from tflgpu import dialects as d
from tflgpu.api import compile_model
from tflgpu.api.fingerprint import fingerprint
from tflgpu.api.model import executable_of
from tflgpu.dialects.attributes import Ints, Real, Word
from tflgpu.errors import CompileError
from tflgpu.frontend.ops import TRANSLATORS
from tflgpu.lowering.codegen.expressions import FLOAT_EXPRESSIONS
from tflgpu.lowering.kernels import KERNELS
from tflgpu.lowering.vendors import TARGETS
from tflgpu.reference.registry import MEANINGS
from tflgpu.tools import gpu_opt, gpu_run

EXAMPLE = Path(__file__).parents[2] / "examples" / "plugin"


def install(folder, name, entry_points):
    """Leaves what pip would, for a process that has the folder on its path."""
    (record := folder / f"{name}-1.0.dist-info").mkdir()
    (record / "METADATA").write_text(f"Name: {name}\nVersion: 1.0\n")
    lines = [
        f"[{group}]\n" + "".join(f"{key} = {value}\n" for key, value in entries.items())
        for group, entries in entry_points.items()
    ]
    (record / "entry_points.txt").write_text("".join(lines))


@pytest.fixture
def site(tmp_path):
    """A folder in which the example is installed."""
    shutil.copytree(EXAMPLE / "tflgpu_peak", tmp_path / "tflgpu_peak")
    project = tomllib.loads((EXAMPLE / "pyproject.toml").read_text())["project"]
    install(tmp_path, "tflgpu_peak", project["entry-points"])
    return tmp_path


def test_a_custom_op_runs_and_the_cache_follows_its_kernel(site, empty_cache):
    x = given(np.zeros((1, 2), np.float32))
    model = site / "model.tflite"
    model.write_bytes(build(op("PeakNormalize", x, custom_options=struct.pack("<f", 2))))
    code = f"print(*compile_model({str(model)!r})(np.float32([[1, -4]]))[0][0])"
    assert scripts.run(code, PYTHONPATH=site) == "0.5 -2.0"
    warm = f"from tflgpu.api import pipeline; pipeline.parse_module = None; {code}"
    assert scripts.run(warm, PYTHONPATH=site) == "0.5 -2.0"
    kernel = site / "tflgpu_peak" / "normalize.cl"
    kernel.write_text(kernel.read_text().replace("* GAIN", "* -GAIN"))
    assert scripts.run(code, PYTHONPATH=site) == "-0.5 2.0"
    assert "unknown custom op" in scripts.run(f"try: {code}\nexcept ModelError as e: print(e)")


def test_a_plugin_s_pass_is_part_of_the_pipelines(site):
    x = given(np.zeros((1, 2), np.float32))
    model = site / "model.tflite"
    model.write_bytes(build(op("MUL", op("PeakNormalize", x, custom_options=b""), np.float32(3))))
    code = f"from tflgpu.tools.gpu_opt import main; main(['--optimize', {str(model)!r}])"
    text = scripts.run(code, PYTHONPATH=site)
    assert "gain 3.0" in text and "mul" not in text


UNIVERSE = "from xdsl.universe import Universe\nU = Universe"


@pytest.mark.parametrize(
    ("group", "value", "source", "cause"),
    [
        ("tflgpu.plugins", "faulty", "import missing_module", "No module named 'missing_module'"),
        ("xdsl.universe", "faulty:U", f"{UNIVERSE}(all_passes={{'cse': 0}})", "'cse' is taken"),
        (
            "xdsl.universe",
            "faulty:U",
            f"{UNIVERSE}(all_dialects={{'mine': lambda: 1 / 0}})",
            "zero",
        ),
    ],
    ids=["import", "name", "dialect"],
)
def test_a_broken_plugin_is_named(tmp_path, group, value, source, cause):
    (tmp_path / "faulty.py").write_text(source)
    (text := tmp_path / "in.mlir").write_text('"mine.op"() : () -> ()')
    install(tmp_path, "faulty_package", {group: {"bad": value}})
    code = f"from tflgpu.tools.gpu_opt import main; exit(main(['--cse', {str(text)!r}]))"
    message = scripts.run(code, PYTHONPATH=tmp_path)
    assert message.startswith("gpu-opt: error: the plugin 'bad' (faulty")
    assert cause in message
    assert message.endswith("uninstall faulty_package")


def test_nothing_is_cached_while_a_table_holds_a_part_registered_by_hand(monkeypatch):
    usual = fingerprint()
    assert usual
    for table, name, value in [
        (TARGETS, "mine", TARGETS["generic"].changed(name="mine")),
        (KERNELS, "again", KERNELS["map"]),
        (FLOAT_EXPRESSIONS, d.NegOp, "{a}"),
        (MEANINGS, d.NegOp, MEANINGS[d.AbsOp]),
        (TRANSLATORS, ("Mine", True), TRANSLATORS["NEG", False]),
    ]:
        monkeypatch.setitem(table, name, value)
        assert fingerprint() is None
        monkeypatch.undo()
        assert fingerprint() == usual


def test_a_part_registered_before_the_plugins_load_is_not_taken_for_theirs(site):
    code = """
        from tflgpu.api.fingerprint import fingerprint
        from tflgpu.lowering.kernels import KERNELS
        KERNELS["again"] = KERNELS["map"]
        print(fingerprint())
    """
    assert scripts.run(code, PYTHONPATH=site) == "None"


def test_a_scripts_kernel_is_never_served_stale(empty_cache, monkeypatch):
    class Edited(type(KERNELS["map"])):
        def emit(self, site, sizes, code):
            launch = super().emit(site, sizes, code)
            return dataclasses.replace(launch, body=launch.body + suffix)

    def sources():
        program = executable_of(compile_model(scripts.NEGATE.encode())).program
        return "".join(kernel.source for kernel in program.kernels)

    assert "// first" not in sources()
    monkeypatch.setitem(KERNELS, "map", Edited())
    for suffix in ("// first", "// second"):
        assert suffix in sources()


@irdl_op_definition
class CurveOp(d.UnaryOp):
    name = "tflgpu.curve"

    gain = prop_def(Real, default_value=Real.of(-2))
    steps = prop_def(Ints, default_value=Ints((0, 3)))
    function = prop_def(Word, default_value=Word("fmax"))


@pytest.mark.parametrize("size", [3, 16])
def test_an_expression_uses_its_op_s_keywords(monkeypatch, size):
    block = Block(arg_types=[d.tensor_type([size])])
    block.add_op(curve := CurveOp(block.args[0]))
    module, x = module_of(block, curve.results), np.linspace(-4, 4, size, dtype=np.float32)
    monkeypatch.setitem(FLOAT_EXPRESSIONS, CurveOp, "{function}({gain}, {a}) * {steps[1]} -{gain}")
    np.testing.assert_allclose(compile_model(module)(x)[0], np.maximum(-2, x) * 3 + 2, atol=1e-6)
    monkeypatch.setitem(FLOAT_EXPRESSIONS, CurveOp, "{a} * {gian}")
    with pytest.raises(CompileError, match=r"can use only gain, .*, not 'gian'"):
        compile_model(module)


def test_the_help_lists_a_plugin_s_target(monkeypatch, capsys):
    monkeypatch.setitem(TARGETS, "vivante", TARGETS["generic"])
    for tool in (gpu_opt, gpu_run):
        with pytest.raises(SystemExit):
            tool.main(["--help"])
        assert "vivante" in capsys.readouterr().out


def test_a_sine_anywhere_in_an_expression_is_safe_from_a_huge_neighbour(monkeypatch):
    block = Block(arg_types=[d.tensor_type([8])])
    block.add_op(curve := CurveOp(block.args[0]))
    x = np.float32([0.001, 1e7, 0.5, 2, -1e20, 0.01, 1, 3])
    monkeypatch.setitem(FLOAT_EXPRESSIONS, CurveOp, "sin({gain} * {a})")
    (y,) = compile_model(module_of(block, curve.results))(x)
    np.testing.assert_allclose(y, np.sin(-2 * x), rtol=1e-5)
