"""Muon, made cheap enough for small batches on a CPU."""

import keras
from keras import ops

from ..layers import Tensor


class Muon(keras.optimizers.Muon):
    """Orthogonalises updates in the precision that the network computes in; that step needs no more."""

    def zeropower_via_newtonschulz5(self, x: Tensor, steps: int) -> Tensor:
        x = x / (ops.norm(x) + 1e-7)
        coarse = ops.cast(x, keras.config.dtype_policy().compute_dtype)
        return ops.cast(super().zeropower_via_newtonschulz5(coarse, steps), x.dtype)
