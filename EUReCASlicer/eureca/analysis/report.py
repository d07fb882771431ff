"""One self-contained HTML page about a result. It names no file and no patient."""

import base64
import io
from collections.abc import Iterable, Iterator, Mapping
from html import escape
from pathlib import Path
from typing import Any, cast

import numpy as np

from eureca.analysis.coverage import coverage
from eureca.analysis.metrics import aligned, compare, shared_region
from eureca.analysis.picture import ANATOMY, Scale, slices
from eureca.analysis.trust import ERROR_LABEL, Trust, assess, scan_used
from eureca.errors import Refusal
from eureca.io.outputs import atomically, check_writable
from eureca.io.volumes import load_volume
from eureca.scan import Scan
from eureca.units import AIR_HU
from eureca.volume import Reconstruction, Volume

_SOFT_TISSUE = Scale(-160, 240)
_COVERAGE = Scale(0, 1, ((40, 10, 70), (50, 100, 140), (50, 180, 120), (250, 230, 40)))
_ERROR = Scale(0, 300, ((0, 0, 0), (120, 30, 110), (240, 100, 40), (255, 250, 170)))
_DIFFERENCE = Scale(-300, 300, ((90, 170, 255), (0, 0, 0), (255, 130, 70)))

_PAGE = """<!DOCTYPE html>
<html lang="en"><head><meta charset="utf-8"><title>EUReCA report</title>
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy"
 content="default-src 'none'; img-src data:; style-src 'unsafe-inline'">
<style>
body {{ font: 15px/1.45 system-ui, sans-serif; max-width: 76rem; margin: 2rem auto; padding: 0 1rem }}
h2 {{ font-size: 1.15rem; margin: 1.8rem 0 .5rem }}
.good, .warning {{ padding: .6rem .9rem; border-left: 5px solid #1a7f37; background: #e9f7ec }}
.warning {{ border-color: #bf6a02; background: #fff4dd }}
th, td {{ text-align: left; vertical-align: top; padding: .15rem 1.2rem .15rem 0; overflow-wrap: anywhere }}
th {{ white-space: nowrap; font-weight: 600 }}
.figures {{ display: grid; grid-template-columns: repeat(auto-fill, minmax(18rem, 1fr)); gap: 1.2rem .6rem }}
figure {{ margin: 0; break-inside: avoid }} img {{ width: 100%; display: block }}
.bar {{ height: .6rem; margin-top: .3rem; print-color-adjust: exact }}
.ends {{ display: flex; justify-content: space-between; font-size: .85rem }}
</style></head><body>
<h1>EUReCA report</h1>
{}
</body></html>
"""


def check_report_output(path: Path, inputs: Iterable[Path] = ()) -> None:
    if path.suffix.lower() not in (".html", ".htm") or path.is_dir():
        raise Refusal(f"Cannot write a report to {path}. Give a file name that ends in .html.")
    check_writable(path, inputs)


def write_report(
    path: str | Path,
    result: Reconstruction,
    scan: Scan,
    *,
    reference: str | Path | Volume | None = None,
    trust: Trust | None = None,
) -> None:
    """Write the verdict, residuals, slices, maps and provenance, and with a reference also the scores.

    Args:
        scan: as for `assess`.
        trust: what `assess` gave, if it has been called already.
    """
    path, volume = Path(path).expanduser(), None if reference is None else load_volume(reference)
    check_report_output(path, (*result.sources, *scan.sources, *(volume.sources if volume else ())))
    trust = trust or assess(result, scan)
    parts = [
        f"<p>{escape(result.describe())}. <strong>Research use only.</strong></p>",
        _notice(trust.verdict, "warning" if trust.warnings or result.warnings else "good"),
        *(_notice(warning) for warning in result.warnings),
        _table(trust.lines()),
    ]
    if volume is not None:
        parts.append("<h2>Against the reference</h2>")
        try:
            parts.append(_table(compare(result, volume).lines()))
        except Refusal as refusal:
            parts.append(_notice(f"There are no scores. {refusal}"))
        result, volume = cast(tuple[Reconstruction, Volume], aligned(result, volume))
    parts += [
        "<h2>Slices through the isocentre</h2>",
        f'<div class="figures">{"".join(_figures(result, scan, volume))}</div>',
        "<h2>How it was made</h2>",
        _table(_flattened(result.provenance)),
    ]
    with atomically(path) as draft:
        draft.write_text(_PAGE.format("\n".join(parts)), encoding="utf-8", errors="replace")


def _figures(result: Reconstruction, scan: Scan, reference: Volume | None) -> Iterator[str]:
    def figure(caption: str, values: np.ndarray, scale: Scale, unit: str = " HU", outside: float = 0) -> str:
        picture = io.BytesIO()
        slices(values, result.grid, result.patient.isocentre, scale, outside).save(picture, "PNG")
        colours = ", ".join(f"rgb{colour}" for colour in scale.colours)
        return (
            f'<figure><img alt="{escape(caption)}" '
            f'src="data:image/png;base64,{base64.b64encode(picture.getvalue()).decode()}">'
            f'<div class="bar" style="background: linear-gradient(90deg, {colours})"></div>'
            f'<div class="ends"><span>{scale.low:g}</span><span>{scale.high:g}{unit}</span></div>'
            f"<figcaption>{escape(caption)}</figcaption></figure>"
        )

    yield figure("Result", result.hu, ANATOMY, outside=AIR_HU)
    yield figure("Result, soft-tissue window", result.hu, _SOFT_TISSUE, outside=AIR_HU)
    kappa = coverage(scan_used(result, scan), grid=result.grid).kappa
    yield figure("Coverage κ: how many views see a voxel, and from how many sides", kappa, _COVERAGE, "")
    if result.error_hu is not None:
        yield figure(ERROR_LABEL, result.error_hu, _ERROR)
    if reference is not None:
        truth = reference.on(result.grid)
        yield figure("Reference", truth, ANATOMY, outside=AIR_HU)
        difference = (result.hu - np.maximum(truth, AIR_HU)) * shared_region(result, reference)
        yield figure("Result minus reference, where both were measured", difference, _DIFFERENCE)


def _notice(text: str, kind: str = "warning") -> str:
    return f'<p class="{kind}">{escape(text)}</p>'


def _table(lines: Iterable[tuple[str, str]]) -> str:
    rows = (f"<tr><th>{escape(label)}</th><td>{escape(text)}</td></tr>" for label, text in lines)
    return f"<table>{''.join(rows)}</table>"


def _flattened(record: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, str]]:
    for key, value in record.items():
        label = prefix + str(key).replace("_", " ")
        if isinstance(value, Mapping):
            yield from _flattened(value, f"{label}: ")
        elif value not in (None, "", [], ()):
            yield label, ", ".join(map(str, value)) if isinstance(value, list | tuple) else str(value)
