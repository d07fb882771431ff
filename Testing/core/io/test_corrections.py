import numpy as np
import pytest
from scipy import ndimage

import eureca
from eureca.io.calibrations import machines
from eureca.io.corrections.beam import Beam
from support import exports
from support.analytic import WATER, Ellipsoid, ct_of, cylinder, line_integrals, ring_means

# A 125 kV tungsten spectrum from SpekPy behind 11 mm of aluminium, on 0.5 mm of CsI, with water from XrayDB.
DEPTHS = [0, 50, 100, 150, 200, 250, 300, 400]
MEASURED = [0.0, 1.037, 2.052, 3.05, 4.033, 5.004, 5.965, 7.86]
BEHIND_BOWTIE = [0.0, 0.972, 1.934, 2.888, 3.834, 4.772, 5.703, 7.548]  # and 20 mm more aluminium
BEAM = eureca.ConeBeam(np.arange(90) * 4.0, sad=1000, sdd=1500, columns=128, rows=64, pixel=(3.88, 4.6))


def realistic(shapes, scatter=0.0):
    """Hardened, and with scatter by another model than the product's, with a box for its kernel."""
    primary = np.exp(-np.interp(line_integrals(shapes, BEAM) / WATER, DEPTHS, MEASURED))
    blurred = ndimage.uniform_filter(primary**0.8 * (1 - primary), (0, 70, 90), mode="constant")
    return -np.log(primary + scatter * blurred)


@pytest.fixture
def write(tmp_path, monkeypatch):
    monkeypatch.setattr(exports, "bowtie", lambda beam: np.full(beam.shape[1:], exports.AIR))

    def write(name, integrals):
        exports.truebeam(tmp_path / name, integrals, BEAM)
        return tmp_path / name

    return write


def profile(folder, radius, **options):
    scan = eureca.load(folder, position="HFS", corrections=eureca.Corrections(**options))
    return ring_means(eureca.reconstruct(scan, "fdk", voxel=4), np.arange(10, radius - 15, 10))


def test_the_beam_model_follows_a_tabulated_spectrum():
    np.testing.assert_allclose(Beam(125, 11).line_integrals(np.array(DEPTHS)), MEASURED, rtol=0.02, atol=1e-9)
    np.testing.assert_allclose(
        Beam(125, 11).line_integrals(np.array(DEPTHS), 20), BEHIND_BOWTIE, rtol=0.02, atol=1e-9
    )
    assert Beam(80, 11).mu_water > Beam(100, 11).mu_water > Beam(140, 11).mu_water


@pytest.mark.parametrize("diameter", [120, 280])
def test_beam_hardening_is_removed_from_water_of_any_size(write, diameter):
    folder = write("water", realistic(cylinder(diameter)))
    corrected, raw = (profile(folder, diameter / 2, scatter=0, beam_hardening=on) for on in (None, False))
    assert np.abs(corrected).max() < 20
    assert np.ptp(corrected) < np.ptp(raw) / 2


def test_the_scatter_correction_reduces_cupping(write):
    folder = write("water", realistic(cylinder(260), 0.07))
    assert np.abs(profile(folder, 130)).max() < 0.75 * np.abs(profile(folder, 130, scatter=0)).max()


@pytest.mark.parametrize("by_reference", [False, True])
def test_a_calibration_carries_over_to_another_object(write, by_reference):
    shapes = [*cylinder(240), Ellipsoid((50, 20, 0), (25, 25, 500), -0.012)][: 1 + by_reference]
    # This machine's beam is 6% harder than the nominal one.
    phantom = write("phantom", 0.94 * realistic(shapes, 0.07))
    patient = write("patient", 0.94 * realistic(cylinder(200, (10, 0, 0)), 0.07))
    reference = ct_of(shapes, eureca.Grid.centred((70, 70, 20), 4), 1) if by_reference else None
    eureca.calibrate(phantom, "Linac 2", reference=reference, position="HFS")
    assert machines() == ["Linac 2"]
    calibrated, nominal = (
        np.abs(profile(patient, 90, calibration=name)).mean() for name in ("linac 2", None)
    )
    assert calibrated < 25 < 50 < nominal
    with pytest.raises(eureca.Refusal, match="no calibration for the mode"):
        profile(patient, 90, calibration="Linac 2", kv=100)


def test_an_uneven_phantom_is_not_calibrated_on(write):
    folder = write("phantom", realistic([*cylinder(240), Ellipsoid((0, 50, 0), (80, 50, 500), 0.012)]))
    with pytest.raises(eureca.Refusal, match="nothing was saved"):
        eureca.calibrate(folder, "Linac 2")
    assert machines() == []


def test_dead_and_stuck_pixels_are_replaced(tmp_path):
    beam, air = BEAM[::30], exports.bowtie(BEAM)
    integrals = line_integrals(cylinder(260), beam)
    images = exports.counts(np.array([0 * air, *integrals]), air)
    images[:, 20, 60], images[:, 30:32, 70], images[:, :, 50], images[2, 40, 64] = 3 * exports.AIR, 0, 5, 0
    for number, image in enumerate(images):
        name = f"Proj_{number}.xim" if number else "FilterBowtie.xim"
        exports.write_xim(tmp_path / name, image, exports.xim_properties(beam, number - 1))
    errors = [
        np.abs(
            eureca.load(
                tmp_path,
                position="HFS",
                corrections=eureca.Corrections(defects=on, scatter=0, beam_hardening=False),
            ).projections
            - integrals
        ).max()
        for on in (True, False)
    ]
    assert errors[0] < 0.02 < 1 < errors[1]


def test_line_integrals_are_not_corrected_again(export):
    folder, options, _ = export("hdf5", 3)
    with pytest.raises(eureca.Refusal, match="already"):
        eureca.load(folder, **options, corrections=eureca.Corrections(scatter=1))
