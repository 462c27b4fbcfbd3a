"""Draws the saved results of ./dev bench as bars: bench_chart.py OUTPUT. The same results give the same file."""

import sys
from collections.abc import Sequence
from typing import Any, NamedTuple

import matplotlib
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from weft_dev import bench_report
from weft_dev.bench_markdown import TIE
from weft_dev.bench_results import ORT, Results, Row

# Middle tones on no background, which read on a light page and on a dark one.
INK, FASTER, TIED, SLOWER = "#7d8590", "#2f8fdd", "#9aa4ae", "#e8702a"
LEAST, MOST = 0.5, 10  # A bar beyond these is cut off, and its label has the figure.
TARGET = {"marker": "D", "markersize": 4, "markerfacecolor": "white", "color": INK, "linestyle": ""}


class Line(NamedTuple):
    """A bar, or a heading if it has no ratio."""

    label: str
    ratio: float | None = None
    target: float = 0


def bars(rows: Sequence[Row]) -> list[Line]:
    return [Line(row.name.replace("/", " "), row.target_ratio, row.target) for row in rows if row.target_ratio]


def lines(results: Results) -> list[Line]:
    means = [
        Line(f"{work.removeprefix('Mean of ')}" + (f" vs {peer}" if "operations" in work else ""), ratio, target)
        for work, peer, ratio, target in bench_report.headlines(results)
        if work.startswith("Mean")
    ]
    others = [
        Line(f"{row.operation} vs {peer}", row.ratio([peer]), row.second_target)
        for row in results.models
        if row.second_target
        and (peer := min(sorted(set(row.peers) - {ORT}), key=lambda p: row.best(p) or 0, default=""))
    ]
    return [
        *[Line(f"Models vs {ORT}"), *bars(results.models)],
        *[Line("Models vs the fastest other"), *others],
        *[Line("Geometric means"), *means],
        *[Line("Operations vs the fastest peer"), *bars(results.operations)],
    ]


def draw(axes: Any, column: Sequence[Line], height: int) -> None:
    axes.set_xscale("log")
    for y, (_, ratio, _) in enumerate(column):
        if ratio:
            end = min(max(ratio, LEAST), MOST)
            colour = SLOWER if ratio < TIE else TIED if ratio < 1 / TIE else FASTER
            axes.barh(y, end - 1, left=1, height=0.66, color=colour)
            axes.text(MOST * 1.15, y, f"{ratio:.2f}", va="center", color=SLOWER if ratio < TIE else INK)
    targets = [(line.target, y) for y, line in enumerate(column) if line.ratio]
    axes.plot(*zip(*targets, strict=True), **TARGET)
    axes.axvline(1, color=INK, linewidth=0.6)
    axes.set(xlim=(LEAST, 2.4 * MOST), ylim=(height - 0.4, -0.6))
    axes.set_xticks([0.5, 1, 2, 4, 8], ["0.5", "1", "2", "4", "8"])
    axes.set_yticks(range(len(column)), [line.label for line in column])
    for label, line in zip(axes.get_yticklabels(), column, strict=True):
        label.set_fontweight("normal" if line.ratio else "bold")
    axes.minorticks_off()
    axes.tick_params(length=0, colors=INK)
    axes.spines[:].set_visible(False)


def main(output: str) -> None:
    style = {"svg.fonttype": "none", "svg.hashsalt": "weft", "font.size": 9, "text.color": INK}
    matplotlib.rcParams.update(style | {"font.sans-serif": ["DejaVu Sans", "Verdana"]})
    every = lines(Results.load("main") or Results())
    half = (len(every) + 1) // 2
    figure = Figure(figsize=(11, 0.2 * half + 0.9), layout="constrained")
    for axes, column in zip(figure.subplots(1, 2), [every[:half], every[half:]], strict=True):
        draw(axes, column, half)
    keys = [Patch(color=colour) for colour in (FASTER, TIED, SLOWER)]
    keys.append(Line2D([], [], **TARGET))
    labels = ["weft is faster", "within 5%", "weft is slower", "target"]
    title = "The peer's time over weft's, on one core"
    figure.legend(keys, labels, title=title, loc="outside upper center", ncols=4, frameon=False)
    figure.savefig(output, transparent=True, metadata={"Date": None, "Creator": None})


if __name__ == "__main__":
    main(*sys.argv[1:])
