"""Draw the comparison: one panel for each figure, one bar for each method."""

from collections.abc import Mapping
from pathlib import Path

import matplotlib
from matplotlib.figure import Figure

_OURS, _PEERS = "#1f6fb2", "#a9b1ba"


def draw(panels: Mapping[str, Mapping[str, float]], caption: str, path: Path) -> None:
    """`panels` maps a title to each method's percentage."""
    methods = list(next(iter(panels.values())))
    figure = Figure(figsize=(10, 1 + 0.33 * len(methods)), layout="constrained")
    colours = [_OURS if method.startswith("promptkit") else _PEERS for method in methods]
    all_axes = figure.subplots(1, len(panels), sharey=True)
    for axes, (title, values) in zip(all_axes, panels.items(), strict=True):
        bars = axes.barh(methods, list(values.values()), color=colours, height=0.68)
        axes.bar_label(bars, fmt="%.1f", padding=3, fontsize=9)
        axes.set_title(title, loc="left", fontsize=11, fontweight="bold")
        axes.set(xlim=(0, 115), xticks=[])
        axes.tick_params(length=0)
        axes.spines[["top", "right", "bottom"]].set_visible(False)
    all_axes[0].invert_yaxis()
    figure.supxlabel(caption, fontsize=9, color="#555555")
    # With a fixed salt and no date, the same figures give the same file.
    with matplotlib.rc_context({"svg.hashsalt": "promptkit"}):
        figure.savefig(path, dpi=130, metadata={"Date": None} if path.suffix == ".svg" else None)
