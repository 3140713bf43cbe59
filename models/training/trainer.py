"""The training loop: stages, validation, checkpoints and resume, on any Keras backend."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from random import Random

import keras

from ..errors import BeamchatError
from ..files import replacing
from ..folder import ModelFolder
from ..packing import Example, pack
from ..tokenizer import Control, Tokenizer
from ..transformer import Transformer
from .corpora import Corpus, Exchange, bits_per_character
from .examples import Examples
from .optimizer import Muon
from .recipe import Recipe, Stage

CHECKPOINT = "checkpoint.weights.h5"


@dataclass(frozen=True)
class Progress:
    step: int
    loss: float  # nats a token
    bits_per_character: dict[str, float] | None = None  # by validation set, at checkpoints


class Trainer:
    """Trains into `out`, which is a whole model folder from the first checkpoint on."""

    def __init__(self, recipe: Recipe, corpus: Corpus, voice: Corpus, out: Path) -> None:
        self.recipe, self.corpus, self.voice = recipe, corpus, voice
        self.folder, self.checkpoint = ModelFolder(out), out / CHECKPOINT
        wanted = recipe.model.architecture
        if self.checkpoint.exists():
            tokenizer = self.folder.tokenizer
        else:
            tokenizer = Tokenizer.learn((exchange.reply for exchange in corpus.training), wanted.vocabulary)
        shape = wanted.model_copy(update={"vocabulary": len(tokenizer)})
        if self.checkpoint.exists() and shape != self.folder.config.architecture:
            raise BeamchatError(f"The checkpoint in {out} has another architecture than this recipe.")
        if self.checkpoint.exists() and self.folder.config.decoding.voice and not voice.training:
            raise BeamchatError(f"The run in {out} learns a voice. Resume it with the same --voice.")
        self.examples = Examples(tokenizer, recipe.model.model_copy(update={"architecture": shape}))

    def run(self) -> Iterator[Progress]:
        """Train from the last checkpoint to the recipe's end, yielding after each step."""
        keras.utils.set_random_seed(self.recipe.seed)
        policy = keras.config.dtype_policy()
        keras.config.set_dtype_policy(self.recipe.precision)
        try:
            first_step = 0
            for stage in self.recipe.stages:
                yield from self._run_stage(stage, first_step)
                first_step += stage.steps
        finally:
            keras.config.set_dtype_policy(policy)

    def _run_stage(self, stage: Stage, first_step: int) -> Iterator[Progress]:
        network = self._network(stage.dropout)
        done = int(network.optimizer.iterations.numpy()) - first_step
        random = Random(f"{self.recipe.seed} {first_step}")
        stream = self.examples.mixture(self.corpus.training, self.voice.training, stage.voice_share, random)
        stream = islice(stream, done * self.recipe.batch, None)
        for index in range(done, stage.steps):
            network.optimizer.learning_rate = stage.rate_at(index)
            network.seed_dropout(first_step + index)  # a checkpoint does not hold the random state
            nats, tokens = _loss(network, list(islice(stream, self.recipe.batch)), learn=True)
            step = first_step + index + 1
            if not math.isfinite(nats):
                raise BeamchatError(f"Training diverged at step {step}. Lower the learning rate and resume.")
            if step % self.recipe.checkpoint_every and index + 1 < stage.steps:
                yield Progress(step, nats / tokens)
            else:
                self._save(network)
                yield Progress(step, nats / tokens, self._validate(network))

    def _network(self, dropout: float) -> Transformer:
        network = Transformer(self.examples.config.architecture, dropout)
        optimizer = Muon(weight_decay=self.recipe.weight_decay, adam_beta_2=0.99)
        optimizer.build(network.trainable_variables)
        loss = keras.losses.SparseCategoricalCrossentropy(from_logits=True, reduction="sum", dtype="float32")
        network.compile(optimizer, loss)
        if self.checkpoint.exists():
            network.load_weights(self.checkpoint)
        return network

    def _save(self, network: Transformer) -> None:
        self.folder.write(self.examples.config, self.examples.tokenizer, network.serialize())
        with replacing(self.checkpoint) as draft:
            network.save_weights(draft)

    def _validate(self, network: Transformer) -> dict[str, float]:
        sets = {"corpus": (self.corpus.validation, Control.START), "voice": (self.voice.validation, Control.VOICE)}
        return {name: self._bits(network, held_out, start) for name, (held_out, start) in sets.items() if held_out}

    def _bits(self, network: Transformer, exchanges: Sequence[Exchange], start: Control) -> float:
        examples = [self.examples.of(exchange, start) for exchange in exchanges]
        size = self.recipe.batch
        nats = sum(_loss(network, examples[at : at + size], learn=False)[0] for at in range(0, len(examples), size))
        return bits_per_character(nats, exchanges)


def _loss(network: Transformer, examples: Sequence[Example], *, learn: bool) -> tuple[float, int]:
    """The summed loss of a batch, and the number of tokens that it covers."""
    source, target, labels = pack(examples)
    counted = (labels != Control.PAD).astype("float32")
    network.reset_metrics()
    run = network.train_on_batch if learn else network.test_on_batch
    return float(run((source, target), labels, counted)), int(counted.sum())
