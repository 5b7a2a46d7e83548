"""Times a bundle of Gemma 4 E2B's form and size: python bench/gemma4.py FOLDER [PRECISION]

Its weights are random. Writing it takes 2.2 GB in FOLDER, and about 12 GB of memory.
"""

import statistics
import sys
import time
from pathlib import Path
from typing import Any

from workloads import GEMMA_4_E2B

from tflgpu.api import LanguageModel
from tflgpu.api.language.files import ModelFiles
from tflgpu.atomic import atomic_output
from tflgpu.runtime.programs.blobs import Blob

CONTEXTS = (4096, 32_000)
POSITIONS = (129, 3073)
_TIMED_TOKENS = 50


def bundle_in(folder: Path) -> Path:
    if not (path := folder / "gemma4_e2b_form.litertlm").exists():
        with atomic_output(path) as draft:
            draft.write_bytes(bytes(GEMMA_4_E2B))
    return path


def _milliseconds(model: LanguageModel, tokens: list[int]) -> float:
    start = time.perf_counter()
    model.feed(tokens)
    return 1000 * (time.perf_counter() - start)


def _prompt_and_token(model: LanguageModel, length: int) -> tuple[float, float]:
    model.reset()
    prompt = _milliseconds(model, list(range(3, 3 + length)))
    return prompt, statistics.median(_milliseconds(model, [7 + n]) for n in range(_TIMED_TOKENS))


def _bytes_on_the_device() -> int:
    blobs: Any = Blob._live  # pyright: ignore[reportPrivateUsage]
    return sum(buffer.size for blob in blobs.values() for buffer in blob.buffers.values())


def measure(path: Path, precision: str, context: int) -> None:
    start = time.perf_counter()
    model = LanguageModel(path, precision, context=context)
    print(f"context {context}, {precision}: ready after {time.perf_counter() - start:.1f} s")
    for position in POSITIONS:
        _prompt_and_token(model, position)  # A warm-up.
        prompt, token = _prompt_and_token(model, position)
        print(
            f"  a prompt of {position}: {prompt:.1f} ms; then a token: {token:.2f} ms", flush=True
        )
    in_file = len(ModelFiles(path).model().file)
    print(f"  weights on the device: {_bytes_on_the_device() / in_file:.2f} times the model's file")


if __name__ == "__main__":
    for length in CONTEXTS:
        measure(bundle_in(Path(sys.argv[1])), (*sys.argv[2:], "f16")[0], length)
