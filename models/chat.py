"""A pretrained model's tokenizer and chat template. People's text never becomes a control token."""

import json
import re
import secrets
from collections.abc import Sequence
from datetime import datetime
from typing import Any, NoReturn

from jinja2 import TemplateError
from jinja2.sandbox import ImmutableSandboxedEnvironment
from tokenizers import AddedToken, Tokenizer

from .errors import BeamchatError
from .tokenizer import spell_piece

# Byte-level tokenizers write a printable byte as itself, and the others as the characters from U+0100 on.
_PRINTABLE = [*range(33, 127), *range(161, 173), *range(174, 256)]
_BYTES = {chr(byte): byte for byte in _PRINTABLE}
_BYTES |= {chr(256 + n): byte for n, byte in enumerate(sorted({*range(256)} - {*_PRINTABLE}))}
_TURN = re.compile("\ue000([0-9]+)\ue001")


class Chat:
    """Control tokens are renamed to secrets. The template's are translated, and then people's text is put in."""

    def __init__(self, description: dict[str, Any], template: str, named_tokens: dict[str, str]) -> None:
        added, secret = description.get("added_tokens") or [], secrets.token_hex(8)
        controls = [token for token in added if token["special"] or token["content"].startswith("<")]
        self.controls: dict[str, int] = {token["content"]: token["id"] for token in controls}
        self._aliases = {token["content"]: f"<{secret}{token['id']}>" for token in controls}
        self._control_pattern = re.compile("|".join(map(re.escape, sorted(self.controls, key=len)[::-1])) or "(?!)")
        bare: dict[str, Any] = description | {"added_tokens": [], "truncation": None, "padding": None}
        self._tokenizer = Tokenizer.from_str(json.dumps(bare))
        self._ids: dict[int | None, int] = {}  # the library numbers added tokens afresh
        for token in added:
            name = self._aliases.get(token["content"], token["content"])
            flags = {flag: token.get(flag, False) for flag in ("lstrip", "rstrip", "normalized")}
            self._tokenizer.add_tokens([AddedToken(name, **flags)])
            self._ids[self._tokenizer.token_to_id(name)] = token["id"]
        self._control_ids = {*self.controls.values()}
        self._added = {t["id"]: b"" if t["id"] in self._control_ids else t["content"].encode() for t in added}
        self._size = self._tokenizer.get_vocab_size(with_added_tokens=False)
        self._byte_level = '"ByteLevel"' in json.dumps(description.get("decoder"))
        environment = ImmutableSandboxedEnvironment(
            trim_blocks=True, lstrip_blocks=True, extensions=["jinja2.ext.loopcontrols"]
        )
        known = {"raise_exception": _refuse, "strftime_now": lambda pattern: datetime.now().strftime(pattern)}
        self._template = environment.from_string(template, known | named_tokens)

    def prompt(self, system: str, turns: Sequence[str]) -> list[int]:
        """The tokens that ask for a reply. The last turn is a person's, and the turns before it alternate."""
        texts = [system, *turns]
        roles = ["system", *(("assistant", "user")[(len(turns) - n) % 2] for n in range(len(turns)))]
        messages = [{"role": role, "content": f"\ue000{n}\ue001"} for n, role in enumerate(roles)]
        try:
            frame = self._template.render(messages=messages, add_generation_prompt=True, enable_thinking=False)
        except (TemplateError, TypeError) as error:
            if roles[1] == "assistant":  # some templates insist that a person speaks first
                return self.prompt(system, turns[1:])
            raise BeamchatError(f"The model's chat template refused the conversation: {error}") from error
        frame = self._control_pattern.sub(lambda control: self._aliases[control[0]], frame)
        return self.encode(_TURN.sub(lambda turn: texts[int(turn[1])].strip(), frame))

    def encode(self, text: str) -> list[int]:
        tokens: list[int] = []
        # JSON can carry half a surrogate pair, which is not UTF-8.
        for token in self._tokenizer.encode(text.encode(errors="replace").decode(), add_special_tokens=False).ids:
            if token in self._control_ids and token not in self._ids:  # a vocabulary can hold one as a plain piece
                letters = map(self._tokenizer.token_to_id, self._tokenizer.id_to_token(token) or "")
                tokens += [letter for letter in letters if letter is not None]
            else:
                tokens.append(self._ids.get(token, token))
        return tokens

    def spelling(self, token: int) -> bytes:
        """A token's UTF-8. A control token has none, nor has a row that only pads the embedding."""
        if token in self._added or token >= self._size:
            return self._added.get(token, b"")
        piece = self._tokenizer.id_to_token(token) or ""
        return bytes(_BYTES.get(letter, 0xFF) for letter in piece) if self._byte_level else spell_piece(piece)


def _refuse(message: str) -> NoReturn:
    raise TemplateError(message)
