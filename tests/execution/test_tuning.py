"""The tuner and its file, with clocks that the tests control."""

import json
import warnings

import pytest
from support import sample_files
from support.graphs import Graph, kernel_names, require_feature
from support.tuning_cases import BEST, GOOD, offer_candidates, one_layer, spoil_the_best, two_layers
from xdsl.context import Context

from tflgpu import dialects as d
from tflgpu.api import CompileError, Interpreter, TuningWarning, compile_model, save_model
from tflgpu.api.model import executable_of
from tflgpu.api.tuning import TuningStore, candidates, tuner
from tflgpu.dialects.opencl import find_program
from tflgpu.lowering import CompilePass
from tflgpu.lowering.tuning.file import Result, read_tuning
from tflgpu.runtime.drivers.devices import select_device
from tflgpu.runtime.profiling import trials
from tflgpu.runtime.programs.program import from_ir
from tflgpu.tools import gpu_opt, gpu_run
from tflgpu.tools.gpu_opt.passes import parse_passes

pytestmark = pytest.mark.filterwarnings("error::tflgpu.errors.TuningWarning")

TARGET = "generic,blocks=off"
"""It has no images either, so there is only one plan."""


@pytest.fixture
def path(tmp_path):
    return tmp_path / "t.json"


@pytest.fixture
def layer(monkeypatch):
    real_run = trials._Stepper.run

    def run(self, site, runs=1):
        real_run(self, site)
        choice = self.program.dispatches[self.sites[site][-1]].choice
        return {str(GOOD): 5.0, str(BEST): 2.0}.get(choice, 10.0)

    monkeypatch.setattr(trials._Stepper, "run", run)
    offer_candidates(monkeypatch)
    return one_layer()


@pytest.fixture
def tuned(layer, path):
    assert choice_of(layer, tune=True, tuning=path) == str(BEST)
    return path


def program_of(g, target=TARGET, **options):
    model = compile_model(g.module, target=target, **options)
    g.assert_right(model(*g.inputs), options.get("precision", "f32"))
    return executable_of(model).program


def choice_of(g, **options):
    return program_of(g, **options).dispatches[0].choice


def edit(path, **fields):
    path.write_text(json.dumps(json.loads(path.read_text()) | fields))


def without_a_device(g, path, **options):
    module = g.module.clone()
    CompilePass(tuning=str(path), **options).apply(Context(), module)
    assert "tflgpu.tuning" not in module.attributes
    return from_ir(find_program(module))


@pytest.mark.usefixtures("empty_cache")
def test_without_a_file_the_cache_remembers(layer, monkeypatch, tmp_path):
    save_model(layer.module, model := tmp_path / "layer.tflite")

    def from_file(**options):
        program = executable_of(compile_model(model, target=TARGET, **options)).program
        return program.dispatches[0].choice

    assert from_file() not in (str(GOOD), str(BEST))
    assert from_file(tune=True) == str(BEST)
    monkeypatch.setattr(tuner, "time_round", None)
    assert from_file() == from_file(tune=True) == str(BEST)


def test_a_file_alone_holds_its_results(layer, tuned, monkeypatch):
    text = tuned.read_text()
    monkeypatch.setattr(tuner, "time_round", None)
    assert choice_of(layer) != str(BEST)
    assert choice_of(layer, tuning=tuned) == choice_of(layer, tuning=tuned, tune=True) == str(BEST)
    assert choice_of(layer, target=f"{TARGET}, tuning={tuned}") == str(BEST)
    assert choice_of(one_layer(seed=1), tuning=tuned) == str(BEST)
    assert tuned.read_text() == text
    assert [each.speedup for each in read_tuning(tuned).results] == [1, 5]


def test_a_stored_program_is_the_one_that_was_tuned(layer, tuned):
    stored = without_a_device(layer, tuned, target="generic", blocks="off")
    assert stored.kernels == program_of(layer, tuning=tuned).kernels
    assert stored.dispatches[0].choice == str(BEST)


def test_an_interpreter_follows_the_file(layer, tuned, tmp_path):
    save_model(layer.module, model := tmp_path / "layer.tflite")
    edit(tuned, version="0.0.1")
    with pytest.warns(TuningWarning, match="made by tflgpu 0.0.1"):
        Interpreter(model, target=TARGET, tuning=tuned).allocate_tensors()


