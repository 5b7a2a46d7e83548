"""AMD's and Intel's matrix instructions must prove themselves on a device before they are used."""

from copy import copy
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import pytest
from support.byte_graphs import ByteGraph
from support.graphs import Graph
from support.products import ragged, tiled

from tflgpu.api import CompiledModel, matrix_trial
from tflgpu.api.matrix_trial import Outcome
from tflgpu.api.pipeline import compiler_for
from tflgpu.errors import DeviceError
from tflgpu.runtime.drivers import matrix_units
from tflgpu.runtime.drivers.devices import select_device
from tflgpu.runtime.execution.executable import Executable
from tflgpu.runtime.worker import WorkerEndedError

STAND_IN = (Path(__file__).parents[1] / "support" / "dpas_stand_in.cl").read_text()
DPAS = "cl_intel_subgroup_matrix_multiply_accumulate"


@pytest.fixture(autouse=True)
def on_a_cpu():
    if not select_device().is_cpu:
        pytest.skip("the device must lack these instructions")


def claiming(feature):
    device = copy(select_device())
    device.features = device.features | {feature: True}
    return device


@pytest.mark.parametrize(
    ("name", "extensions", "sizes", "features"),
    [
        ("gfx1030", "", [], []),
        ("gfx1103", "", [], ["wmma11"]),
        ("gfx1201", "", [], ["wmma12"]),
        ("gfx1250", "", [], []),
        ("AMD Radeon RX 7900 XTX (radeonsi, gfx1100)", "", [], []),
        ("Iris Xe", "cl_intel_subgroups", [8, 16, 32], []),
        ("Arc A770", DPAS, [8, 16, 32], ["dpas8"]),
        ("Arc B580", DPAS, [16, 32], ["dpas16"]),
    ],
)
def test_what_a_device_claims(name, extensions, sizes, features, monkeypatch):
    monkeypatch.setattr(matrix_units, "device_sizes", lambda *_: sizes)
    claims = matrix_units.claimed_features(SimpleNamespace(name=name, extensions=extensions))
    assert [feature for feature, is_claimed in claims.items() if is_claimed] == features


def layer_for(feature):
    g = Graph()
    g.returning(ragged(g, tiled(feature, 16, 16, 2, 2, 1, 4)))
    target = "amd" if feature.startswith("wmma") else "intel"
    return g, g.program("f16", target, **{feature: True})


@pytest.mark.parametrize("feature", matrix_units.FEATURES)
def test_a_stored_program_is_refused_without_the_instruction(feature):
    with pytest.raises(DeviceError, match=f"lacks what this program was compiled for: {feature}"):
        CompiledModel(layer_for(feature)[1], None)


def test_a_stored_program_is_refused_where_the_driver_lacks_what_the_chip_has():
    with pytest.raises(DeviceError, match="failed the test of wmma11"):
        Executable(replace(layer_for("wmma11")[1], needs=("wmma11",)), claiming("wmma11"))


@pytest.mark.parametrize("feature", ["dpas8", "dpas16"])
def test_intels_spelling_in_real_sub_groups(feature, monkeypatch):
    """With a function of shuffles in the instruction's place."""
    if "cl_intel_required_subgroup_size" not in select_device().handle.extensions:
        pytest.skip("it needs Intel's CPU runtime")
    device = claiming(feature)
    g, program = layer_for(feature)
    kernels = tuple(replace(k, helpers=STAND_IN + k.helpers) for k in program.kernels)
    source = matrix_units.source_for(feature)
    wrong = STAND_IN.replace("(b)[k]", "(b)[k ^ 1]")
    monkeypatch.setattr(matrix_units, "source_for", lambda _: wrong + source)
    with pytest.raises(DeviceError, match=f"failed the test of {feature}"):
        Executable(replace(program, kernels=kernels), device)
    monkeypatch.setattr(matrix_units, "source_for", lambda _: STAND_IN + source)
    executable = Executable(replace(program, kernels=kernels), device)
    g.assert_right(executable(g.inputs, on_device=False), "f16")


