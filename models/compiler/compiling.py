"""A whole model, from its files to a LiteRT file."""

from pathlib import Path
from tempfile import TemporaryFile

import keras

from .. import signatures
from ..catalog import Model
from ..files import replacing
from ..networks import build, read_weight
from .flatbuffer import ModelFile
from .lowering import Constants, Lowering


def compile_model(model: Model, out: Path) -> None:
    with keras.StatelessScope(initialize_variables=False):  # the weights get a shape, and no memory
        network = build(model)
        traced = dict(signatures.traced(network))
    names = {id(weight): name for name, weight in network.named_weights().items()}
    with replacing(out) as draft, draft.open("wb") as written, TemporaryFile(dir=out.parent) as scratch:
        file = ModelFile(scratch)
        constants = Constants(file, lambda weight: read_weight(model, names[id(weight)], weight.shape))
        for name, (inputs, outputs) in traced.items():
            Lowering(file, constants).add(name, inputs, outputs)
        file.write(written)
