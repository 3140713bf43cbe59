"""Export our network to CTranslate2, so that both engines can run the same weights."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
from ctranslate2 import specs

from beamchat.models.tokenizer import Control
from beamchat.models.transformer import NORM_EPSILON, Attention, Block, Transformer


def spell(tokens: Iterable[int]) -> list[str]:
    """CTranslate2 takes tokens as strings. The exported vocabulary spells each as its id."""
    return [str(int(token)) for token in tokens]


def export(network: Transformer, out: Path, quantization: str | None = None) -> None:
    shape = network.shape
    spec = specs.TransformerSpec.from_config((shape.encoder_layers, shape.decoder_layers), shape.heads, rms_norm=True)
    embedding = network.embedding.embeddings.numpy()
    spec.encoder.embeddings[0].weight = spec.decoder.embeddings.weight = spec.decoder.projection.weight = embedding
    for side, positions, norm, blocks in (
        (spec.encoder, network.source_positions, network.encoder_norm, network.encoder),
        (spec.decoder, network.target_positions, network.decoder_norm, network.decoder),
    ):
        side.position_encodings.encodings = positions.embeddings.numpy() * np.float32(shape.width**0.5)
        side.layer_norm.gamma = norm.scale.numpy()
        for layer, block in zip(side.layer, blocks, strict=True):
            _copy_block(layer, block)
    spec.config.layer_norm_epsilon = NORM_EPSILON
    spec.config.unk_token, spec.config.bos_token, spec.config.eos_token = spell(
        [Control.UNKNOWN, Control.START, Control.END]
    )
    spec.config.decoder_start_token = spec.config.bos_token
    spec.register_source_vocabulary(spell(range(shape.vocabulary)))
    spec.register_target_vocabulary(spell(range(shape.vocabulary)))
    spec.validate()
    spec.optimize(quantization)
    out.mkdir(parents=True, exist_ok=True)
    spec.save(str(out))


def _copy_block(layer: Any, block: Block) -> None:
    _copy_attention(layer.self_attention, block.self_attention, [("query", "key", "value"), ("out",)])
    layer.self_attention.layer_norm.gamma = block.self_norm.scale.numpy()
    if hasattr(block, "source_attention"):
        _copy_attention(layer.attention, block.source_attention, [("query",), ("key", "value"), ("out",)])
        layer.attention.layer_norm.gamma = block.source_norm.scale.numpy()
    layer.ffn.layer_norm.gamma = block.feed_norm.scale.numpy()
    layer.ffn.linear_0.weight, layer.ffn.linear_1.weight = block.up.kernel.numpy().T, block.down.kernel.numpy().T


def _copy_attention(spec: Any, attention: Attention, fused: list[tuple[str, ...]]) -> None:
    for linear, names in zip(spec.linear, fused, strict=True):
        linear.weight = np.concatenate([getattr(attention, name).kernel.numpy().T for name in names])
