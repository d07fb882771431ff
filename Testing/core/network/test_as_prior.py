import pytest

import eureca


def scores(scan, ct, model, **grid):
    result, plain = (
        eureca.reconstruct(scan, model=model, **grid),
        eureca.reconstruct(scan, "iterative", **grid),
    )
    assert result.provenance["method"] == "refined"
    return result, eureca.compare(result, ct).psnr_db - eureca.compare(plain, ct).psnr_db


def test_refined_survives_a_model_with_random_weights(tiny_model, scan_of, torso):
    result, gain = scores(scan_of(), torso, tiny_model.path, voxel=6)
    assert gain > -0.5
    assert result.provenance["model"] == "tiny"
    assert any("misses the measurements" in warning for warning in result.warnings)


@pytest.mark.slow
def test_refined_survives_the_stand_in_weights(stand_in, shared):
    ct = eureca.load_volume(shared / "ct" / "val" / "thorax_10_fine.nii.gz")
    assert scores(eureca.simulate(ct, views=20), ct, stand_in.path)[1] > -0.5
