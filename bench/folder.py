"""Times `gpu-run` on a folder of photos beside a plain Python loop that does the same.

python bench/folder.py MODEL PHOTO [COUNT]

The model takes one float picture, channels last. Each is a whole process, with warm caches.
"""

import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from PIL import Image

_SIZE = (640, 480)
_REPEATS = 3
_LOOP = """
import sys
from pathlib import Path
import numpy as np
from PIL import Image
from tflgpu.api import compile_model

model = compile_model(sys.argv[1])
_, height, width, _ = model.inputs[0].shape
(results := Path(sys.argv[3])).mkdir()
for path in sorted(Path(sys.argv[2]).iterdir()):
    picture = Image.open(path).convert("RGB").resize((width, height), Image.Resampling.BILINEAR)
    np.savez(results / path.name, *model(np.asarray(picture, np.float32)[None] / 127.5 - 1))
"""


def _processor_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def seconds_of(*arguments: str | Path) -> tuple[float, float]:
    """On the clock, and of all the process's threads."""
    start = time.perf_counter()
    used = _processor_seconds()
    subprocess.run([sys.executable, *arguments], check=True, capture_output=True)
    return time.perf_counter() - start, _processor_seconds() - used


def main(model: str, photo: str, count: str = "500") -> None:
    with tempfile.TemporaryDirectory() as scratch:
        (photos := Path(scratch, "photos")).mkdir()
        picture = Image.open(photo).convert("RGB").resize(_SIZE)
        for index in range(int(count)):
            picture.rotate(index).save(photos / f"{index}.jpg", quality=90)
        tool = ("-m", "tflgpu.tools.gpu_run", model, "--input-range=-1,1", "--input")
        seconds_of(*tool, photo)
        times: dict[str, list[tuple[float, float]]] = {"plain loop": [], "gpu-run": []}
        for repeat in range(_REPEATS):
            results = f"{scratch}/{repeat}"
            times["plain loop"].append(seconds_of("-c", _LOOP, model, photos, f"{results}-loop"))
            times["gpu-run"].append(seconds_of(*tool, photos, "--output", f"{results}-tool"))
    for name, runs in times.items():
        clock, processor = map(min, zip(*runs, strict=True))
        print(f"{name:<12} {clock:6.2f} s, and {processor:6.2f} s of CPU time")


if __name__ == "__main__":
    main(*sys.argv[1:])
