import csv
import json

import numpy as np
import pytest

import eureca
from eureca.cli import main
from support import exports
from support.analytic import BODY, ct_of, line_integrals, small_beam

BEAM = small_beam(np.linspace(-126, 85, 40))
BATCH = "batch cohort -o out --method fdk --views 20 --voxel 4 --position HFS"


@pytest.fixture
def cohort(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    integrals, folder = line_integrals(BODY, BEAM), tmp_path / "cohort"
    for name in ("=SUM(1)", "with vendor", f"patient_{exports.IDENTIFIER}"):
        exports.itools(folder / name, integrals, BEAM, "HFS")
    exports.ct_series(folder / "with vendor/recon_vol", ct_of(BODY, eureca.Grid.centred((56, 50, 40), 3), 1))
    (folder / "bad.zip").write_bytes(b"PK\x03\x04 and no more")
    return folder


def table(cohort):
    with (cohort.parent / "out/results.csv").open(encoding="utf-8-sig") as file:
        return list(csv.DictReader(file))


def test_a_batch_goes_on_past_a_bad_scan_and_writes_one_safe_table(cohort, capsys):
    assert main(BATCH.split()) == 0
    formula, bad, hidden, scored = table(cohort)
    assert (formula["scan"], formula["status"]) == ("'=SUM(1)", "done")
    assert (bad["status"], "zip is damaged" in bad["message"]) == ("failed", True)
    assert float(scored["psnr_db"]) > 25
    assert float(scored["residual_unused_mm"]) > float(scored["expected_unused_mm"]) > 0
    assert "The result" in scored["verdict"]
    assert eureca.load_volume(f"out/{hidden['volume']}").provenance["views"] == 20
    names = [file.name for file in cohort.parent.glob("out/**/*")]
    assert exports.IDENTIFIER not in str([table(cohort), capsys.readouterr(), names])


def test_shards_combine_and_a_second_run_redoes_only_what_is_missing(cohort):
    assert main([*BATCH.split(), "--shard", "1/2"]) == 0
    assert len(table(cohort)) == 2
    assert main([*BATCH.split(), "--shard", "2/2"]) == 0
    assert len(table(cohort)) == 4
    (cohort.parent / "out/with vendor.nii.gz").unlink()
    before = {file: file.stat().st_mtime_ns for file in cohort.parent.glob("out/*.nii.gz")}
    assert main(BATCH.split()) == 0
    assert before == {file: file.stat().st_mtime_ns for file in before}
    assert len(list(cohort.parent.glob("out/*.nii.gz"))) == 3
    assert main([*BATCH.split(), "--views", "10"]) == 2  # other settings must not mix with these
    cohort.rename("other")  # nor scans that only have the same names
    assert main(BATCH.replace("cohort", "other").split()) == 2


def test_an_anonymous_batch_names_no_file_and_falls_back_on_an_exports_own_series(cohort):
    exports.tiffs(cohort / "Zzyzx", np.zeros(BEAM[:2].shape), BEAM[:2], "HFS")
    (cohort / "Zzyzx/geometry.toml").unlink()
    (cohort / "Zzyzx/air.tif").rename(cohort / "Zzyzx/Ann Qwyx.tif")
    (references := cohort.parent / "references").mkdir()
    exports.ct_series(references / "=sum(1)", ct_of(BODY, eureca.Grid.centred((8, 8, 1), 3), 1))
    assert main([*BATCH.split(), "--anonymous", "--references", "references"]) == 0
    one_slice, images, _, unmatched, own = table(cohort)
    assert "one slice" in one_slice["message"] and "hold no geometry" in images["message"]
    assert "no entry" in unmatched["message"] and float(own["psnr_db"]) > 25
    assert not any(name in str(table(cohort)).lower() for name in ("zzyzx", "qwyx", "sum(1)"))


def test_an_export_goes_through_info_convert_and_dicom(cohort, capsys):
    assert main(["info", "cohort/=SUM(1)", "--json", "--check-geometry"]) == 0
    summary = json.loads(capsys.readouterr().out)
    assert (summary["position"], summary["missing"], summary["panel_offset"]) == (
        None,
        ["position"],
        pytest.approx(0, abs=0.3),
    )
    assert "authors confirmed" in summary["orientation"]
    assert main(["convert", "cohort/with vendor", "-o", "native", "--bin", "2"]) == 0
    assert eureca.load("native").geometry.shape == (40, 40, 112)
    assert (
        main(
            [
                "reconstruct",
                "cohort/with vendor",
                "-o",
                "series",
                "--dicom",
                "--method",
                "fdk",
                "--voxel",
                "4",
            ]
        )
        == 0
    )
    assert eureca.compare("series", "cohort/with vendor").psnr_db > 27
