"""Model folders are read strictly."""

import pickle

import pytest
import torch
from safetensors.torch import load_file, save_file

from eureca import Refusal
from eureca.network.catalogue import PUBLISHED
from eureca.network.config import Architecture, Frame
from eureca.network.folder import ModelFolder
from eureca.network.options import (
    format_options,
    parse_options,
    read_architecture,
    read_frame,
    read_trained_views,
)
from eureca.network.runner import Runner
from eureca.network.store import find_model
from eureca.network.weights import load_network

DECODER = "latest_net_decoder.safetensors"


def test_options_are_keys_values_and_switches():
    text = "# note\r\n--H\r\n384\n\n--use_fdk\n--sign\n-1.0\n--limit\ninf\n--last"
    assert parse_options(text) == {"H": "384", "use_fdk": None, "sign": "-1.0", "limit": "inf", "last": None}


def test_the_authors_options_are_our_defaults_and_we_write_no_others(shared):
    theirs = parse_options((shared / "published-model" / "example" / "train_opt.ini").read_text())
    assert (read_architecture(theirs), read_frame(theirs)) == (Architecture(), Frame())
    assert read_trained_views(theirs) == PUBLISHED["eureca_main"].trained
    assert parse_options(format_options(Architecture(), Frame())).items() <= theirs.items()


def test_any_sizes_survive_writing():
    architecture = Architecture(scale_widths=(32, 64, 96), sectors=12, volume_heads=2)
    frame = Frame(32, 96, 1.25, (16, 32, 48), 3.5, 850.0)
    options = parse_options(format_options(architecture, frame))
    assert (read_architecture(options), read_frame(options)) == (architecture, frame)


def test_a_renamed_model_is_known_by_its_options():
    arc = {"angle_select_mode": "shortarc", "min_num_images": "15", "max_num_images": "50"}
    assert str(read_trained_views(arc)) == "15–50 views over 80–90°"
    four = {"angle_select_mode": "halcyon", "extra_angles": "0,45,90,135", "max_num_images": "0"}
    assert read_trained_views(four).fixed == (0, 44, 90, 134)
    assert read_trained_views({}) is None


@pytest.mark.parametrize(
    ("old", "new", "reason"),
    [
        ("--use_rope\n", "", "no --use_rope"),
        ("--use_rope\n", "--use_rope\n--fdk_parker\n", "--fdk_parker"),
        ("hann", "ramp", "--fdk_filter ramp"),
        ("--H\n64\n", "", "does not give --H"),
        ("--H\n64", "--H\ntall", "'tall' for --H"),
        ("--H\n64", "--H\n65", "multiples of 32"),
        ("8,12,24", "8,12", "--eureca_scale_widths"),
        ("--aggr_layers\n2", "--aggr_layers\n1", "transformer.layers.1.* has no place"),
        ("--aggr_layers\n2", "--aggr_layers\n3", "lacks the tensor transformer.layers.2"),
    ],
)
def test_options_that_do_not_fit_are_refused(copy_of_tiny, old, new, reason):
    options = copy_of_tiny() / "train_opt.ini"
    options.write_text(options.read_text().replace(old, new))
    with pytest.raises(Refusal, match=reason):
        load_network(ModelFolder.open(options.parent))


@pytest.mark.parametrize(
    ("bias", "reason"),
    [
        (None, "lacks the tensor out.bias"),
        (torch.zeros(2), r"out.bias with shape \[2\], not \[1\]"),
        (torch.tensor([float("nan")]), "not finite"),
        (torch.tensor([1]), "not finite real"),
    ],
)
def test_a_bad_tensor_is_refused(copy_of_tiny, tiny_model, bias, reason):
    folder, tensors = copy_of_tiny(), load_file(tiny_model.path / DECODER) | {"out.bias": bias}
    save_file({key: x for key, x in tensors.items() if x is not None}, folder / DECODER)
    with pytest.raises(Refusal, match=f"{DECODER} .*{reason}"):
        load_network(ModelFolder.open(folder))


@pytest.mark.parametrize("damage", [lambda _: b"", lambda data: data[:-9], lambda _: pickle.dumps({"a": 1})])
def test_a_damaged_file_is_refused(copy_of_tiny, damage):
    file = copy_of_tiny() / DECODER
    file.write_bytes(damage(file.read_bytes()))
    with pytest.raises(Refusal, match=f"{DECODER} cannot be read"):
        load_network(ModelFolder.open(file.parent))


def test_a_wrong_folder_or_name_is_refused(copy_of_tiny):
    folder = copy_of_tiny()
    with pytest.raises(Refusal, match=r"Name one model in it, such as .*copy"):
        find_model(folder.parent)
    with pytest.raises(Refusal, match=r"is not a model\. Give a model's folder, or one of eureca_main"):
        find_model("eureca_mian")
    (folder / DECODER).unlink()
    with pytest.raises(Refusal, match=f"lacks {DECODER}"):
        find_model(folder)


def test_the_manifest_may_have_any_layout_and_a_miss_is_a_warning(copy_of_tiny):
    folder = ModelFolder.open(copy_of_tiny())
    manifest, checksums = folder.path / "manifest.json", load_network(folder).checksums

    def warnings():
        return "".join(Runner(folder, torch.device("cpu")).warnings)

    assert not warnings()
    manifest.write_text(" ".join(checksums.values()).upper())
    assert not warnings()
    file = folder.path / DECODER
    data = bytearray(file.read_bytes())
    data[-4] ^= 1
    file.write_bytes(data)
    assert f"checksum of {DECODER}." in warnings()
    manifest.unlink()
    assert "has no manifest.json" in warnings()
