"""From a user's dialogues to a training run that suits them."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from random import Random
from statistics import fmean

from ..catalog import local_model, on_hub
from ..config import LONGEST_BLOCKED, LONGEST_REPLY, Architecture, Decoding, ModelConfig
from ..dialogues import Exchange, Reading, read_dialogues
from ..errors import BeamchatError
from ..folder import ModelFolder
from ..tokenizer import KANA, Tokenizer, normalize
from .corpora import Corpus
from .examples import OWN_SHARE
from .journal import Journal
from .recipe import Recipe, Stage

FEW = 5000  # exchanges; of fewer than this, each is meant to be learned, and none is held out
CARE = "care.jsonl"
INHERITED = ("LICENSE.md", CARE)
MINUTES = 4
SAMPLE = 500
BATCH, USUAL_REPLY = 96, 24  # examples, and tokens
SMALL = Architecture(width=128, feed_forward=512, encoder_layers=2, decoder_layers=2)
SMALL_UP_TO = 50_000  # exchanges
MOST_TURNS = 9  # as many as the bot sends; a model reads its own `context_turns` of them
TOKENIZER_TEXTS = 200_000


@dataclass(frozen=True)
class Plan:
    recipe: Recipe
    corpus: Corpus = field(default_factory=Corpus)
    voice: Corpus = field(default_factory=Corpus)
    tokenizer: Tokenizer | None = None  # else one is learned from the corpus
    base: ModelFolder | None = None  # whose weights it starts from
    journal: Journal = field(default_factory=Journal)
    remarks: Sequence[str] = ()  # what was chosen, and why
    own: bool = False  # the voice is a user's own dialogues, and there is no corpus

    @property
    def inherited(self) -> list[Path]:
        """The files of the base model that go with any model made from it."""
        return [path for name in INHERITED if self.base and (path := self.base.path / name).exists()]

    @property
    def kept(self) -> list[Exchange]:
        """How the base model meets talk of self-harm, which no character may unlearn."""
        files = [path for path in self.inherited if path.name == CARE]
        return [*map(_normalized, read_dialogues(files).exchanges())] if files else []


def plan_for(reading: Reading, start: str | None) -> Plan:
    """`start` is `scratch`, or the model to fine-tune. Without it, the replies' language decides."""
    exchanges = [_normalized(exchange) for exchange in reading.exchanges()]
    sample = _sample(exchanges, SAMPLE)
    japanese = sum(bool(KANA.search(reply)) for _, reply in sample) / len(sample)
    reason = "as asked" if start else f"since {japanese:.0%} of the replies are in Japanese"
    start = start or ("ja" if japanese >= 0.5 else "scratch")
    if start == "scratch":
        shape = SMALL if len(exchanges) <= SMALL_UP_TO else Architecture()
        base, tokenizer, config = None, _tokenizer(exchanges, shape.vocabulary), ModelConfig(architecture=shape)
        remarks = [f"Training from scratch with a new tokenizer, {reason}. --from ja fine-tunes the bundled model."]
    else:
        base = _tunable(start)
        start, tokenizer, config = base.path.name, base.tokenizer, base.config
        remarks = [f"Fine-tuning the model {start}, {reason}. --from scratch starts a new one."]

    replies = [tokenizer.encode(reply) for _, reply in _sample(exchanges, FEW)]
    if too_long := sum(len(reply) >= config.architecture.target_length for reply in replies):
        share, limit = too_long / len(replies), config.architecture.target_length
        remarks.append(f"{share:.1%} of the replies are over {limit} tokens long. Only their beginnings are learned.")
    decoding = Decoding(
        max_length=min(LONGEST_REPLY, max(Decoding().max_length, max(map(len, replies)) + 8)),
        no_repeat=next((n for n in range(3, LONGEST_BLOCKED + 1) if not any(_repeats(r, n) for r in replies)), 0),
        voice=config.decoding.voice,  # the control token keeps the character apart from what the model knew
    )
    recipe = _recipe(
        config.model_copy(update={"decoding": decoding}), len(exchanges), fmean(map(len, replies)), bool(base)
    )
    journal = Journal(
        started_from=start, budget=60 * MINUTES, sources=[source.provenance for source in reading.sources]
    )
    return Plan(recipe, Corpus(), _split(exchanges), tokenizer, base, journal, remarks, own=True)


def _recipe(config: ModelConfig, exchanges: int, reply_tokens: float, tuning: bool) -> Recipe:
    batch = round(BATCH * USUAL_REPLY / min(max(reply_tokens, USUAL_REPLY), LONGEST_REPLY))  # for the memory's sake
    passes = max(4, 1000 / math.sqrt(exchanges))  # 70 for 200 exchanges, and 10 for 10,000
    steps = max(100, round(passes * exchanges / batch * (1 / OWN_SHARE if tuning else 3)))
    stage = Stage(steps=steps, learning_rate=(0.0013 if tuning else 0.004, 0), voice_share=1, dropout=0.1)
    return Recipe(
        model=config,
        stages=[stage],
        batch=batch,
        weight_decay=0 if tuning else 0.1,
        precision="float32",  # bfloat16 is many times slower on a processor that lacks it
        checkpoint_every=100,
    )


def _tokenizer(exchanges: list[Exchange], size: int) -> Tokenizer:
    # SentencePiece passes over a long text, and needs room for each character.
    texts = [text[:1000] for context, reply in _sample(exchanges, TOKENIZER_TEXTS) for text in (context[-1], reply)]
    return Tokenizer.learn(texts, max(size, len(set("".join(texts))) + 1000))


def _tunable(name: str) -> ModelFolder:
    if on_hub(name) or not isinstance(model := local_model(name), ModelFolder):
        raise BeamchatError(f"Cannot fine-tune {name}. Give --from ja, scratch, or a folder that beamchat trained.")
    return model


def _normalized(exchange: Exchange) -> Exchange:
    return Exchange([*map(normalize, exchange.context[-MOST_TURNS:])], normalize(exchange.reply))


def _split(exchanges: list[Exchange]) -> Corpus:
    """Only a prompt that comes once is held out. One that is repeated is meant to be learned."""
    counts = Counter(context[-1] for context, _ in exchanges)
    lone = [exchange for exchange in exchanges if counts[exchange.context[-1]] == 1]
    if len(lone) < FEW:
        return Corpus(exchanges, _sample(exchanges, SAMPLE))
    held_out = _sample(lone, min(SAMPLE, len(lone) // 50))
    prompts = {context[-1] for context, _ in held_out}
    return Corpus([exchange for exchange in exchanges if exchange.context[-1] not in prompts], held_out)


def _sample(exchanges: list[Exchange], count: int) -> list[Exchange]:
    return Random(0).sample(exchanges, min(count, len(exchanges)))


def _repeats(tokens: Sequence[int], n: int) -> bool:
    grams = [tuple(tokens[at : at + n]) for at in range(len(tokens) - n + 1)]
    return len(set(grams)) < len(grams)
