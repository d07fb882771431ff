"""The network against reference numbers from a transcription of the authors' program."""

import json
from collections import defaultdict
from contextlib import ExitStack, contextmanager

import numpy as np
import pytest
import torch

import eureca
from eureca.network.angular import fdk_weights
from eureca.network.config import SCALES, Architecture, Frame
from eureca.network.folder import WEIGHT_FILES
from eureca.network.frame_fdk import in_frame_fdk, raw_fdk
from eureca.network.model import Network
from eureca.network.ops.precision import gains_from_bf16
from eureca.network.options import format_options
from eureca.network.runner import runner_for
from eureca.network.stages.coverage import angular_spread, coverage
from eureca.network.stages.lifting import Lifting
from eureca.network.stages.ray_modulation import pixel_rays
from eureca.network.stages.sectors import sector_of, sum_by_sector
from eureca.projector import choose_backend

SMALL_CASES = ["views02_orthogonal", "views04_fixed", "views10_arc211", "views16_arc90", "views50_arc211"]

# The module whose output is each stage.
VIEW_STAGES = {
    "enc_stem": "encoder.backbone.stem_1",
    **{f"enc_stage{n}": f"encoder.backbone.stages_{n}" for n in range(4)},
    "feat_coarse_mod": "modln",
}
GRID_STAGES = {
    "fdk_stem": "fdk_encoder.stem",
    "fdk_stage1": "fdk_encoder.stage1",
    "coarse_destreaked": "feature_spatial_refine",
    **{f"{scale}_destreaked": f"feature_spatial_refine_{scale}" for scale in ("mid", "fine")},
    **{f"{scale.name}_lifted": f"refine_{scale.name}" for scale in SCALES},
    **{f"{scale.name}_gate": f"fdkfuse_{scale.name}.gate" for scale in SCALES},
    **{f"{scale.name}_fused": f"fdkfuse_{scale.name}" for scale in SCALES},
    "volume_rope": "refine_tf.rope",
    "volume_refined": "refine_tf",
    **{f"dec_{step}{n}": f"decoder.{step}{n}" for step in ("up", "conv") for n in range(1, 5)},
}


class Case:
    def __init__(self, shared, name):
        self.arrays = dict(np.load(shared / "published-model" / "golden" / f"{name}.npz"))
        self.views, self.angles = self.arrays["projections_u16"].astype(np.float32), self.arrays["angles"]
        pixel, voxel = float(self.arrays["pixel_mm"]), float(self.arrays["voxel_mm"])
        self.frame = Frame(*self.views.shape[1:], pixel, tuple(self.arrays["grid"].tolist()), voxel)
        self.stages = {stage["name"]: stage for stage in json.loads(str(self.arrays["stages"]))}

    def output_errors(self, hu):
        """The largest and the RMS error, in the network's unit."""
        stride = int(self.arrays["output_stride"])
        error = (hu.T[::stride, ::stride, ::stride] + 1000) / 2000 - self.arrays["output"]
        return np.abs(error).max(), np.sqrt(np.mean(error**2))

    def stage_error(self, name, values):
        stored = self.arrays[f"stage_{name}"]
        ours = np.asarray(values).reshape(self.stages[name]["shape"]).ravel()[:: self.stages[name]["step"]]
        return np.abs(ours - stored).max() / np.abs(stored).max()


@contextmanager
def recording(network, names):
    """Collects the named stages in the reference's layout."""
    parts, stages = defaultdict(list), {}
    with ExitStack() as hooks:
        for name, module in (VIEW_STAGES | GRID_STAGES).items():
            if name in names:
                hook = lambda _, inputs, output, name=name: parts[name].append(output.clone())  # noqa: E731
                hooks.enter_context(network.get_submodule(module).register_forward_hook(hook))
        yield stages
    stages |= {name: torch.cat(x).movedim(-1, 1 if name in VIEW_STAGES else 0) for name, x in parts.items()}


def check_case(model, case, stage_limit):
    runner = runner_for(model, "cpu")
    with recording(runner.network, case.stages) as stages:
        hu = runner.predict(case.views, case.angles, case.frame, "fp32").hu
    assert stages.keys() == case.stages.keys() & (VIEW_STAGES | GRID_STAGES).keys()
    for name, values in stages.items():
        assert case.stage_error(name, values) <= stage_limit, name
    largest, rms = case.output_errors(hu)
    assert largest <= 2e-4
    assert rms <= 2e-5


@pytest.mark.parametrize("name", SMALL_CASES)
def test_small_case_and_its_stages(shared, stand_in, name):
    check_case(stand_in, Case(shared, name), 1e-4)


