"""Builds exported C, and calls it."""

import shutil
import subprocess
from dataclasses import replace
from io import BytesIO
from pathlib import Path
from typing import NamedTuple

import pytest
from xdsl.context import Context

from tflgpu.api import CompiledModel
from tflgpu.api.pipeline import compiler_for
from tflgpu.dialects.opencl import programs_of
from tflgpu.runtime import cache
from tflgpu.runtime.c.__main__ import bundled_environment
from tflgpu.runtime.c_export import export_c
from tflgpu.runtime.drivers.devices import select_device
from tflgpu.runtime.execution.state import State
from tflgpu.runtime.programs.program import from_ir

HERE = Path(__file__).parent
STRICT = ["-std=c99", "-Wall", "-Wextra", "-pedantic", "-Werror"]
SANITIZERS = ["-fsanitize=address,undefined", "-fno-sanitize-recover=all"]
OK, ARGUMENT, WEIGHTS, NO_DEVICE, NEEDS, BUILD, MEMORY, DEVICE, PRECISION, STATE = range(10)
RESET = ord("r"), ()

needs_cc = pytest.mark.skipif(not shutil.which("cc"), reason="there is no C compiler")


def compiled(module, target=None, precision="f32", **features):
    module = module.clone()
    compiler = compiler_for(select_device(), target, precision)
    # Only the Python runtime can give PoCL the sixteen lanes that its LLVM does not see.
    if select_device().has_wide_functions and compiler.lanes == 16:
        compiler = replace(compiler, lanes=8)
    replace(compiler, **features).apply(Context(), module)
    return module


def build(output, *words):
    subprocess.run(["cc", *words, "-ldl", "-o", output], check=True)
    return output


def execute(*command, given=b"", **environment):
    # Drivers leak, and NVIDIA's needs addresses that the sanitizer would keep for itself.
    environment["ASAN_OPTIONS"] = "detect_leaks=0:protect_shadow_gap=0"
    if select_device().is_bundled:
        # Intel's GPU driver loads a library in a way that the sanitizer refuses. Here is no driver.
        environment.setdefault("OCL_ICD_VENDORS", HERE)
    environment = bundled_environment() | {name: str(v) for name, v in environment.items()}
    return subprocess.run(command, input=given, capture_output=True, env=environment, check=False)


class Reply(NamedTuple):
    status: int
    message: str
    outputs: list[bytes]


class Exported:
    """A compiled module behind c_calls.c. A call is a signature's number and its inputs."""

    def __init__(self, module, folder, *options):
        export_c(module, folder)
        self.programs, self.weights = [*map(from_ir, programs_of(module))], folder / "model.bin"
        sources = folder / "model.c", HERE / "c_calls.c"
        self.caller = build(folder / "calls", *STRICT, *options, f"-I{folder}", *sources)

    def replies(self, calls, **environment):
        script = b"".join(bytes([s]) + b"".join(x.tobytes() for x in xs) for s, xs in calls)
        # So that the self-test is built once a session.
        environment.setdefault("KERNEL_CACHE", cache.folder() / "c")
        done = execute(self.caller, self.weights, given=script, **environment)
        assert done.returncode == 0, done.stderr.decode()
        stream, replies = BytesIO(done.stdout), []
        for signature, _ in calls:
            (status,), message = stream.read(1), b"".join(iter(lambda: stream.read(1), b"\0"))
            tensors = self.programs[signature].outputs if signature < len(self.programs) else ()
            replies.append(
                Reply(status, message.decode(), [stream.read(t.nbytes) for t in tensors])
            )
        return replies

    def failure(self, **environment):
        """The status and the message, where it can't be created."""
        return self.replies([RESET], **environment)[0][:2]

    def in_python(self, calls):
        state = State()
        models = [CompiledModel(program, None, state) for program in self.programs]
        for call in calls:
            outputs = state.reset() if call is RESET else models[call[0]](*call[1])
            yield Reply(OK, "", [y.tobytes() for y in outputs or ()])

    def check(self, calls, **environment):
        """Every bit must be the same as from Python."""
        expected = list(self.in_python(calls))
        assert self.replies(calls, **environment) == expected
        return expected
