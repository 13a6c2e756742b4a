import copy
import functools

import numpy as np
import pytest
import safetensors.torch
import torch
from torch.nn import functional as F

from aucraft.data.images import NETWORKS
from aucraft.data.images.reader import ImageInputs
from aucraft.models import build
from aucraft.models.augmentation import augment
from tests.images import oracles
from tests.images.pictures import noise


@functools.cache
def _fresh(name):
    torch.manual_seed(0)
    return build(name, outputs=1, augment=True, flips=True, image_size=28)


def network_of(name):
    return copy.deepcopy(_fresh(name))


def batch_of(rows, side):
    return torch.from_numpy(noise(0, (rows, side, side, 3))).permute(0, 3, 1, 2)


# The last three are the published counts, less 999 of ImageNet's 1,000 outputs.
@pytest.mark.parametrize(
    ("name", "count"),
    [
        ("resnet20", 269_137),
        ("resnet18", 11_689_512 - 999 * 513),
        ("resnet34", 21_797_672 - 999 * 513),
        ("densenet121", 7_978_856 - 999 * 1025),
    ],
)
def test_parameter_counts(name, count):
    assert sum(parameter.numel() for parameter in _fresh(name).parameters()) == count


@pytest.mark.parametrize(
    ("name", "oracle"),
    [
        ("resnet20", oracles.resnet20),
        ("resnet34", functools.partial(oracles.transformers_resnet, depths=[3, 4, 6, 3])),
        ("densenet121", oracles.densenet121),
    ],
)
@torch.no_grad()
def test_features_match_an_independent_implementation(name, oracle):
    network, batch = network_of(name).eval(), batch_of(2, 45)
    torch.manual_seed(0)
    for layer in network.modules():
        if isinstance(layer, torch.nn.BatchNorm2d):
            for values in (layer.weight, layer.running_var):
                values.uniform_(0.6, 1.2)
            for values in (layer.bias, layer.running_mean):
                values.normal_(0, 0.1)
    expected = oracle(network.state_dict(), (batch / 255 - 0.5) / 0.25)
    torch.testing.assert_close(network.embed(batch), expected, rtol=1e-3, atol=1e-4 * expected.max().item())


@pytest.mark.parametrize("name", NETWORKS)
@pytest.mark.parametrize(("rows", "side", "half"), [(1, 28, False), (1, 8, False), (1, 28, True)])
def test_a_lone_small_image_trains(name, rows, side, half):
    network = network_of(name)
    with torch.autocast("cpu", torch.bfloat16, enabled=half):
        scores = network(batch_of(rows, side))
    scores.sum().backward()
    assert (scores.shape, scores.dtype) == ((rows, 1), torch.float32)
    assert all(parameter.grad.isfinite().all() for parameter in network.parameters())


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs CUDA")
@pytest.mark.parametrize("name", NETWORKS)
def test_trains_on_cuda(name):
    network = network_of(name).cuda()
    with torch.autocast("cuda", torch.float16):
        scores = network(batch_of(4, 32).cuda())
    scores.sum().backward()
    assert scores.isfinite().all()


@torch.no_grad()
def test_saved_state_gives_the_same_scores_row_by_row():
    arguments = {"outputs": 3, "augment": True, "flips": True, "image_size": 16, "input_size": 24}
    network, loaded = build("resnet20", **arguments), build("resnet20", **arguments)
    inputs = ImageInputs("resnet20", noise(0, (4, 16, 16, 3)) // 3)
    batch = inputs.batch(torch.arange(4))
    network.prepare(inputs, torch.arange(4))
    assert not torch.equal(network(batch), network(batch))
    loaded.load_state_dict(safetensors.torch.load(safetensors.torch.save(network.state_dict())))
    torch.testing.assert_close(torch.cat([loaded.eval()(row[None]) for row in batch]), network.eval()(batch))


@torch.no_grad()
def test_input_size_resizes_what_the_layers_see():
    network, batch = build("resnet20", image_size=16, input_size=40).eval(), batch_of(2, 16)
    enlarged = F.interpolate((batch / 255 - 0.5) / 0.25, 40, mode="bilinear")
    torch.testing.assert_close(network.embed(batch), oracles.resnet20(network.state_dict(), enlarged))


def test_scaling_comes_from_the_training_rows_alone():
    pixels = noise(0, (100, 8, 8, 3)) // np.array([1, 4, 255], np.uint8) * np.array([1, 1, 0], np.uint8)
    pixels[70:] = 255
    network = network_of("resnet20")
    network.prepare(ImageInputs("resnet20", pixels), torch.arange(70))
    values = pixels[:70].reshape(-1, 3) / 255
    np.testing.assert_allclose(network.mean, values.mean(0), rtol=1e-6)
    np.testing.assert_allclose(network.std, np.maximum(values.std(0), 1 / 255), rtol=1e-6)


def test_overfits_a_tiny_set():
    torch.manual_seed(0)
    network, batch = build("resnet20", augment=False, flips=False), batch_of(8, 8)
    labels = torch.tensor([[0.0], [1.0]] * 4)
    optimizer = torch.optim.Adam(network.parameters(), 3e-3)
    for _ in range(25):
        optimizer.zero_grad()
        (loss := F.binary_cross_entropy_with_logits(network(batch), labels)).backward()
        optimizer.step()
    assert loss < 0.05


def test_flips_alone_mirror_about_half_of_the_rows():
    torch.manual_seed(0)
    images = torch.randn(200, 1, 4, 4)
    result = augment(images, move=False, flips=True)
    mirrored = (result == images.flip(3)).flatten(1).all(1)
    assert torch.equal(result[~mirrored], images[~mirrored]) and 70 < mirrored.sum() < 130


@pytest.mark.parametrize(("flips", "low", "high"), [(False, 0, 0), (True, 0.4, 0.6)])
def test_a_mark_on_the_left_crosses_over_only_with_flips(flips, low, high):
    torch.manual_seed(0)
    images = torch.zeros(400, 1, 32, 32)
    images[..., 14:18, 6:10] = 1
    result = augment(images, move=True, flips=flips)
    assert low <= (result[..., 16:].sum((1, 2, 3)) > result[..., :16].sum((1, 2, 3))).float().mean() <= high
    assert ((result.sum((1, 2, 3)) / 16 - 1).abs() < 0.3).all()


def test_half_of_the_rows_are_sharp_crops_of_the_padded_image():
    torch.manual_seed(0)
    image = torch.randn(1, 1, 16, 16)
    crops = F.unfold(F.pad(image, (2, 2, 2, 2)), 16)[0].T
    result = augment(image.expand(600, -1, -1, -1), move=True, flips=False).flatten(1)
    distance, nearest = torch.cdist(result, crops, p=float("inf")).min(1)
    assert 250 < (distance < 1e-4).sum() < 350
    assert len(nearest[distance < 1e-4].unique()) == 25


def test_the_default_generator_decides_the_augmentation():
    images = torch.randn(8, 3, 16, 16)
    torch.manual_seed(3)
    first = augment(images, move=True, flips=True)
    torch.manual_seed(3)
    assert torch.equal(augment(images, move=True, flips=True), first)
