"""Finds where Rondo's time jumps from one size, or number of ranks, to the next."""

from collections.abc import Iterator
from itertools import pairwise

from .ratios import Cell, Line
from .sizes import size_text

# A cliff is a time that grows this much faster than the size, or a smaller call this much slower.
STEEPEST_RISE = 1.5
STEEPEST_FALL = 1.25


def _neighbours(line: Line) -> Iterator[tuple[Cell, Cell]]:
    cells = [cell for cell in line.cells if cell.ours]
    for before, after in pairwise(sorted(cells, key=lambda cell: (cell.ranks, cell.size))):
        if before.ranks == after.ranks:
            yield before, after
    for before, after in pairwise(sorted(cells, key=lambda cell: (cell.size, cell.ranks))):
        if before.size == after.size:
            yield before, after


def _text(cell: Cell) -> str:
    return f"{cell.ours:,.2f} µs for {size_text(cell.size)} on {cell.ranks} ranks"


def cliffs_of(line: Line) -> list[str]:
    """More ranks may cost any more, since they share the memory. They may only not cost less."""
    if line.row.scene.variant != "model":
        return []
    cliffs = []
    for before, after in _neighbours(line):
        growth = (after.ours or 0) / (before.ours or 1)
        too_steep = (
            after.ranks == before.ranks and growth > STEEPEST_RISE * after.size / before.size
        )
        if too_steep or growth < 1 / STEEPEST_FALL:
            cliffs.append(f"{_text(before)}, then {_text(after)}")
    return cliffs
