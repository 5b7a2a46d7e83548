"""Says what a file is, when it is no TFLite model."""

from ...errors import ModelError

MLIR_BYTECODE = b"ML\xefR"

_OTHER_FORMATS = {
    MLIR_BYTECODE: "MLIR bytecode; turn it into text with mlir-opt",
    b"PK\x03\x04": "a zip archive, such as a .task bundle or a PyTorch file; unpack it",
    b"\0\0PK\x03\x04": "a zip archive, such as a .task bundle; unpack it",
    b"version https://git-lfs": "a Git LFS pointer; fetch the model with `git lfs pull`",
    b"\x89HDF": "an HDF5 file, such as a Keras model; convert it to .tflite",
    b"\x1f\x8b": "a gzip archive; unpack it",
    b"GGUF": "a GGUF model",
    b"<": "an HTML or XML page, perhaps from a failed download",
    b"\x08\x01\x12": "a TensorFlow SavedModel; convert it to .tflite",
    b"\x08": "an ONNX model; convert it to .tflite",
}


def check_format(head: bytes) -> None:
    if not head:
        raise ModelError("the model file is empty")
    if head[4:8] == b"TFL3":
        return
    for magic, description in _OTHER_FORMATS.items():
        if head.startswith(magic):
            raise ModelError(f"not a TFLite model: it looks like {description}")
    raise ModelError("not a TFLite model: the TFL3 identifier is missing")
