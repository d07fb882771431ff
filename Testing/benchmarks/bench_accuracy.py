"""The accuracy protocol on itk-rtk's projections, so that no method is scored on its own projector."""

import argparse

import numpy as np
from harness import cost_of, record
from inputs import fine_ct, projected_by_rtk

import eureca
from eureca.methods import DEFAULT_METHOD, METHODS

CTS = ("abdomen_05_fine", "thorax_10_fine")
CASES = {str(case): case for case in (10, 20, 50, 100, "two", "four", "arc90", "arc120")}
TARGETS = {
    "iterative": {10: 27.5, 20: 32, 50: 37, 100: 39.5},
    "refined": {10: 29.5, 20: 34, 50: 38.5, 100: 41, "two": 22.5, "four": 25.5, "arc90": 28, "arc120": 32},
}


def measure(name, views, method, model):
    scan, results = eureca.load(projected_by_rtk(name, views)).decoded(), []
    cost = cost_of(lambda: results.append(eureca.reconstruct(scan, method, model=model)))
    scores = eureca.compare(results[0], fine_ct(name), "grid")
    return scores.psnr_db, scores.ssim, scores.soft_tissue_mae_hu, scores.soft_tissue_bias_hu, cost.cpu


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--methods", nargs="+", choices=METHODS, default=["fdk", DEFAULT_METHOD])
    parser.add_argument("--views", nargs="+", choices=CASES, default=CASES)
    parser.add_argument("--model", help="a name or folder, for the methods that take one")
    options = parser.parse_args()
    for views in map(CASES.get, options.views):
        for method in options.methods:
            model = None if method in ("fdk", "iterative") else options.model
            rows = [measure(name, views, method, model) for name in CTS]
            psnr, ssim, error, bias, seconds = np.mean(rows, axis=0)
            each = ", ".join(f"{row[0]:.2f}" for row in rows)
            target = None if model else TARGETS.get(method, {}).get(views)
            record(
                f"accuracy, {method}, views {views}",
                f"{psnr:.2f} dB ({each}), SSIM {ssim:.3f}, soft-tissue MAE {error:.1f} HU, "
                f"bias {bias:+.0f} HU, {seconds:.1f} CPU s" + (f"; target {target} dB" if target else ""),
                target and psnr >= target,
            )


if __name__ == "__main__":
    main()
