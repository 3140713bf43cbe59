"""From a model's files to its Keras network."""

import ml_dtypes  # noqa: F401  # teaches NumPy bfloat16
import numpy as np
from numpy.typing import NDArray
from safetensors import SafetensorError, safe_open

from .catalog import Model
from .causal import CausalTransformer
from .errors import BeamchatError
from .folder import ModelFolder
from .signatures import Network
from .transformer import Transformer


def build(model: Model) -> Network:
    return Transformer(model.shape) if isinstance(model, ModelFolder) else CausalTransformer(model.shape)


def load(model: Model) -> Network:
    fill(network := build(model), model)
    return network


def fill(network: Network, model: Model) -> None:
    for name, weight in network.named_weights().items():
        weight.assign(read_weight(model, name, weight.shape))


def read_weight(model: Model, name: str, shape: tuple[int, ...]) -> NDArray[np.float32]:
    """One weight, laid out as Keras has it. The file is closed again, so that its pages do not pile up in memory."""
    cause = f"{name} is missing"
    for path in model.weight_files:
        try:
            with safe_open(path, "numpy") as file:
                if name not in file.keys():  # noqa: SIM118
                    continue
                stored: NDArray[np.float32] = file.get_tensor(name).astype(np.float32)
        except (SafetensorError, TypeError, AttributeError) as error:  # the last two for a type that NumPy lacks
            cause = str(error)
            break
        stored = stored.T if name.endswith(("_proj.weight", "lm_head.weight")) else stored
        if stored.shape == tuple(shape):
            return stored
        cause = f"{name} has the shape {stored.shape}, not {tuple(shape)}"
        break
    raise BeamchatError(f"{path} is damaged, or does not fit its config.json: {cause}.")
