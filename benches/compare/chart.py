"""The results as a chart."""

from __future__ import annotations

from pathlib import Path

import matplotlib.pyplot as plt
from results import CLASSES, CONVERSIONS, SELECTIONS, VARIATIONS, Results

PEER_STYLES = {
    "ggml": ("s", "#e69f00"),
    "ncnn": ("^", "#009e73"),
    "burn": ("D", "#cc79a7"),
    "torch": ("v", "#d55e00"),
}


def draw(results: Results, path: Path) -> None:
    rows = {
        name: row
        for name, row in results["rows"].items()
        if name not in [*VARIATIONS, *CLASSES, *CONVERSIONS, *SELECTIONS]
    }
    figure, axes = plt.subplots(figsize=(8, 1.5 + 0.27 * len(rows)), layout="constrained")

    def plot(label: str, times: list[float | None], marker: str, colour: str) -> None:
        points = [(ms, at) for at, ms in enumerate(times) if ms]
        if points:
            axes.scatter(*zip(*points), label=label, marker=marker, color=colour, zorder=2)

    ours = [row["ours"].get("auto", {}) for row in rows.values()]
    plot("plain copy", [it.get("copy_ms") for it in ours], "|", "black")
    plot("restride", [it.get("ms") for it in ours], "o", "#0072b2")
    for peer, style in PEER_STYLES.items():
        theirs = [row["peers"].get(peer) for row in rows.values()]
        plot(peer, [it["ms"] if it else None for it in theirs], *style)
    axes.set(xscale="log", xlabel="milliseconds; further left is faster", title=results["device"])
    axes.xaxis.set_major_formatter("{x:g}")
    axes.set_yticks(range(len(rows)), list(rows))
    axes.invert_yaxis()
    axes.grid(color="#e4e4e4")
    figure.legend(loc="outside lower center", ncols=6, frameon=False)
    figure.savefig(path, dpi=110)
