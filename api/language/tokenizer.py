"""Text to tokens and back, by Hugging Face's tokenizers or SentencePiece's."""

import re
import secrets
from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from typing import Any

from ...errors import InputError, ModelError
from ...extras import import_llm_extra

Piece = str | int
"""Text, which stays text whatever it spells; or a marker's token."""

_SPACE = "\u2581"
"""How SentencePiece, and the tokenizers converted from it, spell a space."""

_UNPRINTABLE = [byte for byte in range(256) if byte == ord(" ") or not chr(byte).isprintable()]
_MOVED = {byte: 0x100 + index for index, byte in enumerate(_UNPRINTABLE)}
"""A byte-level vocabulary has a letter for each byte: its own if printable, or else this one."""
_BYTE_OF = {chr(_MOVED.get(byte, byte)): bytes([byte]) for byte in range(256)}


def _spelled_bytes(letters: str) -> bytes:
    return b"".join(_BYTE_OF.get(letter) or letter.encode() for letter in letters)


def check_text(text: object) -> str:
    if not isinstance(text, str):
        raise InputError(f"expected text, not a {type(text).__name__}")
    if found := re.search("[\ud800-\udfff]", text):
        raise InputError(f"the text is not valid Unicode, at character {found.start()}")
    return text


class Tokenizer(ABC):
    """Markers are the tokens that give a chat its structure, such as `<|im_end|>`.

    They are the file's control tokens, and its other added tokens that `markup` mentions.

    Spaces next to a marker are only right if the library sees the whole text at once. So it is
    taught a secret alias for each marker, and no longer knows the marker's own spelling.
    """

    first: list[int]
    """What the tokenizer's file puts before every text."""
    end: int | None = None

    def __init__(self, size: int, controls: dict[str, int], added: dict[str, int], markup: str):
        self.size = size
        self.controls = set(controls.values())
        mentioned = {
            text: token
            for text, token in added.items()
            if text in markup and re.fullmatch(r"\W.+\W", text) and not text.isspace()
        }
        self.markers = controls | mentioned
        self.spellings = {token: text for text, token in self.markers.items()}
        longest_first = sorted(self.markers, key=len, reverse=True)
        self._any_marker = re.compile(f"({'|'.join(map(re.escape, longest_first)) or '(?!)'})")
        secret = secrets.token_hex(8)
        self._aliases = {token: f"<{secret}:{token}>" for token in self.spellings}

    def split(self, markup: str) -> list[Piece]:
        """The pieces of a text in which a marker's spelling means the marker."""
        parts = enumerate(self._any_marker.split(markup))
        return [self.markers[part] if index % 2 else part for index, part in parts if part]

    def encode(self, pieces: Iterable[Piece]) -> list[int]:
        texts = (piece if isinstance(piece, str) else self._aliases[piece] for piece in pieces)
        return self._encode("".join(texts))

    def decode(self, tokens: Iterable[int]) -> str:
        """Control tokens have no text, nor have those that only pad a model's vocabulary."""
        return self._decode([t for t in tokens if t < self.size and t not in self.controls])

    def text_of(self, pieces: Iterable[Piece]) -> str:
        """As `decode` would give it."""
        shown = (piece for piece in pieces if piece not in self.controls)
        return "".join(p if isinstance(p, str) else self.spellings[p] for p in shown)

    @abstractmethod
    def token_bytes(self, token: int) -> bytes:
        """What a token adds to a text, which may be a part of a character."""

    @abstractmethod
    def _encode(self, text: str) -> list[int]: ...

    @abstractmethod
    def _decode(self, tokens: Sequence[int]) -> str: ...


def _piece_bytes(piece: str) -> bytes:
    if byte := re.fullmatch("<0x([0-9A-F]{2})>", piece):
        return bytes.fromhex(byte[1])
    return piece.replace(_SPACE, " ").encode()


