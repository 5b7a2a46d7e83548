"""Tiny tokenizers, and .litertlm bundles that hold one with a `TinyModel`."""

import io
import json
import tempfile
from pathlib import Path

import litert_lm_builder
import numpy as np
from ai_edge_litert import schema_py_generated as schema
from litert_lm_builder.runtime.proto.embedding_metadata_pb2 import EmbeddingMetadata
from litert_lm_builder.runtime.proto.executor_metadata_pb2 import ExecutorMetadata
from litert_lm_builder.runtime.proto.llm_metadata_pb2 import LlmMetadata
from sentencepiece.sentencepiece_model_pb2 import ModelProto
from support.language_models import TinyModel
from support.language_writer import Writer
from support.tflite_builder import given, op, pack

TEMPLATE = (
    "{{ bos_token }}{% for message in messages %}"
    "<turn>{{ message.role }}\n{{ message.content | trim }}<end>\n{% endfor %}"
    "{% if add_generation_prompt %}<turn>assistant\n{% endif %}"
)
MARKERS = ["<unk>", "<s>", "<end>", "<turn>"]
START, END, TURN = 1, 2, 3
WORDS = ["user", "assistant", "system", "Who", " are", " you", "I", " am", " a", " tiny", " model"]
PIECES = [
    *(marker.encode() for marker in MARKERS),
    *(bytes([byte]) for byte in range(256)),
    *dict.fromkeys(word[:n].encode() for word in WORDS for n in range(2, len(word) + 1)),
]
"""The bytes of each token, in both tokenizers. A word is merged from its start on."""


def tokens_of(*pieces):
    """Each is one token's text or bytes."""
    return [PIECES.index(piece.encode() if isinstance(piece, str) else piece) for piece in pieces]


def _spell_bytes(data):
    """Byte-level tokenizers move the unprintable bytes up to U+0100 and beyond."""
    moved = [byte for byte in range(256) if byte <= 32 or 127 <= byte <= 160 or byte == 173]
    return "".join(chr(256 + moved.index(byte) if byte in moved else byte) for byte in data)


def tokenizer_json():
    """As in some real files, `<turn>` is added but not special."""
    spelled = [_spell_bytes(piece) for piece in PIECES]
    flags = dict.fromkeys(["single_word", "lstrip", "rstrip", "normalized"], False)
    byte_level = {"type": "ByteLevel", "add_prefix_space": False, "trim_offsets": False}
    model = {
        "type": "BPE",
        "vocab": {text: token for token, text in enumerate(spelled)},
        "merges": [[text[:-1], text[-1]] for text in spelled[len(MARKERS) + 256 :]],
        "ignore_merges": True,
    }
    added = [
        {"id": token, "content": text, "special": token != TURN, **flags}
        for token, text in enumerate(MARKERS)
    ]
    parts = {"added_tokens": added, "pre_tokenizer": byte_level, "decoder": byte_level}
    return json.dumps({"version": "1.0", "model": model, **parts}).encode()


def sentencepiece_model():
    """As in Gemma's, the markers of a turn are user-defined pieces."""
    kinds = ModelProto.SentencePiece
    model = ModelProto(
        trainer_spec={"model_type": "BPE", "byte_fallback": True, "eos_piece": "</s>"},
        normalizer_spec=dict.fromkeys(
            ["add_dummy_prefix", "remove_extra_whitespaces", "escape_whitespaces"], False
        ),
    )
    marker_kinds = [kinds.UNKNOWN, kinds.CONTROL, kinds.USER_DEFINED, kinds.USER_DEFINED]
    for text, kind in zip(MARKERS, marker_kinds, strict=True):
        model.pieces.add(piece=text, type=kind)
    for piece in PIECES[len(MARKERS) :]:
        if len(piece) == 1:
            model.pieces.add(piece=f"<0x{piece[0]:02X}>", type=kinds.BYTE)
        else:
            model.pieces.add(piece=piece.decode(), score=len(piece))
    return model.SerializeToString()


def speaker(*pieces, **options):
    """A model that answers anything with these tokens, by default `I am a tiny model.`"""
    pieces = pieces or ("I", " am", " a", " tiny", " model", ".", "<end>")
    options = {"capacity": 96, "layers": 1} | options
    return TinyModel(vocabulary=len(PIECES) + 3, says=tuple(tokens_of(*pieces)), **options)


