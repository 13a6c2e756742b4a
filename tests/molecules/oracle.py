"""The three graph networks written plainly in PyTorch Geometric, on features read straight from RDKit.

Each takes the weights of one of our networks. The benchmark times these too.
"""

import copy

import torch
from rdkit import Chem
from torch import nn
from torch_geometric.data import Data
from torch_geometric.nn import GINEConv, GraphSizeNorm, NNConv, global_mean_pool
from torch_geometric.utils import scatter, tree_decomposition

HYBRIDS = [getattr(Chem.HybridizationType, name) for name in ("SP", "SP2", "SP3", "SP3D", "SP3D2")]
BONDS = [Chem.BondType.SINGLE, Chem.BondType.DOUBLE, Chem.BondType.TRIPLE, Chem.BondType.AROMATIC]


def one_hot(value, choices):
    return [value == choice for choice in choices] + [value not in choices]


def atom_vector(atom):
    return [
        *one_hot(atom.GetAtomicNum(), range(1, 101)),
        *one_hot(atom.GetTotalDegree(), range(6)),
        *one_hot(atom.GetFormalCharge(), [-1, -2, 1, 2, 0]),
        *one_hot(int(atom.GetChiralTag()), range(4)),
        *one_hot(atom.GetTotalNumHs(), range(5)),
        *one_hot(atom.GetHybridization(), HYBRIDS),
        atom.GetIsAromatic(),
        atom.GetMass() / 100,
    ]


def bond_vector(bond):
    kinds = [bond.GetBondType() == kind for kind in BONDS]
    return [0, *kinds, bond.GetIsConjugated(), bond.IsInRing(), *one_hot(int(bond.GetStereo()), range(6))]


class Molecule(Data):
    def __inc__(self, key, value, *args, **kwargs):
        if key == "member_index":
            return torch.tensor([[len(self.x)], [len(self.types)]])
        return len(self.types) if key == "tree_index" else super().__inc__(key, value, *args, **kwargs)


def graph(smiles, tree=False):
    molecule = Chem.MolFromSmiles(Chem.CanonSmiles(smiles))
    ends, vectors = [], []
    for bond in molecule.GetBonds():
        ends += [
            (bond.GetBeginAtomIdx(), bond.GetEndAtomIdx()),
            (bond.GetEndAtomIdx(), bond.GetBeginAtomIdx()),
        ]
        vectors += [bond_vector(bond)] * 2
    data = (Molecule if tree else Data)(
        x=torch.tensor([atom_vector(atom) for atom in molecule.GetAtoms()], dtype=torch.float),
        edge_index=torch.tensor(ends, dtype=torch.long).view(-1, 2).T.contiguous(),
        edge_attr=torch.tensor(vectors, dtype=torch.float).view(-1, 14),
    )
    if tree:
        data.tree_index, data.member_index, clusters, data.types = tree_decomposition(molecule, True)
        data.clusters = torch.tensor([clusters])
    return data


def mlp(ours):
    return copy.deepcopy(nn.Sequential(ours.first, nn.ReLU(), ours.second))


def batch_norm(ours):
    plain = nn.BatchNorm1d(ours.num_features)
    plain.load_state_dict(ours.state_dict())
    return plain


class GINE(nn.Module):
    def __init__(self, ours):
        super().__init__()
        self.first_bonds, self.later_bonds = copy.deepcopy(ours.first_bonds), copy.deepcopy(ours.later_bonds)
        self.layers = nn.ModuleList()
        for layer, eps in zip(ours.layers, ours.eps.tolist(), strict=True):
            self.layers.append(GINEConv(copy.deepcopy(layer), eps=eps, train_eps=True))
            self.layers[-1].nn.load_state_dict(layer.state_dict())
        self.head = mlp(ours.head)

    def forward(self, data):
        bonds = self.first_bonds(data.edge_attr)
        x = self.layers[0](data.x, data.edge_index, bonds).relu()
        bonds = self.later_bonds(bonds)
        x = self.layers[1](x, data.edge_index, bonds).relu()
        x = self.layers[2](x, data.edge_index, bonds)
        return self.head(global_mean_pool(x, data.batch))


