"""What the training loop may assume of every molecule network."""

import json

import numpy as np
import pytest
import safetensors.torch
import torch
from hypothesis import given
from hypothesis import strategies as st
from rdkit import Chem
from scipy.stats import rankdata
from torch.nn import functional as F

from aucraft import models
from aucraft.batches import Links
from aucraft.models.descriptor_scale import DescriptorScale
from aucraft.models.graph_layers import MLP, drop, linked_sum
from tests.molecules.examples import MODELS, SMILES, WITHOUT_BONDS, prepared, read

ROWS = torch.arange(len(SMILES))
BARE = ROWS[-len(WITHOUT_BONDS) :]
UNREAD = ("last_norm.edges", "last_norm.atoms", "last_norm.clusters")


@pytest.fixture(scope="module")
def features():
    return read(SMILES)


@pytest.fixture(scope="module", params=MODELS)
def inputs(request, features):
    return features.inputs(request.param)


@pytest.mark.parametrize(("model", "count"), [("gine", 13_775), ("mpnn", 102_177), ("ml-mpnn", 98_273)])
def test_parameter_counts_are_the_papers(features, model, count):
    network = prepared(features.inputs(model), ROWS, width=32)
    assert sum(parameter.numel() for parameter in network.parameters()) == count


def test_overfits_a_tiny_set(inputs):
    rows = ROWS[[0, 1, 2, 4, 6, 7, 8, 10, 13, 14, 20, 21]]
    network, batch = prepared(inputs, rows, width=32), inputs.batch(rows)
    labels = (torch.arange(len(rows)) % 2).float()[:, None]
    optimiser = torch.optim.Adam(network.parameters(), lr=0.01, fused=True)
    for _ in range(400):
        loss = F.binary_cross_entropy_with_logits(network(batch), labels)
        if loss < 0.02:
            break
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
    assert loss < 0.02


@pytest.mark.parametrize("dropout", [0.0, 0.2])
@pytest.mark.parametrize("rows", [ROWS, BARE, BARE[:1], ROWS[:1], ROWS[[3, 3]]], ids=str)
def test_any_batch_trains_every_parameter(inputs, rows, dropout):
    network = prepared(inputs, ROWS, outputs=3, dropout=dropout)
    scores = network(inputs.batch(rows))
    scores.sum().backward()
    assert scores.shape == (len(rows), 3)
    assert all(value.isfinite().all() for value in [scores, *network.state_dict().values()])
    for name, parameter in network.named_parameters():
        assert parameter.grad is None if name.startswith(UNREAD) else parameter.grad.isfinite().all(), name


@pytest.mark.parametrize("model", MODELS)
def test_a_file_without_any_bond(model):
    inputs, rows = read(WITHOUT_BONDS).inputs(model), torch.arange(len(WITHOUT_BONDS))
    assert prepared(inputs, rows).eval()(inputs.batch(rows)).isfinite().all()


def test_a_score_does_not_depend_on_the_other_rows(inputs):
    network = prepared(inputs, ROWS, dropout=0.3)
    network(inputs.batch(ROWS))  # moves the running statistics
    network.eval()
    alone = torch.cat([network(inputs.batch(row)) for row in ROWS.split(1)])
    torch.testing.assert_close(network(inputs.batch(ROWS)), alone, rtol=1e-4, atol=1e-5)


@pytest.mark.parametrize("model", MODELS)
def test_a_saved_network_scores_other_spellings_in_another_file_alike(features, model):
    inputs = features.inputs(model)
    network = prepared(inputs, ROWS)
    network(inputs.batch(ROWS))
    reloaded = models.build(inputs.network, outputs=1, width=16, **json.loads(json.dumps(inputs.sizes)))
    reloaded.load_state_dict(safetensors.torch.load(safetensors.torch.save(network.state_dict())))

    rows = ROWS[2:16]
    spellings = [
        Chem.MolToRandomSmilesVect(Chem.MolFromSmiles(SMILES[row]), 1, randomSeed=1)[0] for row in rows
    ]
    batch = read(spellings, cache=False).inputs(model).batch(torch.arange(len(rows)))
    assert torch.equal(reloaded.eval()(batch), network.eval()(inputs.batch(rows)))


def test_training_is_repeatable(inputs):
    def gradients():
        network = prepared(inputs, ROWS, dropout=0.2)
        network(inputs.batch(ROWS.repeat(4))).square().sum().backward()
        return torch.cat([p.grad.flatten() for p in network.parameters() if p.grad is not None])

    assert torch.equal(gradients(), gradients())


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
@pytest.mark.parametrize("device", ["cpu", "cuda"])
def test_autocast(inputs, dtype, device):
    if device == "cuda" and not torch.cuda.is_available():
        pytest.skip("needs a CUDA device")
    network = prepared(inputs, ROWS).eval()
    expected = network(inputs.batch(ROWS))
    network.to(device)
    with torch.autocast(device, dtype):
        scores = network(inputs.batch(ROWS).to(torch.device(device)))
        network.train()
        total = sum(
            network(inputs.batch(rows).to(torch.device(device))).float().sum() for rows in (ROWS, BARE)
        )
    total.backward()
    torch.testing.assert_close(scores.float().cpu(), expected, rtol=0.05, atol=0.05)
    assert all(p.grad.isfinite().all() for p in network.parameters() if p.grad is not None)


