"""Draw the table that the race prints.

python benchmarks/race.py | python benchmarks/chart.py docs/race.svg
"""

import sys
from collections import defaultdict

import matplotlib.pyplot as plt

MARKS = {
    "short": ("o", "#0072b2", "rows of about 4"),
    "medium": ("s", "#e69f00", "about 40"),
    "long": ("D", "#009e73", "about 665"),
}


def main() -> None:
    ratios = defaultdict(dict)
    for line in sys.stdin:
        cell, *_, ratio = line.split()
        name, _, shape = cell.partition("/")
        if shape in MARKS:
            ratios[name][shape] = float(ratio)
    names = sorted(ratios, key=lambda name: min(ratios[name].values()))
    plt.rcParams |= {"svg.fonttype": "none", "svg.hashsalt": "race"}
    figure, axes = plt.subplots(figsize=(7, 1.3 + 0.26 * len(names)), layout="constrained")
    for shape, (marker, colour, label) in MARKS.items():
        points = [(ratios[name][shape], y) for y, name in enumerate(names) if shape in ratios[name]]
        axes.scatter(*zip(*points), marker=marker, color=colour, label=label, zorder=2)
    axes.axvline(1, color="black", linewidth=1)
    axes.set_xscale("log")
    axes.set_xticks([1, 2, 3, 5, 10], ["1x", "2x", "3x", "5x", "10x"])
    axes.minorticks_off()
    axes.set_yticks(range(len(names)), names)
    axes.set_xlabel("Serrate's speed over that of the fastest peer in each case")
    axes.grid(color="#e4e4e4", zorder=0)
    figure.legend(loc="outside upper center", ncols=3, frameon=False)
    figure.savefig(sys.argv[1], metadata={"Date": None, "Creator": None})


if __name__ == "__main__":
    main()
