"""The training loop: stages, validation, checkpoints and resume, on any Keras backend."""

import math
import time
from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from pathlib import Path
from random import Random

import keras

from .. import networks
from ..dialogues import Exchange
from ..errors import BeamchatError
from ..files import replacing
from ..folder import ModelFolder
from ..tokenizer import Control, Tokenizer
from ..transformer import Transformer
from .corpora import bits_per_character
from .examples import Examples
from .journal import CHECKPOINT, Journal
from .losses import CrossEntropy, summed_loss
from .optimizer import Muon
from .packing import Example
from .planning import INHERITED, Plan
from .recipe import Stage
from .rehearsal import OPENINGS, self_talk


@dataclass(frozen=True)
class Progress:
    step: int
    loss: float  # nats a token
    bits_per_character: dict[str, float] | None = None  # by validation set, at checkpoints


class Trainer:
    """Trains into `out`, which is a whole model folder from the first checkpoint on.

    With a budget of `seconds`, it skips ahead in the recipe as the time goes, so the learning rate still runs down.
    """

    def __init__(self, plan: Plan, out: Path, seconds: float | None = None) -> None:
        self.plan, self.recipe = plan, plan.recipe
        self.folder, self.checkpoint = ModelFolder(out), out / CHECKPOINT
        self.steps = sum(stage.steps for stage in self.recipe.stages)
        self.journal, self.stopping = plan.journal.model_copy(deep=True), False
        self._durations: deque[float] = deque(maxlen=8)  # the first steps are slow, while Keras traces
        self._owed = 0.0
        wanted, resuming = self.recipe.model.architecture, self.checkpoint.exists()
        replies = (exchange.reply for exchange in plan.corpus.training)
        tokenizer = self.folder.tokenizer if resuming else plan.tokenizer or Tokenizer.learn(replies, wanted.vocabulary)
        shape = wanted.model_copy(update={"vocabulary": len(tokenizer)})
        self.examples = Examples(tokenizer, self.recipe.model.model_copy(update={"architecture": shape}))
        if resuming:
            self.journal = Journal.read(out) or self.journal
            self._require_same_run()
        self.journal.budget = seconds or self.journal.budget

    def run(self) -> Iterator[Progress]:
        """Train from the last checkpoint to the recipe's end, yielding after each step. `stopping` saves and ends."""
        keras.utils.set_random_seed(self.recipe.seed)
        policy = keras.config.dtype_policy()
        keras.config.set_dtype_policy(self.recipe.precision)
        try:
            first_step = 0
            for stage in self.recipe.stages:
                if not self.stopping and (self.journal.step or 0) < first_step + stage.steps:
                    yield from self._run_stage(stage, first_step)
                first_step += stage.steps
        finally:
            keras.config.set_dtype_policy(policy)

    @cached_property
    def _teacher(self) -> Transformer | None:
        """The model that is being fine-tuned, as it was."""
        if not self.plan.base:
            return None
        networks.fill(teacher := Transformer(self.plan.base.shape), self.plan.base)
        return teacher

    def _require_same_run(self) -> None:
        out = self.folder.path
        if self.examples.config.architecture != self.folder.shape:
            raise BeamchatError(f"The checkpoint in {out} has another architecture than this run.")
        if self.folder.decoding.voice and not self.plan.voice.training:
            raise BeamchatError(f"The run in {out} learns a voice. Resume it with the same --voice.")
        if self.journal.started_from != self.plan.journal.started_from:
            raise BeamchatError(f"The run in {out} started from {self.journal.started_from}. Give the same --from.")
        if self.plan.own and self.journal.sources != self.plan.journal.sources:
            raise BeamchatError(f"The run in {out} read other dialogues. Give the same files, or --overwrite it.")
        self.journal.sources += [each for each in self.plan.journal.sources if each not in self.journal.sources]

    def _run_stage(self, stage: Stage, first_step: int) -> Iterator[Progress]:
        network, journal, last_step = self._network(stage.dropout), self.journal, first_step + stage.steps
        step = _taken(network) if journal.step is None else journal.step
        stream = self._stream(stage, Random(f"{self.recipe.seed} {first_step}"))
        stream = islice(stream, min(step - first_step, _taken(network)) * self.recipe.batch, None)
        self._began = time.monotonic() - journal.seconds
        while step < last_step:
            network.optimizer.learning_rate = stage.rate_at(step - first_step)
            network.seed_dropout(step)  # a checkpoint does not hold the random state
            nats, tokens = summed_loss(
                network, list(islice(stream, self.recipe.batch)), learn=True, teacher=self._teacher
            )
            if not math.isfinite(nats):
                raise BeamchatError(f"Training diverged at step {step + 1}. Lower the learning rate and resume.")
            journal.step = step = min(step + self._stride(step), last_step)
            journal.losses.append(round(nats / tokens, 3))
            due = _taken(network) % self.recipe.checkpoint_every == 0
            stopping = self.stopping
            yield Progress(step, nats / tokens, self._save(network) if due or stopping or step == last_step else None)
            if stopping:
                return

    def _stride(self, step: int) -> int:
        """How many of the recipe's steps the one just taken must count for, if the rest are to fit in the time left."""
        before, self.journal.seconds = self.journal.seconds, time.monotonic() - self._began
        self._durations.append(self.journal.seconds - before)
        if (time_left := (self.journal.budget or math.inf) - self.journal.seconds) <= 0:
            return self.steps
        self._owed += (self.steps - step) * min(self._durations) / time_left * (len(self._durations) > 3)
        stride = max(1, int(self._owed))
        self._owed = max(0, self._owed - stride)
        return stride

    def _stream(self, stage: Stage, random: Random) -> Iterator[Example]:
        plan, examples = self.plan, self.examples
        if not self.plan.own:
            return examples.mixture(plan.corpus.training, plan.voice.training, stage.voice_share, random)
        if not (plan.base and self._teacher):
            return examples.own(plan.voice.training, random)
        prompts = OPENINGS if plan.base.decoding.voice else [context[-1] for context, _ in plan.voice.validation]
        openings = [*map(examples.tokenizer.encode, prompts)]
        talk = self_talk(self._teacher, openings, examples.config.context_turns, random)
        return examples.rehearsing(plan.voice.training, plan.kept, talk, random)

    def _network(self, dropout: float) -> Transformer:
        network = Transformer(self.examples.config.architecture, dropout)
        optimizer = Muon(weight_decay=self.recipe.weight_decay, adam_beta_2=0.99)
        optimizer.build(network.trainable_variables)
        network.compile(optimizer, CrossEntropy())
        if self.checkpoint.exists():
            try:
                network.load_weights(self.checkpoint)
            except (OSError, ValueError) as error:
                raise BeamchatError(f"{self.checkpoint} is damaged. Start again with --overwrite.") from error
        elif self.plan.base:
            networks.fill(network, self.plan.base)
        return network

    def _save(self, network: Transformer) -> dict[str, float]:
        """The checkpoint is always the latest. For a user's own dialogues, the model beside it is the best so far."""
        voiced = Control.first(self.examples.config.decoding.voice or not self.plan.own)
        sets = {"corpus": (self.plan.corpus.validation, Control.START), "voice": (self.plan.voice.validation, voiced)}
        bits = {name: self._bits(network, held_out, start) for name, (held_out, start) in sets.items() if held_out}
        if not self.plan.own or self.journal.best is None or bits["voice"] < self.journal.best:
            self.folder.write(self.examples.config, self.examples.tokenizer, network.serialize())
            self.journal.best = bits.get("voice")
        inherited = {path.name: path.read_bytes() for path in self.plan.inherited}
        for name in INHERITED * self.plan.own:  # an overwritten model's do not carry over
            (self.folder.path / name).unlink(missing_ok=True)
            if name in inherited:
                (self.folder.path / name).write_bytes(inherited[name])
        with replacing(self.checkpoint) as draft:
            network.save_weights(draft)
        self.journal.write(self.folder.path)
        return bits

    def _bits(self, network: Transformer, exchanges: Sequence[Exchange], start: Control) -> float:
        examples = [self.examples.of(exchange, start) for exchange in exchanges]
        size = self.recipe.batch
        nats = sum(
            summed_loss(network, examples[at : at + size], learn=False)[0] for at in range(0, len(examples), size)
        )
        return bits_per_character(nats, exchanges)


def _taken(network: Transformer) -> int:
    return int(network.optimizer.iterations.numpy())
