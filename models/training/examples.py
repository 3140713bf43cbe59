"""Endless, seeded streams of training examples."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from random import Random
from typing import TypeVar

from ..config import ModelConfig
from ..dialogues import Exchange
from ..tokenizer import Control, Tokenizer
from .casual import plain_form, repunctuate, roughen
from .packing import Example

Item = TypeVar("Item")

LONGEST_TARGET = 48
OWN_SHARE, KEPT_SHARE = 0.67, 0.04
FULL_REPLY = 14  # characters; shorter corpus replies are mostly acknowledgements, and are drawn less often


@dataclass(frozen=True)
class Examples:
    tokenizer: Tokenizer
    config: ModelConfig

    def of(self, exchange: Exchange, start: Control = Control.START) -> Example:
        source = self.tokenizer.source(exchange.context, self.config)
        target = [start, *self.tokenizer.encode(exchange.reply), Control.END]
        return Example(source, target[: self.config.architecture.target_length + 1])

    def rehearsing(
        self, own: Sequence[Exchange], kept: Sequence[Exchange], talk: Sequence[Example], random: Random
    ) -> Iterator[Example]:
        """A user's dialogues, among replies that must survive fine-tuning, and the model's own talk."""
        streams = self.own(own, random), self.own(kept, random, own), _epochs(talk, random)
        while True:
            yield next(random.choices(streams, (OWN_SHARE, KEPT_SHARE * bool(kept), 1 - OWN_SHARE - KEPT_SHARE))[0])

    def own(self, exchanges: Sequence[Exchange], random: Random, among: Sequence[Exchange] = ()) -> Iterator[Example]:
        """A user's dialogues. They are few, so each prompt is roughed up to stand for other ways of putting it.

        Earlier turns are drawn from `among`, or else from the dialogues themselves.
        """
        start = Control.first(self.config.decoding.voice)
        for (*earlier, prompt), reply in _epochs(exchanges, random):
            if not earlier and random.random() < 0.4:
                earlier = _any_exchange(among or exchanges, random)
            if random.random() < 0.7:
                prompt = roughen(prompt, random.choice(exchanges).context[-1], random)
            yield self.of(Exchange([*earlier, prompt], reply), start)

    def mixture(
        self, corpus: Sequence[Exchange], voice: Sequence[Exchange], voice_share: float, random: Random
    ) -> Iterator[Example]:
        from_corpus, from_voice = self._from_corpus(corpus, random), self._from_voice(voice, random)
        while True:
            source, target = next(from_voice if random.random() < voice_share else from_corpus)
            yield Example(source, target[: LONGEST_TARGET + 1])

    def _from_corpus(self, exchanges: Sequence[Exchange], random: Random) -> Iterator[Example]:
        for context, reply in _epochs(exchanges, random):
            if random.random() > 0.4 + 0.6 * len(reply) / FULL_REPLY:
                continue
            # A mention often opens the conversation, and a short context is cheaper to learn from.
            context = context[-random.randint(1, self.config.context_turns) :]
            if random.random() < 0.25:
                context = [repunctuate(plain_form(turn), random) for turn in context]
            yield self.of(Exchange(context, reply))
            if random.random() < 0.08:
                yield self.of(Exchange([reply], context[-1]), Control.BACKWARD)

    def _from_voice(self, exchanges: Sequence[Exchange], random: Random) -> Iterator[Example]:
        for (*earlier, prompt), reply in _epochs(exchanges, random):
            if random.random() < 0.15:
                yield self.of(Exchange([reply], prompt), Control.BACKWARD)
            if random.random() < 0.04:
                yield self.of(Exchange([], reply), Control.VOICE)
            if not earlier and random.random() < 0.25:
                earlier = _any_exchange(exchanges, random)
            if random.random() < 0.3:
                prompt = repunctuate(prompt, random)
            # Some go without the voice token, so that plain decoding also learns to be a bot.
            start = Control.first(voice=random.random() < 0.9)
            yield self.of(Exchange([*earlier, prompt], reply), start)


def _any_exchange(exchanges: Sequence[Exchange], random: Random) -> list[str]:
    """Turns to put before a prompt, since people change the subject without warning."""
    context, reply = random.choice(exchanges)
    return [context[-1], reply]


def _epochs(items: Sequence[Item], random: Random) -> Iterator[Item]:
    while items:
        yield from random.sample(items, len(items))
