"""An evaluation's records as CSV, and as Markdown tables with a column for each set of views."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from eureca import __version__
from eureca.io.outputs import atomically
from eureca.io.table import write_csv
from eureca.training.evaluation.changes import ALL_LESIONS, KINDS, LESIONS
from eureca.training.evaluation.runner import Evaluation
from eureca.training.evaluation.statistics import Row, differences, summarised

# Each table's title, and its measures with their formats.
_QUALITY = {
    "PSNR (dB) / SSIM": {"psnr_db": ".2f", "ssim": ".3f"},
    "Soft-tissue MAE / bias (HU)": {"soft_tissue_mae_hu": ".1f", "soft_tissue_bias_hu": "+.1f"},
    "Wall / CPU time (s)": {"seconds": ".2f", "cpu_seconds": ".2f"},
    "Residual on the views used (% of a ray)": {"residual_used_percent": ".1f"},
    "Residual on the other views (% of a ray)": {"residual_unused_percent": ".1f"},
    "Body voxels within the 90% interval": {"within_interval": ".1%"},
    "Spearman correlation of the true error with the interval's width / coverage / gradient": {
        f"spearman_{name}": ".2f" for name in ("width", "coverage", "gradient")
    },
}
_PAIRED = ("psnr_db", "ssim", "soft_tissue_mae_hu")
_CHANGE = ("recovered", "came_back")


@dataclass(frozen=True)
class Tables:
    """`baseline` names the method that the others are paired with."""

    evaluation: Evaluation
    baseline: str
    rows: Sequence[Row]

    @property
    def means(self) -> list[Row]:
        measures = [name for table in _QUALITY.values() for name in table]
        return summarised(self.rows, ("method", "protocol"), measures)

    @property
    def paired(self) -> list[Row]:
        gains = differences(self.rows, self.baseline, ("case", "protocol"), _PAIRED)
        return summarised(gains, ("method", "protocol"), _PAIRED)

    @property
    def changes(self) -> list[Row]:
        """A row for each lesion, marker and removal in each result."""
        return [
            {key: row[key] for key in ("case", "protocol", "method")} | {"number": number, **change}
            for row in self.rows
            for number, change in enumerate(row.get("changes", ()))
        ]

    @property
    def pooled_changes(self) -> list[Row]:
        """Each once under its own kind, and the lesions once more together."""
        rows = self.changes + [
            row | {"change": ALL_LESIONS} for row in self.changes if row["change"] in LESIONS
        ]
        return sorted(rows, key=lambda row: (*KINDS, row["change"]).index(row["change"]))

    def write(self) -> str:
        """Returns the first table."""
        by, output = ("change", "method", "protocol"), self.evaluation.output
        changed = summarised(self.pooled_changes, by, _CHANGE)
        gains = differences(
            self.pooled_changes, self.baseline, ("case", "protocol", "number", "change"), _CHANGE
        )
        files = {
            "results": [{key: value for key, value in row.items() if key != "changes"} for row in self.rows],
            "means": self.means,
            "paired": [{"baseline": self.baseline, **row} for row in self.paired],
            "changes": self.changes,
            "changes-means": changed,
            "changes-paired": [{"baseline": self.baseline, **row} for row in summarised(gains, by, _CHANGE)],
        }
        for name, rows in files.items():
            if rows:
                write_csv(output / f"{name}.csv", rows)
            else:
                (output / f"{name}.csv").unlink(missing_ok=True)
        sections = [text for text in self._sections(changed, files["changes-paired"]) if text]
        with atomically(output / "tables.md") as draft:
            draft.write_text("\n\n".join([self._introduction(), *sections]) + "\n", encoding="utf-8")
        return sections[0] if sections else ""

    def _introduction(self) -> str:
        evaluation, conditions = self.evaluation, self.evaluation.conditions
        noise = f"{conditions.photons:,.0f} photons per pixel" if conditions.photons else "no noise"
        source = (
            "measured scans"
            if evaluation.cases[0].batch
            else f"CTs scanned by {conditions.machine} with {noise}"
        )
        size = "" if conditions.size is None else f" Grid {'×'.join(map(str, conditions.size))}."
        voxel = (
            ""
            if conditions.voxel is None
            else f" Voxels of {'×'.join(f'{mm:g}' for mm in conditions.voxel)} mm."
        )
        failed = sum(row["status"] != "done" for row in self.rows)
        return (
            f"# Evaluation\n\nEUReCA {__version__}. Means over {source}, n = {len(evaluation.cases)}. "
            f"Region {evaluation.region}, seed {conditions.seed}.{size}{voxel} "
            "Square brackets hold 95% confidence intervals, and round ones the count where cases are missing."
            + f" {failed} reconstructions failed; results.csv gives the reasons."
            * bool(failed)
        )

    def _sections(self, changed: list[Row], gains: list[Row]) -> Iterator[str]:
        means, paired, against = self.means, self.paired, f"minus {self.baseline}"

        def counted(text: str, row: Row) -> str:
            return text + f" ({row['n']})" * (row["n"] < len(self.evaluation.cases))

        for title, formats in _QUALITY.items():
            rows = [
                row | {"text": format(row["mean"], formats[row["measure"]])} for row in _of(means, *formats)
            ]
            yield self._table(title, rows, lambda row: counted(row["text"], row))
        for title, name, spec in (("PSNR (dB)", "psnr_db", "+.2f"), ("SSIM", "ssim", "+.3f")):
            rows = [row | {"text": _with_interval(row, spec)} for row in _of(paired, name)]
            yield self._table(f"{title} {against}", rows, lambda row: counted(row["text"], row))
        yield self._table(
            f"PSNR (dB) {against}, worst case", _of(paired, "psnr_db"), lambda row: f"{row['least']:+.2f}"
        )
        for title, rows, spec in (
            ("Share of a change's contrast that is recovered", _of(changed, "recovered"), ".0%"),
            (f"Share recovered, {against}", _of(gains, "recovered"), "+.0%"),
            ("Share of a removed structure's contrast that came back", _of(changed, "came_back"), ".0%"),
        ):
            rows = [
                row | {"change": f"{row['change']} (n = {row['n']})", "text": _with_interval(row, spec)}
                for row in rows
            ]
            yield self._table(title, rows, lambda row: row["text"], ("change", "method"))
        done = [row for row in self.rows if row["status"] == "done"]
        yield self._table(
            "PSNR (dB) of each case", done, lambda row: f"{row['psnr_db']:.2f}", ("case", "method")
        )

    def _table(
        self, title: str, rows: list[Row], cell: Callable[[Row], str], by: Sequence[str] = ("method",)
    ) -> str:
        """Rows that fall in one cell are joined by slashes. Empty if there are no rows."""
        protocols = self.evaluation.protocols
        lines: dict[tuple[str, ...], dict[str, list[str]]] = {}
        for row in rows:
            line = lines.setdefault(tuple(_as_text(row[key]) for key in by), {})
            line.setdefault(row["protocol"], []).append(cell(row))
        table = [
            [*map(str.capitalize, by), *(protocol.title for protocol in protocols)],
            ["---"] * len(by) + ["--:"] * len(protocols),
            *(
                [*names, *(" / ".join(line.get(each.name, ["n/a"])) for each in protocols)]
                for names, line in lines.items()
            ),
        ]
        return "\n".join([f"## {title}\n", *(f"| {' | '.join(line)} |" for line in table)]) if rows else ""


def _of(rows: list[Row], *measures: str) -> list[Row]:
    return [row for row in rows if row["measure"] in measures]


def _with_interval(row: Row, spec: str) -> str:
    return f"{row['mean']:{spec}}" + (
        "" if row["low"] is None else f" [{row['low']:{spec}}, {row['high']:{spec}}]"
    )


def _as_text(name: str) -> str:
    """So that a case's name stays text in Markdown."""
    return re.sub(r"[\\`*\[\]<>|&~$!#:@]|\b_|_\b", r"\\\g<0>", " ".join(name.split()))
