"""An evaluation's pictures: the methods side by side, and charts against the number of views."""

import logging
from collections.abc import Mapping, Sequence
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from PIL import Image

from eureca.analysis.picture import save_side_by_side
from eureca.io.outputs import atomically
from eureca.training.evaluation.runner import Evaluation
from eureca.training.evaluation.statistics import Row, summarised
from eureca.training.evaluation.tables import Tables

_CHARTED = {
    "psnr_db": "PSNR (dB)",
    "ssim": "SSIM",
    "soft_tissue_mae_hu": "Soft-tissue MAE (HU)",
    "cpu_seconds": "CPU time (s)",
}
_MARKERS, _LINES = "osD^v<>P", ("-", "--", ":", "-.")


def write_figures(tables: Tables) -> None:
    evaluation = tables.evaluation
    folder = evaluation.output / "figures"
    folder.mkdir(exist_ok=True)
    _side_by_side(tables, folder)
    if find_spec("matplotlib") is None:
        logging.getLogger("eureca").warning(
            "There are no charts without matplotlib. Install it, and run again."
        )
        return
    means = tables.means
    quality = {title: [row for row in means if row["measure"] == name] for name, title in _CHARTED.items()}
    _chart(evaluation, quality, folder / "quality.png")
    recovered: dict[str, list[Row]] = {}
    for row in summarised(tables.pooled_changes, ("change", "method", "protocol"), ["recovered"]):
        recovered.setdefault(f"Share recovered: {row['change']}", []).append(row)
    _chart(evaluation, recovered, folder / "changes.png", shares=True)


def _side_by_side(tables: Tables, folder: Path) -> None:
    evaluation = tables.evaluation
    sheets: dict[tuple[str, str], dict[str, Path]] = {}
    titles = {protocol.name: protocol.title for protocol in evaluation.protocols}
    for row in tables.rows:
        case, protocol, method = row["case"], row["protocol"], row["method"]
        if row["status"] == "done" and (path := evaluation.picture(case, protocol, method)).exists():
            truth = {"Reference" if evaluation.cases[0].batch else "Truth": evaluation.picture(case)}
            sheets.setdefault((case, protocol), truth)[
                f"{method}, {titles[protocol]}: {row['psnr_db']:.1f} dB"
            ] = path
    for (case, protocol), paths in sheets.items():
        columns = {title: Image.open(path).convert("RGB") for title, path in paths.items()}
        save_side_by_side(columns, folder / f"{case}_{protocol}.png")


def _chart(
    evaluation: Evaluation, panels: Mapping[str, Sequence[Row]], path: Path, shares: bool = False
) -> None:
    """In each panel, a colour for each method and a marker for each trajectory. Shares get intervals."""
    from matplotlib.figure import Figure
    from matplotlib.lines import Line2D

    panels = {title: rows for title, rows in panels.items() if rows}
    if not panels:
        return
    protocols = sorted(evaluation.protocols, key=lambda protocol: protocol.views)
    colours = {contender.name: f"C{number}" for number, contender in enumerate(evaluation.contenders)}
    styles: dict[str, dict[str, Any]] = {
        name: {"marker": _MARKERS[number], "linestyle": _LINES[number % len(_LINES)]}
        for number, name in enumerate(dict.fromkeys(protocol.trajectory for protocol in evaluation.protocols))
    }
    counts = sorted({protocol.views for protocol in protocols})
    across = min(len(panels), 4)
    down = -(-len(panels) // across)
    figure = Figure((3.5 * across, 3.1 * down + 0.5), layout="constrained")
    for number, (title, rows) in enumerate(panels.items(), 1):
        axes = figure.add_subplot(down, across, number, xscale="log", xlabel="Views")
        axes.set_xlim(counts[0] / 1.2, counts[-1] * 1.2)
        found = {(row["method"], row["protocol"]): row for row in rows}
        for method, colour in colours.items():
            for trajectory, style in styles.items():
                points = [
                    (each.views, row["mean"], row["high"] - row["mean"] if shares and row["n"] > 1 else 0)
                    for each in protocols
                    if each.trajectory == trajectory and (row := found.get((method, each.name)))
                ]
                if points:
                    axes.errorbar(*zip(*points, strict=True), color=colour, markersize=5, **style)
        axes.set_xticks(counts, map(str, counts))
        axes.set_title(title, fontsize=10)
        if shares:
            axes.set_ylim(-0.05, 1.2)
        axes.minorticks_off()
        axes.grid(alpha=0.3)
    keys = [Line2D([], [], color=colour, label=name) for name, colour in colours.items()]
    keys += [Line2D([], [], color="grey", label=name, **style) for name, style in styles.items()]
    figure.legend(handles=keys, loc="outside lower center", ncols=min(len(keys), 2 * across), frameon=False)
    with atomically(path) as draft:
        figure.savefig(draft, dpi=110)
