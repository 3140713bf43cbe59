"""How each kind of model reads a conversation, and spells its reply."""

from collections.abc import Generator, Sequence
from functools import cache
from itertools import takewhile

from ..models.catalog import Model
from ..models.folder import ModelFolder
from ..models.pretrained import Pretrained
from ..models.tokenizer import Control, polish
from .batch import Opening
from .constraints import Vocabulary
from .options import Options
from .passes import Passes
from .runtimes import Runtime
from .scoring import Floats

PERSONA = "You are a friendly chat bot. Answer in one or two short sentences."
LONGEST_CONTEXT = 512  # tokens, besides the system prompt
MOST_TURNS = 21
TOKENS_AT_ONCE = 48  # other models take their turn between such stretches
KEPT_PERSONAS = 4

Reading = Generator[Opening | None, None, None]  # None after each stretch of work, then the result


class FolderReader:
    def __init__(self, model: ModelFolder, runtime: Runtime) -> None:
        self._config, self._tokenizer, self._passes = model.config, model.tokenizer, Passes(runtime, model)
        self.vocabulary = Vocabulary(cache(self._tokenizer.spelling), {Control.END.value}, polish)

    def read(self, context: Sequence[str], options: Options) -> Reading:
        source = self._passes.encode(self._tokenizer.source(context, self._config))
        start = Control.first(self._config.decoding.voice and not options.plain)
        yield Opening(start.value, self._passes.nothing, source)

    def log_likelihood(self, context: Sequence[str], reply: str) -> float:
        """The log probability of a reply, its end token included, with no control token."""
        tokens = [*self._tokenizer.encode(reply), Control.END][: self._config.architecture.target_length]
        return self._passes.log_likelihood(_finished(self.read(context, Options(plain=True))), tokens)


class PretrainedReader:
    def __init__(self, model: Pretrained, runtime: Runtime) -> None:
        self._model, self._chat, self._passes = model, model.chat, Passes(runtime, model)
        self.vocabulary = Vocabulary(cache(self._chat.spelling), model.end_tokens)
        self._openings: dict[tuple[int, ...], Floats] = {}  # system prompts' keys and values; the last used comes last

    def read(self, context: Sequence[str], options: Options) -> Reading:
        shared = self._shared_tokens(options.persona or PERSONA)
        *tokens, last = self.prompt(context, options, len(shared))
        shared = shared if tuple(tokens[: len(shared)]) == shared else ()
        past = self._openings.pop(shared, self._passes.nothing)
        if past.size:
            self._openings[shared] = past
        while (known := past.shape[2]) < len(tokens):
            end = min(known + TOKENS_AT_ONCE, len(shared) if known < len(shared) else len(tokens))
            past = self._passes.extend(past, tokens[known:end])
            if end == len(shared):
                self._openings = dict([*self._openings.items(), (shared, past)][-KEPT_PERSONAS:])
            if end < len(tokens):
                yield None
        yield Opening(last, past, self._passes.nothing)

    def prompt(self, context: Sequence[str], options: Options, system_tokens: int) -> list[int]:
        """The newest exchanges that fit. A prompt that is too long by itself loses its middle."""
        persona, turns = options.persona or PERSONA, list(context[-MOST_TURNS:])
        window = self._model.shape.max_position_embeddings
        limit = min(system_tokens + LONGEST_CONTEXT, window - (options.max_length or 0))
        turns = [_shortened(turn, 8 * LONGEST_CONTEXT) for turn in turns]
        while len(tokens := self._chat.prompt(persona, turns)) > limit and (len(turns) > 1 or len(turns[0]) > 8):
            shorter = len(turns[0]) * limit * 9 // (len(tokens) * 10)
            turns = turns[1 + len(turns) % 2 :] or [_shortened(turns[0], shorter)]
        return tokens

    def log_likelihood(self, context: Sequence[str], reply: str) -> float:
        tokens = [*self._chat.encode(reply), self._model.end_of_turn]
        return self._passes.log_likelihood(_finished(self.read(context, Options())), tokens)

    def _shared_tokens(self, persona: str) -> tuple[int, ...]:
        """What every conversation with this system prompt starts with. A template may put the date in it."""
        pairs = zip(self._chat.prompt(persona, ["a"]), self._chat.prompt(persona, ["1"]), strict=False)
        return tuple(token for token, _ in takewhile(lambda pair: pair[0] == pair[1], pairs))


def reader_for(model: Model, runtime: Runtime) -> FolderReader | PretrainedReader:
    return FolderReader(model, runtime) if isinstance(model, ModelFolder) else PretrainedReader(model, runtime)


def _finished(reading: Reading) -> Opening:
    return next(filter(None, reading))


def _shortened(text: str, limit: int) -> str:
    half = max((limit - 3) // 2, 1)
    return text if len(text) <= limit else f"{text[:half]} … {text[-half:]}"
