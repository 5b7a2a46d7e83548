"""A tiny classifier with a photo and labels, and a tiny language model.

Run as a module, it writes them where it stands.
"""

from pathlib import Path

import numpy as np
from PIL import Image
from support.bundles import bundle, speaker, write_tokenizer_folder
from support.tflite_builder import SAME, build, given, op, result

LABELS = ["red", "green", "blue", "not red", "not green", "not blue"]
SHAPE = (1, 16, 16, 3)


def classifier():
    """Says which colour a picture has, in three kernels. Its tensors are named as below."""
    image = given(np.zeros(SHAPE, np.float32), name="image")
    colours = np.concatenate([np.eye(3), -np.eye(3)]).reshape(6, 1, 1, 3)
    weights = np.tile(colours / 3, (1, 3, 3, 1)).astype(np.float32)
    window = {"padding": SAME, "stride_h": 2, "stride_w": 2}
    bias = np.zeros(6, np.float32)
    features = op("CONV_2D", image, weights, bias, out=result(name="features"), **window)
    pooled = op("MEAN", features, [1, 2], out=result(name="pooled"), keep_dims=False)
    return build(op("SOFTMAX", pooled, out=result(name="scores"), beta=1.0), signatures=["serve"])


def transcriber():
    """An encoder, and a decoder that says the number of tokens in its cache."""
    encoded = op("TANH", given(np.zeros((1, 8), np.float32), name="audio"))
    token, position = (given(np.int32([0]), name=name) for name in ("token", "position"))
    heard = given(np.zeros((1, 8), np.float32), name="encoded")
    cache = given(np.zeros((7, 8), np.float32), name="cache")
    # The rows of tokens 0 to n add up to a score for n + 1 alone, and one against 0.
    table = (np.eye(8, k=1) - np.eye(8)).astype(np.float32)
    row = op("GATHER", table, token, out=result())
    start = op("CONCATENATION", position, [0], axis=0)
    updated = op("DYNAMIC_UPDATE_SLICE", cache, row, start)
    logits = op("MUL", op("SUM", updated, [0], keep_dims=True), heard)
    return build(encoded, [logits, updated], signatures=["encode", "decode"])


def write(folder):
    (folder / "speech.tflite").write_bytes(transcriber())
    (folder / "model.tflite").write_bytes(classifier())
    (folder / "labels.txt").write_text("".join(f"{label}\n" for label in LABELS))
    Image.new("RGB", (40, 30), (20, 230, 90)).save(folder / "photo.jpg")
    (folder / "model.litertlm").write_bytes(bundle(speaker()))
    (folder / "llm.tflite").write_bytes(bytes(speaker()))
    write_tokenizer_folder(folder / "tokenizer")


if __name__ == "__main__":
    write(Path())
