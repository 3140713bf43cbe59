"""Where each token of a beam tree goes: a column a step, with the best at the top."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from rich.cells import cell_len

from ...engine.trace import Node

HEIGHT, ROW, GAP, MARGIN = 40, 50, 32, 24  # pixels, as is each size here
CELL, PADDING, NARROWEST = 8, 14, 44


@dataclass
class Box:
    node: Node
    parent: "Box | None"
    step: int
    x: int = 0
    y: int = 0
    width: int = 0
    wins: bool = False  # whether it is part of the best reply

    @property
    def edge(self) -> str:
        """An SVG path from the parent's right side to this box's left."""
        assert self.parent
        start, end, bend = self.parent.y + HEIGHT // 2, self.y + HEIGHT // 2, self.x - GAP // 2
        return (
            f"M{self.parent.x + self.parent.width} {start} H{self.x - GAP} C{bend} {start} {bend} {end} {self.x} {end}"
        )


@dataclass(frozen=True)
class Drawing:
    boxes: list[Box]
    width: int
    height: int


def draw(tree: Sequence[Node]) -> Drawing:
    boxes: list[Box] = []
    columns: dict[int, list[Box]] = defaultdict(list)
    for node in tree:
        parent = None if node.parent is None else boxes[node.parent]
        boxes.append(Box(node, parent, parent.step + 1 if parent else 1))
        columns[boxes[-1].step].append(boxes[-1])
    x = 2
    for column in columns.values():
        width = max(NARROWEST, *(cell_len(box.node.text) * CELL + PADDING for box in column))
        for row, box in enumerate(sorted(column, key=lambda box: -box.node.score)):
            box.x, box.y, box.width = x, MARGIN + row * ROW, width
        x += width + GAP
    winner = next((box for box in boxes if box.node.rank == 0), None)
    while winner:
        winner.wins, winner = True, winner.parent
    return Drawing(boxes, x - GAP + 2, max(box.y for box in boxes) + ROW)
