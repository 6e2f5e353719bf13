"""Draws each case's speed as a multiple of the fastest peer's."""

from matplotlib.figure import Figure


def draw_ratios(ratios, path):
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
