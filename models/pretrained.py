"""An open model in Hugging Face's layout. Only JSON, a sandboxed template and safetensors are ever read."""

import json
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, get_args

from pydantic import ValidationError

from .config import LONGEST_REPLY, Decoding
from .errors import BeamchatError, first_problem
from .families import CausalShape, Family
from .folder import CONFIG

if TYPE_CHECKING:
    from .chat import Chat

TOKENIZER, WEIGHTS = "tokenizer.json", "model.safetensors"
SHARDS, TEMPLATE = "model.safetensors.index.json", "chat_template.jinja"
TOKENIZER_CONFIG, GENERATION_CONFIG = "tokenizer_config.json", "generation_config.json"
SMALL_FILES = (TOKENIZER, TOKENIZER_CONFIG, GENERATION_CONFIG, TEMPLATE, SHARDS)


@dataclass(frozen=True)
class Pretrained:
    path: Path
    decoding: ClassVar = Decoding(max_length=80, no_repeat=6)
    longest_reply: ClassVar = LONGEST_REPLY

    @cached_property
    def shape(self) -> CausalShape:
        fields = self._json(CONFIG)
        if (family := fields.get("model_type")) not in get_args(Family):
            known = ", ".join(get_args(Family))
            raise BeamchatError(f"The model's architecture is {family!r:.40}, and beamchat runs only {known}.")
        try:
            return CausalShape.model_validate(fields)
        except ValidationError as error:
            cause = first_problem(error)
            raise BeamchatError(f"beamchat cannot run the network in {self.path / CONFIG}. {cause}.") from None

    @property
    def weight_files(self) -> list[Path]:
        if (self.path / WEIGHTS).exists():
            return [self.path / WEIGHTS]
        shards = {Path(name).name for name in self._json(SHARDS).get("weight_map", {}).values()}
        return [self.path / name for name in sorted(shards) or [WEIGHTS]]

    @property
    def missing(self) -> str | None:
        """The first file that the folder lacks."""
        needed = (self.path / CONFIG, self.path / TOKENIZER, self.path / TOKENIZER_CONFIG, *self.weight_files)
        return next((path.name for path in needed if not path.is_file()), None)

    def check(self) -> None:
        """Refuse a model that cannot chat, before time is spent on its weights."""
        _ = self.shape, self.end_tokens

    @cached_property
    def chat(self) -> "Chat":
        from .chat import Chat  # its libraries are slow to import

        settings = self._json(TOKENIZER_CONFIG)
        template = self.path / TEMPLATE
        source = template.read_text("utf-8-sig") if template.exists() else settings.get("chat_template")
        if isinstance(source, list):
            source = next((each["template"] for each in source if each["name"] == "default"), None)
        if not source:
            raise BeamchatError(f"{self.path} has no chat template. Choose a model that is tuned for chat.")
        description = self._json(TOKENIZER)
        try:
            return Chat(description, source, self._named_tokens)
        except Exception as error:  # tokenizers raises nothing narrower
            raise BeamchatError(f"{self.path / TOKENIZER} or the chat template is damaged: {error}") from error

    @cached_property
    def end_tokens(self) -> frozenset[int]:
        listed = [self._json(name).get("eos_token_id") for name in (CONFIG, GENERATION_CONFIG)]
        ends = {token for ids in listed for token in (ids if isinstance(ids, list) else [ids])}
        return frozenset(token for token in (*ends, self.end_of_turn) if isinstance(token, int))

    @property
    def end_of_turn(self) -> int:
        if (name := self._named_tokens.get("eos_token")) not in self.chat.controls:
            raise BeamchatError(f"{self.path / TOKENIZER_CONFIG} names no eos_token that the tokenizer has.")
        return self.chat.controls[name]

    @property
    def _named_tokens(self) -> dict[str, str]:
        named = {name: token for name, token in self._json(TOKENIZER_CONFIG).items() if name.endswith("_token")}
        spelled = {name: token["content"] if isinstance(token, dict) else token for name, token in named.items()}
        return {name: token for name, token in spelled.items() if isinstance(token, str)}

    def _json(self, name: str) -> dict[str, Any]:
        try:
            return dict(json.loads((self.path / name).read_bytes()))
        except FileNotFoundError:
            return {}
        except (OSError, ValueError, TypeError, RecursionError) as error:
            raise BeamchatError(f"{self.path / name} is damaged: {error}") from error
