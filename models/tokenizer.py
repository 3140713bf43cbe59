"""Subword tokens with byte fallback, and the layout of a conversation as the encoder reads it."""

import io
import re
import unicodedata
from collections.abc import Iterable, Sequence
from enum import IntEnum
from typing import Self

from sentencepiece import SentencePieceProcessor, SentencePieceTrainer

from .config import ModelConfig
from .errors import BeamchatError


class Control(IntEnum):
    """Tokens that no text encodes to. The decoder's first token chooses what it writes."""

    PAD = 0
    UNKNOWN = 1
    START = 2  # a reply as anyone might give it
    END = 3
    TURN = 4  # closes each turn of the context
    VOICE = 5  # a reply in the bot's own voice
    BACKWARD = 6  # the prompt that the encoded reply answers

    @classmethod
    def first(cls, voice: bool) -> "Control":
        return cls.VOICE if voice else cls.START


KANA = re.compile("[ぁ-ゖァ-ヺ]")
_MARKS_AFTER_JAPANESE = re.compile(r"(?<=[、-ヿ一-鿿])[0-9A-Za-z]*(?:[!?~]|\.\.\.)+")
_SPACE_MARK = "▁".encode()  # SentencePiece's own sign for a space, so it must be spelled in bytes
_FULL_WIDTH = str.maketrans("!?~", "！？〜")


def normalize(text: str) -> str:
    """NFKC, with each run of white space as one space."""
    return " ".join(unicodedata.normalize("NFKC", text).split())


def polish(text: str) -> str:
    """A reply as it is shown, with the full-width marks that NFKC took from Japanese put back."""
    return _MARKS_AFTER_JAPANESE.sub(lambda marks: marks[0].translate(_FULL_WIDTH).replace("...", "…"), text).strip()


def lay_out(turns: Sequence[Sequence[int]], limit: int) -> list[int]:
    """Join a context's turns, newest first, so that the prompt always has the same positions and is cut last."""
    return [token for turn in reversed(turns) for token in (*turn, Control.TURN)][:limit] or [Control.TURN]


class Tokenizer:
    """A SentencePiece unigram model."""

    def __init__(self, serialized: bytes) -> None:
        self.serialized = serialized
        self._pieces = SentencePieceProcessor(model_proto=serialized)

    @classmethod
    def learn(cls, texts: Iterable[str], size: int) -> Self:
        """Learn up to `size` tokens; a small corpus gives fewer."""
        serialized = io.BytesIO()
        try:
            SentencePieceTrainer.train(
                sentence_iterator=map(normalize, texts),
                model_writer=serialized,
                vocab_size=size,
                hard_vocab_limit=False,
                byte_fallback=True,
                character_coverage=0.9998,
                max_sentencepiece_length=8,
                normalization_rule_name="identity",
                add_dummy_prefix=False,
                pad_id=Control.PAD.value,
                unk_id=Control.UNKNOWN.value,
                bos_id=Control.START.value,
                eos_id=Control.END.value,
                control_symbols=[f"<{token.name.lower()}>" for token in Control if token > Control.END],
                minloglevel=2,
            )
        except RuntimeError as error:
            raise BeamchatError(f"Cannot learn {size} tokens; try a larger vocabulary. {error}") from error
        return cls(serialized.getvalue())

    def __len__(self) -> int:
        return len(self._pieces)

    def encode(self, text: str) -> list[int]:
        # JSON can carry half a surrogate pair, which is not UTF-8.
        first, *rest = normalize(text).encode(errors="replace").split(_SPACE_MARK)
        tokens = list(self._pieces.encode(first))
        for part in rest:
            tokens += [self._pieces.piece_to_id(f"<0x{byte:02X}>") for byte in _SPACE_MARK] + self._pieces.encode(part)
        return tokens

    def source(self, context: Sequence[str], config: ModelConfig) -> list[int]:
        """A conversation as the encoder reads it, in training and in serving alike."""
        return lay_out([*map(self.encode, context[-config.context_turns :])], config.architecture.source_length)

    def spelling(self, token: int) -> bytes:
        """A token's UTF-8. A control token has none."""
        return b"" if token < len(Control) else spell_piece(self._pieces.id_to_piece(token))


def spell_piece(piece: str) -> bytes:
    """The UTF-8 that a token in SentencePiece's notation stands for."""
    return bytes.fromhex(piece[3:5]) if re.fullmatch("<0x[0-9A-F]{2}>", piece) else piece.replace("▁", " ").encode()
