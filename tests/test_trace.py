"""The beam tree of a search."""

from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st
from tables import Rules, random_table, scripted_table, searched

from beamchat.engine import Engine, Pool
from beamchat.engine.trace import beam_tree
from beamchat.models.tokenizer import polish


def spelled(tree, node):
    return ("" if node.parent is None else spelled(tree, tree[node.parent])) + node.text


def winners(tree):
    return sorted((node for node in tree if node.rank is not None), key=lambda node: node.rank)


def fates(table, **rules):
    tree = beam_tree(*searched([(table, Rules(**rules))]))
    return {(spelled(tree, node), node.fate, node.rank) for node in tree}


@pytest.mark.parametrize("scoring", ["gnmt", "stepwise"])
@given(st.integers(0, 2**32), st.integers(1, 5), st.integers(1, 6), st.integers(0, 2), st.sampled_from([0, 0.5]))
def test_paths_spell_the_results_and_fates_fit_the_shape(scoring, seed, size, max_length, no_repeat, impossible):
    table = random_table(seed, ("a", " b", "ab", b"\xc3", b"\xa9"), impossible=impossible)
    rules = Rules(size, scoring, coverage=0.2, max_length=max_length, no_repeat=no_repeat, banned=["b a"])
    (search,) = searched([(table, rules)])
    tree = beam_tree(search)
    drawn = [(spelled(tree, node).strip(), node.score, node.fate) for node in winners(tree)]
    assert drawn == [(each.text, each.score, "finished" if each.finished else "cut") for each in search.results()]
    assert all(node.parent is None or node.parent < index for index, node in enumerate(tree))
    extended = {index for index, node in enumerate(tree) if node.fate == "extended"}
    assert extended == {node.parent for node in tree} - {None}


def test_each_fate():
    script = {"": {"A": 0.6, "B": 0.4}, "A": {"$": 0.2, "C": 0.4, "D": 0.4}, "B": {"E": 0.25, "F": 0.25}}
    script |= {"AC": {"$": 1}, "AD": {"G": 1}}
    assert fates(scripted_table(script), size=2, max_length=3) == {
        *((text, "extended", None) for text in ("A", "AC", "AD")),
        ("B", "dropped", None),
        ("AC", "finished", 0),
        ("ADG", "cut", 1),
    }


async def test_the_tree_comes_through_the_pool_and_only_when_asked_for(tiny_model, cache_dir):
    local = Engine(str(tiny_model), cache_dir=cache_dir).reply("おはよう", trace=True)
    async with Pool(str(tiny_model), workers=1, cache_dir=cache_dir) as pool:
        traced, plain = await pool.reply("おはよう", trace=True), await pool.reply("おはよう")
    assert traced.tree == tuple(replace(node, score=pytest.approx(node.score, abs=1e-3)) for node in local.tree)
    assert (plain.tree, plain.candidates) == ((), traced.candidates)
    paths = [polish(spelled(traced.tree, node)) for node in winners(traced.tree)]
    assert paths == [candidate.text for candidate in traced.candidates]
