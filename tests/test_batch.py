"""The running batch, against a runtime whose keys spell out which token made them."""

from types import SimpleNamespace

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from beamchat.engine import batch as batches
from beamchat.engine.batch import Batch, Opening
from beamchat.engine.constraints import Constraints, Vocabulary
from beamchat.engine.options import Options
from beamchat.engine.search import Prediction, Search, beam_search
from beamchat.models.config import CacheShape

TOKENS, END = 24, 0
MODEL = SimpleNamespace(shape=SimpleNamespace(cache=CacheShape(1, 1, 1), vocabulary=TOKENS, parameters=10**9))


def mark(position, token):
    return 100 * (position + 1) + token


def after(source, marks):
    """Probabilities that depend on every token so far, and on the source."""
    return np.random.default_rng([*map(int, source), *sorted(map(int, marks))]).dirichlet([1] * TOKENS).astype("f")


class Runtime:
    def bind(self, _, inputs, outputs):
        def run():
            outputs["fresh_0"][:, 0, :, 0] = mark(inputs["positions"], inputs["tokens"])
            keys = np.concatenate([outputs["fresh_0"], inputs["past_0"]], axis=2)[:, 0, :, 0]
            for row, beam in np.ndindex(inputs["tokens"].shape):
                source = inputs["source_0"][row, 0, inputs["source_mask"][row, 0, 0] == 0, 0]
                outputs["probabilities"][row, beam] = after(source, keys[row, inputs["mask"][row, 0, beam] == 0])

        return run


def search_for(size, length):
    vocabulary = Vocabulary(lambda token: bytes([96 + token]), {END})
    return Search(Options(size=size), Constraints(vocabulary, min_length=max(1, length - 3), max_length=length))


def alone(size, length, prompt, source):
    def step(searches):
        rows = [after(source, map(mark, range(999), [*prompt, *beam.draft.tokens])) for beam in searches[0].beams]
        return [Prediction(np.array(rows))]

    return beam_search([search_for(size, length)], step)[0]


tokens = st.lists(st.integers(1, TOKENS - 1), min_size=1, max_size=40)
requests = st.tuples(st.sampled_from([1, 2, 3, 4, 7, 16]), st.integers(1, 24), tokens, tokens)


@settings(max_examples=30)
@given(st.lists(st.tuples(requests, st.integers(0, 4)), min_size=1, max_size=18))
def test_requests_that_join_and_leave_at_any_step_get_the_replies_that_they_get_alone(arrivals):
    batch, searches, running = Batch(Runtime(), MODEL), [], set()
    for (size, length, prompt, source), steps in arrivals:
        past = [mark(position, token) for position, token in enumerate(prompt[:-1])]
        searches.append(search_for(size, length))
        opening = Opening(prompt[-1], *(np.float32(keys).reshape(1, 1, -1, 1) for keys in (past, source)))
        while not batch.join(searches[-1], opening):
            running -= {*batch.step()}
        running.add(searches[-1])
        for _ in range(steps):
            running -= {*batch.step()} if running else set()
    while running:
        running -= {*batch.step()}
    assert [search.results() for search in searches] == [alone(*request) for request, _ in arrivals]


def test_a_long_prompt_waits_rather_than_lengthen_every_row(monkeypatch):
    monkeypatch.setattr(batches, "FULL_BYTES", 4 * 1000)
    short, long = (Opening(1, np.zeros((1, 1, n, 1), "f"), np.ones((1, 1, 1, 1), "f")) for n in (5, 2000))
    batch = Batch(Runtime(), MODEL)
    assert [batch.join(search_for(1, 1), opening) for opening in (short, short, long)] == [True, True, False]
    assert len(batch.step()) == 2
    assert batch.join(search_for(1, 1), long)


def test_a_batch_that_never_empties_does_not_grow_as_sizes_come_and_go():
    batch, opening = Batch(Runtime(), MODEL), Opening(1, np.zeros((1, 1, 0, 1), "f"), np.ones((1, 1, 1, 1), "f"))
    batch.join(search_for(4, 4), opening)
    for size in [8, 4, 4, 4] * 20:
        batch.join(search_for(size, 4), opening)
        while not batch.step():
            pass
        batch.join(search_for(4, 4), opening)
        batch.step()
        batch.step()
    assert batch.arrays.room.entries <= 48
