"""`generate_response` for the notebook of the article 「Beam Searchの実装」, on beamchat's search."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .constraints import Constraints, Vocabulary
from .options import Options
from .search import Prediction, Search, beam_search

BOUNDARY = "SSSS"  # starts and ends a reply
PAD = 0


def generate_response(e_i: ArrayLike, data: Mapping[str, Any], *, size: int = 4, alpha: float = 0.6) -> str:
    """The best reply to the prompt's token ids under the article's `stepwise` rule. Size 1 is its greedy reply."""
    options = Options.parse({"size": size, "alpha": alpha, "scoring": "stepwise"})
    boundary, width = data["word_indices"][BOUNDARY], data["maxlen_d"]
    encoded = _predict(data["encoder_model"], np.reshape(e_i, (1, data["maxlen_e"])))

    def step(searches: Sequence[Search]) -> list[Prediction]:
        (search,) = searches
        target = np.full((len(search.beams), width), PAD, np.int32)
        target[:, : search.length + 1] = [(boundary, *beam.draft.tokens) for beam in search.beams]
        *outputs, mask = (np.repeat(tensor, len(target), axis=0) for tensor in encoded)
        probabilities = _predict(data["decoder_model"], [*outputs, target, mask])
        return [Prediction(np.array(probabilities[:, search.length]))]

    words = data["indices_word"]
    words = words if isinstance(words, Mapping) else dict(enumerate(words))
    spellings = [b"" if token == PAD else words.get(token, "").encode() for token in range(data["output_dim"])]
    constraints = Constraints(Vocabulary(spellings.__getitem__, {boundary}, polish=str), min_length=1, max_length=width)
    (replies,) = beam_search([Search(options, constraints)], step)
    return replies[0].text


def _predict(model: Any, inputs: object) -> Any:
    # In a loop, Keras's `predict` leaks memory and prints a bar for each call.
    return getattr(model, "predict_on_batch", model.predict)(inputs)
