"""Run as `python -m beamchat.models.compiler FOLDER OUT`, so that Keras's memory leaves with the process."""

import sys
from pathlib import Path
from tempfile import TemporaryFile

import keras

from .. import signatures
from ..catalog import Model, open_folder
from ..errors import BeamchatError
from ..files import replacing
from ..networks import build, read_weight
from ..processes import follow_parent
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


if __name__ == "__main__":
    follow_parent()
    folder, out = map(Path, sys.argv[1:])
    try:
        compile_model(open_folder(folder), out)
    except (BeamchatError, OSError) as error:
        sys.exit(str(error))
