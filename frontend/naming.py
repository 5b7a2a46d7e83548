"""Refuses to write a model under a name that stands for another format."""

from pathlib import Path

from ..errors import CompileError

_OTHER_FORMATS = {
    ".litertlm": "a LiteRT-LM bundle",
    ".task": "a MediaPipe bundle",
    ".mlirbc": "MLIR bytecode",
    ".onnx": "an ONNX model",
    ".pb": "a TensorFlow graph",
    ".gguf": "a GGUF model",
    ".safetensors": "weights",
    **dict.fromkeys((".keras", ".h5"), "a Keras model"),
    **dict.fromkeys((".pt", ".pth", ".pte"), "a PyTorch model"),
    **dict.fromkeys((".npy", ".npz"), "NumPy arrays"),
    **dict.fromkeys((".png", ".svg", ".pdf"), "a drawing, which Graphviz makes from -t dot"),
}
"""A model under such a name would pass for what it is not."""


def check_output_name(path: Path) -> None:
    if other := _OTHER_FORMATS.get(path.suffix.lower()):
        raise CompileError(
            f"can't write {path}, since its name stands for {other}; write a .mlir or a .tflite"
        )
