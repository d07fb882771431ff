import numpy as np
import pytest

import eureca
from support import exports
from support.analytic import BODY, line_integrals

WRITERS = {
    "xim": exports.truebeam,
    "hnd": exports.obi,
    "his": exports.xvi,
    "hdf5": exports.itools,
    "rt_image": exports.rt_images,
    "tiff": exports.tiffs,
}


@pytest.fixture(autouse=True)
def own_calibrations(monkeypatch, tmp_path):
    monkeypatch.setenv("EURECA_CALIBRATIONS", str(tmp_path / "settings" / "calibrations.json"))


@pytest.fixture(params=WRITERS)
def kind(request):
    """Each format in turn."""
    return request.param


@pytest.fixture
def export(tmp_path):
    """Writes an export, and gives its folder, the options that it needs, and the scan that it holds."""

    def write(kind, views=12, shapes=BODY, position="HFS", sense=1, name="export", **more):
        beam = eureca.ConeBeam(
            np.linspace(-126, 85, views)[::sense],
            sad=1000,
            sdd=1536,
            columns=96,
            rows=96,
            pixel=(409.6 / 96,) * 2,
            shift_u=0 if kind == "hdf5" else 5,
            shift_v=-1.5 if kind == "xim" else -9,
        )
        integrals = line_integrals(shapes, beam, position)
        options = WRITERS[kind](tmp_path / name, integrals, beam, position, **more)
        return tmp_path / name, options, eureca.Scan(integrals, beam, eureca.PatientFrame(position))

    return write
