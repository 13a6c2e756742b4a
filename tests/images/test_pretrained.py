import json
import sys

import huggingface_hub
import pytest
import torch
from huggingface_hub import errors
from safetensors.torch import load_file, save_file

from aucraft.data.images.reader import ImageInputs
from aucraft.errors import InputError
from aucraft.models import build
from aucraft.models.pretrained import load_pretrained
from tests.images import oracles
from tests.images.pictures import noise

NAME = "timm/resnet18.a1_in1k"


@pytest.fixture
def weights():
    state = {key: torch.randint_like(value, 1, 9) for key, value in build("resnet20").state_dict().items()}
    state["fc.weight"] = torch.zeros(10, 64)
    return {key: value for key, value in state.items() if key.split(".")[0] not in ("head", "mean", "std")}


@torch.no_grad()
def test_hub_weights_give_the_features_of_an_independent_resnet():
    try:
        published = load_file(huggingface_hub.hf_hub_download(NAME, "model.safetensors"))
    except Exception as error:
        pytest.skip(f"{NAME} cannot be downloaded: {type(error).__name__}")
    network = build("resnet18", outputs=2).eval()
    load_pretrained(network, NAME)
    inputs = ImageInputs("resnet18", noise(0, (2, 64, 64, 3)))
    network.prepare(inputs, torch.arange(2))
    batch = inputs.batch(torch.arange(2))
    mean, std = torch.tensor([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]])[..., None, None]
    expected = oracles.transformers_resnet(published, (batch / 255 - mean) / std, [2, 2, 2, 2])
    torch.testing.assert_close(network.embed(batch), expected, rtol=1e-3, atol=1e-4)

    reloaded = build("resnet18", outputs=2).eval()
    reloaded.load_state_dict(network.state_dict())
    assert torch.equal(reloaded(batch), network(batch))


def test_a_folder_gives_its_weights_and_scaling_but_not_its_head(tmp_path, weights):
    save_file(weights, tmp_path / "mine.safetensors")
    scaling = {"mean": [0.25, 0.5, 0.75], "std": [1, 2, 3], "crop_pct": 0.9}
    (tmp_path / "config.json").write_text(json.dumps({"architecture": "resnet20", "pretrained_cfg": scaling}))
    network = build("resnet20")
    head = network.head.weight.clone()
    load_pretrained(network, str(tmp_path))
    assert torch.equal(network.layer3[2].bn2.running_var, weights["layer3.2.bn2.running_var"])
    assert torch.equal(network.head.weight, head)
    assert (network.mean.tolist(), network.std.tolist()) == (scaling["mean"], scaling["std"])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda weights: weights.pop("bn1.bias"), "it has no bn1.bias"),
        (lambda weights: weights.update({"layer1.3.bn1.bias": torch.zeros(16)}), "an extra layer1.3"),
        (
            lambda weights: weights.update({"conv1.weight": torch.zeros(16, 1, 3, 3)}),
            r"shape \(16, 1, 3, 3\)",
        ),
    ],
)
def test_other_layers_are_refused(tmp_path, weights, change, message):
    change(weights)
    save_file(weights, tmp_path / "model.safetensors")
    with pytest.raises(InputError, match=f"does not fit --model resnet20.*{message}"):
        load_pretrained(build("resnet20"), tmp_path / "model.safetensors")


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"pytorch_model.bin": ""}, "can run code"),
        ({"model.safetensors": "cut"}, "damaged"),
        ({"model.safetensors": "", "config.json": '{"architecture": "resnet50"}'}, "it is a resnet50"),
        ({"model.safetensors": "", "config.json": '{"pretrained_cfg": {"std": [0, 0, 0]}}'}, "config.json"),
        ({}, "neither a folder"),
    ],
)
def test_other_folders_are_refused(tmp_path, files, message):
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    with pytest.raises(InputError, match=message):
        load_pretrained(build("resnet20"), str(tmp_path if files else tmp_path / "absent"))


@pytest.mark.parametrize(
    ("kind", "message"),
    [
        (errors.RepositoryNotFoundError, "Check the spelling"),
        (errors.LocalEntryNotFoundError, "connection"),
        (ConnectionError, "connection"),
        (errors.EntryNotFoundError, "no model.safetensors"),
    ],
)
def test_the_hubs_failures_are_explained(monkeypatch, kind, message):
    def fail(name, file):
        raise kind.__new__(kind)  # their constructors differ between versions of the client

    monkeypatch.setattr(huggingface_hub, "hf_hub_download", fail)
    with pytest.raises(InputError, match=message):
        load_pretrained(build("resnet20"), "someone/something")


def test_a_missing_extra_names_its_install_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "huggingface_hub", None)
    with pytest.raises(InputError, match=r"pip install .*pretrained"):
        load_pretrained(build("resnet20"), NAME)


def test_only_image_networks_take_pretrained_weights():
    with pytest.raises(InputError, match="for image networks"):
        load_pretrained(torch.nn.Linear(1, 1), NAME)
