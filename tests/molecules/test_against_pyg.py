"""Features, junction trees and networks beside PyTorch Geometric's."""

import numpy as np
import pandas as pd
import pytest
import torch
from rdkit import Chem
from torch_geometric.data import Batch
from torch_geometric.utils import tree_decomposition

from aucraft.data.molecules.graphs import atom_features, bond_features, graph
from aucraft.data.molecules.junction import junction_tree
from tests.molecules import oracle
from tests.molecules.examples import SMILES, prepared, read


@pytest.fixture(scope="module")
def real_smiles(real_data):
    """A sample of HIV, and some of its molecules with the most rings."""
    smiles = pd.read_csv(real_data / "molecules" / "HIV.csv")["smiles"]
    chosen = [*smiles.sample(250, random_state=0), *smiles[smiles.str.count(r"\d").nlargest(400).index[::8]]]
    return [text for text in chosen if Chem.MolFromSmiles(text)]


def check_tree(smiles):
    molecule = Chem.MolFromSmiles(smiles)
    tree = junction_tree(molecule)
    branches, members, _, types = tree_decomposition(molecule, return_vocab=True)
    assert tree["types"].tolist() == types.tolist(), smiles
    assert sorted(tree["members"].tolist()) == sorted(members.T.tolist()), smiles
    both_ways = tree["branches"].tolist() + tree["branches"][:, ::-1].tolist()
    assert sorted(both_ways) == sorted(branches.T.tolist()), smiles
    return set(types.tolist())


def check_network(model, smiles, training):
    inputs, rows = read(smiles).inputs(model), torch.arange(len(smiles))
    rows = torch.cat([rows.flip(0), rows[:3]])
    ours = prepared(inputs, rows, outputs=2, width=8)
    with torch.no_grad():  # so that no eps, scale or shift hides behind its start value
        for parameter in ours.parameters():
            parameter.add_(0.1 * torch.randn_like(parameter))
    theirs = oracle.NETWORKS[model](ours).double().train(training)
    ours.double().train(training)

    batch = inputs.batch(rows)
    data = Batch.from_data_list([oracle.graph(smiles[row], tree=model == "ml-mpnn") for row in rows])
    batch.atom_table, batch.bond_table = batch.atom_table.double(), batch.bond_table.double()
    data.x, data.edge_attr = data.x.double(), data.edge_attr.double()
    if model == "ml-mpnn":
        data.descriptors = ours.scale(batch.descriptors)
    scores, expected = ours(batch), theirs(data)
    torch.testing.assert_close(scores, expected, rtol=1e-4, atol=1e-4)

    # The two lay their parameters out differently, so all gradients are compared as one sorted list.
    weights = torch.randn_like(scores)
    gradients = []
    for network, output in ((ours, scores), (theirs, expected)):
        (output * weights).sum().backward()
        gradients.append(
            torch.cat([p.grad.flatten() for p in network.parameters() if p.grad is not None]).sort()[0]
        )
    torch.testing.assert_close(*gradients, rtol=1e-3, atol=1e-5 * gradients[1].abs().max().item())


@pytest.mark.parametrize("smiles", SMILES)
def test_atom_and_bond_features(smiles):
    ours, expected = graph(Chem.MolFromSmiles(Chem.CanonSmiles(smiles))), oracle.graph(smiles)
    np.testing.assert_allclose(atom_features(ours["atoms"]), expected.x, atol=1e-5)
    np.testing.assert_array_equal(bond_features(ours["bonds"][:, 2]), expected.edge_attr[::2])
    np.testing.assert_array_equal(ours["bonds"][:, :2], expected.edge_index.T[::2])


def test_junction_trees():
    assert set().union(*map(check_tree, SMILES)) == {0, 1, 2, 3}


def test_junction_trees_of_real_molecules(real_smiles):
    assert set().union(*map(check_tree, real_smiles)) == {0, 1, 2, 3}


@pytest.mark.parametrize("training", [True, False])
@pytest.mark.parametrize("model", oracle.NETWORKS)
def test_scores_and_gradients(model, training):
    check_network(model, SMILES, training)


@pytest.mark.parametrize("model", oracle.NETWORKS)
def test_scores_and_gradients_on_real_molecules(model, real_smiles):
    check_network(model, real_smiles[::6], training=True)