@pytest.fixture
def trials(monkeypatch, tmp_path):
    """Put in the outcomes that the device is to give: the instruction's, and then the rival's."""
    outcomes = []

    class Scripted:
        def __init__(self, *_, **__): ...
        def __exit__(self, *_): ...
        def __enter__(self):
            return self

        def __call__(self, *_):
            if isinstance(outcome := outcomes.pop(0), Exception):
                raise outcome
            return outcome

    monkeypatch.setenv("TFLGPU_CACHE_DIR", str(tmp_path))
    monkeypatch.setattr(matrix_trial, "Worker", Scripted)
    return outcomes


RIVAL = Outcome(True, 100, ())


@pytest.mark.parametrize(
    ("outcomes", "is_used"),
    [
        ([Outcome(True, 50, ("wmma12",)), RIVAL], True),
        ([Outcome(True, 99, ("wmma12",)), RIVAL], False),
        ([Outcome(False, 50, ("wmma12",))], False),
        ([Outcome(True, 50, ())], False),
        ([WorkerEndedError()], False),
        ([DeviceError("no such built-in")], False),
    ],
    ids=["faster", "no faster", "wrong", "not chosen", "a crash", "no build"],
)
def test_only_a_right_and_faster_instruction_is_used(outcomes, is_used, trials):
    trials += outcomes
    assert compiler_for(claiming("wmma12"), "amd", "f16").wmma12 == is_used
    assert not trials
    # Another process, which has only the cache.
    assert compiler_for(claiming("wmma12"), "amd", "f16").wmma12 == is_used


@pytest.mark.parametrize(
    ("target", "precision", "is_used"),
    [
        ("amd", "f32", False),
        ("intel", "f16", False),
        ("amd,wmma12=false", "f16", False),
        ("amd,wmma12=true", "f16", True),
    ],
)
def test_where_no_trial_is_needed(target, precision, is_used, trials):
    assert compiler_for(claiming("wmma12"), target, precision).wmma12 == is_used


@pytest.mark.parametrize(
    ("target", "outcomes", "used"),
    [
        ("mali", [Outcome(True, 50, ("arm_dot",)), RIVAL], {"arm_dot"}),
        ("mali", [WorkerEndedError(), Outcome(True, 50, ("khr_dot",)), RIVAL], {"khr_dot"}),
        ("intel", [Outcome(False, 50, ("khr_dot",))], set()),
        ("nvidia", [], set()),
    ],
)
def test_the_first_product_of_bytes_that_wins_is_used(target, outcomes, used, trials):
    trials += outcomes
    device = claiming("arm_dot")
    device.features |= {"khr_dot": True, "ptx": True}
    device.is_cpu = False
    floats, integers = (
        g.returning(g.dense(g.input(1, 8), 8)) for g in (Graph(), ByteGraph("signed"))
    )
    assert not compiler_for(device, target, "f32", module=floats.module).khr_dot
    compiler = compiler_for(device, target, "f32", module=integers.module)
    assert {feature for feature in matrix_units.DOTS if getattr(compiler, feature)} == used
    assert not trials


@pytest.mark.slow
def test_a_real_trial_on_a_device_that_only_claims_the_instruction(monkeypatch, tmp_path):
    monkeypatch.setenv("TFLGPU_CACHE_DIR", str(tmp_path))
    assert compiler_for(claiming("wmma11"), "amd", "f16").wmma11 is False


@pytest.mark.slow
@pytest.mark.parametrize("of_bytes", [False, True])
def test_the_trials_product_is_checked_and_timed(of_bytes):
    compiler = compiler_for(select_device(), "amd", "f16")
    outcome = matrix_trial.try_product(select_device(), compiler, 64, of_bytes)
    assert outcome.is_right and outcome.microseconds > 0