def test_reset_head_redraws_the_head_alone(inputs):
    network = prepared(inputs, ROWS)
    before = {name: value.clone() for name, value in network.state_dict().items()}
    network.reset_head()
    changed = {name for name, value in network.state_dict().items() if not torch.equal(value, before[name])}
    assert changed == {"head.first.weight", "head.first.bias", "head.second.weight", "head.second.bias"}


def test_the_mlp_reads_the_default_matrix(features):
    inputs = features.inputs("mlp")
    network, matrix = prepared(inputs, ROWS).eval(), torch.from_numpy(features.matrix())
    hidden = matrix[:, :-200].log1p() @ network.fingerprints
    hidden += network.descriptors(network.scale(matrix[:, -200:]) - 0.5)
    torch.testing.assert_close(network(inputs.batch(ROWS)), network.head(hidden.relu()))


@pytest.mark.parametrize("model", ["gine+descriptors", "ml-mpnn", "mlp"])
def test_descriptors_are_normalised_on_training_rows_only(features, model):
    among_others = prepared(features.inputs(model), ROWS[:8]).scale
    alone = prepared(read(SMILES[:8]).inputs(model), ROWS[:8]).scale
    assert torch.equal(among_others.knots, alone.knots)
    assert torch.equal(among_others.levels, alone.levels)
    assert alone.knots.std() > 0


def test_descriptor_scale_is_the_empirical_cdf():
    generator = np.random.default_rng(0)
    columns = [generator.lognormal(size=2000), generator.poisson(0.01, 2000), np.full(2000, 7.0)]
    values = torch.tensor(np.column_stack([*columns, np.full(2000, np.nan)]), dtype=torch.float32)
    scale = DescriptorScale(4)
    scale.fit(values)
    expected = (rankdata(np.column_stack(columns), axis=0) - 0.5) / 2000
    np.testing.assert_allclose(scale(values)[:, :3], expected, atol=1 / 31)
    np.testing.assert_allclose(scale(values)[:, 1], expected[:, 1], atol=1e-6)
    unseen = scale(torch.tensor([[-1e12] * 4, [1e12] * 4, [torch.nan] * 4]))
    np.testing.assert_allclose(unseen, [[0, 0.5, 0.5, 0.5], [1, 1, 0.5, 0.5], [0, 0, 0, 0]], atol=0.01)


@given(st.lists(st.tuples(st.integers(0, 5), st.integers(0, 3)), max_size=12))
def test_linked_sum_is_a_matrix_product(pairs):
    outputs, inputs = np.array(pairs, np.int64).reshape(-1, 2).T
    matrix = torch.zeros(6, 4)
    for output, source in pairs:
        matrix[output, source] += 1
    values, gradient = torch.arange(8.0).view(4, 2).requires_grad_(), torch.arange(12.0).view(6, 2)
    summed = linked_sum(values, Links.between(outputs, inputs, 6, 4))
    summed.backward(gradient)
    assert torch.equal(summed, matrix @ values)
    assert torch.equal(values.grad, matrix.T @ gradient)


def test_links_among_more_rows_than_sixteen_bits_count():
    picks = np.array([70_000, 3, 65_539, 70_000])
    counted = linked_sum(torch.ones(4, 1), Links.picking(picks, 70_001).reversed())
    np.testing.assert_array_equal(counted[:, 0], np.bincount(picks))


def test_dropout_draws_a_mask_for_each_row_of_one_kind():
    torch.manual_seed(0)
    outputs = MLP(20, 16, 4, dropout=0.5).by_kind(torch.ones(1, 20), Links.picking(np.zeros(5, np.int64), 1))
    assert len(outputs.unique(dim=0)) == 5


@pytest.mark.parametrize("rate", [0.01, 0.3, 0.9])
def test_dropout_drops_its_share_and_keeps_the_mean(rate):
    torch.manual_seed(0)
    values = torch.ones(100_001, 4)[:, :3]
    dropped = drop(values, rate)
    assert dropped.unique().tolist() == pytest.approx([0, 1 / (1 - rate)], rel=1e-3)
    shares = [(dropped.flatten()[quarter::4] == 0).float().mean().item() for quarter in range(4)]
    assert shares == pytest.approx([rate] * 4, abs=0.006)
    assert drop(values, rate, training=False) is values
