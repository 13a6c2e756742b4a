"""The junction tree of a molecule (Jin, Barzilay and Jaakkola, 2018): ML-MPNN's middle level."""

from collections import defaultdict
from itertools import combinations
from typing import Any

import numpy as np

RING, BOND, BRIDGED, HUB = range(4)
CLUSTER_TYPES = 4


def junction_tree(molecule: Any) -> dict[str, np.ndarray]:
    """A type per cluster, (atom, cluster) memberships, and the (cluster, cluster) branches of the forest."""
    from rdkit import Chem

    clusters, types = _ring_clusters([tuple(ring) for ring in Chem.GetSymmSSSR(molecule)])
    for bond in map(molecule.GetBondWithIdx, range(molecule.GetNumBonds())):
        if not bond.IsInRing():
            clusters.append({bond.GetBeginAtomIdx(), bond.GetEndAtomIdx()})
            types.append(BOND)

    weights: dict[tuple[int, int], int] = {}
    for atom, meeting in sorted(_containing(clusters).items()):
        if len(meeting) == 1:
            continue
        sizes = [len(clusters[cluster]) for cluster in meeting]
        forks = len(meeting) >= 3 and sizes.count(2) >= 2
        if forks or sum(size >= 5 for size in sizes) >= 3:
            weights |= {(cluster, len(clusters)): 1 if forks else 99 for cluster in meeting}
            clusters.append({atom})
            types.append(HUB)
        else:
            weights |= {(a, b): len(clusters[a] & clusters[b]) for a, b in combinations(meeting, 2)}

    members = [(atom, number) for number, cluster in enumerate(clusters) for atom in sorted(cluster)]
    return {
        "types": np.array(types, np.int8),
        "members": np.array(members, np.int16).reshape(-1, 2),
        "branches": np.array(_heaviest_forest(weights, len(clusters)), np.int16).reshape(-1, 2),
    }


def _containing(groups: list[Any]) -> dict[int, list[int]]:
    """For each atom, the numbers of the groups that hold it, in rising order."""
    found = defaultdict(list)
    for number, group in enumerate(groups):
        for atom in group:
            found[atom].append(number)
    return found


def _ring_clusters(rings: list[tuple[int, ...]]) -> tuple[list[set[int]], list[int]]:
    """Rings in order, each absorbing the later ones with which it shares three atoms."""
    containing = _containing(rings)
    waiting = set(range(len(rings)))
    clusters, types = [], []
    for number, ring in enumerate(rings):
        if number not in waiting:
            continue
        waiting.remove(number)
        atoms, kind = set(ring), RING
        for other in (other for atom in ring for other in containing[atom]):
            if other in waiting and len(atoms.intersection(rings[other])) >= 3:
                waiting.remove(other)
                atoms.update(rings[other])
                kind = BRIDGED
        clusters.append(atoms)
        types.append(kind)
    return clusters, types


def _heaviest_forest(weights: dict[tuple[int, int], int], nodes: int) -> list[tuple[int, int]]:
    """Kruskal's algorithm. Among equal weights, the pair with the lower numbers goes first."""
    parent = list(range(nodes))

    def root(node: int) -> int:
        while parent[node] != node:
            parent[node] = parent[parent[node]]
            node = parent[node]
        return node

    branches = []
    for _, (a, b) in sorted((-weight, pair) for pair, weight in weights.items()):
        if root(a) != root(b):
            parent[root(b)] = root(a)
            branches.append((a, b))
    return branches