def bundle(model, tokenizer="json", **metadata):
    """`tokenizer` is `json`, `sentencepiece` or None. `metadata` replaces fields of LlmMetadata."""
    stops = [{"token_str": text} for text in ("<end>\n", ".<end>\n")]
    usual = {"jinja_prompt_template": TEMPLATE, "start_token": {"token_str": "<s>"}}
    fields = usual | {"stop_tokens": stops} | metadata
    builder, kinds = litert_lm_builder.LitertLmFileBuilder(), litert_lm_builder.TfLiteModelType
    with tempfile.TemporaryDirectory() as folder:

        def saved(name, data):
            Path(folder, name).write_bytes(data)
            return str(Path(folder, name))

        builder.add_llm_metadata(saved("metadata.pb", LlmMetadata(**fields).SerializeToString()))
        if model.window:
            settings = {"attention_mask_settings": {"sliding_window_size": model.window}}
            executor = ExecutorMetadata(llm_executor_metadata=settings).SerializeToString()
            builder.add_executor_metadata(saved("executor.pb", executor))
        if tokenizer == "json":
            builder.add_hf_tokenizer(saved("tokenizer.json", tokenizer_json()))
        elif tokenizer == "sentencepiece":
            builder.add_sentencepiece_tokenizer(saved("tokenizer.model", sentencepiece_model()))
        builder.add_tflite_model(saved("model.tflite", bytes(model)), kinds.PREFILL_DECODE)
        if model.has_embedder:
            builder.add_tflite_model(saved("embedder.tflite", model.embedder()), kinds.EMBEDDER)
        builder.build(stream := io.BytesIO())
    return stream.getvalue()


def bundle_of(models, weights=(), metadata=None):
    """`models` and `weights` are files by the name of their `TfLiteModelType`."""
    builder = litert_lm_builder.LitertLmFileBuilder()
    with tempfile.TemporaryDirectory() as folder:

        def saved(name, data):
            Path(folder, name).write_bytes(data)
            return str(Path(folder, name))

        if metadata is not None:
            is_llm = isinstance(metadata, LlmMetadata)
            add = builder.add_llm_metadata if is_llm else builder.add_embedding_metadata
            add(saved("metadata.pb", metadata.SerializeToString()))
        builder.add_hf_tokenizer(saved("tokenizer.json", tokenizer_json()))
        for name, data in models.items():
            builder.add_tflite_model(saved(name, data), litert_lm_builder.TfLiteModelType[name])
        for name, data in dict(weights).items():
            kind = litert_lm_builder.TfLiteModelType[name]
            builder.add_tflite_weights(saved(f"{name}.bin", data), kind)
        builder.build(stream := io.BytesIO())
    return stream.getvalue()


def with_external_weights(file):
    """The model without the data of its matrices, and that data."""
    table, data = schema.ModelT.InitFromPackedBuf(file), b""
    table.externalBufferGroups, table.externalBuffers = [schema.ExternalBufferGroupT("weights")], []
    for tensor in (t for subgraph in table.subgraphs for t in subgraph.tensors):
        if tensor.buffer and len(tensor.shape) == 2:
            own = table.buffers[tensor.buffer].data.tobytes()
            tensor.externalBuffer, tensor.buffer = 100 + len(table.externalBuffers), 0
            entry = schema.ExternalBufferT(tensor.externalBuffer, 0, len(data), len(own))
            table.externalBuffers.append(entry)
            data += own
    return pack(table), data


EMBEDDED = TinyModel(vocabulary=len(PIECES), layers=1)


def embedding_bundle(are_weights_apart=False):
    """It takes 8 or 32 tokens, adds up their embeddings, and applies `EMBEDDED`'s first query."""
    writer, signatures = Writer(EMBEDDED, 2), {}
    for length in 8, 32:
        rows = given(np.zeros((1, length, EMBEDDED.width), np.float32))
        mask = given(np.zeros((1, length), np.float32))
        total = op(
            "SUM", op("MUL", rows, op("RESHAPE", mask, [1, length, 1])), [1], keep_dims=False
        )
        encodings = writer.linear(total, ("q", 0))
        encodings.shape = (1, EMBEDDED.width)
        inputs = {"embeddings": rows, "input_mask": mask}
        signatures[f"encoder_1x{length}"] = inputs, {"encodings": encodings}
    models = {"TEXT_ENCODER": writer.file(signatures), "EMBEDDER": EMBEDDED.embedder()}
    weights = {}
    for name in models if are_weights_apart else ():
        models[name], weights[name] = with_external_weights(models[name])
    ends = {"bos_token": {"token_ids": {"ids": [START]}}, "eos_token": {"token_str": "<end>"}}
    return bundle_of(models, weights, EmbeddingMetadata(**ends))


def embedding_of(*pieces, dimensions=None):
    rows = EMBEDDED.parameters["table"][0][[START, *tokens_of(*pieces), END]]
    vector = (EMBEDDED.parameters["q", 0][0] @ rows.sum(0))[:dimensions]
    return vector / np.linalg.norm(vector)


def write_tokenizer_folder(folder):
    """The files of a Hugging Face repository that say how to talk to its model."""
    folder.mkdir(exist_ok=True)
    (folder / "tokenizer.json").write_bytes(tokenizer_json())
    config = {"chat_template": TEMPLATE, "bos_token": "<s>", "eos_token": {"content": "<end>"}}
    (folder / "tokenizer_config.json").write_text(json.dumps(config))
    return folder
