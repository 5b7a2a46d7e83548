"""At batch 1 a model's time follows its launches, so their number must not grow unnoticed."""

import pytest
from support.benchmark_models import mobilenet_v2
from support.graphs import SHARED, needs_shared

from tflgpu.api import load_module
from tflgpu.api.stages import configure, lower
from tflgpu.lowering import CompilePass

# Plain, and joined. A long model has several joint kernels, which build side by side.
MOST_LAUNCHES = [
    ("mp_face_detection_short_range", 9, 3),
    ("mp_face_landmark", 9, 3),
    ("mp_hand_landmark_full", 24, 4),
    ("mp_palm_detection_lite", 23, 4),
    ("mp_pose_landmark_full", 36, 7),
    ("mp_selfie_segmentation", 22, 6),
]


def launches(source, **features):
    module = load_module(source)
    compiler = CompilePass(target="nvidia", compute_units=132, **features)
    configure(module, compiler)
    program = lower(module, compiler)
    return len(program.dispatches) - sum(join.count - 1 for join in program.joins)


@needs_shared
@pytest.mark.slow
@pytest.mark.parametrize(("name", "plain", "joined"), MOST_LAUNCHES)
def test_mediapipe_models(name, plain, joined):
    path = SHARED / "models" / f"{name}.tflite"
    assert launches(path) <= plain
    assert launches(path, ptx=True) <= joined
    assert launches(path, ptx=True, hopper=True) <= joined


def test_mobilenet_v2():
    assert launches(mobilenet_v2(1)) <= 21
    assert launches(mobilenet_v2(1), ptx=True) <= 4
    assert launches(mobilenet_v2(1), ptx=True, hopper=True) <= 4
