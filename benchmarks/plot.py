"""Draw the results of writers.py: rates and GPU memory, from Stoker's best layout to its worst."""

import argparse
import json
from pathlib import Path
from typing import Any

import matplotlib
from matplotlib.figure import Figure

SERIES = {
    "stoker": ("Stoker: shuffled batches, 256 MiB budget", "#c2410c"),
    "cudf": ("cuDF: decoding only, no limit", "#475569"),
    "chunked": ("cuDF: decoding only, 256 MiB read limit", "#a8b3c2"),
}
TITLES = {
    "numbers": "pyarrow",
    "wide64": "pyarrow, 64-bit",
    "duckdb": "DuckDB",
    "polars": "Polars (zstd)",
    "spark": "Spark",
    "raw": "pyarrow, string ids",
    "gzip": "pyarrow, gzip",
}
#: The figure that each panel shows, its unit, and the panel's title.
PANELS = (("rows_per_second", 1e6, "Million rows/s"), ("gpu_bytes", 2**20, "GPU memory, MiB"))
_BAR = 0.27


def draw(results: dict[str, dict[str, Any]], path: Path) -> None:
    shown = {case: each for case, each in results.items() if case in TITLES}
    for case, each in shown.items():
        for name in SERIES:
            if name not in each or "error" in each[name]:
                raise SystemExit(f"The results have no figures for {name} on {case}")
    ratios = {
        case: each["stoker"]["rows_per_second"] / each["cudf"]["rows_per_second"]
        for case, each in shown.items()
    }
    cases = sorted(shown, key=ratios.__getitem__, reverse=True)

    figure = Figure((8, 1.1 + 0.6 * len(cases)), layout="constrained")
    panels = figure.subplots(1, 2, sharey=True, width_ratios=(3, 2))
    for axes, (key, unit, title) in zip(panels, PANELS, strict=True):
        for place, (name, (label, color)) in enumerate(SERIES.items(), -1):
            values = [shown[case][name][key] / unit for case in cases]
            rows = [row + place * _BAR for row in range(len(cases))]
            bars = axes.barh(rows, values, _BAR, color=color, label=label)
            texts = [f"{value:,.0f}" for value in values]
            if name == "stoker" and axes is panels[0]:
                texts = [
                    f"{text} ({ratios[case]:.2f} of cuDF's)"
                    for text, case in zip(texts, cases, strict=True)
                ]
            axes.bar_label(bars, texts, padding=3, fontsize=8)
        axes.set_title(title, loc="left", fontsize=10, fontweight="bold")
        axes.margins(x=0.3, y=0.01)
        axes.set_xticks([])
        axes.tick_params(left=False)
        axes.spines[["top", "right", "bottom"]].set_visible(False)
    panels[0].set_yticks(range(len(cases)), [TITLES[case] for case in cases])
    panels[0].invert_yaxis()
    figure.legend(
        *panels[0].get_legend_handles_labels(),
        loc="outside lower center",
        ncols=3,
        frameon=False,
        fontsize=8,
        handlelength=1,
        columnspacing=1.5,
    )
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "stoker"}):
        figure.savefig(path, metadata={"Date": None})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("results", type=Path, help="the JSON file that writers.py wrote")
    parser.add_argument("picture", type=Path, help="an SVG or PNG file")
    options = parser.parse_args()
    draw(json.loads(options.results.read_text())["results"], options.picture)


if __name__ == "__main__":
    main()