def test_a_file_grows_by_precisions_and_by_other_processes(layer, tuned):
    store = TuningStore(select_device(), str(tuned))
    before = store.load_to_add()
    assert choice_of(layer, tune=True, tuning=tuned, precision="f16") == str(BEST)
    store.add(before, [Result("mali,precision=f32", "model 0", "the rules", 1)])
    assert read_tuning(tuned).targets == [
        "generic,precision=f32,blocks=off",
        "generic,precision=f16,blocks=off",
        "mali,precision=f32",
    ]
    assert [each.name for each in tuned.parent.iterdir()] == ["t.json"]


def test_a_file_for_another_device_is_not_used_or_added_to(layer, tuned):
    edit(tuned, device="Another GPU")
    text = tuned.read_text()
    with pytest.warns(TuningWarning, match="is for the device 'Another GPU'"):
        assert choice_of(layer, tuning=tuned) != str(BEST)
    with pytest.raises(CompileError, match="Tune into another file"):
        choice_of(layer, tuning=tuned, tune=True)
    assert tuned.read_text() == text


@pytest.mark.parametrize("field", ["version", "driver"])
def test_an_older_file_is_used_with_a_warning(layer, tuned, field):
    edit(tuned, **{field: "0.0.1"})
    with pytest.warns(TuningWarning, match="0.0.1.*may no longer be the quickest"):
        assert choice_of(layer, tuning=tuned) == str(BEST)
    with pytest.raises(CompileError, match=r"0\.0\.1"):
        choice_of(layer, tuning=tuned, tune=True)


def test_a_file_for_another_target_or_model_is_noticed(layer, tuned):
    with pytest.warns(TuningWarning, match="no results for generic,precision=f16,blocks=off, only"):
        assert choice_of(layer, tuning=tuned, precision="f16") != str(BEST)
    with pytest.warns(TuningWarning, match="no results for mali,precision=f32"):
        without_a_device(layer, tuned, target="mali")
    with pytest.warns(TuningWarning, match="was tuned for other models"):
        without_a_device(two_layers(), tuned, target="generic", blocks="off")


def test_a_choice_that_no_longer_fits_yields_to_the_rules(layer, tuned):
    text = tuned.read_text()
    tuned.write_text(text.replace("rows = 2", "rows = 77"))
    assert choice_of(layer, tuning=tuned) == choice_of(layer)
    tuned.write_text(text.replace("conv_direct", "conv_gone"))
    with pytest.warns(TuningWarning, match="conv_gone"):
        assert choice_of(layer, tuning=tuned) == choice_of(layer)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_as_an_editor_saves_it(layer, tuned, encoding):
    text = json.dumps(json.loads(tuned.read_text()), indent="\t", sort_keys=True)
    tuned.write_text(text, encoding=encoding, newline="\r\n")
    assert choice_of(layer, tuning=tuned) == str(BEST)


def test_a_damaged_file_is_refused_and_kept(layer, tuned):
    text = tuned.read_text()
    for damaged, message in {
        text[:-20]: "is damaged",
        "[]": "'format' is missing",
        "[" * 100_000: "is damaged",
        text.replace('"format": 1', '"format": 2'): "of format 2",
        text.replace('"results"', '"result"'): "'results' is missing",
        text.replace("rows = 2", "rows = two"): "is no choice for",
        text.replace('"the rules"', '"precision=f16"'): "is no choice for",
        text.replace('"images"', '"imagse"'): "a device has no option imagse",
        text.replace('"lanes": ', '"lanes": true, "ptx": '): "a device has no option",
    }.items():
        tuned.write_text(damaged)
        for tune in (False, True):
            with pytest.raises(CompileError, match=message):
                compile_model(layer.module, tuning=tuned, tune=tune)
        with pytest.raises(CompileError, match=message):
            without_a_device(layer, tuned)
        assert tuned.read_text() == damaged


def test_a_file_that_is_missing_or_cannot_be_written(layer, path, monkeypatch):
    monkeypatch.setattr(tuner, "Graph", None)
    with pytest.raises(CompileError, match="can't read the tuning file"):
        compile_model(layer.module, tuning=path)
    with pytest.raises(CompileError, match="can't write"):
        compile_model(layer.module, tuning=path / "t.json", tune=True)


@pytest.mark.parametrize("fault", ["wrong values", "unwritten values"])
def test_a_candidate_with_another_result_is_rejected(layer, path, monkeypatch, fault):
    spoil_the_best(monkeypatch, fault)
    assert choice_of(layer, tune=True, tuning=path) == str(GOOD)


def test_a_pinned_kernel_stands(tuned):
    g = one_layer()
    pinned = d.Choice.of("conv_direct", rows=1, slices=1, constant=0, threads=16)
    g.pin(next(op for op in g.module.walk() if isinstance(op, d.Conv2DOp)), pinned)
    assert choice_of(g, tune=True, tuning=tuned) == str(pinned)