class MPNN(nn.Module):
    def __init__(self, ours):
        super().__init__()
        self.layers = nn.ModuleList()
        for layer in (ours.first, ours.second, ours.third):
            outputs, inputs = layer.root.weight.shape
            self.layers.append(NNConv(inputs, outputs, nn.Linear(14, inputs * outputs), aggr="add"))
            weights = {"nn.weight": layer.bond_weight.T, "nn.bias": layer.bond_bias}
            self.layers[-1].load_state_dict(
                {**weights, "lin.weight": layer.root.weight, "bias": layer.root.bias}
            )
        self.size_norm = GraphSizeNorm()
        self.norms = nn.ModuleList([batch_norm(ours.first_norm), batch_norm(ours.second_norm)])
        self.head = mlp(ours.head)

    def forward(self, data):
        x = data.x
        for layer, norm in zip(self.layers, self.norms, strict=False):
            x = norm(self.size_norm(layer(x, data.edge_index, data.edge_attr), data.batch)).relu()
        return self.head(global_mean_pool(self.layers[2](x, data.edge_index, data.edge_attr), data.batch))


class MultiLevelMPNN(nn.Module):
    """It reads the normalised descriptors from `data.descriptors`."""

    def __init__(self, ours):
        super().__init__()
        self.start = nn.ModuleList(
            [mlp(ours.edge), mlp(ours.atom), copy.deepcopy(ours.cluster), mlp(ours.molecule)]
        )
        self.layers = nn.ModuleList(
            nn.ModuleDict({name: mlp(child) for name, child in layer.named_children()})
            for layer in ours.layers
        )
        self.size_norm = GraphSizeNorm()
        self.norms = nn.ModuleList(
            nn.ModuleList(map(batch_norm, norm.children())) for norm in [*ours.norms, ours.last_norm]
        )
        self.head = mlp(ours.head)

    def forward(self, data):
        j, i = data.edge_index
        of_atom, of_edge, of_cluster = data.batch, data.batch[i], torch.repeat_interleave(data.clusters)

        def mean(values, owners):
            return global_mean_pool(values, owners, data.num_graphs)

        def side_by_side(*pieces):
            return torch.cat(pieces, dim=1)

        def normalised(norms, e, x, c, u):
            sized = [
                self.size_norm(*level, data.num_graphs)
                for level in [(e, of_edge), (x, of_atom), (c, of_cluster)]
            ]
            return [norm(values) for norm, values in zip(norms, [*sized, u], strict=True)]

        raw = data.edge_attr, data.x, data.types, mean(data.edge_attr, of_edge)
        e, x, c, u = normalised(
            self.norms[0], *(f(values) for f, values in zip(self.start, raw, strict=True))
        )
        for f, norms in zip(self.layers, self.norms[1:], strict=True):
            e = f["edge"](side_by_side(x[j], x[i], e, u[of_edge]))
            inbox = f["atom_inbox"](scatter(side_by_side(x[j], e), i, dim_size=len(x)))
            x = f["atom"](side_by_side(x, inbox, u[of_atom]))
            members = f["cluster_members"](
                scatter(x[data.member_index[0]], data.member_index[1], dim_size=len(c))
            )
            inbox = f["cluster_inbox"](scatter(c[data.tree_index[0]], data.tree_index[1], dim_size=len(c)))
            c = f["cluster"](side_by_side(members, c, inbox, u[of_cluster]))
            u = f["molecule"](side_by_side(u, mean(x, of_atom), mean(e, of_edge), mean(c, of_cluster)))
            e, x, c, u = normalised(norms, e, x, c, u)
        return self.head(side_by_side(u, data.descriptors))


NETWORKS = {"gine": GINE, "mpnn": MPNN, "ml-mpnn": MultiLevelMPNN}
