"""Turns a text into one vector, with a bundle's text encoder."""

import numpy as np

from ...dialects.signatures import usual_name
from ...dialects.tensors import Array
from ...errors import ModelError, UnsupportedModelError
from ...frontend.tflite.reader import read_model
from ..model import CompiledModel
from .chat_format import ChatFormat
from .decoder import ContextFullError
from .embedders import load_embedder
from .files import EMBEDDERS, TEXT_ENCODER, ModelFiles
from .loader import Loader
from .settings import read_proto, spelled
from .signatures import Signature, read_signatures

_MASKS = ("input_mask", "attention_mask", "mask")


def _length(signature: Signature) -> int:
    """0 if it is no encoder that tflgpu can drive."""
    inputs = signature.inputs
    is_known = inputs.keys() <= {"tokens", *EMBEDDERS, *_MASKS} and len(signature.outputs) == 1
    masks = [inputs[name] for name in _MASKS if name in inputs]
    return masks[0][1] if is_known and masks and len(masks[0]) == 2 and masks[0][0] == 1 else 0


class Encoder:
    """There is a signature for each of several lengths, which is compiled at its first use."""

    def __init__(
        self, files: ModelFiles, loader: Loader, form: ChatFormat, context: int | None
    ) -> None:
        assert files.bundle
        self._loader = loader
        self._form = form
        self._parts = files.model(TEXT_ENCODER)
        signatures = list(filter(_length, read_signatures(read_model(self._parts))))
        if not signatures:
            raise UnsupportedModelError(
                f"the bundle's {TEXT_ENCODER} has no signature that takes just a text and its mask"
            )
        self._signatures = {_length(each): each for each in signatures}
        self.capacity = min(max(self._signatures), context or max(self._signatures))
        metadata = read_proto(files.bundle, "embedding_metadata", "EmbeddingMetadata")
        self._start = form.tokens_of(spelled(metadata.bos_token)) if metadata else []
        self._end = form.tokens_of(spelled(metadata.eos_token)) if metadata else []
        self._embedders = {
            name: load_embedder(files, name, form.tokenizer.size, loader)
            for name in EMBEDDERS.keys() & signatures[0].inputs.keys()
        }
        self._models: dict[int, CompiledModel] = {}
        self.size = self._model(min(self._signatures)).outputs[0].shape[-1]

    def _model(self, length: int) -> CompiledModel:
        if length not in self._models:
            self._models[length] = self._loader.compile(self._parts, self._signatures[length])
        return self._models[length]

    def tokens_of(self, text: str) -> list[int]:
        tokens = self._start + self._form.tokenizer.encode([text]) + self._end
        if len(tokens) > self.capacity:
            raise ContextFullError(
                f"a text has {len(tokens)} tokens, and the model takes {self.capacity}; split it"
            )
        return tokens

    def __call__(self, tokens: list[int]) -> Array:
        length = min(each for each in self._signatures if each >= len(tokens))
        model = self._model(length)
        padded = tokens + [0] * (length - len(tokens))

        def fed(name: str) -> Array:
            if name in self._embedders:
                return self._embedders[name](padded)
            return np.array(padded) if name == "tokens" else np.arange(length) < len(tokens)

        (vector,) = model(
            *(
                fed(usual_name(x.port.signature_name or "")).astype(x.dtype).reshape(x.shape)
                for x in model.inputs
            )
        )
        if vector.size != self.size:
            raise UnsupportedModelError(f"the bundle's {TEXT_ENCODER} does not pool its tokens")
        if not np.isfinite(vector).all():
            raise ModelError("the model gave an embedding that is not finite")
        return vector.reshape(-1).astype(np.float32)