def test_the_budget_ends_the_search(layer, path):
    assert choice_of(layer, tune=1e-9, tuning=path) not in (str(GOOD), str(BEST))


def test_a_negative_budget_is_refused(layer):
    with pytest.raises(CompileError, match="number of seconds"):
        compile_model(layer.module, tune=-1)


def has_images(program):
    return any(memory.kind == "image" for memory in program.memories)


def rig_calls(monkeypatch, seconds_of):
    real_call = trials._call_seconds

    def call(executable, inputs):
        real_call(executable, inputs)
        return seconds_of(executable.program)

    monkeypatch.setattr(trials, "_call_seconds", call)
    monkeypatch.setattr(trials, "_QUICK_CALLS_SECONDS", 0)


@pytest.mark.parametrize(
    ("seconds_of", "kernels", "images"),
    [
        (lambda program: len(program.dispatches), ["block"], False),
        (lambda program: has_images(program) + 3 - len(program.dispatches), None, False),
        (lambda _: 1, None, True),
    ],
    ids=["blocks", "buffers", "the rules"],
)
@pytest.mark.usefixtures("layer")
def test_blocks_and_storage_are_weighed(monkeypatch, path, seconds_of, kernels, images):
    require_feature("images")
    rig_calls(monkeypatch, seconds_of)
    g = two_layers()
    # On such a device a phone's target keeps the delegate's choices, and a launch is dear.
    slow = {"local_gbps": 1, "launch_us": 1000}
    target = ",".join(["mali", *(f"{name}={value}" for name, value in slow.items())])
    program = program_of(g, target, tune=600, tuning=path)
    assert kernel_names(program) == (kernels or ["conv_direct", "depthwise"])
    assert kernels or program.dispatches[0].choice == str(BEST)
    assert has_images(program) == images
    assert without_a_device(g, path, target="mali", **slow).kernels == program.kernels


def test_a_plan_with_other_outputs_is_rejected():
    right, wrong = (compile_model(one_layer(seed).module, target=TARGET) for seed in (0, 1))
    inputs = one_layer().inputs
    assert not trials.time_whole_calls(executable_of(right), executable_of(wrong), inputs)
    assert trials.time_whole_calls(executable_of(right), executable_of(right), inputs)


def test_real_candidates_on_the_real_clock(monkeypatch, path):
    monkeypatch.setattr(candidates, "_MOST_CANDIDATES", 2)
    measured = []

    def time_round(*arguments):
        measured.append(trials.time_round(*arguments))
        return measured[-1]

    monkeypatch.setattr(tuner, "time_round", time_round)
    g = Graph()
    g.returning(g(d.TanhOp, g.depthwise(g.input(1, 9, 9, 12))))
    program_of(g, None, tune=600, tuning=path)
    assert [len(times) for times in measured] == [1, 1]


@pytest.mark.parametrize("name", ["t.json", "/my files/größe (2).json", r"C:\new\t.json", "7"])
def test_a_file_s_name_needs_no_quotes(name):
    passes = parse_passes(f"compile{{tuning={name},target=mali}},compile{{tuning={name}}}")
    assert passes == [CompilePass(target="mali", tuning=name), CompilePass(tuning=name)]


@pytest.mark.slow
@pytest.mark.usefixtures("layer")
def test_the_commands_share_the_file(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    sample_files.write(tmp_path)

    def run(tool, line, status=0):
        assert tool.main(line.split()) == status
        return "".join(capsys.readouterr())

    with warnings.catch_warnings():
        warnings.simplefilter("always")
        line = f"model.tflite --target {TARGET} --no-timing --tuning t.json"
        assert "4 results in t.json" in run(gpu_run, f"{line} --tune")
        assert "check passed" in run(gpu_run, f"{line} --check")
        assert "would replace the input t.json" in run(gpu_run, f"{line} --trace t.json", 1)
        options = f"--compile=target={TARGET},tuning=t.json model.tflite"
        assert "would replace the input t.json" in run(gpu_opt, f"{options} -o t.json", 1)
        assert "it was the quickest on the device" in run(gpu_opt, f"{options} --remarks -o m.mlir")
        assert str(BEST) in (tmp_path / "m.mlir").read_text()
        assert "--tuning can't change" in run(gpu_run, "m.mlir --tuning t.json", 1)
        assert "note: t.json has no results" in run(gpu_opt, "--compile=tuning=t.json model.tflite")
