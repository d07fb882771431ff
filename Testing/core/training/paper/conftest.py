import pytest

import eureca
from eureca.training.paper.recipe import read_recipe
from eureca.training.tables import read_config

TINY = """
draws_per_ct = 2
views = [{ count = [3, 6] }]
data = { min_length = 0, max_spacing = 20, validation = 0.25, test = 0 }
frame = { rows = 32, columns = 64, pixel = 8, size = [32, 32, 16], voxel = 14 }
resources = { view_chunk = 2, node_chunk = 100, workers = 1 }
schedule = { steps = 4, batch = 2, learning_rate = 1e-3, checkpoint_every = 2, precision = "fp32" }

[architecture]
backbone_widths = [4, 4, 8, 8]
backbone_depths = [1, 1, 1, 1]
scale_widths = [4, 4, 12]
sectors = 6
sector_layers = 2
sector_heads = 2
sector_hidden = 8
fdk_stem_width = 4
fdk_blocks = 1
volume_layers = 1
volume_heads = 2
volume_hidden = 8
decoder_widths = [4, 2]
norm_groups = 1
"""


@pytest.fixture(scope="session")
def config(tmp_path_factory):
    path = tmp_path_factory.mktemp("config") / "tiny.toml"
    path.write_text(TINY)
    return path


@pytest.fixture(scope="session")
def recipe(config):
    return read_recipe(read_config(config))[0]


@pytest.fixture(scope="session")
def torso():
    return eureca.torso_phantom(8.0)
