"""Keras to LiteRT int8. Run as `python -m beamchat.models.compiler FOLDER OUT`, so that TensorFlow leaves with it."""

import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import keras
import tensorflow as tf

from . import signatures
from .files import replacing
from .folder import ModelFolder
from .transformer import Transformer


def compile_network(network: Transformer) -> bytes:
    """Every axis that varies is left open, so one graph serves all batches and lengths."""
    shape = network.shape
    ids = tf.TensorSpec((None, None), tf.int32)
    source_mask = tf.TensorSpec((None, 1, 1, None))
    entries = tf.TensorSpec((None, shape.heads, None, shape.width // shape.heads))
    cache = {f"{name}_{n}": entries for name in ("source", "past") for n in range(2 * shape.decoder_layers)}
    mask = tf.TensorSpec((None, 1, None, None))
    inputs: dict[Callable[..., object], dict[str, tf.TensorSpec]] = {
        signatures.encode: {"tokens": ids, "mask": source_mask},
        signatures.decode: {"tokens": ids, "positions": ids, "mask": mask, "source_mask": source_mask, **cache},
    }
    archive = keras.export.ExportArchive()
    archive.track(network)
    for function, specs in inputs.items():
        traced = tf.function(partial(function, network), autograph=False)
        traced.get_concrete_function(**specs)
        archive.add_endpoint(function.__name__, traced)
    with TemporaryDirectory() as saved:
        archive.write_out(saved, verbose=False)
        converter = tf.lite.TFLiteConverter.from_saved_model(saved, signature_keys=[f.__name__ for f in inputs])
        converter.optimizations = [tf.lite.Optimize.DEFAULT]
        return bytes(converter.convert())


if __name__ == "__main__":
    folder, out = map(Path, sys.argv[1:])
    with replacing(out) as draft:
        draft.write_bytes(compile_network(Transformer.load(ModelFolder(folder))))
