"""Draws the results of benchmarks."""

from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, PercentFormatter


def draw_ratios(ratios, path):
    """Draw each case's speed as a multiple of the fastest peer's."""
    figure = Figure(figsize=(8.5, 0.25 * len(ratios) + 1), layout="constrained")
    axes = figure.subplots()
    for row, (ratio, target) in enumerate(ratios.values()):
        axes.barh(row, ratio - 1, left=1, color="#2b6cb0" if ratio >= 1 else "#c05621")
        axes.annotate(
            f"{ratio:.3g}",
            (max(ratio, target or 1, 1), row),
            (4, 0),
            textcoords="offset points",
            va="center",
            fontsize=8,
        )
        if target:
            axes.plot(target, row, "|", color="#ecc94b", markersize=10, markeredgewidth=2)
    axes.axvline(1, color="black", linewidth=0.8)
    axes.set(xscale="log", ylim=(len(ratios) - 0.4, -0.6))
    axes.set_xlabel("times as fast as the fastest peer (yellow: target)")
    axes.set_xticks(ticks := [0.25, 0.5, 1, 2, 4, 8, 16, 32, 64], map(str, ticks))
    axes.set_yticks(range(len(ratios)), ratios, fontsize=8)
    axes.minorticks_off()
    figure.savefig(path, dpi=100)


def draw_recall(panels, path):
    """`panels` has, for each data set, each searcher's pairs of recall and queries a second."""
    figure = Figure(figsize=(9, 3.3), layout="constrained")
    grid = figure.subplots(1, len(panels), squeeze=False)[0]
    for axes, (title, curves) in zip(grid, panels.items(), strict=True):
        for name, points in curves.items():
            style = (
                {"marker": "*", "color": "black", "ms": 15, "ls": ""} if name == "knncore" else {}
            )
            axes.plot(*zip(*points, strict=True), label=name, **{"marker": "."} | style)
        axes.set(title=title, xlabel="recall of the 10 nearest", xlim=(0.9, 1.006), yscale="log")
        axes.xaxis.set_major_formatter(PercentFormatter(1, decimals=0))
        axes.set_xticks([0.9, 0.92, 0.94, 0.96, 0.98, 1])
        axes.yaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
        axes.yaxis.set_major_formatter("{x:,.0f}")
        axes.minorticks_off()
        axes.grid(color="0.92")
    grid[0].set_ylabel("queries a second, in a batch")
    figure.legend(*grid[0].get_legend_handles_labels(), loc="outside lower center", ncols=4)
    figure.savefig(path, dpi=110)
