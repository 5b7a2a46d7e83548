"""The benchmark's sets of models, and where each comes from."""

import importlib
import subprocess
import sys
import zipfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from tflgpu.atomic import atomic_output

sys.path.append(str(Path(__file__).parents[1] / "tests"))
_networks: Any = importlib.import_module("support.benchmark_models")
_transformers: Any = importlib.import_module("support.benchmark_transformers")

LANGUAGE_MODELS: dict[str, Any] = _transformers.LANGUAGE_MODELS
GEMMA_4_E2B: Any = importlib.import_module("support.static_models").GEMMA_4_E2B
MEDIAPIPE = "mediapipe==0.10.14"
_FETCHED = (
    "face_detection_short_range",
    "face_landmark",
    "hand_landmark_full",
    "palm_detection_lite",
    "pose_landmark_full",
    "selfie_segmentation",
)
SETS = {
    "mobile": [*(f"mp_{name}" for name in _FETCHED), "mobilenet_v2_b1"],
    "heavy": ["mobilenet_v2_b32", "resnet50_b1", "resnet50_b32", "unet_b1"],
    "large": ["vgg16_b4", "vit_b16"],
    "encoders": ["minilm", "dinov2_small", "whisper_tiny_encoder"],
    "language": list(LANGUAGE_MODELS),
}


def _maker(name: str) -> Callable[[], bytes]:
    if name in LANGUAGE_MODELS:
        return partial(bytes, LANGUAGE_MODELS[name])
    if hasattr(_transformers, name):
        return getattr(_transformers, name)
    network, batch = name.rsplit("_b", 1)
    return partial(getattr(_networks, network), int(batch))


def _from_mediapipe(name: str, folder: Path) -> bytes:
    """Its wheel is downloaded once, and not installed."""
    if not any(folder.glob("mediapipe-*.whl")):
        wanted = ["--only-binary=:all:", "--python-version=3.11", "--platform=manylinux2014_x86_64"]
        pip = [sys.executable, "-m", "pip", "download", "--quiet", "--no-deps"]
        subprocess.run([*pip, *wanted, "--dest", folder, MEDIAPIPE], check=True)
    with zipfile.ZipFile(next(folder.glob("mediapipe-*.whl"))) as wheel:
        return wheel.read(next(n for n in wheel.namelist() if n.endswith(f"/{name}.tflite")))


def model_file(name: str, folder: Path) -> Path:
    """A file of that name that is already in the folder is used as it is."""
    if not (path := folder / f"{name}.tflite").exists():
        own = name.removeprefix("mp_")
        data = _from_mediapipe(own, folder) if own in _FETCHED else _maker(name)()
        with atomic_output(path) as draft:
            draft.write_bytes(data)
    return path
