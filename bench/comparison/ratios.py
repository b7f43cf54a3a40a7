"""Turns raw times into cells, ratios and verdicts. A ratio is the fastest peer's time over ours."""

from collections.abc import Iterable
from dataclasses import dataclass
from statistics import geometric_mean, median

from .records import Run, Task
from .rows import Row, Target


def _ratio(ours: float | None, theirs: float | None) -> float | None:
    return theirs / ours if ours and theirs else None


@dataclass(frozen=True)
class Cell:
    ranks: int
    size: int
    our_rounds: dict[int, float]
    their_rounds: dict[str, dict[int, float]]  # of the peers that have any

    @property
    def ours(self) -> float | None:
        return median(self.our_rounds.values()) if self.our_rounds else None

    @property
    def theirs(self) -> dict[str, float]:
        return {peer: median(rounds.values()) for peer, rounds in self.their_rounds.items()}

    @property
    def fastest_peer(self) -> str:
        theirs = self.theirs
        return min(theirs, key=theirs.__getitem__, default="")

    @property
    def ratio(self) -> float | None:
        return _ratio(self.ours, self.theirs.get(self.fastest_peer))

    def ratio_in(self, number: int) -> float | None:
        """Against the same peer in every round: each round's luckiest would bias the spread."""
        theirs = self.their_rounds.get(self.fastest_peer, {})
        return _ratio(self.our_rounds.get(number), theirs.get(number))


@dataclass(frozen=True)
class Line:
    """One operation of a row."""

    row: Row
    operation: str
    peers: tuple[str, ...]
    cells: list[Cell]
    on_other_cells: bool = False  # than those which the target is for

    @property
    def target(self) -> Target:
        return self.row.targets[self.operation]

    @property
    def ratios(self) -> list[float]:
        return [cell.ratio for cell in self.cells if cell.ratio]

    @property
    def mean(self) -> float | None:
        return geometric_mean(self.ratios) if self.ratios else None

    @property
    def least(self) -> Cell | None:
        compared = [cell for cell in self.cells if cell.ratio]
        return min(compared, key=lambda cell: cell.ratio or 0, default=None)

    @property
    def has_run(self) -> bool:
        return any(cell.our_rounds or cell.their_rounds for cell in self.cells)

    def means_by_round(self) -> list[float]:
        """Of the rounds that have all the cells which the mean has."""
        cells = [cell for cell in self.cells if cell.ratio]
        means = []
        for number in sorted(cells[0].our_rounds) if cells else []:
            ratios = [ratio for cell in cells if (ratio := cell.ratio_in(number))]
            means += [geometric_mean(ratios)] if len(ratios) == len(cells) else []
        return means

    def verdict(self) -> str:
        target = self.target
        figures = [cell.ours for cell in self.cells if cell.ours is not None]
        known = len(figures if target.most else self.ratios)
        if not self.has_run:
            return "not run"
        if known < len(self.cells):
            return f"only {known} of {len(self.cells)} cells"
        if target == Target():
            return ""
        if self.on_other_cells:
            return "not the target's cells"
        if target.most:
            return "met" if max(figures) <= target.most else "MISSED"
        if (self.mean or 0) < (target.mean or 0) or min(self.ratios) < (target.least or 0):
            return "MISSED"
        absent = [p for p in self.peers if any(p not in cell.their_rounds for cell in self.cells)]
        return f"met, without all of {', '.join(absent)}" if absent else "met"


def line_of(run: Run, row: Row, operation: str) -> Line:
    ran = row.changed(tuple(run.heading.ranks), tuple(run.heading.sizes))
    peers = row.peers_of(operation, run.heading.algorithms)

    def cell(ranks: int, size: int) -> Cell:
        def rounds(program: str) -> dict[int, float]:
            return run.values(Task(row.scene, ranks, program, operation), size)

        return Cell(ranks, size, rounds(row.ours), {p: rounds(p) for p in peers if rounds(p)})

    cells = [cell(ranks, size) for ranks in ran.ranks for size in ran.sizes_of(operation)]
    differs = (ran.ranks, ran.sizes_of(operation)) != (row.ranks, row.sizes_of(operation))
    return Line(row, operation, peers, cells, differs)


def lines_of(runs: list[Run], rows: Iterable[Row]) -> list[Line]:
    """Each row comes from the last run that measured it, so no ratio spans two runs."""
    lines = []
    for row in rows:
        latest = [Line(row, operation, (), []) for operation in row.targets]
        for run in runs:
            own = [line_of(run, row, operation) for operation in row.targets]
            if row.name in run.heading.rows and any(line.has_run for line in own):
                latest = own
        lines += latest
    return lines
