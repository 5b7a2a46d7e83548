"""The exceptions that tflgpu raises. Each message is written to be shown as it is."""

from pathlib import Path


class TflgpuError(Exception):
    """The base of every error that bad input or a faulty device causes."""


class ModelError(TflgpuError, ValueError):
    """A model file is missing, damaged, not a TFLite model, or past a stated limit."""


class UnsupportedModelError(ModelError):
    """A valid model uses ops that tflgpu lacks. The message lists every one."""


class CompileError(TflgpuError, ValueError):
    """The IR, or an option of the compiler, is invalid."""


class PassError(CompileError):
    """A pass failed, never settled, left invalid IR or changed a result."""

    def __init__(self, pass_name: str, problem: str) -> None:
        super().__init__(pass_name, problem)
        self.pass_name = pass_name
        self.rewrite: int | None = None
        """The number of the first rewrite that changed a result, if one did."""
        self.reproducer: Path | None = None
        self.details: list[str] = []

    def __str__(self) -> str:
        return "\n".join([" ".join(self.args), *self.details])


class InputError(TflgpuError, ValueError):
    """The arguments of a call don't fit the model's inputs."""


class DeviceError(TflgpuError, RuntimeError):
    """There is no such OpenCL device, or it can't build or hold the program."""


class StateError(TflgpuError, RuntimeError):
    """A call did not finish, so the model's state is half changed until it is reset."""


class PrecisionError(TflgpuError, OverflowError):
    """A tensor overflowed half precision, and the call could not be made again in floats."""


class TuningWarning(UserWarning):
    """A tuning file is for another device, version or target. The message says what is used."""


class PrecisionWarning(RuntimeWarning):
    """A tensor did not fit in half precision. The message says what was done about it."""
