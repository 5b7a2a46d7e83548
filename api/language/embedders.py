"""The models in which a bundle keeps its embedding tables."""

import math
from collections.abc import Callable, Iterable

import numpy as np

from ...dialects.tensors import Array
from ...errors import UnsupportedModelError
from ...frontend.tflite.reader import read_model
from ..model import CompiledModel
from .files import EMBEDDERS, ModelFiles
from .loader import Loader
from .signatures import Signature, read_signatures
from .tables import host_tables

Embedder = Callable[[list[int]], Array]
"""Gives a vector for each token."""


class _OnDevice:
    def __init__(self, models: Iterable[CompiledModel]) -> None:
        self._models = {math.prod(model.inputs[0].shape): model for model in models}

    def __call__(self, tokens: list[int]) -> Array:
        length = max(length for length in self._models if len(tokens) % length == 0)
        model = self._models[length]
        calls = np.array(tokens, np.int32).reshape(-1, *model.inputs[0].shape)
        return np.stack([model(ids)[0] for ids in calls])


def load_embedder(files: ModelFiles, name: str, vocabulary_size: int, loader: Loader) -> Embedder:
    """For the input `name` of a signature."""
    model_type = EMBEDDERS[name]
    signatures: list[Signature] = []
    if files.bundle and files.has_model(model_type):
        signatures = read_signatures(read_model(files.bundle.model(model_type)))
    signatures = [each for each in signatures if len(each.inputs) == len(each.outputs) == 1]
    single = next((s for s in signatures if math.prod(*s.inputs.values()) == 1), None)
    if single is None:
        raise UnsupportedModelError(
            f"the model takes {name!r}, so it needs a bundle with a {model_type} for one token"
        )
    if tables := host_tables(single.subgraph, vocabulary_size, files):
        return tables
    parts = files.model(model_type)
    return _OnDevice(loader.compile_all(parts, signatures))
