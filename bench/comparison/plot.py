"""Draws each line's ratios beside its target, as SVG. Only this needs matplotlib."""

import math
from pathlib import Path

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import FuncFormatter, LogLocator, NullLocator

from .ratios import Line
from .tables import verdict_of

MET, MISSED, UNJUDGED, CELL, TARGET = "#0072b2", "#d55e00", "#555555", "#aaaaaa", "black"


def _colour(line: Line) -> str:
    verdict = verdict_of(line)
    return MET if verdict == "met" else MISSED if verdict.startswith("MISSED") else UNJUDGED


def _draw_line(axes: Axes, height: int, line: Line) -> None:
    colour, means = _colour(line), line.means_by_round()
    axes.plot(line.ratios, [height] * len(line.ratios), ".", color=CELL)
    if means:
        axes.plot([min(means), max(means)], [height, height], color=colour, linewidth=2)
    if target := line.target.mean or line.target.least:
        axes.plot([target], [height], "|", color=TARGET, markersize=13, markeredgewidth=1.5)
    axes.plot([line.mean or math.nan], [height], "o", color=colour)
    beside = axes.get_yaxis_transform()
    axes.text(1.01, height, f"{line.mean:.2f}", transform=beside, va="center", color=colour)


def _add_legend(figure: Figure) -> None:
    keys = [
        ("o", MET, "target met"),
        ("o", MISSED, "missed"),
        ("o", UNJUDGED, "not judged"),
        (".", CELL, "one cell"),
        ("|", TARGET, "target"),
    ]
    marks = [Line2D([], [], linestyle="", marker=m, color=c, label=text) for m, c, text in keys]
    figure.legend(handles=marks, loc="outside upper center", ncols=len(marks), frameon=False)


def write_plot(lines: list[Line], path: Path) -> None:
    """It leaves out the lines that have no ratio of times."""
    drawn = [line for line in lines if line.ratios and not line.target.most]
    figure = Figure(figsize=(10, 1.3 + 0.26 * len(drawn)), layout="constrained")
    axes = figure.subplots()
    axes.axvline(1, color=CELL, linewidth=1)
    for height, line in enumerate(drawn):
        _draw_line(axes, height, line)
    axes.set_yticks(range(len(drawn)), [f"{line.row.title}: {line.operation}" for line in drawn])
    axes.set_ylim(len(drawn) - 0.3, -0.7)
    axes.grid(axis="y", color="#eeeeee")
    axes.set_xscale("log", base=2)
    axes.set_xlim(min(0.5, axes.get_xlim()[0]), max(2, axes.get_xlim()[1]))
    axes.xaxis.set_major_locator(LogLocator(base=2))
    axes.xaxis.set_minor_locator(NullLocator())
    axes.xaxis.set_major_formatter(FuncFormatter(lambda ratio, _: f"{ratio:g}"))
    axes.set_xlabel("The fastest peer's time over Rondo's: geometric mean, and spread")
    _add_legend(figure)
    # The same times then give the same file.
    with matplotlib.rc_context({"svg.hashsalt": "rondo"}):
        figure.savefig(path, metadata={"Date": None})
