"""A learned prior alternating with the iterative method's solver. See docs/methods.md."""

from eureca.geometry import Grid
from eureca.methods.base import Outcome, Settings
from eureca.methods.refined import cascade, fusion
from eureca.network.correction.folder import is_correction_model
from eureca.progress import Progress
from eureca.scan import Scan


def run(scan: Scan, grid: Grid, settings: Settings, progress: Progress) -> Outcome:
    """The model's folder tells its kind: a correction model, such as the bundled one, or the paper's."""
    corrects = settings.model is None or is_correction_model(settings.model)
    return (cascade if corrects else fusion).run(scan, grid, settings, progress)
