"""At batch 1 a model's time follows its launches, so their number must not grow unnoticed."""

import pytest
from support.benchmark_models import mobilenet_v2
from support.graphs import SHARED, needs_shared

from tflgpu.api import load_module
from tflgpu.api.stages import configure, lower
from tflgpu.lowering import CompilePass

MOST_LAUNCHES = {
    "mp_face_detection_short_range": 9,
    "mp_face_landmark": 9,
    "mp_hand_landmark_full": 24,
    "mp_palm_detection_lite": 23,
    "mp_pose_landmark_full": 36,
    "mp_selfie_segmentation": 22,
}
MOST_JOINED_LAUNCHES = 4


def launches(source, **features):
    module = load_module(source)
    compiler = CompilePass(target="nvidia", compute_units=132, **features)
    configure(module, compiler)
    program = lower(module, compiler)
    return len(program.dispatches) - sum(join.count - 1 for join in program.joins)


@needs_shared
@pytest.mark.slow
@pytest.mark.parametrize(("name", "count"), MOST_LAUNCHES.items())
def test_mediapipe_models(name, count):
    path = SHARED / "models" / f"{name}.tflite"
    assert launches(path) <= count
    assert launches(path, ptx=True) <= MOST_JOINED_LAUNCHES
    assert launches(path, ptx=True, hopper=True) <= MOST_JOINED_LAUNCHES


def test_mobilenet_v2():
    assert launches(mobilenet_v2(1)) <= 21
    assert launches(mobilenet_v2(1), ptx=True) <= MOST_JOINED_LAUNCHES
    assert launches(mobilenet_v2(1), ptx=True, hopper=True) <= MOST_JOINED_LAUNCHES
