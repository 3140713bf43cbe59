"""The two rules that score a reply. A length counts the reply's tokens, the end token included."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from numpy.typing import NDArray

from .options import Options

Floats = NDArray[np.float32]
TINY = float(np.finfo(np.float32).tiny)


def length_penalty(length: int, alpha: float) -> float:
    return float(((5 + length) / 6) ** alpha)


@dataclass(frozen=True)
class Gnmt:
    """Wu et al. 2016, section 7: the summed log probability over the length penalty, plus a coverage term."""

    alpha: float
    coverage: float
    finished_stay_in_beam: ClassVar = False

    def weight(self, length: int) -> float:
        """What the log probability of a reply's `length`-th token counts for in its running total."""
        return 1.0

    def score(self, total: float, length: int, attended: Floats | None = None) -> float:
        score = total / length_penalty(length, self.alpha)
        if attended is not None:
            score += self.coverage * float(np.log(attended.clip(TINY, 1)).sum())
        return score


@dataclass(frozen=True)
class Stepwise:
    """The rule of 「Beam Searchの実装」: each token's log probability is divided by the penalty at its own position."""

    alpha: float
    coverage: ClassVar = 0.0
    finished_stay_in_beam: ClassVar = True

    def weight(self, length: int) -> float:
        return 1 / length_penalty(length, self.alpha)

    def score(self, total: float, length: int, attended: Floats | None = None) -> float:
        return total


def scoring_rule(options: Options) -> Gnmt | Stepwise:
    return Gnmt(options.alpha, options.coverage) if options.scoring == "gnmt" else Stepwise(options.alpha)