class HuggingFaceTokenizer(Tokenizer):
    def __init__(self, data: bytes, markup: str) -> None:
        library = import_llm_extra("tokenizers")
        try:
            editable = library.Tokenizer.from_str(data.decode("utf-8-sig"))
            editable.padding = None
            editable.truncation = None
            self._compiled: Any = editable.compile()
        except ValueError as error:
            raise ModelError(f"the tokenizer is not a valid tokenizer.json: {error}") from None
        self._added = added = self._compiled.added_tokens
        super().__init__(
            self._compiled.get_vocab_size(),
            {token.content: index for index, token in added.items() if token.special},
            {token.content: index for index, token in added.items()},
            markup,
        )
        self._is_byte_level = "ByteLevel" in repr(editable.decoder)
        self._unknown = self._compiled.encode("\U0010fffd", add_special_tokens=False).ids

        def like(token: int, content: str) -> Any:
            flags = ("single_word", "lstrip", "rstrip", "normalized")
            return library.AddedToken(content, **{f: getattr(added[token], f) for f in flags})

        # The library can be told to take special tokens for text, and no others.
        plain = self.spellings.keys() - self.controls
        editable.add_special_tokens([like(token, self.spellings[token]) for token in plain])
        editable.add_tokens([like(token, alias) for token, alias in self._aliases.items()])
        self._compiled = editable.compile()
        self._aliased: dict[int, int] = {
            self._compiled.token_to_id(a): t for t, a in self._aliases.items()
        }
        opening = self._compiled.encode("a").ids[:1]
        self.first = [t for t in opening if t in self.controls and t not in self._unknown]

    def _encode(self, text: str) -> list[int]:
        encoding = self._compiled.encode(text, add_special_tokens=False, encode_special_tokens=True)
        tokens: list[int] = []
        for token in list[int](encoding.ids):
            if token in self.spellings and token not in self._unknown:
                # A vocabulary may hold a marker as an ordinary word too.
                letters = map(self._compiled.token_to_id, self.spellings[token])
                tokens += [letter for letter in letters if letter not in (None, token)]
            else:
                tokens.append(self._aliased.get(token, token))
        return tokens

    def _decode(self, tokens: Sequence[int]) -> str:
        return self._compiled.decode(tokens, skip_special_tokens=False)

    def token_bytes(self, token: int) -> bytes:
        piece = (token < self.size and self._compiled.id_to_token(token)) or ""
        if self._is_byte_level and token not in self._added:
            return _spelled_bytes(piece)
        return _piece_bytes(piece)


class SentencePieceTokenizer(Tokenizer):
    """SentencePiece may put a space, its dummy prefix, before a text.

    LiteRT-LM keeps that before a marker, and transformers does not: `prefixes_markers` says which.
    """

    def __init__(
        self, data: bytes, markup: str, prefixes_markers: bool, spells_bytes: bool = False
    ) -> None:
        self._spells_bytes = spells_bytes
        processor = import_llm_extra("sentencepiece").SentencePieceProcessor
        schema = import_llm_extra("sentencepiece.sentencepiece_model_pb2").ModelProto
        try:
            self._decoder: Any = processor.from_proto(data)
        except (RuntimeError, ValueError):
            raise ModelError("the tokenizer is not a valid SentencePiece model") from None
        model = schema.FromString(data)
        kinds = schema.SentencePiece
        unusual = [(i, p) for i, p in enumerate(model.pieces) if p.type != kinds.NORMAL]
        controls = {p.piece: index for index, p in unusual if p.type == kinds.CONTROL}
        added = {p.piece: index for index, p in unusual if p.type == kinds.USER_DEFINED}
        super().__init__(len(model.pieces), controls, added, markup)
        for token, alias in self._aliases.items():
            model.pieces[token].piece = alias
            model.pieces[token].type = kinds.USER_DEFINED
        self._encoder: Any = processor.from_proto(model.SerializeToString())
        self._drops_prefix = model.normalizer_spec.add_dummy_prefix and not prefixes_markers
        if self._decoder.eos_id() >= 0:
            self.end = self._decoder.eos_id()
        self.first = [self._decoder.bos_id()] if self._decoder.bos_id() >= 0 else []

    def _encode(self, text: str) -> list[int]:
        if self._spells_bytes:
            text = text.encode().decode("latin-1").translate(_MOVED)
        tokens: list[int] = self._encoder.encode(text)
        if self._drops_prefix and text.startswith(tuple(self._aliases.values())):
            return tokens[next(i for i, token in enumerate(tokens) if token in self._aliases) :]
        return tokens

    def _decode(self, tokens: Sequence[int]) -> str:
        text: str = self._decoder.decode(tokens) if tokens else ""
        return _spelled_bytes(text).decode(errors="replace") if self._spells_bytes else text

    def token_bytes(self, token: int) -> bytes:
        piece: str = self._decoder.id_to_piece(token) if token < self.size else ""
        return _spelled_bytes(piece) if self._spells_bytes else _piece_bytes(piece)
