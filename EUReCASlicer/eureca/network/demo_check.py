"""Checks a published model against the scores that its authors report on their demo case."""

from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from eureca.analysis.metrics import Scores, score
from eureca.errors import Refusal
from eureca.io.volumes import load_volume
from eureca.network import require_torch
from eureca.network.folder import ModelFolder
from eureca.network.hub import Consent, RemoteFolder
from eureca.network.store import cached
from eureca.progress import Progress, portion, silent

DEMO = RemoteFolder(
    "jzhu35/EUReCA-demo",
    "dataset",
    "luna16_27966",
    ("angles.npy", "projections.npy", "gt_hu.nii.gz"),
    115_000_000,
    "It is one thorax of LUNA16 and LIDC-IDRI, licensed CC BY 3.0: cite both collections if you use it.",
)
DEMO_VIEWS = 180
# The authors scored in bf16 on a GPU, so the last digits differ.
PSNR_TOLERANCE, SSIM_TOLERANCE = 0.1, 0.005


@dataclass(frozen=True)
class Reported:
    """The authors' PSNR in dB and 3-D SSIM for some views of the demo case."""

    views: tuple[int, ...]
    psnr_db: float
    ssim_3d: float


def _evenly(count: int, last: int) -> tuple[int, ...]:
    return tuple(round(n * last / (count - 1)) for n in range(count))


REPORTED = {
    "eureca_main": (Reported(_evenly(20, 105), 27.59, 0.849), Reported(_evenly(100, 105), 28.60, 0.869)),
    "eureca_arc120": (Reported(_evenly(30, 60), 28.31, 0.860),),
    "eureca_arc90": (Reported(_evenly(30, 45), 27.86, 0.855),),
    "eureca_4view": (Reported((0, 22, 45, 67), 27.53, 0.838),),
    "eureca_2ortho": (Reported((0, 45), 26.05, 0.811),),
}


class DemoCase(NamedTuple):
    projections: np.ndarray  # [view, row, column], in the network's frame
    angles: np.ndarray  # θ
    hu: np.ndarray  # [z, y, x]


class Comparison(NamedTuple):
    reported: Reported
    ours: Scores

    @property
    def agrees(self) -> bool:
        return (
            abs(self.ours.psnr_db - self.reported.psnr_db) <= PSNR_TOLERANCE
            and abs(self.ours.ssim_3d - self.reported.ssim_3d) <= SSIM_TOLERANCE
        )


def reported_for(model: ModelFolder) -> tuple[Reported, ...]:
    if model.name not in REPORTED:
        raise Refusal(
            f"The authors report no scores for {model.name!r}. "
            f"Give a published model, in a folder of its own name: {', '.join(REPORTED)}."
        )
    return REPORTED[model.name]


def download_demo(consent: Consent, progress: Progress = silent) -> Path:
    """The demo case's folder in the cache. It is downloaded once, if `consent` accepts its notice."""
    return cached(DEMO, consent, progress, check=read_demo)


def read_demo(folder: Path) -> DemoCase:
    angles_file, projections_file, volume_file = (folder / file for file in DEMO.files)
    try:
        angles, projections = (np.load(file, allow_pickle=False) for file in (angles_file, projections_file))
    except (OSError, ValueError, EOFError) as problem:
        raise Refusal(
            f"{folder} is not the demo case ({problem}). Give the folder {DEMO.name} of {DEMO.address}."
        ) from None
    return DemoCase(projections, angles, load_volume(volume_file).hu)


def check_model(
    model: ModelFolder,
    demo: DemoCase,
    device: str = "auto",
    precision: str = "auto",
    progress: Progress = silent,
) -> list[Comparison]:
    """Reconstruct from each set of views that the authors scored. The truth is read by array index."""
    reports, frame = reported_for(model), model.frame
    shapes = (demo.projections.shape, demo.angles.shape, demo.hu.shape)
    if shapes != ((DEMO_VIEWS, frame.rows, frame.columns), (DEMO_VIEWS,), frame.grid.shape):
        raise Refusal(
            f"The demo case must have {DEMO_VIEWS} views of {frame.columns}×{frame.rows} pixels and a volume "
            f"of {'×'.join(map(str, frame.size))}, as the model has. Copy both again."
        )
    require_torch()
    from eureca.network.runner import runner_for

    runner, comparisons = runner_for(model, device, portion(progress, 0, 0.02)), []
    bounds = np.linspace(0.02, 1, len(reports) + 1)
    for reported, start, stop in zip(reports, bounds, bounds[1:], strict=False):
        views = list(reported.views)
        prediction = runner.predict(
            demo.projections[views], demo.angles[views], frame, precision, portion(progress, start, stop)
        )
        comparisons.append(Comparison(reported, score(prediction.hu, demo.hu)))
    return comparisons
