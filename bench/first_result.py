"""Prints the seconds from the end of the imports to a model's first result, in this new process.

Point TFLGPU_CACHE_DIR and the driver's own cache at empty folders for a cold start.
"""

import argparse
import importlib
import time
from pathlib import Path

from compare import RUNTIMES, sample

from tflgpu.tools.gpu_bench.litert import open_model


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("runtime", choices=RUNTIMES)
    parser.add_argument("model", type=Path)
    args = parser.parse_args()
    importlib.import_module("ai_edge_litert.compiled_model")
    importlib.import_module("tflgpu.api.pipeline")
    details = open_model(args.model, 1).get_input_details()
    inputs = [sample(detail, None) for detail in details]
    prepare, precision = RUNTIMES[args.runtime]
    start = time.perf_counter()
    prepare(args.model, precision, inputs)()
    print(f"{args.model.stem} {args.runtime} {time.perf_counter() - start:.2f} s")


if __name__ == "__main__":
    main()
