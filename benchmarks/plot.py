"""Draws the table benchmark's rates against the memory that they took."""

from pathlib import Path

from gauges import MIB
from trial import Case, Result


def _point(result: Result) -> tuple[float, float]:
    return (result.device_growth + result.host_growth) / MIB, result.rate / 1e6


def draw(results: list[tuple[Case, Result]], path: Path) -> None:
    import matplotlib
    from matplotlib.figure import Figure

    figure = Figure((6.4, 3.4), layout="constrained")
    axes = figure.subplots()
    ours = sorted(_point(result) for case, result in results if not case.is_baseline)
    axes.plot(*zip(*ours, strict=True), color="#c2410c")
    for case, result in results:
        color = "#475569" if case.is_baseline else "#c2410c"
        label = case.name.replace("`", "").removesuffix(", batch 8,192")
        is_leftward = case.is_baseline and _point(result)[0] > 4096
        axes.plot(*_point(result), "s" if case.is_baseline else "o", color=color)
        axes.annotate(
            label,
            _point(result),
            (-7, 0) if is_leftward else (7, 0 if case.is_baseline else -6),
            textcoords="offset points",
            horizontalalignment="right" if is_leftward else "left",
            verticalalignment="center",
            color=color,
        )
    axes.set_xscale("log")
    axes.xaxis.set_major_formatter("{x:,.0f}")
    axes.set_xlabel("Growth in GPU and host memory together, MiB")
    axes.set_ylabel("Million rows/s")
    axes.margins(y=0.1)
    axes.set_ylim(bottom=0)
    axes.spines[["top", "right"]].set_visible(False)
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "stoker"}):
        figure.savefig(path, metadata={"Date": None})