@pytest.mark.slow
def test_full_size_case_and_its_stages(shared, stand_in):
    check_case(stand_in, Case(shared, "full_size_views10"), 5e-4)


@pytest.mark.skipif(not gains_from_bf16(torch.device("cpu")), reason="this processor has no bf16")
def test_bf16_stays_near_the_reference(shared, stand_in):
    case = Case(shared, "views16_arc90")
    prediction = runner_for(stand_in, "cpu").predict(case.views, case.angles, case.frame, "auto")
    assert prediction.precision == "bf16"
    assert 1e-4 < case.output_errors(prediction.hu)[1] <= 0.02


def test_a_falling_scan_gives_the_reference_through_the_public_call(shared, stand_in, tmp_path):
    case = Case(shared, "views10_arc211")
    for file in WEIGHT_FILES.values():
        (tmp_path / file).hardlink_to(stand_in.path / file)
    (tmp_path / "train_opt.ini").write_text(format_options(Architecture(), case.frame))
    rows, columns = case.views.shape[1:]
    panel = {"columns": columns, "rows": rows, "pixel": (case.frame.pixel * 1.54,) * 2}
    geometry = eureca.ConeBeam(case.angles.astype(float) + 90, sad=1000, sdd=1540, **panel)
    scan = eureca.Scan(case.views / 8192, geometry, eureca.PatientFrame("HFS"))[::-1]
    result = eureca.reconstruct(
        scan, "network", model=tmp_path, grid=case.frame.grid, precision="fp32", device="cpu"
    )
    assert case.output_errors(result.hu)[0] <= 2e-4


@pytest.mark.parametrize("name", [*SMALL_CASES, "full_size_views10"])
def test_stages_without_weights(shared, name):
    case, backend = Case(shared, name), choose_backend("cpu")
    views, angles = case.views / case.views.max(), torch.from_numpy(case.angles)
    covered = coverage(angles, case.frame, torch.float32)
    stages = {
        "fdk_raw": raw_fdk(views, case.angles, case.frame, backend),
        "fdk_volume": in_frame_fdk(views, case.angles, case.frame, backend),
        "pixel_rays": pixel_rays(angles, case.frame).movedim(-1, 1),
        "film_descriptor": covered.descriptor,
        **{f"{scale.name}_coverage": grid for scale, grid in zip(SCALES, covered.grids, strict=True)},
    }
    for stage, values in stages.items():
        assert case.stage_error(stage, values) <= (1e-4 if name in SMALL_CASES else 5e-4), stage
    for scale in SCALES:
        lifting = Lifting(angles, case.frame, scale)
        seen = lifting.sees(*lifting.coordinates(slice(None)))
        counts = sum_by_sector(seen.float(), sector_of(angles, 36), 36)
        assert case.stage_error(f"{scale.name}_sector_count", counts.T) == 0


def test_angular_rules(shared):
    rules = np.load(shared / "published-model" / "golden" / "angular_rules.npz")
    names = [key.removesuffix("__angles") for key in rules.files if key.endswith("__angles")]
    assert len(names) == 14
    for name in names:
        angles = rules[f"{name}__angles"]
        weights = fdk_weights(angles, Frame())
        for key, ours, limit in (
            ("sector", sector_of(torch.from_numpy(angles), 36).numpy(), 0),
            ("spread", angular_spread(torch.from_numpy(angles)).item(), 1e-6),
            ("view_weight", weights.view, 1e-6),
            ("redundancy", weights.redundancy, 5e-4),
        ):
            assert np.abs(ours - rules[f"{name}__{key}"]).max() <= limit, (name, key)


def test_the_default_network_has_the_published_tensors(shared):
    published = json.loads((shared / "published-model" / "tensors.json").read_text())
    with torch.device("meta"):
        network = Network(Architecture())
    ours = {
        WEIGHT_FILES[name]: {key: list(x.shape) for key, x in module.state_dict().items()}
        for name, module in network.named_children()
    }
    assert ours == {
        file: {key: x["shape"] for key, x in tensors.items()} for file, tensors in published.items()
    }


def test_a_fresh_network_has_the_published_constants(stand_in):
    loaded, fresh = (
        runner_for(stand_in, "cpu").network,
        Network(Architecture(sector_layers=1, volume_layers=1)),
    )
    assert len(dict(fresh.named_buffers())) == 2
    for name, constant in fresh.named_buffers():
        torch.testing.assert_close(constant, loaded.get_buffer(name))
