"""Run one file with `lit -v tests/filecheck/passes/merge_padding.mlir`, or all with pytest."""

import os
import sysconfig
from pathlib import Path

import lit.formats

config = globals()["config"]
lit_config = globals()["lit_config"]
here = Path(__file__).parent
repository = here.parents[1]

config.name = "tflgpu"
config.test_format = lit.formats.ShTest()
config.suffixes = [".mlir"]
config.test_source_root = str(here)
config.test_exec_root = lit_config.params.get("exec_root", str(repository / "build" / "lit"))
config.environment["PATH"] = os.pathsep.join([sysconfig.get_path("scripts"), os.environ["PATH"]])
config.environment["OPENBLAS_NUM_THREADS"] = "1"
config.substitutions.append(("%examples", f'"{repository / "examples"}"'))
