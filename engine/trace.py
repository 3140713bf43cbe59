"""A finished search as a tree: each token that it kept, and what became of each beam."""

from dataclasses import dataclass
from typing import Literal

from .search import Search

Fate = Literal["extended", "dropped", "finished", "cut"]  # cut: a result that the length limit or a dead end stopped


@dataclass(frozen=True)
class Node:
    parent: int | None  # an index into the tree; parents come first
    text: str  # empty for the end token, and for a byte that completes no character yet
    score: float  # of the reply so far, under the scoring rule
    fate: Fate
    rank: int | None  # among the results, for the last node of one


def beam_tree(search: Search) -> tuple[Node, ...]:
    ranks = {hypothesis.tokens: rank for rank, hypothesis in enumerate(search.results())}
    indices = {beam.draft.tokens: index for index, beam in enumerate(search.kept)}
    extended = {tokens[:-1] for tokens in indices}
    nodes = []
    for beam in search.kept:
        reply, parent = search.hypothesis(beam), indices.get(beam.draft.tokens[:-1])
        earlier = "" if parent is None else search.kept[parent].draft.text
        fate: Fate = "extended" if reply.tokens in extended else "cut" if reply.tokens in ranks else "dropped"
        text = beam.draft.text[len(earlier) :]
        nodes.append(Node(parent, text, reply.score, "finished" if reply.finished else fate, ranks.get(reply.tokens)))
    return tuple(nodes)
