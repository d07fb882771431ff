import pytest

from eureca.errors import Refusal
from eureca.network.catalogue import PUBLISHED
from eureca.training.paper.recipe import read_recipe
from eureca.training.paper.views import trained_views
from eureca.training.tables import built_in_names, read_config


def recipe_of(config):
    table = read_config(config)
    table.pop("kind", None)
    return read_recipe(table)


@pytest.mark.parametrize("name", [name for name in built_in_names() if read_config(name)["kind"] == "paper"])
def test_only_small_departs_from_the_papers_architecture_and_filter(name):
    recipe, schedule_for = recipe_of(name)
    is_papers = recipe.architecture.scale_widths == (128, 256, 768) and recipe.data.min_length == 300
    assert is_papers == (not name.startswith("small"))
    assert not is_papers or schedule_for(1000).steps == (100_000 if "ablation" in name else 125_000)


@pytest.mark.parametrize(
    ("name", "model"), [*zip(["main", "arc120", "arc90", "four", "two"], PUBLISHED, strict=True)]
)
def test_the_five_configs_train_for_the_published_models_views(name, model):
    assert trained_views(recipe_of(name)[0].views) == PUBLISHED[model].trained


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_config_extends_another_however_it_was_saved(tmp_path, encoding):
    (tmp_path / "base.toml").write_text('extends = "main"\nseed = 7')
    text = '# 211°\r\nextends = "base.toml"\r\n[schedule]\r\nbatch = 8\r\n'
    (tmp_path / "mine.toml").write_bytes(text.encode(encoding))
    recipe, schedule_for = recipe_of(tmp_path / "mine.toml")
    assert (recipe.seed, schedule_for(8).batch, schedule_for(8).stairs, schedule_for(8).steps) == (
        7,
        8,
        50,
        250,
    )


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[schedule]\nlearning_rat = 1", "Did you mean schedule.learning_rate"),
        ("[schedule]\nbatch = 1.5", "schedule.batch has 1.5. Give a whole number"),
        ("[schedule]\nclip = nan", "clip is nan"),
        ("[schedule]\nprecision = 16", 'one of "auto"'),
        ("schedule = 3", "not a table"),
        ("seed = true", "whole number"),
        ("[frame]\nsize = [64, 64]", "list of 3"),
        ("[frame]\nrows = 50", "multiples of 32"),
        ("[views]\ntrajectory = 'two'", "Give a list"),
        ("views = [{ trajectory = 'helix' }]", "not a trajectory"),
        ("views = [{ count = [20, 10] }]", "most of count"),
        ("early = [{ share = 0.5 }]", "lacks early.frame"),
        ("[augmentation]\nmachines = ['tomo']", "not a known machine"),
        ("extends = 'mine.toml'", "extends itself"),
        ("extends = 'absent'", "no config absent"),
        ("seed: 3", "not valid TOML"),
    ],
)
def test_a_mistake_in_a_config_is_named(tmp_path, text, message):
    (tmp_path / "mine.toml").write_text(text)
    with pytest.raises(Refusal, match=message):
        recipe_of(tmp_path / "mine.toml")
